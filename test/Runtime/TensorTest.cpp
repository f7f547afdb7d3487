#include "Cpu/ThreadPool.h"
#include "Numeric.h"
#include "Strided.h"
#include "dv/Runtime/Builtin.h"

#include <gtest/gtest.h>

using namespace dv::rt;

TEST(Tensor, RefusesImpossibleShapes) {
  EXPECT_THROW(Tensor::allocate(DType::F32, {-2}), Error);
  EXPECT_THROW(Tensor::allocate(DType::F32, {1LL << 40, 1LL << 40}), Error);
  EXPECT_THROW(Tensor::allocate(DType::F32, {0, 1LL << 40, 1LL << 40}), Error);
  EXPECT_EQ(Tensor::allocate(DType::F32, {3, 0, 2}).size(), 0);
}

TEST(Tensor, FloatsSaturateAndIntegersWrap) {
  EXPECT_EQ(Tensor::scalar(DType::I8, 300).toIntegers()[0], 127);
  EXPECT_EQ(Tensor::scalar(DType::U8, -1).toIntegers()[0], 0);
  EXPECT_EQ(Tensor::scalar(DType::I32, NAN).toIntegers()[0], 0);
  EXPECT_EQ(Tensor::fromIntegers(DType::I8, {}, Shape{300}).toIntegers()[0],
            44);
}

TEST(Tensor, BFloat16RoundsToEven) {
  EXPECT_EQ(widen<double>(Tensor::scalar(DType::BF16, 257))[0], 256);
  EXPECT_EQ(widen<double>(Tensor::scalar(DType::BF16, 259))[0], 260);
}

TEST(Strided, RefusesAViewThatLeavesItsTensor) {
  Tensor from = Tensor::zeros(DType::F32, {4}),
         to = Tensor::zeros(DType::F32, {3});
  View shifted(from);
  shifted.skip(0, 2);
  EXPECT_THROW(copyView(shifted, View(to), {3}), Error);
}

TEST(Extents, DivideTowardMinusInfinityAndRefuseOverflow) {
  EXPECT_EQ(applyExtentFn(ExtentFn::FloorDiv, -7, 2), -4);
  EXPECT_EQ(applyExtentFn(ExtentFn::FloorDiv, 7, -2), -4);
  EXPECT_EQ(applyExtentFn(ExtentFn::FloorDiv, 7, 0), 0);
  EXPECT_THROW(applyExtentFn(ExtentFn::FloorDiv, INT64_MIN, -1), Error);
  EXPECT_THROW(applyExtentFn(ExtentFn::Mul, INT64_MAX, 2), Error);
}

TEST(ThreadPool, RunsEachTaskOnce) {
  ThreadPool pool(4);
  for (int64_t count = 1; count < 300; ++count) {
    std::vector<int> runs(count);
    pool.run(count, [&](int64_t task) { ++runs[task]; });
    ASSERT_EQ(runs, std::vector<int>(count, 1));
  }
}
