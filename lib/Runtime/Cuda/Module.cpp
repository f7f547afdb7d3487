// A program's kernels, loaded on a GPU.

#include "Cuda/Module.h"

#include <algorithm>
#include <climits>

using namespace dv::rt;
using namespace dv::rt::cuda;

LoadedModule::LoadedModule(PooledStream &stream, const Program &program)
    : gpu(*stream.gpu), module(nullptr, {&stream}) {
  if (program.kernels.empty())
    return;
  // The driver refuses a cubin for another chip, or from a toolkit that is
  // newer than itself. PTX comes last, and suits any.
  Result result = kNoBinaryForGpu;
  Module loaded = nullptr;
  bool hasTensorCores = false;
  for (const Image &image : program.images) {
    result = stream.retry([&](const Driver &driver) {
      return driver.loadModule(&loaded, image.bytes.c_str());
    });
    hasTensorCores = image.hasTensorCores;
    if (result == kSuccess || result == kOutOfMemory)
      break;
  }
  gpu.check(result, "loading the kernels");
  module.reset(loaded);
  for (const Kernel &kernel : program.kernels)
    kernels.push_back(loadKernel(kernel, hasTensorCores));
}

void LoadedModule::Unload::operator()(Module module) const {
  stream->close([&](const Driver &driver) { driver.unloadModule(module); });
}

static Tile getTile(const KernelVariant &variant) {
  // Far beyond any real kernel's, and small enough that sizes cannot overflow.
  constexpr int64_t kLimit = 1024;
  Tile tile{variant.grid.rows, variant.grid.columns, variant.splits};
  if (std::min(tile.rows, tile.columns) < 1 ||
      std::max({tile.rows, tile.columns, tile.splits}) > kLimit)
    fail("the kernel ", variant.symbol,
         " has a wrong tile or split; compile the model again");
  return tile;
}

LoadedKernel LoadedModule::loadKernel(const Kernel &kernel,
                                      bool hasTensorCores) const {
  bool usesTensorCores =
      hasTensorCores &&
      std::ranges::any_of(kernel.variants, &KernelVariant::usesTensorCores);
  LoadedKernel loaded;
  loaded.functions.resize(kernel.variants.size());
  const KernelVariant *refused = nullptr;
  for (size_t i = 0; i < kernel.variants.size(); ++i) {
    const KernelVariant &variant = kernel.variants[i];
    if (variant.usesTensorCores != usesTensorCores)
      continue;
    loaded.functions[i] = loadVariant(variant);
    if (!loaded.functions[i]) {
      refused = &variant;
    } else if (usesTensorCores) {
      loaded.tiles.push_back(getTile(variant));
      loaded.tileVariants.push_back(i);
    }
  }
  // Any tile gives the right answer, so one is enough.
  if (refused && loaded.tiles.empty())
    fail("the kernel ", refused->symbol, " needs ", refused->grid.sharedBytes,
         " bytes of shared memory, which is more than this GPU has");
  return loaded;
}

cuda::Function LoadedModule::loadVariant(const KernelVariant &variant) const {
  Entered driver = gpu.enter();
  Function function = nullptr;
  gpu.check(
      driver->getFunction(&function, module.get(), variant.symbol.c_str()),
      "finding the kernel " + variant.symbol);
  if (variant.grid.sharedBytes <= kDefaultSharedBytes)
    return function;
  Result result = driver->setFunctionAttribute(
      function, kMaxDynamicSharedBytes,
      static_cast<int>(std::min<uint32_t>(variant.grid.sharedBytes, INT_MAX)));
  if (result == kInvalidValue)
    return nullptr;
  gpu.check(result, "giving shared memory to the kernel " + variant.symbol);
  return function;
}

ProductExtents cuda::getProductExtents(const Kernel &kernel,
                                       std::span<const uint64_t> arguments) {
  auto require = [&](bool holds) {
    if (!holds)
      fail("the kernel ", kernel.name,
           " has a wrong product shape; compile the model again");
  };
  auto multiply = [&](int64_t a, auto b) {
    int64_t product = 0;
    require(!__builtin_mul_overflow(a, b, &product));
    return product;
  };
  auto evaluate = [&](const ExtentProduct &extent) {
    int64_t value = extent.factor;
    require(value >= 0);
    for (uint32_t word : extent.words) {
      require(word < arguments.size());
      value = multiply(value, arguments[word]);
    }
    return value;
  };
  const ProductShape &shape = kernel.product;
  ProductExtents extents{evaluate(shape.batches), evaluate(shape.rows),
                         evaluate(shape.columns), evaluate(shape.depthBytes)};
  require(multiply(multiply(extents.batches, extents.rows), extents.columns) >
          0);
  return extents;
}
