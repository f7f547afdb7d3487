// Loads NVIDIA's driver when a CUDA model first needs it.

#include "Cuda/SystemBlas.h"
#include "dv/Runtime/Error.h"

#include <dlfcn.h>

using namespace dv::rt;

/// Returns whether the library has it.
template <typename Pointer>
static bool bindSymbol(void *library, const char *symbol, Pointer &function) {
  function = reinterpret_cast<Pointer>(dlsym(library, symbol));
  return function != nullptr;
}

template <typename Pointer>
static void requireSymbol(void *library, const char *symbol,
                          Pointer &function) {
  if (!bindSymbol(library, symbol, function))
    fail("NVIDIA's driver is too old: it lacks ", symbol,
         "; install one for CUDA 11 or later");
}

static const cuda::Blas *findSystemBlas() {
  static const std::optional<cuda::Blas> blas = [] {
    int version = 0;
    cuda::getSystemDriver().getVersion(&version);
    return cuda::loadBlas(version);
  }();
  return blas ? &*blas : nullptr;
}

const cuda::Driver &cuda::getSystemDriver() {
  static const Driver driver = [] {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
      fail("this model was compiled for CUDA, but there is no NVIDIA driver (",
           dlerror(), "); install one, or compile with --target=cpu");
    Driver loaded{};
#define DV_REQUIRE(MEMBER, SYMBOL, ...)                                        \
  requireSymbol(library, #SYMBOL, loaded.MEMBER);
#define DV_BIND(MEMBER, SYMBOL, ...)                                           \
  bindSymbol(library, #SYMBOL, loaded.MEMBER);
    DV_CUDA_FUNCTIONS(DV_REQUIRE)
    DV_OPTIONAL_CUDA_FUNCTIONS(DV_BIND)
#undef DV_REQUIRE
#undef DV_BIND
    loaded.findBlas = findSystemBlas;
    return loaded;
  }();
  return driver;
}
