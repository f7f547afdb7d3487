// How far apart two tensors are.

#ifndef DV_RUNTIME_COMPARE_H
#define DV_RUNTIME_COMPARE_H

#include "dv/Runtime/Tensor.h"

namespace dv::rt {

struct Difference {
  /// The largest absolute error. It is infinite where one cannot be measured:
  /// for strings, for NaN against a number, and for other types or shapes.
  double largest = 0;
  /// Where they are furthest out of tolerance, with both values. Empty if they
  /// agree.
  std::string mismatch;
};

/// Integers and strings must be equal. Floats may differ by `tolerance` times
/// the sum of the element's magnitude and the mean magnitude, and a hundredth
/// of it more for values near zero. The default suits the type's precision.
Difference compare(const Tensor &wanted, const Tensor &given,
                   std::optional<double> tolerance = std::nullopt);

} // namespace dv::rt

#endif // DV_RUNTIME_COMPARE_H
