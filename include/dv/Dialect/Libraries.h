// The libraries of ops that dv knows besides TensorFlow's own.

#ifndef DV_DIALECT_LIBRARIES_H
#define DV_DIALECT_LIBRARIES_H

#include "llvm/ADT/StringRef.h"

namespace dv {

/// Whether TensorFlow has ops of this kind only once tensorflow_text is loaded.
bool isTensorFlowTextOp(llvm::StringRef kind);

} // namespace dv

#endif // DV_DIALECT_LIBRARIES_H
