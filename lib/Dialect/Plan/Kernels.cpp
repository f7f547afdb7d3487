// Kernels, and the ops that run them.

#include "dv/Dialect/Matmul.h"
#include "dv/Dialect/Schedules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace dv;
using namespace dv::plan;

std::string KernelOp::getVariantName(size_t position) {
  if (position == 0)
    return getName().str();
  return (getName() + "_variant" + Twine(position)).str();
}

static bool isKernelOp(Operation &op) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return isa<SplatElementsAttr>(constant.getValue());
  return isa<core::TensorOpInterface, arith::ConstantIndexOp>(op);
}

static LogicalResult verifyResults(KernelOp kernel) {
  OperandRange results = kernel.getResults();
  if (results.empty() || !llvm::all_of(results, [](Value result) {
        return result.getDefiningOp<core::TensorOpInterface>();
      }))
    return kernel.emitOpError("must yield the results of its tensor ops");
  if (results.size() == 1)
    return success();
  // They are all stored at one position, so they need the same extents. Those
  // that the first reaches without moving have them.
  llvm::SmallSetVector<Value, 8> inPlace;
  inPlace.insert(results[0]);
  for (size_t i = 0; i < inPlace.size(); ++i)
    if (auto map = inPlace[i].getDefiningOp<core::MapOp>())
      inPlace.insert_range(map.getInputs());
  auto isSibling = [&](Value result) {
    auto map = result.getDefiningOp<core::MapOp>();
    return map && isa<core::MapOp>(kernel.getRoot()) &&
           llvm::equal(core::getExtents(map),
                       core::getExtents(kernel.getRoot()));
  };
  for (Value result : results.drop_front())
    if (result == results[0] ||
        (!inPlace.contains(result) && !isSibling(result)) ||
        core::getShape(result) != core::getShape(results[0]))
      return kernel.emitOpError("needs a first result that is an elementwise "
                                "function of the others, or has their extents");
  return success();
}

static bool updatesArgument(KernelOp kernel, uint64_t number) {
  Operation *root = kernel.getRoot();
  if (!root->hasTrait<core::UpdatesInput>())
    return false;
  auto input = dyn_cast<BlockArgument>(root->getOperand(0));
  return input && input.getArgNumber() == number && input.hasOneUse();
}

LogicalResult KernelOp::verifyRegions() {
  Block &body = *getBody();
  if (body.empty() || !isa<plan::YieldOp>(body.back()))
    return emitOpError("must end in plan.yield");
  auto indices = llvm::drop_begin(
      body.getArgumentTypes(),
      llvm::count_if(body.getArgumentTypes(), llvm::IsaPred<RankedTensorType>));
  if (!llvm::all_of(indices, llvm::IsaPred<IndexType>))
    return emitOpError("takes ranked tensors and then indices");
  if (!llvm::all_of(body.without_terminator(), isKernelOp))
    return emitOpError("can hold only tensor ops and scalar constants");
  if (failed(verifyResults(*this)))
    return failure();
  if (getLibrary() && !describeMatmul(*this))
    return emitOpError("is marked library, but is no product of two arguments");
  if (getDestination() && !updatesArgument(*this, *getDestination()))
    return emitOpError("must end in an update of its destination, and not "
                       "otherwise read that");
  return verifySchedules(*this);
}

static FailureOr<KernelOp> verifyDispatch(DispatchOpInterface op,
                                          SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<KernelOp>(op, op.getKernelAttr());
  if (!kernel)
    return op.emitOpError() << op.getKernelAttr() << " is not a kernel";
  if (op->getNumResults() == 0)
    return op.emitOpError("needs a result");
  auto first = cast<RankedTensorType>(op->getResult(0).getType());
  SmallVector<Type> passed, taken;
  for (Value value : llvm::concat<Value>(op.getInputs(), op->getResults())) {
    Type type = value.getType();
    if (isHostOnly(type))
      return op.emitOpError("cannot pass ") << type << " to a kernel";
    if (isOnDevice(type) != isOnDevice(first))
      return op.emitOpError(
          "mixes host and device memory; add a plan.transfer");
  }
  auto onHost = [](Type type) { return moveType(type, /*toDevice=*/false); };
  llvm::append_range(passed,
                     llvm::map_range(op.getInputs().getTypes(), onHost));
  llvm::append_range(passed, op.getIndices().getTypes());
  llvm::append_range(taken, llvm::map_range(op->getResultTypes(), onHost));
  if (!llvm::equal(passed, kernel.getBody()->getArgumentTypes()) ||
      !llvm::equal(taken, kernel.getResults().getTypes()))
    return op.emitOpError("does not match the types of ") << op.getKernelAttr();
  if (op.getExtents().size() != first.getNumDynamicDims())
    return op.emitOpError("needs one extent for each dynamic axis");
  constexpr int32_t kMaxSlot = 1 << 20;
  if (DenseI32ArrayAttr slots = op.getSlotsAttr();
      slots && (slots.size() != op->getNumResults() ||
                llvm::any_of(slots.asArrayRef(), [](int32_t slot) {
                  return slot < -1 || slot > kMaxSlot;
                })))
    return op.emitOpError("needs a slot or -1 for each result");
  return kernel;
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  return verifyDispatch(*this, symbols);
}

LogicalResult LibraryCallOp::verifySymbolUses(SymbolTableCollection &symbols) {
  FailureOr<KernelOp> kernel = verifyDispatch(*this, symbols);
  if (failed(kernel))
    return failure();
  if (getRoutine() != "matmul" || getOptions() != describeMatmul(*kernel))
    return emitOpError("does not do the same as ") << getKernelAttr();
  return success();
}
