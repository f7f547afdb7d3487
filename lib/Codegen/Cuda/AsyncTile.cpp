// One operand's way from global to shared memory, by `cp.async`.

#include "Cuda/AsyncTile.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;
using plan::kChunkBytes;

static Value advanceChunks(Emitter &e, Value pointer, Int chunks) {
  return e.advance(pointer, e.builder.getI8Type(), chunks * kChunkBytes);
}

AsyncTile::AsyncTile(GpuEmitter &e, const GemmExtents &extents, Side side,
                     Int batch, Int first, int64_t height)
    : e(e), extents(extents) {
  GemmOperand operand(e, extents, side);
  stored = operand.tensor;
  Int storedPlaces = operand.places;
  if (auto panels = stored.getDefiningOp<core::UnpanelOp>()) {
    stored = panels.getInput();
    storedPlaces = e.getShape(stored)[panels.getAxis()];
  } else {
    conv = dyn_cast<core::ConvOp>(e.getReduction());
  }
  elementsPerChunk = plan::countChunkElements(stored);
  chunkCount = extents.k.getConstant().value_or(0) / elementsPerChunk;

  int64_t rowsAtOnce = e.grid.threads / kChunksPerRow;
  for (int64_t i = 0; i < height; i += rowsAtOnce) {
    // A place past the end repeats the last, and its sums are never used.
    Int place =
        min(first + e.getThread() / kChunksPerRow + i, operand.places - 1);
    if (conv)
      rows.push_back(findWindow(place));
    else
      rows.push_back(
          {advanceChunks(e, e.getBuffer(stored),
                         (batch * storedPlaces + place) * chunkCount)});
  }
}

/// 32 bits take half the instructions, where they surely hold a coordinate.
Int AsyncTile::narrowAlong(size_t axis, Int coordinate) const {
  constexpr int64_t kSmall = 1 << 20;
  core::ConvOp op = conv;
  auto isSmall = [](int64_t value) { return value >= 0 && value < kSmall; };
  size_t spatial = axis - 1;
  bool fits =
      isSmall(core::getShape(stored)[axis]) &&
      isSmall(getConstantIntValue(op.getLows()[spatial]).value_or(kSmall)) &&
      isSmall(op.getDilation(spatial)) &&
      isSmall(op.getReducedShape()[spatial] * op.getDilation(spatial));
  return fits ? e.narrow(coordinate) : coordinate;
}

AsyncTile::Row AsyncTile::findWindow(Int place) const {
  Ints firstTap(extents.steps.size(), e.constant(0));
  Ints pixel = e.getPixel(e.delinearize(place, extents.outer), firstTap),
       shape = e.getShape(stored);
  Int chunksPerPixel = shape.pop_back_val() / elementsPerChunk;
  Row row{advanceChunks(e, e.getBuffer(stored),
                        e.linearize(pixel, shape) * chunksPerPixel)};
  for (size_t axis = 1; axis < pixel.size(); ++axis)
    row.corner.push_back(narrowAlong(axis, pixel[axis]));
  return row;
}

void AsyncTile::copy(Value to, Value from, Value isInside) const {
  constexpr unsigned kGlobalSpace = 1;
  Value global = e.create<LLVM::AddrSpaceCastOp>(
      e.builder.getType<LLVM::LLVMPointerType>(kGlobalSpace), from);
  // With no bytes to read, the address is not used.
  Value bytesToRead;
  if (isInside)
    bytesToRead = e.select(isInside, e.narrow(e.constant(kChunkBytes)).value,
                           e.zero(e.builder.getI32Type()));
  NVVM::CpAsyncOp::create(e.builder, e.loc, to, global, kChunkBytes,
                          NVVM::LoadCacheModifierKind::CG, bytesToRead);
}

void AsyncTile::fetch(Int number, Value shared) const {
  Int thread = e.narrow(e.getThread()), own = thread % kChunksPerRow,
      chunk = number * kChunksPerRow + own;
  Value isInK;
  if (chunkCount % kChunksPerRow != 0)
    isInK = e.isBelow(chunk, chunk.like(chunkCount));

  // How far the chunk is from the start of any row, and its tap's pixel from
  // the window's corner.
  Int distance = e.widen(chunk);
  Ints reach, shape = e.getShape(stored);
  if (core::ConvOp op = conv) {
    Ints taps =
        llvm::map_to_vector(extents.steps, [&](Int x) { return e.narrow(x); });
    taps.back() = taps.back() / elementsPerChunk;
    for (Int coordinate : e.delinearize(chunk, taps))
      reach.push_back(e.widen(coordinate));
    for (size_t i = 0; i + 1 < reach.size(); ++i)
      reach[i] = reach[i] * op.getDilation(i);
    shape.back() = shape.back() / elementsPerChunk;
    distance = e.linearize(reach, ArrayRef(shape).drop_front());
  }

  Int offset = getChunkOffset(thread / kChunksPerRow, own);
  for (const Row &row : rows) {
    Value isInside = isInK;
    for (auto [i, corner] : llvm::enumerate(row.corner))
      if (core::mayPad(conv, i + 1))
        isInside =
            e.both(isInside, e.isBelow(corner + narrowAlong(i + 1, reach[i]),
                                       narrowAlong(i + 1, shape[i + 1])));
    copy(e.advance(shared, e.builder.getI8Type(), offset),
         advanceChunks(e, row.start, distance), isInside);
    offset = offset + e.grid.threads * kChunkBytes;
  }
}
