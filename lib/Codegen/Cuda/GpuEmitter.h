// Code for one thread of a CUDA kernel, and the ways that threads cooperate.

#ifndef DV_LIB_CODEGEN_CUDA_GPUEMITTER_H
#define DV_LIB_CODEGEN_CUDA_GPUEMITTER_H

#include "Elements.h"
#include "dv/Runtime/KernelABI.h"
#include "dv/Runtime/Program.h"

namespace dv::codegen {

using plan::kBlockThreads;
using plan::kWarp;
static_assert(kWarp == rt::kWarpSize);

/// The most neighbouring elements that a thread takes at once. LLVM merges
/// their loads and stores into one instruction each.
constexpr int64_t kVectorWidth = 4;

/// kVectorWidth if that surely divides `extent`, and otherwise 1.
inline int64_t findVectorWidth(Int extent) {
  return extent.getConstant().value_or(1) % kVectorWidth == 0 ? kVectorWidth
                                                              : 1;
}

/// An array in a block's shared memory. A narrow element takes a whole word, so
/// that neighbours fall in different banks.
class SharedArray {
public:
  SharedArray(Emitter &e, mlir::Value base, mlir::Type type)
      : e(e), base(base), type(type) {}

  static mlir::Type getSlotType(mlir::Type type);
  mlir::Value getBase() const { return base; }
  mlir::Value get(Int index) const;
  void set(Int index, mlir::Value value) const;

private:
  Emitter &e;
  mlir::Value base;
  mlir::Type type;
};

class GpuEmitter : public KernelEmitter {
public:
  static llvm::SmallVector<mlir::Type>
  getParameterTypes(plan::KernelOp kernel, plan::ScheduleAttr schedule);

  GpuEmitter(mlir::OpBuilder &builder, plan::KernelOp kernel,
             plan::ScheduleAttr schedule, mlir::ValueRange parameters,
             bool hasTensorCores);

  /// Whether the chip is sm_80 or later.
  const bool hasTensorCores;

  /// How the launch of an `mma` schedule splits K.
  struct Split {
    Int count;
    mlir::Value partials, tickets;
  };
  const Split &getSplit() const { return split; }

  /// The array that every kernel's shared memory is part of.
  static constexpr llvm::StringLiteral kSharedSymbol = "dv_shared";
  static constexpr unsigned kSharedSpace = 3;

  /// Emitting the kernel finds out the rest.
  rt::Grid grid{.threads = static_cast<uint32_t>(getSchedule().getThreads())};

  /// This thread's number in its block.
  Int getThread();
  Int getBlock();
  Int countBlocks();
  /// Loops that stride over the grid, so that any number of blocks is right.
  /// All threads of a block go through the first together.
  void forBlockItems(Int count, llvm::function_ref<void(Int)> body);
  void forThreadItems(Int count, llvm::function_ref<void(Int)> body);

  SharedArray allocateShared(mlir::Type type, int64_t count);
  void barrier();
  /// The `value` of another lane. Every lane of the warp must take part.
  mlir::Value shuffle(mlir::Value value, Int lane);
  /// A bit for each lane in which `condition` holds.
  Int ballot(mlir::Value condition);

  /// The place in `shape` with this column, counting all other axes as rows.
  Position locate(llvm::ArrayRef<Int> shape, Int row, Int column);
  /// Computes and stores neighbours in a row of the result. `reduced` is empty,
  /// or has the reduction's element for each.
  void emitVector(Int row, Int column, int64_t count,
                  mlir::ValueRange reduced = {});

private:
  Int fromIndex(mlir::Value index);

  Split split;
};

// Each of these emits the whole of one kind of schedule.

void emitFlat(GpuEmitter &e);
void emitNest(GpuEmitter &e);
void emitTiledTranspose(GpuEmitter &e);
void emitLaneGroups(GpuEmitter &e);
void emitGemm(GpuEmitter &e);
void emitMmaGemm(GpuEmitter &e);
void emitAttention(GpuEmitter &e);
void emitUpdate(GpuEmitter &e, core::UpdateSliceOp op);
void emitScan(GpuEmitter &e, core::ScanOp op);
void emitScatter(GpuEmitter &e, core::ScatterOp op);
void emitSort(GpuEmitter &e, core::SortOp op);

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_CUDA_GPUEMITTER_H
