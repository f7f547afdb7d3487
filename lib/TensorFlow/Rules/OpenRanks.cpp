// Finds the rank that a graph expects of a decoded file. OpenRanks.h says why.

#include "OpenRanks.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace dv;
using graph::NodeOp;

/// Whether the op's result has the shape of its first operand, as each step of
/// convert_image_dtype does.
static bool keepsShape(Operation *op) {
  auto node = dyn_cast<NodeOp>(op);
  if (!node)
    return isa<tensor::CastOp>(op);
  if (node.getKind() == "Cast" || node.getKind() == "Identity")
    return true;
  if (!llvm::is_contained<StringRef>({"Add", "AddV2", "Mul", "RealDiv", "Sub"},
                                     node.getKind()))
    return false;
  auto other = dyn_cast<RankedTensorType>(op->getOperand(1).getType());
  return other && other.getRank() == 0;
}

/// The uses of `value`, looking through the ops that keep its shape.
static SmallVector<OpOperand *> findShapeUses(Value value) {
  SmallVector<OpOperand *> found;
  for (SmallVector<Value> pending = {value}; !pending.empty();)
    for (OpOperand &use : pending.pop_back_val().getUses()) {
      if (use.getOperandNumber() == 0 && keepsShape(use.getOwner()))
        pending.push_back(use.getOwner()->getResult(0));
      else
        found.push_back(&use);
    }
  return found;
}

static bool isReshapedBy(OpOperand *use) {
  auto user = dyn_cast<NodeOp>(use->getOwner());
  return user && user.getKind() == "Reshape" && use->getOperandNumber() == 0;
}

/// What an EnsureShape among the users says, or else the value's own type.
static int64_t findStatedRank(Value value, ArrayRef<OpOperand *> uses) {
  for (OpOperand *use : uses) {
    auto user = dyn_cast<NodeOp>(use->getOwner());
    if (!user || user.getKind() != "EnsureShape")
      continue;
    auto shape = user.getOptions().getAs<graph::ShapeAttr>("shape");
    if (shape && shape.getRanked())
      return std::ssize(shape.getExtents());
  }
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type ? type.getRank() : -1;
}

DictionaryAttr dv::addExpectedRank(NodeOp node, DictionaryAttr options) {
  if (node.getKind() != "DecodeImage" && node.getKind() != "ParseTensor")
    return options;
  Value result = node.getResult(0);
  SmallVector<OpOperand *> uses = findShapeUses(result);
  Builder builder(node.getContext());
  NamedAttrList all(options);
  all.set(kRankOption, builder.getI64IntegerAttr(findStatedRank(result, uses)));
  if (isa<UnrankedTensorType>(result.getType()) &&
      llvm::all_of(uses, isReshapedBy))
    all.set(kAnyRankOption, builder.getBoolAttr(true));
  return all.getDictionary(node.getContext());
}

bool dv::isDecodedGif(Value value) {
  while (value.getDefiningOp() && keepsShape(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return graph::getDefiningNode(value, "DecodeGif") != nullptr;
}
