// The kinds of `index` value that the builder makes once and then reuses.

#ifndef DV_LIB_CORE_BUILDERKEYS_H
#define DV_LIB_CORE_BUILDERKEYS_H

#include <cstdint>

namespace dv {

/// The first field of a CoreBuilder::Key, where it is not an ExtentFn.
constexpr int64_t kConstantKey = -1, kDimKey = -2, kExtractKey = -3;

} // namespace dv

#endif // DV_LIB_CORE_BUILDERKEYS_H
