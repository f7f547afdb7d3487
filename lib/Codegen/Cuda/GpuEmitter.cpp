// Code for one thread of a CUDA kernel, and the ways that threads cooperate.

#include "Cuda/GpuEmitter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

Type SharedArray::getSlotType(Type type) {
  return type.getIntOrFloatBitWidth() < 32
             ? IntegerType::get(type.getContext(), 32)
             : type;
}

Value SharedArray::get(Int index) const {
  Value slot = e.load(getSlotType(type), base, index);
  return slot.getType() == type ? slot : e.create<arith::TruncIOp>(type, slot);
}

void SharedArray::set(Int index, Value value) const {
  Type slot = getSlotType(type);
  e.store(slot == type ? value : e.create<arith::ExtUIOp>(slot, value), base,
          index);
}

/// Where the ABI puts the words of a split: just before the status.
static constexpr ptrdiff_t kSplitWords = 3;

SmallVector<Type> GpuEmitter::getParameterTypes(plan::KernelOp kernel,
                                                plan::ScheduleAttr schedule) {
  SmallVector<Type> types = KernelEmitter::getParameterTypes(kernel);
  Type pointer = types.back(), word = IntegerType::get(kernel.getContext(), 64);
  if (schedule.getLoops() == plan::Loops::Mma)
    types.insert(types.end() - 1, {word, pointer, pointer});
  return types;
}

GpuEmitter::GpuEmitter(OpBuilder &builder, plan::KernelOp kernel,
                       plan::ScheduleAttr schedule, ValueRange parameters,
                       bool hasTensorCores)
    : KernelEmitter(builder, kernel, schedule, parameters),
      hasTensorCores(hasTensorCores) {
  if (schedule.getLoops() != plan::Loops::Mma)
    return;
  ValueRange words = parameters.drop_back().take_back(kSplitWords);
  split = {{*this, words[0]}, words[1], words[2]};
}

Int GpuEmitter::fromIndex(Value index) {
  return {*this, create<arith::IndexCastUIOp>(builder.getI64Type(), index)};
}

Int GpuEmitter::getThread() {
  return fromIndex(create<gpu::ThreadIdOp>(gpu::Dimension::x));
}

Int GpuEmitter::getBlock() {
  return fromIndex(create<gpu::BlockIdOp>(gpu::Dimension::x));
}

Int GpuEmitter::countBlocks() {
  return fromIndex(create<gpu::GridDimOp>(gpu::Dimension::x));
}

void GpuEmitter::forBlockItems(Int count, function_ref<void(Int)> body) {
  loop(getBlock(), count, body, countBlocks());
}

void GpuEmitter::forThreadItems(Int count, function_ref<void(Int)> body) {
  loop(getBlock() * grid.threads + getThread(), count, body,
       countBlocks() * grid.threads);
}

SharedArray GpuEmitter::allocateShared(Type type, int64_t count) {
  Value all = LLVM::AddressOfOp::create(
      builder, loc, builder.getType<LLVM::LLVMPointerType>(kSharedSpace),
      kSharedSymbol);
  Value base = advance(all, builder.getI8Type(), constant(grid.sharedBytes));
  grid.sharedBytes += llvm::alignTo(
      count * SharedArray::getSlotType(type).getIntOrFloatBitWidth() / 8, 16);
  return {*this, base, type};
}

void GpuEmitter::barrier() { gpu::BarrierOp::create(builder, loc); }

Value GpuEmitter::shuffle(Value value, Int lane) {
  // The instruction moves one word.
  Type i32 = builder.getI32Type(), type = value.getType();
  unsigned width = type.getIntOrFloatBitWidth();
  Type bits = builder.getIntegerType(width),
       padded = builder.getIntegerType(std::max(width, 32U));
  auto resize = [&](Value x, Type to) {
    if (x.getType() == to)
      return x;
    bool narrows =
        x.getType().getIntOrFloatBitWidth() > to.getIntOrFloatBitWidth();
    return narrows ? create<arith::TruncIOp>(to, x)
                   : create<arith::ExtUIOp>(to, x);
  };
  Value source = resize(create<arith::BitcastOp>(bits, value), padded),
        moved = zero(padded);
  for (unsigned low = 0; low < width; low += 32) {
    Value shift = arith::ConstantIntOp::create(builder, loc, padded, low);
    Value word =
        gpu::ShuffleOp::create(
            builder, loc, resize(create<arith::ShRUIOp>(source, shift), i32),
            resize(lane.value, i32), resize(constant(kWarp).value, i32),
            gpu::ShuffleMode::IDX)
            .getShuffleResult();
    moved = create<arith::OrIOp>(
        moved, create<arith::ShLIOp>(resize(word, padded), shift));
  }
  return create<arith::BitcastOp>(type, resize(moved, bits));
}

Int GpuEmitter::ballot(Value condition) {
  Value everyLane = arith::ConstantIntOp::create(builder, loc, -1, 32);
  Value bits =
      NVVM::VoteSyncOp::create(builder, loc, builder.getI32Type(), everyLane,
                               condition, NVVM::VoteSyncKind::ballot);
  return {*this, create<arith::ExtUIOp>(builder.getI64Type(), bits)};
}

Position GpuEmitter::locate(ArrayRef<Int> shape, Int row, Int column) {
  if (shape.empty())
    return {{}, constant(0)};
  Position position{delinearize(row, shape.drop_back()),
                    row * shape.back() + column};
  position.coordinates.push_back(column);
  return position;
}

void GpuEmitter::emitVector(Int row, Int column, int64_t count,
                            ValueRange reduced) {
  SmallVector<std::pair<Values, Int>> elements;
  for (int64_t i = 0; i < count; ++i) {
    Position position = locate(getResultShape(), row, column + i);
    if (!reduced.empty())
      give(getReduction(), reduced[i]);
    elements.emplace_back(computeResults(position), position.offset);
  }
  // Together, since an element's code may have branches.
  for (const auto &[results, offset] : elements)
    storeResults(results, offset);
}
