// Calls from several threads, with deadlines and cancellation.

#include "Programs.h"

#include <future>
#include <thread>

using namespace dv::rt;
using namespace dv::rt::test;

namespace {

/// A call that stays inside a kernel until it is let through.
class HeldCall {
public:
  HeldCall(Instance &instance, std::string_view entry, CallOptions options = {})
      : error(std::async(std::launch::async, [=, this, &instance] {
          return catchError([&] {
            instance.run(instance.getEntry(entry),
                         {Tensor::borrow(DType::I64, {2}, gate.data())},
                         options);
          });
        })) {
    while (gate[0] == 0)
      std::this_thread::yield();
  }
  HeldCall(const HeldCall &) = delete;
  HeldCall &operator=(const HeldCall &) = delete;
  ~HeldCall() { gate[1] = 1; }

  /// Gives its error, if it has one.
  std::string letThrough() {
    gate[1] = 1;
    return error.get();
  }

private:
  std::array<std::atomic<int64_t>, 2> gate{};
  std::future<std::string> error;
};

class Calls : public testing::Test {
protected:
  static Program build() {
    Program program = makeProgram();
    addReadAndBump(program);
    auto wait = [](EntryBuilder &f) {
      f.launch({"waitAtGate"}, {EntryBuilder::kInput});
    };
    auto bump = [](EntryBuilder &f) {
      f.store(f.launch({"increment"}, {f.load()}));
    };

    EntryBuilder reader(program, "wait, read");
    wait(reader);
    reader.finish({reader.launch({"negate"}, {reader.load()})});
    EntryBuilder late(program, "wait, bump");
    wait(late);
    bump(late);
    late.finish({});
    EntryBuilder twice(program, "bump, wait, bump");
    bump(twice);
    wait(twice);
    bump(twice);
    twice.finish({});

    EntryBuilder endless(program, "bump, loop");
    bump(endless);
    uint32_t one = endless.add({.opcode = Opcode::Integer, .immediate = 1});
    endless.add({.opcode = Opcode::While, .blocks = {{.yields = {one}}, {}}},
                0);
    endless.finish({});

    EntryBuilder wide(program, "wide");
    wide.finish({wide.launch({.name = "negate", .cost = 1 << 16},
                             {EntryBuilder::kInput}, {0})});
    return program;
  }

  static CallOptions after(double seconds) {
    CallOptions options;
    options.setTimeout(seconds);
    return options;
  }
  std::string tryCall(std::string_view entry, const CallOptions &options) {
    return catchError([&] { call(instance, entry, {}, options); });
  }
  /// Returns once a writer is waiting, which a new reader must queue behind.
  void awaitQueuedWriter() {
    while (tryCall("read", after(0.05)).empty())
      std::this_thread::yield();
  }

  Instance instance{build(), {.threads = 4}};
  std::stop_source source;
  CallOptions cancellable{.cancellation = source.get_token()};
};

} // namespace

TEST_F(Calls, AReaderFinishesWhileAnotherIsRunning) {
  HeldCall held(instance, "wait, read");
  EXPECT_THAT(call(instance, "read"), ElementsAre(0, 0, 0, 0));
  EXPECT_EQ(call(instance, "wide", Shape(100, 1)), Shape(100, -1));
  EXPECT_EQ(held.letThrough(), "");
}

TEST_F(Calls, AWriterRunsAlone) {
  HeldCall reader(instance, "wait, read");
  EXPECT_THAT(tryCall("bump", after(0.01)), HasSubstr("deadline"));
  reader.letThrough();
  HeldCall writer(instance, "wait, bump");
  EXPECT_THAT(tryCall("read", after(0.01)), HasSubstr("deadline"));
  EXPECT_THAT(tryCall("bump", after(0.01)), HasSubstr("deadline"));
  writer.letThrough();
  EXPECT_THAT(call(instance, "read"), ElementsAre(1, 1, 1, 1));
}

TEST_F(Calls, ReadersDoNotOvertakeAWaitingWriter) {
  HeldCall held(instance, "wait, read");
  std::jthread writer([&] { call(instance, "bump"); });
  awaitQueuedWriter();
  auto later =
      std::async(std::launch::async, [&] { return call(instance, "read"); });
  held.letThrough();
  EXPECT_THAT(later.get(), ElementsAre(1, 1, 1, 1));
}

TEST_F(Calls, CancellingAWaitingWriterLetsReadersOn) {
  HeldCall held(instance, "wait, read");
  auto writer = std::async(std::launch::async,
                           [&] { return tryCall("bump", cancellable); });
  awaitQueuedWriter();
  auto later =
      std::async(std::launch::async, [&] { return call(instance, "read"); });
  source.request_stop();
  EXPECT_EQ(writer.get(), "the call was cancelled");
  EXPECT_THAT(later.get(), ElementsAre(0, 0, 0, 0));
}

TEST_F(Calls, AreCancelledBetweenStepsBeforeAWrite) {
  HeldCall held(instance, "wait, bump", cancellable);
  source.request_stop();
  EXPECT_EQ(held.letThrough(), "the call was cancelled");
  EXPECT_THAT(call(instance, "read"), ElementsAre(0, 0, 0, 0));
}

TEST_F(Calls, FinishAnUpdateThatTheyHaveBegun) {
  HeldCall held(instance, "bump, wait, bump", cancellable);
  source.request_stop();
  EXPECT_EQ(held.letThrough(), "");
  EXPECT_THAT(call(instance, "read"), ElementsAre(2, 2, 2, 2));
}

TEST_F(Calls, LeaveALoopEvenAfterAWrite) {
  EXPECT_THROW(call(instance, "bump, loop", {}, after(0.05)), Interrupted);
  EXPECT_EQ(tryCall("read", {}), "");
}

TEST_F(Calls, RefuseAnotherModelsEntry) {
  Instance other(build());
  EXPECT_THAT(catchError([&] {
                instance.run(other.getEntry("read"), {makeVector({})});
              }),
              HasSubstr("another loaded model"));
}

TEST_F(Calls, MixedReadersAndWritersStayRight) {
  constexpr int64_t kRounds = 300, kThreads = 3;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int64_t self = 0; self < kThreads; ++self)
    threads.emplace_back([&, self] {
      for (int64_t round = 1, seen = 0; round <= kRounds; ++round) {
        call(instance, "bump");
        Shape value = call(instance, "read");
        EXPECT_EQ(value, Shape(4, value[0]));
        EXPECT_GT(value[0], seen);
        seen = value[0];
        EXPECT_EQ(call(instance, "wide", Shape(round, self)),
                  Shape(round, -self));
      }
    });
  threads.clear();
  EXPECT_EQ(call(instance, "read"), Shape(4, kRounds * kThreads));
}
