// Makes the budget pay for the text inside a tensor of strings.

#ifndef DV_LIB_RUNTIME_TEXTCHARGE_H
#define DV_LIB_RUNTIME_TEXTCHARGE_H

#include "dv/Runtime/Tensor.h"

namespace dv::rt {

/// For text that is about to be written, or with a negative size, removed.
void chargeText(const Tensor &tensor, int64_t bytes);

/// For all that the tensor holds now. Nothing else may be using it.
void recountText(const Tensor &tensor);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_TEXTCHARGE_H
