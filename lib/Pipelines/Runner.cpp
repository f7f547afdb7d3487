// A model that is ready for requests, whether or not it was compiled before.

#include "dv/Pipelines/Runner.h"

#include "dv/Analysis/Liveness.h"
#include "dv/Core/Data.h"
#include "dv/Dialect/Origin.h"
#include "dv/Pipelines/Compile.h"
#include "dv/TensorFlow/Format/Files.h"
#include "dv/TensorFlow/Import/Entries.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace dv;

static func::FuncOp getFunction(EntryOp entry) {
  return SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
      entry, entry.getFunctionAttr());
}

static bool hasUnrankedInput(EntryOp entry) {
  return llvm::any_of(getFunction(entry).getArgumentTypes(),
                      llvm::IsaPred<UnrankedTensorType>);
}

std::vector<rt::Function> dv::describeEntries(ModuleOp module) {
  std::vector<rt::Function> entries;
  for (EntryOp entry : module.getOps<EntryOp>()) {
    rt::Function &described = entries.emplace_back(entry.getKey().str());
    func::FuncOp function = getFunction(entry);
    for (auto [position, name] :
         llvm::enumerate(entry.getInputs().getAsValueRange<StringAttr>())) {
      auto type = cast<TensorType>(function.getArgumentTypes()[position]);
      rt::Port &port = described.inputs.emplace_back(
          name.str(),
          toRuntimeType(type.hasRank() ? type
                                       : type.clone(ArrayRef<int64_t>())));
      if (auto value =
              function.getArgAttrOfType<ElementsAttr>(position, kDefaultAttr))
        port.defaultValue = toTensor(value);
    }
  }
  return entries;
}

std::string dv::findCompileProblem(ModuleOp module, const Job &job,
                                   ArrayRef<std::string> keys) {
  Job trial = job;
  if (!keys.empty())
    trial.pipeline.entries = keys;
  // The CPU runs in the evaluator what it has no kernel for, so it refuses only
  // what the evaluator does.
  if (trial.compile.target == Target::Cpu)
    trial.compile = {.target = Target::Reference};
  ErrorTrap errors(*module.getContext());
  OwningOpRef<ModuleOp> copy = module.clone();
  if (failed(trial.clean(*copy)))
    return errors.take();
  if (trial.compile.target != Target::StableHlo)
    return succeeded(compile(*copy, trial.compile)) ? "" : errors.take();
  format::TemporaryFolder scratch;
  return succeeded(
             writeStableHlo(*copy, scratch / "module.mlir", trial.compile))
             ? ""
             : errors.take();
}

/// The entries that can be imported, and in `refused` those that cannot.
static std::vector<std::string>
findReadable(MLIRContext &context, const Job &job,
             std::vector<rt::Function> &refused) {
  ErrorTrap errors(context);
  std::vector<std::string> readable;
  for (const std::string &key : listEntries(job.model, job.import)) {
    ImportOptions options = job.import;
    options.entries = {key};
    if (importSavedModel(context, job.model, options))
      readable.push_back(key);
    else
      refused.push_back({.name = key, .problem = errors.take()});
  }
  return readable;
}

/// The job without the entries that fail, which go to `refused`. It has no
/// entries if all do.
static Job leaveOutFailures(MLIRContext &context, Job job,
                            std::vector<rt::Function> &refused) {
  ErrorTrap errors(context);
  OwningOpRef<ModuleOp> module = job.load(context);
  if (!module) {
    job.import.entries = findReadable(context, job, refused);
    if (job.import.entries.empty() || !(module = job.load(context)))
      return job;
  }
  std::vector<std::string> kept;
  for (EntryOp entry : module->getOps<EntryOp>()) {
    std::string key = entry.getKey().str();
    // Such an entry can be tried only with the ranks of a request.
    std::string problem =
        hasUnrankedInput(entry) ? "" : findCompileProblem(*module, job, key);
    if (problem.empty())
      kept.push_back(key);
    else
      refused.push_back({.name = key, .problem = problem});
  }
  job.pipeline.entries = kept;
  return job;
}

Runner::Runner(rt::Program program, rt::Resources resources) {
  instances.try_emplace({}, std::move(program), resources);
}

Runner::Runner(MLIRContext &context, const Job &job, rt::Resources resources)
    : options(job.compile), resources(resources) {
  std::string problem;
  {
    ErrorTrap errors(context, ErrorTrap::Others::Pass);
    if (succeeded(open(context, job, {})))
      return;
    problem = errors.take();
  }
  if (!job.pipeline.entries.empty())
    rt::fail(problem);
  std::vector<rt::Function> refused;
  Job rest = leaveOutFailures(context, job, refused);
  if (rest.pipeline.entries.empty() || refused.empty())
    rt::fail(problem);
  for (const rt::Function &entry : refused)
    emitWarning(UnknownLoc::get(&context))
        << "the entry '" << entry.name << "' cannot run: " << entry.problem;
  ErrorTrap errors(context, ErrorTrap::Others::Pass);
  if (failed(open(context, rest, refused)))
    rt::fail(errors.take());
}

LogicalResult Runner::open(MLIRContext &context, const Job &job,
                           ArrayRef<rt::Function> refused) {
  OwningOpRef<ModuleOp> loaded = job.load(context);
  if (!loaded || failed(job.clean(*loaded)))
    return failure();
  if (llvm::any_of(loaded->getOps<EntryOp>(), hasUnrankedInput)) {
    module = std::move(loaded);
    entries = describeEntries(*module);
    llvm::append_range(entries, refused);
    return success();
  }
  FailureOr<rt::Program> program = compile(*loaded, options);
  if (failed(program))
    return failure();
  llvm::append_range(program->entries, refused);
  instances.try_emplace({}, std::move(*program), resources);
  return success();
}

/// Pruning would also drop variables, which every copy must have alike.
static EntryOp keepIf(ModuleOp module, function_ref<bool(EntryOp)> isWanted) {
  EntryOp chosen;
  for (EntryOp entry : llvm::make_early_inc_range(module.getOps<EntryOp>())) {
    if (isWanted(entry))
      chosen = entry;
    else
      entry.erase();
  }
  // In a module with no entry, every public function would count as live.
  if (!chosen)
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      function.setPrivate();
  Liveness liveness(module, [](VariableOp) { return true; });
  for (func::FuncOp function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!liveness.isLive(function))
      function.erase();
  return chosen;
}

static EntryOp keepOnly(ModuleOp module, std::optional<StringRef> key) {
  return keepIf(module, [&](EntryOp entry) { return key == entry.getKey(); });
}

static void setRanks(EntryOp entry, ArrayRef<int64_t> ranks) {
  auto module = entry->getParentOfType<ModuleOp>();
  for (auto [name, rank] :
       llvm::zip(entry.getInputs().getAsValueRange<StringAttr>(), ranks))
    if (failed(setInputShape(
            module, name, llvm::join(SmallVector<StringRef>(rank, "?"), ","))))
      rt::fail("the input '", name.str(), "' cannot have rank ", rank);
}

rt::Program Runner::compileFor(const std::optional<Key> &key) const {
  // A model that does not compile for these ranks fails this request alone.
  ErrorTrap errors(*module.get().getContext());
  OwningOpRef<ModuleOp> copy = module.get().clone();
  if (key)
    setRanks(keepOnly(*copy, key->first), key->second);
  else
    keepOnly(*copy, std::nullopt);
  FailureOr<rt::Program> program = compile(*copy, options);
  if (failed(program))
    rt::fail(errors.take());
  return std::move(*program);
}

rt::Instance &Runner::getStateOwner() {
  if (instances.empty())
    instances.try_emplace({}, compileFor(std::nullopt), resources);
  return instances.begin()->second;
}

rt::Instance &Runner::prepare(rt::Request &request) {
  if (!module)
    return instances.begin()->second;
  Key key(request.entry->name, {});
  for (const rt::Tensor &input : request.inputs)
    key.second.push_back(input.getRank());
  if (instances.empty())
    instances.try_emplace(key, compileFor(key), resources);
  else if (!instances.contains(key))
    instances.try_emplace(key, compileFor(key), instances.begin()->second,
                          resources);
  request.entry = &instances.at(key).getEntry(key.first);
  return instances.at(key);
}

static LogicalResult tryPart(MLIRContext &context, const Job &job,
                             const std::optional<EntryRanks> &wanted) {
  OwningOpRef<ModuleOp> module = job.load(context);
  if (!module || failed(job.clean(*module)))
    return failure();
  if (!wanted) {
    keepIf(*module, [](EntryOp entry) { return !hasUnrankedInput(entry); });
    return job.writeCompiled(*module);
  }
  EntryOp entry = keepOnly(*module, wanted->entry);
  if (!entry)
    rt::fail("there is no entry '", wanted->entry, "'");
  if (entry.getInputs().size() != wanted->ranks.size())
    rt::fail("'", wanted->entry, "' takes ", entry.getInputs().size(),
             " inputs, not ", wanted->ranks.size());
  setRanks(entry, wanted->ranks);
  return job.writeCompiled(*module);
}

void dv::writePart(MLIRContext &context, Job job,
                   const std::optional<EntryRanks> &wanted) {
  if (wanted)
    job.import.unrankedEntry = wanted->entry;
  ErrorTrap errors(context, ErrorTrap::Others::Pass);
  if (succeeded(tryPart(context, job, wanted)))
    return;
  std::string problem = errors.take();
  if (!job.pipeline.entries.empty())
    rt::fail(problem);
  std::vector<rt::Function> refused;
  Job rest = leaveOutFailures(context, job, refused);
  for (const rt::Function &entry : refused)
    if (wanted && entry.name == wanted->entry)
      rt::fail(entry.problem);
  if (rest.pipeline.entries.empty() || refused.empty())
    rt::fail(problem);
  for (const rt::Function &entry : refused)
    emitWarning(UnknownLoc::get(&context))
        << "the entry '" << entry.name << "' cannot run: " << entry.problem;
  if (failed(tryPart(context, rest, wanted)))
    rt::fail(errors.take());
}
