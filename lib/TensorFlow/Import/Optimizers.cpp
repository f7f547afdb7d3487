// Spells out the fused optimizer ops as reads, arithmetic and writes, so that
// every pass can see which variables they change.
//
//   ResourceApplyGradientDescent(w, rate, g)
//     =>  dv.assign_sub @w, "Mul"(%g, %rate)
//
// In the formulas, `s[i]` is the op's input i in TensorFlow's order, without a
// sparse op's indices. For a variable it is the current value.

#include "Access.h"
#include "Term.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

namespace {

/// One node's operands: the weights, then the slots, then plain tensors.
struct Update {
  Term operator[](size_t position) const {
    if (position >= variables.size())
      return {&builder, operands[position]};
    Term whole{&builder, variables[position].read()};
    return rows ? whole.apply("Gather", *rows) : whole;
  }
  Term set(size_t slot, Term value) const {
    const Access &access = variables[slot];
    if (rows)
      access.scatter(ScatterKind::Update, value.value, rows->value);
    else
      access.assign(value.value);
    return value;
  }
  void descend(Term change) const {
    if (rows)
      variables[0].scatter(ScatterKind::Sub, change.value, rows->value);
    else
      variables[0].subtract(change.value);
  }
  /// Moves a slot toward `target` by the fraction `rate`.
  Term blend(size_t slot, Term target, Term rate) const {
    Term old = (*this)[slot];
    return set(slot, old + (target - old) * rate);
  }
  bool isNesterov() const { return getAttr(site.node, "use_nesterov").b(); }

  OpBuilder &builder;
  const Site &site;
  std::vector<Access> variables;
  /// Without the indices of a sparse op, which are `rows`.
  Values operands;
  std::optional<Term> rows;
};

void momentum(const Update &s) {
  Term rate = s[2], gradient = s[3], decay = s[4];
  Term velocity = s.set(1, s[1] * decay + gradient);
  s.descend((s.isNesterov() ? gradient + velocity * decay : velocity) * rate);
}

void kerasMomentum(const Update &s) {
  Term push = s[3] * s[2], decay = s[4];
  Term velocity = s.set(1, s[1] * decay - push);
  s.descend(s.isNesterov() ? push - velocity * decay : velocity.apply("Neg"));
}

void adagrad(const Update &s) {
  Term gradient = s[s.operands.size() - 1];
  auto update = s.site.node.attr().find("update_slots");
  bool frozen = update != s.site.node.attr().end() && !update->second.b();
  Term root = (frozen ? s[1] : s.set(1, s[1] + gradient * gradient)).sqrt();
  s.descend(gradient * s[2] /
            (s.site.node.op().ends_with("V2") ? root + s[3] : root));
}

void adadelta(const Update &s) {
  Term rate = s[4].complement(), epsilon = s[5], gradient = s[6];
  Term squares = s.blend(1, gradient * gradient, rate);
  Term update = (s[2] + epsilon).sqrt() / (squares + epsilon).sqrt() * gradient;
  s.blend(2, update * update, rate);
  s.descend(update * s[3]);
}

void adam(const Update &s) {
  // AMSGrad has one more slot, for the largest second moment so far.
  size_t at = s.variables.size();
  Term beta1 = s[at + 3], epsilon = s[at + 5], gradient = s[at + 6];
  Term rate = s[at + 2] * s[at + 1].complement().sqrt() / s[at].complement();
  Term first = s.blend(1, gradient, beta1.complement());
  Term second = s.blend(2, gradient * gradient, s[at + 4].complement());
  if (at == 4)
    second = s.set(3, s[3].apply("Maximum", second));
  if (s.isNesterov())
    first = gradient * beta1.complement() + beta1 * first;
  s.descend(first * rate / (second.sqrt() + epsilon));
}

void adaMax(const Update &s) {
  Term gradient = s[8];
  Term first = s.blend(1, gradient, s[5].complement());
  Term largest =
      s.set(2, (s[6] * s[2]).apply("Maximum", gradient.apply("Abs")));
  s.descend(s[4] / s[3].complement() * (first / (largest + s[7])));
}

void rmsProp(const Update &s) {
  // The centred form has one more slot, for the mean gradient.
  size_t at = s.variables.size();
  Term rate = s[at + 1].complement(), gradient = s[at + 4];
  Term spread = s.blend(at - 2, gradient * gradient, rate);
  if (at == 4) {
    Term mean = s.blend(1, gradient, rate);
    spread = spread - mean * mean;
  }
  s.descend(s.set(at - 1, s[at - 1] * s[at + 2] +
                              gradient * s[at] / (spread + s[at + 3]).sqrt()));
}

/// Moves `x` toward zero by `margin`, and no further.
Term shrink(Term x, Term margin) {
  return x - x.apply("Minimum", margin).apply("Maximum", margin.apply("Neg"));
}

void ftrl(const Update &s) {
  // The second version has one more operand, for shrinkage.
  Term weights = s[0], gradient = s[3], rate = s[4],
       power = s[s.operands.size() - 1].apply("Neg");
  Term before = s[1].apply("Pow", power) / rate;
  Term after = s.set(1, s[1] + gradient * gradient).apply("Pow", power) / rate;
  if (s.site.node.op().ends_with("V2"))
    gradient = gradient + (s[7] + s[7]) * weights;
  Term unit = getAttr(s.site.node, "multiply_linear_by_lr").b()
                  ? rate
                  : rate.apply("OnesLike");
  Term linear = s.set(2, s[2] + (gradient - (after - before) * weights) * unit);
  s.set(0, shrink(linear, s[5] * unit).apply("Neg") /
               ((after + s[6] + s[6]) * unit));
}

/// With Adagrad's rate if there is a slot.
void proximal(const Update &s) {
  size_t at = s.variables.size();
  Term gradient = s[at + 3];
  Term rate = s[at];
  bool hasAccumulator = at > 1;
  if (hasAccumulator)
    rate = rate / s.set(1, s[1] + gradient * gradient).sqrt();
  s.set(0, shrink(s[0] - rate * gradient, rate * s[at + 1]) /
               (rate.apply("OnesLike") + rate * s[at + 2]));
}

void dualAverage(const Update &s) {
  Term gradient = s[3], rate = s[4],
       steps = s[7].cast(getElementTypeOrSelf(rate.value));
  Term sum = s.set(1, s[1] + gradient),
       root = s.set(2, s[2] + gradient * gradient).sqrt();
  s.set(0, (rate * shrink(sum, steps * s[5])).apply("Neg") /
               (s[6] * steps * rate + root));
}

void followSigns(const Update &s) {
  Term gradient = s[6];
  Term agreement = s[4] * gradient.apply("Sign") *
                   s.blend(1, gradient, s[5].complement()).apply("Sign");
  Term scale = s.site.node.op().ends_with("AddSign")
                   ? s[3] + agreement
                   : (s[3] * agreement).apply("Exp");
  s.descend(s[2] * scale * gradient);
}

using Formula = void (*)(const Update &);

Formula findFormula(StringRef name) {
  return llvm::StringSwitch<Formula>(name)
      .Case("GradientDescent", [](const Update &s) { s.descend(s[2] * s[1]); })
      .Case("Momentum", momentum)
      .Case("KerasMomentum", kerasMomentum)
      .Cases({"Adagrad", "AdagradV2"}, adagrad)
      .Case("AdagradDA", dualAverage)
      .Case("Adadelta", adadelta)
      .Cases({"Adam", "AdamWithAmsgrad"}, adam)
      .Case("AdaMax", adaMax)
      .Cases({"AddSign", "PowerSign"}, followSigns)
      .Cases({"Ftrl", "FtrlV2"}, ftrl)
      .Cases({"ProximalAdagrad", "ProximalGradientDescent"}, proximal)
      .Cases({"RMSProp", "CenteredRMSProp"}, rmsProp)
      .Default(nullptr);
}

/// A row that is named twice is updated twice, so a loop takes them one by one.
void applyRowByRow(Formula formula, Update &step, size_t gradientPosition) {
  OpBuilder &builder = step.builder;
  Location loc = step.site.loc;
  Term rows = *step.rows, gradient = step[gradientPosition];
  Term count = rows.apply("Size", {}, builder.getI32Type());
  Type type = count.value.getType();
  auto loop = scf::WhileOp::create(
      builder, loc, type, graph::castTo(builder, count.like(0).value, type));
  OpBuilder::InsertionGuard guard(builder);
  Term iteration{
      &builder,
      builder.createBlock(&loop.getBefore(), {}, type, loc)->getArgument(0)};
  Value more = iteration.apply("Less", count, builder.getI1Type()).value;
  scf::ConditionOp::create(
      builder, loc,
      graph::TruthOp::create(builder, loc, builder.getI1Type(), more),
      iteration.value);
  iteration.value =
      builder.createBlock(&loop.getAfter(), {}, type, loc)->getArgument(0);
  Term one = iteration.apply("ExpandDims", iteration.like(0));
  step.rows = rows.apply("Gather", one);
  step.operands[gradientPosition] = gradient.apply("Gather", one).value;
  formula(step);
  scf::YieldOp::create(builder, loc, (iteration + iteration.like(1)).value);
}

/// Most requests name each row once, and can then update all rows at once.
void applyToRows(Formula formula, Update &step, size_t gradientPosition) {
  OpBuilder &builder = step.builder;
  Location loc = step.site.loc;
  Term rows = *step.rows;
  Type i1 = builder.getI1Type(), i32 = builder.getI32Type();
  std::array<Type, 2> types = {
      UnrankedTensorType::get(getElementTypeOrSelf(rows.value)),
      UnrankedTensorType::get(i32)};
  Term distinct{&builder,
                graph::NodeOp::create(builder, loc, types, "Unique", rows.value,
                                      builder.getDictionaryAttr({}), nullptr)
                    .getResult(0)};
  Term isSame = distinct.apply("Size", {}, i32)
                    .apply("Equal", rows.apply("Size", {}, i32), i1);
  auto branch = scf::IfOp::create(
      builder, loc, graph::TruthOp::create(builder, loc, i1, isSame.value),
      /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  formula(step);
  builder.setInsertionPointToStart(branch.elseBlock());
  applyRowByRow(formula, step, gradientPosition);
}

} // namespace

Handled importer::importOptimizer(Model &model, OpBuilder &builder,
                                  const Site &site) {
  StringRef name = site.node.op();
  bool isResource = name.consume_front("Resource");
  name.consume_front("Sparse");
  Formula formula = name.consume_front("Apply") ? findFormula(name) : nullptr;
  const Schema *schema = findSchema(site.node.op());
  if (!formula || !schema || schema->inputs.size() != site.operands.size())
    return std::nullopt;
  Update step{builder, site};
  size_t gradientPosition = 0;
  for (auto [input, operand] : llvm::zip(schema->inputs, site.operands)) {
    if (input.isRef || input.dtype == format::DT_RESOURCE) {
      Access variable(model, builder, site, operand);
      if (!variable)
        return std::nullopt;
      step.variables.push_back(variable);
    }
    if (input.typeAttr != "Tindices") {
      step.operands.push_back(operand);
      continue;
    }
    step.rows = Term{&builder, operand};
    gradientPosition = step.operands.size() - 1;
  }
  bool rowsAreDistinct =
      step.rows && graph::getDefiningNode(step.rows->value, "Unique") &&
      cast<OpResult>(step.rows->value).getResultNumber() == 0;
  if (!step.rows || rowsAreDistinct)
    formula(step);
  else
    applyToRows(formula, step, gradientPosition);
  return isResource ? Values() : Values{site.operands[0]};
}
