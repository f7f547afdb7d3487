// StableHLO without its C++ dialect: portable artifacts, and text.
//
// An artifact is MLIR bytecode of the versioned dialect `vhlo`, whose ops and
// encodings never change. Here its types and attributes are builtin ones, and
// its enumerations are their names.

#ifndef DV_DIALECT_VHLO_H
#define DV_DIALECT_VHLO_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

namespace dv::vhlo {

/// The version that dv writes, which TensorFlow reads from 2.15 on.
constexpr llvm::StringLiteral kWrittenVersion = "0.14.0";

bool isArtifact(llvm::StringRef bytes);
/// MLIR's parser recurses on brackets, with no limit of its own.
bool nestsTooDeeply(llvm::StringRef text);

/// A module in a context of its own, since the caller's may have the real
/// dialects under these names. It is not verified.
class Source {
public:
  /// Takes an artifact, or text in the generic or the usual form.
  static llvm::Expected<Source> read(llvm::StringRef bytes);

  mlir::ModuleOp getModule() const { return *module; }

private:
  std::unique_ptr<mlir::MLIRContext> context;
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

/// For a module with one function, whose ops are StableHLO's and not CHLO's.
llvm::Expected<std::string> writeArtifact(mlir::ModuleOp module);

/// Lets a context that lacks the real dialects parse `stablehlo` and `chlo`.
void registerTextDialects(mlir::DialectRegistry &registry);

// These give one view of an op, whichever form it was read from.

bool isStableHlo(mlir::Operation *op);
/// "add" for `stablehlo.add` and `vhlo.add_v1`, and "call" for `func.call`. The
/// ops of other dialects keep their prefix.
llvm::StringRef getOpName(mlir::Operation *op);
/// By the names of `vhlo`, in which each field of a structure is an attribute.
mlir::NamedAttrList flattenAttributes(mlir::Operation *op);
/// Reads "[b, 0, f]x[0, i, o]->[b, 0, f]".
void addConvolutionLayout(mlir::MLIRContext *context, llvm::StringRef text,
                          mlir::NamedAttrList &attributes);

/// The same tensor type in another context. Null if dv has no such type.
mlir::RankedTensorType copyType(mlir::Type type, mlir::MLIRContext *context);
bool isToken(mlir::Type type);

} // namespace dv::vhlo

#endif // DV_DIALECT_VHLO_H
