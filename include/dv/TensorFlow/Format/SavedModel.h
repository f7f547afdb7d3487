// Finding, reading and writing saved_model.pb.

#ifndef DV_TENSORFLOW_FORMAT_SAVEDMODEL_H
#define DV_TENSORFLOW_FORMAT_SAVEDMODEL_H

#include "dv/TensorFlow/Format/saved_model.pb.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace dv::format {

constexpr llvm::StringLiteral kDefaultSignature = "serving_default";
constexpr llvm::StringLiteral kInitSignature = "__saved_model_init_op";
constexpr llvm::StringLiteral kTrainSignature = "__saved_model_train_op";
/// The collection of what a TensorFlow 1 model runs when it is loaded.
constexpr llvm::StringLiteral kMainOpCollection = "saved_model_main_op";
/// The parameters with which TensorFlow Serving may batch this one model.
constexpr llvm::StringLiteral kBatchingFile = "batching_params.pbtxt";
/// What a converted model takes over from its source's folder.
constexpr std::array<llvm::StringLiteral, 3> kCarriedFiles = {
    "assets", "assets.extra", kBatchingFile};

struct LoadedModel {
  /// Whether a file is within the model, once links are followed.
  bool owns(const std::string &path) const;
  /// The absolute path of the folder that holds saved_model.pb.
  std::string folder;
  MetaGraph meta;
  /// The tags of each other meta graph in the file, joined by commas.
  std::vector<std::string> otherTags;
};

/// `path` is a model's folder, its saved_model.pb or .pbtxt, or a folder of
/// numbered versions. With no tags it takes the only meta graph, or `serve`,
/// or the one with no tags.
llvm::Expected<LoadedModel> readSavedModel(const std::string &path,
                                           llvm::ArrayRef<std::string> tags);

/// Reads a GraphDef, binary or text, as a meta graph with nothing else in it.
llvm::Expected<LoadedModel> readGraphDef(const std::string &path);

/// The same message always gives the same bytes.
void serialize(const google::protobuf::Message &message,
               llvm::raw_ostream &stream);

/// Writes a SavedModel or a GraphDef, unless it is too large for TensorFlow.
llvm::Error writeMessage(const google::protobuf::Message &message,
                         const std::string &path);

inline std::string getCheckpointPrefix(const std::string &folder) {
  return folder + "/variables/variables";
}

} // namespace dv::format

#endif // DV_TENSORFLOW_FORMAT_SAVEDMODEL_H
