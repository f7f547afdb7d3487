// What an import keeps of its file besides the computation, so that a converted
// model can take the file's place.

#ifndef DV_DIALECT_ORIGIN_H
#define DV_DIALECT_ORIGIN_H

#include "llvm/ADT/StringRef.h"

namespace dv {

/// On a module: the model's folder, if it has files to carry over.
constexpr llvm::StringLiteral kFolderAttr = "dv.folder";
/// On a module: the files in assets/ that the model lists.
constexpr llvm::StringLiteral kListedAssetsAttr = "dv.listed_assets";
/// On a module: its meta graph's tags, unless they are just `serve`.
constexpr llvm::StringLiteral kTagsAttr = "dv.tags";
/// On a module: the version that its author gave the meta graph.
constexpr llvm::StringLiteral kModelVersionAttr = "dv.model_version";
/// On an initializer that TensorFlow's loaders would not run.
constexpr llvm::StringLiteral kUnlistedAttr = "dv.unlisted";

/// On an entry's argument or result: the name of its tensor in the graph.
constexpr llvm::StringLiteral kTensorNameAttr = "dv.tensor";
/// On an entry's argument: its value when a request leaves it out.
constexpr llvm::StringLiteral kDefaultAttr = "dv.default";

/// On an op from a function with `jit_compile=True`: a number for that call.
/// The op means what it does in XLA, where a bad index is no error.
constexpr llvm::StringLiteral kJitCompileAttr = "dv.jit_compile";

} // namespace dv

#endif // DV_DIALECT_ORIGIN_H
