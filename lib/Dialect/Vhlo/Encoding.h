// The numbers and the names that portable artifacts are made of.

#ifndef DV_LIB_DIALECT_VHLO_ENCODING_H
#define DV_LIB_DIALECT_VHLO_ENCODING_H

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringMap.h"

namespace dv::vhlo {

constexpr llvm::StringLiteral kProducerPrefix = "StableHLO_v";

/// Apart from the enumerations.
enum class AttributeCode : uint8_t {
  Array = 1,
  Boolean = 2,
  Dictionary = 6,
  Float = 8,
  Integer = 9,
  OutputOperandAlias = 10,
  String = 14,
  Tensor = 15,
  Type = 17,
  Bounds = 18,
  ResultAccuracy = 20,
};

/// Apart from the numbers.
enum class TypeCode : uint8_t {
  Complex = 1,
  Function = 8,
  RankedTensor = 20,
  TensorWithEncoding = 21,
  Token = 22,
  Tuple = 23,
  UnrankedTensor = 25,
};

struct Enumeration {
  uint64_t code;
  /// The attribute that holds one, and each case at its number.
  llvm::StringRef attribute;
  llvm::SmallVector<llvm::StringRef> cases;
};

llvm::ArrayRef<Enumeration> getEnumerations();

/// The type with no parts that has this code. Null if there is none.
mlir::Type getSimpleType(mlir::MLIRContext *context, uint64_t code);
constexpr uint64_t kLastTypeCode = 40;

/// Each versioned op, with its attributes in the order in which they are
/// stored.
const llvm::StringMap<llvm::SmallVector<llvm::StringRef>> &getOps();

} // namespace dv::vhlo

#endif // DV_LIB_DIALECT_VHLO_ENCODING_H
