// Writes functions and regions into a TensorFlow function library.

#ifndef DV_LIB_EXPORT_FUNCTIONS_H
#define DV_LIB_EXPORT_FUNCTIONS_H

#include "Protos.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dv::exporter {

/// A function in the library, and the variables and tables that follow its own
/// arguments.
struct WrittenFunction {
  std::string name;
  llvm::SmallVector<mlir::StringAttr> captures;
};

class Library {
public:
  explicit Library(format::Graph::Library &proto) : proto(proto) {}

  /// Writes `function` with its arguments and results in the given orders.
  /// Throws rt::Error, naming the node.
  WrittenFunction add(mlir::func::FuncOp function,
                      llvm::ArrayRef<unsigned> argumentOrder,
                      llvm::ArrayRef<unsigned> resultOrder);

  /// Adds an empty function under a name of its own.
  format::Function &create(llvm::StringRef wanted);

private:
  format::Graph::Library &proto;
};

} // namespace dv::exporter

#endif // DV_LIB_EXPORT_FUNCTIONS_H
