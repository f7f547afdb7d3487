// The entries of a model, without importing it.

#ifndef DV_TENSORFLOW_IMPORT_ENTRIES_H
#define DV_TENSORFLOW_IMPORT_ENTRIES_H

#include "dv/Import/Import.h"

namespace dv {

/// The entries that `importSavedModel` would import; none if it would fail
/// before it came to them.
std::vector<std::string> listEntries(const std::string &path,
                                     const ImportOptions &options);

} // namespace dv

#endif // DV_TENSORFLOW_IMPORT_ENTRIES_H
