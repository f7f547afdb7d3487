// The discrete Fourier transform along the last axis. The rules build the
// inverse real one and the many-dimensional ones from it.

#include "Host/Fourier.h"

#include "BuiltinTable.h"

#include <algorithm>
#include <unsupported/Eigen/FFT>

using namespace dv::rt;

namespace {

/// One number of each of several rows. Eigen's transform is written for any
/// scalar, and with this one it does those rows in one vector.
template <typename T>
struct Lanes {
  static constexpr int64_t kCount = 16 / sizeof(T);
  using Vector [[gnu::vector_size(16)]] = T;

  Lanes(double value = 0) : all(Vector{} + static_cast<T>(value)) {}
  Lanes(Vector all) : all(all) {}

  Lanes &operator+=(Lanes other) { return *this = all + other.all; }
  Lanes &operator-=(Lanes other) { return *this = all - other.all; }
  Lanes &operator*=(Lanes other) { return *this = all * other.all; }
  friend Lanes operator+(Lanes a, Lanes b) { return a.all + b.all; }
  friend Lanes operator-(Lanes a, Lanes b) { return a.all - b.all; }
  friend Lanes operator*(Lanes a, Lanes b) { return a.all * b.all; }
  friend Lanes operator/(Lanes a, Lanes b) { return a.all / b.all; }
  friend Lanes operator-(Lanes a) { return -a.all; }
  // These make the twiddle factors, which are alike in every lane.
  friend bool operator>=(Lanes a, Lanes b) { return a.all[0] >= b.all[0]; }
  friend Lanes acos(Lanes a) { return std::acos(a.all[0]); }
  friend Lanes cos(Lanes a) { return std::cos(a.all[0]); }
  friend Lanes sin(Lanes a) { return std::sin(a.all[0]); }
  friend Lanes exp(Lanes a) { return std::exp(a.all[0]); }

  Vector all;
};

} // namespace

template <typename T>
static bool areFinite(std::span<const Lanes<T>> values) {
  // Zero times an infinity or a NaN is NaN.
  Lanes<T> zeros;
  for (Lanes<T> value : values)
    zeros += value * 0;
  for (int64_t lane = 0; lane < Lanes<T>::kCount; ++lane)
    if (zeros.all[lane] != 0)
      return false;
  return true;
}

/// Of real rows it gives the lower half of the spectrum.
template <typename T>
static void transformTensor(const Tensor &input, const Tensor &result,
                            bool inverse) {
  // It keeps a plan for each length.
  thread_local Eigen::internal::kissfft_impl<Lanes<T>> fft;
  int64_t length = input.getShape().back(), kept = result.getShape().back(),
          rows = input.size() / length;
  if (length > INT32_MAX)
    fail("a transform of ", length, " points is too long");
  bool isReal = !isComplex(input.getDType()) && length > 1;
  T scale = inverse ? 1 / static_cast<T>(length) : 1;
  std::vector<std::complex<T>> row(length);
  std::vector<Lanes<T>> reals(length);
  std::vector<std::complex<Lanes<T>>> signal(length), spectrum(length);
  // A complex number is laid out as its two parts.
  auto *parts = reinterpret_cast<Lanes<T> *>(signal.data());
  for (int64_t first = 0; first < rows; first += Lanes<T>::kCount) {
    int64_t count = std::min(rows - first, Lanes<T>::kCount);
    for (int64_t lane = 0; lane < count; ++lane) {
      widen<std::complex<T>>(input, row, (first + lane) * length);
      if (isReal) {
        for (int64_t i = 0; i < length; ++i)
          reals[i].all[lane] = row[i].real();
        continue;
      }
      for (int64_t i = 0; i < length; ++i) {
        parts[2 * i].all[lane] = row[i].real();
        parts[2 * i + 1].all[lane] = row[i].imag();
      }
    }
    // The real transform takes half the work, but would spread a NaN further.
    bool isHalved = isReal && areFinite<T>(reals);
    if (isReal && !isHalved)
      std::ranges::copy(reals, signal.begin());
    if (length == 1)
      spectrum = signal;
    else if (isHalved)
      fft.fwd(spectrum.data(), reals.data(), length);
    else if (inverse)
      fft.inv(spectrum.data(), signal.data(), length);
    else
      fft.fwd(spectrum.data(), signal.data(), length);
    for (int64_t lane = 0; lane < count; ++lane) {
      auto *out =
          result.values<std::complex<T>>().data() + (first + lane) * kept;
      for (int64_t i = 0; i < kept; ++i)
        out[i] = {spectrum[i].real().all[lane] * scale,
                  spectrum[i].imag().all[lane] * scale};
    }
  }
}

void dv::rt::transformInPlace(std::span<Complex> values) {
  Shape shape = {std::ssize(values)};
  Tensor result = Tensor::allocate(DType::C128, shape);
  transformTensor<double>(Tensor::borrow(DType::C128, shape, values.data()),
                          result, /*inverse=*/false);
  std::ranges::copy(result.values<Complex>(), values.begin());
}

static void transform(Call &call, const Shape &shape) {
  Tensor result = Tensor::allocate(call.resultTypes[0].dtype, shape);
  call.results = {result};
  bool inverse = call.get<int64_t>("inverse", 0);
  if (result.size() == 0)
    return;
  if (!isComplex(result.getDType()))
    fail("a transform gives complex numbers");
  if (result.getDType() == DType::C64)
    transformTensor<float>(call.input(0), result, inverse);
  else
    transformTensor<double>(call.input(0), result, inverse);
}

void dv::rt::addFourierBuiltins(BuiltinTable &table) {
  table["FFT"] = [](Call &call) { transform(call, call.input(0).getShape()); };
  table["RFFT"] = [](Call &call) {
    Shape shape = call.input(0).getShape();
    int64_t &length = shape.at(shape.size() - 1);
    length = std::min(length / 2 + 1, length);
    transform(call, shape);
  };
}
