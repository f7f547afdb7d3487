// What the server reads from a model's folders without loading the model.

#ifndef DV_LIB_SERVER_MODELS_FILES_H
#define DV_LIB_SERVER_MODELS_FILES_H

#include <filesystem>
#include <map>
#include <vector>

namespace dv::server {

using Path = std::filesystem::path;

std::string readFile(const Path &path);

/// The children whose names are numbers. Fails if the folder cannot be read.
std::map<int64_t, Path> listVersions(const Path &basePath);

/// A version is a folder, or a file that is the whole model. These two give an
/// empty path if it has no such file.
Path findCompiledFile(const Path &version);
Path findSavedModelFile(const Path &version);

/// SHA-256 in hex of some words, and of the contents of some files.
std::string digest(const std::vector<std::string> &words,
                   const std::vector<Path> &files);
/// The same of all that a version's answers depend on, wherever it lies.
std::string digestModel(const Path &version);

/// Changes when any file in the version does, and is quick to take.
std::string takeStamp(const Path &version);

} // namespace dv::server

#endif // DV_LIB_SERVER_MODELS_FILES_H
