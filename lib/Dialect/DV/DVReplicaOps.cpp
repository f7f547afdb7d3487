// The syntax and the types of contexts and collectives. A number such as (R5)
// is a constraint in docs/dialect.md.

#include "DVSupport.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace dv;

//===----------------------------------------------------------------------===//
// Contexts
//===----------------------------------------------------------------------===//

/// The type that an operand has inside a context.
static Type getInnerType(OperationName context, Type outer) {
  if (context.getStringRef() == MergeCallOp::getOperationName())
    return PerReplicaType::get(getComponentType(outer));
  return getComponentType(outer);
}

ParseResult dv::parseContext(OpAsmParser &parser, OperationState &state) {
  if (state.name.getStringRef() == ScopeOp::getOperationName() &&
      succeeded(parser.parseOptionalKeyword("replicas"))) {
    int64_t count = 0;
    if (parser.parseInteger(count))
      return failure();
    state.addAttribute("replicas",
                       parser.getBuilder().getI64IntegerAttr(count));
  }
  SmallVector<OpAsmParser::Argument> arguments;
  auto parseBinding = [&]() -> ParseResult {
    OpAsmParser::Argument &argument = arguments.emplace_back();
    OpAsmParser::UnresolvedOperand operand;
    Type type;
    if (parser.parseArgument(argument) || parser.parseEqual() ||
        parser.parseOperand(operand) || parser.parseColonType(type))
      return failure();
    if (!isa<TensorType, PerReplicaType>(type))
      return parser.emitError(operand.location, "expected a tensor");
    argument.type = getInnerType(state.name, type);
    return parser.resolveOperand(operand, type, state.operands);
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalParen,
                                     parseBinding) ||
      parser.parseOptionalArrowTypeList(state.types) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      parser.parseRegion(*state.addRegion(), arguments))
    return failure();
  RunOp::ensureTerminator(*state.regions[0], parser.getBuilder(),
                          state.location);
  return success();
}

void dv::printContext(OpAsmPrinter &printer, Operation *op) {
  Region &body = op->getRegion(0);
  if (auto scope = dyn_cast<ScopeOp>(op); scope && scope.getReplicas())
    printer << " replicas " << *scope.getReplicas();
  if (op->getNumOperands() != 0) {
    printer << '(';
    llvm::interleaveComma(op->getOpOperands(), printer, [&](OpOperand &input) {
      printer << body.getArgument(input.getOperandNumber()) << " = "
              << input.get() << " : " << input.get().getType();
    });
    printer << ')';
  }
  printer.printOptionalArrowTypeList(op->getResultTypes());
  printer.printOptionalAttrDictWithKeyword(
      op->getDiscardableAttrDictionary().getValue());
  printer << ' ';
  printer.printRegion(body, /*printEntryBlockArgs=*/false,
                      /*printBlockTerminators=*/op->getNumResults() != 0);
}

/// Whether a context's result may stand for what its body yields.
static bool isResultFor(Operation *context, Type result, Type yielded) {
  if (isa<MergeCallOp>(context))
    return result == getComponentType(yielded);
  if (!isa<TensorType>(yielded))
    return false;
  return result ==
         (isa<ScopeOp>(context) ? yielded : PerReplicaType::get(yielded));
}

/// Whether a value of a replica is computed, without effects, from what all the
/// replicas are given. `--cse` may put such a value into a merge call.
static bool isSameInEveryReplica(Value value, Region *replica) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next) {
    Value source = sources[next];
    if (!replica->isAncestor(source.getParentRegion()))
      continue;
    Operation *op = source.getDefiningOp();
    if (!op || !isMemoryEffectFree(op))
      return false;
    sources.insert_range(op->getOperands());
    getUsedValuesDefinedAbove(op->getRegions(), sources);
  }
  return true;
}

LogicalResult dv::verifyContext(Operation *op) {
  Block &body = op->getRegion(0).front();
  auto isArgumentFor = [&](Type argument, Type operand) {
    return argument == getInnerType(op->getName(), operand);
  };
  auto isResult = [&](Type result, Type yielded) {
    return isResultFor(op, result, yielded);
  };
  if (!std::ranges::equal(SmallVector<Type>(body.getArgumentTypes()),
                          SmallVector<Type>(op->getOperandTypes()),
                          isArgumentFor) ||
      !std::ranges::equal(
          SmallVector<Type>(op->getResultTypes()),
          SmallVector<Type>(body.getTerminator()->getOperandTypes()), isResult))
    return op->emitOpError("has a body whose arguments or yields do not match "
                           "its operands and results (R5)");

  // From outside, a body may use only what is the same for all its replicas.
  bool ambiguous = false;
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
    Value value = use->get();
    if (isa<MergeCallOp>(op))
      ambiguous |= !isSameInEveryReplica(value, op->getParentRegion());
    else
      ambiguous |=
          isa<PerReplicaType>(value.getType()) &&
          getEnclosingContext(use->getOwner()) != Context::CrossReplica;
  });
  if (ambiguous)
    return op->emitOpError("uses a value from outside that differs between "
                           "replicas; pass it as an operand (R3)");
  return success();
}

// A merge call belongs to its own replicas. Without an effect, --cse could
// replace it by an equal one of the replicas around it.
void YieldOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (isa_and_present<MergeCallOp>((*this)->getParentOp()))
    effects.emplace_back(MemoryEffects::Read::get());
}

//===----------------------------------------------------------------------===//
// Per-replica values and collectives
//===----------------------------------------------------------------------===//

LogicalResult dv::verifyResult(Operation *op, Type expected) {
  if (areCompatible(getComponentType(op->getResult(0).getType()), expected))
    return success();
  return op->emitOpError("gives ") << expected << " (R5)";
}

LogicalResult dv::verifyAlongAxis(Operation *op, TensorType type, int64_t axis,
                                  bool drops) {
  if (axis < 0 || (type.hasRank() && axis >= type.getRank()))
    return op->emitOpError() << type << " has no axis " << axis << " (R6)";
  if (!type.hasRank())
    return verifyResult(op, type);
  SmallVector<int64_t> shape(type.getShape());
  shape[axis] = ShapedType::kDynamic;
  if (drops)
    shape.erase(shape.begin() + axis);
  return verifyResult(op, type.clone(shape));
}

template <typename Op>
static LogicalResult verifyReduction(Op op) {
  TensorType type = getComponentType(op.getValue().getType());
  if (isHostOnly(type) || type.getElementType().isInteger(1))
    return op.emitOpError("needs numbers (R5)");
  if (op.getReduction() == Reduction::Mean && type.getElementType().isInteger())
    type = type.cloneWith(std::nullopt, Float64Type::get(op.getContext()));
  if (op.getAxis())
    return verifyAlongAxis(op, type, *op.getAxis(), /*drops=*/true);
  return verifyResult(op, type);
}

LogicalResult DistributeOp::verify() {
  for (Type type : getValues().getTypes())
    if (failed(verifyResult(*this, type)))
      return failure();
  return success();
}

LogicalResult SplitOp::verify() {
  return verifyAlongAxis(*this, getValue().getType(), 0, /*drops=*/false);
}

LogicalResult ComponentOp::verify() {
  return verifyResult(*this, getValue().getType().getComponentType());
}

LogicalResult ReduceOp::verify() { return verifyReduction(*this); }

LogicalResult AllReduceOp::verify() { return verifyReduction(*this); }

LogicalResult GatherOp::verify() {
  return verifyAlongAxis(*this, getComponentType(getValue().getType()),
                         getAxisAttr().getInt(), /*drops=*/false);
}

LogicalResult AllGatherOp::verify() {
  return verifyAlongAxis(*this, getValue().getType(), getAxisAttr().getInt(),
                         /*drops=*/false);
}
