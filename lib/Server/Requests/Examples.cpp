// Classify and regress, whose requests are lists of tf.Example.

#include "Requests/Examples.h"

#include "Models/TensorProtos.h"
#include "Requests/JsonTensors.h"

using namespace dv;
using namespace dv::server;

/// The way a value is written decides its kind, so 1 and 1.0 differ.
static void addValue(const JsonValue &value,
                     tensorflow::Example::Feature &feature) {
  auto before = feature.kind_case();
  if (value.kind == JsonValue::Kind::Boolean)
    feature.mutable_int64_list()->add_value(value.getText() == "true");
  else if (value.kind != JsonValue::Kind::Number)
    feature.mutable_bytes_list()->add_value(readString(value));
  else if (value.getText().find_first_not_of("-0123456789") ==
           std::string_view::npos)
    feature.mutable_int64_list()->add_value(readInt64(value));
  else
    feature.mutable_float_list()->add_value(
        static_cast<float>(readDouble(value)));
  if (before != tensorflow::Example::Feature::KIND_NOT_SET &&
      before != feature.kind_case())
    rt::fail("it mixes integers, floats or strings; write a float as 1.0");
}

static std::string readExample(const JsonValue &object) {
  if (!object.isObject())
    rt::fail("an example is an object, not ", object.describe());
  tensorflow::Example example;
  auto &features = *example.mutable_features()->mutable_feature();
  object.forEachMember([&](std::string_view name, const JsonValue &value) {
    tensorflow::Example::Feature &feature = features[std::string(name)];
    feature.Clear();
    try {
      if (!value.isList())
        return addValue(value, feature);
      for (const JsonValue &item : value)
        addValue(item, feature);
    } catch (const rt::Error &error) {
      rt::fail("the feature '", name, "': ", error.what());
    }
  });
  return example.SerializeAsString();
}

api::ExampleRequest server::readExampleRequest(std::string body) {
  JsonDocument document(std::move(body));
  const JsonValue &root = document.getRoot();
  api::ExampleRequest request;
  request.mutable_model_spec()->set_signature_name(
      std::string(root.findText("signature_name")));
  auto &list = *request.mutable_input()->mutable_example_list_with_context();
  if (const JsonValue *context = root.find("context", JsonValue::Kind::Object))
    list.set_context(readExample(*context));
  for (const JsonValue &example : root.get("examples", JsonValue::Kind::List))
    list.add_examples(readExample(example));
  return request;
}

rt::Tensor server::joinExamples(const api::Input &input, size_t allowance) {
  const api::Input::List &list = input.has_example_list()
                                     ? input.example_list()
                                     : input.example_list_with_context();
  if (list.examples().empty())
    rt::fail("the request has no examples");
  std::string context = input.has_example_list() ? "" : list.context();
  spend(allowance, list.examples_size(), context.size());
  // Two serialized messages in a row read as their union.
  std::vector<std::string> joined;
  for (const std::string &example : list.examples())
    joined.push_back(context + example);
  return rt::Tensor::fromStrings({list.examples_size()}, std::move(joined));
}

void server::checkMethod(const Signature &signature, std::string_view method,
                         const Options &options) {
  bool mayPredict = signature.method == kPredictMethod ||
                    signature.method == kClassifyMethod ||
                    signature.method == kRegressMethod;
  if (options.checksMethodNames &&
      (method == kPredictMethod ? !mayPredict : signature.method != method))
    rt::fail("'", signature.name, "' has the method '", signature.method,
             "', not '", method, "'");
  if (method == kPredictMethod)
    return;
  if (signature.inputs.size() != 1 || signature.inputs[0].name != "inputs" ||
      signature.inputs[0].type.dtype != rt::DType::String)
    rt::fail("to take examples, '", signature.name,
             "' needs one input, a string named 'inputs'");
  auto has = [&](std::string_view name) {
    return std::ranges::count(signature.outputs, name, &rt::Port::name) > 0;
  };
  if (method == kRegressMethod &&
      (signature.outputs.size() != 1 || !has("outputs")))
    rt::fail("to regress, '", signature.name,
             "' needs one output, named 'outputs'");
  if (method == kClassifyMethod &&
      (signature.outputs.size() > 2 || (!has("classes") && !has("scores"))))
    rt::fail("to classify, '", signature.name,
             "' needs the outputs 'classes' or 'scores', and at most two");
}

/// An output as [examples, k], or null.
static const rt::Tensor *findMatrix(const Outputs &outputs,
                                    std::string_view name, rt::DType dtype,
                                    int64_t rows) {
  auto found = std::ranges::find(outputs, name, &Output::name);
  if (found == outputs.end())
    return nullptr;
  const rt::Tensor &tensor = found->tensor;
  if (tensor.getDType() != dtype || tensor.getRank() != 2 ||
      tensor.dim(0) != rows)
    rt::fail("the output '", name, "' must be ", rt::getName(dtype), "[", rows,
             ", ?], not ", rt::getName(tensor.getDType()),
             rt::toString(tensor.getShape()));
  return &tensor;
}

api::ClassificationResult server::toClassification(const Outputs &outputs,
                                                   int64_t exampleCount) {
  const rt::Tensor *labels =
      findMatrix(outputs, "classes", rt::DType::String, exampleCount);
  const rt::Tensor *scores =
      findMatrix(outputs, "scores", rt::DType::F32, exampleCount);
  if (!labels && !scores)
    rt::fail("the model gave neither 'classes' nor 'scores'");
  if (labels && scores && labels->dim(1) != scores->dim(1))
    rt::fail("the model gave ", labels->dim(1), " classes but ", scores->dim(1),
             " scores");
  int64_t width = (labels ? labels : scores)->dim(1);
  api::ClassificationResult result;
  for (int64_t row = 0; row < exampleCount; ++row) {
    auto &classes = *result.add_classifications();
    for (int64_t at = row * width; at < (row + 1) * width; ++at) {
      api::ClassificationResult::Class &item = *classes.add_classes();
      if (labels)
        item.set_label(labels->strings()[at]);
      if (scores)
        item.set_score(scores->values<float>()[at]);
    }
  }
  return result;
}

api::RegressionResult server::toRegression(const Outputs &outputs,
                                           int64_t exampleCount) {
  const rt::Tensor &tensor = outputs.at(0).tensor;
  if (tensor.getDType() != rt::DType::F32 ||
      (tensor.getShape() != rt::Shape{exampleCount} &&
       tensor.getShape() != rt::Shape{exampleCount, 1}))
    rt::fail("the output must be one float32 for each example, not ",
             rt::getName(tensor.getDType()), rt::toString(tensor.getShape()));
  api::RegressionResult result;
  for (float value : tensor.values<float>())
    result.add_regressions()->set_value(value);
  return result;
}

template <typename Items, typename WriteItem>
static std::string formatList(const Items &items, const WriteItem &writeItem) {
  JsonWriter writer;
  writer.StartObject();
  writer.writeText("results");
  writer.StartArray();
  for (const auto &item : items)
    writeItem(writer, item);
  writer.EndArray();
  writer.EndObject();
  return writer.take();
}

std::string server::formatResults(const api::ClassificationResult &result) {
  return formatList(result.classifications(),
                    [](JsonWriter &writer, const auto &row) {
                      writer.StartArray();
                      for (const auto &item : row.classes()) {
                        writer.StartArray();
                        writeString(writer, item.label(), /*asBase64=*/false);
                        writer.writeFloat(item.score());
                        writer.EndArray();
                      }
                      writer.EndArray();
                    });
}

std::string server::formatResults(const api::RegressionResult &result) {
  return formatList(result.regressions(),
                    [](JsonWriter &writer, const auto &item) {
                      writer.writeFloat(item.value());
                    });
}
