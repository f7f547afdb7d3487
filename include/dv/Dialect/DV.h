// The dv dialect: distributed variables and replica contexts.

#ifndef DV_DIALECT_DV_H
#define DV_DIALECT_DV_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/Support/MemoryBuffer.h"

#include <mutex>

#include "dv/Dialect/DVDialect.h.inc"
#include "dv/Dialect/DVEnums.h.inc"
#include "dv/Dialect/DVInterfaces.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dv/Dialect/DVTypes.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dv/Dialect/DVAttrs.h.inc"
#define GET_OP_CLASSES
#include "dv/Dialect/DVOps.h.inc"

namespace dv {

/// The device that a TensorFlow node was pinned to.
constexpr llvm::StringLiteral kDeviceAttr = "dv.device";
/// The nodes that it was to share a device with.
constexpr llvm::StringLiteral kColocationAttr = "dv.colocation";
/// An imported access's own CaptureAttr and TracedAttr.
constexpr llvm::StringLiteral kCaptureAttr = "capture";
constexpr llvm::StringLiteral kTracedAttr = "traced";
/// In IR of version 1: the k of the `update_k` name scope around an access.
constexpr llvm::StringLiteral kUpdateScopeAttr = "dv.update_scope";
/// On a variable that is a slice of a partitioned one: the whole one's name,
/// and the slice's offset along each axis.
constexpr llvm::StringLiteral kPartOfAttr = "dv.part_of";
constexpr llvm::StringLiteral kOffsetsAttr = "dv.offsets";
/// On a node: attributes from a newer TensorFlow, which are only passed on.
constexpr llvm::StringLiteral kNewerOptionsAttr = "dv.newer_options";
/// Marks a variable that holds a component for the length of one call.
constexpr llvm::StringLiteral kScratchAttr = "dv.scratch";
/// On a module: the folder of files to carry over as assets.extra.
constexpr llvm::StringLiteral kExtraAssetsAttr = "dv.extra_assets";
/// Marks a module whose file had no signature, so that dv made its entries.
constexpr llvm::StringLiteral kUnsignedAttr = "dv.no_signatures";
/// On a function's result: the type that its signature promised. It is only
/// passed on to clients, where inference finds none. On an argument with no
/// rank: the type to compile it as, unless the user gives another.
constexpr llvm::StringLiteral kDeclaredTypeAttr = "dv.declared";
/// Marks an argument that is one replica's share of a batch.
constexpr llvm::StringLiteral kShareAttr = "dv.share";
/// Marks an op that runs on the host.
constexpr llvm::StringLiteral kHostAttr = "dv.host";

constexpr unsigned kMaxReplicas = 1 << 14;

/// The component `[own]`: the current replica's, with no aggregation.
constexpr int64_t kOwnComponent = -1;

enum class Context : uint8_t { Plain, CrossReplica, Replica, Update };

/// The context that `op` stands in. It is Plain outside every `dv.scope`.
Context getEnclosingContext(mlir::Operation *op);

/// The type that one replica sees: T for `!dv.per_replica<T>` and for T.
mlir::TensorType getComponentType(mlir::Type type);

/// The symbol that an access or a handle names; null for other ops.
mlir::StringAttr getResourceName(mlir::Operation *op);

/// The component that an access or a handle names; null if it names none.
mlir::IntegerAttr getComponent(mlir::Operation *op);
void setComponent(mlir::Operation *op, std::optional<int64_t> component);

/// Whether `op` is a write, or a handle through which one might happen.
inline bool mayWrite(mlir::Operation *op) {
  return getResourceName(op) && !llvm::isa<ReadOp>(op);
}

/// A function's result types as clients should be told them.
llvm::SmallVector<mlir::Type> getPromisedTypes(mlir::Operation *function);

/// A path for an asset, and a resource for a variable or a table.
mlir::RankedTensorType getHandleType(mlir::Operation *symbol);

/// Whether one tensor could have both types.
bool areCompatible(mlir::Type a, mlir::Type b);

/// Whether values of this type cannot be in a device's memory.
bool isHostOnly(mlir::Type type);

/// The TensorFlow node that `loc` names, or else its place in a file.
std::string describe(mlir::Location loc);

/// Adds a variable to the table's module under a free name.
VariableOp addVariable(mlir::SymbolTable &symbols, mlir::Location loc,
                       const llvm::Twine &name, mlir::Type type,
                       mlir::TypedAttr initial);

} // namespace dv

#endif // DV_DIALECT_DV_H
