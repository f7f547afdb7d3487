// Slots, several results, variants, destinations, and what a call allocates.

#include "Allocations.h"
#include "Programs.h"

using namespace dv::rt;
using namespace dv::rt::test;

static constexpr uint32_t kX = EntryBuilder::kInput;

TEST(Launch, HasSeveralResults) {
  Program program = makeProgram();
  EntryBuilder f(program, "f");
  uint32_t first = f.launch({"twoResults"}, {kX}, {-1, 0},
                            {getVectorType(), {DType::I8, {kDynamic}}});
  f.finish({first, first + 1});
  Instance instance(program);
  auto outputs = instance.run(instance.getEntry("f"), {makeVector({1, 258})});
  EXPECT_THAT(outputs[0].toIntegers(), ElementsAre(2, 516));
  EXPECT_THAT(outputs[1].toIntegers(), ElementsAre(1, 2));
}

TEST(Launch, TakesTheFirstVariantWhoseGuardHolds) {
  Program program = makeProgram();
  EntryBuilder f(program, "f");
  f.finish({f.launch({.variants = {{"negate", {}, {1, 3}, 4}, {"increment"}}},
                     {kX})});
  // An address to the fourth power is far beyond 64 bits.
  EntryBuilder vast(program, "vast");
  vast.finish({vast.launch(
      {.variants = {{"negate", {}, {0, 0, 0, 0}, INT64_MAX - 1}}}, {kX})});
  Instance instance(program);
  EXPECT_THAT(call(instance, "f", {1, 2}), ElementsAre(-1, -2));
  EXPECT_THAT(call(instance, "f", {1, 2, 3}), ElementsAre(2, 3, 4));
  EXPECT_THAT(catchError([&] { call(instance, "vast", {1}); }),
              HasSubstr("no variant"));
}

TEST(Launch, TakesTheFirstImageThatTheProcessorCanRun) {
  Program program = makeProgram();
  addReadAndBump(program);
  program.images.insert(program.images.begin(), {"+future", "not code"});
  Instance instance(program);
  call(instance, "bump");
  EXPECT_THAT(call(instance, "read"), ElementsAre(1, 1, 1, 1));
  program.images.pop_back();
  EXPECT_THAT(catchError([&] { Instance refused(program); }),
              HasSubstr("future, which this processor lacks"));
}

TEST(Launch, OfALibraryRoutineFallsBackToItsKernel) {
  Program program = makeProgram();
  EntryBuilder f(program, "f");
  uint32_t result = f.launch({"negate"}, {kX});
  f.getLast().opcode = Opcode::LibraryCall;
  f.getLast().builtin = "matmul";
  f.getLast().attributes = {{"lhs", int64_t{0}}, {"rhs", int64_t{0}}};
  f.finish({result});
  Instance instance(program);
  EXPECT_THAT(call(instance, "f", {3}), ElementsAre(-3));
}

TEST(Arena, KeepsAddressesForExtentsThatItHasSeen) {
  Program program = makeProgram();
  EntryBuilder f(program, "f");
  f.finish({f.launch({"locate"}, {f.launch({"negate"}, {kX}, {0})})});
  Instance instance(program);
  int64_t address = call(instance, "f", Shape(1000))[0];
  // The pool would give the smaller tensor a block of another class.
  EXPECT_EQ(call(instance, "f", Shape(3))[0], address);
  EXPECT_EQ(call(instance, "f", Shape(1000))[0], address);
}

TEST(Arena, ReplacesASlotThatIsStillHeld) {
  Program program = makeProgram();
  EntryBuilder f(program, "f");
  uint32_t first = f.launch({"negate"}, {kX}, {0});
  f.finish({first, f.launch({"increment"}, {kX}, {0})});
  Instance instance(program);
  auto kept = instance.run(instance.getEntry("f"), {makeVector({5})});
  EXPECT_THAT(call(instance, "f", {7}), ElementsAre(-7));
  EXPECT_THAT(kept[0].toIntegers(), ElementsAre(-5));
  EXPECT_THAT(kept[1].toIntegers(), ElementsAre(6));
}

TEST(Arena, DoesNotKeepMuchOfTheBudget) {
  Program program = makeProgram();
  for (int32_t slot : {0, 1}) {
    EntryBuilder f(program, join("slot", slot));
    f.launch({"negate"}, {kX}, {slot});
    f.finish({});
  }
  Instance instance(program, {.maxBytes = 10'000});
  for (const char *entry : {"slot0", "slot1"})
    EXPECT_EQ(catchError([&] { call(instance, entry, Shape(1000)); }), "");
}

/// "count" adds one to the variable at each position in its input, and "where"
/// gives the variable's address.
static Program makeCounter(const std::vector<std::string> &faults) {
  Program program = makeProgram();
  addReadAndBump(program);
  EntryBuilder count(program, "count");
  uint32_t counts = count.launch({.name = "count", .destination = 0},
                                 {count.load(), kX}, {0});
  count.getLast().faults = faults;
  count.store(counts);
  count.finish({});
  EntryBuilder where(program, "where");
  where.finish({where.launch({"locate"}, {where.load()})});
  return program;
}

TEST(Destination, UpdatesAVariableInPlaceUnlessItIsShared) {
  Program program = makeCounter({});
  Instance instance(program);
  call(instance, "count", {1});
  EXPECT_THAT(program.constants[0].toIntegers(), ElementsAre(0, 0, 0, 0));
  Shape address = call(instance, "where");
  call(instance, "count", {1, 3});
  EXPECT_EQ(call(instance, "where"), address);

  auto kept = instance.run(instance.getEntry("read"), {makeVector({})});
  call(instance, "count", {0});
  EXPECT_THAT(kept[0].toIntegers(), ElementsAre(0, 2, 0, 1));
  EXPECT_THAT(call(instance, "read"), ElementsAre(1, 2, 0, 1));
}

TEST(Destination, LeavesAVariableAloneIfTheKernelFaults) {
  Instance instance(makeCounter({"a bad position"}));
  call(instance, "count", {2});
  EXPECT_EQ(catchError([&] { call(instance, "count", {1, 9}); }),
            "a bad position");
  EXPECT_THAT(call(instance, "read"), ElementsAre(0, 0, 1, 0));
}

TEST(Destination, ReusesOnlyAnInputThatNothingElseHolds) {
  Program program = makeProgram();
  EntryBuilder f(program, "f");
  uint32_t zeros = f.add({.opcode = Opcode::Constant});
  f.finish({f.launch({.name = "count", .destination = 0}, {kX, zeros})});
  Instance instance(program);
  std::vector<Tensor> inputs = {makeVector({1, 1})}, outputs;
  instance.run(instance.getEntry("f"), inputs, outputs);
  EXPECT_THAT(outputs[0].toIntegers(), ElementsAre(5, 1));
  EXPECT_THAT(inputs[0].toIntegers(), ElementsAre(1, 1));

  const char *address = inputs[0].getBytes();
  outputs = instance.run(instance.getEntry("f"), std::move(inputs));
  EXPECT_THAT(outputs[0].toIntegers(), ElementsAre(5, 1));
  EXPECT_EQ(static_cast<void *>(outputs[0].getBytes()), address);
}

TEST(Scratch, IsPrivateToACall) {
  Program program = makeProgram();
  program.globals[0] = {.name = "v", .kind = Global::Kind::Scratch};
  addReadAndBump(program);
  EntryBuilder f(program, "f");
  f.store(kX);
  f.finish({f.load()});
  Instance instance(program);
  EXPECT_FALSE(instance.getEntry("f").writesState);
  EXPECT_THAT(call(instance, "f", {3}), ElementsAre(3));
  EXPECT_THAT(catchError([&] { call(instance, "read"); }),
              HasSubstr("no value yet"));
}

TEST(SteadyState, AllocatesNothing) {
  if (!countsAllocations())
    GTEST_SKIP() << "the sanitizer has its own allocator";
  for (int32_t slot : {-1, 0}) {
    Program program = makeProgram();
    EntryBuilder f(program, "f");
    f.store(f.launch({"increment"}, {f.load()}, {slot}));
    uint32_t negated =
        f.launch({.name = "negate", .cost = 1 << 16}, {kX}, {slot});
    uint32_t extent = f.add({.opcode = Opcode::Dim, .tensors = {negated}});
    uint32_t packed = f.add({.opcode = Opcode::Call,
                             .builtin = "core.pack",
                             .indices = {extent},
                             .resultTypes = {{DType::I32, {1}}}});
    f.finish({packed, f.add({.opcode = Opcode::Call,
                             .builtin = "core.reshape",
                             .tensors = {negated},
                             .indices = {extent},
                             .resultTypes = {{DType::I64, {1, kDynamic}}}})});
    Instance instance(program, {.threads = 2});
    std::vector<Tensor> small = {makeVector({1})},
                        large = {makeVector(Shape(50'000, 2))}, outputs;
    auto callBoth = [&] {
      instance.run(instance.getEntries()[0], small, outputs);
      instance.run(instance.getEntries()[0], large, outputs);
    };
    int64_t cold = countAllocations();
    callBoth();
    callBoth();
    int64_t warm = countAllocations();
    for (int i = 0; i < 20; ++i)
      callBoth();
    EXPECT_EQ(countAllocations() - warm, 0) << slot;
    EXPECT_GT(warm, cold);
    EXPECT_THAT(outputs[0].toIntegers(), ElementsAre(50'000));
    EXPECT_EQ(outputs[1].toIntegers(), Shape(50'000, -2));
  }
}
