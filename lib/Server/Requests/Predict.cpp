// The bodies of REST's predict, in rows and in columns.

#include "Requests/Predict.h"

#include "Requests/JsonTensors.h"

using namespace dv;
using namespace dv::server;

static bool namesInputs(const JsonValue &value) {
  return value.isObject() && !isBase64Object(value);
}

static void checkTakesBareValue(const Signature &signature) {
  if (signature.inputs.size() != 1)
    rt::fail("'", signature.name, "' has ", signature.inputs.size(),
             " inputs, so give an object that names each");
}

static std::vector<rt::Tensor> readColumns(const JsonValue &given,
                                           const Signature &signature) {
  if (!namesInputs(given))
    checkTakesBareValue(signature);
  std::vector<rt::Tensor> tensors;
  for (const rt::Port &port : signature.inputs) {
    const JsonValue *value =
        namesInputs(given) ? given.find(port.name) : &given;
    rt::Tensor &tensor = tensors.emplace_back();
    if (value)
      blameInput(port.name, [&] { tensor = readTensor(*value, port.type); });
  }
  // Serving ignores other keys here. One that is mistyped must not bring in a
  // default, though.
  if (std::ranges::any_of(tensors, std::logical_not()) && namesInputs(given))
    given.forEachMember([&](std::string_view name, const JsonValue &) {
      signature.findInput(name);
    });
  return tensors;
}

static std::vector<rt::Tensor> readInstances(const JsonValue &instances,
                                             const Signature &signature) {
  if (instances.size == 0)
    rt::fail("'instances' is empty");
  bool areNamed = namesInputs(*instances.begin());
  if (!areNamed)
    checkTakesBareValue(signature);
  std::vector<std::vector<const JsonValue *>> columns(signature.inputs.size());
  size_t row = 0;
  for (const JsonValue &instance : instances) {
    if (namesInputs(instance) != areNamed)
      rt::fail("either every instance names its inputs, or none does");
    if (areNamed)
      instance.forEachMember(
          [&](std::string_view name, const JsonValue &value) {
            auto &column = columns[signature.findInput(name)];
            if (column.size() != row)
              rt::fail("each instance must give '", name, "' once");
            column.push_back(&value);
          });
    else
      columns.front().push_back(&instance);
    ++row;
  }

  std::vector<rt::Tensor> tensors(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    const rt::Port &port = signature.inputs[i];
    if (columns[i].empty())
      continue;
    if (columns[i].size() != row)
      rt::fail("each instance must give '", port.name, "' once");
    Status status = attempt([&] {
      blameInput(port.name,
                 [&] { tensors[i] = readRows(columns[i], port.type); });
    });
    // In this form Serving calls every fault an invalid argument.
    if (!status.isOk())
      rt::fail(status.message);
  }
  return tensors;
}

Prediction server::readPrediction(std::string body,
                                  const Signatures &signatures) {
  JsonDocument document(std::move(body));
  const JsonValue &root = document.getRoot();
  const Signature &signature = signatures.find(root.findText("signature_name"));
  const JsonValue *instances = root.find("instances", JsonValue::Kind::List);
  const JsonValue *inputs = root.find("inputs");
  if (!instances == !inputs)
    rt::fail("a request has either 'instances' or 'inputs'");
  Prediction prediction{&signature,
                        instances ? readInstances(*instances, signature)
                                  : readColumns(*inputs, signature),
                        instances != nullptr};
  signature.completeInputs(prediction.inputs);
  return prediction;
}

static int64_t countOutputRows(const Outputs &outputs) {
  for (const auto &[name, tensor] : outputs)
    if (tensor.getRank() == 0 || tensor.dim(0) != outputs.front().tensor.dim(0))
      rt::fail("the output '", name, "' has the shape ",
               rt::toString(tensor.getShape()),
               ", so the answer cannot be given in rows; use 'inputs' in place "
               "of 'instances'");
  return outputs.empty() ? 0 : outputs.front().tensor.dim(0);
}

std::string server::formatPrediction(const Outputs &outputs, bool isInRows) {
  JsonWriter writer;
  std::vector<TensorWriter> tensors;
  for (const auto &[name, tensor] : outputs)
    tensors.emplace_back(tensor, name.ends_with("_bytes"));
  // One row of each output, or the whole of each.
  auto writeNext = [&] {
    bool hasNames = outputs.size() != 1;
    if (hasNames)
      writer.StartObject();
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (hasNames)
        writer.writeText(outputs[i].name);
      std::span<const int64_t> shape = outputs[i].tensor.getShape();
      tensors[i].write(writer, shape.subspan(isInRows ? 1 : 0));
    }
    if (hasNames)
      writer.EndObject();
  };

  writer.StartObject();
  writer.writeText(isInRows ? "predictions" : "outputs");
  if (isInRows) {
    writer.StartArray();
    for (int64_t rows = countOutputRows(outputs); rows > 0; --rows)
      writeNext();
    writer.EndArray();
  } else {
    writeNext();
  }
  writer.EndObject();
  return writer.take();
}
