// CPU kernels that move the last axis, and so would read or write with a long
// stride.
//
// A tile of the transposition's input is computed into the stack along its own
// rows, turned there in blocks of 4 by 4, and then read along the result's
// rows.

#include "Cpu/Loops.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

/// A tile's extents along the input's last axis and along the result's.
static constexpr int64_t kLength = 64, kBreadth = 32, kBlock = 4;

/// Interleaving the upper rows with the lower ones, twice, transposes a block.
static void turnBlock(Emitter &e, Type type, Value from, Value to, Int row,
                      Int column) {
  Values rows;
  for (int64_t i = 0; i < kBlock; ++i)
    rows.push_back(e.load(VectorType::get(kBlock, type), from,
                          (row + i) * kLength + column));
  for (int round = 0; round < 2; ++round) {
    Values mixed;
    for (int64_t i = 0; i < kBlock / 2; ++i)
      for (int64_t half : {0, 2})
        mixed.push_back(e.create<vector::ShuffleOp>(
            rows[i], rows[i + 2],
            ArrayRef<int64_t>{half, half + 4, half + 1, half + 5}));
    rows = mixed;
  }
  for (int64_t i = 0; i < kBlock; ++i)
    e.store(rows[i], to, (column + i) * kBreadth + row);
}

void codegen::emitCpuTranspose(KernelEmitter &e, Task task) {
  core::TransposeOp op = plan::findStridedTranspose(e.getKernel());
  ArrayRef<int64_t> order = op.getPermutation();
  // The place among the result's axes of the input's last one.
  size_t along = llvm::find(order, std::ssize(order) - 1) - order.begin();
  Type type = getScalarType(op.getType().getElementType());
  Type stored = type.isInteger(1) ? e.builder.getI8Type() : type;
  Value read = e.allocate(type, kLength * kBreadth),
        turned = e.allocate(type, kLength * kBreadth);
  Ints shape = e.getShape(op), counts = shape;
  counts[along] = ceilDiv(shape[along], kLength);
  counts.back() = ceilDiv(shape.back(), kBreadth);
  Int items = e.product(counts), zero = e.constant(0),
      block = e.constant(kBlock);

  e.loop(task.begin(items), task.end(items), [&](Int item) {
    Ints corner = e.delinearize(item, counts);
    corner[along] = corner[along] * kLength;
    corner.back() = corner.back() * kBreadth;
    Int length = min(shape[along] - corner[along], kLength),
        breadth = min(shape.back() - corner.back(), kBreadth);
    auto locate = [&](Int row, Int column) {
      Ints at = corner;
      at[along] = at[along] + column;
      at.back() = at.back() + row;
      return at;
    };
    e.loop(zero, breadth, [&](Int row) {
      e.loop(zero, length, [&](Int column) {
        e.store(e.emitElement(op, {locate(row, column)}), read,
                row * kLength + column);
      });
    });
    auto turnRow = [&](Int row) {
      e.loop(
          zero, length,
          [&](Int column) { turnBlock(e, stored, read, turned, row, column); },
          block);
    };
    e.loop(zero, breadth, turnRow, block);
    e.loop(zero, length, [&](Int column) {
      e.loop(zero, breadth, [&](Int row) {
        e.give(op, e.load(type, turned, column * kBreadth + row));
        Ints at = locate(row, column);
        Int offset = e.linearize(at, shape);
        bool isReshaped =
            core::getShape(op) != core::getShape(e.getRoot()->getResult(0)) ||
            !llvm::equal(core::getExtents(op), core::getExtents(e.getRoot()));
        e.emitResult(
            {isReshaped ? e.delinearize(offset, e.getResultShape()) : at,
             offset});
      });
    });
  });
}
