// Writes tensors in the safetensors format.

#ifndef DV_TENSORFLOW_EXPORT_SAFETENSORS_H
#define DV_TENSORFLOW_EXPORT_SAFETENSORS_H

#include "dv/Runtime/Tensor.h"

#include "llvm/Support/Error.h"

#include <map>

namespace dv {

llvm::Error writeSafetensors(const std::map<std::string, rt::Tensor> &tensors,
                             llvm::raw_ostream &file);

/// The tensors borrow from the file, which they keep open.
llvm::Expected<std::map<std::string, rt::Tensor>>
readSafetensors(const std::string &path);

} // namespace dv

#endif // DV_TENSORFLOW_EXPORT_SAFETENSORS_H
