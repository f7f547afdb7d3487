// What each function of `core.map` does to one element.

#ifndef DV_LIB_RUNTIME_EVALUATOR_SCALARFUNCTIONS_H
#define DV_LIB_RUNTIME_EVALUATOR_SCALARFUNCTIONS_H

#include "Numeric.h"

#include <string_view>

namespace dv::rt {

/// A unary function ignores its second argument. A comparison gives 0 or 1.
template <typename Wide>
using ScalarFunction = Wide (*)(Wide, Wide);

/// Fails if `name` is not defined on this kind of number.
template <typename Wide>
ScalarFunction<Wide> findScalarFunction(std::string_view name);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_EVALUATOR_SCALARFUNCTIONS_H
