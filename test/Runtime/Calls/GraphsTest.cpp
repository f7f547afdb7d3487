// CUDA graphs: when a request becomes one, and when it must not.

#include "Allocations.h"
#include "Cuda/GraphCache.h"
#include "GpuPrograms.h"

#include <unistd.h>

using namespace dv::rt;
using namespace dv::rt::test;

namespace {

class Graphs : public GpuTest {
protected:
  /// Calls a model of `makeIncrements(steps)` and checks its answer.
  static DeviceCounts run(Instance &instance, int64_t size, int64_t steps = 3) {
    static int64_t value = 0;
    ++value;
    return count(instance, [&] {
      EXPECT_EQ(call(instance, "f", Shape(size, value)),
                Shape(size, value + steps));
    });
  }

  static size_t countGraphs() {
    SimulatedContext context;
    return context->executables.size();
  }
};

} // namespace

TEST_F(Graphs, ServeARequestFromItsSecondTime) {
  Instance instance(makeIncrements(3));
  EXPECT_EQ(run(instance, 5).graphLaunches, 0);
  for (int i = 0; i < 3; ++i) {
    DeviceCounts counts = run(instance, 5);
    EXPECT_EQ(std::tie(counts.graphLaunches, counts.launches, counts.waits),
              std::tuple(1, 3, 1));
  }
  EXPECT_EQ(countGraphs(), 1);
}

TEST_F(Graphs, SurviveRequestsOfOtherSizes) {
  Instance instance(makeIncrements(3));
  // The last is uploaded ahead of the graph.
  Shape sizes = {100, 101, 60, 150, 5, 1000, 40'000};
  for (int64_t size : sizes)
    EXPECT_EQ(run(instance, size).graphLaunches, 0);
  for (int64_t size : sizes)
    EXPECT_EQ(run(instance, size).graphLaunches, 1) << size;
}

TEST_F(Graphs, AreBoundedAndKeepTheRecent) {
  constexpr int64_t kMost = cuda::GraphCache::kMostLists;
  Instance instance(makeIncrements(3));
  run(instance, 1);
  for (int64_t size = 2; size < kMost + 20; ++size) {
    run(instance, size);
    run(instance, size);
    ASSERT_EQ(run(instance, 1).graphLaunches, 1);
  }
  EXPECT_EQ(countGraphs(), kMost);
  EXPECT_EQ(run(instance, 2).graphLaunches, 0);
}

TEST_F(Graphs, CutALongRequestIntoSeveral) {
  Instance instance(makeIncrements(2500));
  run(instance, 2, 2500);
  DeviceCounts counts = run(instance, 2, 2500);
  EXPECT_EQ(std::tie(counts.graphLaunches, counts.waits), std::tuple(3, 1));
}

TEST_F(Graphs, AreDoneWithoutOnAnOldDriver) {
  driver.instantiateGraph = nullptr;
  Instance instance(makeIncrements(3));
  for (int i = 0; i < 3; ++i)
    EXPECT_EQ(run(instance, 5).graphLaunches, 0);
}

TEST_F(Graphs, AreTriedAgainAfterAVoidCapture) {
  Instance instance(makeIncrements(3));
  run(instance, 5);
  driver.endCapture = [](cuda::Stream stream, cuda::Graph *graph) {
    cuda::getSimulatedDriver().synchronize(stream);
    return cuda::getSimulatedDriver().endCapture(stream, graph);
  };
  EXPECT_EQ(run(instance, 5).graphLaunches, 0);
  driver = cuda::getSimulatedDriver();
  EXPECT_EQ(run(instance, 5).graphLaunches, 1);
}

TEST_F(Graphs, GoWhenMemoryGoesBackToTheDriver) {
  hardware.memoryBytes = 100'000;
  Instance instance(makeIncrements(3));
  run(instance, 2000);
  run(instance, 2000);
  EXPECT_EQ(countGraphs(), 1);
  run(instance, 6000);
  EXPECT_EQ(countGraphs(), 0);
  run(instance, 2000);
}

TEST_F(Graphs, ReportFaultsEachTime) {
  Program program = makeGpuProgram();
  EntryBuilder f(program, "f");
  uint32_t x = upload(f, kInput);
  uint32_t sum = f.launch(makeKernel("add"), {x, x});
  f.getLast().faults = {"negative"};
  f.finish({download(f, sum)});
  Instance instance(program);
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(call(instance, "f", {i}), ElementsAre(2 * i));
    EXPECT_EQ(catchError([&] { call(instance, "f", {-1}); }), "negative");
  }
  EXPECT_EQ(getCounts(instance).graphLaunches, 5);
}

TEST_F(Graphs, FollowAVariableAsItMoves) {
  Instance instance(makeAccumulator());
  int64_t graphLaunches = 0;
  for (int64_t i = 1; i <= 8; ++i)
    graphLaunches = count(instance, [&] {
                      EXPECT_EQ(call(instance, "f", Shape(4, i)),
                                Shape(4, i * (i + 1) / 2));
                    }).graphLaunches;
  EXPECT_EQ(graphLaunches, 1);
}

TEST_F(Graphs, ALaunchThatIsRefusedFailsOnlyItsCall) {
  Instance instance(makeIncrements(3));
  driver.launch = [](auto...) { return cuda::kInvalidValue; };
  EXPECT_THAT(catchError([&] { call(instance, "f", {1}); }),
              HasSubstr("launching a kernel"));
  driver = cuda::getSimulatedDriver();
  run(instance, 1);
}

TEST_F(Graphs, AVariableWhoseKernelWasRefusedIsNeverRead) {
  Instance instance(makeAccumulator());
  driver.launch = [](auto...) { return cuda::kInvalidValue; };
  EXPECT_NE(catchError([&] { call(instance, "f", Shape(4)); }), "");
  driver = cuda::getSimulatedDriver();
  EXPECT_THAT(catchError([&] { call(instance, "f", Shape(4)); }),
              HasSubstr("load the model again"));
}

TEST_F(Graphs, ALaunchThatLacksMemoryIsTriedAgain) {
  Instance instance(makeIncrements(3));
  // The blocks of the commands after it are free by then, and must stay.
  static int launches = 0;
  launches = 0;
  driver.launch = [](auto... arguments) {
    if (++launches == 2)
      return cuda::kOutOfMemory;
    return cuda::getSimulatedDriver().launch(arguments...);
  };
  run(instance, 5);
  EXPECT_EQ(launches, 4);
}

TEST_F(Graphs, AllocateNothingInSteadyState) {
  if (!countsAllocations())
    GTEST_SKIP() << "the sanitizer has its own allocator";
  Instance instance(makeIncrements(3), {.threads = 2});
  std::vector<Tensor> small = {makeVector({1})},
                      large = {makeVector(Shape(150'000))}, outputs;
  auto callBoth = [&] {
    instance.run(instance.getEntries()[0], small, outputs);
    instance.run(instance.getEntries()[0], large, outputs);
  };
  // The simulator itself allocates for what it is given.
  driver.reuse = nullptr;
  driver.copyToDevice = [](auto...) { return cuda::kSuccess; };
  driver.copyToHost = [](auto...) { return cuda::kSuccess; };
  driver.launch = [](auto...) { return cuda::kSuccess; };
  driver.pushContext = [](cuda::ContextHandle context) {
    bool isCaller = gettid() == getpid();
    return isCaller ? cuda::getSimulatedDriver().pushContext(context)
                    : cuda::kInvalidContext;
  };
  callBoth();
  callBoth();
  int64_t warm = countAllocations();
  DeviceCounts counts = count(instance, [&] {
    for (int i = 0; i < 20; ++i)
      callBoth();
  });
  EXPECT_EQ(countAllocations() - warm, 0);
  EXPECT_EQ(counts.graphLaunches, 40);
}
