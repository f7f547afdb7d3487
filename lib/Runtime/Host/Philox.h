// The stream of random bits that TensorFlow's CPU kernels use.

#ifndef DV_LIB_RUNTIME_HOST_PHILOX_H
#define DV_LIB_RUNTIME_HOST_PHILOX_H

#include "Numeric.h"
#include "dv/Runtime/Builtin.h"

#include <array>
#include <bit>
#include <numbers>

namespace dv::rt {

using PhiloxCounter = unsigned __int128;

inline int countFractionBits(DType dtype) {
  switch (dtype) {
  case DType::F64: return 52;
  case DType::F32: return 23;
  case DType::F16: return 10;
  default: return 7;
  }
}

/// Philox4x32-10, read one word at a time.
class PhiloxStream {
public:
  PhiloxStream(uint64_t key, PhiloxCounter counter)
      : key(key), counter(counter) {}
  /// From two inputs of a node.
  PhiloxStream(const Call &call, size_t position)
      : key(widen<uint64_t>(call.input(position, 1)).at(0)) {
    std::vector<uint64_t> words = widen<uint64_t>(call.input(position + 1, 1));
    counter = PhiloxCounter{words.at(1)} << 64 | words[0];
  }

  /// The stream that starts this many blocks of four words later.
  PhiloxStream skip(uint64_t blocks) const { return {key, counter + blocks}; }

  void addResults(Call &call) const {
    narrow<uint64_t>(std::array{key}, call.addZeros({1}));
    narrow<uint64_t>(std::array{static_cast<uint64_t>(counter),
                                static_cast<uint64_t>(counter >> 64)},
                     call.addZeros({2}));
  }

  uint32_t next32() {
    if (used % 4 == 0)
      refill();
    return block[used++ % 4];
  }
  uint64_t next64() {
    uint64_t low = next32();
    return uint64_t{next32()} << 32 | low;
  }

  /// In [0, 1), with as many random bits as the type's fraction has.
  double nextUniform(DType dtype) {
    int bits = countFractionBits(dtype);
    uint64_t word = dtype == DType::F64 ? std::rotl(next64(), 32) : next32();
    int64_t steps = int64_t{1} << bits;
    return static_cast<double>(static_cast<int64_t>(word) & (steps - 1)) /
           static_cast<double>(steps);
  }

  /// The Box-Muller transform.
  std::array<double, 2> nextNormals(DType dtype) {
    return dtype == DType::F64 ? nextNormalsIn<double>(dtype)
                               : nextNormalsIn<float>(DType::F32);
  }

private:
  template <typename T>
  std::array<double, 2> nextNormalsIn(DType dtype) {
    auto uniform = static_cast<T>(std::max(nextUniform(dtype), 1e-7));
    auto angle = static_cast<T>(2 * std::numbers::pi * nextUniform(dtype));
    T radius = std::sqrt(-2 * std::log(uniform));
    return {radius * std::sin(angle), radius * std::cos(angle)};
  }

  void refill() {
    block = std::bit_cast<std::array<uint32_t, 4>>(counter++);
    auto keys = std::bit_cast<std::array<uint32_t, 2>>(key);
    for (int round = 0; round < 10; ++round) {
      uint64_t a = uint64_t{0xd2511f53} * block[0],
               b = uint64_t{0xcd9e8d57} * block[2];
      block = {static_cast<uint32_t>(b >> 32) ^ block[1] ^ keys[0],
               static_cast<uint32_t>(b),
               static_cast<uint32_t>(a >> 32) ^ block[3] ^ keys[1],
               static_cast<uint32_t>(a)};
      keys = {keys[0] + 0x9e3779b9, keys[1] + 0xbb67ae85};
    }
  }

  uint64_t key;
  PhiloxCounter counter = 0;
  std::array<uint32_t, 4> block{};
  uint32_t used = 0;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_PHILOX_H
