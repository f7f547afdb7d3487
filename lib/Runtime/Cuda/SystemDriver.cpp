// Loads NVIDIA's libraries when a CUDA model first needs them.

#include "dv/Runtime/CudaDriver.h"
#include "dv/Runtime/Error.h"

#include <dlfcn.h>
#include <optional>

using namespace dv::rt;

template <typename Pointer>
static void bind(void *library, const char *symbol, Pointer &function) {
  function = reinterpret_cast<Pointer>(dlsym(library, symbol));
  if (!function)
    fail("NVIDIA's libraries are too old: they lack ", symbol,
         "; install a driver for CUDA 11 or later");
}

#define DV_BIND(MEMBER, SYMBOL, ...) bind(library, #SYMBOL, loaded.MEMBER);

static std::optional<cuda::Blas> loadBlas() {
  // Each major release of cuBLAS needs a driver at least as new.
  int version = 0;
  cuda::getSystemDriver().getVersion(&version);
  for (int major = version / 1000; major >= 11; --major)
    if (void *library = dlopen(join("libcublas.so.", major).c_str(),
                               RTLD_NOW | RTLD_LOCAL)) {
      cuda::Blas loaded{};
      DV_BLAS_FUNCTIONS(DV_BIND)
      return loaded;
    }
  return std::nullopt;
}

const cuda::Driver &cuda::getSystemDriver() {
  static const Driver driver = [] {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
      fail("this model was compiled for CUDA, but there is no NVIDIA driver (",
           dlerror(), "); install one, or compile with --target=cpu");
    Driver loaded{};
    DV_CUDA_FUNCTIONS(DV_BIND)
    loaded.findBlas = []() -> const Blas * {
      static const std::optional<Blas> blas = loadBlas();
      return blas ? &*blas : nullptr;
    };
    return loaded;
  }();
  return driver;
}
