// --dv-make-portable: rewrites the nodes that need a GPU or an old TensorFlow.
// This file makes channels-first ops channels-last. CudnnRnn.cpp has the
// recurrent ops, and RetiredOps.cpp those of old graphs.
//
// Each op is wrapped in transposes, and those between neighbours cancel:
//
//                                    %t = "Transpose"(%x, [0, 2, 3, 1])
//   %a = "Conv2D"(%x, %w) NCHW       %a = "Conv2D"(%t, %w) NHWC
//   %y = "Relu"(%a)             =>   %b = "Relu"(%a)
//                                    %y = "Transpose"(%b, [0, 3, 1, 2])

#include "Support.h"
#include "dv/Dialect/Inference.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

#include <set>

namespace dv {
#define GEN_PASS_DEF_MAKEPORTABLEPASS
#include "dv/TensorFlow/Repair/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;
using graph::NodeOp;

using Permutation = SmallVector<int64_t>;

/// The operands of an op that are laid out as images; none for other ops.
static SmallVector<unsigned> getImageOperands(StringRef kind) {
  if (kind.starts_with("FusedBatchNormGrad"))
    return {0, 1};
  if (kind == "Conv2DBackpropInput" ||
      kind == "DepthwiseConv2dNativeBackpropInput")
    return {2};
  if (kind.starts_with("FusedBatchNorm") ||
      llvm::is_contained<StringRef>({"AvgPool", "AvgPool3D", "BiasAdd",
                                     "Conv2D", "Conv3D", "DepthToSpace",
                                     "DepthwiseConv2dNative", "MaxPool",
                                     "MaxPool3D", "SpaceToDepth"},
                                    kind))
    return {0};
  return {};
}

/// The constant permutation of the Transpose that gives `value`, or an empty
/// one.
static Permutation matchTranspose(Value value) {
  NodeOp node = graph::getDefiningNode(value, "Transpose");
  DenseIntElementsAttr order;
  if (!node || node.getNumOperands() != 2 ||
      !matchPattern(node.getOperand(1), m_Constant(&order)))
    return {};
  return llvm::map_to_vector(order.getValues<APInt>(), [](const APInt &axis) {
    return axis.getSExtValue();
  });
}

static bool needsGpu(NodeOp node) {
  return node.getKind().starts_with("CudnnRNN") || isChannelsFirst(node);
}

namespace {

class LayoutChanger {
public:
  void visit(NodeOp node) {
    if (node.getNumResults() == 0 || node.getNumOperands() == 0)
      return;
    if (isChannelsFirst(node))
      moveChannels(node);
    else
      followOperands(node);
  }

  int64_t movedCount = 0;

private:
  Value transpose(Operation *user, Value value, const Permutation &order) {
    if (ours.contains(value) &&
        matchTranspose(value) == invertPermutationVector(order))
      return value.getDefiningOp()->getOperand(0);
    OpBuilder builder(user);
    NodeBuilder math(builder, user->getLoc());
    return math.apply("Transpose",
                      {value, math.vector(builder.getI32Type(), order)});
  }

  /// Runs `node` on operands that are permuted by `order`, and undoes that
  /// after.
  void permute(NodeOp node, ArrayRef<unsigned> operands,
               const Permutation &order) {
    for (unsigned position : operands)
      node.setOperand(position,
                      transpose(node, node.getOperand(position), order));
    Value result = node.getResult(0);
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
    Value restored =
        transpose(node->getNextNode(), result, invertPermutationVector(order));
    restored.setType(result.getType());
    result.setType(UnrankedTensorType::get(getElementTypeOrSelf(result)));
    for (OpOperand *use : uses)
      use->set(restored);
    ours.insert(restored);
  }

  void moveChannels(NodeOp node) {
    Builder builder(node.getContext());
    NamedAttrList options(node.getOptions());
    SmallVector<unsigned> images = getImageOperands(node.getKind());
    if (images.empty() || images.back() >= node.getNumOperands())
      return;
    auto rank = static_cast<int64_t>(
        cast<StringAttr>(options.get("data_format")).size());
    bool isBias = node.getKind() == "BiasAdd";
    if (isBias) {
      auto type = cast<TensorType>(node.getOperand(0).getType());
      rank = type.hasRank() ? type.getRank() : 0;
    }
    // A bias of unknown rank stays; the CPUs of recent TensorFlow can add it.
    if (rank < 2)
      return;
    Permutation order = llvm::to_vector(llvm::seq(rank));
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    for (StringRef name :
         {"strides", "dilations", "ksize", "explicit_paddings"}) {
      auto list = dyn_cast_or_null<ArrayAttr>(options.get(name));
      int64_t perAxis = list ? std::ssize(list) / rank : 0;
      if (perAxis == 0)
        continue;
      SmallVector<Attribute> items(list.getValue());
      std::rotate(items.begin() + perAxis, items.begin() + 2 * perAxis,
                  items.end());
      options.set(name, builder.getArrayAttr(items));
    }
    options.set("data_format",
                builder.getStringAttr(rank == 5 && !isBias ? "NDHWC" : "NHWC"));
    node.setOptionsAttr(options.getDictionary(node.getContext()));
    if (node.getKind().ends_with("BackpropInput")) {
      OpBuilder before(node);
      NodeBuilder math(before, node.getLoc());
      node.setOperand(
          0, math.apply("GatherV2", {node.getOperand(0),
                                     math.vector(builder.getI32Type(), order),
                                     math.int32(0)}));
    }
    permute(node, images, order);
    ++movedCount;
  }

  /// Lets an elementwise op work channels-last too, so that the transposes on
  /// either side of it cancel.
  void followOperands(NodeOp node) {
    if (!llvm::is_contained<StringRef>({"Add", "AddV2", "Elu", "LeakyRelu",
                                        "Mul", "Relu", "Relu6", "Selu",
                                        "Sigmoid", "Tanh"},
                                       node.getKind()))
      return;
    Permutation back = matchTranspose(node.getOperand(0));
    if (llvm::all_of(node.getOperands(), [&](Value x) {
          return ours.contains(x) && matchTranspose(x) == back;
        }))
      permute(node, llvm::to_vector(llvm::seq(node.getNumOperands())),
              invertPermutationVector(back));
  }

  /// The transposes back to channels-first that this pass has added.
  DenseSet<Value> ours;
};

struct MakePortable : dv::impl::MakePortablePassBase<MakePortable> {
  void runOnOperation() override {
    std::set<StringRef> retired;
    getOperation().walk([&](NodeOp node) {
      // The rewrite changes the kind, or erases the node.
      StringRef kind = node.getKind();
      if (rewriteRetiredOp(node))
        retired.insert(kind);
    });
    if (!retired.empty())
      emitRemark(UnknownLoc::get(&getContext()))
          << "rewrote " << llvm::join(retired, ", ") << " in today's ops";

    SmallVector<NodeOp> nodes;
    getOperation().walk([&](NodeOp node) { nodes.push_back(node); });
    if (llvm::none_of(nodes, needsGpu))
      return;
    refineShapes(getOperation());
    LayoutChanger layout;
    for (NodeOp node : nodes) {
      if (!node.getKind().starts_with("CudnnRNN"))
        layout.visit(node);
      else if (failed(expandCudnnRnn(node)))
        return signalPassFailure();
    }
    if (layout.movedCount > 0)
      emitRemark(UnknownLoc::get(&getContext()))
          << "moved the channels of " << layout.movedCount
          << " ops last, so that any CPU runs them";
    // The new ops rearrange weights, which are often constants.
    for (const InferenceInterface &dialect : InferenceInterfaces(&getContext()))
      dialect.foldConstants(getOperation());
    eraseDeadCode(getOperation());
  }
};

} // namespace
