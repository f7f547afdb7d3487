// Finding, reading and writing saved_model.pb.

#include "dv/TensorFlow/Format/SavedModel.h"

#include "dv/TensorFlow/Format/Files.h"
#include "dv/TensorFlow/Format/Identify.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <google/protobuf/empty.pb.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>
#include <set>

using namespace llvm;
using namespace dv::format;
namespace pb = google::protobuf;

static Error cannotRead(const Twine &path, const Twine &cause) {
  return createStringError("cannot read '" + path + "': " + cause);
}

/// What the file really is says more than why it could not be read.
static Error explainUnreadable(const std::string &path,
                               const Twine &otherwise) {
  std::string other = identifyOther(path);
  return other.empty() ? cannotRead(path, otherwise) : cannotRead(path, other);
}

static std::string findIn(const std::string &folder) {
  for (const char *name : {"/saved_model.pb", "/saved_model.pbtxt"})
    if (sys::fs::exists(folder + name))
      return folder + name;
  return "";
}

static Expected<std::string> findModelFile(const std::string &path) {
  if (std::error_code error =
          sys::fs::access(path, sys::fs::AccessMode::Exist)) {
    bool isCheckpointPrefix = sys::fs::exists(path + ".index");
    if (isCheckpointPrefix)
      return explainUnreadable(path, "");
    return cannotRead(path, error.message());
  }
  if (!sys::fs::is_directory(path))
    return path;
  std::string found = findIn(path);
  if (!found.empty())
    return found;
  // TensorFlow Serving takes the highest version.
  int64_t newest = -1;
  std::error_code error;
  for (sys::fs::directory_iterator entry(path, error), end;
       entry != end && !error; entry.increment(error)) {
    int64_t version = 0;
    if (to_integer(sys::path::filename(entry->path()), version, 10) &&
        version > newest && !findIn(entry->path()).empty()) {
      newest = version;
      found = findIn(entry->path());
    }
  }
  if (found.empty())
    return explainUnreadable(
        path, "it holds no saved_model.pb, and no numbered folder that does");
  return found;
}

namespace {

/// Text may spell an Any out, as in `[type.googleapis.com/NAME] { ... }`.
struct AnyFinder : pb::TextFormat::Finder {
  const pb::Descriptor *FindAnyType(const pb::Message &, const std::string &,
                                    const std::string &name) const override {
    // A message with no fields skips whatever else is there.
    return name == "tensorflow.AssetFileDef" ? AssetFile::descriptor()
                                             : pb::Empty::descriptor();
  }
};

} // namespace

static Error parseText(const std::string &path, const std::string &text,
                       pb::Message &model) {
  struct FirstError : pb::io::ErrorCollector {
    void AddError(int line, int, const std::string &message) override {
      if (text.empty())
        text = "line " + std::to_string(line + 1) + ": " + message;
    }
    std::string text;
  } errors;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&errors);
  AnyFinder finder;
  parser.SetFinder(&finder);
  // dv's schema has only the fields that dv uses.
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(100);
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  return parser.Parse(&stream, &model) ? Error::success()
                                       : explainUnreadable(path, errors.text);
}

/// `hint` says what else the file might be.
template <typename Message>
static Expected<Message> parse(const std::string &path, const char *hint) {
  auto file = MemoryBuffer::getFile(path, /*IsText=*/false,
                                    /*RequiresNullTerminator=*/false);
  if (!file)
    return cannotRead(path, file.getError().message());
  StringRef bytes = (*file)->getBuffer();
  Message model;
  pb::LogSilencer quiet;
  if (StringRef(path).ends_with_insensitive(".pbtxt") &&
      bytes.size() <= INT_MAX) {
    if (Error error = parseText(path, decodeText(bytes), model))
      return error;
  } else if (bytes.size() > INT_MAX ||
             !model.ParseFromArray(bytes.data(),
                                   static_cast<int>(bytes.size()))) {
    return explainUnreadable(path, Twine("it is damaged, or ") + hint);
  }
  return model;
}

Expected<LoadedModel> dv::format::readGraphDef(const std::string &path) {
  Expected<Graph> graph =
      parse<Graph>(path, "it is not a GraphDef, which --outputs is for");
  if (!graph)
    return graph.takeError();
  if (graph->node().empty())
    return explainUnreadable(path, "it has no nodes, or it is not a GraphDef");
  LoadedModel model;
  *model.meta.mutable_graph_def() = std::move(*graph);
  return model;
}

/// TensorFlow 2's saver is often most of a file. dv reads the checkpoint
/// itself, so that memory can hold the IR instead.
static MetaGraph dropSaverFunctions(MetaGraph meta) {
  for (Function &function :
       *meta.mutable_graph_def()->mutable_library()->mutable_function())
    if (StringRef name = function.signature().name();
        name.starts_with("__inference__traced_save_") ||
        name.starts_with("__inference__traced_restore_"))
      function = Function();
  return meta;
}

using MetaGraphs = pb::RepeatedPtrField<MetaGraph>;

static MetaGraphs::iterator chooseGraph(MetaGraphs &graphs,
                                        ArrayRef<std::string> tags) {
  auto findTagged = [&](const std::set<std::string> &wanted) {
    return find_if(graphs, [&](const MetaGraph &meta) {
      const auto &own = meta.meta_info_def().tags();
      return std::set(own.begin(), own.end()) == wanted;
    });
  };
  if (!tags.empty())
    return findTagged({tags.begin(), tags.end()});
  if (graphs.size() == 1)
    return graphs.begin();
  auto served = findTagged({"serve"});
  // A Hub module's graph for inference has no tags.
  return served != graphs.end() ? served : findTagged({});
}

Expected<LoadedModel> dv::format::readSavedModel(const std::string &path,
                                                 ArrayRef<std::string> tags) {
  Expected<std::string> file = findModelFile(path);
  if (!file)
    return file.takeError();
  constexpr const char *kHint =
      "it is not a SavedModel; a bare GraphDef needs --outputs=NAME,...";
  Expected<SavedModel> model = parse<SavedModel>(*file, kHint);
  if (!model)
    return model.takeError();
  if (none_of(model->meta_graphs(), [](const MetaGraph &meta) {
        return meta.graph_def().node_size() > 0;
      }))
    return explainUnreadable(*file, Twine("it is empty, or ") + kHint);
  SmallString<256> folder(sys::path::parent_path(*file));
  if (std::error_code error = sys::fs::make_absolute(folder))
    return cannotRead(path, error.message());

  auto &graphs = *model->mutable_meta_graphs();
  auto chosen = chooseGraph(graphs, tags);
  std::vector<std::string> others;
  for (auto graph = graphs.begin(); graph != graphs.end(); ++graph)
    if (graph != chosen)
      others.push_back(join(graph->meta_info_def().tags(), ","));
  if (chosen == graphs.end())
    return cannotRead(*file,
                      "no graph has the tags '" +
                          (tags.empty() ? "serve" : join(tags, ",")) +
                          "'; try --tags=" + join(others, " or --tags="));
  return LoadedModel{folder.str().str(), dropSaverFunctions(std::move(*chosen)),
                     others};
}

bool LoadedModel::owns(const std::string &path) const {
  // A cache or a build tool may make every file a link into one other folder,
  // so the folder that saved_model.pb really lies in counts too.
  SmallString<256> real;
  return isWithin(path, folder) ||
         (!sys::fs::real_path(findIn(folder), real) &&
          isWithin(path, sys::path::parent_path(real).str()));
}

void dv::format::serialize(const pb::Message &message, raw_ostream &stream) {
  struct Sink : pb::io::CopyingOutputStream {
    explicit Sink(raw_ostream &stream) : stream(stream) {}
    bool Write(const void *bytes, int size) override {
      stream.write(static_cast<const char *>(bytes), size);
      return true;
    }
    raw_ostream &stream;
  } sink(stream);
  pb::io::CopyingOutputStreamAdaptor adaptor(&sink);
  pb::io::CodedOutputStream coded(&adaptor);
  coded.SetSerializationDeterministic(true);
  message.SerializeToCodedStream(&coded);
}

Error dv::format::writeMessage(const pb::Message &message,
                               const std::string &path) {
  if (message.ByteSizeLong() > INT_MAX)
    return createStringError(
        "the graph would pass the 2 GB that TensorFlow can read; write a "
        "SavedModel without --inline-weights, or choose fewer entries with "
        "--entry");
  return writeFile(path, [&](raw_ostream &file) {
    serialize(message, file);
    return Error::success();
  });
}
