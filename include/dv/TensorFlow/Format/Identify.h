// Recognises the files that people mistake for a SavedModel or a part of one.

#ifndef DV_TENSORFLOW_FORMAT_IDENTIFY_H
#define DV_TENSORFLOW_FORMAT_IDENTIFY_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace dv::format {

/// What the file or folder is and what to do about it, as in "it is an archive;
/// unpack it". Empty if it is nothing that dv recognises.
std::string identifyOther(const std::string &path);

/// The same for a file that only stands for the real one, such as a Git LFS
/// pointer.
llvm::StringRef identifyStandIn(const std::string &path);

/// The file without a byte order mark, and in UTF-8 if it was UTF-16.
std::string decodeText(llvm::StringRef bytes);

} // namespace dv::format

#endif // DV_TENSORFLOW_FORMAT_IDENTIFY_H
