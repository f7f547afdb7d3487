// Runs calls in the user's TensorFlow, in a child process, since a faulty model
// can hang or abort it. tensorflow_side.py describes the files by which the two
// talk.

#include "Replay.h"

#include "dv/TensorFlow/Export/Tensors.h"
#include "dv/TensorFlow/Format/Files.h"
#include "dv/TensorFlow/Format/SavedModel.h"
#include "dv/TensorFlow/Import/Tensors.h"

#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace llvm;
using namespace dv;
using namespace dv::verifier;

static constexpr StringLiteral kScript =
#include "dv/Verify/tensorflow_side.py.inc"
    ;

static format::FunctionRef describeModel(const Job &job, Loader loader,
                                         double timeoutSeconds) {
  format::FunctionRef message;
  auto setList = [&](const char *name, const auto &texts) {
    format::Attr::List &list = *(*message.mutable_attr())[name].mutable_list();
    for (const std::string &text : texts)
      list.add_s(text);
  };
  std::string path = job.model;
  if (job.import.outputs.empty()) {
    auto file = format::readSavedModel(job.model, job.import.tags);
    if (!file)
      rt::fail(toString(file.takeError()));
    path = file->folder;
    setList("tags", file->meta.meta_info_def().tags());
  }
  setList("outputs", job.import.outputs);
  (*message.mutable_attr())["path"].set_s(path);
  (*message.mutable_attr())["objects"].set_b(loader == Loader::Objects);
  (*message.mutable_attr())["timeout"].set_f(
      static_cast<float>(timeoutSeconds));
  return message;
}

static format::FunctionRef encodeCall(const Call &call) {
  format::FunctionRef message;
  message.set_name(call.entry);
  for (const auto &[name, tensor] : call.inputs)
    *(*message.mutable_attr())[name].mutable_tensor() = encodeTensor(tensor);
  return message;
}

/// Nothing if the file is not there.
static std::optional<std::string> readFile(const std::string &path) {
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return std::nullopt;
  return (*file)->getBuffer().str();
}

static Answer readAnswer(const std::string &path,
                         const std::string &otherwise) {
  std::optional<std::string> bytes = readFile(path);
  format::FunctionRef message;
  if (!bytes || !message.ParseFromString(*bytes))
    return {.error = otherwise};
  Answer answer{.error = message.name()};
  for (const auto &[name, value] : message.attr())
    answer.outputs[name] = decodeTensor(value.tensor()).clone();
  return answer;
}

std::optional<Replay> verifier::replayInTensorFlow(const Job &job,
                                                   Loader loader,
                                                   double timeoutSeconds,
                                                   ArrayRef<Call> calls) {
  ErrorOr<std::string> python = sys::findProgramByName(
      sys::Process::GetEnv("DV_PYTHON").value_or("python3"));
  if (!python)
    return std::nullopt;
  format::TemporaryFolder folder;
  writeText(folder / "tensorflow_side.py", kScript);
  writeText(folder / "model",
            describeModel(job, loader, timeoutSeconds).SerializeAsString());
  for (auto [number, call] : enumerate(calls))
    writeText(folder / ("call." + Twine(number)),
              encodeCall(call).SerializeAsString());

  std::string log = folder / "log";
  sys::ExecuteAndWait(*python, {*python, folder / "tensorflow_side.py"},
                      std::nullopt,
                      {StringRef(), StringRef(log), StringRef(log)});
  std::optional<std::string> version = readFile(folder / "version");
  if (!version)
    return std::nullopt;
  Replay replay{"TensorFlow " + *version};
  std::string otherwise =
      readFile(folder / "failure")
          .value_or("TensorFlow hung or crashed, and gave no answer");
  for (size_t number = 0; number < calls.size(); ++number)
    replay.answers.push_back(
        readAnswer(folder / ("answer." + Twine(number)), otherwise));
  return replay;
}
