// Launches of the variants that use tensor cores.

#include "GpuPrograms.h"

using namespace dv::rt;
using namespace dv::rt::test;

namespace {

class Tiles : public GpuTest {
protected:
  void SetUp() override {
    GpuTest::SetUp();
    hardware.multiprocessors = 4;
    program.images[0].hasTensorCores = true;
  }

  static Kernel makeProduct() {
    Kernel kernel = makeKernel("negate");
    auto addTile = [&](const char *symbol, Grid grid) {
      kernel.variants.push_back({symbol, grid, {}, 0, true});
    };
    addTile("small", {1, 16 << 10, 32, 32});
    addTile("medium", {1, 64 << 10, 64, 64});
    addTile("large", {1, 96 << 10, 128, 64});
    kernel.product = {.rows = {1, {1}},
                      .columns = {32},
                      .depthBytes = {12 * kTileDepthBytes}};
    return kernel;
  }

  /// The tile's rows, the splits, the blocks, and the sum of the tickets.
  static Shape describe(Instance &instance, int64_t rows) {
    Shape answer = call(instance, "f", Shape(rows, 1));
    answer.resize(4);
    return answer;
  }
  Shape describe(int64_t rows) {
    Instance instance(program);
    return describe(instance, rows);
  }
  std::string tryRun() {
    return catchError([&] { describe(4); });
  }

  Program program = makeChain({makeProduct()});
  Kernel &kernel = program.kernels[0];
};

} // namespace

TEST_F(Tiles, FollowTheExtents) {
  Instance instance(program);
  EXPECT_THAT(describe(instance, 40), ElementsAre(32, 2, 4, 0));
  EXPECT_THAT(describe(instance, 300), ElementsAre(64, 2, 10, 0));
  EXPECT_THAT(describe(instance, 800), ElementsAre(64, 1, 13, 0));
  EXPECT_THAT(describe(instance, 1000), ElementsAre(128, 1, 8, 0));
}

TEST_F(Tiles, AreLeftOutOfAnImageWithoutTensorCores) {
  program.images[0].hasTensorCores = false;
  kernel.variants[1].symbol = "absent";
  EXPECT_THAT(describe(4), ElementsAre(-1, -1, -1, -1));
  kernel.variants.erase(kernel.variants.begin());
  EXPECT_THAT(tryRun(), HasSubstr("no variant for this GPU"));
}

TEST_F(Tiles, TakeThePlaceOfTheOtherVariants) {
  kernel.variants[0].symbol = "absent";
  EXPECT_EQ(describe(4)[0], 32);
}

TEST_F(Tiles, MayBeForcedWithTheirSplit) {
  kernel.variants.resize(2);
  kernel.variants[1].splits = 3;
  Instance instance(program);
  EXPECT_THAT(describe(instance, 4), ElementsAre(32, 3, 3, 0));
  // The tickets have to grow, and the blocks are capped.
  EXPECT_THAT(describe(instance, 40'000), ElementsAre(32, 3, 256, 0));
}

TEST_F(Tiles, MustFitInSharedMemory) {
  hardware.sharedBytes = 64 << 10;
  EXPECT_EQ(describe(1000)[0], 64);
  kernel.variants = {kernel.variants.back()};
  EXPECT_THAT(tryRun(), HasSubstr("needs 98304 bytes of shared memory"));
}

TEST_F(Tiles, OfABadFileAreRefused) {
  const Kernel good = kernel;
  for (const ExtentProduct &rows : std::vector<ExtentProduct>{
           {1, {4}}, {-1, {1}}, {0}, {1, {0, 0}}, {INT64_MAX}}) {
    kernel.product.rows = rows;
    EXPECT_THAT(tryRun(), HasSubstr("wrong product shape"));
  }
  kernel = good;
  kernel.variants[1].grid.columns = 0;
  EXPECT_THAT(tryRun(), HasSubstr("wrong tile or split"));
  kernel = good;
  kernel.variants[1].splits = UINT32_MAX;
  EXPECT_THAT(tryRun(), HasSubstr("wrong tile or split"));
}
