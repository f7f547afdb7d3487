// The bodies of the Open Inference Protocol.

#include "Requests/Inference.h"

#include "Models/TensorProtos.h"
#include "Requests/JsonTensors.h"
#include "Text.h"

#include <cstring>

using namespace dv;
using namespace dv::server;

static const char *getDatatypeName(rt::DType dtype) {
  using enum rt::DType;
  switch (dtype) {
  case Bool: return "BOOL";
  case U8: return "UINT8";
  case U16: return "UINT16";
  case U32: return "UINT32";
  case U64: return "UINT64";
  case I8: return "INT8";
  case I16: return "INT16";
  case I32: return "INT32";
  case I64: return "INT64";
  case F16: return "FP16";
  case BF16: return "BF16";
  case F32: return "FP32";
  case F64: return "FP64";
  case String: return "BYTES";
  default:
    refuse(Code::Unimplemented, "this protocol has no type for ",
           rt::getName(dtype), "; use gRPC");
  }
}

static const JsonValue *findParameter(const JsonValue &object,
                                      std::string_view name,
                                      JsonValue::Kind kind) {
  const JsonValue *all = object.find("parameters", JsonValue::Kind::Object);
  if (!all)
    return nullptr;
  // To ignore these would give an answer that was not asked for.
  for (const char *extension : {"shared_memory_region", "classification"})
    if (all->find(extension))
      refuse(Code::Unimplemented, "dv does not have '", extension, "'");
  return all->find(name, kind);
}

static bool getSwitch(const JsonValue &object, std::string_view name,
                      bool otherwise) {
  const JsonValue *value =
      findParameter(object, name, JsonValue::Kind::Boolean);
  return value ? value->getText() == "true" : otherwise;
}

static std::string_view takeBytes(std::string_view &rest, uint64_t count) {
  if (count > rest.size())
    rt::fail("its binary data is cut short");
  std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

/// Each string has its length before it, in four bytes.
static void readBinaryStrings(std::string_view bytes,
                              const rt::Tensor &tensor) {
  for (std::string &text : tensor.strings()) {
    uint32_t length = 0;
    std::memcpy(&length, takeBytes(bytes, sizeof length).begin(),
                sizeof length);
    text = takeBytes(bytes, length);
  }
  if (!bytes.empty())
    rt::fail("its binary data is too long for its shape");
}

static rt::Tensor readInput(const JsonValue &input, rt::DType dtype,
                            std::string_view &binary, size_t &allowance) {
  if (input.findText("datatype") != getDatatypeName(dtype))
    rt::fail("its datatype must be ", getDatatypeName(dtype));
  rt::Shape shape;
  for (const JsonValue &extent : input.get("shape", JsonValue::Kind::List))
    shape.push_back(readInt64(extent));
  rt::Tensor tensor = allocateWithin(dtype, shape, allowance);
  const JsonValue *size =
      findParameter(input, "binary_data_size", JsonValue::Kind::Number);
  if (!size) {
    rt::Tensor data =
        readTensor(input.get("data", JsonValue::Kind::List), {dtype});
    // The data is flat, or else nested as the shape says.
    if (data.getRank() > 1 && data.size() > 0 && data.getShape() != shape)
      rt::fail("its data has the shape ", rt::toString(data.getShape()));
    return data.reshape(shape);
  }
  std::string_view bytes = takeBytes(binary, readInt64(*size));
  if (dtype == rt::DType::String)
    readBinaryStrings(bytes, tensor);
  else
    copyRawElements(bytes, tensor);
  return tensor;
}

static AnswerForm readForm(const JsonValue &root, const Signature &signature) {
  AnswerForm form{std::string(root.findText("id"))};
  bool isBinary = getSwitch(root, "binary_data_output", false);
  const JsonValue *named = root.find("outputs", JsonValue::Kind::List);
  if (!named || named->size == 0) {
    for (const rt::Port &port : signature.outputs)
      form.outputs.push_back({port.name, isBinary});
    return form;
  }
  for (const JsonValue &output : *named) {
    const std::string &name =
        signature.outputs[signature.findOutput(output.findText("name"))].name;
    if (std::ranges::count(form.outputs, name, &AnswerForm::Wanted::name) > 0)
      rt::fail("the output '", name, "' is asked for twice");
    form.outputs.push_back({name, getSwitch(output, "binary_data", isBinary)});
  }
  return form;
}

Inference server::readInference(std::string_view json, std::string_view binary,
                                const Signatures &signatures,
                                size_t allowance) {
  JsonDocument document{std::string(json)};
  const JsonValue &root = document.getRoot();
  const JsonValue *chosen =
      findParameter(root, "signature_name", JsonValue::Kind::String);
  const Signature &signature = signatures.find(chosen ? chosen->getText() : "");
  std::vector<rt::Tensor> inputs(signature.inputs.size());
  for (const JsonValue &input : root.get("inputs", JsonValue::Kind::List)) {
    size_t position = signature.findInput(input.findText("name"));
    const rt::Port &port = signature.inputs[position];
    blameInput(port.name, [&] {
      if (inputs[position])
        rt::fail("it is given twice");
      inputs[position] = readInput(input, port.type.dtype, binary, allowance);
    });
  }
  if (!binary.empty())
    rt::fail(binary.size(), " bytes of binary data belong to no input");
  signature.completeInputs(inputs);
  return {&signature, std::move(inputs), readForm(root, signature)};
}

static void writeDescription(JsonWriter &writer, std::string_view name,
                             rt::DType dtype, const rt::Shape &shape) {
  writer.writeMember("name", name);
  writer.writeMember("datatype", getDatatypeName(dtype));
  writer.writeText("shape");
  writer.StartArray();
  for (int64_t extent : shape)
    writer.Int64(extent);
  writer.EndArray();
}

static void writeBinary(JsonWriter &writer, const rt::Tensor &tensor,
                        std::string &binary) {
  size_t start = binary.size();
  if (tensor.getDType() == rt::DType::String)
    for (const std::string &text : tensor.strings()) {
      auto length = static_cast<uint32_t>(text.size());
      binary.append(reinterpret_cast<const char *>(&length), sizeof length);
      binary += text;
    }
  else
    binary.append(tensor.getBytes(), tensor.getByteSize());
  writer.writeText("parameters");
  writer.StartObject();
  writer.writeText("binary_data_size");
  writer.Uint64(binary.size() - start);
  writer.EndObject();
}

static void writeData(JsonWriter &writer, const Output &output) {
  const rt::Tensor &tensor = output.tensor;
  if (tensor.getDType() == rt::DType::String &&
      !std::ranges::all_of(tensor.strings(), isUtf8))
    rt::fail("the output '", output.name,
             "' is not UTF-8; ask for it as binary data");
  writer.writeText("data");
  TensorWriter(tensor, /*asBase64=*/false)
      .write(writer, rt::Shape{tensor.size()});
}

InferenceAnswer server::formatInference(std::string_view model, int64_t version,
                                        const AnswerForm &form,
                                        const Outputs &outputs) {
  InferenceAnswer answer;
  JsonWriter writer;
  writer.StartObject();
  writer.writeMember("model_name", model);
  writer.writeMember("model_version", std::to_string(version));
  if (!form.id.empty())
    writer.writeMember("id", form.id);
  writer.writeText("outputs");
  writer.StartArray();
  for (const auto &[name, isBinary] : form.outputs) {
    const Output &output = findOutput(outputs, name);
    writer.StartObject();
    writeDescription(writer, name, output.tensor.getDType(),
                     output.tensor.getShape());
    if (isBinary && !answer.binary)
      answer.binary.emplace();
    if (isBinary)
      writeBinary(writer, output.tensor, *answer.binary);
    else
      writeData(writer, output);
    writer.EndObject();
  }
  writer.EndArray();
  writer.EndObject();
  answer.json = writer.take();
  return answer;
}

static void writePorts(JsonWriter &writer, std::string_view member,
                       const std::vector<rt::Port> &ports) {
  writer.writeText(member);
  writer.StartArray();
  for (const rt::Port &port : ports) {
    writer.StartObject();
    // The protocol cannot say that a rank is unknown.
    writeDescription(writer, port.name, port.type.dtype,
                     port.declaredShape.value_or(rt::Shape{rt::kDynamic}));
    writer.EndObject();
  }
  writer.EndArray();
}

std::string server::formatModelMetadata(std::string_view model,
                                        std::span<const int64_t> versions,
                                        const Signature &signature) {
  JsonWriter writer;
  writer.StartObject();
  writer.writeMember("name", model);
  writer.writeText("versions");
  writer.StartArray();
  for (int64_t version : versions)
    writer.writeText(std::to_string(version));
  writer.EndArray();
  writer.writeMember("platform", "tensorflow_savedmodel");
  writePorts(writer, "inputs", signature.inputs);
  writePorts(writer, "outputs", signature.outputs);
  writer.EndObject();
  return writer.take();
}

std::string server::formatServerMetadata() {
  return R"({"name":"dv","version":")" DV_VERSION
         R"(","extensions":["binary_tensor_data"]})";
}
