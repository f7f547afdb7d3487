// `dv check`.

#include "Report.h"
#include "dv/Pipelines/Compile.h"
#include "dv/Pipelines/Runner.h"
#include "dv/TensorFlow/Repair/Passes.h"
#include "dv/TensorFlow/Report/Hazards.h"

#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace dv;
using namespace dv::tool;

/// Runs passes on a copy of the module, and keeps what they say to itself.
static Trial tryPasses(ModuleOp module, PassManager &passes) {
  Trial trial;
  ScopedDiagnosticHandler handler(
      module.getContext(), [&](Diagnostic &diagnostic) {
        std::string where = describe(diagnostic.getLocation());
        if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
          trial.problem = where + ": " + diagnostic.str();
        if (diagnostic.getSeverity() == DiagnosticSeverity::Warning)
          trial.warnings.emplace_back(where, diagnostic.str());
      });
  OwningOpRef<ModuleOp> copy = module.clone();
  if (succeeded(passes.run(*copy)))
    trial.module = std::move(copy);
  return trial;
}

Trial tool::cleanQuietly(ModuleOp module, const Options &options) {
  PassManager passes(module.getContext());
  buildPipeline(passes, options.pipeline);
  return tryPasses(module, passes);
}

/// Whether the repair of the replicas has to choose between two readings.
static bool isRepairInDoubt(ModuleOp module) {
  PassManager passes(module.getContext());
  passes.addPass(createRecoverReplicasPass());
  return !tryPasses(module, passes).warnings.empty();
}

static void withdrawCure(Hazard &hazard, StringRef advice) {
  hazard.cure.reset();
  hazard.advice = advice;
}

std::string tool::toUtf8(StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

/// One word of a shell command.
static std::string quote(StringRef word) {
  if (llvm::all_of(word, [](char c) {
        return llvm::isAlnum(c) || StringRef("-_./=,:").contains(c);
      }))
    return word.str();
  return "'" + llvm::join(llvm::split(word, '\''), "'\\''") + "'";
}

static std::string getRemedy(const Hazard &hazard, const Options &options) {
  if (!hazard.cure)
    return hazard.advice;
  std::vector<std::string> words = {"dv", "convert", options.model, "-o",
                                    "clean_model"};
  for (const std::string &entry : options.import.entries)
    words.push_back("--entry=" + entry);
  if (!options.import.tags.empty())
    words.push_back("--tags=" + llvm::join(options.import.tags, ","));
  if (!options.import.outputs.empty())
    words.push_back("--outputs=" + llvm::join(options.import.outputs, ","));
  if (!options.import.inputs.empty())
    words.push_back("--inputs=" + llvm::join(options.import.inputs, ","));
  llvm::append_range(words, *hazard.cure);
  return llvm::join(llvm::map_range(words, quote), " ");
}

/// An error only if the user asks about a target, since a model that is served
/// by TensorFlow need not compile.
static void checkTarget(ModuleOp module, ModuleOp clean, const Options &options,
                        std::vector<Hazard> &hazards) {
  bool holdsOneEntry = options.compile.target == Target::StableHlo;
  if (!holdsOneEntry && findCompileProblem(module, options, {}).empty())
    return;
  for (EntryOp entry : clean.getOps<EntryOp>()) {
    std::string key = entry.getKey().str();
    if (std::string problem = findCompileProblem(module, options, key);
        !problem.empty())
      hazards.push_back(
          {options.hasTarget, "compile", "the entry '" + key + "'",
           "it does not compile for " + getName(options.compile.target).str() +
               ": " + problem,
           std::nullopt, "as the cause says"});
  }
}

static bool hasOp(const Survey &survey, const std::string &kind) {
  return llvm::any_of(survey.entries, [&](const Survey::Entry &entry) {
    return entry.ops.contains(kind);
  });
}

bool tool::check(ModuleOp module, const Options &options) {
  std::vector<Hazard> hazards = findSavedHazards(module);
  Trial clean = cleanQuietly(module, options);
  if (!clean.module) {
    for (Hazard &hazard : hazards)
      withdrawCure(hazard,
                   "dv convert cures this once the model can be repaired");
    hazards.push_back({true, "unrepairable", "the model", clean.problem,
                       std::nullopt, "as the cause says"});
  } else {
    if (!clean.warnings.empty() && isRepairInDoubt(module))
      for (Hazard &hazard : hazards)
        if (hazard.kind == "replicas")
          withdrawCure(hazard, "settle the warnings below, and save the model "
                               "again; dv convert then cures this");
    for (const auto &[where, text] : clean.warnings)
      hazards.push_back(
          {false, "repair", where, text, std::nullopt, "as the cause says"});
    Survey after(*clean.module);
    for (Hazard &hazard : hazards)
      if (hazard.kind == "retired" && hasOp(after, hazard.subject))
        withdrawCure(hazard, "export the model again with a newer TensorFlow");
    llvm::append_range(hazards, findServingHazards(*clean.module));
    checkTarget(module, *clean.module, options, hazards);
  }
  llvm::append_range(hazards, findServingNeeds(module));

  llvm::json::Array findings;
  for (const Hazard &hazard : hazards) {
    const char *severity = hazard.isError ? "error" : "warning";
    std::string remedy = getRemedy(hazard, options);
    findings.push_back(
        llvm::json::Object{{"severity", severity},
                           {"kind", hazard.kind},
                           {"where", toUtf8(hazard.where)},
                           {"consequence", toUtf8(hazard.consequence)},
                           {"remedy", toUtf8(remedy)}});
    if (!options.json)
      llvm::outs() << severity << ": " << hazard.where << ": "
                   << hazard.consequence << "\n  remedy: " << remedy << '\n';
  }
  if (options.json)
    llvm::outs() << llvm::formatv(
        "{0:2}\n", llvm::json::Value(
                       llvm::json::Object{{"findings", std::move(findings)}}));
  else if (hazards.empty())
    llvm::outs() << "no findings\n";
  return llvm::none_of(hazards,
                       [](const Hazard &hazard) { return hazard.isError; });
}
