// The bytecode of the ops whose attributes differ between versions. Version 2
// appends to what version 1 wrote: an access's evidence, a handle's component
// and a variable's storage.

#ifndef DV_LIB_DIALECT_DV_DVBYTECODE_H
#define DV_LIB_DIALECT_DV_DVBYTECODE_H

#include "dv/Dialect/DV.h"
#include "dv/Dialect/Versioning.h"

namespace dv {

/// Calls `required` or `optional` on each attribute that `version` stores, in
/// the order of the file.
template <typename Properties, typename Required, typename Optional>
void visitStored(Properties &op, uint64_t version, Required required,
                 Optional optional) {
  if constexpr (std::is_same_v<Properties, VariableOp::Properties>) {
    optional(op.aggregation);
    optional(op.initial);
    required(op.sym_name);
    optional(op.synchronization);
    optional(op.trainable);
    required(op.type);
    if (version >= 2)
      optional(op.storage);
  } else {
    if constexpr (std::is_same_v<Properties, HandleOp::Properties>) {
      required(op.resource);
      if (version >= 2)
        optional(op.component);
    } else {
      optional(op.component);
      if constexpr (std::is_same_v<Properties, ScatterOp::Properties>)
        required(op.kind);
      if constexpr (std::is_same_v<Properties, AssignSliceOp::Properties>)
        optional(op.masks);
      required(op.variable);
    }
    if (version >= 2) {
      optional(op.capture);
      optional(op.traced);
    }
  }
}

template <typename Properties>
mlir::LogicalResult readVersioned(mlir::DialectBytecodeReader &reader,
                                  Properties &op) {
  auto version = reader.getDialectVersion<DVDialect>();
  if (failed(version))
    return reader.emitError("the file has no version of the dv dialect");
  bool isRead = true;
  visitStored(
      op, static_cast<const BytecodeVersion *>(*version)->number,
      [&](auto &attr) {
        isRead = isRead && succeeded(reader.readAttribute(attr));
      },
      [&](auto &attr) {
        isRead = isRead && succeeded(reader.readOptionalAttribute(attr));
      });
  return mlir::success(isRead);
}

template <typename Properties>
void writeVersioned(mlir::DialectBytecodeWriter &writer, Properties &op) {
  visitStored(
      op, BytecodeVersion::kCurrent,
      [&](mlir::Attribute attr) { writer.writeAttribute(attr); },
      [&](mlir::Attribute attr) { writer.writeOptionalAttribute(attr); });
}

} // namespace dv

#endif // DV_LIB_DIALECT_DV_DVBYTECODE_H
