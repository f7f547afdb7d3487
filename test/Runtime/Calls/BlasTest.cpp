// Matmuls through cuBLASLt, and the choice between it and the kernel.

#include "Cuda/SystemBlas.h"
#include "GpuPrograms.h"

#include <filesystem>
#include <unistd.h>

using namespace dv::rt;
using namespace dv::rt::test;

namespace {

/// Its kernel writes nothing, so a call that falls back is counted and no more.
class Library : public GpuTest {
protected:
  /// Small integers, whose sums are exact in every type.
  static Tensor makeNumbers(DType dtype, const Shape &shape) {
    Shape values(countElements(shape));
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<int64_t>(i * i % 7) - 3;
    return Tensor::fromIntegers(dtype, shape, values);
  }

  Program build() const {
    Program program = makeGpuProgram();
    program.allowsTf32 = allowsTf32;
    program.images[0].hasTensorCores = hasTensorCores;
    program.constants = {makeNumbers(operandType, lhs),
                         makeNumbers(operandType, rhs),
                         makeNumbers(resultType, bias)};
    program.globals = {};
    EntryBuilder f(program, "f");
    Instruction op{.opcode = Opcode::LibraryCall,
                   .builtin = "matmul",
                   .attributes = {{"lhs", int64_t{0}},
                                  {"rhs", int64_t{1}},
                                  {"transpose_lhs", int64_t{transposeLhs}},
                                  {"transpose_rhs", int64_t{transposeRhs}}},
                   .resultTypes = {{resultType, result}}};
    for (int64_t i = 0; i < 3; ++i)
      op.tensors.push_back(
          upload(f, f.add({.opcode = Opcode::Constant, .immediate = i})));
    if (!bias.empty())
      op.attributes["bias"] = biasPosition;
    Kernel kernel = makeKernel("idle");
    kernel.variants.push_back({"idle", {1, 0, 32, 32}, {}, 0, true});
    program.kernels = {kernel};
    uint32_t product = f.add(op);
    // Reading what the kernel has not written would be a fault.
    EntryBuilder unread = f;
    f.finish({download(f, product)});
    unread.finish({});
    program.entries[1].name = "unread";
    return program;
  }

  bool usesLibrary() const {
    Instance instance(build());
    call(instance, "unread");
    EXPECT_EQ(getCounts(instance).launches, 1);
    return getCounts(instance).libraryCalls == 1;
  }

  /// By the definition.
  Shape multiply() const {
    Shape a = makeNumbers(DType::I64, lhs).toIntegers(),
          b = makeNumbers(DType::I64, rhs).toIntegers(),
          c = makeNumbers(DType::I64, bias).toIntegers();
    int64_t m = result[result.size() - 2], n = result.back();
    int64_t k = lhs[lhs.size() - (transposeLhs ? 2 : 1)];
    Shape sums(countElements(result));
    for (int64_t at = 0; at < std::ssize(sums); ++at) {
      int64_t batch = at / (m * n), row = at / n % m, column = at % n;
      sums[at] = bias.empty() ? 0 : c[column];
      for (int64_t i = 0; i < k; ++i) {
        int64_t left = transposeLhs ? i * m + row : row * k + i;
        int64_t right = transposeRhs ? column * k + i : i * n + column;
        sums[at] += a[(batch * m * k + left) % a.size()] *
                    b[(batch * k * n + right) % b.size()];
      }
    }
    return sums;
  }

  /// Issued, captured, and from the graph.
  void expectRight() const {
    Instance instance(build());
    for (int i = 0; i < 3; ++i)
      EXPECT_EQ(call(instance, "f"), multiply());
    EXPECT_EQ(getCounts(instance).graphLaunches, 2);
  }

  DType operandType = DType::F32, resultType = DType::F32;
  Shape lhs = {3, 5}, rhs = {5, 4}, bias = {1, 4}, result = {3, 4};
  int64_t biasPosition = 2;
  bool transposeLhs = false, transposeRhs = false;
  bool allowsTf32 = false, hasTensorCores = false;
};

} // namespace

TEST_F(Library, MultipliesInEachType) {
  using enum DType;
  for (auto types : {std::pair{F64, F64},
                     {F32, F32},
                     {F16, F16},
                     {F16, F32},
                     {BF16, BF16},
                     {BF16, F32}}) {
    std::tie(operandType, resultType) = types;
    expectRight();
  }
  for (auto types :
       {std::pair{I32, I32}, {F32, F16}, {F16, BF16}, {F32, F64}}) {
    std::tie(operandType, resultType) = types;
    EXPECT_FALSE(usesLibrary());
  }
}

TEST_F(Library, MultipliesTransposesAndBatches) {
  result = {2, 3, 4};
  for (int choices = 0; choices < 32; ++choices) {
    SCOPED_TRACE(choices);
    transposeLhs = choices & 1;
    transposeRhs = choices & 2;
    lhs = transposeLhs ? Shape{5, 3} : Shape{3, 5};
    rhs = transposeRhs ? Shape{4, 5} : Shape{5, 4};
    lhs.insert(lhs.begin(), choices & 4 ? 2 : 1);
    rhs.insert(rhs.begin(), choices & 8 ? 2 : 1);
    bias = choices & 16 ? Shape{4} : Shape{};
    expectRight();
  }
}

TEST_F(Library, TakesOnlyARowAsItsBias) {
  for (const Shape &shape : {Shape{4, 1}, Shape{3, 4}, Shape{1}}) {
    bias = shape;
    EXPECT_FALSE(usesLibrary());
  }
  biasPosition = 3;
  EXPECT_THAT(catchError([&] { usesLibrary(); }), HasSubstr("wrong inputs"));
}

TEST_F(Library, YieldsToTensorCoresUnlessItIsAhead) {
  hasTensorCores = true;
  for (int64_t rows : {1023, 1024}) {
    lhs[0] = result[0] = rows;
    operandType = DType::F32;
    allowsTf32 = false;
    EXPECT_FALSE(usesLibrary());
    allowsTf32 = true;
    EXPECT_EQ(usesLibrary(), rows == 1024);
    allowsTf32 = false;
    operandType = DType::BF16;
    EXPECT_EQ(usesLibrary(), rows == 1024);
  }
}

TEST_F(Library, MayRefuse) {
  for (auto refusal : {cuda::kBlasNotSupported, cuda::kBlasOutOfMemory,
                       cuda::kBlasWrongChip}) {
    hardware.blasStatus = refusal;
    EXPECT_FALSE(usesLibrary());
  }
}

TEST_F(Library, IsMissedOnceAndOnlyIfItIsWanted) {
  hardware.hasBlas = false;
  auto getWarnings = [&] {
    testing::internal::CaptureStderr();
    Instance instance(build());
    call(instance, "unread");
    call(instance, "unread");
    return testing::internal::GetCapturedStderr();
  };
  std::string warnings = getWarnings();
  EXPECT_THAT(warnings, HasSubstr("cuBLASLt is not installed"));
  EXPECT_EQ(std::ranges::count(warnings, '\n'), 1);
  hasTensorCores = true;
  EXPECT_EQ(getWarnings(), "");
}

TEST_F(Library, IsGivenUpAfterACallFails) {
  static cuda::Blas failing = cuda::sim::getBlas();
  failing.multiply = [](auto...) { return cuda::kBlasExecutionFailed; };
  driver.findBlas = []() -> const cuda::Blas * { return &failing; };
  Instance instance(build());
  EXPECT_THAT(catchError([&] { call(instance, "unread"); }),
              HasSubstr("cuBLASLt failed with status 13"));
  EXPECT_EQ(count(instance, [&] { call(instance, "unread"); }).libraryCalls, 0);
}

TEST(SystemBlas, IsLookedForInPipsFoldersAndTheToolkits) {
  namespace fs = std::filesystem;
  fs::path root = join(testing::TempDir(), "dv-blas-", getpid());
  std::vector<std::string> files;
  for (const char *folder :
       {"env/lib/python3.12/site-packages/nvidia/cu99/lib",
        "env/lib/python3.12/site-packages/nvidia/cublas/lib",
        "toolkit/lib64"}) {
    fs::create_directories(root / folder);
    files.push_back(root / folder / "libcublasLt.so.99");
    std::ofstream(files.back()) << "not a library";
  }
  // The child's environment is its own.
  auto search = [&] {
    setenv("VIRTUAL_ENV", (root / "env").c_str(), 1);
    setenv("CUDA_HOME", (root / "toolkit").c_str(), 1);
    std::_Exit(cuda::findBlasFiles(99) == files ? 0 : 1);
  };
  EXPECT_EXIT(search(), testing::ExitedWithCode(0), "");
  fs::remove_all(root);
}

TEST(SystemBlas, HasEveryFunction) {
  constexpr int kRelease = 13;
  if (cuda::findBlasFiles(kRelease).empty())
    GTEST_SKIP() << "cuBLASLt is not installed";
  EXPECT_TRUE(cuda::loadBlas(1000 * kRelease));
}
