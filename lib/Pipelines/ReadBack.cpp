// Checks a converted model before it is published. Importing it again verifies
// every checksum, edge, op schema and asset. What is left is to compare it with
// the module that it came from.

#include "dv/Pipelines/Job.h"

#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Origin.h"
#include "dv/Runtime/Error.h"
#include "dv/TensorFlow/Export/Tensors.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace dv;

namespace {

/// What clients see of an entry.
struct Interface {
  explicit Interface(EntryOp entry) {
    auto function = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
        entry, entry.getFunctionAttr());
    for (auto [position, name] :
         llvm::enumerate(entry.getInputs().getAsValueRange<StringAttr>())) {
      inputs[name.str()] = function.getArgumentTypes()[position];
      if (function.getArgAttr(position, kDefaultAttr))
        defaults.push_back(name);
    }
    llvm::sort(defaults);
    for (auto [name, type] :
         llvm::zip(entry.getOutputs().getAsValueRange<StringAttr>(),
                   getPromisedTypes(function)))
      outputs[name.str()] = type;
    llvm::SmallDenseSet<StringAttr> written;
    function.walk([&](AccessOpInterface access) {
      if (mayWrite(access))
        written.insert(getResourceName(access));
    });
    writtenCount = written.size();
  }

  using Ports = std::map<std::string, Type>;
  Ports inputs, outputs;
  SmallVector<StringRef> defaults;
  /// How many variables it writes.
  size_t writtenCount = 0;
};

} // namespace

static bool areSame(const Interface::Ports &a, const Interface::Ports &b) {
  return std::ranges::equal(a, b, [](const auto &x, const auto &y) {
    return x.first == y.first && areCompatible(x.second, y.second);
  });
}

/// The ports under the names of their nodes in a GraphDef.
static Interface::Ports rename(const Interface::Ports &ports, ArrayAttr keys,
                               ArrayRef<std::string> nodes) {
  Interface::Ports renamed;
  for (auto [key, node] : llvm::zip(keys.getAsValueRange<StringAttr>(), nodes))
    renamed[node] = ports.at(key.str());
  return renamed;
}

static std::string compareGraph(EntryOp entry, ModuleOp copy) {
  Interface own(entry), other(*copy.getOps<EntryOp>().begin());
  GraphPorts nodes(entry);
  bool isSame = areSame(rename(own.inputs, entry.getInputs(), nodes.inputs),
                        other.inputs) &&
                areSame(rename(own.outputs, entry.getOutputs(), nodes.outputs),
                        other.outputs);
  return isSame ? "" : "it has other inputs or outputs";
}

static std::string compareModel(ModuleOp module, ModuleOp copy) {
  std::map<StringRef, EntryOp> found;
  for (EntryOp entry : copy.getOps<EntryOp>())
    found[entry.getKey()] = entry;
  for (EntryOp entry : module.getOps<EntryOp>()) {
    std::string subject = "the entry '" + entry.getKey().str() + "' ";
    if (!found.contains(entry.getKey()))
      return subject + "is missing";
    Interface own(entry), other(found[entry.getKey()]);
    if (!areSame(own.inputs, other.inputs) || own.defaults != other.defaults ||
        !areSame(own.outputs, other.outputs))
      return subject + "has other inputs or outputs";
    if (other.writtenCount < own.writtenCount)
      return subject + "has lost its state";
  }
  return "";
}

static size_t countUnfilledTables(ModuleOp module) {
  DenseSet<StringAttr> filled = graph::findFilledTables(module);
  return llvm::count_if(module.getOps<TableOp>(), [&](TableOp table) {
    return !filled.contains(table.getSymNameAttr());
  });
}

/// A bare graph does not say what such an op's results are.
static bool hasForeignOps(ModuleOp module) {
  return module
      .walk([](graph::NodeOp node) {
        return node.getOutputs() ? WalkResult::interrupt()
                                 : WalkResult::advance();
      })
      .wasInterrupted();
}

static std::string findFault(ModuleOp module, const std::string &path,
                             bool isGraphDef) {
  ErrorTrap errors(*module.getContext());
  ImportOptions options;
  EntryOp first = *module.getOps<EntryOp>().begin();
  if (isGraphDef) {
    GraphPorts nodes(first);
    options = {.outputs = nodes.outputs, .inputs = nodes.inputs};
  }
  options.keepsPipelines = true;
  OwningOpRef<ModuleOp> copy =
      importSavedModel(*module.getContext(), path, options);
  if (!copy)
    return errors.take();
  if (countUnfilledTables(*copy) > countUnfilledTables(module))
    return "a table has lost its contents";
  return isGraphDef ? compareGraph(first, *copy) : compareModel(module, *copy);
}

LogicalResult dv::checkWritten(ModuleOp module, const std::string &path,
                               bool isGraphDef) {
  if (isGraphDef && hasForeignOps(module))
    return success();
  // The source's weights have served, and the output's are about to be read.
  module.getContext()->getLoadedDialect<DVDialect>()->releasePages();
  std::string fault = findFault(module, path, isGraphDef);
  if (fault.empty())
    return success();
  return emitError(UnknownLoc::get(module.getContext()))
         << "dv read its output back and found a fault, which is a bug in dv: "
         << fault;
}
