// The simulator's matrix instructions, against the registers that an H100 held
// before and after each.

#include "Simulator/Matrices.h"

#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <bit>
#include <gmock/gmock.h>

using namespace dv::rt;
using Request = SimulatedThread::Request;

static std::vector<uint64_t> readRecorded(llvm::StringRef instruction,
                                          llvm::StringRef side) {
  auto file =
      llvm::MemoryBuffer::getFile(DV_TEST_DATA "/h100_instructions.json");
  llvm::json::Value all = cantFail(llvm::json::parse((*file)->getBuffer()));
  std::vector<uint64_t> words;
  llvm::json::Path::Root root;
  fromJSON(*all.getAsObject()->getObject(instruction)->get(side), words, root);
  return words;
}

static cuda::sim::WarpOperands splitByLane(std::vector<uint64_t> &words) {
  cuda::sim::WarpOperands lanes;
  for (size_t lane = 0; lane < kWarpSize; ++lane)
    lanes[lane] = &words[lane * words.size() / kWarpSize];
  return lanes;
}

TEST(Matrices, ProductsAreTheRecordedOnes) {
  auto toFloat = [](uint64_t word) {
    return std::bit_cast<float>(static_cast<uint32_t>(word));
  };
  for (auto [name, request] :
       {std::pair("mma.m16n8k8.tf32", Request::MultiplyTf32),
        std::pair("mma.m16n8k16.f16", Request::MultiplyF16),
        std::pair("mma.m16n8k16.bf16", Request::MultiplyBf16)}) {
    std::vector<uint64_t> words = readRecorded(name, "in"),
                          recorded = readRecorded(name, "out");
    ASSERT_EQ(recorded.size(), 4 * kWarpSize);
    cuda::sim::WarpOperands lanes = splitByLane(words);
    cuda::sim::multiplyMatrices(request, lanes);
    // Rounding TF32 operands, where the chip truncates, would be off by 7e-3.
    for (size_t i = 0; i < recorded.size(); ++i)
      EXPECT_NEAR(toFloat(lanes[i / 4][i % 4]), toFloat(recorded[i]), 4e-6)
          << name << ", word " << i;
  }
}

TEST(Matrices, LoadsAreTheRecordedOnes) {
  std::vector<uint64_t> given = readRecorded("ldmatrix.x4", "in"),
                        loaded(4 * size_t{kWarpSize});
  std::vector<uint32_t> shared(given.begin(), given.end());
  std::array<const void *, kWarpSize> rows;
  for (size_t lane = 0; lane < kWarpSize; ++lane)
    rows[lane] = &shared.at(4 * (5 * lane % kWarpSize));
  cuda::sim::loadMatrices(rows, splitByLane(loaded));
  EXPECT_EQ(loaded, readRecorded("ldmatrix.x4", "out"));
}
