// Turns a model's signatures, and what it runs when it is loaded, into
// functions. Signatures.cpp has the former and Initializers.cpp the latter.

#ifndef DV_LIB_TENSORFLOW_IMPORT_MODULEIMPORTER_H
#define DV_LIB_TENSORFLOW_IMPORT_MODULEIMPORTER_H

#include "Body.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dv::importer {

class ModuleImporter {
public:
  ModuleImporter(const format::LoadedModel &file, mlir::ModuleOp module)
      : meta(file.meta), symbols(module), model(file, symbols),
        builder(module.getContext()) {}

  /// Null after a diagnostic.
  mlir::func::FuncOp importEntry(const std::string &key,
                                 const format::Signature &signature);
  /// After the entries, which decide the tables that are needed.
  mlir::LogicalResult importInitializers();

  Model &getModel() { return model; }

private:
  /// A signature's tensors by name, in order.
  using Ports = std::map<std::string, format::TensorInfo>;

  mlir::func::FuncOp importFunction(llvm::StringRef name, const Ports &inputs,
                                    const Ports &outputs,
                                    llvm::ArrayRef<std::string> targets);
  mlir::TensorType getInputType(const format::TensorInfo &info,
                                const format::Node *node);
  /// Before version 22 an empty shape also meant an unknown one.
  bool isAmbiguous(mlir::TensorType declared) const;
  const format::Node *findNode(llvm::StringRef tensor) const;
  const format::Tensor *findDefault(const format::Signature &signature,
                                    const std::string &key,
                                    llvm::StringRef tensor) const;

  mlir::LogicalResult importInitializer(llvm::StringRef name,
                                        llvm::ArrayRef<std::string> nodes,
                                        bool isRunByLoaders);
  std::vector<std::string> findUnusedFillers();
  void restoreTables();

  const format::MetaGraph &meta;
  mlir::SymbolTable symbols;
  Model model;
  mlir::OpBuilder builder;
};

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_MODULEIMPORTER_H
