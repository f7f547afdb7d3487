// Loads NVIDIA's driver when a CUDA model first needs it.

#include "Cuda/Driver.h"
#include "dv/Runtime/Error.h"

#include <dlfcn.h>

using namespace dv::rt;

template <typename Pointer>
static void bind(void *library, const char *symbol, Pointer &function) {
  function = reinterpret_cast<Pointer>(dlsym(library, symbol));
  if (!function)
    fail("the NVIDIA driver is too old: it lacks ", symbol);
}

const cuda::Driver &cuda::getSystemDriver() {
  static const Driver driver = [] {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
      fail("this model was compiled for CUDA, but there is no NVIDIA driver (",
           dlerror(), "); install one, or compile with --target=cpu");
    Driver loaded{};
#define DV_BIND(MEMBER, SYMBOL, ...) bind(library, #SYMBOL, loaded.MEMBER);
    DV_CUDA_FUNCTIONS(DV_BIND)
#undef DV_BIND
    return loaded;
  }();
  return driver;
}
