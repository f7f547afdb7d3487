// What a warp's matrix instructions compute. lib/Codegen/Cuda/TensorCores.h has
// the layouts.

#include "Matrices.h"

#include <bit>
#include <cmath>
#include <cstring>

using namespace dv::rt;
using namespace dv::rt::cuda;
using Request = SimulatedThread::Request;

/// Writes the one or two numbers in a word of an operand.
static void decodeWord(Request kind, uint32_t word, double *numbers) {
  constexpr uint32_t kTf32Bits = 0xffffe000;
  if (kind == Request::MultiplyTf32) {
    numbers[0] = std::bit_cast<float>(word & kTf32Bits);
    return;
  }
  for (int i = 0; i < 2; ++i) {
    auto half = static_cast<uint16_t>(word >> 16 * i);
    numbers[i] = kind == Request::MultiplyBf16
                     ? std::bit_cast<float>(uint32_t{half} << 16)
                     : static_cast<float>(std::bit_cast<_Float16>(half));
  }
}

/// Tensor cores truncate their sums.
static float roundTowardZero(double sum) {
  auto nearest = static_cast<float>(sum);
  if (!std::isfinite(nearest) || std::abs(nearest) <= std::abs(sum))
    return nearest;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(nearest) - 1);
}

void sim::multiplyMatrices(Request kind, const WarpOperands &lanes) {
  constexpr size_t kFirstOfB = 4, kFirstSum = 6;
  size_t perWord = kind == Request::MultiplyTf32 ? 1 : 2;
  double a[16][16], b[8][16];
  for (size_t lane = 0; lane < kWarpSize; ++lane) {
    // PTX's groupID and threadID_in_group.
    size_t group = lane / 4, member = lane % 4;
    for (size_t i = 0; i < 4; ++i)
      decodeWord(kind, lanes[lane][i],
                 &a[group + 8 * (i % 2)][(member + 4 * (i / 2)) * perWord]);
    for (size_t i = 0; i < 2; ++i)
      decodeWord(kind, lanes[lane][kFirstOfB + i],
                 &b[group][(member + 4 * i) * perWord]);
  }
  for (size_t lane = 0; lane < kWarpSize; ++lane) {
    for (size_t i = 0; i < 4; ++i) {
      const double *row = a[lane / 4 + 8 * (i / 2)],
                   *column = b[lane % 4 * 2 + i % 2];
      double sum = std::bit_cast<float>(
          static_cast<uint32_t>(lanes[lane][kFirstSum + i]));
      for (size_t k = 0; k < 8 * perWord; ++k)
        sum += row[k] * column[k];
      lanes[lane][i] = std::bit_cast<uint32_t>(roundTowardZero(sum));
    }
  }
}

void sim::loadMatrices(const std::array<const void *, kWarpSize> &rows,
                       const WarpOperands &lanes) {
  for (size_t lane = 0; lane < kWarpSize; ++lane) {
    for (size_t matrix = 0; matrix < 4; ++matrix) {
      uint32_t words[4];
      std::memcpy(words, rows[8 * matrix + lane / 4], sizeof words);
      lanes[lane][matrix] = words[lane % 4];
    }
  }
}
