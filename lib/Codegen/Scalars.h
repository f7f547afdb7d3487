// Code for the functions of `core.map`.

#ifndef DV_LIB_CODEGEN_SCALARS_H
#define DV_LIB_CODEGEN_SCALARS_H

#include "Emitter.h"
#include "dv/Dialect/Core.h"

namespace dv::codegen {

/// The type in which generated code holds an element: signless, if an integer.
mlir::Type getScalarType(mlir::Type elementType);

/// `from` is the operands' element type and `to` the result's. An integer
/// division by zero gives an arbitrary result, and the caller must report it.
mlir::Value emitScalarFn(Emitter &e, core::ScalarFn fn,
                         mlir::ValueRange operands, mlir::Type from,
                         mlir::Type to);

inline mlir::Value emitCast(Emitter &e, mlir::Value value, mlir::Type from,
                            mlir::Type to) {
  return emitScalarFn(e, core::ScalarFn::Cast, value, from, to);
}

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_SCALARS_H
