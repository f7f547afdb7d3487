// Recognises the files that people mistake for a SavedModel or a part of one.

#include "dv/TensorFlow/Format/Identify.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fstream>
#include <set>

using namespace llvm;
using namespace dv::format;

static constexpr StringLiteral
    kKeras = "a Keras file, which holds no graph; load it in Keras and call "
             "model.export(FOLDER)",
    kCheckpoint = "a checkpoint, which is not a whole model; restore it into "
                  "the model and call tf.saved_model.save";

static std::string readStart(const std::string &path) {
  std::string start(512, '\0');
  // Reading a pipe would use it up.
  if (!sys::fs::is_regular_file(path))
    return "";
  start.resize(std::ifstream(path, std::ios::binary)
                   .read(start.data(), std::ssize(start))
                   .gcount());
  return start;
}

StringRef dv::format::identifyStandIn(const std::string &path) {
  return readStart(path).starts_with("version https://git-lfs.")
             ? "it is a Git LFS pointer; fetch the real file with 'git lfs "
               "pull'"
             : "";
}

static StringRef identifyFile(const std::string &path) {
  std::string bytes = readStart(path);
  StringRef start = bytes, name = sys::path::filename(path);
  auto startsWithAny = [&](std::initializer_list<StringRef> magics) {
    return any_of(magics, [&](StringRef x) { return start.starts_with(x); });
  };
  bool isZip = start.starts_with("PK\3\4");
  if (start.starts_with("\x89HDF") || name.ends_with(".keras") ||
      name.ends_with(".h5") || (isZip && start.contains("keras_version")))
    return kKeras;
  if (start.substr(4).starts_with("TFL3") || name.ends_with(".tflite"))
    return "a TensorFlow Lite file; give dv the SavedModel that it was "
           "converted from";
  // Both start with a version: a SavedModel's is 1, and ONNX's is from 3 up.
  if (name.ends_with(".onnx") ||
      (start.size() > 2 && start[0] == 8 && start[1] >= 3 && start[1] < 32 &&
       !name.starts_with("saved_model.")))
    return "an ONNX file; give dv the SavedModel that it was converted from";
  if (isZip && start.contains("data.pkl"))
    return "a PyTorch file, and dv reads TensorFlow's SavedModels";
  if (isZip || start.substr(257).starts_with("ustar") ||
      startsWithAny(
          {"\x1f\x8b", "BZh", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd", "7z\xbc"}))
    return "an archive; unpack it, and give dv the folder with saved_model.pb";
  if (start.starts_with_insensitive("<!doctype html") ||
      start.starts_with_insensitive("<html"))
    return "a web page; download the model again";
  if (name.ends_with(".index") || name.ends_with(".meta") ||
      name.contains(".data-0") || start.starts_with("model_checkpoint_path") ||
      (bytes.empty() && sys::fs::exists(path + ".index")))
    return kCheckpoint;
  return "";
}

static std::string identifyFolder(const std::string &path) {
  constexpr size_t kMaxLookedAt = 1000;
  std::set<std::string> entries;
  std::error_code error;
  for (sys::fs::directory_iterator entry(path, error), end;
       entry != end && !error && entries.size() < kMaxLookedAt;
       entry.increment(error))
    entries.insert(entry->path());
  if (error)
    return error.message();
  for (const std::string &entry : entries)
    if (sys::fs::exists(entry + "/saved_model.pb"))
      return "it holds no saved_model.pb, but '" + entry +
             "' does; give dv that";
  for (const std::string &entry : entries)
    if (StringRef kind = identifyFile(entry); !kind.empty())
      return ("it holds no saved_model.pb, and its '" +
              sys::path::filename(entry) + "' is " + kind)
          .str();
  return "";
}

std::string dv::format::identifyOther(const std::string &path) {
  if (sys::fs::is_directory(path))
    return identifyFolder(path);
  if (StringRef standIn = identifyStandIn(path); !standIn.empty())
    return standIn.str();
  if (is_contained({"fingerprint.pb", "keras_metadata.pb"},
                   sys::path::filename(path)))
    return "it is only a part of a SavedModel; give dv its folder";
  StringRef kind = identifyFile(path);
  return kind.empty() ? "" : ("it is " + kind).str();
}

std::string dv::format::decodeText(StringRef bytes) {
  // A copy, since the conversion needs it aligned.
  std::string copy = bytes.str(), text;
  ArrayRef<char> all(copy.data(), copy.size());
  if (hasUTF16ByteOrderMark(all) && convertUTF16ToUTF8String(all, text))
    return text;
  return bytes.starts_with("\xef\xbb\xbf") ? copy.substr(3) : copy;
}
