// Large inputs, and tensors that come or stay on the GPU.

#include "GpuPrograms.h"

#include <numeric>

using namespace dv::rt;
using namespace dv::rt::test;

namespace {

class Transfers : public GpuTest {
protected:
  struct Piece {
    const void *from;
    size_t bytes;
  };

  void SetUp() override {
    GpuTest::SetUp();
    pieces.clear();
    driver.copyToDevice = [](cuda::Address to, const void *from, size_t bytes,
                             cuda::Stream stream) {
      static std::mutex mutex;
      std::lock_guard lock(mutex);
      pieces.push_back({from, bytes});
      return cuda::getSimulatedDriver().copyToDevice(to, from, bytes, stream);
    };
  }

  static Shape countUp(int64_t size) {
    Shape values(size);
    std::iota(values.begin(), values.end(), 0);
    return values;
  }
  static std::vector<Tensor> run(Instance &instance, const Tensor &input,
                                 bool onDevice = false) {
    return instance.run(instance.getEntry("f"), {input},
                        {.keepsOutputsOnDevice = onDevice});
  }

  static inline std::vector<Piece> pieces;
};

} // namespace

TEST_F(Transfers, ALargeInputGoesInPieces) {
  Instance instance(makeChain({}), {.threads = 3});
  Shape values = countUp((17 << 17) + 5);
  DeviceCounts counts = count(
      instance, [&] { EXPECT_TRUE(call(instance, "f", values) == values); });
  EXPECT_EQ(pieces.size(), 18);
  EXPECT_EQ(std::tie(counts.uploads, counts.waits), std::tuple(1, 1));
}

TEST_F(Transfers, ALargeInputDoesNotOverwriteWhatListedWorkReads) {
  constexpr int64_t kSize = 40'000;
  Program program = makeGpuProgram();
  EntryBuilder f(program, "f");
  uint32_t negated = f.launch(makeKernel("negate"), {upload(f, kInput)});
  uint32_t next = f.launch(makeKernel("increment"), {negated});
  // This copy is issued first, when the blocks of two tensors look free.
  uint32_t again = upload(f, kInput);
  f.finish({download(f, f.launch(makeKernel("add"), {next, again}))});
  Instance instance(program);
  for (int64_t graphLaunches : {0, 1})
    EXPECT_EQ(count(instance,
                    [&] {
                      EXPECT_EQ(call(instance, "f", countUp(kSize)),
                                Shape(kSize, 1));
                    })
                  .graphLaunches,
              graphLaunches);
}

TEST_F(Transfers, PinnedMemoryIsNotStaged) {
  constexpr int64_t kSize = 200'000;
  Instance instance(makeIncrements(1));
  SimulatedContext context;
  for (int64_t value : {1, 2, 3}) {
    void *block = nullptr;
    ASSERT_EQ(driver.allocatePinned(&block, kSize * 8, 0), cuda::kSuccess);
    std::fill_n(static_cast<int64_t *>(block), kSize, value);
    pieces.clear();
    // The call has the last reference, and must keep it until the copy is done.
    std::vector<Tensor> inputs(1);
    inputs[0] = Tensor::borrow(DType::I64, {kSize}, block,
                               std::shared_ptr<void>(block, driver.freePinned));
    auto outputs = instance.run(instance.getEntry("f"), std::move(inputs));
    EXPECT_EQ(outputs[0].toIntegers(), Shape(kSize, value + 1));
    EXPECT_THAT(pieces, ElementsAre(testing::Field(&Piece::from, block)));
  }
}

TEST_F(Transfers, TensorsPassBetweenModelsOnTheDevice) {
  Instance first(makeIncrements(2)), second(makeIncrements(3));
  Tensor start = run(first, makeVector({1, 2}), /*onDevice=*/true)[0];
  ASSERT_TRUE(start.getBuffer()->onDevice);
  std::vector<Tensor> kept = {start};
  for (int64_t graphLaunches : {0, 1, 1}) {
    DeviceCounts counts = count(second, [&] {
      kept.push_back(run(second, kept.back(), /*onDevice=*/true)[0]);
    });
    EXPECT_EQ(std::tie(counts.uploads, counts.downloads, counts.waits,
                       counts.graphLaunches),
              std::tuple(0, 0, 1, graphLaunches));
  }
  for (int64_t i = 0; const Tensor &tensor : kept) {
    EXPECT_THAT(run(first, tensor)[0].toIntegers(), ElementsAre(5 + i, 6 + i));
    i += 3;
  }
}

TEST_F(Transfers, TheHostMayReadAnInputFromTheDevice) {
  Program program = makeGpuProgram();
  EntryBuilder f(program, "f");
  uint32_t first = f.add({.opcode = Opcode::Extract, .tensors = {kInput}});
  f.finish({f.add({.opcode = Opcode::Call,
                   .builtin = "core.pack",
                   .indices = {first},
                   .resultTypes = {{DType::I64, {1}}}}),
            kInput});
  Instance reader(program), identity(makeChain({}));
  Tensor input = run(identity, makeVector({7, 8}), /*onDevice=*/true)[0];
  EXPECT_THAT(run(reader, input)[0].toIntegers(), ElementsAre(7));
  auto outputs = run(reader, input, /*onDevice=*/true);
  EXPECT_TRUE(outputs[0].getBuffer()->onDevice);
  EXPECT_THAT(run(identity, outputs[0])[0].toIntegers(), ElementsAre(7));
  EXPECT_THAT(run(identity, outputs[1])[0].toIntegers(), ElementsAre(7, 8));
}

TEST_F(Transfers, AnEmptyTensorMayStayOnTheDevice) {
  Instance instance(makeIncrements(1));
  Tensor empty = run(instance, makeVector({}), /*onDevice=*/true)[0];
  EXPECT_EQ(run(instance, empty)[0].size(), 0);
}

TEST_F(Transfers, ACpuModelRefusesTheDevice) {
  Program program = makeProgram();
  EntryBuilder(program, "f").finish({kInput});
  Instance onCpu(program), onGpu(makeChain({}));
  Tensor input = run(onGpu, makeVector({1}), /*onDevice=*/true)[0];
  EXPECT_THAT(catchError([&] { run(onCpu, input); }),
              HasSubstr("not compiled for CUDA"));
  EXPECT_THAT(catchError([&] { run(onCpu, makeVector({1}), true); }),
              HasSubstr("not compiled for CUDA"));
}
