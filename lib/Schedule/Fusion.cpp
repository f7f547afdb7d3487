// Decides which ops share a kernel.
//
// A kernel grows from its root toward its inputs. A view costs nothing and
// always joins. An op that computes joins if each of its elements is then
// computed once, and nothing else needs it or it can be a further result:
//
//   %z = core.dot %x, %w              kernel(%x, %w, %b) -> (%y, %sum)
//   %sum = core.map add %z, %b   =>
//   %y = core.map tanh %sum           (something later uses %sum too)
//
// Within its own row an op may also be repeated, as a softmax's `exp` is for
// the sum and for the quotient.

#include "Fusion.h"

#include "dv/Dialect/Attention.h"
#include "dv/Dialect/Rows.h"
#include "dv/Dialect/Schedules.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

/// These keep a kernel quick to compile.
static constexpr size_t kMaxOps = 96, kMaxInputs = 24;

/// A CUDA kernel can have 512 words of parameters. This leaves room for one
/// more op's operands, and for the results.
static constexpr size_t kMaxParameterWords = 320;

/// An element of a concatenation at the root runs the code of only one part, so
/// the limits can be this many times higher.
static constexpr size_t kWideFactor = 6;

static size_t getAllowance(Operation *root) {
  return isa<core::ConcatOp>(root) ? kWideFactor : 1;
}

/// On a CPU. The evaluator checks all of a scatter's indices before it writes,
/// so it alone can change a variable in place.
static bool prefersEvaluator(Operation *op) {
  if (auto scatter = dyn_cast<core::ScatterOp>(op))
    return scatter.getInput().getDefiningOp<ReadOp>() != nullptr;
  return isa<core::ScanOp, core::SortOp>(op);
}

static bool hasGeneratedCode(Operation *op, bool isForGpu,
                             size_t allowance = 1) {
  if (!isa<core::TensorOpInterface>(op))
    return false;
  if (!isForGpu && prefersEvaluator(op))
    return false;
  auto isNative = [](Type type) {
    return !isHostOnly(getElementTypeOrSelf(type));
  };
  if (isa<core::ConcatOp, core::PackOp>(op) &&
      op->getNumOperands() > allowance * kMaxKernelOperands)
    return false;
  return llvm::all_of(op->getOperandTypes(), isNative) &&
         isNative(op->getResult(0).getType());
}

bool dv::startsKernel(Operation *op, const FusionOptions &options) {
  // The runtime reshapes without copying, and packs extents itself.
  return hasGeneratedCode(op, options.isForGpu,
                          options.isForGpu ? 1 : getAllowance(op)) &&
         !isa<core::ReshapeOp, core::PackOp>(op) &&
         !(options.isForGpu && op->hasAttr(kHostAttr));
}

static bool isForLibrary(Operation *op, const FusionOptions &options) {
  return op && !findLibraryOps(op, options).empty();
}

DenseSet<Operation *> dv::findLoneProducts(ModuleOp module) {
  DenseSet<Operation *> products;
  module.walk([&](Operation *op) {
    if (plan::Attention attention = plan::matchAttention(op))
      products.erase(attention.scoreProduct);
    else if (op->hasTrait<core::Contraction>() && !op->hasAttr(kHostAttr))
      products.insert(op);
  });
  return products;
}

bool dv::isCheapMap(Operation *op) {
  using enum core::ScalarFn;
  auto map = dyn_cast<core::MapOp>(op);
  return map && core::getFault(op).empty() &&
         llvm::is_contained({Add, Sub, Mul, Div, Max, Min, Cast}, map.getFn());
}

/// Whether `op` is a few cheap steps, such as a ReLU, after a product that
/// cannot have an epilogue.
static bool finishesLibraryProduct(Operation *op,
                                   const FusionOptions &options) {
  constexpr int kMaxSteps = 6;
  for (int step = 0; op && step < kMaxSteps; ++step) {
    if (isForLibrary(op, options) ||
        (!isCheapMap(op) && !isa<core::ReshapeOp>(op)))
      break;
    op = op->getOperand(0).getDefiningOp();
  }
  return isForLibrary(op, options);
}

/// Whether `op` moves many elements, in rows that a kernel of its own would
/// take as vectors.
static bool movesLongRows(Operation *op) {
  constexpr int64_t kShortestRow = 8, kFewest = 4096;
  if (!op->hasTrait<core::MovesElements>() || isa<core::BroadcastOp>(op))
    return false;
  ArrayRef<int64_t> shape = core::getShape(op->getResult(0));
  return !shape.empty() && shape.back() >= kShortestRow &&
         (ShapedType::isDynamicShape(shape) ||
          ShapedType::getNumElements(shape) >= kFewest);
}

/// The words that `value` takes among a kernel's parameters.
static size_t countWords(Value value) {
  if (value.getDefiningOp<arith::ConstantIndexOp>())
    return 0;
  return value.getType().isIndex() ? 1 : 1 + core::getShape(value).size();
}

/// The earlier elementwise ops that share such a source with `root`, and that
/// nothing needs before it. A recurrent cell's outputs are siblings.
static SmallVector<Operation *> findSiblings(Operation *root) {
  constexpr size_t kMostVisited = 16;
  if (!isa<core::MapOp>(root))
    return {};
  auto isAlike = [&](Operation *op) {
    return isa_and_present<core::MapOp>(op) &&
           op->getBlock() == root->getBlock() && op->isBeforeInBlock(root) &&
           core::getFault(op).empty() &&
           core::getShape(op->getResult(0)) ==
               core::getShape(root->getResult(0)) &&
           llvm::equal(core::getExtents(op), core::getExtents(root));
  };
  auto isAfterRoot = [&](Operation *user) {
    return root->isBeforeInBlock(
        root->getBlock()->findAncestorOpInBlock(*user));
  };
  llvm::SmallSetVector<Operation *, kMostVisited> reached;
  for (Value operand : root->getOperands())
    if (isAlike(operand.getDefiningOp()))
      reached.insert(operand.getDefiningOp());
  SmallVector<Operation *> siblings;
  for (size_t i = 0; i < std::min(reached.size(), kMostVisited); ++i) {
    Operation *op = reached[i];
    if (!op->use_empty() && llvm::all_of(op->getUsers(), isAfterRoot))
      siblings.push_back(op);
    reached.insert_range(llvm::make_filter_range(op->getUsers(), isAlike));
  }
  return siblings;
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
  /// Some path from the root has only elementwise ops.
  bool isInPlace = true;
  /// The user reads memory directly.
  bool needsMemory = false;
  /// Only what may follow an attention stands between it and the root.
  bool mayEndAttention = true;
  /// Only a product repeats it, and loads it a tile at a time.
  bool isTiled = false;
  /// A reshape cuts its rows anew, so that each coordinate takes a division.
  bool isRecut = false;
  core::RowWidth rowWidth;

  void merge(const Reach &other) {
    once &= other.once && (path == other.path || (aligned && other.aligned));
    whole |= other.whole;
    aligned &= other.aligned;
    isInPlace |= other.isInPlace;
    needsMemory |= other.needsMemory;
    mayEndAttention &= other.mayEndAttention;
    isTiled &= other.isTiled;
    isRecut |= other.isRecut;
    if (rowWidth != other.rowWidth)
      rowWidth.reset();
  }
};

class Group {
public:
  Group(Operation *root, const FusionOptions &options)
      : root(root), block(root->getBlock()), options(options),
        allowance(getAllowance(root)), results(root->getResults()) {
    add(root, {.rowWidth = core::getResultRowWidth(results[0])},
        /*isExclusive=*/true);
    for (Operation *sibling : findSiblings(root))
      candidates.try_emplace(
          sibling, Reach{.mayEndAttention = false,
                         .rowWidth = core::getResultRowWidth(results[0])});
    // Later ops first, so that an op's users have all been decided.
    while (!candidates.empty()) {
      auto [op, reach] = *candidates.rbegin();
      candidates.erase(op);
      bool isExclusive = llvm::all_of(op->getUsers(), [&](Operation *user) {
        return exclusive.contains(user);
      });
      bool isResult = !isExclusive && canBeResult(op, reach);
      if (!admits(op, reach, isExclusive || isResult)) {
        ++inputCount;
        continue;
      }
      if (isResult)
        results.push_back(op->getResult(0));
      add(op, reach, isExclusive || isResult);
    }
  }

  FusedOps take() {
    SetVector<Operation *> kept;
    // A reshape of an input is better left to the runtime, which needs no code.
    for (Operation *op : llvm::reverse(ops))
      if (!isa<core::ReshapeOp>(op) ||
          kept.contains(op->getOperand(0).getDefiningOp()))
        kept.insert(op);
    return {llvm::to_vector(kept), results};
  }

private:
  /// The launch will stand where the root does, so other users must come later.
  bool canBeResult(Operation *op, const Reach &reach) const {
    constexpr size_t kMaxResults = 4;
    return reach.isInPlace && isa<core::MapOp>(op) &&
           results.size() < kMaxResults &&
           core::getShape(op->getResult(0)) == core::getShape(results[0]) &&
           llvm::all_of(
               op->getUsers(),
               [&](Operation *user) {
                 return exclusive.contains(user) ||
                        root->isBeforeInBlock(
                            block->findAncestorOpInBlock(*user));
               });
  }

  bool mayRepeatInRow(Operation *op) const {
    return options.isForGpu || options.rowOps.contains(op);
  }

  bool isFull() const {
    return ops.size() >= allowance * kMaxOps ||
           inputCount + candidates.size() >= allowance * kMaxInputs ||
           (options.isForGpu && parameterWords >= kMaxParameterWords);
  }

  plan::Attention findAttention(Operation *op) const {
    plan::Attention attention = plan::matchAttention(op);
    if (!attention)
      return {};
    auto isOnHost = [](Operation *member) {
      return member->hasAttr(kHostAttr);
    };
    bool fits = options.isForGpu ? llvm::none_of(attention.getOps(), isOnHost)
                                 : attention.suitsCpu();
    return fits ? attention : plan::Attention();
  }

  /// Such an op would make the runtime copy what the root updates in place.
  bool readsDestination(Operation *op) const {
    auto getMemory = [](Value tensor) {
      while (auto reshape = tensor.getDefiningOp<core::ReshapeOp>())
        tensor = reshape.getInput();
      return tensor;
    };
    if (!root->hasTrait<core::UpdatesInput>() || isa<core::ReshapeOp>(op))
      return false;
    return llvm::is_contained(llvm::map_range(op->getOperands(), getMemory),
                              getMemory(root->getOperand(0)));
  }

  bool admits(Operation *op, const Reach &reach, bool isExclusive) const {
    // Panels are read where they lie, by the kernel that uses them.
    if (isa<core::UnpanelOp>(op))
      return true;
    if (attentionOps.contains(op))
      return true;
    if (!hasGeneratedCode(op, options.isForGpu) ||
        op->hasTrait<core::EndsKernel>() || isForLibrary(op, options) ||
        reach.needsMemory || readsDestination(op) || isFull())
      return false;
    if (options.isForGpu && op->hasAttr(kHostAttr) && !isa<core::PackOp>(op))
      return false;
    if (!options.isForGpu && reach.isRecut && movesLongRows(op))
      return false;
    if (op->hasTrait<core::View>())
      return true;
    if (!isExclusive)
      return false;
    if (findAttention(op))
      return options.isForGpu && reach.mayEndAttention && !hasReduction;
    if (!attentionOps.empty())
      return isCheapMap(op);
    if (reducesRows(op, reach))
      return !hasReduction || hasRowReduction;
    if (isa<core::ReductionOpInterface>(op))
      return reach.once && reach.aligned && !hasReduction;
    bool mayRepeat =
        (reach.rowWidth && isa<core::MapOp>(op) && mayRepeatInRow(op)) ||
        (reach.isTiled && finishesLibraryProduct(op, options));
    return (reach.once || mayRepeat) &&
           (reach.whole || core::getFault(op).empty());
  }

  bool reducesRows(Operation *op, const Reach &reach) const {
    return isa<core::ReduceOp>(op) && mayRepeatInRow(op) &&
           core::followRows(op->getOpOperand(0), reach.rowWidth);
  }

  Reach follow(OpOperand &operand, Reach reach) const {
    Operation *user = operand.getOwner();
    reach.needsMemory = false;
    reach.mayEndAttention &= plan::mayFollowAttention(user);
    reach.rowWidth = core::followRows(operand, reach.rowWidth);
    core::Reads reads = cast<core::TensorOpInterface>(user).getReads(
        operand.getOperandNumber());
    if (reads == core::Reads::InPlace)
      return reach;
    reach.isInPlace = false;
    if (auto reshape = dyn_cast<core::ReshapeOp>(user)) {
      // An epilogue works on rows, so these must stay what they are.
      ArrayRef<int64_t> from = reshape.getInput().getType().getShape(),
                        to = reshape.getType().getShape();
      reach.isRecut |= !from.empty() && !to.empty() &&
                       from.back() != to.back() && to.back() != 1;
      reach.aligned &= !from.empty() && !to.empty() &&
                       from.back() == to.back() && to.back() >= 0;
    } else {
      reach.aligned = false;
    }
    reach.path = &operand;
    reach.whole &= reads != core::Reads::AtMostOnce;
    if (reads == core::Reads::Repeatedly) {
      reach.isTiled = reach.once && isa<core::DotOp>(user);
      reach.once = false;
    }
    bool isDestination =
        isa<core::UpdateSliceOp>(user) && operand.getOperandNumber() == 0;
    // The check of these must be over before the scatter starts.
    bool areCheckedIndices =
        user->hasAttr(core::kInBoundsAttr) && operand.getOperandNumber() == 1;
    reach.needsMemory = isDestination || areCheckedIndices ||
                        isa<core::UnpanelOp>(user) || core::readsPanels(user);
    return reach;
  }

  void add(Operation *op, const Reach &reach, bool isExclusive) {
    ops.push_back(op);
    if (isExclusive)
      exclusive.insert(op);
    hasReduction |=
        isa<core::ReductionOpInterface>(op) || op->hasTrait<core::EndsKernel>();
    hasRowReduction |= reducesRows(op, reach);
    if (plan::Attention attention = findAttention(op))
      attentionOps.insert_range(attention.getOps());
    if (parameters.erase(op->getResult(0)))
      parameterWords -= countWords(op->getResult(0));
    for (Value operand : op->getOperands())
      if (parameters.insert(operand).second)
        parameterWords += countWords(operand);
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

  Operation *root;
  Block *block;
  const FusionOptions &options;
  bool hasReduction = false, hasRowReduction = false;
  size_t allowance, inputCount = 0, parameterWords = 0;
  /// What the ops so far take from outside.
  DenseSet<Value> parameters;
  SmallPtrSet<Operation *, 16> attentionOps;
  SmallVector<Value> results;
  SmallVector<Operation *> ops;
  /// The ops that no other kernel will compute.
  SmallPtrSet<Operation *, 16> exclusive;
  std::map<Operation *, Reach, InBlockOrder> candidates;
};

} // namespace

/// On a CPU, a small window also takes in the convolution before it, if the
/// image between them would not stay in the cache.
static void addBandProducer(FusedOps &fused, const FusionOptions &options) {
  constexpr int64_t kLeastElements = 1 << 17;
  const auto *found =
      llvm::find_if(fused.ops, llvm::IsaPred<core::WindowOpInterface>);
  if (found == fused.ops.end() || core::readsPanels(*found) ||
      plan::countBandLines(cast<core::WindowOpInterface>(*found)) == 0)
    return;
  Value image = (*found)->getOperand(0);
  Operation *last = image.getDefiningOp();
  if (!isa_and_present<core::MapOp, core::ConvOp>(last) || !last->hasOneUse() ||
      last->getBlock() != (*found)->getBlock() ||
      plan::countKnownElements(core::getShape(image)) < kLeastElements)
    return;
  FusedOps producer = Group(last, options).take();
  auto isPlain = [](Operation *op) {
    return isa<core::MapOp, core::BroadcastOp, core::UnpanelOp>(op) ||
           (isa<core::ConvOp>(op) && core::readsPanels(op));
  };
  if (producer.results.size() != 1 || !llvm::all_of(producer.ops, isPlain) ||
      llvm::none_of(producer.ops, core::readsPanels))
    return;
  for (Operation *op : producer.ops)
    if (!llvm::is_contained(fused.ops, op))
      fused.ops.push_back(op);
  llvm::sort(fused.ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
}

FusedOps dv::findFusedOps(Operation *root, const FusionOptions &options) {
  if (SmallVector<Operation *> ops = findLibraryOps(root, options);
      !ops.empty())
    return {ops, root->getResults()};
  FusedOps fused = Group(root, options).take();
  if (!options.isForGpu)
    addBandProducer(fused, options);
  return fused;
}
