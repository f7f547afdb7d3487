// What will go wrong if a model is served as it is.

#include "dv/TensorFlow/Report/Hazards.h"

#include "dv/Dialect/Evidence.h"
#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Libraries.h"
#include "dv/Dialect/Origin.h"
#include "dv/Dialect/Schema.h"
#include "dv/TensorFlow/Report/Survey.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace dv;

namespace {

/// Keeps the first hazard about each subject.
struct Findings {
  Hazard *add(Operation *op, StringRef kind, StringRef subject,
              const Twine &consequence) {
    if (!seen.insert((kind + " " + subject).str()).second)
      return nullptr;
    Hazard &hazard = list.emplace_back(true, kind.str(), describe(op->getLoc()),
                                       consequence.str());
    hazard.subject = subject;
    return &hazard;
  }

  /// For what `dv convert` does not cure.
  void advise(Operation *op, bool isError, StringRef kind, StringRef subject,
              const Twine &consequence, StringRef advice) {
    if (Hazard *hazard = add(op, kind, subject, consequence)) {
      hazard->isError = isError;
      hazard->cure.reset();
      hazard->advice = advice;
    }
  }

  std::vector<Hazard> list;
  llvm::StringSet<> seen;
};

} // namespace

/// Whether a server with one CPU has this device.
static bool isEverywhere(StringRef device) {
  return llvm::all_of(llvm::split(device, '/'), [](StringRef part) {
    std::string lower = part.lower();
    StringRef name = lower;
    name.consume_front("device:");
    return llvm::is_contained<StringRef>(
        {"", "job:localhost", "replica:0", "task:0", "cpu", "cpu:0", "cpu:*"},
        name);
  });
}

static void checkCapture(Operation *op, VariableOp variable,
                         Findings &findings) {
  if (!isLaterComponent(op))
    return;
  StringRef name = variable.getName();
  if (mayWrite(op))
    findings.add(op, "replicas", name,
                 "TensorFlow binds every replica's copy of '" + name +
                     "' to one variable, so their updates pile up");
  else if (variable.getReadReduction() == Reduction::Sum)
    findings.add(op, "replicas", name,
                 "TensorFlow reads the stored sum '" + name +
                     "' once for each replica, so it comes out too large");
}

static bool needsHardware(StringRef kind) {
  return kind.starts_with("CudnnRNN") || kind.starts_with("TPU");
}

static void checkRetired(graph::NodeOp node, Findings &findings) {
  StringRef kind = node.getKind();
  const Schema *schema = findSchema(kind);
  // This one has lost its kernel, though no graph version refuses it.
  if (!schema || (schema->retiredAt == 0 && kind != "BoostedTreesBucketize"))
    return;
  StringRef consequence = schema->hasCpuKernel
                              ? ", and runs it only in a graph as old as this "
                                "one, which it cannot save again"
                              : ", and no longer runs it";
  if (Hazard *hazard =
          findings.add(node, "retired", kind,
                       "TensorFlow has retired " + kind + consequence))
    hazard->isError = !schema->hasCpuKernel;
}

std::vector<Hazard> dv::findSavedHazards(ModuleOp module) {
  Findings findings;
  SymbolTable symbols(module);
  if (module->hasAttr(kUnsignedAttr))
    findings.list.push_back(
        {true, "signature", "the model",
         "it has no signature, so TensorFlow Serving has nothing to call"});
  module.walk([&](Operation *op) {
    if (auto device = op->getAttrOfType<StringAttr>(kDeviceAttr);
        device && !isEverywhere(device))
      findings.add(op, "device", device,
                   "it is pinned to " + device.strref() +
                       ", and fails where there is no such device unless "
                       "placement is soft");
    if (StringAttr name = getResourceName(op))
      if (auto variable = symbols.lookup<VariableOp>(name))
        checkCapture(op, variable, findings);
    if (op->hasAttr(kUnlistedAttr) && !module->hasAttr(kUnsignedAttr))
      findings.add(op, "table", "",
                   "the model's table initializers are not its main op, so "
                   "TensorFlow Serving leaves those tables empty");
    auto node = dyn_cast<graph::NodeOp>(op);
    if (!node)
      return;
    checkRetired(node, findings);
    StringRef kind = node.getKind();
    if (graph::isCollective(kind))
      findings.add(op, "collective", kind,
                   kind + " waits for peers on other devices, and hangs or "
                          "fails without them");
    else if (needsHardware(kind))
      findings.add(op, "hardware", kind, kind + " has no CPU kernel");
    else if (isChannelsFirst(node) && kind != "BiasAdd")
      findings.add(op, "hardware", kind,
                   "a channels-first " + kind +
                       " runs only on a GPU or with oneDNN");
  });
  return findings.list;
}

bool dv::drawsRandomNumbers(StringRef kind) {
  return kind.contains("Random") || kind.ends_with("TruncatedNormal") ||
         kind.ends_with("Multinomial");
}

/// A stateless op's numbers change only if its seed or its key does, which
/// takes a variable or another op with state.
static bool hasFixedSeed(Operation *op) {
  if (!getKind(op).starts_with("Stateless"))
    return false;
  // The seed, or the key and the counter, follow the shape.
  size_t first = getKind(op).contains("GetKeyCounter") ? 0 : 1;
  SetVector<Value> sources;
  for (size_t i = first; i < std::min<size_t>(first + 2, op->getNumOperands());
       ++i)
    if (getElementTypeOrSelf(op->getOperand(i)).isInteger())
      sources.insert(op->getOperand(i));
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *source = sources[i].getDefiningOp();
    if (!source &&
        isa<func::FuncOp>(Value(sources[i]).getParentBlock()->getParentOp()))
      continue;
    if (!source || source->getNumRegions() != 0 || !isMemoryEffectFree(source))
      return false;
    sources.insert_range(source->getOperands());
  }
  return true;
}

static void checkServingEntry(EntryOp entry, func::FuncOp function,
                              const DenseSet<StringAttr> &read,
                              Findings &findings) {
  std::string subject = "'" + entry.getKey().str() + "' ";
  function.walk([&](Operation *op) {
    Hazard *hazard = nullptr;
    StringRef kind = getKind(op);
    if (isa<AccessOpInterface>(op) && mayWrite(op)) {
      StringAttr name = getResourceName(op);
      hazard = findings.add(op, "state", subject + name.str(),
                            subject + "writes '" + name.strref() +
                                "', so each call changes the model");
      if (hazard && !read.contains(name))
        hazard->cure = {"--drop-unread-state"};
      else if (hazard)
        hazard->advice = "if that is not meant, fix the training flag or the "
                         "variable with --bind=NAME=VALUE";
    } else if (drawsRandomNumbers(kind) && !hasFixedSeed(op)) {
      hazard = findings.add(op, "randomness", subject + kind.str(),
                            subject + "runs " + kind +
                                ", so one request may get different answers");
      if (hazard)
        hazard->advice = "if that is not meant, fix the training flag with "
                         "--bind=NAME=false, or export with training=False";
    }
    if (!hazard)
      return;
    hazard->isError = false;
    if (!hazard->advice.empty())
      hazard->cure.reset();
  });
}

static void checkKernel(graph::NodeOp node, Findings &findings) {
  StringRef kind = node.getKind();
  const Schema *schema = findSchema(kind);
  // XLA has kernels of its own.
  if (schema && !schema->hasCpuKernel && !node->hasAttr(kJitCompileAttr) &&
      !graph::isCollective(kind) && !needsHardware(kind))
    findings.advise(node, /*isError=*/true, "dropped", kind,
                    "TensorFlow 2.19 has no CPU kernel for " + kind,
                    "serve the model with the TensorFlow and the device that "
                    "it was made for, or export it without this op");
}

std::vector<Hazard> dv::findServingHazards(ModuleOp module) {
  Findings findings;
  SymbolTable symbols(module);
  DenseSet<StringAttr> read, filled = graph::findFilledTables(module);
  module.walk([&](Operation *op) {
    if (isa<ReadOp, HandleOp>(op))
      read.insert(getResourceName(op));
    if (auto node = dyn_cast<graph::NodeOp>(op))
      checkKernel(node, findings);
  });
  for (TableOp table : module.getOps<TableOp>())
    if (table.getKind() == "HashTableV2" &&
        !filled.contains(table.getSymNameAttr()))
      findings.list.push_back({true, "table", describe(table.getLoc()),
                               "nothing fills this table when the model loads, "
                               "so every lookup fails",
                               std::nullopt,
                               "export the model again with the table tracked, "
                               "or with main_op=tables_initializer()"});
  // Other entries may well be there to train or to count.
  for (EntryOp entry : module.getOps<EntryOp>())
    if (llvm::is_contained<StringRef>({"serving_default", "serve", "predict"},
                                      entry.getKey()) ||
        llvm::hasSingleElement(module.getOps<EntryOp>()))
      checkServingEntry(entry,
                        symbols.lookup<func::FuncOp>(entry.getFunction()), read,
                        findings);
  return findings.list;
}

std::vector<Hazard> dv::findServingNeeds(ModuleOp module) {
  Findings findings;
  auto needFlag = [&](const Twine &consequence, const Twine &flags) {
    findings.list.push_back({false, "flag", "the model", consequence.str(),
                             std::nullopt,
                             ("start TensorFlow Serving with " + flags).str()});
  };
  if (auto tags = module->getAttrOfType<ArrayAttr>(kTagsAttr))
    needFlag("its tags are not the ones that TensorFlow Serving looks for",
             "--saved_model_tags=" +
                 llvm::join(tags.getAsValueRange<StringAttr>(), ","));
  if (auto folder = module->getAttrOfType<StringAttr>(kFolderAttr);
      folder &&
      llvm::sys::fs::exists(folder.strref() + "/batching_params.pbtxt"))
    needFlag("TensorFlow Serving ignores its batching_params.pbtxt by default",
             "--enable_batching --enable_per_model_batching_parameters");
  module.walk([&](graph::NodeOp node) {
    StringRef kind = node.getKind();
    if (node->hasAttr(kJitCompileAttr) || kind.starts_with("Xla"))
      findings.advise(
          node, /*isError=*/false, "flag", "xla",
          "it needs XLA, which TensorFlow Serving turns off by default",
          "start TensorFlow Serving with --xla_cpu_compilation_enabled "
          "or --xla_gpu_compilation_enabled");
    if (isTensorFlowTextOp(kind))
      findings.advise(node, /*isError=*/false, "library", "text",
                      "it needs TensorFlow Text, for ops such as " + kind,
                      "import tensorflow_text before loading the model, or "
                      "serve it with a TensorFlow that has that library");
    else if (node.getOutputs())
      findings.advise(
          node, /*isError=*/false, "library", kind,
          kind + " is not one of TensorFlow's own ops",
          "serve the model with a TensorFlow that has the op's library");
  });
  return findings.list;
}
