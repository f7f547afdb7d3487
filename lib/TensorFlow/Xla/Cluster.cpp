// Turns a sequence of graph ops into one XlaCallModule node. The ops are copied
// into a function, lowered to `core`, and converted to a portable artifact.
//
// XLA knows its arguments' shapes when it compiles, but not their values. So an
// integer input that decides a shape is "carried": it is passed as the extents
// of an empty tensor, and read back inside. With B for kCarryBias:
//
//   %y = "Reshape"(%x, %s)   =>   %c = "Fill"([0, %s[0] + B, %s[1] + B], 0)
//                                 %y, %status = "XlaCallModule"(%x, %c)

#include "Cluster.h"

#include "dv/Core/Data.h"
#include "dv/Core/Rewrite.h"
#include "dv/Dialect/NodeBuilder.h"
#include "dv/Dialect/Vhlo.h"
#include "dv/Dialect/XlaCall.h"
#include "dv/StableHlo/Converter.h"
#include "dv/TensorFlow/Rules/Lowering.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace dv;
using namespace dv::hlo;

/// Extents cannot be negative, so each carried integer is biased by this.
static constexpr int64_t kCarryBias = 1 << 20;
/// Carried integers are clamped to this, so that the bias cannot overflow.
static constexpr int64_t kLargestCarried = 1 << 30;

static bool isCopied(Operation *op) {
  constexpr int64_t kSmall = 1024;
  auto constant = dyn_cast_if_present<ConstantOp>(op);
  if (constant)
    return constant.getType().getNumElements() <= kSmall;
  return isa_and_present<graph::TruthOp>(op);
}

Cluster::Cluster(ArrayRef<Operation *> members, const Facts &facts)
    : ops(members) {
  DenseSet<Operation *> inside(ops.begin(), ops.end());
  Block *block = ops[0]->getBlock();
  // A condition's operand may itself be a constant, or be inside.
  auto use = [&](Value value, auto &self) -> void {
    Operation *source = value.getDefiningOp();
    if (inside.contains(source))
      return;
    if (!isCopied(source)) {
      inputs.insert(value);
      return;
    }
    for (Value operand : source->getOperands())
      self(operand, self);
    copied.insert(source);
  };
  for (Operation *op : ops) {
    for (Value operand : op->getOperands())
      use(operand, use);
    visitUsedValuesDefinedAbove(op->getRegions(),
                                [&](OpOperand *x) { use(x->get(), use); });
    for (OpResult result : op->getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !inside.contains(block->findAncestorOpInBlock(*user));
          }))
        outputs.insert(result);
  }
}

/// An empty tensor: an extent of 0, and then one for each carried integer.
static RankedTensorType getCarrierType(RankedTensorType carried) {
  SmallVector<int64_t> shape(carried.getNumElements() + 1,
                             ShapedType::kDynamic);
  shape[0] = 0;
  return carried.clone(shape);
}

static Value makeCarrier(const graph::NodeBuilder &math, Value integers) {
  Type element = getElementTypeOrSelf(integers);
  Value flat = math.apply("Reshape", {integers, math.vector(element, -1)});
  Value clamped =
      math.apply("Minimum", {flat, math.scalar(element, kLargestCarried)});
  Value biased =
      math.apply("AddV2", {clamped, math.scalar(element, kCarryBias)});
  Value shape = math.apply("ConcatV2", {math.vector(element, int64_t{0}),
                                        biased, math.scalar(element, 0)});
  return math.apply("Fill", {shape, math.scalar(element, 0)});
}

/// The integers of type `carried` that `makeCarrier` put into `carrier`.
static Value readCarrier(const graph::NodeBuilder &math, Value carrier,
                         RankedTensorType carried) {
  Type element = carried.getElementType();
  Value biased = math.apply(
      "Slice", {math.apply("Shape", carrier), math.vector(element, 1),
                math.vector(element, carried.getNumElements())});
  Value flat = math.apply("Sub", {biased, math.scalar(element, kCarryBias)});
  return math.apply("Reshape",
                    {flat, math.vector(element, carried.getShape())});
}

OwningOpRef<ModuleOp> Cluster::outline(const Facts &facts) const {
  Location loc = ops[0]->getLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  auto function = func::FuncOp::create(builder, loc, "cluster",
                                       builder.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  builder.setInsertionPointToEnd(body);
  IRMapping copies;
  for (Value input : inputs) {
    RankedTensorType type = facts.lookup(input).type;
    Value value = body->addArgument(
        carried.contains(input) ? getCarrierType(type) : type, loc);
    if (carried.contains(input))
      value = readCarrier({builder, loc}, value, type);
    copies.map(input, value);
  }
  auto copy = [&](Operation *op, auto &self) -> void {
    auto need = [&](Value value) {
      if (copied.contains(value.getDefiningOp()) && !copies.contains(value))
        self(value.getDefiningOp(), self);
    };
    llvm::for_each(op->getOperands(), need);
    visitUsedValuesDefinedAbove(op->getRegions(),
                                [&](OpOperand *use) { need(use->get()); });
    builder.clone(*op, copies);
  };
  for (Operation *op : ops)
    copy(op, copy);
  func::ReturnOp::create(
      builder, loc,
      llvm::map_to_vector(outputs, [&](Value x) { return copies.lookup(x); }));
  function.setType(builder.getFunctionType(body->getArgumentTypes(), {}));
  return module;
}

bool Cluster::carryInputsOf(Value culprit, const Facts &facts) {
  size_t before = carried.size();
  SetVector<Value> sources;
  sources.insert(culprit);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (op) {
      // XLA knows a tensor's extents without knowing its values.
      if (!isa<core::DimOp>(op))
        sources.insert_range(op->getOperands());
      continue;
    }
    auto argument = cast<BlockArgument>(sources[i]);
    if (!isa<func::FuncOp>(argument.getOwner()->getParentOp()) ||
        !facts.lookup(inputs[argument.getArgNumber()]).isShape)
      return false;
    carried.insert(inputs[argument.getArgNumber()]);
  }
  return carried.size() > before;
}

std::optional<Cluster> Cluster::convert(ArrayRef<Operation *> ops,
                                        const Facts &facts) {
  Cluster cluster(ops, facts);
  auto isNumbers = [&](Value value) { return bool(facts.lookup(value).type); };
  if (!llvm::all_of(cluster.inputs, isNumbers) ||
      !llvm::all_of(cluster.outputs, isNumbers))
    return std::nullopt;
  MLIRContext *context = ops[0]->getContext();
  // What cannot be lowered stays in TensorFlow, which may well run it.
  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  while (true) {
    OwningOpRef<ModuleOp> module = cluster.outline(facts);
    auto function = cast<func::FuncOp>(module->getBody()->front());
    SymbolTable symbols(*module);
    Lowering lowering(function, symbols, Lowering::Mode::Strict);
    if (!lowering.succeeded())
      return std::nullopt;
    function.getBody().takeBody(lowering.takeBody());
    eraseUnused(*module);
    if (failed(spellSpecialFunctions(*module)))
      return std::nullopt;
    if (function.walk([](plan::CallOp) { return WalkResult::interrupt(); })
            .wasInterrupted())
      return std::nullopt;
    std::variant<StableHlo, Refusal> outcome =
        Converter(context, {.returnsStatus = true}, /*isForTensorFlow=*/true)
            .convert(function);
    if (auto *refusal = std::get_if<Refusal>(&outcome)) {
      // Try again if more inputs can be carried.
      if (refusal->culprit && cluster.carryInputsOf(refusal->culprit, facts))
        continue;
      return std::nullopt;
    }

    auto &converted = std::get<StableHlo>(outcome);
    (*converted.module)->removeAttr("dv.checks");
    if (llvm::errorToBool(
            vhlo::writeArtifact(*converted.module).moveInto(cluster.artifact)))
      return std::nullopt;
    llvm::append_range(cluster.resultTypes,
                       function.front().back().getOperandTypes());
    cluster.checks = std::move(converted.checks);
    return cluster;
  }
}

void Cluster::replace(Facts &facts) const {
  OpBuilder builder(ops[0]->getContext());
  builder.setInsertionPointAfter(ops.back());
  Location loc = NameLoc::get(builder.getStringAttr("XlaCallModule"));
  Values operands;
  for (Value input : inputs) {
    if (carried.contains(input))
      operands.push_back(makeCarrier({builder, loc}, input));
    else
      operands.push_back(input);
  }
  SmallVector<Type> types = resultTypes;
  types.push_back(RankedTensorType::get({}, builder.getI32Type()));
  auto node = graph::callModule(builder, loc, artifact, operands, types);
  if (!checks.empty())
    graph::assertPassed(builder, loc, node.getResults().back(), checks);
  for (auto [output, result] : llvm::zip(outputs, node.getResults())) {
    Value old = output, value = graph::castTo(builder, result, old.getType());
    Fact fact = facts.lookup(old);
    facts[value] = fact;
    old.replaceAllUsesWith(value);
  }
}
