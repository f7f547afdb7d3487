// The graph dialect: TensorFlow nodes, known or not.

#ifndef DV_DIALECT_GRAPH_H
#define DV_DIALECT_GRAPH_H

#include "dv/Dialect/DV.h"

#include "dv/Dialect/GraphDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dv/Dialect/GraphAttrs.h.inc"
#define GET_OP_CLASSES
#include "dv/Dialect/GraphOps.h.inc"

namespace dv::graph {

/// Creates a node with one result.
mlir::Value createNode(mlir::OpBuilder &builder, mlir::Location loc,
                       llvm::StringRef kind, mlir::Type type,
                       mlir::ValueRange inputs,
                       llvm::ArrayRef<mlir::NamedAttribute> options = {});

/// The node of that kind which defines `value`, or null.
NodeOp getDefiningNode(mlir::Value value, llvm::StringRef kind);

/// A node's string attribute.
llvm::StringRef getString(NodeOp node, llvm::StringRef name,
                          llvm::StringRef fallback = "");

/// Whether a node's data format puts channels first.
bool isChannelsFirst(NodeOp node);

/// Whether a node of this kind waits for peers on other devices.
bool isCollective(llvm::StringRef kind);

/// Whether a node of this kind sets the whole contents of a table.
bool fillsTable(llvm::StringRef kind);

/// The tables that some node within `op` fills.
llvm::DenseSet<mlir::StringAttr> findFilledTables(mlir::Operation *op);

/// `value` as `type`, through a `tensor.cast` if they differ.
mlir::Value castTo(mlir::OpBuilder &builder, mlir::Value value,
                   mlir::Type type);

/// The value behind any number of `tensor.cast` ops and Identity nodes.
mlir::Value skipIdentities(mlir::Value value);

} // namespace dv::graph

#endif // DV_DIALECT_GRAPH_H
