// A program's kernels, loaded on a GPU.

#ifndef DV_LIB_RUNTIME_CUDA_MODULE_H
#define DV_LIB_RUNTIME_CUDA_MODULE_H

#include "Cuda/Stream.h"
#include "Cuda/Tiling.h"

namespace dv::rt::cuda {

struct LoadedKernel {
  /// By variant; null for one that the image lacks or the chip cannot run.
  std::vector<Function> functions;
  /// The tiles on offer, and the variant of each. Empty unless the kernel runs
  /// on tensor cores.
  std::vector<Tile> tiles;
  std::vector<size_t> tileVariants;
};

class LoadedModule {
public:
  /// Takes the first of the program's images that the driver accepts.
  LoadedModule(PooledStream &stream, const Program &program);

  const LoadedKernel &getKernel(size_t number) const { return kernels[number]; }

private:
  struct Unload {
    void operator()(Module module) const;
    PooledStream *stream;
  };

  LoadedKernel loadKernel(const Kernel &kernel, bool hasTensorCores) const;
  /// Null if the chip has too little shared memory for it.
  Function loadVariant(const KernelVariant &variant) const;

  const Gpu &gpu;
  std::unique_ptr<CUmod_st, Unload> module;
  std::vector<LoadedKernel> kernels;
};

/// The extents of a launch of `kernel` with these ABI words. Its result is not
/// empty.
ProductExtents getProductExtents(const Kernel &kernel,
                                 std::span<const uint64_t> arguments);

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_MODULE_H
