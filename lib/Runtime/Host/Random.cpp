// Random numbers from the Philox stream that TensorFlow's CPU kernels use.
//
// Every op takes its place in the stream as a key and a counter. The rules get
// those from a seed, or from `random.reserve` for the ops that keep state.

#include "BuiltinTable.h"
#include "Host/Philox.h"
#include "Strided.h"

#include <algorithm>
#include <random>

using namespace dv::rt;

/// A stateless op's seed is scrambled first, so that any two numbers will do.
static void scrambleSeed(Call &call) {
  Shape seed = call.integers(0, 1);
  if (seed.size() != 2)
    fail("a seed has 2 numbers, not ", seed.size());
  PhiloxStream mixer(0x02461e293ec8f720,
                     PhiloxCounter{static_cast<uint64_t>(seed[1])} << 64 |
                         static_cast<uint64_t>(seed[0]));
  uint64_t key = mixer.next64();
  PhiloxStream(key, PhiloxCounter{mixer.next64()} << 64).addResults(call);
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
  PhiloxStream(key, PhiloxCounter{high} << 64)
      .skip(state.position)
      .addResults(call);
  state.position += blocks;
}

/// Calls `draw` with the stream and a vector until that holds the result.
template <typename T, typename Drawer>
static void fillResult(Call &call, Drawer &&draw) {
  PhiloxStream stream(call, 1);
  Tensor result = call.addZeros(call.integers(0, 1));
  std::vector<T> values;
  values.reserve(result.size() + 4);
  while (std::ssize(values) < result.size())
    draw(stream, result.getDType(), values);
  narrow<T>(std::span(values).first(result.size()), result);
}

static void drawUniform(Call &call) {
  fillResult<double>(call, [](PhiloxStream &stream, DType dtype, auto &values) {
    values.push_back(stream.nextUniform(dtype));
  });
}

static void drawNormal(Call &call) {
  fillResult<double>(call, [](PhiloxStream &stream, DType dtype, auto &values) {
    for (double value : stream.nextNormals(dtype))
      values.push_back(value);
  });
}

/// Rejection uses an unknown number of blocks, so TensorFlow reserves a range
/// of the stream for each small group of results.
static void drawTruncated(Call &call) {
  fillResult<double>(call, [](PhiloxStream &stream, DType dtype, auto &values) {
    constexpr size_t kBlocksPerValue = 64;
    size_t end = values.size() + (dtype == DType::F64 ? 2 : 4);
    for (PhiloxStream own = stream.skip(values.size() * kBlocksPerValue);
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
  fillResult<uint64_t>(call, [&](PhiloxStream &stream, DType dtype,
                                 auto &values) {
    if (isBounded && call.integer(3) >= call.integer(4))
      fail("minval must be less than maxval");
    uint64_t word = getWidth(dtype) == 8 ? stream.next64() : stream.next32();
    values.push_back(isBounded ? low + word % range : word);
  });
}

static void shuffle(Call &call) {
  PhiloxStream stream(call, 1);
  Shape order = countTo(call.integer(0));
  for (size_t i = 0; i + 1 < order.size(); ++i)
    std::swap(order[i], order[i + stream.next32() % (order.size() - i)]);
  call.addIntegers(order);
}

static void drawCategorical(Call &call) {
  const Tensor &logits = call.input(0, 2);
  PhiloxStream stream(call, 1);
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
      if (std::isfinite(logit))
        largest = std::max(largest, logit);
    // Each logit becomes the cumulative weight up to its class.
    for (double &sum : sums) {
      if (std::isfinite(sum))
        total += std::exp(sum - largest);
      sum = total;
    }
    for (int64_t i = 0; i < samples; ++i)
      drawn.push_back(std::ranges::upper_bound(
                          sums, stream.nextUniform(DType::F64) * total) -
                      sums.begin());
  }
  narrow<int64_t>(drawn, result);
}

void dv::rt::addRandomBuiltins(BuiltinTable &table) {
  table["random.classes"] = drawCategorical;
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
