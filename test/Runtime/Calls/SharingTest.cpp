// Several models, and several threads, on one GPU.

#include "GpuPrograms.h"

#include <future>
#include <latch>

using namespace dv::rt;
using namespace dv::rt::test;

namespace {

/// Stops the thread that pins memory for the `nth` tensor from now. Its work so
/// far is then listed, and not issued.
class Pause {
public:
  explicit Pause(int nth) : pinsLeft(nth) { armed = this; }

  void awaitArrival() { arrived.wait(); }
  void resume() { resumed.count_down(); }

  static cuda::Result allocatePinned(void **block, size_t size,
                                     unsigned flags) {
    if (Pause *pause = armed; pause && flags == 0 && --pause->pinsLeft == 0) {
      armed = nullptr;
      pause->arrived.count_down();
      pause->resumed.wait();
    }
    return cuda::getSimulatedDriver().allocatePinned(block, size, flags);
  }

private:
  static inline std::atomic<Pause *> armed = nullptr;
  int pinsLeft;
  std::latch arrived{1}, resumed{1};
};

class Sharing : public GpuTest {
protected:
  static size_t countDeviceBytes() {
    SimulatedContext context;
    return context->memory.getDeviceBytes();
  }

  void SetUp() override {
    GpuTest::SetUp();
    driver.allocatePinned = Pause::allocatePinned;
  }

  /// It has so many tensors at once, and so uses every free block.
  static Program makeFan(size_t width) {
    Program program = makeGpuProgram();
    EntryBuilder f(program, "f");
    uint32_t x = upload(f, kInput);
    Registers results(width);
    for (uint32_t &result : results)
      result = f.launch(makeKernel("negate"), {x});
    for (uint32_t &result : results)
      result = download(f, result);
    f.finish(results);
    return program;
  }

  static constexpr int64_t kSize = 1000;
};

} // namespace

TEST_F(Sharing, ASecondModelNeedsNoMoreMemory) {
  Instance first(makeIncrements(3));
  Instance second(makeChain({makeKernel("negate")}));
  call(first, "f", Shape(1000));
  size_t bytes = countDeviceBytes();
  for (int64_t graphLaunches : {0, 1, 1}) {
    EXPECT_EQ(count(second,
                    [&] {
                      EXPECT_EQ(call(second, "f", Shape(700, 2)),
                                Shape(700, -2));
                    })
                  .graphLaunches,
              graphLaunches);
    EXPECT_EQ(count(first,
                    [&] {
                      EXPECT_EQ(call(first, "f", Shape(1000, 2)),
                                Shape(1000, 5));
                    })
                  .graphLaunches,
              1);
  }
  EXPECT_EQ(countDeviceBytes(), bytes);
  EXPECT_EQ(getCounts(second).launches, 3);
}

TEST_F(Sharing, AModelThatEndsGivesBackItsMemoryAndItsGraphs) {
  Instance staying(makeIncrements(1));
  {
    Instance leaving(makeAccumulator());
    for (int i = 0; i < 5; ++i)
      call(leaving, "f", Shape(4));
    Instance large(makeIncrements(2));
    call(large, "f", Shape(10'000));
  }
  EXPECT_LT(countDeviceBytes(), 1000);
  EXPECT_THAT(call(staying, "f", {1}), ElementsAre(2));
}

TEST_F(Sharing, EmptyingThePoolsSparesUnissuedWork) {
  Instance instance(makeIncrements(3));
  auto other = std::make_unique<Instance>(makeIncrements(1));
  // The upload pins first, and then the download.
  Pause pause(2);
  auto answer =
      std::async([&] { return call(instance, "f", Shape(kSize, 1)); });
  pause.awaitArrival();
  other.reset();
  pause.resume();
  EXPECT_EQ(answer.get(), Shape(kSize, 4));
}

TEST_F(Sharing, AVariablesOldBlockWaitsForTheStreamThatReadsIt) {
  Program program = makeAccumulator();
  program.constants[0] = makeVector(Shape(kSize, 0));
  program.globals[0].type->shape = {kSize};
  Instance accumulator(program), other(makeIncrements(8));
  // The variable is now in the first stream's memory.
  call(accumulator, "f", Shape(kSize, 1));

  // A slow call holds the first stream, so that the next takes a second.
  Pause slowPause(1);
  auto slow = std::async([&] { call(other, "f", Shape(3 * kSize)); });
  slowPause.awaitArrival();
  Pause sumPause(2);
  auto sum =
      std::async([&] { return call(accumulator, "f", Shape(kSize, 2)); });
  sumPause.awaitArrival();
  slowPause.resume();
  slow.get();

  // The old value has been released, and its reader has not been issued.
  Instance wide(makeFan(4));
  call(wide, "f", Shape(kSize, 100));
  sumPause.resume();
  EXPECT_EQ(sum.get(), Shape(kSize, 3));
}

TEST_F(Sharing, ThreadsCallWhileModelsComeAndGo) {
  Instance reader(makeIncrements(5)), writer(makeAccumulator());
  auto read = [&](int64_t size) {
    for (int64_t i = 0; i < 200; ++i)
      ASSERT_EQ(call(reader, "f", Shape(size, i)), Shape(size, i + 5));
  };
  auto write = [&] {
    for (int64_t i = 1; i <= 200; ++i)
      ASSERT_EQ(call(writer, "f", Shape(4, 1)), Shape(4, i));
  };
  std::jthread threads[] = {std::jthread(read, 4), std::jthread(read, 5),
                            std::jthread(write)};
  for (int i = 0; i < 20; ++i) {
    Instance passing(makeIncrements(1));
    EXPECT_EQ(call(passing, "f", Shape(4, i)), Shape(4, i + 1));
  }
}
