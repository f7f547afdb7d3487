// The discrete Fourier transform along the last axis. The rules build the real
// and many-dimensional ones from it.

#include "Host/Fourier.h"

#include "BuiltinTable.h"

#include <algorithm>
#include <unsupported/Eigen/FFT>

using namespace dv::rt;

static bool isFiniteReal(Complex value) {
  return value.imag() == 0 && std::isfinite(value.real());
}

void dv::rt::transformRows(std::span<Complex> values, int64_t length,
                           bool inverse) {
  // It keeps a plan for each length.
  thread_local Eigen::FFT<double> fft;
  std::vector<Complex> row;
  std::vector<double> reals;
  for (auto start = values.begin(); length > 1 && start != values.end();
       start += length) {
    row.assign(start, start + length);
    if (inverse) {
      fft.inv(&*start, row.data(), length);
    } else if (std::ranges::all_of(row, isFiniteReal)) {
      // This takes half the work, but would spread a NaN further.
      reals.resize(length);
      std::ranges::transform(row, reals.begin(),
                             [](Complex value) { return value.real(); });
      fft.fwd(&*start, reals.data(), length);
    } else {
      fft.fwd(&*start, row.data(), length);
    }
  }
}

void dv::rt::addFourierBuiltins(BuiltinTable &table) {
  table["FFT"] = [](Call &call) {
    const Tensor &input = call.input(0);
    Tensor result = call.addZeros(input.getShape());
    bool inverse = call.get<int64_t>("inverse");
    // A row at a time, which stays in the cache.
    std::vector<Complex> row(input.size() == 0 ? 0 : input.getShape().back());
    for (int64_t start = 0; start < input.size(); start += std::ssize(row)) {
      widen<Complex>(input, row, start);
      transformRows(row, std::ssize(row), inverse);
      narrow<Complex>(row, result, start);
    }
  };
}
