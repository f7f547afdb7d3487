// A saved state as a TensorFlow checkpoint. docs/formats.md lists its keys.

#include "Execution/SavedState.h"

#include "dv/Runtime/Checkpoint.h"
#include "dv/Runtime/StagedOutput.h"

#include <algorithm>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <protozero/pbf_builder.hpp>
#include <unistd.h>

using namespace dv::rt;
namespace fs = std::filesystem;

static constexpr int64_t kStateVersion = 1;
static constexpr const char *kVersionKey = "_DV_STATE_VERSION",
                            *kUnsetKey = "_DV_UNSET_VARIABLES",
                            *kVariableSuffix = "/.ATTRIBUTES/VARIABLE_VALUE",
                            *kTableSuffix = "/.ATTRIBUTES/table",
                            *kKeysSuffix = "/.ATTRIBUTES/table-keys",
                            *kValuesSuffix = "/.ATTRIBUTES/table-values",
                            *kStreamSuffix = "/.ATTRIBUTES/RANDOM_POSITION";

/// Every file of a saved state. TensorFlow finds the others by the first.
static constexpr std::array kStateFiles = {"checkpoint", "state.index",
                                           "state.data-00000-of-00001"};

static std::string getStatePrefix(const std::string &folder) {
  return folder + "/state";
}

namespace {

/// A TrackableObjectGraph, of a root whose children have one attribute each.
class ObjectGraph {
public:
  void addChild(const std::string &name, const char *attribute,
                const std::string &key) {
    std::string reference, value, node;
    protozero::pbf_writer(reference).add_int32(kReferenceNode, ++childCount);
    protozero::pbf_writer(reference).add_string(kReferenceName, name);
    protozero::pbf_writer(root).add_message(kNodeChildren, reference);
    protozero::pbf_writer(value).add_string(kAttributeName, attribute);
    protozero::pbf_writer(value).add_string(kAttributeKey, key);
    protozero::pbf_writer(node).add_message(kNodeAttributes, value);
    protozero::pbf_writer(children).add_message(kGraphNodes, node);
  }

  std::string encode() const {
    std::string graph;
    protozero::pbf_writer(graph).add_message(kGraphNodes, root);
    return graph + children;
  }

private:
  static constexpr uint32_t kGraphNodes = 1, kNodeChildren = 1,
                            kNodeAttributes = 2, kReferenceNode = 1,
                            kReferenceName = 2, kAttributeName = 1,
                            kAttributeKey = 3;

  std::string root, children;
  int32_t childCount = 0;
};

} // namespace

/// Names the objects as `dv convert` does, which counts scratch variables and
/// static tables too. TensorFlow can then restore the converted model.
static std::string describeObjects(const Program &program,
                                   const SavedState &saved) {
  ObjectGraph graph;
  int variables = 0, tables = 0;
  for (const Global &global : program.globals) {
    if (!global.tableKind.empty()) {
      std::string name = join("table_", tables++);
      if (saved.tables.contains(global.name))
        graph.addChild(name, "table", global.name + kTableSuffix);
    } else if (global.kind != Global::Kind::Asset) {
      std::string name = join("variable_", variables++);
      auto found = saved.variables.find(global.name);
      if (found != saved.variables.end() && found->second)
        graph.addChild(name, "VARIABLE_VALUE", global.name + kVariableSuffix);
    }
  }
  return graph.encode();
}

static std::map<std::string, Tensor> listTensors(const Program &program,
                                                 const SavedState &saved) {
  auto makeScalar = [](DType dtype, int64_t value) {
    return Tensor::fromIntegers(dtype, {}, {&value, 1});
  };
  std::map<std::string, Tensor> tensors;
  tensors[kVersionKey] = makeScalar(DType::I64, kStateVersion);
  tensors[std::string(checkpoint::kObjectsKey)] =
      Tensor::fromStrings({}, {describeObjects(program, saved)});
  std::vector<std::string> unset;
  for (const auto &[name, value] : saved.variables) {
    if (value)
      tensors[name + kVariableSuffix] = value;
    else
      unset.push_back(name);
  }
  if (!unset.empty())
    tensors[kUnsetKey] = Tensor::fromStrings({std::ssize(unset)}, unset);
  for (const auto &[name, contents] : saved.tables) {
    tensors[name + kKeysSuffix] = contents.keys;
    tensors[name + kValuesSuffix] = contents.values;
  }
  for (const auto &[name, position] : saved.streams)
    tensors[name + kStreamSuffix] =
        makeScalar(DType::U64, static_cast<int64_t>(position));
  return tensors;
}

/// A folder with any other file in it is not one, since that file would go.
static bool isSavedState(const std::string &folder) {
  std::error_code error;
  for (const fs::path &file : fs::directory_iterator(folder, error))
    if (std::ranges::count(kStateFiles, file.filename().string()) == 0)
      return false;
  try {
    return checkpoint::readIndex(getStatePrefix(folder))
        .entries.contains(kVersionKey);
  } catch (const Error &) {
    return false;
  }
}

void dv::rt::checkStateFolder(const std::string &folder) {
  if (folder.empty())
    fail("cannot save the state: the folder has no name");
  if (isOccupied(folder) && !isSavedState(folder))
    fail("cannot write '", folder,
         "': it exists and holds something other than a saved state; choose "
         "another name");
}

/// Unlike a compiled model, a state cannot be made again after a power cut.
static void flushToDisk(const std::string &path) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  // Some file systems cannot flush a folder.
  bool succeeded = file >= 0 && (fsync(file) == 0 || errno == EINVAL);
  std::string cause = std::strerror(errno);
  if (file >= 0)
    close(file);
  if (!succeeded)
    fail("cannot write '", path, "': ", cause);
}

void dv::rt::writeState(const Program &program, const SavedState &saved,
                        const std::string &folder) {
  std::map<std::string, Tensor> tensors = listTensors(program, saved);
  std::map<std::string, checkpoint::Value> values;
  for (const auto &[key, tensor] : tensors) {
    checkpoint::Value &value = values[key];
    value = {static_cast<int32_t>(tensor.getDType()),
             tensor.getShape(),
             {tensor.getBytes(), tensor.getByteSize()}};
    if (tensor.getDType() == DType::String)
      value.strings = tensor.strings();
  }

  checkStateFolder(folder);
  StagedOutput output(folder);
  output.createFolder();
  checkpoint::write(getStatePrefix(output.getPath()), values);
  std::ofstream pointer(output.getPath() + "/checkpoint");
  if (!(pointer << "model_checkpoint_path: \"state\"\n" << std::flush))
    fail("cannot write '", folder, "': ", std::strerror(errno));
  for (const char *name : kStateFiles)
    flushToDisk(output.getPath() + "/" + name);
  flushToDisk(output.getPath());
  // Writing may have taken long enough for the folder to change.
  checkStateFolder(folder);
  output.publishFolder();
}

namespace {

class StateReader {
public:
  explicit StateReader(const std::string &prefix) {
    try {
      index = checkpoint::readIndex(prefix);
    } catch (const Error &error) {
      fail("cannot read '", prefix, ".index': ", error.what());
    }
    if (!index.entries.contains(kVersionKey))
      fail("it is a checkpoint, but not a state that dv saved");
    path = checkpoint::getShardPath(prefix, 0, 1);
    data.open(path, std::ios::binary | std::ios::ate);
    if (!data)
      fail("cannot read '", path, "': ", std::strerror(errno));
    fileBytes = data.tellg();
  }

  Tensor read(const std::string &key) try {
    const checkpoint::Entry &entry = index.entries.at(key);
    auto dtype = static_cast<DType>(entry.dtype);
    if (entry.offset < 0 || entry.size < 0 || entry.offset > fileBytes ||
        entry.size > fileBytes - entry.offset)
      fail("the file is too short, or the index is damaged");
    Tensor bytes = Tensor::allocate(DType::U8, {entry.size});
    if (!data.seekg(entry.offset).read(bytes.getBytes(), entry.size))
      fail("the file is too short");
    std::vector<std::string> strings =
        checkpoint::verifyEntry(entry, {bytes.getBytes(), bytes.getByteSize()});
    if (entry.dtype == static_cast<int32_t>(DType::String))
      return Tensor::fromStrings(entry.shape, std::move(strings));
    if (entry.dtype != static_cast<int32_t>(dtype) || getWidth(dtype) == 0 ||
        countElements(entry.shape) * getWidth(dtype) != bytes.getByteSize())
      fail("its type and its shape do not match its size");
    return {dtype, entry.shape, bytes.getBuffer()};
  } catch (const Error &error) {
    fail("cannot read '", key, "' from '", path, "': ", error.what());
  }

  int64_t readInteger(const std::string &key) {
    Tensor tensor = read(key);
    if (tensor.getRank() != 0)
      fail("'", key, "' is not one number");
    return tensor.toIntegers()[0];
  }

  checkpoint::Index index;

private:
  std::string path;
  std::ifstream data;
  int64_t fileBytes = 0;
};

} // namespace

static std::optional<std::string> removeSuffix(const std::string &key,
                                               std::string_view suffix) {
  if (!key.ends_with(suffix))
    return std::nullopt;
  return key.substr(0, key.size() - suffix.size());
}

SavedState dv::rt::readState(const std::string &folder) {
  if (std::error_code error;
      !fs::exists(getStatePrefix(folder) + ".index", error))
    fail("it has no state.index; give a folder that --save-state wrote");
  StateReader reader(getStatePrefix(folder));
  if (int64_t version = reader.readInteger(kVersionKey);
      version > kStateVersion)
    fail("it has version ", version, " and this dv reads up to ", kStateVersion,
         "; use a newer dv");
  SavedState saved;
  for (const auto &[key, entry] : reader.index.entries) {
    if (auto name = removeSuffix(key, kVariableSuffix))
      saved.variables[*name] = reader.read(key);
    if (auto name = removeSuffix(key, kKeysSuffix))
      saved.tables[*name].keys = reader.read(key);
    if (auto name = removeSuffix(key, kValuesSuffix))
      saved.tables[*name].values = reader.read(key);
    if (auto name = removeSuffix(key, kStreamSuffix))
      saved.streams[*name] = reader.readInteger(key);
  }
  if (reader.index.entries.contains(kUnsetKey)) {
    Tensor names = reader.read(kUnsetKey);
    for (const std::string &name : names.strings())
      saved.variables.try_emplace(name);
  }
  return saved;
}
