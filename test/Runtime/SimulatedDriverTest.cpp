// Plants each fault that the simulated driver claims to catch.

#include "Simulator/Gpu.h"
#include "Simulator/Threads.h"

#include <array>
#include <bit>
#include <cmath>
#include <gmock/gmock.h>

using namespace dv::rt;
using namespace dv::rt::cuda;
using testing::HasSubstr;
using Wait = SimulatedThread::Wait;

namespace {

constexpr Address kShared = SimulatedThread::kSharedBase;

class SimulatedDriver : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_EQ(driver.init(0), kSuccess);
    ASSERT_EQ(driver.retainContext(&context, 0), kSuccess);
    ASSERT_EQ(driver.pushContext(context), kSuccess);
    ASSERT_EQ(driver.createStream(&stream, kNonBlockingStream), kSuccess);
    ASSERT_EQ(driver.allocate(&block, 16), kSuccess);
    void *bytes = nullptr;
    ASSERT_EQ(driver.allocatePinned(&bytes, 16, 0), kSuccess);
    pinned = static_cast<float *>(bytes);
    std::fill_n(pinned, 4, 1);
  }
  void TearDown() override {
    driver.popContext(&context);
    driver.releaseContext(0);
    sim::takeLeaks();
  }

  /// What the driver says when the stream has run.
  std::string finish() {
    const char *text = "";
    if (Result result = driver.synchronize(stream); result != kSuccess)
      driver.getErrorString(result, &text);
    return text;
  }

  /// A thread runs `body` once, and again after each wait that it asks for.
  using Body = std::function<void(SimulatedThread &, int turn)>;
  Result launch(Body body, unsigned threads, unsigned sharedBytes = 0,
                unsigned blocks = 1) {
    planted = std::move(body);
    return driver.launch(&kernel, blocks, 1, 1, threads, 1, 1, sharedBytes,
                         stream, nullptr, nullptr);
  }

  /// Four threads each touch one word from `start`.
  std::string touch(Address start, bool isWrite, unsigned sharedBytes = 0) {
    auto body = [=](SimulatedThread &thread, int) {
      thread.access(start + Address{4} * thread.threadId, 4, 4, isWrite);
    };
    EXPECT_EQ(launch(body, 4, sharedBytes), kSuccess);
    return finish();
  }

  /// A graph of the work that `body` adds to the stream.
  template <typename Work>
  GraphExec capture(Work body) {
    Graph graph = nullptr;
    GraphExec executable = nullptr;
    EXPECT_EQ(driver.beginCapture(stream, kRelaxedCapture), kSuccess);
    body();
    EXPECT_EQ(driver.endCapture(stream, &graph), kSuccess);
    EXPECT_EQ(driver.instantiateGraph(&executable, graph, 0), kSuccess);
    EXPECT_EQ(driver.destroyGraph(graph), kSuccess);
    return executable;
  }

  /// What `call` gives in a capture, then the next launch, and then its end.
  template <typename Call>
  std::array<Result, 3> tryInCapture(CaptureMode mode, Call call) {
    EXPECT_EQ(driver.beginCapture(stream, mode), kSuccess);
    Graph graph = nullptr;
    return {call(), launch([](SimulatedThread &, int) {}, 1),
            driver.endCapture(stream, &graph)};
  }

  static inline SimulatedThread running;
  static inline Body planted;
  CUfunc_st kernel{
      [](void **) {
        planted(running, 0);
        return static_cast<void *>(new (running.allocateFrame(4)) int(0));
      },
      [](void *frame) { planted(running, ++*static_cast<int *>(frame)); },
      &running};

  const Driver &driver = getSimulatedDriver();
  ContextHandle context = nullptr;
  Stream stream = nullptr;
  Address block = 0;
  float *pinned = nullptr;
};

} // namespace

TEST_F(SimulatedDriver, AllowsAccessWithinABlock) {
  EXPECT_EQ(touch(block, /*isWrite=*/true), "");
  EXPECT_EQ(touch(block, /*isWrite=*/false), "");
}

TEST_F(SimulatedDriver, CatchesAnOverrunByOneElement) {
  EXPECT_THAT(touch(block + 4, /*isWrite=*/true),
              HasSubstr("outside every device allocation"));
  EXPECT_EQ(driver.allocate(&block, 4), kIllegalAddress);
}

TEST_F(SimulatedDriver, CatchesAnOverrunIntoAPooledBlocksSlack) {
  driver.reuse(block, 12, stream);
  EXPECT_THAT(touch(block, /*isWrite=*/true),
              HasSubstr("outside every device allocation"));
}

TEST_F(SimulatedDriver, CatchesAHostPointerInAKernel) {
  EXPECT_THAT(touch(std::bit_cast<Address>(pinned), /*isWrite=*/false),
              HasSubstr("outside every device allocation"));
}

TEST_F(SimulatedDriver, RefusesPointersOfTheWrongKindInCopies) {
  float pageable = 0;
  EXPECT_EQ(driver.copyToDevice(block, &pageable, 4, stream), kInvalidValue);
  EXPECT_EQ(
      driver.copyToDevice(std::bit_cast<Address>(pinned), pinned, 4, stream),
      kInvalidValue);
  EXPECT_EQ(driver.copyToHost(std::bit_cast<void *>(block), block, 4, stream),
            kInvalidValue);
  EXPECT_EQ(driver.copyToDevice(block, pinned, 20, stream), kInvalidValue);
  EXPECT_EQ(driver.getMapped(&block, pinned, 0), kInvalidValue);
}

TEST_F(SimulatedDriver, CatchesMemoryThatWasNeverWritten) {
  EXPECT_THAT(touch(block, /*isWrite=*/false), HasSubstr("never written"));
}

TEST_F(SimulatedDriver, CatchesWhatAnEarlierUserOfABlockWrote) {
  EXPECT_EQ(touch(block, /*isWrite=*/true), "");
  driver.reuse(block, 16, stream);
  EXPECT_THAT(touch(block, /*isWrite=*/false), HasSubstr("never written"));
}

TEST_F(SimulatedDriver, CatchesMisalignment) {
  EXPECT_THAT(touch(block + 1, /*isWrite=*/true), HasSubstr("misaligned"));
}

TEST_F(SimulatedDriver, ShowsAResultOnlyAfterAWait) {
  EXPECT_EQ(driver.copyToDevice(block, pinned, 4, stream), kSuccess);
  EXPECT_EQ(driver.copyToHost(pinned + 1, block, 4, stream), kSuccess);
  EXPECT_TRUE(std::isnan(pinned[1]));
  EXPECT_EQ(finish(), "");
  EXPECT_EQ(pinned[1], 1);
}

TEST_F(SimulatedDriver, CatchesStagingThatIsReusedTooSoon) {
  EXPECT_EQ(driver.copyToDevice(block, pinned, 16, stream), kSuccess);
  pinned[0] = 2;
  EXPECT_THAT(finish(), HasSubstr("changed while a copy from it was queued"));
}

TEST_F(SimulatedDriver, CatchesAWriteUnderADownload) {
  EXPECT_EQ(touch(block, /*isWrite=*/true), "");
  EXPECT_EQ(driver.copyToHost(pinned, block, 16, stream), kSuccess);
  pinned[0] = 2;
  EXPECT_THAT(finish(), HasSubstr("changed while a copy to it was queued"));
}

TEST_F(SimulatedDriver, CatchesAFreeBeforeTheStreamIsDone) {
  EXPECT_EQ(driver.copyToDevice(block, pinned, 16, stream), kSuccess);
  EXPECT_EQ(driver.free(block), kSuccess);
  EXPECT_EQ(driver.free(block), kInvalidValue);
  EXPECT_THAT(finish(), HasSubstr("outside every device allocation"));
}

TEST_F(SimulatedDriver, KeepsContextsApart) {
  ContextHandle other = nullptr;
  ASSERT_EQ(driver.retainContext(&other, 1), kSuccess);
  driver.pushContext(other);
  EXPECT_EQ(driver.synchronize(stream), kInvalidHandle);
  EXPECT_EQ(driver.free(block), kInvalidValue);
  EXPECT_EQ(driver.releaseContext(1), kSuccess);
  EXPECT_EQ(driver.allocate(&block, 4), kInvalidContext);
  driver.popContext(&other);
  driver.popContext(&other);
  EXPECT_EQ(driver.allocate(&block, 4), kInvalidContext);
}

TEST_F(SimulatedDriver, HoldsLaunchesToTheirLimits) {
  auto nothing = [](SimulatedThread &, int) {};
  EXPECT_EQ(launch(nothing, 1024, 48 << 10), kSuccess);
  EXPECT_EQ(launch(nothing, 1025), kInvalidValue);
  EXPECT_EQ(launch(nothing, 0), kInvalidValue);
  EXPECT_EQ(launch(nothing, 1, (48 << 10) + 1), kInvalidValue);
  EXPECT_EQ(launch(nothing, 1, 0, 0), kInvalidValue);
}

TEST_F(SimulatedDriver, GivesMoreSharedMemoryAfterOptingIn) {
  auto nothing = [](SimulatedThread &, int) {};
  auto optIn = [&](int bytes) {
    return driver.setFunctionAttribute(&kernel, kMaxDynamicSharedBytes, bytes);
  };
  EXPECT_EQ(optIn(232'449), kInvalidValue);
  EXPECT_EQ(launch(nothing, 1, 64 << 10), kInvalidValue);
  EXPECT_EQ(optIn(232'448), kSuccess);
  EXPECT_EQ(launch(nothing, 1, 64 << 10), kSuccess);
  EXPECT_EQ(launch(nothing, 1, 232'449), kInvalidValue);
}

TEST_F(SimulatedDriver, CatchesAnOverrunOfSharedMemory) {
  EXPECT_EQ(touch(kShared, /*isWrite=*/true, 16), "");
  EXPECT_THAT(touch(kShared, /*isWrite=*/true, 12),
              HasSubstr("outside the launch's shared"));
}

TEST_F(SimulatedDriver, CatchesSharedMemoryThatOnlyAnEarlierBlockWrote) {
  launch([](SimulatedThread &thread,
            int) { thread.access(kShared, 4, 4, thread.blockId == 0); },
         1, 4, 2);
  EXPECT_THAT(finish(), HasSubstr("shared memory that was never written"));
}

TEST_F(SimulatedDriver, CatchesAMissingBarrier) {
  auto pass = [](bool hasBarrier) {
    return [=](SimulatedThread &thread, int turn) {
      if (turn == 0 && thread.threadId == 0)
        thread.access(kShared, 4, 4, /*isWrite=*/1);
      if (turn == 0 && hasBarrier)
        thread.wait = Wait::Barrier;
      else
        thread.access(kShared, 4, 4, /*isWrite=*/0);
    };
  };
  launch(pass(true), 64, 4);
  EXPECT_EQ(finish(), "");
  launch(pass(false), 64, 4);
  EXPECT_THAT(finish(), HasSubstr("no barrier between them"));
}

TEST_F(SimulatedDriver, CatchesTwoBlocksThatWriteOneWord) {
  launch([&](SimulatedThread &thread,
             int) { thread.access(block, 4, 4, /*isWrite=*/1); },
         1, 0, 2);
  EXPECT_THAT(finish(), HasSubstr("device memory with no barrier"));
}

TEST_F(SimulatedDriver, CatchesABarrierThatAWarpSkips) {
  launch(
      [](SimulatedThread &thread, int turn) {
        if (turn == 0 && thread.threadId < kWarpSize)
          thread.wait = Wait::Barrier;
      },
      64);
  EXPECT_THAT(finish(), HasSubstr("the same barrier"));
}

TEST_F(SimulatedDriver, CatchesAShuffleThatALaneSkips) {
  launch(
      [](SimulatedThread &thread, int turn) {
        thread.mask = UINT32_MAX;
        if (turn == 0 && thread.threadId != 5)
          thread.wait = Wait::Shuffle;
      },
      kWarpSize);
  EXPECT_THAT(finish(), HasSubstr("not every lane"));
}

TEST_F(SimulatedDriver, ReportsLeaks) {
  BlasHandle handle = nullptr;
  ASSERT_EQ(sim::getBlas().create(&handle), kBlasSuccess);
  capture([] {});
  driver.releaseContext(0);
  EXPECT_EQ(sim::takeLeaks(),
            "leaked 16 bytes of device memory. leaked 1 pinned blocks. "
            "leaked 1 streams. leaked 1 graphs. leaked 1 cuBLASLt handles. ");
}

TEST_F(SimulatedDriver, RunsCapturedWorkOnlyInAGraphAndEachTime) {
  GraphExec graph = capture([&] {
    driver.copyToDevice(block, pinned, 4, stream);
    driver.copyToHost(pinned + 1, block, 4, stream);
  });
  pinned[0] = 2;
  EXPECT_EQ(finish(), "");
  EXPECT_EQ(pinned[1], 1);
  for (float value : {3.0F, 4.0F}) {
    pinned[0] = value;
    EXPECT_EQ(driver.launchGraph(graph, stream), kSuccess);
    EXPECT_TRUE(std::isnan(pinned[1]));
    EXPECT_EQ(finish(), "");
    EXPECT_EQ(pinned[1], value);
  }
  EXPECT_EQ(driver.destroyGraphExec(graph), kSuccess);
  EXPECT_EQ(driver.launchGraph(graph, stream), kInvalidValue);
}

TEST_F(SimulatedDriver, VoidsACaptureAsAnH100Does) {
  const std::array allowed = {kSuccess, kSuccess, kSuccess},
                   voided = {kCaptureUnsupported, kCaptureInvalidated,
                             kCaptureInvalidated};
  for (CaptureMode mode : {kThreadLocalCapture, kRelaxedCapture}) {
    auto attempt = [&](auto call) { return tryInCapture(mode, call); };
    const auto &unlessRelaxed = mode == kRelaxedCapture ? allowed : voided;
    Address other = 0;
    void *bytes = nullptr;
    EXPECT_EQ(attempt([&] { return driver.fill(block, 0, 4, stream); }),
              allowed);
    EXPECT_EQ(attempt([&] { return driver.synchronize(stream); }), voided);
    EXPECT_EQ(attempt([&] { return driver.allocate(&other, 4); }),
              unlessRelaxed);
    EXPECT_EQ(attempt([&] { return driver.free(other); }), unlessRelaxed);
    EXPECT_EQ(attempt([&] { return driver.allocatePinned(&bytes, 4, 0); }),
              unlessRelaxed);
  }
  EXPECT_EQ(touch(block, /*isWrite=*/true), "");
}

TEST_F(SimulatedDriver, CatchesAGraphThatCopiesFreedMemory) {
  GraphExec graph =
      capture([&] { driver.copyToHost(pinned, block, 4, stream); });
  EXPECT_EQ(driver.freePinned(pinned), kSuccess);
  EXPECT_EQ(driver.launchGraph(graph, stream), kIllegalAddress);
  EXPECT_THAT(finish(), HasSubstr("memory that has been freed"));
}

TEST_F(SimulatedDriver, CatchesAGraphWhoseKernelUsesFreedMemory) {
  GraphExec graph = capture([&] {
    launch([&](SimulatedThread &thread,
               int) { thread.access(block, 4, 4, /*isWrite=*/1); },
           1);
  });
  EXPECT_EQ(driver.free(block), kSuccess);
  EXPECT_EQ(driver.launchGraph(graph, stream), kSuccess);
  EXPECT_THAT(finish(), HasSubstr("outside every device allocation"));
}

TEST_F(SimulatedDriver, ChecksCallsOfCublasLt) {
  const Blas &blas = sim::getBlas();
  Address input = 0, workspace = 0;
  ASSERT_EQ(driver.allocate(&input, 16), kSuccess);
  ASSERT_EQ(driver.allocate(&workspace, 1024), kSuccess);
  ASSERT_EQ(driver.copyToDevice(input, pinned, 16, stream), kSuccess);
  BlasHandle handle = nullptr;
  BlasOperation operation = nullptr;
  BlasMatrix square = nullptr, overlapping = nullptr;
  BlasPreference preference = nullptr;
  blas.createOperation(&operation, kCompute32, kBlasF32);
  blas.createMatrix(&square, kBlasF32, 2, 2, 2);
  blas.createMatrix(&overlapping, kBlasF32, 2, 2, 1);
  blas.createPreference(&preference);
  uint64_t bytes = 1024;
  EXPECT_EQ(blas.setPreference(preference, kMaxWorkspaceBytes, &bytes, 4),
            kBlasInvalidValue);
  blas.setPreference(preference, kMaxWorkspaceBytes, &bytes, sizeof bytes);

  BlasHeuristic found{};
  auto choose = [&](BlasMatrix a) {
    int count = 0;
    return blas.getHeuristic(handle, operation, a, square, square, square,
                             preference, 1, &found, &count);
  };
  auto multiply = [&](Address matrix, size_t workspaceBytes) {
    float one = 1, zero = 0;
    auto *source = std::bit_cast<void *>(matrix),
         *target = std::bit_cast<void *>(block);
    return blas.multiply(handle, operation, &one, source, square, source,
                         square, &zero, target, square, target, square,
                         &found.algorithm, std::bit_cast<void *>(workspace),
                         workspaceBytes, stream);
  };
  EXPECT_EQ(choose(square), kBlasNotInitialized);
  ASSERT_EQ(blas.create(&handle), kBlasSuccess);
  EXPECT_EQ(multiply(input, bytes), kBlasInvalidValue) << "it has no algorithm";
  EXPECT_EQ(choose(overlapping), kBlasInvalidValue);
  EXPECT_EQ(choose(square), kBlasSuccess);
  EXPECT_EQ(multiply(input, bytes - 1), kBlasInvalidValue);
  EXPECT_EQ(multiply(input + 16, bytes), kBlasInvalidValue);
  EXPECT_EQ(multiply(input, bytes), kBlasSuccess);
  EXPECT_EQ(finish(), "");
  EXPECT_EQ(multiply(input + 256, bytes), kBlasSuccess);
  EXPECT_THAT(finish(), HasSubstr("outside every device allocation"));

  blas.destroyOperation(operation);
  blas.destroyMatrix(square);
  blas.destroyMatrix(overlapping);
  blas.destroyPreference(preference);
}
