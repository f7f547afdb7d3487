// Writes functions and regions into a TensorFlow function library.

#ifndef DV_LIB_TENSORFLOW_EXPORT_FUNCTIONS_H
#define DV_LIB_TENSORFLOW_EXPORT_FUNCTIONS_H

#include "Protos.h"
#include "Weights.h"
#include "dv/Dialect/Graph.h"
#include "dv/TensorFlow/Format/saved_model.pb.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dv::exporter {

/// A function in the library, and the variables, weights, tables and assets
/// that follow its own arguments.
struct WrittenFunction {
  std::string name;
  llvm::SmallVector<mlir::StringAttr> captures;
  /// For each tensor, such as "split:output:1", its number among its node's
  /// results, unless that is 0.
  llvm::StringMap<unsigned> resultNumbers;
};

class Library {
public:
  Library(format::Graph::Library &proto, mlir::SymbolTable &symbols,
          const Weights &weights)
      : proto(proto), symbols(symbols), weights(weights) {}

  /// A handle, or a shared constant itself.
  mlir::Type getCaptureType(mlir::StringAttr name) const;
  const Weights &getWeights() const { return weights; }

  /// Writes `function` with its arguments and results in the given orders.
  /// Throws rt::Error, naming the node.
  WrittenFunction add(mlir::func::FuncOp function,
                      llvm::ArrayRef<unsigned> argumentOrder,
                      llvm::ArrayRef<unsigned> resultOrder);

  /// Writes a function that an op takes as an attribute, and gives its name.
  std::string addOutlined(mlir::FlatSymbolRefAttr symbol);

  /// Adds an empty function under a name of its own.
  format::Function &create(llvm::StringRef wanted);

private:
  format::Graph::Library &proto;
  mlir::SymbolTable &symbols;
  const Weights &weights;
  llvm::DenseMap<mlir::Attribute, std::string> outlined;
};

} // namespace dv::exporter

#endif // DV_LIB_TENSORFLOW_EXPORT_FUNCTIONS_H
