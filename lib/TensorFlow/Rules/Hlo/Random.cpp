// Rules for XLA's random numbers. Its two generators hash a key and a counter,
// so they are plain arithmetic, and give XLA's own bits.

#include "Hlo/Hlo.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

static Type getUnsigned(Expr x, unsigned width) {
  return IntegerType::get(x.getType().getContext(), width,
                          IntegerType::Unsigned);
}
static Expr shiftBy(core::ScalarFn fn, Expr x, int64_t count) {
  return apply(fn, {x, x.like(Dim(count))});
}
static Expr getLowWord(Expr x) { return convert(x, getUnsigned(x, 32)); }
static Expr getHighWord(Expr x) { return getLowWord(shiftBy(Shr, x, 32)); }
static Expr toLong(Expr x) { return convert(x, getUnsigned(x, 64)); }
static Expr joinWords(Expr low, Expr high) {
  return toLong(low) | shiftBy(Shl, toLong(high), 32);
}
static Expr mixBits(Expr a, Expr b) { return apply(Xor, {a, b}); }

/// Threefry-2x32 with 20 rounds.
static std::array<Expr, 2> hashByThreefry(Expr key, Expr counter) {
  constexpr int64_t kParity = 0x1BD11BDA,
                    kRotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  std::array<Expr, 3> keys = {getLowWord(key), getHighWord(key)};
  keys[2] = mixBits(mixBits(keys[0], keys[1]), keys[0].like(Dim(kParity)));
  Expr a = getLowWord(counter) + keys[0], b = getHighWord(counter) + keys[1];
  for (int64_t group = 1; group <= 5; ++group) {
    for (int64_t rotation : kRotations[(group - 1) % 2]) {
      a = a + b;
      b = mixBits(a,
                  shiftBy(Shl, b, rotation) | shiftBy(Shr, b, 32 - rotation));
    }
    a = a + keys[group % 3];
    b = b + keys[(group + 1) % 3] + Dim(group);
  }
  return {a, b};
}

/// Philox-4x32 with 10 rounds.
static std::array<Expr, 4> hashByPhilox(Expr key, Expr low, Expr high) {
  constexpr int64_t kFactors[] = {0xD2511F53, 0xCD9E8D57},
                    kSteps[] = {0x9E3779B9, 0xBB67AE85};
  std::array x = {getLowWord(low), getHighWord(low), getLowWord(high),
                  getHighWord(high)};
  std::array keys = {getLowWord(key), getHighWord(key)};
  for (int round = 0; round < 10; ++round) {
    Expr first = toLong(x[0]) * Dim(kFactors[0]),
         second = toLong(x[2]) * Dim(kFactors[1]);
    x = {mixBits(mixBits(getHighWord(second), x[1]), keys[0]),
         getLowWord(second),
         mixBits(mixBits(getHighWord(first), x[3]), keys[1]),
         getLowWord(first)};
    keys = {keys[0] + Dim(kSteps[0]), keys[1] + Dim(kSteps[1])};
  }
  return x;
}

static Results generateByPhilox(Expr state, const Dims &shape, unsigned width) {
  CoreBuilder &b = state.getBuilder();
  // With two words of state, the key is also the counter's upper half.
  Expr key = pick(state, 0, 0), low = pick(state, 0, 1),
       high = pick(state, 0, (state.dim(0) - 2) * 2);
  auto advance = [&](Expr steps) {
    Expr sum = low + toLong(steps);
    return std::pair(sum, high + toLong(sum < low));
  };
  Dim blocks = ceilDiv(product(shape), width == 64 ? 2 : 4);
  auto [lows, highs] = advance(countAlong(b, blocks));
  std::array words = hashByPhilox(key, lows, highs);
  Results parts(words);
  if (width == 64)
    parts = {joinWords(words[0], words[1]), joinWords(words[2], words[3])};
  Expr bits = narrow(flatten(stack(parts, 1), 0, 2), 0, 0, product(shape));
  auto [nextLow, nextHigh] = advance(toScalar(b, blocks, b.getI64()));
  return {narrow(stack({key, nextLow, nextHigh}, 0), 0, 0, state.dim(0)),
          reshape(bits, shape)};
}

/// Each hash gives two words, which go to neighbours along one axis: the first
/// that is even, or else the longest.
static int64_t findPairedAxis(const Dims &shape) {
  Axes sizes;
  for (Dim dim : shape) {
    if (!dim.getConstant())
      rt::fail("Threefry's words of 32 bits need a static shape");
    sizes.push_back(*dim.getConstant());
  }
  const auto *even =
      llvm::find_if(sizes, [](int64_t size) { return size % 2 == 0; });
  return (even == sizes.end() ? llvm::max_element(sizes) : even) -
         sizes.begin();
}

static Results generateByThreefry(Expr state, const Dims &shape,
                                  unsigned width) {
  if (width < 32)
    rt::fail("Threefry gives words of 32 or 64 bits");
  Expr key = pick(state, 0, 0), counter = pick(state, 0, 1);
  Dims counts = shape.empty() ? Dims{1} : shape;
  int64_t axis = width == 32 ? findPairedAxis(counts) : 0;
  Dim extent = counts[axis];
  if (width == 32)
    counts[axis] = ceilDiv(extent, 2);
  Expr steps = reshape(countAlong(state.getBuilder(), product(counts)), counts);
  auto [first, second] = hashByThreefry(key, counter + toLong(steps));
  Expr bits =
      width == 64
          ? joinWords(first, second)
          : narrow(flatten(stack({first, second}, axis + 1), axis, axis + 2),
                   axis, 0, extent);
  return {stack({key, counter + product(counts)}, 0), reshape(bits, shape)};
}

static Results generateBits(const HloOp &op) {
  Expr state = op[0].expectRank(1, "the state");
  Type element = op.getResultElement(1);
  bool isThreefry = op.getString("rng_algorithm") == "THREE_FRY";
  if (!state.getElementType().isUnsignedInteger(64) || !element.isInteger())
    rt::fail("it needs a state of uint64, and gives integers");
  op.b.require((2 <= state.dim(0)) & (state.dim(0) <= (isThreefry ? 2 : 3)),
               "the generator has no state of {} words", state.dim(0));
  Dims shape = op.inputs.size() > 1 ? readShape(op[1]) : op.getResultShape(1);
  unsigned width = element.getIntOrFloatBitWidth();
  Results results = isThreefry ? generateByThreefry(state, shape, width)
                               : generateByPhilox(state, shape, width);
  results[1] = convert(results[1], element);
  return results;
}

/// It has no seed, so any generator is right.
static Results drawUnseeded(const HloOp &op) {
  if (op.getString("rng_distribution") == "NORMAL")
    return op[0] + op.callRule("RandomStandardNormal", op[2])[0] * op[1];
  if (op.getResultElement().isFloat())
    return op[0] + op.callRule("RandomUniform", op[2])[0] * (op[1] - op[0]);
  Expr drawn =
      op.callRule("RandomUniformInt", {op[2], toI64(op[0]), toI64(op[1])}, {},
                  op.b.getI64())[0];
  return convert(drawn, op.getResultElement());
}

void dv::addHloRandomRules(HloRuleTable &rules) {
  rules["rng"] = drawUnseeded;
  rules["rng_bit_generator"] = rules["@stablehlo.dynamic_rng_bit_generator"] =
      generateBits;
}
