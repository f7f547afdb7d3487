// Chooses the loops of a CPU kernel. The aim is an innermost loop that LLVM can
// vectorise, over memory that is in the cache.

#include "Choice.h"
#include "dv/Dialect/Attention.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace dv;
using plan::Loops;

/// The registers hold a tile of sums, one row of the panel, and the input that
/// is being broadcast.
static Choice chooseRegisterTile(Operation *op, int64_t vectorBytes,
                                 int64_t vectorRegisters) {
  // Beyond this, the rows' pointers would not fit in registers.
  constexpr int64_t kMaxRows = 8;
  int64_t columns = core::getPanels(op).getWidth();
  Type sum = getElementTypeOrSelf(op->getResult(0));
  int64_t bytes = sum.getIntOrFloatBitWidth() / 8;
  int64_t vector = std::max<int64_t>(vectorBytes / bytes, 1);
  // A panel that was packed for a wider processor is taken in strips.
  int64_t widest = vector * std::max<int64_t>(vectorRegisters / 8, 1);
  if (columns > widest && columns % vector == 0)
    columns = std::gcd(columns, widest);
  int64_t vectorsPerRow = llvm::divideCeilSigned(columns, vector);
  int64_t rows = std::clamp<int64_t>(
      (vectorRegisters - vectorsPerRow - 1) / vectorsPerRow, 1, kMaxRows);
  return {.loops = Loops::Gemm, .vector = vector, .tile = {rows, columns}};
}

/// Both products have the same rows.
static Choice chooseAttention(Operation *scores, Operation *values,
                              int64_t vectorBytes, int64_t vectorRegisters) {
  Choice first = chooseRegisterTile(scores, vectorBytes, vectorRegisters),
         second = chooseRegisterTile(values, vectorBytes, vectorRegisters);
  return {.loops = Loops::Attention,
          .vector = first.vector,
          .tile = {std::min(first.tile[0], second.tile[0]), first.tile[1],
                   second.tile[1]}};
}

/// A tile of running totals, which stays in the first-level cache.
static Choice chooseColumns(Operation *op) {
  constexpr int64_t kMaxColumns = 256;
  int64_t columns = core::getShape(op->getResult(0)).back();
  bool areFew = columns > 0 && columns < kMaxColumns;
  return {.loops = Loops::Columns, .tile = {areFew ? columns : kMaxColumns}};
}

/// How many pixels an unrolled window takes at once. More would not fit in
/// registers.
static int64_t choosePixels(Operation *op) {
  constexpr int64_t kPixels = 4, kMostTaps = 9;
  auto window = cast<core::ReductionOpInterface>(op);
  bool isSmall =
      plan::countKnownElements(window.getReducedShape()) <= kMostTaps;
  return isSmall && core::getShape(op->getResult(0)).back() > 0 ? kPixels : 1;
}

/// An unrolled window reads the nearest pixel in place of the padding, so it
/// needs one.
static Choices chooseWindow(Operation *op) {
  Value input = op->getOperand(0);
  Size image(input, 1, core::getShape(input).size());
  Choice whenEmpty = chooseColumns(op);
  if (image.known == 0)
    return {whenEmpty};
  Choice unrolled{.loops = Loops::Window, .lanes = choosePixels(op)};
  if (image.isStatic())
    return {unrolled};
  whenEmpty.when = image.guardDynamicPart(op->getContext(), 0);
  return {whenEmpty, unrolled};
}

static bool reducesLastAxis(Operation *op) {
  auto reduce = dyn_cast<core::ReduceOp>(op);
  return reduce &&
         llvm::is_contained(reduce.getAxes(),
                            reduce.getInput().getType().getRank() - 1);
}

Choices dv::chooseForCpu(plan::KernelOp kernel, int64_t vectorBytes,
                         int64_t vectorRegisters) {
  auto suits = [&](Loops loops) {
    return plan::suits(loops, kernel, /*isForGpu=*/false);
  };
  if (auto reductions = plan::getReductions(kernel); !reductions.empty()) {
    Operation *op = reductions[0];
    if (suits(Loops::Gemm))
      return {chooseRegisterTile(op, vectorBytes, vectorRegisters)};
    if (suits(Loops::Band)) {
      Choice band = chooseRegisterTile(op, vectorBytes, vectorRegisters);
      band.loops = Loops::Band;
      band.lanes = choosePixels(reductions[1]);
      return {band};
    }
    if (suits(Loops::Attention))
      return {
          chooseAttention(plan::matchAttention(kernel.getRoot()).scoreProduct,
                          kernel.getRoot(), vectorBytes, vectorRegisters)};
    if (suits(Loops::Window))
      return chooseWindow(op);
    // Vectors run along the last axis, whether that is reduced or kept.
    if (suits(Loops::Columns) && !reducesLastAxis(op))
      return {chooseColumns(op)};
  }
  for (Loops loops : {Loops::Update, Loops::Scatter, Loops::Rows, Loops::Concat,
                      Loops::Transpose, Loops::Flat, Loops::Nest})
    if (suits(loops))
      return {{loops}};
  return {};
}
