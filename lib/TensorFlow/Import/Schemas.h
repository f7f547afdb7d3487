// Finds what each node takes and gives, even if its op is a third party's.

#ifndef DV_LIB_TENSORFLOW_IMPORT_SCHEMAS_H
#define DV_LIB_TENSORFLOW_IMPORT_SCHEMAS_H

#include "dv/Dialect/Schema.h"
#include "dv/TensorFlow/Format/saved_model.pb.h"

#include <map>

namespace dv::importer {

class Schemas {
public:
  explicit Schemas(const format::MetaGraph &meta);

  /// dv's own schema, or else the file's, or else one that the node's users
  /// imply. Null for a call of a function, and if there is none.
  const Schema *find(const format::Node &node) const;

  // The type of one of a node's tensors; DT_INVALID if it is not known.
  format::DataType getResultType(const format::Node &node,
                                 int64_t position) const;
  format::DataType getOperandType(const format::Node &node,
                                  int64_t position) const;

private:
  void inferFromUsers(const format::Function &function);

  llvm::StringMap<const format::OpDef *> functions;
  llvm::StringMap<Schema> declared;
  std::map<const format::Node *, Schema> inferred;
};

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_SCHEMAS_H
