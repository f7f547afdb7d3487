// What a .dvm file keeps, and what happens to a loaded one that is overwritten.

#include "Programs.h"

#include <cmath>
#include <filesystem>
#include <sys/wait.h>
#include <unistd.h>

using namespace dv::rt;
using namespace dv::rt::test;

namespace {

class ProgramFile : public testing::Test {
protected:
  void TearDown() override { std::filesystem::remove(path); }

  static std::string encode(const Program &program) {
    std::string bytes;
    writeProgram(program, [&](std::string_view piece) { bytes += piece; });
    return bytes;
  }
  /// In place, as `cp` does.
  void write(const Program &program) const {
    std::ofstream(path, std::ios::binary) << encode(program);
  }
  /// Its "read" gives many pages of `value`.
  static Program makeFilled(int64_t value) {
    Program program = makeProgram();
    program.constants[0] = makeVector(Shape(kElements, value));
    addReadAndBump(program);
    return program;
  }
  bool isMapped() const {
    std::ostringstream maps;
    maps << std::ifstream("/proc/self/maps").rdbuf();
    return maps.str().find(path) != std::string::npos;
  }

  static constexpr int64_t kElements = 100'000;
  std::string path = join(testing::TempDir(), "dv-test-", getpid(), ".dvm");
};

} // namespace

TEST_F(ProgramFile, KeepsEveryField) {
  Program program = makeProgram();
  program.constants.push_back(
      Tensor::fromStrings({3}, {"", std::string("a\0b", 3), "c"}));
  program.globals.push_back({.name = "s", .kind = Global::Kind::Scratch});
  EntryBuilder f(program, "f");
  uint32_t result = f.launch(
      {"k", 7, 9, 0, {{"a", {32, 16, 2, 3}, {1, 3}, 5}, {"b"}}}, {0}, {1});
  f.getLast().attributes = {{"zero", -0.0},
                            {"texts", std::vector<std::string>{"", "x"}},
                            {"none", Shape()}};
  f.finish({result});
  program.kernels[0].variants.push_back({"c", {}, {}, 0, true, 4});
  program.kernels[0].product = {{2, {1}}, {3}, {4, {1, 3}}, {0}};
  program.images[0].hasTensorCores = true;
  Function &written = program.entries[0];
  written.writesState = written.hasIndependentRows = true;
  written.method = "predict";
  written.inputs[0] = {"x", getVectorType(), makeVector({4}), "x:0", Shape()};
  write(program);

  Program read = readProgram(path);
  EXPECT_EQ(encode(read), encode(program));
  EXPECT_THAT(read.constants[1].strings()[1], std::string("a\0b", 3));
  EXPECT_EQ(read.globals[0].type->shape, Shape{4});
  EXPECT_TRUE(!read.globals[1].type &&
              read.globals[1].kind == Global::Kind::Scratch);
  const Kernel &kernel = read.kernels[0];
  EXPECT_EQ(std::tie(kernel.cost, kernel.multiplyAdds, kernel.destination),
            std::tuple(7, 9, 0));
  EXPECT_THAT(kernel.variants[0].guardWords, ElementsAre(1, 3));
  EXPECT_EQ(kernel.variants[0].guardLimit, 5);
  EXPECT_TRUE(kernel.variants[2].usesTensorCores &&
              read.images[0].hasTensorCores);
  EXPECT_EQ(kernel.variants[2].splits, 4);
  const auto &[batches, rows, columns, depthBytes] = kernel.product;
  EXPECT_EQ(
      std::tie(batches.factor, rows.factor, columns.factor, depthBytes.factor),
      std::tuple(2, 3, 4, 0));
  EXPECT_THAT(columns.words, ElementsAre(1, 3));
  const Function &entry = read.entries[0];
  EXPECT_TRUE(entry.writesState && entry.hasIndependentRows &&
              entry.slotCount == 2);
  EXPECT_EQ(entry.method + entry.inputs[0].tensorName, "predictx:0");
  EXPECT_EQ(entry.inputs[0].declaredShape, Shape());
  EXPECT_EQ(entry.outputs[0].declaredShape, std::nullopt);
  EXPECT_THAT(entry.inputs[0].defaultValue->toIntegers(), ElementsAre(4));
  const Instruction &launch = entry.body.instructions.back();
  EXPECT_THAT(launch.slots, ElementsAre(1));
  EXPECT_EQ(launch.attributes, written.body.instructions.back().attributes);
  EXPECT_TRUE(std::signbit(std::get<double>(launch.attributes.at("zero"))));
}

TEST_F(ProgramFile, NestsDeeplyButNotWithoutEnd) {
  auto nest = [&](int depth) {
    Program program{.entries = {{.name = "f"}}};
    Block *block = &program.entries[0].body;
    for (int level = 1; level < depth; ++level)
      block =
          &block->instructions.emplace_back(Opcode::If).blocks.emplace_back();
    write(program);
    return catchError([&] { readProgram(path); });
  };
  EXPECT_EQ(nest(1000), "");
  EXPECT_THAT(nest(1100), HasSubstr("nests too deeply"));
}

TEST_F(ProgramFile, MayBeOverwrittenOrTruncatedWhileLoaded) {
  write(makeFilled(1));
  Instance first(readProgram(path));
  write(makeFilled(2));
  Instance second(readProgram(path));
  std::filesystem::resize_file(path, 0);
  EXPECT_FALSE(isMapped());
  EXPECT_EQ(call(first, "read"), Shape(kElements, 1));
  EXPECT_EQ(call(second, "read"), Shape(kElements, 2));
}

TEST_F(ProgramFile, IsCopiedIfItIsOpenForWriting) {
  write(makeFilled(1));
  std::fstream writer(path, std::ios::in | std::ios::out | std::ios::binary);
  Instance instance(readProgram(path));
  writer << encode(makeFilled(2)) << std::flush;
  EXPECT_EQ(call(instance, "read"), Shape(kElements, 1));
}

TEST_F(ProgramFile, ServesAForkedChild) {
  write(makeFilled(1));
  auto instance =
      std::make_unique<Instance>(readProgram(path), Resources{.threads = 2});
  pid_t child = fork();
  if (child == 0) {
    write(makeFilled(2));
    bool isRight = call(*instance, "read") == Shape(kElements, 1);
    instance.reset();
    _exit(isRight ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(call(*instance, "read"), Shape(kElements, 1));
}
