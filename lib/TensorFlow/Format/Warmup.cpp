// The warmup file is a TFRecord file. Each record is its length in 8 bytes and
// then its data, and each of those two is followed by its masked CRC-32C.

#include "dv/TensorFlow/Format/Warmup.h"

#include "dv/Runtime/Checkpoint.h"
#include "dv/TensorFlow/Format/Files.h"
#include "dv/TensorFlow/Format/SavedModel.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;
using namespace dv::format;
using dv::rt::checkpoint::Checksum;
namespace endian = llvm::support::endian;

/// Takes `size` bytes and their checksum off the front of `rest`.
static std::optional<StringRef> takeChecked(StringRef &rest, uint64_t size) {
  if (size > rest.size() || rest.size() - size < sizeof(uint32_t))
    return std::nullopt;
  StringRef bytes = rest.take_front(size);
  if (endian::read32le(bytes.end()) != Checksum().add(bytes).getMasked())
    return std::nullopt;
  rest = rest.drop_front(size + sizeof(uint32_t));
  return bytes;
}

static void writeChecked(raw_ostream &file, StringRef bytes) {
  file << bytes;
  endian::write(file, Checksum().add(bytes).getMasked(), endianness::little);
}

Expected<std::vector<PredictionLog>>
dv::format::readWarmup(const std::string &path) {
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return createFileError(path, file.getError());
  std::vector<PredictionLog> records;
  for (StringRef rest = (*file)->getBuffer(); !rest.empty();) {
    PredictionLog &record = records.emplace_back();
    std::optional<StringRef> length = takeChecked(rest, sizeof(uint64_t));
    std::optional<StringRef> data;
    if (length)
      data = takeChecked(rest, endian::read64le(length->data()));
    if (!data || !record.ParseFromString(data->str()))
      return createStringError("record " + Twine(records.size()) + " of '" +
                               path + "' is damaged or compressed");
  }
  return records;
}

Error dv::format::writeWarmup(const std::string &path,
                              ArrayRef<PredictionLog> records) {
  return writeFile(path, [&](raw_ostream &file) {
    for (const PredictionLog &record : records) {
      std::string data;
      raw_string_ostream stream(data);
      serialize(record, stream);
      std::array<char, sizeof(uint64_t)> length{};
      endian::write64le(length.data(), data.size());
      writeChecked(file, {length.data(), length.size()});
      writeChecked(file, data);
    }
    return Error::success();
  });
}

/// Serving feeds the examples as one vector of strings, named "inputs".
static PredictRequest makeCall(const ModelSpec &spec, const Examples &input) {
  const Examples::List &list = input.has_example_list()
                                   ? input.example_list()
                                   : input.example_list_with_context();
  PredictRequest call;
  *call.mutable_model_spec() = spec;
  Tensor &tensor = (*call.mutable_inputs())["inputs"];
  tensor.set_dtype(DT_STRING);
  tensor.mutable_tensor_shape()->add_dim()->set_size(list.examples_size());
  for (const std::string &example : list.examples())
    tensor.add_string_val(list.context() + example);
  return call;
}

std::vector<PredictRequest> dv::format::listCalls(const PredictionLog &record) {
  if (record.has_predict_log())
    return {record.predict_log().request()};
  if (record.has_classify_log() || record.has_regress_log()) {
    const ExampleRequest &request = record.has_classify_log()
                                        ? record.classify_log().request()
                                        : record.regress_log().request();
    return {makeCall(request.model_spec(), request.input())};
  }
  const MultiInferenceRequest &request = record.multi_inference_log().request();
  std::vector<PredictRequest> calls;
  for (const MultiInferenceRequest::Task &task : request.tasks())
    calls.push_back(makeCall(task.model_spec(), request.input()));
  return calls;
}

std::string dv::format::getSignatureName(const ModelSpec &spec) {
  return spec.signature_name().empty() ? kDefaultSignature.str()
                                       : spec.signature_name();
}
