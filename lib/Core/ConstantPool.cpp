// Finds the constants that have the same elements.

#include "dv/Core/ConstantPool.h"

#include "dv/Core/Data.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace dv;

static StringRef getBytes(const rt::Tensor &tensor) {
  return {tensor.getBytes(), tensor.getByteSize()};
}

TypedAttr ConstantPool::intern(TypedAttr value) {
  constexpr size_t kHashedBytes = 1 << 14;
  auto dense = dyn_cast<DenseElementsAttr>(value);
  if (dense && (dense.isSplat() || isa<DenseStringElementsAttr>(dense)))
    return value;
  TypedAttr &first = known[value];
  if (first)
    return first;
  rt::Tensor tensor = toTensor(value);
  uint64_t hash = llvm::xxh3_64bits(getBytes(tensor).take_front(kHashedBytes));
  auto &candidates = similar[{value.getType(), hash}];
  for (TypedAttr candidate : candidates)
    if (getBytes(toTensor(candidate)) == getBytes(tensor))
      return first = candidate;
  candidates.push_back(value);
  return first = value;
}
