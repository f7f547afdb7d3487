// Times compiled kernels and models on made-up numbers.

#include "Timing.h"

#include "Cuda/Stream.h"
#include "dv/Runtime/Measure.h"

#include <algorithm>
#include <chrono>
#include <random>

using namespace dv::rt;

static bool isWeight(const Tensor &tensor) {
  constexpr int64_t kLarge = 4096;
  return tensor.getDType() == DType::F32 && tensor.size() >= kLarge;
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

void blankWeights(Program &program) {
  for (Tensor &constant : program.constants)
    if (isWeight(constant))
      constant = Tensor::zeros(DType::F32, constant.getShape());
}

double measureCopyBandwidth(Target target) {
  using Clock = std::chrono::steady_clock;
  constexpr int kRuns = 20;
  bool isReal = target == Target::Cuda;
  auto stream = std::make_shared<cuda::PooledStream>(
      std::make_shared<cuda::Gpu>(cuda::getDriver(target), 0));
  cuda::Client client(/*threads=*/1);
  cuda::PooledStream::Scope scope(*stream, client);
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

Timing timeProgram(Program program) {
  constexpr int64_t kBatch = 8;
  for (Tensor &constant : program.constants)
    if (isWeight(constant)) {
      // Scaled as a layer's are, so that activations stay finite.
      float inputs = static_cast<float>(constant.size()) /
                     static_cast<float>(constant.getShape().back());
      constant = makeRandom(constant.getShape(), 1 / std::sqrt(inputs));
    }
  Instance instance(std::move(program));
  Request request{&instance.getEntry("")};
  for (Port port : request.entry->inputs) {
    std::ranges::replace(port.type.shape, kDynamic, kBatch);
    request.inputs.push_back(
        port.type.dtype == DType::F32
            ? makeRandom(port.type.shape, 1)
            : Tensor::zeros(port.type.dtype, port.type.shape));
  }
  Measurement found = measure(instance, request, /*profile=*/true);
  Timing timing{.requestMs = found.medianMs,
                .libraryCalls =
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
