// What a version offers to its clients: the compiled entries, and those
// signatures of the SavedModel that must wait for a request's ranks.

#include "Models/Signatures.h"

#include "Models/TensorProtos.h"
#include "apis.pb.h"
#include "dv/Runtime/Suggest.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <algorithm>
#include <google/protobuf/text_format.h>
#include <set>

using namespace dv;
using namespace dv::server;
namespace api = tensorflow::serving;

template <typename Named>
static std::string listNames(std::string_view given,
                             const std::vector<Named> &items) {
  std::vector<std::string> names(items.size());
  std::ranges::transform(items, names.begin(), &Named::name);
  // The search for a near name takes time in proportion to the length.
  constexpr size_t kLongestName = 256;
  return rt::suggest(given.substr(0, kLongestName), names) +
         "there are: " + (names.empty() ? "none" : absl::StrJoin(names, ", "));
}

size_t Signature::findInput(std::string_view key) const {
  auto found = std::ranges::find(inputs, key, &rt::Port::name);
  if (found == inputs.end())
    rt::fail("'", name, "' has no input '", key, "'; ", listNames(key, inputs));
  return found - inputs.begin();
}

size_t Signature::findOutput(std::string_view key) const {
  auto found = std::ranges::find(outputs, key, &rt::Port::name);
  if (found == outputs.end())
    rt::fail("'", name, "' has no output '", key, "'; ",
             listNames(key, outputs));
  return found - outputs.begin();
}

void Signature::completeInputs(std::vector<rt::Tensor> &tensors) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const rt::Port &port = inputs[i];
    if (!tensors[i] && !port.defaultValue)
      rt::fail("the input '", port.name, "' is missing");
    if (!tensors[i])
      tensors[i] = *port.defaultValue;
    if (tensors[i].getDType() != port.type.dtype)
      rt::fail("the input '", port.name, "' must be ",
               rt::getName(port.type.dtype), ", not ",
               rt::getName(tensors[i].getDType()));
  }
}

/// Those of the meta graph that the compiler takes.
static api::SignatureDefMap readDefinitions(const Path &file,
                                            const std::string &tags) {
  tensorflow::SavedModel model;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(1000);
  bool isRead = file.extension() == ".pbtxt"
                    ? parser.ParseFromString(readFile(file), &model)
                    : model.ParseFromString(readFile(file));
  if (!isRead)
    rt::fail("cannot read the signatures in '", file.string(), "'");
  std::set<std::string> wanted =
      absl::StrSplit(tags.empty() ? "serve" : tags.c_str(), ',');
  api::SignatureDefMap definitions;
  for (const auto &graph : model.meta_graphs()) {
    const auto &own = graph.meta_info_def().tags();
    if (model.meta_graphs_size() == 1 ||
        std::set<std::string>(own.begin(), own.end()) == wanted) {
      *definitions.mutable_signature_def() = graph.signature_def();
      break;
    }
  }
  return definitions;
}

using TensorInfos = google::protobuf::Map<std::string, tensorflow::TensorInfo>;

/// Sorted by name, as the compiler has them.
static std::vector<rt::Port> toPorts(const TensorInfos &infos) {
  std::vector<rt::Port> ports;
  for (const auto &[name, info] : infos) {
    // A reference to a type is that type plus 100.
    rt::Port port{name, {static_cast<rt::DType>(info.dtype() % 100)}};
    for (const auto &dim : info.tensor_shape().dim())
      port.type.shape.push_back(std::max(dim.size(), rt::kDynamic));
    if (info.has_tensor_shape() && !info.tensor_shape().unknown_rank())
      port.declaredShape = port.type.shape;
    ports.push_back(std::move(port));
  }
  std::ranges::sort(ports, {}, &rt::Port::name);
  return ports;
}

static void describePorts(const std::vector<rt::Port> &ports,
                          TensorInfos &infos) {
  for (const rt::Port &port : ports) {
    tensorflow::TensorInfo &info = infos[port.name];
    info.set_name(port.tensorName);
    info.set_dtype(static_cast<tensorflow::DataType>(port.type.dtype));
    info.mutable_tensor_shape()->set_unknown_rank(!port.declaredShape);
    for (int64_t extent : port.declaredShape.value_or(rt::Shape()))
      info.mutable_tensor_shape()->add_dim()->set_size(extent);
  }
}

static tensorflow::SignatureDef describeEntry(const rt::Function &entry) {
  tensorflow::SignatureDef definition;
  definition.set_method_name(entry.method);
  describePorts(entry.inputs, *definition.mutable_inputs());
  describePorts(entry.outputs, *definition.mutable_outputs());
  for (const rt::Port &port : entry.inputs)
    if (port.defaultValue)
      encodeTensor(*port.defaultValue, /*asContent=*/false,
                   (*definition.mutable_defaults())[port.name]);
  return definition;
}

/// What follows `prefix` in each flag that has it.
static std::set<std::string> getFlagValues(const Options &options,
                                           std::string_view prefix) {
  std::set<std::string> values;
  for (const std::string &flag : options.compileFlags)
    if (flag.starts_with(prefix))
      values.insert(flag.substr(prefix.size()));
  return values;
}

static bool isBound(const Options &options, const std::string &input) {
  return !getFlagValues(options, "--bind=" + input + "=").empty();
}

static Signature
describeUncompiled(const std::string &name,
                   const tensorflow::SignatureDef &definition) {
  Signature signature{name, definition.method_name(),
                      toPorts(definition.inputs()),
                      toPorts(definition.outputs())};
  for (rt::Port &port : signature.inputs) {
    size_t allowance = INT32_MAX;
    if (definition.defaults().contains(port.name))
      port.defaultValue =
          decodeTensor(definition.defaults().at(port.name), allowance);
  }
  return signature;
}

Signatures::Signatures(std::span<const rt::Function> entries,
                       const Path &savedModel, const Options &options)
    : definitions(std::make_shared<api::SignatureDefMap>()) {
  if (!savedModel.empty())
    *definitions = readDefinitions(savedModel, options.tags);
  auto &known = *definitions->mutable_signature_def();
  std::set<std::string> chosen = getFlagValues(options, "--entry=");
  for (auto item = known.begin(); item != known.end();) {
    auto &[name, definition] = *item;
    if (!chosen.empty() && !chosen.contains(name)) {
      item = known.erase(item);
      continue;
    }
    for (const rt::Port &port : toPorts(definition.inputs()))
      if (isBound(options, port.name))
        definition.mutable_inputs()->erase(port.name);
    // Such as __saved_model_init_op, which is for loaders.
    bool isInternal = name.starts_with("__saved_model_");
    if (!isInternal &&
        std::ranges::count(entries, name, &rt::Function::name) == 0)
      all.push_back(describeUncompiled(name, definition));
    ++item;
  }
  for (const rt::Function &entry : entries) {
    all.push_back(
        {entry.name, entry.method, entry.inputs, entry.outputs, &entry});
    if (!known.contains(entry.name))
      known[entry.name] = describeEntry(entry);
  }
  if (all.empty())
    rt::fail("no entry has inputs of known rank; give them with --input-shape");
  std::ranges::sort(all, {}, &Signature::name);
}

const Signature &Signatures::find(std::string_view name, Code ifMissing) const {
  if (name.empty() && all.size() == 1)
    return all.front();
  if (name.empty())
    name = "serving_default";
  auto found = std::ranges::find(all, name, &Signature::name);
  if (found == all.end())
    refuse(ifMissing, "the model has no signature '", name, "'; ",
           listNames(name, all));
  return *found;
}
