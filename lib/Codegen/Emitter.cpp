// Shorthand for emitting scalar code: 64-bit arithmetic, loops and memory.

#include "Emitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv::codegen;

std::optional<int64_t> Int::getConstant() const {
  return getConstantIntValue(value);
}

Int Emitter::constant(int64_t value) {
  return {*this, arith::ConstantIntOp::create(builder, loc, value, 64)};
}

Int Int::like(int64_t constant) const {
  return {*emitter, arith::ConstantIntOp::create(emitter->builder, emitter->loc,
                                                 value.getType(), constant)};
}

Value Emitter::number(float value) {
  return arith::ConstantOp::create(builder, loc,
                                   builder.getF32FloatAttr(value));
}

Int Emitter::narrow(Int value) {
  return {*this, create<arith::TruncIOp>(builder.getI32Type(), value.value)};
}

Int Emitter::widen(Int value) {
  return {*this, create<arith::ExtUIOp>(builder.getI64Type(), value.value)};
}

Int Emitter::product(ArrayRef<Int> factors) {
  Int total = constant(1);
  for (Int factor : factors)
    total = total * factor;
  return total;
}

Int Emitter::linearize(ArrayRef<Int> position, ArrayRef<Int> shape) {
  Int offset = constant(0);
  for (auto [at, extent] : llvm::zip_equal(position, shape))
    offset = offset * extent + at;
  return offset;
}

Ints Emitter::delinearize(Int offset, ArrayRef<Int> shape) {
  Ints position(shape.size());
  for (size_t axis = shape.size(); axis-- > 1;) {
    position[axis] = offset % shape[axis];
    offset = offset / shape[axis];
  }
  if (!shape.empty())
    position[0] = offset;
  return position;
}

Value Emitter::isBelow(Int value, Int limit) {
  return create<arith::CmpIOp>(arith::CmpIPredicate::ult, value.value,
                               limit.value);
}

Value Emitter::isEqual(Int a, Int b) {
  return create<arith::CmpIOp>(arith::CmpIPredicate::eq, a.value, b.value);
}

Value Emitter::both(Value a, Value b) {
  if (!a || !b)
    return a ? a : b;
  return create<arith::AndIOp>(a, b);
}

Value Emitter::select(Value condition, Value a, Value b) {
  return condition ? create<arith::SelectOp>(condition, a, b) : a;
}

Value Emitter::zero(Type type) {
  return arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type));
}

Values Emitter::loop(Int begin, Int end, ValueRange carried, LoopBody body,
                     Int step) {
  Value stride = step.value ? step.value : begin.like(1).value;
  auto op =
      scf::ForOp::create(builder, loc, begin.value, end.value, stride, carried,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(op.getBody());
  scf::YieldOp::create(
      builder, loc,
      body({*this, op.getInductionVar()}, op.getRegionIterArgs()));
  return op.getResults();
}

void Emitter::loop(Int begin, Int end, function_ref<void(Int)> body, Int step) {
  auto carryNothing = [&](Int at, ValueRange) {
    body(at);
    return Values();
  };
  loop(begin, end, {}, carryNothing, step);
}

Values Emitter::loopNest(ArrayRef<Int> shape, ValueRange carried,
                         function_ref<Values(ArrayRef<Int>, ValueRange)> body,
                         Ints outer) {
  if (shape.empty())
    return body(outer, carried);
  auto enter = [&](Int at, ValueRange values) {
    outer.push_back(at);
    return loopNest(shape.drop_front(), values, body, outer);
  };
  if (shape[0].getConstant() == 1)
    return enter(constant(0), carried);
  return loop(constant(0), shape[0], carried, enter);
}

Values Emitter::branch(Value condition, Branch whenTrue, Branch whenFalse) {
  if (!condition)
    return whenTrue();
  // The result types come from what the first branch yields.
  auto trial =
      scf::IfOp::create(builder, loc, TypeRange(), condition, true, true);
  for (auto [region, body] :
       llvm::zip(trial->getRegions(), std::array{whenTrue, whenFalse})) {
    builder.setInsertionPointToEnd(&region.front());
    scf::YieldOp::create(builder, loc, body());
  }
  builder.setInsertionPointAfter(trial);
  auto op = scf::IfOp::create(builder, loc, trial.thenYield().getOperandTypes(),
                              condition, false, false);
  op.getThenRegion().takeBody(trial.getThenRegion());
  op.getElseRegion().takeBody(trial.getElseRegion());
  trial.erase();
  return op.getResults();
}

void Emitter::when(Value condition, function_ref<void()> body) {
  auto run = [&] {
    body();
    return Values();
  };
  branch(condition, run, [] { return Values(); });
}

static Type getStoredType(Type type) {
  return type.isInteger(1) ? IntegerType::get(type.getContext(), 8) : type;
}

static unsigned getAlignment(Type type) {
  return getElementTypeOrSelf(type).getIntOrFloatBitWidth() / 8;
}

Value Emitter::advance(Value base, Type elementType, Int offset) {
  return LLVM::GEPOp::create(builder, loc, base.getType(),
                             getStoredType(elementType), base, offset.value);
}

Value Emitter::load(Type type, Value base, Int offset) {
  Type stored = getStoredType(type);
  Value value = LLVM::LoadOp::create(
      builder, loc, stored, advance(base, getElementTypeOrSelf(type), offset),
      getAlignment(stored));
  return stored == type ? value
                        : create<arith::CmpIOp>(arith::CmpIPredicate::ne, value,
                                                zero(stored));
}

void Emitter::store(Value value, Value base, Int offset) {
  Type stored = getStoredType(value.getType());
  if (stored != value.getType())
    value = create<arith::ExtUIOp>(stored, value);
  LLVM::StoreOp::create(builder, loc, value,
                        advance(base, getElementTypeOrSelf(stored), offset),
                        getAlignment(stored));
}

void Emitter::prefetch(Value base, Type elementType, Int offset) {
  LLVM::Prefetch::create(builder, loc, advance(base, elementType, offset),
                         /*rw=*/0, /*hint=*/2, /*cache=*/1);
}

Value Emitter::loadPointer(Value table, Int offset) {
  return LLVM::LoadOp::create(builder, loc, table.getType(),
                              advance(table, table.getType(), offset));
}

void Emitter::storePointer(Value pointer, Value table, Int offset) {
  LLVM::StoreOp::create(builder, loc, pointer,
                        advance(table, table.getType(), offset));
}

Value Emitter::allocate(Type elementType, int64_t count) {
  OpBuilder::InsertionGuard guard(builder);
  Operation *function = builder.getBlock()->getParentOp();
  while (!isa<FunctionOpInterface>(function))
    function = function->getParentOp();
  builder.setInsertionPointToStart(&function->getRegion(0).front());
  return LLVM::AllocaOp::create(
      builder, loc, builder.getType<LLVM::LLVMPointerType>(),
      getStoredType(elementType), constant(count).value, count > 1 ? 64 : 8);
}
