// Code for one element of any tensor in a kernel. Every target's loops are
// written around this, so a fused op needs no code of its own per target.
//
// An element is asked for by position, from the result back to the inputs. For
//
//   %t = core.transpose %x [1, 0]
//   %y = core.map exp %t
//
// the element of %y at (i, j) is `exp(load x[j * columns + i])`. %t is never
// stored. A schedule that computes an op some other way, as a GEMM does its
// sums, `give`s the element before it asks for the result.

#ifndef DV_LIB_CODEGEN_ELEMENTS_H
#define DV_LIB_CODEGEN_ELEMENTS_H

#include "Scalars.h"
#include "dv/Dialect/Schedules.h"

namespace dv::codegen {

/// A place in a tensor.
struct Position {
  Ints coordinates;
  /// Its row-major offset, if that is at hand. Using it lets the arithmetic
  /// behind the coordinates die.
  Int offset;
};

class KernelEmitter : public Emitter {
public:
  /// The parameters that dv/Runtime/KernelABI.h gives a kernel.
  static llvm::SmallVector<mlir::Type> getParameterTypes(plan::KernelOp kernel);

  KernelEmitter(mlir::OpBuilder &builder, plan::KernelOp kernel,
                plan::ScheduleAttr schedule, mlir::ValueRange parameters);

  plan::KernelOp getKernel() const { return kernel; }
  plan::ScheduleAttr getSchedule() const { return schedule; }

  /// The kernel's reduction, product or window; null if it has none. Of several
  /// it is the last, until another is set.
  mlir::Operation *getReduction() const { return reduction; }
  void setReduction(mlir::Operation *op) { reduction = op; }

  Ints getShape(mlir::Value tensor);
  Ints getResultShape() const { return resultShape; }
  Int getIndex(mlir::Value index);
  /// The memory of one of the kernel's inputs.
  mlir::Value getBuffer(mlir::Value input) const {
    return buffers.at(input).base;
  }

  mlir::Value getResultBuffer(size_t number = 0) const {
    return results[number];
  }

  /// While `emit` runs, `tensor` is the only result, and goes to `memory`.
  void materialize(mlir::Value tensor, mlir::Value memory,
                   llvm::function_ref<void()> emit);
  /// From now on `tensor` is loaded, and not computed.
  void readFrom(mlir::Value tensor, mlir::Value memory) {
    Buffer buffer{memory, getShape(tensor)};
    buffers[tensor] = buffer;
  }
  llvm::ArrayRef<mlir::Value> getOutputs() const { return outputs; }

  mlir::Value emitElement(mlir::Value tensor, const Position &position);
  /// Where a reshape, a broadcast or a transpose reads its input.
  Position followView(mlir::Operation *view, const Position &position);
  /// The same through a line of views and elementwise ops, from its end.
  Position followViews(llvm::ArrayRef<mlir::Operation *> path,
                       Position position);
  /// Makes `element` stand for `op`'s, at whatever position is asked for.
  void give(mlir::Operation *op, mlir::Value element) { given[op] = element; }
  /// The element of each result at `position`.
  Values computeResults(const Position &position);
  void storeResults(mlir::ValueRange elements, Int offset);
  /// Does both. `reduced`, if given, is the reduction's element there.
  void emitResult(const Position &position, mlir::Value reduced = nullptr);
  mlir::Operation *getRoot() { return kernel.getRoot(); }
  /// Stores an element of any tensor at `offset` in the result.
  void emitCopy(mlir::Value tensor, const Position &position, Int offset) {
    store(emitElement(tensor, position), results[0], offset);
  }
  /// Stores the update's element at `position` where the slice puts it.
  void emitUpdate(core::UpdateSliceOp op, const Position &position);
  /// The row that a scatter's index with this number names, unchecked.
  Int emitScatterIndex(core::ScatterOp op, Int number);
  /// Applies the update at `position` to the result's element at `offset`.
  void emitScatterUpdate(core::ScatterOp op, const Position &position,
                         Int offset);
  void noteFault(mlir::Operation *op, mlir::Value isGood);
  /// Reports the faults met so far. Call it once, last.
  void emitStatus();

  // The reduction in pieces, for loops that interleave several results. A step
  // is a position among the elements that make up one result.

  Ints getSteps();
  /// The first value of a running total.
  mlir::Value emitInitial();
  /// Whether a step falls inside the input and not its padding; null if always.
  /// It does not depend on the last coordinate.
  mlir::Value emitIsInside(llvm::ArrayRef<Int> result,
                           llvm::ArrayRef<Int> step);
  /// With `clamps`, a step in the padding reads the nearest pixel instead.
  mlir::Value emitStep(mlir::Value total, llvm::ArrayRef<Int> result,
                       llvm::ArrayRef<Int> step, bool clamps = false);
  /// Joins two totals.
  mlir::Value emitCombine(mlir::Value total, mlir::Value term);
  /// A finished total as an element of the reduction's result.
  mlir::Value emitFinal(mlir::Value total);
  /// The batch and spatial coordinates that a window's step reads.
  Ints getPixel(llvm::ArrayRef<Int> result, llvm::ArrayRef<Int> step,
                bool clamps = false);

private:
  struct Buffer {
    mlir::Value base;
    Ints shape;
  };
  /// The elements already computed at one position in one block.
  using Known = llvm::DenseMap<mlir::Value, mlir::Value>;

  mlir::Value emitElement(mlir::Value tensor, const Position &position,
                          Known &known);
  mlir::Value emitMap(core::MapOp op, const Position &position, Known &known);
  mlir::Value emitMovement(mlir::Operation *op, const Position &position);
  mlir::Value emitConcat(core::ConcatOp op, size_t part, Position position);
  mlir::Value emitGather(core::GatherOp op, const Position &position);
  mlir::Value emitReduction(const Position &position);
  Position reshape(core::ReshapeOp op, const Position &position);

  plan::KernelOp kernel;
  plan::ScheduleAttr schedule;
  mlir::Operation *reduction = nullptr;
  llvm::DenseMap<mlir::Operation *, mlir::Value> given;
  llvm::DenseMap<mlir::Value, Buffer> buffers;
  llvm::DenseMap<mlir::Value, mlir::Value> indices;
  /// For each op that can fail, in order: a local flag of whether it has.
  llvm::MapVector<mlir::Operation *, mlir::Value> faults;
  /// The tensors that are stored, and their memory.
  Values outputs, results;
  mlir::Value status;
  Ints resultShape;
};

/// Whether a launch can ever need an element of this tensor. If not, loops over
/// it would divide by zero.
inline bool hasElements(mlir::Value tensor) {
  return !llvm::is_contained(core::getShape(tensor), 0);
}

/// A module with copies of a plan's kernels, for the passes to replace.
mlir::OwningOpRef<mlir::ModuleOp> cloneKernels(mlir::ModuleOp plan);

/// Calls `emit` for each schedule of each kernel, and then erases all that the
/// module held before. Fails unless the schedules are for the right device.
mlir::LogicalResult
replaceKernels(mlir::ModuleOp module, bool isForGpu,
               llvm::function_ref<void(plan::KernelOp, plan::ScheduleAttr,
                                       llvm::StringRef name)>
                   emit);

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_ELEMENTS_H
