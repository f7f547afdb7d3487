// A warp's matrix instructions, and float32 products made of TF32 ones.

#include "Cuda/TensorCores.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

/// The bits of a float32 that tensor cores ignore.
static constexpr int32_t kDroppedBits = 0x1fff;

static Values unpackStruct(Emitter &e, Value aggregate) {
  Values fields;
  auto type = cast<LLVM::LLVMStructType>(aggregate.getType());
  for (int64_t i = 0; i < std::ssize(type.getBody()); ++i)
    fields.push_back(
        LLVM::ExtractValueOp::create(e.builder, e.loc, aggregate, i));
  return fields;
}

static Value reinterpret(Emitter &e, Value value, Type type) {
  return e.create<LLVM::BitcastOp>(type, value);
}

Fragment Fragment::slice(size_t first, size_t count) const {
  auto take = [&](ArrayRef<Value> all) {
    return all.empty() ? Values() : Values(all.slice(first, count));
  };
  return {take(high), take(low), take(highForLow)};
}

bool TensorCores::takesThreeProducts() const {
  return e.hasTensorCores && type.isF32() && !e.getSchedule().getTf32();
}

Fragment TensorCores::loadMatrices(Value row) {
  MLIRContext *context = e.builder.getContext();
  Type words = LLVM::LLVMStructType::getLiteral(
      context, SmallVector<Type>(4, e.builder.getI32Type()));
  Value loaded = NVVM::LdMatrixOp::create(
      e.builder, e.loc, words, row, /*num=*/4, NVVM::MMALayout::row,
      NVVM::LdStMatrixShapeAttr::get(context, 8, 8),
      NVVM::LdStMatrixEltType::B16);
  return prepare(unpackStruct(e, loaded));
}

void TensorCores::split(Value number, Fragment &fragment) {
  Value finite = number, isFinite;
  if (infinities == Infinities::Kept) {
    // Anything larger could round up to infinity.
    constexpr float kLargest = 3.4e38F;
    isFinite = e.create<arith::CmpFOp>(arith::CmpFPredicate::OLT,
                                       e.create<math::AbsFOp>(number),
                                       e.number(kLargest));
    finite = e.select(isFinite, number, e.zero(type));
  }
  // If this wraps a NaN round to zero, the low part is still NaN.
  Int bits(e, reinterpret(e, finite, e.builder.getI32Type()));
  Value high = reinterpret(
      e, ((bits + (kDroppedBits + 1) / 2) & ~kDroppedBits).value, type);
  fragment.high.push_back(e.select(isFinite, high, number));
  fragment.highForLow.push_back(high);
  fragment.low.push_back(e.create<arith::SubFOp>(finite, high));
}

Fragment TensorCores::prepare(ValueRange words) {
  // Tensor cores truncate. Growing each number by half a step on average takes
  // the bias out of that in one instruction, which passes NaN and infinity on.
  constexpr float kUnbias = 1 + 0.7213F / 2048;
  Fragment fragment;
  for (Value word : words) {
    if (!type.isF32()) {
      fragment.high.push_back(word);
      continue;
    }
    Value number = reinterpret(e, word, type);
    if (takesThreeProducts())
      split(number, fragment);
    else if (e.hasTensorCores)
      fragment.high.push_back(
          e.create<arith::MulFOp>(number, e.number(kUnbias)));
    else
      fragment.high.push_back(number);
  }
  return fragment;
}

Values TensorCores::emitMma(ValueRange a, ValueRange b, ValueRange sums) {
  using NVVM::MMATypes;
  MMATypes kind = MMATypes::tf32;
  Type word = e.builder.getI32Type();
  if (type.isF16()) {
    kind = MMATypes::f16;
    word = VectorType::get(2, type);
  } else if (type.isBF16()) {
    kind = MMATypes::bf16;
  }
  auto asWords = [&](ValueRange values) {
    return llvm::map_to_vector(
        values, [&](Value x) { return reinterpret(e, x, word); });
  };
  int64_t k = 8 * 32 / type.getIntOrFloatBitWidth();
  Type result = LLVM::LLVMStructType::getLiteral(
      e.builder.getContext(), llvm::to_vector(sums.getTypes()));
  Value added = NVVM::MmaOp::create(
      e.builder, e.loc, result, asWords(a), asWords(b), sums,
      {kMmaRows, kMmaColumns, k}, std::nullopt, std::nullopt,
      std::array{kind, kind},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  return unpackStruct(e, added);
}

Values TensorCores::emitShuffled(ValueRange a, ValueRange b, ValueRange sums) {
  Int lane = e.getThread() % kWarp;
  auto addWordsOfLane = [&](Int t, ValueRange before) {
    Values after(before);
    for (int half = 0; half < 2; ++half) {
      Values rows, columns;
      for (int i = 0; i < 2; ++i) {
        rows.push_back(e.shuffle(a[2 * half + i], lane / 4 * 4 + t));
        columns.push_back(e.shuffle(b[half], (lane % 4 * 2 + i) * 4 + t));
      }
      for (int i = 0; i < kMmaSums; ++i)
        after[i] = e.create<LLVM::FMAOp>(rows[i / 2], columns[i % 2], after[i]);
    }
    return after;
  };
  return e.loop(e.constant(0), e.constant(4), sums, addWordsOfLane);
}

Values TensorCores::multiplyAdd(const Fragment &a, const Fragment &b,
                                ValueRange sums) {
  if (!e.hasTensorCores)
    return emitShuffled(a.high, b.high, sums);
  if (!takesThreeProducts())
    return emitMma(a.high, b.high, sums);
  // Tensor cores also truncate as they add, so the running total stays outside.
  Values part(kMmaSums, e.zero(type));
  part = emitMma(a.low, b.highForLow, part);
  part = emitMma(a.highForLow, b.low, part);
  part = emitMma(a.high, b.high, part);
  for (auto [term, sum] : llvm::zip_equal(part, sums))
    term = e.create<arith::AddFOp>(sum, term);
  return part;
}
