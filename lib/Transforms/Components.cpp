// The variables of an expanded program, and what each access does to them. The
// tables in docs/dialect.md are this file's specification.

#include "Components.h"

#include "dv/Ops/Data.h"

using namespace mlir;
using namespace dv;

static FailureOr<TypedAttr> divideInitial(VariableOp variable, unsigned count) {
  try {
    rt::Tensor total = toTensor(variable.getInitialAttr());
    std::vector<int64_t> counts(total.size(), count);
    rt::Attributes attributes = {{"fn", "div"}};
    rt::TensorType type{total.getDType(), total.getShape()};
    rt::Call call{
        attributes,
        {&type, 1},
        {total, rt::Tensor::fromIntegers(type.dtype, type.shape, counts)}};
    rt::findBuiltin("core.map")(call);
    if (variable.getType().getElementType().isInteger() &&
        llvm::any_of(total.toIntegers(),
                     [&](int64_t value) { return value % count != 0; }))
      emitWarning(variable.getLoc())
          << "the integer sum '" << variable.getName()
          << "' loses the remainder when it is divided among " << count
          << " replicas (W2)";
    return toAttribute(variable.getContext(), call.results[0]);
  } catch (const rt::Error &error) {
    return emitError(variable.getLoc(), error.what());
  }
}

LogicalResult dv::makeComponent(VariableOp variable, unsigned count) {
  if (variable.isOnRead() && variable.getAggregation() == Aggregation::Sum &&
      variable.getInitial()) {
    FailureOr<TypedAttr> share = divideInitial(variable, count);
    if (failed(share))
      return failure();
    variable.setInitialAttr(*share);
  }
  variable.setSynchronization(Synchronization::OnWrite);
  variable.setAggregation(Aggregation::None);
  return success();
}

FailureOr<Components> Components::create(ModuleOp module, unsigned count) {
  DenseSet<StringAttr> inContext, written;
  DenseMap<StringAttr, Operation *> handles;
  module.walk([&](Operation *op) {
    StringAttr name = getResourceName(op);
    if (name && getEnclosingContext(op) != Context::Plain)
      inContext.insert(name);
    if (mayWrite(op))
      written.insert(name);
    if (isa<HandleOp>(op))
      handles[name] = op;
  });

  Components all;
  SymbolTable symbols(module);
  for (VariableOp variable : llvm::to_vector(module.getOps<VariableOp>())) {
    StringAttr name = variable.getSymNameAttr();
    Distributed &entry = all.variables[name] = {
        variable.isOnRead(), variable.getAggregation(), {variable}};
    if (count == 1 || !inContext.contains(name))
      continue;
    if (Operation *handle = handles.lookup(name))
      return emitError(handle->getLoc())
             << "an op that dv does not know takes '" << name.strref()
             << "', so it cannot have several components; use one replica";
    // Mirrors that nothing writes, such as weights, need only one copy.
    entry.parts.resize(count, variable);
    if (!entry.onRead && !written.contains(name))
      continue;
    if (failed(makeComponent(variable, count)))
      return failure();
    for (unsigned k = 1; k < count; ++k) {
      entry.parts[k] = addVariable(
          symbols, variable.getLoc(), name.strref() + "/replica_" + Twine(k),
          variable.getType(), variable.getInitialAttr());
      entry.parts[k]->moveAfter(entry.parts[k - 1]);
    }
  }
  return all;
}

bool Components::aggregates(AccessOpInterface access) const {
  const Distributed &variable = find(access);
  return mayWrite(access) && !access.getComponentAttr() && !variable.onRead &&
         variable.aggregation != Aggregation::None;
}

void Components::localize(AccessOpInterface access, unsigned replica) const {
  VariableOp component = find(access).parts[replica];
  access.setVariableAttr(component.getRef());
  access.setComponentAttr(nullptr);
}

FailureOr<Value> Components::readValue(OpBuilder &builder, Location loc,
                                       const Distributed &variable) {
  if (variable.onRead && variable.aggregation == Aggregation::None &&
      variable.parts.size() > 1)
    return emitError(
        loc, "cannot combine the components of an on_read variable with no "
             "aggregation; give it one, or read it in dv.run (V7)");
  std::optional<Reduction> reduction =
      symbolizeReduction(stringifyEnum(variable.aggregation));
  if (!variable.onRead || !reduction || variable.parts.size() == 1)
    return ReadOp::create(builder, loc, variable.parts[0]).getResult();
  auto reads =
      llvm::map_to_vector(variable.parts, [&](VariableOp part) -> Value {
        return ReadOp::create(builder, loc, part);
      });
  return CombineOp::create(builder, loc, *reduction, reads).getResult();
}

void Components::assignValue(OpBuilder &builder, Location loc,
                             const Distributed &variable, Value value) {
  if (variable.onRead && variable.aggregation == Aggregation::Sum)
    value = Arithmetic(builder, loc).divide(value, variable.parts.size());
  for (VariableOp part : variable.parts)
    AssignOp::create(builder, loc, part, value);
}

/// The one list of operands that every mirror applies.
static Values combineOperands(const Arithmetic &math, Aggregation aggregation,
                              bool isSparse, const OperandLists &operands) {
  Values combined = operands[0];
  if (aggregation == Aggregation::OnlyFirstReplica)
    return combined;
  for (auto [position, operand] : llvm::enumerate(combined)) {
    auto all = llvm::map_to_vector(
        operands, [&](const Values &list) { return list[position]; });
    operand = isSparse ? math.concat(all, 0) : math.sum(all);
  }
  if (aggregation == Aggregation::Mean)
    combined[0] = math.divide(combined[0], operands.size());
  return combined;
}

LogicalResult Components::expand(OpBuilder &builder, AccessOpInterface access,
                                 Context context, OperandLists operands) const {
  const Distributed &variable = find(access);
  Location loc = access.getLoc();
  Arithmetic math(builder, loc);
  auto applyTo = [&](unsigned replica) {
    Operation *copy = builder.clone(*access);
    copy->setOperands(operands[replica]);
    localize(cast<AccessOpInterface>(copy), replica);
    if (isa<ReadOp>(access))
      math.replace(access->getResult(0), copy->getResult(0));
    return success();
  };

  if (IntegerAttr component = access.getComponentAttr()) {
    if (std::cmp_greater_equal(component.getInt(), operands.size()))
      return access.emitError("there is no component ")
             << component.getInt() << " of " << operands.size();
    return applyTo(component.getInt());
  }
  if (variable.parts.size() == 1)
    return applyTo(0);
  bool isSum = variable.onRead && variable.aggregation == Aggregation::Sum;
  if (isa<ReadOp>(access)) {
    FailureOr<Value> value = readValue(builder, loc, variable);
    if (succeeded(value))
      math.replace(access->getResult(0), *value);
    return success(succeeded(value));
  }
  if (isa<AssignOp>(access) && (variable.onRead || context == Context::Plain)) {
    assignValue(builder, loc, variable, operands[0][0]);
    return success();
  }
  if (context == Context::Plain) {
    // It acts on the one value that a checkpoint would hold.
    if (isSum && isa<AssignAddOp, AssignSubOp>(access))
      return applyTo(0);
    FailureOr<Value> value = readValue(builder, loc, variable);
    if (failed(value))
      return failure();
    AssignOp::create(builder, loc, variable.parts[0], *value);
    (void)applyTo(0);
    assignValue(builder, loc, variable,
                ReadOp::create(builder, loc, variable.parts[0]));
    return success();
  }
  if (context == Context::Replica)
    llvm::fill(operands, combineOperands(math, variable.aggregation,
                                         isa<ScatterOp>(access), operands));
  for (unsigned replica = 0; replica < operands.size(); ++replica)
    (void)applyTo(replica);
  return success();
}
