// Finds and loads NVIDIA's cuBLASLt.

#ifndef DV_LIB_RUNTIME_CUDA_SYSTEMBLAS_H
#define DV_LIB_RUNTIME_CUDA_SYSTEMBLAS_H

#include "dv/Runtime/CudaBlas.h"

#include <optional>
#include <string>
#include <vector>

namespace dv::rt::cuda {

/// The files that are this major release of the library in pip's folders, and
/// then in the toolkit's.
std::vector<std::string> findBlasFiles(int major);

/// The newest release that a driver of this version can run, from the loader's
/// own path or else from those files.
std::optional<Blas> loadBlas(int driverVersion);

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_SYSTEMBLAS_H
