// Conversions between float16 and float32 for a processor without F16C. No step
// has a subnormal float32, which the runtime would flush.

#include "Cpu/Halves.h"

#include "Emitter.h"

using namespace mlir;
using namespace dv::codegen;

/// A float32 has 13 more bits of fraction, and its exponent's bias is 112 more.
static constexpr int64_t kFractionScale = 1 << 13, kBiasGap = 112 << 23;
static constexpr int64_t kHalfSign = 0x8000, kHalfInfinity = 0x7c00,
                         kLeastNormalHalf = 0x400;

static Int getBits(Emitter &e, Value single) {
  return {e, e.create<arith::BitcastOp>(e.builder.getI32Type(), single)};
}

static Int choosePart(Emitter &e, Int value, int64_t limit, Int below,
                      Int rest) {
  return {e, e.select(e.isBelow(value, value.like(limit)), below.value,
                      rest.value)};
}

static Value extendHalf(Emitter &e, Value half) {
  Type f32 = e.builder.getF32Type();
  Int bits(e, e.create<arith::ExtUIOp>(
                  e.builder.getI32Type(),
                  e.create<arith::BitcastOp>(e.builder.getI16Type(), half)));
  Int size = bits % kHalfSign, normal = size * kFractionScale + kBiasGap;
  Int subnormal = getBits(
      e, e.create<arith::MulFOp>(e.create<arith::SIToFPOp>(f32, size.value),
                                 e.number(0x1p-24F)));
  Int wide =
      choosePart(e, size, kLeastNormalHalf, subnormal,
                 choosePart(e, size, kHalfInfinity, normal, normal + kBiasGap));
  return e.create<arith::BitcastOp>(f32,
                                    (wide + (bits - size) * 0x10000).value);
}

static Value truncateToHalf(Emitter &e, Value single) {
  constexpr int64_t kLeastNormal = 113 << 23, kTooLarge = 143 << 23,
                    kLeastNaN = 0x7f800001, kHalfNaN = 0x7e00;
  Int bits = getBits(e, single), size = bits & INT32_MAX;
  // Ties go to the even neighbour, and a carry runs on into the exponent.
  Int normal =
      (size - kBiasGap + (kFractionScale / 2 - 1) + size / kFractionScale % 2) /
      kFractionScale;
  // The last bit of 0.5 is worth the least subnormal half, so adding it rounds.
  Value magic = e.number(0.5);
  Int subnormal =
      getBits(e, e.create<arith::AddFOp>(
                     e.create<arith::BitcastOp>(single.getType(), size.value),
                     magic)) -
      getBits(e, magic);
  Int special = choosePart(e, size, kLeastNaN, size.like(kHalfInfinity),
                           size.like(kHalfNaN));
  Int narrow = choosePart(e, size, kLeastNormal, subnormal,
                          choosePart(e, size, kTooLarge, normal, special));
  Value sign =
      e.create<arith::ShRUIOp>((bits - size).value, bits.like(16).value);
  return e.create<arith::BitcastOp>(
      e.builder.getF16Type(),
      e.create<arith::TruncIOp>(e.builder.getI16Type(),
                                (narrow + Int(e, sign)).value));
}

Value dv::codegen::emitHalfConversion(Operation *op) {
  if (!isa<arith::ExtFOp, arith::TruncFOp>(op))
    return nullptr;
  OpBuilder builder(op);
  Emitter e(builder, op->getLoc());
  Value input = op->getOperand(0);
  Type from = input.getType(), to = op->getResult(0).getType();
  if (from.isF16() && to.isF32())
    return extendHalf(e, input);
  if (from.isF32() && to.isF16())
    return truncateToHalf(e, input);
  return nullptr;
}
