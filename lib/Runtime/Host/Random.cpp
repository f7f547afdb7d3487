// Random numbers from the Philox stream that TensorFlow's CPU kernels use.
//
// Every op takes its place in the stream as a key and a counter. The rules get
// those from a seed, or from `random.reserve` for the ops that keep state.

#include "BuiltinTable.h"
#include "Numeric.h"
#include "Strided.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <random>

using namespace dv::rt;

namespace {

using Wide = unsigned __int128;

int countFractionBits(DType dtype) {
  switch (dtype) {
  case DType::F64: return 52;
  case DType::F32: return 23;
  case DType::F16: return 10;
  default: return 7;
  }
}

/// Philox4x32-10, read one word at a time.
class Stream {
public:
  Stream(uint64_t key, Wide counter) : key(key), counter(counter) {}
  /// From two inputs of a node.
  Stream(const Call &call, size_t position)
      : key(widen<uint64_t>(call.input(position, 1)).at(0)) {
    std::vector<uint64_t> words = widen<uint64_t>(call.input(position + 1, 1));
    counter = Wide{words.at(1)} << 64 | words[0];
  }

  /// The stream that starts this many blocks of four words later.
  Stream skip(uint64_t blocks) const { return {key, counter + blocks}; }

  void addResults(Call &call) const {
    narrow<uint64_t>(std::array{key}, call.addZeros({1}));
    narrow<uint64_t>(std::array{static_cast<uint64_t>(counter),
                                static_cast<uint64_t>(counter >> 64)},
                     call.addZeros({2}));
  }

  uint32_t next32() {
    if (used % 4 == 0)
      refill();
    return block[used++ % 4];
  }
  uint64_t next64() {
    uint64_t low = next32();
    return uint64_t{next32()} << 32 | low;
  }

  /// In [0, 1), with as many random bits as the type's fraction has.
  double nextUniform(DType dtype) {
    int bits = countFractionBits(dtype);
    uint64_t word = dtype == DType::F64 ? std::rotl(next64(), 32) : next32();
    int64_t steps = int64_t{1} << bits;
    return static_cast<double>(static_cast<int64_t>(word) & (steps - 1)) /
           static_cast<double>(steps);
  }

  /// Box and Muller's pair.
  std::array<double, 2> nextNormals(DType dtype) {
    return dtype == DType::F64 ? nextNormalsIn<double>(dtype)
                               : nextNormalsIn<float>(DType::F32);
  }

private:
  template <typename T>
  std::array<double, 2> nextNormalsIn(DType dtype) {
    auto uniform = static_cast<T>(std::max(nextUniform(dtype), 1e-7));
    auto angle = static_cast<T>(2 * std::numbers::pi * nextUniform(dtype));
    T radius = std::sqrt(-2 * std::log(uniform));
    return {radius * std::sin(angle), radius * std::cos(angle)};
  }

  void refill() {
    block = std::bit_cast<std::array<uint32_t, 4>>(counter++);
    auto keys = std::bit_cast<std::array<uint32_t, 2>>(key);
    for (int round = 0; round < 10; ++round) {
      uint64_t a = uint64_t{0xd2511f53} * block[0],
               b = uint64_t{0xcd9e8d57} * block[2];
      block = {static_cast<uint32_t>(b >> 32) ^ block[1] ^ keys[0],
               static_cast<uint32_t>(b),
               static_cast<uint32_t>(a >> 32) ^ block[3] ^ keys[1],
               static_cast<uint32_t>(a)};
      keys = {keys[0] + 0x9e3779b9, keys[1] + 0xbb67ae85};
    }
  }

  uint64_t key;
  Wide counter = 0;
  std::array<uint32_t, 4> block{};
  uint32_t used = 0;
};

} // namespace

/// A stateless op's seed is scrambled first, so that any two numbers will do.
static void scrambleSeed(Call &call) {
  Shape seed = call.integers(0, 1);
  if (seed.size() != 2)
    fail("a seed has 2 numbers, not ", seed.size());
  Stream mixer(0x02461e293ec8f720, Wide{static_cast<uint64_t>(seed[1])} << 64 |
                                       static_cast<uint64_t>(seed[0]));
  uint64_t key = mixer.next64();
  Stream(key, Wide{mixer.next64()} << 64).addResults(call);
}

/// Takes a number of blocks from the node's own stream.
static void reserve(Call &call) {
  uint64_t key = call.get<int64_t>("seed", 0),
           high = call.get<int64_t>("seed2", 0), blocks = call.integer(0);
  NodeState &state = call.getNodeState();
  std::lock_guard lock(state.mutex);
  if (key == 0 && high == 0) {
    if (!state.drawnSeeds) {
      std::random_device device;
      auto draw = [&] { return uint64_t{device()} << 32 | device(); };
      state.drawnSeeds = {draw(), draw()};
    }
    std::tie(key, high) = *state.drawnSeeds;
  }
  Stream(key, Wide{high} << 64).skip(state.position).addResults(call);
  state.position += blocks;
}

/// Calls `draw` with the stream and a vector until that holds the result.
template <typename T, typename Drawer>
static void fillResult(Call &call, Drawer &&draw) {
  Stream stream(call, 1);
  Tensor result = call.addZeros(call.integers(0, 1));
  std::vector<T> values;
  values.reserve(result.size() + 4);
  while (std::ssize(values) < result.size())
    draw(stream, result.getDType(), values);
  narrow<T>(std::span(values).first(result.size()), result);
}

static void drawUniform(Call &call) {
  fillResult<double>(call, [](Stream &stream, DType dtype, auto &values) {
    values.push_back(stream.nextUniform(dtype));
  });
}

static void drawNormal(Call &call) {
  fillResult<double>(call, [](Stream &stream, DType dtype, auto &values) {
    for (double value : stream.nextNormals(dtype))
      values.push_back(value);
  });
}

/// Each small group of results has a stretch of the stream to itself.
static void drawTruncated(Call &call) {
  fillResult<double>(call, [](Stream &stream, DType dtype, auto &values) {
    constexpr size_t kBlocksPerValue = 64;
    size_t end = values.size() + (dtype == DType::F64 ? 2 : 4);
    for (Stream own = stream.skip(values.size() * kBlocksPerValue);
         values.size() < end;)
      for (double value : own.nextNormals(dtype))
        if (std::abs(value) < 2 && values.size() < end)
          values.push_back(value);
  });
}

/// Between the last two inputs, or without them over the whole type.
static void drawIntegers(Call &call) {
  bool isBounded = call.inputs.size() > 3;
  uint64_t low = isBounded ? call.integer(3) : 0,
           range = isBounded ? call.integer(4) - low : 0;
  fillResult<uint64_t>(call, [&](Stream &stream, DType dtype, auto &values) {
    if (isBounded && call.integer(3) >= call.integer(4))
      fail("minval must be less than maxval");
    uint64_t word = getWidth(dtype) == 8 ? stream.next64() : stream.next32();
    values.push_back(isBounded ? low + word % range : word);
  });
}

static void shuffle(Call &call) {
  Stream stream(call, 1);
  Shape order = countTo(call.integer(0));
  for (size_t i = 0; i + 1 < order.size(); ++i)
    std::swap(order[i], order[i + stream.next32() % (order.size() - i)]);
  call.addIntegers(order);
}

static void drawClasses(Call &call) {
  const Tensor &logits = call.input(0, 2);
  Stream stream(call, 1);
  int64_t samples = call.integer(3);
  Tensor result = call.addZeros({logits.dim(0), samples});
  if (logits.dim(1) == 0 && result.size() != 0)
    fail("there are no classes to draw from");
  std::vector<double> sums(logits.dim(1));
  Shape drawn;
  for (int64_t row = 0; row < logits.dim(0); ++row) {
    widen<double>(logits, sums, row * logits.dim(1));
    double largest = std::numeric_limits<double>::lowest(), total = 0;
    for (double logit : sums)
      largest = std::isfinite(logit) ? std::max(largest, logit) : largest;
    for (double &logit : sums)
      logit = total += std::isfinite(logit) ? std::exp(logit - largest) : 0;
    for (int64_t i = 0; i < samples; ++i)
      drawn.push_back(std::ranges::upper_bound(
                          sums, stream.nextUniform(DType::F64) * total) -
                      sums.begin());
  }
  narrow<int64_t>(drawn, result);
}

void dv::rt::addRandomBuiltins(BuiltinTable &table) {
  table["random.classes"] = drawClasses;
  table["random.integers"] = drawIntegers;
  table["random.normal"] = drawNormal;
  table["random.order"] = shuffle;
  table["random.reserve"] = reserve;
  table["random.scramble"] = scrambleSeed;
  table["random.truncated"] = drawTruncated;
  table["random.uniform"] = drawUniform;
  table["random.reserve"].keepsNodeState = true;
  table["random.reserve"].isRandomStream = true;
}
