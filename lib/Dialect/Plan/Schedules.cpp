// What a kernel's structure allows a schedule to do. The pass that chooses
// schedules and the verifier ask the same questions.

#include "dv/Dialect/Schedules.h"

#include "dv/Dialect/Attention.h"
#include "dv/Dialect/Rows.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::plan;

int64_t plan::countKnownElements(ArrayRef<int64_t> shape) {
  uint64_t count = 1;
  for (int64_t extent : shape)
    if (ShapedType::isStatic(extent))
      count = llvm::SaturatingMultiply<uint64_t>(count, extent);
  return static_cast<int64_t>(std::min<uint64_t>(count, INT64_MAX));
}

SmallVector<core::ReductionOpInterface> plan::getReductions(KernelOp kernel) {
  return llvm::to_vector(kernel.getOps<core::ReductionOpInterface>());
}

std::optional<MmaTile> plan::findMmaTile(StringRef name) {
  for (MmaTile tile : kMmaTiles)
    if (name == (Twine(tile.rows) + "x" + Twine(tile.columns)).str())
      return tile;
  return std::nullopt;
}

int64_t plan::countAttentionKeys(KernelOp kernel) {
  Attention attention = matchAttention(getReductions(kernel).back());
  int64_t widths = attention.getKeyWidth() + attention.getValueWidth();
  if (widths <= 64)
    return 64;
  return widths <= 192 ? 32 : 16;
}

int64_t plan::countChunkElements(Value tensor) {
  return kChunkBytes * 8 / getElementTypeOrSelf(tensor).getIntOrFloatBitWidth();
}

bool plan::hasTensorCoreTypes(Operation *op) {
  if (!op->hasTrait<core::Contraction>())
    return false;
  Type type = getElementTypeOrSelf(op->getOperand(0)),
       result = getElementTypeOrSelf(op->getResult(0));
  return isa<Float32Type, Float16Type, BFloat16Type>(type) &&
         getElementTypeOrSelf(op->getOperand(1)) == type &&
         (result == type || result.isF32());
}

bool plan::hasTensorCoreDepth(Operation *op) {
  constexpr int64_t kDeepest = 1 << 30;
  SmallVector<int64_t> steps =
      cast<core::ReductionOpInterface>(op).getReducedShape();
  auto conv = dyn_cast<core::ConvOp>(op);
  int64_t k = countKnownElements(steps);
  return (!conv || conv.getGroups() == 1) && ShapedType::isStaticShape(steps) &&
         k > 0 && k <= kDeepest;
}

bool plan::isStoredByColumns(Value weights) {
  auto panels = weights.getDefiningOp<core::UnpanelOp>();
  return panels && !panels.isInterleaved() && panels.getWidth() == 1;
}

int64_t plan::findInterleave(Operation *op) {
  Type input = getElementTypeOrSelf(op->getOperand(0)),
       weight = getElementTypeOrSelf(op->getOperand(1)),
       sum = getElementTypeOrSelf(op->getResult(0));
  bool hasByteWeights = weight.isSignlessInteger(8);
  if (isa<Float32Type, Float64Type>(sum))
    return input == sum && (weight == sum || hasByteWeights) ? 1 : 0;
  if (!hasByteWeights || !sum.isSignlessInteger(32))
    return 0;
  if (input.isInteger(8))
    return 4;
  return input.isSignlessInteger(16) ? 2 : 0;
}

/// The micro-kernel reads both operands from memory, as they are.
static bool suitsMicroKernel(core::ReductionOpInterface op) {
  core::UnpanelOp panels = core::getPanels(op);
  if (!panels || !isa<BlockArgument>(panels.getInput()) ||
      panels.getInterleave() != findInterleave(op))
    return false;
  SmallVector<int64_t> steps = op.getReducedShape();
  if (isa<core::ConvOp>(*op) && ShapedType::isDynamicShape(steps))
    return false;
  return panels.getInterleave() == 1 ||
         (steps.back() > 0 && steps.back() % panels.getInterleave() == 0);
}

/// `cp.async` reads both operands from memory, as they are.
static bool suitsMma(core::ReductionOpInterface op) {
  if (!hasTensorCoreTypes(op) || !hasTensorCoreDepth(op) ||
      !isStoredByColumns(op->getOperand(1)))
    return false;
  Value lhs = op->getOperand(0);
  auto panels = op->getOperand(1).getDefiningOp<core::UnpanelOp>();
  size_t axis = isa<core::ConvOp>(*op) ? 0 : core::getShape(lhs).size() - 2;
  return isa<BlockArgument>(lhs) && isa<BlockArgument>(panels.getInput()) &&
         panels.getAxis() == axis &&
         op.getReducedShape().back() % countChunkElements(lhs) == 0;
}

/// Whether the kernel is one attention, and one line of ops after that.
static bool suitsAttention(KernelOp kernel) {
  SmallVector<core::ReductionOpInterface> reductions = getReductions(kernel);
  if (reductions.size() != 4 || !matchAttention(reductions.back()))
    return false;
  auto isTensorOp = llvm::IsaPred<core::TensorOpInterface>;
  Operation *op = reductions.back();
  while (op != kernel.getRoot()) {
    if (llvm::count_if(op->getUsers(), isTensorOp) != 1)
      return false;
    op = *llvm::find_if(op->getUsers(), isTensorOp);
    if (!mayFollowAttention(op))
      return false;
  }
  return true;
}

/// On a CPU nothing follows it, and its operands are in memory.
static bool suitsCpuAttention(KernelOp kernel) {
  Attention attention = matchAttention(kernel.getRoot());
  return attention && attention.suitsCpu() &&
         getReductions(kernel).size() == 4 && kernel.getResults().size() == 1 &&
         isa<BlockArgument>(attention.scoreProduct.getLhs()) &&
         suitsMicroKernel(attention.scoreProduct) &&
         suitsMicroKernel(attention.valueProduct);
}

bool plan::isFlat(KernelOp kernel) {
  return llvm::all_of(kernel.getOps<core::TensorOpInterface>(), [](auto op) {
    if (isa<core::BroadcastOp>(op))
      return llvm::all_of(core::getShape(op->getOperand(0)),
                          [](int64_t extent) { return extent == 1; });
    return isa<core::MapOp, core::ReshapeOp, core::PackOp>(op);
  });
}

/// Whether each element of the results needs only the element of `op` that has
/// the same offset. An epilogue on tiles also needs the columns to stay.
static bool isAligned(Operation *op, bool keepsColumns) {
  llvm::SmallSetVector<Operation *, 8> reached;
  reached.insert(op);
  for (size_t i = 0; i < reached.size(); ++i)
    reached.insert_range(reached[i]->getUsers());
  return llvm::all_of(llvm::drop_begin(reached), [&](Operation *user) {
    auto reshape = dyn_cast<core::ReshapeOp>(user);
    if (!reshape)
      return isa<core::MapOp, plan::YieldOp>(user);
    ArrayRef<int64_t> from = core::getShape(reshape.getInput()).take_back(),
                      to = core::getShape(reshape).take_back();
    return !keepsColumns ||
           (from == to && !to.empty() && ShapedType::isStaticShape(to));
  });
}

core::TransposeOp plan::findStridedTranspose(KernelOp kernel) {
  constexpr int64_t kShortestSide = 8;
  auto hasLongRows = [](Value tensor) {
    int64_t columns = core::getShape(tensor).back();
    return ShapedType::isDynamic(columns) || columns >= kShortestSide;
  };
  for (auto op : kernel.getOps<core::TransposeOp>())
    if (core::movesLastAxis(op) && hasLongRows(op) &&
        hasLongRows(op.getInput()) && isAligned(op, /*keepsColumns=*/false))
      return op;
  return nullptr;
}

/// For a kernel whose root is its only op with a loop of its own.
static bool suitsRoot(Loops loops, KernelOp kernel, bool isForGpu) {
  Operation *root = kernel.getRoot();
  if (isa<core::UpdateSliceOp>(root))
    return loops == Loops::Update && kernel.getDestination();
  if (isa<core::ScatterOp>(root))
    return loops == Loops::Scatter;
  return isForGpu && ((loops == Loops::Scan && isa<core::ScanOp>(root)) ||
                      (loops == Loops::Sort && isa<core::SortOp>(root)));
}

static bool suitsElementwise(Loops loops, KernelOp kernel, bool isForGpu) {
  switch (loops) {
  case Loops::Flat: return isFlat(kernel);
  case Loops::Nest: return true;
  case Loops::Concat: return !isForGpu && isa<core::ConcatOp>(kernel.getRoot());
  case Loops::Transpose: return findStridedTranspose(kernel) != nullptr;
  default: return false;
  }
}

/// For a kernel that is one reduction and its epilogue.
static bool suitsReduction(Loops loops, core::ReductionOpInterface op,
                           bool isForGpu) {
  SmallVector<int64_t> reduced = op.getReducedShape();
  bool isWindow = isa<core::WindowOpInterface>(*op);
  bool canSplit = !isWindow && !reduced.empty();
  auto conv = dyn_cast<core::ConvOp>(*op);
  switch (loops) {
  case Loops::Nest: return true;
  case Loops::Reduce: return isForGpu && canSplit;
  case Loops::Mma: return isForGpu && suitsMma(op);
  case Loops::Columns:
    return isForGpu ? canSplit : !core::getShape(op->getResult(0)).empty();
  case Loops::Window: {
    constexpr int64_t kMaxTaps = 25;
    bool hasSpatialAxes = core::getShape(op->getResult(0)).size() > 2;
    int64_t taps = countKnownElements(reduced);
    return !isForGpu && isWindow && hasSpatialAxes &&
           ShapedType::isStaticShape(reduced) && taps > 0 && taps <= kMaxTaps;
  }
  case Loops::Gemm: {
    if (!op->hasTrait<core::Contraction>() || (conv && conv.getGroups() != 1))
      return false;
    if (isForGpu)
      return getElementTypeOrSelf(op->getResult(0)).isFloat();
    return suitsMicroKernel(op) && isa<BlockArgument>(op->getOperand(0));
  }
  default: return false;
  }
}

int64_t plan::countBandLines(core::WindowOpInterface window) {
  constexpr int64_t kBandBytes = 256 << 10;
  auto op = cast<core::ReductionOpInterface>(*window);
  Value input = op->getOperand(0);
  ArrayRef<int64_t> shape = core::getShape(input);
  if (shape.size() != 4 || ShapedType::isDynamicShape(shape.drop_front()) ||
      llvm::is_contained(shape, 0) || !getElementTypeOrSelf(input).isF32() ||
      !suitsReduction(Loops::Window, op, /*isForGpu=*/false))
    return 0;
  int64_t lines = kBandBytes / 4 / countKnownElements(shape.take_back(2));
  int64_t reach = (op.getReducedShape()[0] - 1) * window.getDilation(0) + 1;
  return lines >= reach + window.getStrides()[0] ? lines : 0;
}

/// Whether the kernel is a convolution, elementwise ops, and a window that
/// alone reads the last of those.
static bool suitsBand(ArrayRef<core::ReductionOpInterface> reductions) {
  if (reductions.size() != 2 || !isa<core::ConvOp>(reductions[0]))
    return false;
  auto window = dyn_cast<core::WindowOpInterface>(reductions[1].operator->());
  if (!window || countBandLines(window) == 0 ||
      !isAligned(window, /*keepsColumns=*/true) ||
      !suitsReduction(Loops::Gemm, reductions[0], /*isForGpu=*/false))
    return false;
  Operation *last = window->getOperand(0).getDefiningOp();
  llvm::SmallSetVector<Operation *, 8> reached;
  reached.insert(reductions[0]);
  for (size_t i = 0; i < reached.size(); ++i)
    if (reached[i] != last)
      reached.insert_range(reached[i]->getUsers());
  return reached.contains(last) && last->hasOneUse() &&
         llvm::all_of(llvm::drop_begin(reached), llvm::IsaPred<core::MapOp>);
}

bool plan::suits(Loops loops, KernelOp kernel, bool isForGpu) {
  SmallVector<Operation *> ops;
  for (core::TensorOpInterface op : kernel.getOps<core::TensorOpInterface>()) {
    if (op->hasTrait<core::EndsKernel>() && op != kernel.getRoot())
      return false;
    ops.push_back(op);
  }
  SmallVector<core::ReductionOpInterface> reductions = getReductions(kernel);
  if (kernel.getRoot()->hasTrait<core::EndsKernel>())
    return reductions.empty() && suitsRoot(loops, kernel, isForGpu);
  if (reductions.empty())
    return suitsElementwise(loops, kernel, isForGpu);
  if (reductions.size() == 1 && isAligned(reductions[0], /*keepsColumns=*/true))
    return suitsReduction(loops, reductions[0], isForGpu);
  if (loops == Loops::Band)
    return !isForGpu && suitsBand(reductions);
  if (loops == Loops::Attention)
    return isForGpu ? suitsAttention(kernel) : suitsCpuAttention(kernel);
  return loops == Loops::Rows && core::reducesOnlyRows(ops);
}

static bool fitsCpu(ScheduleAttr schedule, KernelOp kernel) {
  constexpr int64_t kMaxRows = 8, kMaxColumns = 256;
  ArrayRef<int64_t> tile;
  if (schedule.getTile())
    tile = schedule.getTile();
  if (schedule.getLoops() == Loops::Columns)
    return tile.size() == 1 && tile[0] > 0 && tile[0] <= kMaxColumns;
  if (schedule.getLoops() == Loops::Window)
    return schedule.getLanes() > 0 && schedule.getLanes() <= kMaxRows;
  if (schedule.getLoops() == Loops::Band &&
      (schedule.getLanes() <= 0 || schedule.getLanes() > kMaxRows))
    return false;
  if (!llvm::is_contained({Loops::Gemm, Loops::Attention, Loops::Band},
                          schedule.getLoops()))
    return true;
  SmallVector<int64_t> widths;
  for (Operation *op : getReductions(kernel))
    if (core::readsPanels(op) &&
        (widths.empty() || schedule.getLoops() != Loops::Band))
      widths.push_back(core::getPanels(op).getWidth());
  if (tile.size() != 1 + widths.size())
    return false;
  for (auto [width, columns] : llvm::zip(widths, tile.drop_front()))
    if (columns <= 0 || width % columns != 0 || width > kMaxColumns)
      return false;
  return tile[0] > 0 && tile[0] <= kMaxRows && schedule.getVector() > 0;
}

static bool fitsGpu(ScheduleAttr schedule, KernelOp kernel) {
  constexpr int64_t kMaxThreads = 1024, kMaxVector = 4;
  auto isPowerOfTwo = [](int64_t value, int64_t least, int64_t most) {
    return value >= least && value <= most && llvm::isPowerOf2_64(value);
  };
  int64_t threads = schedule.getThreads(), lanes = schedule.getLanes(),
          vector = schedule.getVector();
  if (!isPowerOfTwo(threads, kWarp, kMaxThreads) ||
      !isPowerOfTwo(lanes, 1, threads) || !isPowerOfTwo(vector, 1, kMaxVector))
    return false;
  auto hasTile = [&](ArrayRef<int64_t> sizes) {
    return schedule.getTile() && schedule.getTile().asArrayRef() == sizes;
  };
  ArrayRef<int64_t> shape = core::getShape(kernel.getResults()[0]);
  switch (schedule.getLoops()) {
  case Loops::Flat: return countKnownElements(shape) % vector == 0;
  case Loops::Nest: return countKnownElements(shape.take_back()) % vector == 0;
  case Loops::Transpose:
  case Loops::Scatter: return threads == kBlockThreads;
  case Loops::Scan: return lanes == 1 || lanes == kWarp;
  case Loops::Gemm:
    return llvm::any_of(kGpuTiles, [&](GpuTile tile) {
      return tile.countThreads() == threads &&
             hasTile({tile.blockSide, tile.threadSide, tile.k});
    });
  case Loops::Mma:
    return threads == kMmaThreads && !schedule.getWhen() &&
           schedule.getSplits() >= 0 && schedule.getSplits() <= kMaxSplits &&
           llvm::any_of(kMmaTiles, [&](MmaTile tile) {
             return hasTile({tile.rows, tile.columns, tile.stages});
           });
  case Loops::Attention:
    return threads == kMmaThreads &&
           hasTile({kAttentionQueries, countAttentionKeys(kernel)});
  default: return true;
  }
}

static bool namesExtents(GuardAttr guard, Block &body) {
  if (guard.getArguments().empty() ||
      guard.getArguments().size() != guard.getAxes().size())
    return false;
  for (auto [argument, axis] : llvm::zip(guard.getArguments().asArrayRef(),
                                         guard.getAxes().asArrayRef())) {
    if (argument < 0 || argument >= body.getNumArguments())
      return false;
    auto tensor = dyn_cast<ShapedType>(body.getArgument(argument).getType());
    if (axis < 0 || axis >= (tensor ? tensor.getRank() : 1))
      return false;
  }
  return true;
}

LogicalResult plan::verifySchedules(KernelOp kernel) {
  if (!kernel.getSchedules())
    return success();
  auto schedules =
      llvm::to_vector(kernel.getSchedulesAttr().getAsRange<ScheduleAttr>());
  auto isMma = [](ScheduleAttr x) { return x.getLoops() == Loops::Mma; };
  ArrayRef<ScheduleAttr> others = ArrayRef(schedules).take_until(isMma);
  if (!llvm::all_of(llvm::drop_begin(schedules, others.size()), isMma) ||
      (others.empty() && !schedules.empty()))
    return kernel.emitOpError(
        "needs other schedules first, and then its mma ones");
  if (others.empty() || others.back().getWhen())
    return kernel.emitOpError("needs a last schedule with no guard");
  for (ScheduleAttr schedule : schedules) {
    if (!suits(schedule.getLoops(), kernel, schedule.isForGpu()))
      return kernel.emitOpError("cannot be computed by ") << schedule;
    if (!(schedule.isForGpu() ? fitsGpu(schedule, kernel)
                              : fitsCpu(schedule, kernel)))
      return kernel.emitOpError("does not fit the parameters of ") << schedule;
    if (schedule.getWhen() &&
        !namesExtents(schedule.getWhen(), *kernel.getBody()))
      return kernel.emitOpError("has no such extents as in ")
             << schedule.getWhen();
  }
  return success();
}
