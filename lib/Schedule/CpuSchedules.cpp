// Chooses the loops of a CPU kernel. The aim is an innermost loop that LLVM can
// vectorise, over memory that is in the cache.

#include "Choice.h"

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
  Value panels = op->getOperand(1).getDefiningOp<core::UnpanelOp>().getInput();
  int64_t columns = core::getShape(panels).back();
  int64_t bytes = getElementTypeOrSelf(panels).getIntOrFloatBitWidth() / 8;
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

/// A tile of running totals, which stays in the first-level cache.
static Choice chooseColumns(Operation *op) {
  constexpr int64_t kMaxColumns = 256;
  int64_t columns = core::getShape(op->getResult(0)).back();
  bool areFew = columns > 0 && columns < kMaxColumns;
  return {.loops = Loops::Columns, .tile = {areFew ? columns : kMaxColumns}};
}

/// An unrolled window reads the nearest pixel in place of the padding, so it
/// needs one.
static Choices chooseWindow(Operation *op) {
  Value input = op->getOperand(0);
  Size image(input, 1, core::getShape(input).size());
  Choice whenEmpty = chooseColumns(op);
  if (image.known == 0)
    return {whenEmpty};
  if (image.isStatic())
    return {{Loops::Window}};
  whenEmpty.when = image.guardDynamicPart(op->getContext(), 0);
  return {whenEmpty, {Loops::Window}};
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
    if (suits(Loops::Window))
      return chooseWindow(op);
    // Vectors run along the last axis, whether that is reduced or kept.
    if (suits(Loops::Columns) && !reducesLastAxis(op))
      return {chooseColumns(op)};
  }
  for (Loops loops : {Loops::Update, Loops::Scatter, Loops::Rows, Loops::Concat,
                      Loops::Flat, Loops::Nest})
    if (suits(loops))
      return {{loops}};
  return {};
}
