// CUDA kernels for sorting and top-k.
//
// A block sorts one row's positions with a bitonic network. For a few of the
// first, it keeps the best so far in shared memory and sorts each further chunk
// in with them. Otherwise it sorts the whole row in the result's own memory.

#include "Cuda/GpuEmitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;
using core::ScalarFn;

namespace {

class RowSorter {
public:
  RowSorter(GpuEmitter &e, core::SortOp op, Int row, Value slots, Type slotType)
      : e(e), op(op), row(row), slots(slots), slotType(slotType) {}

  /// Puts the positions from `first` on into the slots from `start` to `end`.
  void fill(Int start, Int end, Int first) const {
    forSlots(start, end, [&](Int slot) { set(slot, first + slot - start); });
  }

  /// Every comparison points the same way, so those with a slot past `count`
  /// can be left out, and `count` need not be a power of two.
  void sort(Int count) const {
    Value last = (count - 1).value;
    Int levels = e.constant(64) -
                 Int(e, LLVM::CountLeadingZerosOp::create(
                            e.builder, e.loc, last.getType(), last, false));
    Int one = e.constant(1);
    e.loop(e.constant(0), levels, [&](Int level) {
      e.loop(e.constant(0), level + 1, [&](Int stage) {
        Int stride = one << (level - stage);
        Int flip(e, e.select(e.isEqual(stage, e.constant(0)),
                             (stride * 2 - 1).value, stride.value));
        forSlots(e.constant(0), one << (levels - 1), [&](Int pair) {
          Int low = pair * 2 - (pair & (stride - 1)), high = low ^ flip;
          e.when(e.isBelow(high, count), [&] { order(low, high); });
        });
      });
    });
  }

  Int get(Int slot) const {
    return {e, emitCast(e, e.load(slotType, slots, slot), slotType,
                        e.builder.getI64Type())};
  }

  /// Deals a range to the threads, and waits for them all.
  void forSlots(Int start, Int end, function_ref<void(Int)> body) const {
    e.loop(start + e.getThread(), end, body, e.constant(e.grid.threads));
    e.barrier();
  }

private:
  void set(Int slot, Int position) const {
    e.store(emitCast(e, position.value, position.value.getType(), slotType),
            slots, slot);
  }

  void order(Int low, Int high) const {
    Int a = get(low), b = get(high);
    Value x = readKey(a), y = readKey(b);
    if (op.getDescending())
      std::swap(x, y);
    e.when(e.select(isLess(y, x), e.create<arith::ConstantIntOp>(1, 1),
                    e.select(isLess(x, y), e.zero(e.builder.getI1Type()),
                             e.isBelow(b, a))),
           [&] {
             set(low, b);
             set(high, a);
           });
  }

  Value readKey(Int position) const {
    return e.emitElement(op.getInput(),
                         e.locate(e.getShape(op.getInput()), row, position));
  }

  /// A NaN is the largest value.
  Value isLess(Value x, Value y) const {
    auto compare = [&](ScalarFn fn, Value a, Value b) {
      return emitScalarFn(e, fn, {a, b},
                          op.getInput().getType().getElementType(),
                          e.builder.getI1Type());
    };
    return e.create<arith::OrIOp>(
        compare(ScalarFn::Lt, x, y),
        e.both(compare(ScalarFn::Ne, y, y), compare(ScalarFn::Eq, x, x)));
  }

  GpuEmitter &e;
  mutable core::SortOp op;
  Int row;
  Value slots;
  Type slotType;
};

} // namespace

void codegen::emitSort(GpuEmitter &e, core::SortOp op) {
  Ints outer = e.getResultShape();
  Int kept = outer.pop_back_val(), length = e.getShape(op.getInput()).back();
  constexpr int64_t kCapacity = 2 * core::kMaxPartialSort;
  int64_t capacity =
      std::min(length.getConstant().value_or(kCapacity), kCapacity);
  e.grid.rows = 1;
  e.grid.columns = INT64_MAX;
  Type type = op.getType().getElementType(), i64 = e.builder.getI64Type();
  if (!core::keepsFew(op))
    return e.forBlockItems(e.product(outer), [&](Int row) {
      RowSorter sorter(e, op, row,
                       e.advance(e.getResultBuffer(), type, row * kept),
                       getScalarType(type));
      sorter.fill(e.constant(0), length, e.constant(0));
      sorter.sort(length);
    });

  Value slots = e.allocateShared(i64, capacity).getBase();
  Int chunk = capacity < kCapacity ? length : e.constant(kCapacity) - kept;
  e.forBlockItems(e.product(outer), [&](Int row) {
    RowSorter sorter(e, op, row, slots, i64);
    auto addChunk = [&](Int first) {
      Int best = min(first, kept), count = best + min(chunk, length - first);
      sorter.fill(best, count, first);
      sorter.sort(count);
    };
    e.loop(e.constant(0), length, addChunk, chunk);
    sorter.forSlots(e.constant(0), kept, [&](Int slot) {
      e.store(emitCast(e, sorter.get(slot).value, i64, type),
              e.getResultBuffer(), row * kept + slot);
    });
  });
}
