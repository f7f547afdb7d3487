// Conversions between stored element types and the wide ones.

#include "Numeric.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

using namespace dv::rt;

namespace {

struct BFloat16 {
  uint16_t bits;
};

/// A stored byte may be any nonzero value, which `bool` may not.
struct Boolean {
  uint8_t byte;
};

template <typename T>
constexpr bool kIsComplex =
    std::is_same_v<T, Complex> || std::is_same_v<T, std::complex<float>>;

BFloat16 toBFloat16(float value) {
  if (std::isnan(value))
    return {0x7fc0};
  auto bits = std::bit_cast<uint32_t>(value);
  return {static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

template <typename To>
To saturate(double value) {
  using Limits = std::numeric_limits<To>;
  if (std::isnan(value))
    return 0;
  if (value <= static_cast<double>(Limits::min()))
    return Limits::min();
  if (value >= static_cast<double>(Limits::max()))
    return Limits::max();
  return static_cast<To>(value);
}

template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Boolean>)
    return convert<To>(int64_t{value.byte != 0});
  else if constexpr (std::is_same_v<From, BFloat16>)
    return convert<To>(std::bit_cast<float>(uint32_t{value.bits} << 16));
  else if constexpr (std::is_same_v<From, _Float16>)
    return convert<To>(static_cast<float>(value));
  else if constexpr (kIsComplex<From> && kIsComplex<To>)
    return To(value);
  else if constexpr (kIsComplex<From>)
    return convert<To>(value.real());
  else if constexpr (kIsComplex<To>)
    return To(static_cast<To::value_type>(value));
  else if constexpr (std::is_same_v<To, Boolean>)
    return {value != 0};
  else if constexpr (std::is_same_v<To, BFloat16>)
    return toBFloat16(static_cast<float>(value));
  else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>)
    return saturate<To>(value);
  else
    return static_cast<To>(value);
}

template <typename Visitor>
void visitStored(DType dtype, Visitor &&visitor) {
  switch (dtype) {
  case DType::F32: return visitor(float{});
  case DType::F64: return visitor(double{});
  case DType::F16: return visitor(_Float16{});
  case DType::BF16: return visitor(BFloat16{});
  case DType::I8: return visitor(int8_t{});
  case DType::I16: return visitor(int16_t{});
  case DType::I32: return visitor(int32_t{});
  case DType::I64: return visitor(int64_t{});
  case DType::U8: return visitor(uint8_t{});
  case DType::U16: return visitor(uint16_t{});
  case DType::U32: return visitor(uint32_t{});
  case DType::U64: return visitor(uint64_t{});
  case DType::Bool: return visitor(Boolean{});
  case DType::C64: return visitor(std::complex<float>{});
  case DType::C128: return visitor(Complex{});
  default: fail("expected numbers, got ", getName(dtype));
  }
}

void checkRange(const Tensor &tensor, int64_t offset, int64_t count) {
  if (offset < 0 || offset + count > tensor.size())
    fail("a tensor of shape ", toString(tensor.getShape()),
         " has too few elements");
}

} // namespace

template <typename Wide>
void dv::rt::widen(const Tensor &tensor, std::span<Wide> wide, int64_t offset) {
  checkRange(tensor, offset, std::ssize(wide));
  visitStored(tensor.getDType(), [&]<typename Stored>(Stored stored) {
    // Checkpoints do not align their tensors.
    const char *bytes = tensor.getBytes() + offset * sizeof(Stored);
    for (size_t i = 0; i < wide.size(); ++i) {
      std::memcpy(&stored, bytes + i * sizeof(Stored), sizeof(Stored));
      wide[i] = convert<Wide>(stored);
    }
  });
}

template <typename Wide>
void dv::rt::narrow(std::span<const Wide> wide, const Tensor &tensor,
                    int64_t offset) {
  checkRange(tensor, offset, std::ssize(wide));
  visitStored(tensor.getDType(), [&]<typename Stored>(Stored) {
    Stored *stored = tensor.values<Stored>().data() + offset;
    for (size_t i = 0; i < wide.size(); ++i)
      stored[i] = convert<Stored>(wide[i]);
  });
}

namespace dv::rt {
template void widen(const Tensor &, std::span<float>, int64_t);
template void widen(const Tensor &, std::span<std::complex<float>>, int64_t);
template void narrow(std::span<const float>, const Tensor &, int64_t);
template void narrow(std::span<const std::complex<float>>, const Tensor &,
                     int64_t);
template void widen(const Tensor &, std::span<double>, int64_t);
template void widen(const Tensor &, std::span<int64_t>, int64_t);
template void widen(const Tensor &, std::span<uint64_t>, int64_t);
template void widen(const Tensor &, std::span<Complex>, int64_t);
template void narrow(std::span<const double>, const Tensor &, int64_t);
template void narrow(std::span<const int64_t>, const Tensor &, int64_t);
template void narrow(std::span<const uint64_t>, const Tensor &, int64_t);
template void narrow(std::span<const Complex>, const Tensor &, int64_t);
} // namespace dv::rt
