// Stamps a dialect's bytecode, so that a later dv can tell what it must migrate
// and this one can refuse what it cannot read.

#ifndef DV_DIALECT_VERSIONING_H
#define DV_DIALECT_VERSIONING_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace dv {

/// All of dv's dialects count together.
struct BytecodeVersion : mlir::DialectVersion {
  static constexpr uint64_t kCurrent = 2;

  explicit BytecodeVersion(uint64_t number) : number(number) {}
  uint64_t number;
};

struct Versioning final : mlir::BytecodeDialectInterface {
  explicit Versioning(mlir::Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(mlir::DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(BytecodeVersion::kCurrent);
  }
  std::unique_ptr<mlir::DialectVersion>
  readVersion(mlir::DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (mlir::failed(reader.readVarInt(version)))
      return nullptr;
    if (version <= BytecodeVersion::kCurrent)
      return std::make_unique<BytecodeVersion>(version);
    reader.emitError("the file has version ")
        << version << " of the " << getDialect()->getNamespace()
        << " dialect; use a newer dv";
    return nullptr;
  }
};

} // namespace dv

#endif // DV_DIALECT_VERSIONING_H
