// What will go wrong if a model is served as it is.

#include "dv/Analysis/Hazards.h"

#include "dv/Analysis/Survey.h"
#include "dv/Dialect/Evidence.h"
#include "dv/Dialect/Graph.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace dv;

namespace {

/// Keeps the first hazard about each subject.
struct Findings {
  Hazard *add(Operation *op, StringRef kind, StringRef subject,
              const Twine &consequence) {
    if (!seen.insert((kind + " " + subject).str()).second)
      return nullptr;
    return &list.emplace_back(true, kind.str(), describe(op->getLoc()),
                              consequence.str());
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
    auto node = dyn_cast<graph::NodeOp>(op);
    StringRef kind = node ? node.getKind() : "";
    if (graph::isCollective(kind))
      findings.add(op, "collective", kind,
                   kind + " waits for peers on other devices, and hangs or "
                          "fails without them");
    else if (kind.starts_with("CudnnRNN") || kind.starts_with("TPU"))
      findings.add(op, "hardware", kind, kind + " has no CPU kernel");
    else if (node && isChannelsFirst(node) && kind != "BiasAdd")
      findings.add(op, "hardware", kind,
                   "a channels-first " + kind +
                       " runs only on a GPU or with oneDNN");
  });
  return findings.list;
}

static void checkServingEntry(EntryOp entry, func::FuncOp function,
                              const DenseSet<StringAttr> &read,
                              Findings &findings) {
  std::string subject = "'" + entry.getKey().str() + "' ";
  function.walk([&](Operation *op) {
    Hazard *hazard = nullptr;
    if (StringRef kind = getKind(op);
        isa<AccessOpInterface>(op) && mayWrite(op)) {
      StringAttr name = getResourceName(op);
      hazard = findings.add(op, "state", subject + name.str(),
                            subject + "writes '" + name.strref() +
                                "', so each call changes the model");
      if (hazard && !read.contains(name))
        hazard->cure = {"--drop-unread-state"};
      else if (hazard)
        hazard->advice = "if that is not meant, fix the training flag or the "
                         "variable with --bind=NAME=VALUE";
    } else if (kind.contains("Random") || kind.ends_with("TruncatedNormal") ||
               kind.ends_with("Multinomial")) {
      hazard = findings.add(op, "randomness", subject + kind.str(),
                            subject + "runs " + kind +
                                ", so one request may get different answers");
      if (hazard)
        hazard->advice = "if that is not meant, fix the training flag with "
                         "--bind=NAME=false, or export with training=False";
    }
    if (hazard)
      hazard->isError = false;
    if (hazard && !hazard->advice.empty())
      hazard->cure.reset();
  });
}

std::vector<Hazard> dv::findServingHazards(ModuleOp module) {
  Findings findings;
  SymbolTable symbols(module);
  DenseSet<StringAttr> read, filled;
  module.walk([&](Operation *op) {
    if (isa<ReadOp, HandleOp>(op))
      read.insert(getResourceName(op));
    StringRef kind = getKind(op);
    if (kind.starts_with("InitializeTable") ||
        kind.starts_with("LookupTableImport"))
      for (Value operand : op->getOperands())
        if (auto handle = operand.getDefiningOp<HandleOp>())
          filled.insert(getResourceName(handle));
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
