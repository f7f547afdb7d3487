// The work of `dv convert` and `dv compile`.

#include "dv/Pipelines/Job.h"

#include "dv/Core/Guard.h"
#include "dv/Dialect/Plan.h"
#include "dv/Dialect/Vhlo.h"
#include "dv/Export/Export.h"
#include "dv/Pipelines/Compile.h"
#include "dv/TensorFlow/Format/Files.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace dv;

std::string dv::describe(Diagnostic &diagnostic) {
  Location loc = diagnostic.getLocation();
  return (isa<UnknownLoc>(loc) ? "" : describe(loc) + ": ") + diagnostic.str();
}

ErrorTrap::ErrorTrap(MLIRContext &context, Others others)
    : handler(&context, [this, others](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
          return success(others == Others::Drop);
        errors += (errors.empty() ? "" : "\n") + describe(diagnostic);
        return success();
      }) {}

void dv::writeText(const std::string &path, StringRef bytes) {
  if (llvm::Error error = format::writeFile(path, [&](raw_ostream &file) {
        file << bytes;
        return llvm::Error::success();
      }))
    rt::fail(toString(std::move(error)));
}

JobContext::JobContext() : MLIRContext(Threading::DISABLED) {
  DialectRegistry registry;
  registerDialects(registry);
  vhlo::registerTextDialects(registry);
  appendDialectRegistry(registry);
  printOpOnDiagnostic(false);
}

void Job::protectInput() const {
  std::string folder = model;
  if (StringRef name = llvm::sys::path::filename(folder);
      name.starts_with("saved_model.pb"))
    folder = folder.substr(0, folder.size() - name.size()) + ".";
  if (format::isWithin(folder, output) ||
      llvm::any_of(
          std::array{"/saved_model.pb", "/saved_model.pbtxt", "/variables"},
          [&](const char *part) {
            return format::isWithin(output, folder + part);
          }))
    rt::fail("cannot write '", output,
             "': that would replace the model being read");
}

bool Job::writesGraphDef() const {
  return converts && StringRef(output).ends_with_insensitive(".pb") &&
         !llvm::sys::fs::is_directory(output);
}

/// Each entry is a StableHLO module of its own, and --no-freeze is how a user
/// lets them pass state to each other.
static bool sharesState(const Job &job) {
  return job.compile.target == Target::StableHlo && !job.pipeline.freeze &&
         job.pipeline.replicas == 1;
}

OwningOpRef<ModuleOp> Job::load(MLIRContext &context) const {
  ImportOptions options = import;
  options.withSiblings = sharesState(*this);
  options.reportsLosses = converts && !writesGraphDef();
  // A GraphDef has no variables for their functions to take, and XLA's
  // clusters do not reach into them.
  options.keepsPipelines = converts && !writesGraphDef() && !xla;
  OwningOpRef<ModuleOp> module = loadModel(context, model, options);
  if (!module)
    return nullptr;
  for (const auto &[name, shape] : inputShapes)
    if (failed(setInputShape(*module, name, shape)))
      return nullptr;
  for (const auto &[name, value] : bindings)
    if (failed(bindValue(*module, name, value)))
      return nullptr;
  return module;
}

LogicalResult Job::clean(ModuleOp module) const {
  if (plan::Phase phase = plan::getPhase(module); phase != plan::Phase::Graph) {
    if (converts || pipeline.replicas > 1 || !pipeline.entries.empty())
      return emitError(UnknownLoc::get(module.getContext()))
             << "'" << model << "' is a dump of the phase "
             << plan::getName(phase)
             << ", which can only be compiled as it is; give the model that it "
                "came from";
    return success();
  }
  PipelineOptions options = pipeline;
  bool isStableHlo = compile.target == Target::StableHlo;
  options.keepOneReplica = isStableHlo;
  // Whatever else the module has, every back end knows these.
  options.arithmetic = "graph";
  options.sharesState = sharesState(*this);
  // StableHLO and a GraphDef hold one entry, and the others must not keep its
  // weights from freezing.
  bool holdsOneEntry = isStableHlo || writesGraphDef();
  if (holdsOneEntry && options.entries.empty() &&
      llvm::any_of(module.getOps<EntryOp>(), [](EntryOp entry) {
        return entry.getKey() == "serving_default";
      }))
    options.entries = {"serving_default"};
  PassManager passes(module.getContext());
  buildPipeline(passes, options);
  return passes.run(module);
}

LogicalResult Job::writeSavedModel(ModuleOp module) const {
  if (xla) {
    PassManager passes(module.getContext());
    addXlaClustering(passes);
    if (failed(passes.run(module)))
      return failure();
  }
  ExportOptions options{force, inlinesWeights};
  options.check = [&](const std::string &path) {
    return checkWritten(module, path, writesGraphDef());
  };
  return writesGraphDef() ? exportGraphDef(module, output, options)
                          : exportSavedModel(module, output, options);
}

/// A phase's text is for reading, and its bytecode to go on from.
static SmallVector<StringRef> listDumpExtensions(StringRef stage) {
  if (plan::findPhase(stage))
    return {".mlir", ".mlirbc"};
  if (stage == "ptx")
    return {".ptx"};
  return {stage == "llvm" ? ".ll" : ".mlir"};
}

LogicalResult Job::writeCompiled(ModuleOp module) const {
  std::map<std::string, std::string> files;
  CompileOptions options = compile;
  options.replicas = pipeline.replicas;
  auto keep = [&](const std::string &path, StringRef stage,
                  function_ref<void(raw_ostream &)> print) {
    llvm::raw_string_ostream bytes(files[path] = "");
    if (plan::findPhase(stage) && StringRef(path).ends_with(".mlirbc"))
      std::ignore = writeBytecodeToFile(module, bytes);
    else
      print(bytes);
  };
  options.show = [&](StringRef stage, function_ref<void(raw_ostream &)> print) {
    if (stage == emit)
      keep(output, stage, print);
    if (!dump.empty())
      for (StringRef extension : listDumpExtensions(stage))
        keep((dump + "/" + stage + extension).str(), stage, print);
  };
  if (emit.empty() ? failed(dv::writeCompiled(module, output, options))
                   : failed(dv::compile(module, options)))
    return failure();
  Location loc = UnknownLoc::get(module.getContext());
  if (!emit.empty() && !files.contains(output))
    return emitError(loc) << "'" << model << "' is already past the stage "
                          << emit;
  return guard(loc, [&] {
    for (const auto &[path, bytes] : files)
      writeText(path, bytes);
  });
}
