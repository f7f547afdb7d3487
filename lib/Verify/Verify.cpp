// Chooses what `dv verify` runs, and on which requests.
//
//   given        with TensorFlow            without
//   one model    TensorFlow against dv      dv's evaluator against its target
//   two models   both in TensorFlow         both in dv
//
// Only dv runs a .dvm file or IR, and with --target it runs the second model.

#include "dv/Verify/Verify.h"

#include "Judge.h"
#include "dv/Core/Data.h"
#include "dv/Dialect/Origin.h"
#include "dv/Pipelines/Runner.h"
#include "dv/TensorFlow/Export/Tensors.h"
#include "dv/TensorFlow/Format/SavedModel.h"
#include "dv/TensorFlow/Format/Warmup.h"
#include "dv/TensorFlow/Import/Entries.h"
#include "dv/TensorFlow/Report/Survey.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace dv;
using namespace dv::verifier;

static bool isTensorFlowFile(const std::string &path) {
  return !rt::isProgramFile(path) && !isIrFile(path);
}

static bool isGraphDef(const std::string &path) {
  return isTensorFlowFile(path) && llvm::sys::fs::is_regular_file(path) &&
         !llvm::sys::path::filename(path).starts_with("saved_model.pb");
}

static bool hasFailed(const Answer &answer) { return !answer.error.empty(); }

namespace {

class Verifier {
public:
  Verifier(MLIRContext &context, const Job &job, const VerifyOptions &options)
      : context(context), job(job), options(options) {}

  Comparison run() {
    readFirst();
    if (!options.other.empty())
      readOther();
    chooseCalls();
    Repairs repairs(*module, job);
    Replay first = replayFirst(repairs), second = replaySecond();
    result.first = first.runner + " on '" + job.model + "'";
    result.second = second.runner + " on '" +
                    (options.other.empty() ? job.model : options.other) + "'";
    auto getRepaired = [&] {
      return options.other.empty() ? &second : replayRepaired();
    };
    result.outputs =
        judge({calls, first, second, options.tolerance,
               isFirstInTensorFlow ? &repairs : nullptr, getRepaired});
    noteFailures(first, second);
    blameRandomness();
    return result;
  }

private:
  /// It is read without --bind, since TensorFlow still needs those inputs.
  void readFirst() {
    if (rt::isProgramFile(job.model)) {
      entries = rt::readProgram(job.model).entries;
    } else {
      Job unbound = job;
      unbound.bindings.clear();
      ErrorTrap errors(context);
      module = unbound.load(context);
      if (!module)
        rt::fail(errors.take());
      entries = describeEntries(*module);
    }
    if (!job.pipeline.entries.empty())
      keepEntries(job.pipeline.entries);
    for (rt::Function &entry : entries)
      for (rt::Port &port : entry.inputs)
        if (std::optional<rt::Tensor> value = findBound(entry.name, port.name))
          port.defaultValue = bound[entry.name][port.name] = *value;
  }

  std::optional<rt::Tensor> findBound(StringRef key, StringRef input) const {
    auto binding = std::ranges::find(job.bindings, input.str(),
                                     &Job::Assignments::value_type::first);
    if (!module || binding == job.bindings.end())
      return std::nullopt;
    EntryOp entry = getEntry(key);
    auto function =
        module.get().lookupSymbol<func::FuncOp>(entry.getFunction());
    auto names = entry.getInputs().getAsValueRange<StringAttr>();
    Type type = function.getArgumentTypes()[std::distance(
        names.begin(), llvm::find(names, input))];
    return toTensor(parseBoundValue(binding->second, cast<TensorType>(type)));
  }

  EntryOp getEntry(StringRef key) const {
    return *llvm::find_if(module.get().getOps<EntryOp>(),
                          [&](EntryOp entry) { return entry.getKey() == key; });
  }

  void keepEntries(ArrayRef<std::string> keys) {
    std::erase_if(entries, [&](const rt::Function &entry) {
      return !llvm::is_contained(keys, entry.name);
    });
    if (entries.empty())
      rt::fail(
          "there is no entry that both sides have; choose one with --entry");
  }

  std::vector<std::string> listOtherEntries() const {
    std::vector<std::string> keys;
    if (rt::isProgramFile(other.model)) {
      for (const rt::Function &entry : rt::readProgram(other.model).entries)
        keys.push_back(entry.name);
      return keys;
    }
    if (isTensorFlowFile(other.model))
      keys = listEntries(other.model, other.import);
    if (!keys.empty())
      return keys;
    // This also gives the cause if the model cannot be read.
    ErrorTrap errors(context);
    OwningOpRef<ModuleOp> loaded = other.load(context);
    if (!loaded)
      rt::fail(errors.take());
    for (EntryOp entry : loaded->getOps<EntryOp>())
      keys.push_back(entry.getKey().str());
    return keys;
  }

  /// The flags for reading are the first model's, apart from --entry.
  void readOther() {
    other.model = options.other;
    other.compile = job.compile;
    if (isGraphDef(other.model))
      return readOtherGraph();
    other.import.entries = other.pipeline.entries = job.pipeline.entries;
    std::vector<std::string> keys = listOtherEntries();
    for (const rt::Function &entry : entries)
      if (!llvm::is_contained(keys, entry.name))
        result.notes.push_back("'" + other.model + "' has no entry '" +
                               entry.name + "'");
    // A request in the user's file for such an entry then shows as a
    // difference.
    if (options.requests.empty())
      keepEntries(keys);
  }

  /// A GraphDef has one entry, with the names that `dv convert` gives its
  /// nodes.
  void readOtherGraph() {
    if (!module)
      rt::fail("give the GraphDef first, with --outputs");
    keepEntries(rt::findEntry(entries, "").name);
    EntryOp entry = getEntry(entries[0].name);
    GraphPorts nodes(entry);
    other.import.outputs = nodes.outputs;
    for (auto [key, node] : llvm::zip(
             entry.getInputs().getAsValueRange<StringAttr>(), nodes.inputs)) {
      inputNodes[key.str()] = node;
      if (!bound[entries[0].name].contains(key.str()))
        other.import.inputs.push_back(node);
    }
    for (auto [key, node] : llvm::zip(
             entry.getOutputs().getAsValueRange<StringAttr>(), nodes.outputs))
      outputKeys[node] = key.str();
  }

  void chooseCalls() {
    auto describe = [&](StringRef adjective) {
      return rt::join(calls.size(), " ", adjective.str(),
                      calls.size() == 1 ? "request" : "requests");
    };
    if (!options.requests.empty()) {
      calls = readCalls(options.requests, entries);
      result.requests = describe("") + " from '" + options.requests + "'";
    } else if (calls = findWarmupCalls(); !calls.empty()) {
      result.requests = describe("warmup ");
      for (const rt::Function &entry : entries)
        if (std::ranges::count(calls, entry.name, &Call::entry) == 0)
          result.notes.push_back("no warmup request is for the entry '" +
                                 entry.name + "'");
    } else {
      calls = makeUpCalls(entries, *module);
      result.requests = describe("made-up ");
    }
    for (Call &call : calls)
      for (const auto &[name, value] : bound[call.entry])
        call.inputs[name] = value;
  }

  std::vector<Call> findWarmupCalls() const {
    auto folder =
        module ? module.get()->getAttrOfType<StringAttr>(kFolderAttr) : nullptr;
    std::string path =
        folder ? (folder.strref() + "/" + format::kWarmupFile).str() : "";
    return llvm::sys::fs::exists(path) ? readWarmupCalls(path, entries)
                                       : std::vector<Call>();
  }

  std::optional<Replay> tryTensorFlow(const Job &subject, double timeout,
                                      ArrayRef<Call> own,
                                      Loader loader = Loader::Graph) {
    if (!isTensorFlowFile(subject.model) || lacksTensorFlow)
      return std::nullopt;
    std::optional<Replay> replay =
        replayInTensorFlow(subject, loader, timeout, own);
    lacksTensorFlow = !replay;
    if (lacksTensorFlow)
      result.notes.emplace_back(
          "TensorFlow was not used, since python3 cannot import "
          "it; DV_PYTHON can name a Python that does");
    return replay;
  }

  /// The graph of a saved step reads components that nothing restores, so only
  /// Python runs it.
  void preferObjects(const Job &subject, double timeout, Replay &replay) {
    auto failure = llvm::find_if(replay.answers, hasFailed);
    if (failure == replay.answers.end() || isGraphDef(subject.model))
      return;
    std::optional<Replay> second =
        tryTensorFlow(subject, timeout, calls, Loader::Objects);
    if (!second || llvm::count_if(second->answers, hasFailed) >=
                       llvm::count_if(replay.answers, hasFailed))
      return;
    result.notes.push_back(
        "tf.saved_model.load ran '" + subject.model +
        "', which fails in TensorFlow Serving's loader: " + failure->error);
    replay = *second;
    isFirstInObjects = true;
  }

  Replay replayFirst(const Repairs &repairs) {
    constexpr double kSecondsForPeers = 15;
    double timeout =
        repairs.mayHang() ? kSecondsForPeers : options.resources.timeoutSeconds;
    std::optional<Replay> replay = tryTensorFlow(job, timeout, calls);
    if (replay && !repairs.mayHang())
      preferObjects(job, timeout, *replay);
    if (replay && llvm::all_of(replay->answers, hasFailed) &&
        !repairs.explainFailure().empty()) {
      result.notes.push_back(replay->runner + " cannot run '" + job.model +
                             "' (" + replay->answers[0].error +
                             "). dv repairs the cause, " +
                             repairs.explainFailure());
      replay.reset();
    }
    isFirstInTensorFlow = replay.has_value();
    if (replay)
      return *replay;
    Job own = job;
    if (options.other.empty()) {
      if (rt::isProgramFile(job.model) ||
          job.compile.target == Target::Reference)
        rt::fail(llvm::join(result.notes, ""),
                 result.notes.empty() ? "" : "; so ",
                 "there is nothing to compare '", job.model,
                 "' with; give a second model");
      own.compile.target = Target::Reference;
    }
    // The second side says again whatever there is to say of the repairs.
    ErrorTrap quiet(context);
    return replayInDv(context, own, options.resources, calls);
  }

  Replay replaySecond() {
    if (options.other.empty())
      return replayInDv(context, job, options.resources, calls);
    std::vector<Call> own = calls;
    if (!other.import.outputs.empty())
      for (Call &call : own)
        call = {format::kDefaultSignature.str(),
                rename(call.inputs, inputNodes)};
    std::optional<Replay> replay;
    double timeout = options.resources.timeoutSeconds;
    if (!job.hasTarget)
      replay = tryTensorFlow(other, timeout, own);
    // The second model may need no more than the first did.
    if (replay && isFirstInObjects)
      preferObjects(other, timeout, *replay);
    if (!replay)
      replay = replayInDv(context, other, options.resources, own);
    if (!other.import.outputs.empty())
      for (Answer &answer : replay->answers)
        answer.outputs = rename(answer.outputs, outputKeys);
    return *replay;
  }

  using Names = std::map<std::string, std::string>;
  static Tensors rename(const Tensors &tensors, const Names &names) {
    Tensors renamed;
    for (const auto &[name, tensor] : tensors)
      renamed[names.contains(name) ? names.at(name) : name] = tensor;
    return renamed;
  }

  const Replay *replayRepaired() {
    if (!std::exchange(hasTriedRepaired, true)) {
      ErrorTrap quiet(context);
      try {
        repaired = replayInDv(context, job, options.resources, calls);
      } catch (const rt::Error &error) {
        result.notes.push_back(rt::join(
            "a repair may account for a difference, but dv cannot run '",
            job.model, "' to make sure: ", error.what()));
      }
    }
    return repaired ? &*repaired : nullptr;
  }

  /// Two failures agree, but they show nothing.
  void noteFailures(const Replay &first, const Replay &second) {
    llvm::StringSet<> answered;
    for (auto [call, a, b] : llvm::zip(calls, first.answers, second.answers))
      if (!hasFailed(a) || !hasFailed(b))
        answered.insert(call.entry);
    if (answered.empty())
      rt::fail(
          "both sides failed all ", result.requests,
          ", so nothing was compared; give --requests that the model takes. "
          "The first failure: ",
          second.answers[0].error);
    for (auto [call, answer] : llvm::zip(calls, second.answers))
      if (answered.insert(call.entry).second)
        result.notes.push_back(
            "both sides failed every request for the entry '" + call.entry +
            "': " + answer.error);
  }

  void blameRandomness() {
    if (!module || !result.has(Comparison::Verdict::Different))
      return;
    Influence random(
        *module, [](Operation *op) { return drawsRandomNumbers(getKind(op)); });
    for (Comparison::Output &output : result.outputs)
      if (output.verdict == Comparison::Verdict::Different &&
          random.reaches(output.entry, output.name))
        output.cause =
            "it may depend on random numbers; if a training flag turns "
            "those on, fix it with --bind";
  }

  MLIRContext &context;
  const Job &job;
  const VerifyOptions &options;
  Job other;
  /// The first model as it was saved. Null if it is a .dvm file.
  OwningOpRef<ModuleOp> module;
  std::vector<rt::Function> entries;
  /// By entry, the inputs that --bind fixes.
  std::map<std::string, Tensors> bound;
  /// Between ports and nodes, if the other model is a GraphDef.
  Names inputNodes, outputKeys;
  std::vector<Call> calls;
  std::optional<Replay> repaired;
  bool lacksTensorFlow = false, isFirstInTensorFlow = false,
       isFirstInObjects = false, hasTriedRepaired = false;
  Comparison result;
};

} // namespace

Comparison dv::verifyModels(MLIRContext &context, const Job &job,
                            const VerifyOptions &options) {
  return Verifier(context, job, options).run();
}
