// Syntax and verification of contexts and collectives. A number such as (R1) is
// a constraint in docs/dialect.md.

#include "DVSupport.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace dv;

Context dv::getEnclosingContext(Operation *op) {
  while ((op = op->getParentOp())) {
    if (isa<ScopeOp, MergeCallOp>(op))
      return Context::CrossReplica;
    if (isa<RunOp>(op))
      return Context::Replica;
    if (isa<UpdateOp>(op))
      return Context::Update;
  }
  return Context::Plain;
}

static LogicalResult verifyCrossReplica(Operation *op) {
  if (getEnclosingContext(op) == Context::CrossReplica)
    return success();
  return op->emitOpError(
      "needs a cross-replica context; move it into dv.scope, "
      "or from a replica into dv.merge_call (R1)");
}

LogicalResult dv::verifyMeetingPoint(Operation *op) {
  if (getEnclosingContext(op) != Context::Replica)
    return op->emitOpError("needs a replica context; move it into dv.run (R2)");
  if (!isa<RunOp>(op->getParentOp()))
    return op->emitOpError("makes the replicas meet, but under '")
           << op->getParentOp()->getName()
           << "' some may never arrive; move it out of the branch or loop (R4)";
  return success();
}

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
  if (op->getNumOperands() != 0) {
    printer << '(';
    llvm::interleaveComma(op->getOpOperands(), printer, [&](OpOperand &input) {
      printer << body.getArgument(input.getOperandNumber()) << " = "
              << input.get() << " : " << input.get().getType();
    });
    printer << ')';
  }
  printer.printOptionalArrowTypeList(op->getResultTypes());
  printer.printOptionalAttrDictWithKeyword(op->getAttrs());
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

static LogicalResult verifyPlace(Operation *op) {
  if (isa<MergeCallOp>(op))
    return verifyMeetingPoint(op);
  if (!isa<ScopeOp>(op))
    return verifyCrossReplica(op);
  if (getEnclosingContext(op) != Context::Plain)
    return op->emitOpError("cannot be inside another context (R1)");
  return success();
}

LogicalResult dv::verifyContext(Operation *op) {
  if (failed(verifyPlace(op)))
    return failure();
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
      ambiguous |= op->getParentRegion() == value.getParentRegion() &&
                   !matchPattern(value, m_Constant());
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

//===----------------------------------------------------------------------===//
// Per-replica values and collectives
//===----------------------------------------------------------------------===//

static LogicalResult verifyResult(Operation *op, Type expected) {
  if (areCompatible(getComponentType(op->getResult(0).getType()), expected))
    return success();
  return op->emitOpError("gives ") << expected << " (R5)";
}

/// Checks the result of an op that drops `axis` or changes its extent.
static LogicalResult verifyAlongAxis(Operation *op, TensorType type,
                                     int64_t axis, bool drops) {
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
  return success(succeeded(verifyCrossReplica(*this)) &&
                 llvm::all_of(getValues().getTypes(), [&](Type type) {
                   return succeeded(verifyResult(*this, type));
                 }));
}

LogicalResult SplitOp::verify() {
  if (failed(verifyCrossReplica(*this)))
    return failure();
  return verifyAlongAxis(*this, getValue().getType(), 0, /*drops=*/false);
}

LogicalResult ComponentOp::verify() {
  if (failed(verifyCrossReplica(*this)))
    return failure();
  return verifyResult(*this, getValue().getType().getComponentType());
}

LogicalResult ReduceOp::verify() {
  return failed(verifyCrossReplica(*this)) ? failure() : verifyReduction(*this);
}

LogicalResult AllReduceOp::verify() {
  return failed(verifyMeetingPoint(*this)) ? failure() : verifyReduction(*this);
}

LogicalResult GatherOp::verify() {
  if (failed(verifyCrossReplica(*this)))
    return failure();
  return verifyAlongAxis(*this, getComponentType(getValue().getType()),
                         getAxisAttr().getInt(), /*drops=*/false);
}

LogicalResult AllGatherOp::verify() {
  if (failed(verifyMeetingPoint(*this)))
    return failure();
  return verifyAlongAxis(*this, getValue().getType(), getAxisAttr().getInt(),
                         /*drops=*/false);
}

LogicalResult ReplicaIdOp::verify() {
  if (!llvm::is_contained({Context::Replica, Context::Update},
                          getEnclosingContext(*this)))
    return emitOpError("needs a replica context; move it into dv.run (R2)");
  return success();
}

LogicalResult NumReplicasOp::verify() {
  if (getEnclosingContext(*this) == Context::Plain)
    return emitOpError("needs a strategy; move it into dv.scope (R1)");
  return success();
}
