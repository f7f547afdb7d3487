// Gives a signature to what was saved without one.

#ifndef DV_LIB_IMPORT_ENTRIES_H
#define DV_LIB_IMPORT_ENTRIES_H

#include "dv/Format/SavedModel.h"

namespace dv::importer {

/// The dotted paths of the saved functions that have one concrete form.
std::vector<std::string> listSavedFunctions(const format::MetaGraph &meta);

/// Adds the signature `path`, and the nodes that call that saved function as
/// TensorFlow would have written them. Returns false if there is no such path.
llvm::Expected<bool> addFunctionSignature(format::MetaGraph &meta,
                                          const std::string &path);

/// Adds `serving_default`, from the placeholders that `outputs` need.
llvm::Error addGraphSignature(format::MetaGraph &meta,
                              llvm::ArrayRef<std::string> outputs);

/// The name of the one concrete function behind a child of `object`, or "".
std::string findMethod(const format::ObjectGraph &graph,
                       const format::Object &object, llvm::StringRef name);

} // namespace dv::importer

#endif // DV_LIB_IMPORT_ENTRIES_H
