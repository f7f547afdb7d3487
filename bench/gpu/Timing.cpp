// Times compiled kernels and models on made-up numbers.

#include "Timing.h"

#include "Cuda/Stream.h"
#include "Numeric.h"
#include "dv/Runtime/Measure.h"

#include <algorithm>
#include <chrono>
#include <random>

using namespace dv::rt;

static bool isWeight(const Tensor &tensor) {
  constexpr int64_t kLarge = 4096;
  return isFloat(tensor.getDType()) && tensor.size() >= kLarge;
}

static Tensor makeRandom(const Shape &shape, float bound) {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): every run gets the same.
  static std::minstd_rand engine(1);
  std::uniform_real_distribution<float> uniform(-bound, bound);
  Tensor tensor = Tensor::allocate(DType::F32, shape);
  std::ranges::generate(tensor.values<float>(),
                        [&] { return uniform(engine); });
  return tensor;
}

/// Scaled as a layer's are, so that activations stay finite.
static Tensor makeWeight(const Tensor &like) {
  // Weights that are packed for tensor cores end in an axis of one element, and
  // have their columns first.
  const Shape &shape = like.getShape();
  int64_t columns = shape.back() == 1 ? shape.front() : shape.back();
  float inputs = static_cast<float>(like.size()) / static_cast<float>(columns);
  Tensor numbers = makeRandom(shape, 1 / std::sqrt(inputs));
  if (like.getDType() == DType::F32)
    return numbers;
  Tensor weight = Tensor::allocate(like.getDType(), shape);
  std::span<float> values = numbers.values<float>();
  narrow<double>(std::vector<double>(values.begin(), values.end()), weight);
  return weight;
}

namespace {

/// A stream that belongs to no model.
struct OwnStream {
  explicit OwnStream(Target target)
      : stream(std::make_shared<cuda::PooledStream>(
            std::make_shared<cuda::Gpu>(cuda::getDriver(target), 0))),
        scope(*stream, client) {}

  std::shared_ptr<cuda::PooledStream> stream;
  cuda::Client client{/*threads=*/1};
  cuda::PooledStream::Scope scope;
};

} // namespace

void blankWeights(Program &program) {
  for (Tensor &constant : program.constants)
    if (isWeight(constant))
      constant = Tensor::zeros(constant.getDType(), constant.getShape());
}

double measureCopyBandwidth(Target target) {
  using Clock = std::chrono::steady_clock;
  constexpr int kRuns = 20;
  bool isReal = target == Target::Cuda;
  OwnStream own(target);
  cuda::PooledStream *stream = own.stream.get();
  Tensor zeros = Tensor::zeros(DType::U8, {isReal ? 1 << 28 : 1 << 16});
  Tensor from(DType::U8, zeros.getShape(), stream->upload(zeros)),
      to(DType::U8, zeros.getShape(), stream->allocate(zeros.getByteSize()));
  // One at a time, as the kernels are timed.
  std::vector<double> times;
  for (stream->wait(); times.size() < kRuns;) {
    auto start = Clock::now();
    stream->copy(from, to);
    stream->wait();
    times.push_back(
        std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return 2 * static_cast<double>(from.getByteSize()) / times[kRuns / 2];
}

static Instance loadWithWeights(Program program) {
  for (Tensor &constant : program.constants)
    if (isWeight(constant))
      constant = makeWeight(constant);
  return Instance(std::move(program));
}

static Request makeRequest(const Instance &instance, int64_t batch) {
  Request request{&instance.getEntry("")};
  for (Port port : request.entry->inputs) {
    std::ranges::replace(port.type.shape, kDynamic, batch);
    request.inputs.push_back(
        port.type.dtype == DType::F32
            ? makeRandom(port.type.shape, 1)
            : Tensor::zeros(port.type.dtype, port.type.shape));
  }
  return request;
}

/// Strings stay on the host.
static void moveToDevice(std::vector<Tensor> &tensors, Target target) {
  OwnStream own(target);
  for (Tensor &tensor : tensors)
    if (tensor.getDType() != DType::String)
      tensor.assign(tensor, own.stream->upload(tensor));
  own.stream->wait();
}

std::vector<RequestTiming> timeRequests(Program program,
                                        std::span<const int64_t> batches) {
  Instance instance = loadWithWeights(std::move(program));
  std::vector<RequestTiming> timings;
  for (int64_t batch : batches) {
    Request request = makeRequest(instance, batch);
    double hostMs = measure(instance, request).medianMs;
    moveToDevice(request.inputs, instance.getTarget());
    Measurement resident = measure(instance, request, /*profile=*/false,
                                   {.keepsOutputsOnDevice = true});
    timings.push_back({batch, hostMs, resident.medianMs});
  }
  return timings;
}

Timing timeProgram(Program program) {
  constexpr int64_t kBatch = 8;
  Instance instance = loadWithWeights(std::move(program));
  Request request = makeRequest(instance, kBatch);
  Measurement found = measure(instance, request, /*profile=*/true);
  Timing timing{.libraryCalls =
                    found.counts.value_or(DeviceCounts()).libraryCalls,
                .json = found.formatJson()};
  for (const StepTime &step : found.steps)
    if (step.name.starts_with("dv_")) {
      timing.kernelMs += 1e3 * step.seconds;
      timing.flops += step.flops;
    }
  for (const auto &tensors :
       {request.inputs, instance.run(*request.entry, request.inputs)})
    for (const Tensor &tensor : tensors)
      timing.bytes += static_cast<double>(tensor.getByteSize());
  return timing;
}
