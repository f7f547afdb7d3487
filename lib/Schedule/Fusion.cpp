// Decides which ops share a kernel.
//
// A kernel grows from its result toward its inputs. An op that only picks
// elements costs nothing and always joins. One that computes joins if nothing
// else needs it and each of its elements is then computed once. A GPU has
// arithmetic to spare, so there an op is also repeated within its own row.

#include "Fusion.h"

#include "Rows.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

/// These keep a kernel quick to compile, and within CUDA's parameter space.
static constexpr size_t kMaxOps = 96, kMaxInputs = 24;

/// On a CPU each part of a concatenation at the root has loops of its own, so
/// the limits can be this many times higher.
static constexpr size_t kWideFactor = 6;

static size_t getAllowance(Operation *root, bool forDevice) {
  return isa<core::ConcatOp>(root) && !forDevice ? kWideFactor : 1;
}

/// These write their results in an order of their own, so nothing can follow
/// them in a kernel.
static bool isRootOnly(Operation *op) {
  return isa<core::ScanOp, core::ScatterOp, core::SortOp>(op);
}

static bool hasGeneratedCode(Operation *op, bool forDevice,
                             size_t allowance = 1) {
  if (!op->hasTrait<core::HasExtents>())
    return false;
  // The evaluator does these in place.
  if (!forDevice && (isRootOnly(op) || isa<core::UpdateSliceOp>(op)))
    return false;
  auto isNative = [&](Type type) {
    type = getElementTypeOrSelf(type);
    return forDevice ? !isHostOnly(type)
                     : type.isIntOrIndex() || type.isF32() || type.isF64();
  };
  if (isa<core::ConcatOp, core::PackOp>(op) &&
      op->getNumOperands() > allowance * kMaxKernelOperands)
    return false;
  return llvm::all_of(op->getOperandTypes(), isNative) &&
         isNative(op->getResult(0).getType());
}

static bool isView(Operation *op) {
  return isa<core::BroadcastOp, core::IotaOp, core::PackOp, core::ReshapeOp,
             core::SliceOp, core::TransposeOp, core::UnpanelOp>(op);
}

bool dv::startsKernel(Operation *op, const FormKernelsPassOptions &options) {
  // The runtime reshapes without copying, and packs extents itself.
  return hasGeneratedCode(op, options.device,
                          getAllowance(op, options.device)) &&
         !isa<core::ReshapeOp, core::PackOp>(op) &&
         !(options.device && op->hasAttr(kHostAttr));
}

bool dv::isForLibrary(Operation *op, const FormKernelsPassOptions &options) {
  // Below this, the launch that an epilogue would need costs more than is won.
  constexpr int64_t kFewestWeights = 512 * 512;
  auto dot = dyn_cast_if_present<core::DotOp>(op);
  if (!dot || !options.library ||
      !isa<Float32Type, Float64Type>(dot.getType().getElementType()))
    return false;
  ArrayRef<int64_t> weights = dot.getRhs().getType().getShape().take_back(2);
  return ShapedType::isStaticShape(weights) &&
         ShapedType::getNumElements(weights) >= kFewestWeights &&
         !dot.getLhs().getDefiningOp<core::BroadcastOp>() &&
         !dot.getRhs().getDefiningOp<core::BroadcastOp>();
}

static bool swapsMatrixAxes(Operation *op) {
  auto transpose = dyn_cast<core::TransposeOp>(op);
  return transpose && core::movesLastAxis(transpose) &&
         llvm::equal(transpose.getPermutation().drop_back(2),
                     llvm::seq<int64_t>(transpose.getType().getRank() - 2));
}

/// Whether `op` is a few cheap steps, such as a bias, after a product that
/// cannot have an epilogue.
static bool finishesLibraryProduct(Operation *op,
                                   const FormKernelsPassOptions &options) {
  constexpr int kMaxSteps = 6;
  using enum core::ScalarFn;
  for (int step = 0; op && step < kMaxSteps; ++step) {
    auto map = dyn_cast<core::MapOp>(op);
    if (map ? !llvm::is_contained({Add, Sub, Mul, Max, Min}, map.getFn())
            : !isa<core::ReshapeOp>(op))
      break;
    op = op->getOperand(0).getDefiningOp();
  }
  return isForLibrary(op, options);
}

namespace {

/// How the kernel reaches an op's result.
struct Reach {
  /// The nearest user that changes positions; null if there is none.
  OpOperand *path = nullptr;
  /// No element is needed twice.
  bool once = true;
  /// Every element is needed, so none of the op's faults is missed.
  bool whole = true;
  /// Each element of the kernel's result needs the element in its own place.
  bool aligned = true;
  /// The user reads memory directly.
  bool needsMemory = false;
  /// The user is cuBLAS, which reads memory as it is or transposed.
  bool feedsLibrary = false;
  /// Only a product repeats it, and loads it a tile at a time.
  bool isTiled = false;
  RowWidth rowWidth;

  void merge(const Reach &other) {
    once &= other.once && (path == other.path || (aligned && other.aligned));
    whole |= other.whole;
    aligned &= other.aligned;
    needsMemory |= other.needsMemory;
    feedsLibrary |= other.feedsLibrary;
    isTiled &= other.isTiled;
    if (rowWidth != other.rowWidth)
      rowWidth.reset();
  }
};

class Group {
public:
  Group(Operation *root, const FormKernelsPassOptions &options)
      : block(root->getBlock()), options(options),
        allowance(getAllowance(root, options.device)) {
    add(root,
        {.rowWidth = options.device ? getResultRowWidth(root->getResult(0))
                                    : RowWidth()},
        /*isExclusive=*/true);
    // Later ops first, so that an op's users have all been decided.
    while (!candidates.empty()) {
      auto [op, reach] = *candidates.rbegin();
      candidates.erase(op);
      bool isExclusive = llvm::all_of(op->getUsers(), [&](Operation *user) {
        return exclusive.contains(user);
      });
      if (admits(op, reach, isExclusive))
        add(op, reach, isExclusive);
      else
        ++inputCount;
    }
  }

  SmallVector<Operation *> takeOps() {
    SetVector<Operation *> kept;
    // A reshape of an input is better left to the runtime, which needs no code.
    for (Operation *op : llvm::reverse(ops))
      if (!isa<core::ReshapeOp>(op) ||
          kept.contains(op->getOperand(0).getDefiningOp()))
        kept.insert(op);
    return llvm::to_vector(kept);
  }

private:
  bool admits(Operation *op, const Reach &reach, bool isExclusive) const {
    if (isa<core::UnpanelOp>(op))
      return true;
    if (!hasGeneratedCode(op, options.device) || isRootOnly(op) ||
        isForLibrary(op, options) || reach.needsMemory ||
        (reach.feedsLibrary && !swapsMatrixAxes(op)) ||
        ops.size() >= allowance * kMaxOps ||
        inputCount + candidates.size() >= allowance * kMaxInputs)
      return false;
    if (options.device && op->hasAttr(kHostAttr) && !isa<core::PackOp>(op))
      return false;
    if (isView(op))
      return true;
    if (!isExclusive)
      return false;
    if (reducesRows(op, reach))
      return !hasReduction || hasRowReduction;
    if (core::isReduction(op))
      return reach.once && reach.aligned && !hasReduction;
    bool mayRepeat = (reach.rowWidth && isa<core::MapOp>(op)) ||
                     (reach.isTiled && finishesLibraryProduct(op, options));
    return (reach.once || mayRepeat) &&
           (reach.whole || core::getFault(op).empty());
  }

  static bool reducesRows(Operation *op, const Reach &reach) {
    return isa<core::ReduceOp>(op) &&
           followRows(op->getOpOperand(0), reach.rowWidth);
  }

  Reach follow(OpOperand &operand, Reach reach) const {
    Operation *user = operand.getOwner();
    reach.needsMemory = reach.feedsLibrary;
    reach.feedsLibrary = isForLibrary(user, options);
    reach.rowWidth = followRows(operand, reach.rowWidth);
    if (isa<core::MapOp>(user))
      return reach;
    if (auto reshape = dyn_cast<core::ReshapeOp>(user)) {
      // An epilogue works on rows, so these must stay what they are.
      ArrayRef<int64_t> from = reshape.getInput().getType().getShape(),
                        to = reshape.getType().getShape();
      reach.aligned &= !from.empty() && !to.empty() &&
                       from.back() == to.back() && to.back() >= 0;
    } else {
      reach.aligned = false;
    }
    reach.path = &operand;
    reach.whole &= !isa<core::SliceOp, core::UpdateSliceOp>(user);
    bool repeats =
        isa<core::BroadcastOp, core::GatherOp, core::DotOp, core::ConvOp,
            core::PoolOp, core::SortOp>(user) ||
        (isa<core::ScatterOp>(user) && operand.getOperandNumber() == 1);
    if (repeats)
      reach.isTiled = reach.once && isa<core::DotOp>(user);
    reach.once &= !repeats;
    reach.needsMemory |= isa<core::UnpanelOp>(user) || core::readsPanels(user);
    return reach;
  }

  void add(Operation *op, const Reach &reach, bool isExclusive) {
    ops.push_back(op);
    if (isExclusive)
      exclusive.insert(op);
    hasReduction |= core::isReduction(op) || isRootOnly(op);
    hasRowReduction |= reducesRows(op, reach);
    for (OpOperand &operand : op->getOpOperands()) {
      Operation *source = operand.get().getDefiningOp();
      if (operand.get().getType().isIndex())
        continue;
      if (!source || source->getBlock() != block) {
        ++inputCount;
        continue;
      }
      Reach next = follow(operand, reach);
      candidates.try_emplace(source, next).first->second.merge(next);
    }
  }

  struct InBlockOrder {
    bool operator()(Operation *a, Operation *b) const {
      return a->isBeforeInBlock(b);
    }
  };

  Block *block;
  const FormKernelsPassOptions &options;
  bool hasReduction = false, hasRowReduction = false;
  size_t allowance, inputCount = 0;
  SmallVector<Operation *> ops;
  /// The ops that nothing outside the kernel needs.
  SmallPtrSet<Operation *, 16> exclusive;
  std::map<Operation *, Reach, InBlockOrder> candidates;
};

} // namespace

SmallVector<Operation *>
dv::findFusedOps(Operation *root, const FormKernelsPassOptions &options) {
  return Group(root, options).takeOps();
}
