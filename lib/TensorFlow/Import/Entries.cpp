// Chooses a model's entries, and gives a signature to the saved functions among
// them.

#include "Entries.h"

#include "Attributes.h"
#include "dv/Runtime/Suggest.h"
#include "dv/TensorFlow/Import/Entries.h"

#include <deque>

using llvm::ArrayRef;
using llvm::StringRef;
using namespace dv;
using namespace dv::importer;

static const format::Object *getObject(const format::ObjectGraph &graph,
                                       int id) {
  return id >= 0 && id < graph.nodes_size() ? &graph.nodes(id) : nullptr;
}

static const format::Object *findChild(const format::ObjectGraph &graph,
                                       const format::Object &object,
                                       StringRef name) {
  for (const format::ObjectRef &child : object.children())
    if (child.local_name() == name)
      return getObject(graph, child.node_id());
  return nullptr;
}

static std::string getOnlyFunction(const format::Object &object) {
  const auto &forms = object.function().concrete_functions();
  return forms.size() == 1
             ? forms[0]
             : object.bare_concrete_function().concrete_function_name();
}

/// The name of the one concrete function behind a child of `object`, or "".
static std::string findMethod(const format::ObjectGraph &graph,
                              const format::Object &object, StringRef name) {
  const format::Object *child = findChild(graph, object, name);
  return child ? getOnlyFunction(*child) : "";
}

std::vector<std::string>
importer::listSavedFunctions(const format::MetaGraph &meta) {
  const format::ObjectGraph &graph = meta.object_graph_def();
  std::vector<std::string> paths;
  std::deque<std::pair<int, std::string>> pending = {{0, ""}};
  DenseSet<int> seen = {0};
  for (; !pending.empty(); pending.pop_front()) {
    const auto &[id, path] = pending.front();
    const format::Object *object = getObject(graph, id);
    if (object && !getOnlyFunction(*object).empty())
      paths.push_back(id == 0 ? format::kDefaultSignature.str() : path);
    if (!object || !object->has_user_object())
      continue;
    for (const format::ObjectRef &child : object->children()) {
      // The rest are TensorFlow's and Keras's own machinery.
      StringRef name = child.local_name();
      bool isPublic = name == "__call__" ||
                      !(name.starts_with("_") || name == "keras_api" ||
                        name.starts_with("call_and_return"));
      if (isPublic && getObject(graph, child.node_id()) &&
          seen.insert(child.node_id()).second)
        pending.emplace_back(child.node_id(),
                             (path + (path.empty() ? "" : ".") + name).str());
    }
  }
  return paths;
}

static void flattenSpecs(const format::Structure &structure,
                         std::vector<format::Structure::TensorSpec> &specs) {
  if (structure.has_tensor_spec_value())
    specs.push_back(structure.tensor_spec_value());
  for (const auto *sequence :
       {&structure.list_value(), &structure.tuple_value()})
    for (const format::Structure &item : sequence->values())
      flattenSpecs(item, specs);
  const auto &fields = structure.dict_value().fields();
  for (const auto &[key, item] : std::map(fields.begin(), fields.end()))
    flattenSpecs(item, specs);
}

/// The function's own arguments, before its captures.
static std::vector<format::Structure::TensorSpec>
getInputSpecs(const format::Function &function,
              const format::ObjectGraph::Binding &binding) {
  int count = std::max(
      function.signature().input_arg_size() - binding.bound_inputs_size(), 0);
  std::vector<format::Structure::TensorSpec> specs;
  flattenSpecs(binding.canonicalized_input_signature(), specs);
  // A ragged or sparse argument is several tensors, which only the function
  // lists.
  bool isListed = std::ssize(specs) == count;
  specs.resize(count);
  for (int i = 0; i < count; ++i) {
    const format::OpDef::Arg &argument = function.signature().input_arg(i);
    specs[i].set_dtype(argument.type());
    if (!isListed || specs[i].name().empty())
      specs[i].set_name(argument.name());
    if (isListed)
      continue;
    format::Node annotations;
    if (auto found = function.arg_attr().find(i);
        found != function.arg_attr().end())
      *annotations.mutable_attr() = found->second.attr();
    const auto &shapes = getAttr(annotations, "_output_shapes").list().shape();
    *specs[i].mutable_shape() = shapes.empty() ? format::Shape() : shapes[0];
    if (shapes.empty())
      specs[i].mutable_shape()->set_unknown_rank(true);
  }
  return specs;
}

/// The node's name has an '@', which TensorFlow forbids, so it cannot clash.
static format::Node &addNode(format::MetaGraph &meta, StringRef name,
                             const char *kind) {
  format::Node &node = *meta.mutable_graph_def()->add_node();
  node.set_name(name.str() + "@" +
                std::to_string(meta.graph_def().node_size()));
  node.set_op(kind);
  return node;
}

static format::Node &addCall(format::MetaGraph &meta,
                             const std::string &function) {
  format::Node &call = addNode(meta, "call", "StatefulPartitionedCall");
  (*call.mutable_attr())["f"].mutable_func()->set_name(function);
  return call;
}

/// The tensor for a captured object; empty if dv cannot tell.
static std::string addCapture(format::MetaGraph &meta, int id) {
  const format::Object *object = getObject(meta.object_graph_def(), id);
  if (!object)
    return "";
  // The call's binding says which variable this is.
  if (object->has_variable())
    return addNode(meta, "variable", "VarHandleOp").name();
  int index = object->asset().asset_file_def_index();
  if (object->has_asset() && index >= 0 && index < meta.asset_file_def_size())
    return meta.asset_file_def(index).tensor_info().name();
  std::string creator =
      findMethod(meta.object_graph_def(), *object, "_create_resource");
  return creator.empty() ? object->constant().operation()
                         : addCall(meta, creator).name();
}

static bool isFunction(const format::Object *object) {
  return object &&
         (object->has_function() || object->has_bare_concrete_function());
}

/// Adds the signature `path`, and the nodes that call that saved function as
/// TensorFlow would have written them. Returns false if there is no such path.
static llvm::Expected<bool> addFunctionSignature(format::MetaGraph &meta,
                                                 const std::string &path) {
  const format::ObjectGraph &graph = meta.object_graph_def();
  const format::Object *object = getObject(graph, 0);
  if (path != format::kDefaultSignature || !isFunction(object))
    for (StringRef name : llvm::split(path, '.'))
      object = object ? findChild(graph, *object, name) : nullptr;
  if (!isFunction(object))
    return false;
  std::string name = getOnlyFunction(*object);
  const auto &library = meta.graph_def().library().function();
  auto function = llvm::find_if(library, [&](const format::Function &f) {
    return f.signature().name() == name;
  });
  auto binding = graph.concrete_functions().find(name);
  if (function == library.end() || binding == graph.concrete_functions().end())
    return llvm::createStringError(
        "the saved function '" + path + "' has " +
        Twine(object->function().concrete_functions_size()) +
        " concrete forms, and an entry needs one; save it with an "
        "input_signature");

  format::Signature &signature = (*meta.mutable_signature_def())[path];
  signature.set_method_name("tensorflow/serving/predict");
  std::vector<std::string> arguments;
  for (const format::Structure::TensorSpec &spec :
       getInputSpecs(*function, binding->second)) {
    std::string key = spec.name();
    while (signature.inputs().contains(key))
      key += "_1";
    format::TensorInfo &info = (*signature.mutable_inputs())[key];
    arguments.push_back(addNode(meta, "input", "Placeholder").name());
    info.set_name(arguments.back());
    info.set_dtype(spec.dtype());
    *info.mutable_tensor_shape() = spec.shape();
  }
  for (int id : binding->second.bound_inputs()) {
    std::string capture = addCapture(meta, id);
    if (capture.empty())
      return llvm::createStringError(
          "the saved function '" + path +
          "' captures a tensor that was not saved; export it as a signature");
    arguments.push_back(capture);
  }
  format::Node &call = addCall(meta, name);
  call.mutable_input()->Add(arguments.begin(), arguments.end());
  std::vector<format::Structure::TensorSpec> results;
  flattenSpecs(binding->second.output_signature(), results);
  int count = function->signature().output_arg_size();
  for (int i = 0; i < count; ++i) {
    format::TensorInfo &info =
        (*signature.mutable_outputs())["output_" + std::to_string(i)];
    info.set_name(call.name() + ":" + std::to_string(i));
    info.set_dtype(function->signature().output_arg(i).type());
    if (std::ssize(results) == count)
      *info.mutable_tensor_shape() = results[i].shape();
  }
  if (signature.outputs().empty())
    return llvm::createStringError(
        "the saved function '" + path +
        "' returns nothing, so it cannot be served; return a tensor");
  return true;
}

std::set<std::string> importer::listSignatures(const format::MetaGraph &meta) {
  std::set<std::string> keys;
  for (const auto &[key, signature] : meta.signature_def())
    if (key != format::kInitSignature && key != format::kTrainSignature)
      keys.insert(key);
  return keys;
}

llvm::Expected<std::set<std::string>>
importer::chooseEntries(format::MetaGraph &meta, ArrayRef<std::string> wanted) {
  std::set<std::string> offered = listSignatures(meta);
  std::set<std::string> chosen(wanted.begin(), wanted.end());
  if (chosen.empty() && !offered.empty())
    return offered;
  std::vector<std::string> functions = listSavedFunctions(meta);
  if (chosen.empty())
    chosen.insert(functions.begin(), functions.end());
  if (chosen.empty())
    return llvm::createStringError("the model has no signature and no saved "
                                   "function; save it with signatures=...");
  for (const std::string &key : chosen) {
    llvm::Expected<bool> exists =
        offered.contains(key) ? true : addFunctionSignature(meta, key);
    if (!exists)
      return exists.takeError();
    if (!*exists)
      return llvm::createStringError(
          "there is no entry '" + key + "'; " +
          rt::suggest(
              key, llvm::to_vector_of<std::string>(
                       llvm::concat<const std::string>(offered, functions))) +
          "the model has: " +
          (offered.empty() ? llvm::join(functions, ", ")
                           : llvm::join(offered, ", ")));
  }
  return chosen;
}

std::vector<std::string> dv::listEntries(const std::string &path,
                                         const ImportOptions &options) {
  std::optional<format::LoadedModel> file =
      expectedToOptional(format::readSavedModel(path, options.tags));
  if (!file)
    return {};
  std::optional<std::set<std::string>> keys =
      expectedToOptional(chooseEntries(file->meta, options.entries));
  if (!keys)
    return {};
  return {keys->begin(), keys->end()};
}
