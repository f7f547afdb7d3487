// Checks the types of the arithmetic that the replica passes leave.

#include "DVSupport.h"

using namespace mlir;
using namespace dv;

LogicalResult ConcatOp::verify() {
  if (getValues().empty())
    return emitOpError("needs an operand (R5)");
  for (Type type : getValues().getTypes())
    if (failed(verifyAlongAxis(*this, cast<TensorType>(type),
                               getAxisAttr().getInt(), /*drops=*/false)))
      return failure();
  return success();
}

LogicalResult StackOp::verify() {
  if (getValues().empty())
    return emitOpError("needs an operand (R5)");
  for (Type type : getValues().getTypes()) {
    if (auto ranked = dyn_cast<RankedTensorType>(type))
      type = RankedTensorType::Builder(ranked).insertDim(getNumOperands(), 0);
    if (failed(verifyResult(*this, type)))
      return failure();
  }
  return success();
}

LogicalResult PickOp::verify() {
  return verifyAlongAxis(*this, getValue().getType(), 0, /*drops=*/true);
}

LogicalResult ReduceAxisOp::verify() {
  return verifyAlongAxis(*this, getValue().getType(), getAxisAttr().getInt(),
                         /*drops=*/true);
}

LogicalResult ShardOp::verify() {
  if (getReplica() >= getCount())
    return emitOpError("there is no replica ")
           << getReplica() << " of " << getCount();
  return verifyAlongAxis(*this, getValue().getType(), 0, /*drops=*/false);
}

LogicalResult PeerGatherOp::verify() {
  return verifyAlongAxis(*this, getValue().getType(), getAxisAttr().getInt(),
                         /*drops=*/false);
}

LogicalResult PeerShardOp::verify() {
  TensorType batch = getValue().getType();
  if (batch.hasRank() && batch.getRank() > 0 && !batch.isDynamicDim(0) &&
      batch.getDimSize(0) % getCountAttr().getInt() != 0)
    return emitOpError("cannot give equal parts of ")
           << batch.getDimSize(0) << " rows to " << getCount()
           << " replicas; pad the batch";
  return verifyAlongAxis(*this, getValue().getType(), 0, /*drops=*/false);
}
