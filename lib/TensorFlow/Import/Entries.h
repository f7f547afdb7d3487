// Chooses a model's entries, and gives a signature to the saved functions among
// them.

#ifndef DV_LIB_TENSORFLOW_IMPORT_ENTRIES_H
#define DV_LIB_TENSORFLOW_IMPORT_ENTRIES_H

#include "dv/TensorFlow/Format/SavedModel.h"

#include <set>

namespace dv::importer {

/// The signatures that clients can call.
std::set<std::string> listSignatures(const format::MetaGraph &meta);

/// The dotted paths of the saved functions that have one concrete form. A
/// function that is the root itself is `serving_default`.
std::vector<std::string> listSavedFunctions(const format::MetaGraph &meta);

/// Gives each wanted entry a signature in `meta`, and returns their keys. With
/// none wanted it takes every signature, or else every saved function.
llvm::Expected<std::set<std::string>>
chooseEntries(format::MetaGraph &meta, llvm::ArrayRef<std::string> wanted);

/// Whether a node was added for a saved function, and is not in the file.
inline bool isAddedNode(llvm::StringRef name) { return name.contains('@'); }

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_ENTRIES_H
