// The discrete Fourier transform.

#ifndef DV_LIB_RUNTIME_HOST_FOURIER_H
#define DV_LIB_RUNTIME_HOST_FOURIER_H

#include "Numeric.h"

namespace dv::rt {

/// The forward transform of one signal, which must not be empty.
void transformInPlace(std::span<Complex> values);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_FOURIER_H
