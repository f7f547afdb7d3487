// Reads and writes the variable behind a handle on behalf of a node.

#ifndef DV_LIB_TENSORFLOW_IMPORT_ACCESS_H
#define DV_LIB_TENSORFLOW_IMPORT_ACCESS_H

#include "Body.h"

namespace dv::importer {

class Access {
public:
  Access(Model &model, mlir::OpBuilder &builder, const Site &site,
         mlir::Value handle);

  /// False if the handle is not known to be one variable's.
  explicit operator bool() const { return variable != nullptr; }
  VariableOp getVariable() const { return variable; }

  mlir::Value read() const;
  void assign(mlir::Value value) const;
  void add(mlir::Value value) const;
  void subtract(mlir::Value value) const;
  void scatter(ScatterKind kind, mlir::Value updates,
               mlir::Value indices) const;
  /// `bounds` are the begin, the end and the strides of a StridedSlice.
  void assignSlice(mlir::Value value, mlir::ValueRange bounds,
                   mlir::DictionaryAttr masks) const;

private:
  template <typename Op, typename... Arguments>
  Op create(Arguments &&...arguments) const;
  /// The bounds of the shard's rows in the whole variable.
  Values getShardBounds() const;

  Model &model;
  mlir::OpBuilder &builder;
  const Site &site;
  HandleOp handle;
  VariableOp variable;
  std::optional<Shard> shard;
};

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_ACCESS_H
