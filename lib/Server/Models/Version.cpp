// One loaded version of a model.
//
// TensorFlow does not hold a request to its signature's shapes. So a request
// that the compiled entry does not admit gets a variant: the same entry,
// compiled for the request's ranks and any extents.

#include "Models/Version.h"

#include "Text.h"

#include <algorithm>

using namespace dv;
using namespace dv::server;
namespace fs = std::filesystem;

Backend::Backend(const Options &options, Metrics &metrics)
    : options(options), metrics(metrics), compiler(options),
      rankQueue(1, options.maxQueued) {
  if (!options.batchingFile.empty())
    batchSettings = readBatchSettings(options.batchingFile);
  if (options.batches)
    batcher = std::make_unique<Batcher>(batchSettings, metrics);
}

static rt::Resources getResources(const Options &options) {
  return {static_cast<unsigned>(options.kernelThreads),
          static_cast<int>(options.device),
          static_cast<size_t>(options.maxMemoryMb) * 1'000'000,
          static_cast<double>(options.loopTimeoutSeconds)};
}

static std::optional<BatchSettings> chooseBatching(const Backend &backend,
                                                   const Path &version) {
  if (!backend.batcher)
    return std::nullopt;
  if (!backend.options.batchesPerModel)
    return backend.batchSettings;
  Path file = version / "batching_params.pbtxt";
  if (!fs::exists(file))
    return std::nullopt;
  return readBatchSettings(file);
}

Version::Version(Backend &backend, std::string model, int64_t number, Path path)
    : backend(backend), model(std::move(model)), number(number),
      source{std::move(path)} {
  const Options &options = backend.options;
  Path compiled = findCompiledFile(source.path), savedModel;
  isPrecompiled = !compiled.empty();
  if (!isPrecompiled)
    savedModel = findSavedModelFile(source.path);
  // The compiler would take such a folder for a base path, and look further.
  if (!isPrecompiled && savedModel.empty() && fs::is_directory(source.path))
    refuse(Code::NotFound, "'", source.path.string(),
           "' holds neither saved_model.pb nor model.dvm");
  if (isPrecompiled && !options.compileFlags.empty()) {
    std::string complaint = rt::join(
        "'", options.compileFlags.front(),
        "' is not a flag of the server, and cannot change a .dvm file");
    // Other versions may be SavedModels, which the flags are then for.
    if (compiled == source.path)
      rt::fail(complaint);
    log("warning: ", complaint);
  }
  if (!isPrecompiled || !options.stateFolder.empty())
    source.digest = digestModel(source.path);

  rt::Program program = isPrecompiled ? rt::readProgram(compiled)
                                      : backend.compiler.compile(source);
  globals = program.globals;
  instance =
      std::make_shared<rt::Instance>(std::move(program), getResources(options));
  signatures.emplace(instance->getEntries(), savedModel, options);
  mayWriteState =
      std::ranges::any_of(signatures->getAll(), [](const Signature &signature) {
        return !signature.entry || signature.entry->writesState;
      });
  batchSettings = chooseBatching(backend, source.path);
}

/// Why the compiled entry does not take these inputs; empty if it does.
static std::string findMisfit(const Signature &signature, const Run &run) {
  if (!signature.entry)
    return "'" + signature.name + "' has no code for these ranks";
  for (size_t i = 0; i < run.inputs.size(); ++i)
    if (const rt::Port &port = signature.inputs[i];
        !port.type.admits(run.inputs[i].getShape()))
      return rt::join("the input '", port.name, "' must be ",
                      rt::toString(port.type.shape), ", not ",
                      rt::toString(run.inputs[i].getShape()));
  return "";
}

void Version::start(const Signature &signature, Run run) {
  std::string misfit = findMisfit(signature, run);
  if (misfit.empty())
    return dispatch(instance, *signature.entry, std::move(run));

  constexpr int64_t kMaxRank = 8;
  Variant wanted{&signature};
  for (const rt::Tensor &input : run.inputs)
    wanted.ranks.push_back(input.getRank());
  if (isPrecompiled || backend.options.maxShapeVariants == 0 ||
      std::ranges::any_of(wanted.ranks,
                          [](int64_t rank) { return rank > kMaxRank; }))
    rt::fail(misfit);
  // The signature's shape is the likeliest cure for whatever then goes wrong.
  if (signature.entry)
    run.done = [misfit, done = std::move(run.done)](Status status,
                                                    Outputs outputs) {
      if (status.code == Code::InvalidArgument)
        status = attempt([&] { rt::fail(misfit, ": ", status.message); });
      done(status, std::move(outputs));
    };

  if (std::optional<Variant> variant = findVariant(wanted))
    return dispatch(*variant, std::move(run));
  backend.rankQueue.add([this, wanted, run = std::move(run)] {
    Status status = attempt([&] {
      checkStillWanted(run.options);
      // A run that was ahead in the queue may have had the same ranks.
      std::optional<Variant> variant = findVariant(wanted);
      dispatch(variant ? *variant : compileVariant(wanted), run);
    });
    if (!status.isOk())
      run.done(status, {});
  });
}

void Version::dispatch(const std::shared_ptr<rt::Instance> &code,
                       const rt::Function &entry, Run run) {
  if (batchSettings && Batcher::canJoin(entry, run, *batchSettings))
    backend.batcher->add(code, entry, *batchSettings, std::move(run));
  else
    run.execute(*code, entry);
}

void Version::dispatch(const Variant &variant, Run run) {
  if (!variant.instance)
    return run.done({Code::InvalidArgument, variant.problem}, {});
  dispatch(variant.instance,
           variant.instance->getEntry(variant.signature->name), std::move(run));
}

std::optional<Version::Variant> Version::findVariant(const Variant &wanted) {
  std::lock_guard lock(variantsMutex);
  for (std::list<Variant> *list : {&variants, &failedVariants}) {
    auto found = std::ranges::find_if(*list, [&](const Variant &known) {
      return known.signature == wanted.signature && known.ranks == wanted.ranks;
    });
    if (found != list->end()) {
      list->splice(list->begin(), *list, found);
      return *found;
    }
  }
  return std::nullopt;
}

/// Kernels trust a variable's type, so shared state must have the same in both.
static bool isSameGlobal(const rt::Global &a, const rt::Global &b) {
  if (a.name != b.name || a.kind != b.kind || a.tableKind != b.tableKind)
    return false;
  if (!a.type || !b.type)
    return !a.type && !b.type;
  return a.type->dtype == b.type->dtype && a.type->shape == b.type->shape;
}

std::shared_ptr<rt::Instance> Version::loadVariant(const Variant &wanted) {
  const Signature &signature = *wanted.signature;
  rt::Program program =
      backend.compiler.compileForRanks(source, signature.name, wanted.ranks);
  const rt::Function &entry = rt::findEntry(program.entries, signature.name);
  if (!std::ranges::equal(entry.inputs, signature.inputs, {}, &rt::Port::name,
                          &rt::Port::name))
    rt::fail("its inputs are not plain tensors; compile it with --input-shape");
  rt::Resources resources = getResources(backend.options);
  if (std::ranges::equal(program.globals, globals, isSameGlobal))
    return std::make_shared<rt::Instance>(std::move(program), *instance,
                                          resources);
  if (mayWriteState || entry.writesState)
    rt::fail("code for these ranks cannot share the model's state");
  return std::make_shared<rt::Instance>(std::move(program), resources);
}

Version::Variant Version::compileVariant(Variant wanted) {
  constexpr size_t kMaxFailures = 256;
  Status status = attempt([&] { wanted.instance = loadVariant(wanted); });
  // Only what is wrong with the ranks themselves is worth remembering.
  if (!status.isOk() && status.code != Code::InvalidArgument)
    refuse(status.code, status.message);
  wanted.problem = status.message;

  std::lock_guard lock(variantsMutex);
  (wanted.instance ? variants : failedVariants).push_front(wanted);
  if (std::ssize(variants) > backend.options.maxShapeVariants)
    variants.pop_back();
  if (failedVariants.size() > kMaxFailures)
    failedVariants.pop_back();
  return wanted;
}

/// The digest keeps one model's variables from replacing another's, if a
/// version's number is used again.
Path Version::getStateFolder() const {
  if (backend.options.stateFolder.empty() || !mayWriteState)
    return {};
  return Path(backend.options.stateFolder) / encodePercent(model) /
         rt::join(number, "-", source.digest.substr(0, 16));
}

void Version::restoreState() {
  Path folder = getStateFolder();
  if (folder.empty())
    return;
  // A folder that cannot be written must show now, and not at the end.
  if (!fs::exists(folder))
    return saveState();
  instance->loadState(folder);
  log("restored the state in '", folder.string(), "'");
}

void Version::saveState() {
  Path folder = getStateFolder();
  if (folder.empty())
    return;
  fs::create_directories(folder.parent_path());
  instance->saveState(folder);
}
