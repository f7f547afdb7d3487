// Shorthand for emitting scalar code: 64-bit arithmetic, loops and memory.

#ifndef DV_LIB_CODEGEN_EMITTER_H
#define DV_LIB_CODEGEN_EMITTER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace dv::codegen {

using Values = llvm::SmallVector<mlir::Value>;

class Emitter;

/// An integer in generated code, of 64 bits unless it was narrowed. Division is
/// for values of 0 and up.
struct Int {
  Int() = default;
  Int(Emitter &emitter, mlir::Value value) : emitter(&emitter), value(value) {}

  std::optional<int64_t> getConstant() const;
  /// A constant of the same width.
  Int like(int64_t constant) const;

  Emitter *emitter = nullptr;
  mlir::Value value;
};

using Ints = llvm::SmallVector<Int, 4>;

class Emitter {
public:
  Emitter(mlir::OpBuilder &builder, mlir::Location loc)
      : builder(builder), loc(loc) {}

  template <typename Op, typename... Arguments>
  mlir::Value create(Arguments &&...arguments) {
    return builder.createOrFold<Op>(loc, std::forward<Arguments>(arguments)...);
  }

  Int constant(int64_t value);
  mlir::Value number(float value);
  /// To 32 bits, and from those back to 64 for a value of 0 and up.
  Int narrow(Int value);
  Int widen(Int value);
  Int product(llvm::ArrayRef<Int> factors);
  /// The row-major offset of `position` in `shape`, and the reverse.
  Int linearize(llvm::ArrayRef<Int> position, llvm::ArrayRef<Int> shape);
  Ints delinearize(Int offset, llvm::ArrayRef<Int> shape);

  /// Whether 0 <= value < limit.
  mlir::Value isBelow(Int value, Int limit);
  mlir::Value isEqual(Int a, Int b);
  /// A null condition is true.
  mlir::Value both(mlir::Value a, mlir::Value b);
  mlir::Value select(mlir::Value condition, mlir::Value a, mlir::Value b);
  mlir::Value zero(mlir::Type type);

  using LoopBody = llvm::function_ref<Values(Int, mlir::ValueRange)>;
  /// Threads `carried` through a loop, and gives its last values.
  Values loop(Int begin, Int end, mlir::ValueRange carried, LoopBody body,
              Int step = {});
  void loop(Int begin, Int end, llvm::function_ref<void(Int)> body,
            Int step = {});
  /// The same over every position in `shape`.
  Values loopNest(
      llvm::ArrayRef<Int> shape, mlir::ValueRange carried,
      llvm::function_ref<Values(llvm::ArrayRef<Int>, mlir::ValueRange)> body,
      Ints outer = {});

  using Branch = llvm::function_ref<Values()>;
  /// A null condition is true.
  Values branch(mlir::Value condition, Branch whenTrue, Branch whenFalse);
  void when(mlir::Value condition, llvm::function_ref<void()> body);

  /// The address of element number `offset`.
  mlir::Value advance(mlir::Value base, mlir::Type elementType, Int offset);
  /// `type` may be a vector. A boolean takes a byte in memory.
  mlir::Value load(mlir::Type type, mlir::Value base, Int offset);
  void store(mlir::Value value, mlir::Value base, Int offset);
  /// Into the second-level cache. The address may be any.
  void prefetch(mlir::Value base, mlir::Type elementType, Int offset);
  mlir::Value loadPointer(mlir::Value table, Int offset);
  void storePointer(mlir::Value pointer, mlir::Value table, Int offset);
  /// Stack space, reserved once at the start of the function.
  mlir::Value allocate(mlir::Type elementType, int64_t count);

  mlir::OpBuilder &builder;
  mlir::Location loc;
};

#define DV_INT_OPERATOR(NAME, OP)                                              \
  inline Int NAME(Int a, Int b) {                                              \
    return {*a.emitter, a.emitter->create<mlir::arith::OP>(a.value, b.value)}; \
  }                                                                            \
  inline Int NAME(Int a, int64_t b) { return NAME(a, a.like(b)); }
DV_INT_OPERATOR(operator+, AddIOp)
DV_INT_OPERATOR(operator-, SubIOp)
DV_INT_OPERATOR(operator*, MulIOp)
DV_INT_OPERATOR(operator/, DivUIOp)
DV_INT_OPERATOR(operator%, RemUIOp)
DV_INT_OPERATOR(operator&, AndIOp)
DV_INT_OPERATOR(operator^, XOrIOp)
DV_INT_OPERATOR(operator<<, ShLIOp)
DV_INT_OPERATOR(min, MinSIOp)
DV_INT_OPERATOR(max, MaxSIOp)
#undef DV_INT_OPERATOR

inline Int ceilDiv(Int a, int64_t b) { return (a + (b - 1)) / b; }
inline Int ceilDiv(Int a, Int b) { return (a + b - 1) / b; }

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_EMITTER_H
