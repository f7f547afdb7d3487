// The discrete Fourier transform along the last axis. The rules build the
// many-dimensional ones from it, and the inverse real ones.

#include "Host/Fourier.h"

#include "BuiltinTable.h"

#include <unsupported/Eigen/FFT>

using namespace dv::rt;

/// It keeps a plan for each length.
static Eigen::FFT<double> &getFft() {
  thread_local Eigen::FFT<double> fft;
  return fft;
}

void dv::rt::transformRows(std::span<Complex> values, int64_t length,
                           bool inverse) {
  std::vector<Complex> row;
  for (auto start = values.begin(); length > 1 && start != values.end();
       start += length) {
    row.assign(start, start + length);
    if (inverse)
      getFft().inv(&*start, row.data(), length);
    else
      getFft().fwd(&*start, row.data(), length);
  }
}

void dv::rt::addFourierBuiltins(BuiltinTable &table) {
  table["FFT"] = [](Call &call) {
    const Tensor &input = call.input(0);
    Tensor result = call.addZeros(input.getShape());
    bool inverse = call.get<int64_t>("inverse");
    // A row at a time, which stays in the cache.
    std::vector<Complex> row(input.size() == 0 ? 0 : input.getShape().back());
    std::vector<double> reals(row.size());
    // A real signal takes half the work.
    bool isReal = !isComplex(input.getDType()) && !inverse && row.size() > 1;
    for (int64_t start = 0; start < input.size(); start += std::ssize(row)) {
      if (isReal) {
        widen<double>(input, reals, start);
        getFft().fwd(row.data(), reals.data(), std::ssize(row));
      } else {
        widen<Complex>(input, row, start);
        transformRows(row, std::ssize(row), inverse);
      }
      narrow<Complex>(row, result, start);
    }
  };
}
