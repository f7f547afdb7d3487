// Spells out the fused optimizer ops as reads, arithmetic and writes, so that
// every pass can see which variables they change.

#include "Body.h"
#include "dv/Dialect/Graph.h"
#include "dv/Ops/Data.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

namespace {

/// A value that arithmetic can be written on.
struct Term {
  Term apply(StringRef kind, std::optional<Term> other = {}) const {
    Values operands = {value};
    if (other)
      operands.push_back(other->value);
    return {builder, graph::createNode(
                         *builder, value.getLoc(), kind,
                         UnrankedTensorType::get(getElementTypeOrSelf(value)),
                         operands)};
  }
  Term complement() const { return apply("OnesLike") - *this; }
  Term sqrt() const { return apply("Sqrt"); }
  Term operator+(Term other) const { return apply("AddV2", other); }
  Term operator-(Term other) const { return apply("Sub", other); }
  Term operator*(Term other) const { return apply("Mul", other); }
  Term operator/(Term other) const { return apply("RealDiv", other); }

  OpBuilder *builder;
  Value value;
};

/// One node's operands: the weights, then the slots, then plain tensors.
struct Update {
  Term operator[](size_t position) const {
    if (position >= variables.size())
      return {&builder, site.operands[position]};
    return {&builder, variables[position].read()};
  }
  Term set(size_t slot, Term value) const {
    variables[slot].create<AssignOp>(variables[slot].getVariable(),
                                     value.value);
    return value;
  }
  /// Moves a slot toward `target` by the share `rate`.
  Term blend(size_t slot, Term target, Term rate) const {
    Term old = (*this)[slot];
    return set(slot, old + (target - old) * rate);
  }
  bool isNesterov() const { return getAttr(site.node, "use_nesterov").b(); }

  OpBuilder &builder;
  const Site &site;
  SmallVector<Access> variables;
};

// Each returns what to subtract from the weights.

Term momentum(const Update &s) {
  Term rate = s[2], gradient = s[3], decay = s[4];
  Term velocity = s.set(1, s[1] * decay + gradient);
  return (s.isNesterov() ? gradient + velocity * decay : velocity) * rate;
}

Term kerasMomentum(const Update &s) {
  Term push = s[3] * s[2], decay = s[4];
  Term velocity = s.set(1, s[1] * decay - push);
  return s.isNesterov() ? push - velocity * decay : velocity.apply("Neg");
}

Term adagrad(const Update &s) {
  Term gradient = s[s.site.operands.size() - 1];
  auto update = s.site.node.attr().find("update_slots");
  bool frozen = update != s.site.node.attr().end() && !update->second.b();
  Term root = (frozen ? s[1] : s.set(1, s[1] + gradient * gradient)).sqrt();
  return gradient * s[2] /
         (s.site.node.op().ends_with("V2") ? root + s[3] : root);
}

Term adadelta(const Update &s) {
  Term rate = s[4].complement(), epsilon = s[5], gradient = s[6];
  Term squares = s.blend(1, gradient * gradient, rate);
  Term update = (s[2] + epsilon).sqrt() / (squares + epsilon).sqrt() * gradient;
  s.blend(2, update * update, rate);
  return update * s[3];
}

Term adam(const Update &s) {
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
  return first * rate / (second.sqrt() + epsilon);
}

Term adaMax(const Update &s) {
  Term gradient = s[8];
  Term first = s.blend(1, gradient, s[5].complement());
  Term largest =
      s.set(2, (s[6] * s[2]).apply("Maximum", gradient.apply("Abs")));
  return s[4] / s[3].complement() * (first / (largest + s[7]));
}

Term rmsProp(const Update &s) {
  // The centred form has one more slot, for the mean gradient.
  size_t at = s.variables.size();
  Term rate = s[at + 1].complement(), gradient = s[at + 4];
  Term spread = s.blend(at - 2, gradient * gradient, rate);
  if (at == 4) {
    Term mean = s.blend(1, gradient, rate);
    spread = spread - mean * mean;
  }
  return s.set(at - 1, s[at - 1] * s[at + 2] +
                           gradient * s[at] / (spread + s[at + 3]).sqrt());
}

using Formula = Term (*)(const Update &);

Formula findFormula(StringRef name) {
  return llvm::StringSwitch<Formula>(name)
      .Case("GradientDescent", [](const Update &s) { return s[2] * s[1]; })
      .Case("Momentum", momentum)
      .Case("KerasMomentum", kerasMomentum)
      .Cases({"Adagrad", "AdagradV2"}, adagrad)
      .Case("Adadelta", adadelta)
      .Cases({"Adam", "AdamWithAmsgrad"}, adam)
      .Case("AdaMax", adaMax)
      .Cases({"RMSProp", "CenteredRMSProp"}, rmsProp)
      .Default(nullptr);
}

} // namespace

Handled importer::importOptimizer(Model &model, OpBuilder &builder,
                                  const Site &site) {
  StringRef name = site.node.op();
  bool isResource = name.consume_front("Resource");
  Formula formula = name.consume_front("Apply") ? findFormula(name) : nullptr;
  const Schema *schema = findSchema(site.node.op());
  if (!formula || !schema || schema->inputs.size() != site.operands.size())
    return std::nullopt;
  Update step{builder, site};
  for (auto [input, operand] : llvm::zip(schema->inputs, site.operands))
    if ((input.isRef || input.dtype == format::DT_RESOURCE) &&
        !step.variables.emplace_back(model, builder, site, operand))
      return std::nullopt;
  Term change = formula(step);
  step.variables[0].create<AssignSubOp>(step.variables[0].getVariable(),
                                        change.value);
  return isResource ? Values() : Values{site.operands[0]};
}
