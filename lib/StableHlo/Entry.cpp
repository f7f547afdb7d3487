// Converts an entry to StableHLO, or says why it cannot be. The pass
// --dv-convert-to-stablehlo does so for a module's only entry.

#include "dv/Core/Guard.h"
#include "dv/Core/Rewrite.h"
#include "dv/StableHlo/Converter.h"
#include "dv/StableHlo/Passes.h"

namespace dv {
#define GEN_PASS_DEF_CONVERTTOSTABLEHLOPASS
#include "dv/StableHlo/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

static constexpr StringLiteral kRemedy =
    "'dv convert --xla' keeps such parts in TensorFlow and gives XLA the rest";

static LogicalResult checkNoHostOps(EntryOp entry, func::FuncOp function) {
  SetVector<StringAttr> found;
  auto note = [&](const Twine &what) {
    found.insert(StringAttr::get(entry.getContext(), what));
  };
  for (auto [name, type] :
       llvm::zip(entry.getInputs().getAsValueRange<StringAttr>(),
                 function.getArgumentTypes()))
    if (isHostOnly(type))
      note("the input '" + name + "', which is not numbers");
  function.walk([&](plan::CallOp call) {
    if (hlo::needsHost(call))
      note(call.getBuiltin() + ": " + describe(call.getLoc()));
  });
  if (found.empty())
    return success();
  constexpr size_t kMaxNamed = 12;
  InFlightDiagnostic error = emitError(UnknownLoc::get(entry.getContext()));
  error << "StableHLO cannot hold '" << entry.getKey()
        << "', because these need the host:";
  for (StringAttr what : found.getArrayRef().take_front(kMaxNamed))
    error << "\n  " << what.strref();
  if (found.size() > kMaxNamed)
    error << "\n  and " << found.size() - kMaxNamed << " more";
  return error << "\n" << kRemedy << ".";
}

/// The state would otherwise start at values that the model never has.
static LogicalResult checkNoInitializers(ModuleOp module,
                                         func::FuncOp function) {
  DenseSet<Attribute> used;
  function.walk(
      [&](AccessOpInterface access) { used.insert(access.getVariableAttr()); });
  for (InitializerOp initializer : module.getOps<InitializerOp>()) {
    WalkResult result =
        module.lookupSymbol(initializer.getFunction())
            ->walk([&](AssignOp write) -> WalkResult {
              if (!used.contains(write.getVariableAttr()))
                return WalkResult::advance();
              return emitError(write.getLoc())
                     << "'" << write.getVariable()
                     << "' is set when the model loads, which a StableHLO "
                     << "module cannot do; " << kRemedy;
            });
    if (result.wasInterrupted())
      return failure();
  }
  return success();
}

FailureOr<StableHlo> dv::convertToStableHlo(EntryOp entry,
                                            const StableHloOptions &options) {
  auto module = entry->getParentOfType<ModuleOp>();
  auto function = module.lookupSymbol<func::FuncOp>(entry.getFunction());
  // What an Assert would print is all that some entries have strings for.
  function.walk([](plan::CallOp call) {
    if (call.getBuiltin() == "Assert")
      call->eraseOperands(1, call.getNumOperands() - 1);
  });
  eraseUnused(module);
  if (failed(checkNoHostOps(entry, function)) ||
      failed(checkNoInitializers(module, function)))
    return failure();
  std::variant<StableHlo, hlo::Refusal> outcome;
  LogicalResult finished = guard(function.getLoc(), [&] {
    outcome = hlo::Converter(entry.getContext(), options)
                  .convert(function, entry.getInputs(), entry.getOutputs());
  });
  if (failed(finished))
    return failure();
  if (auto *refusal = std::get_if<hlo::Refusal>(&outcome))
    return emitError(refusal->loc)
           << refusal->reason
           << "; fix the inputs that decide it with --bind, or else "
           << kRemedy;
  return std::get<StableHlo>(std::move(outcome));
}

namespace {

struct ConvertToStableHlo
    : dv::impl::ConvertToStableHloPassBase<ConvertToStableHlo> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto entries = module.getOps<EntryOp>();
    if (!llvm::hasSingleElement(entries)) {
      module.emitError("needs exactly one entry; choose it with --dv-prune");
      return signalPassFailure();
    }
    FailureOr<StableHlo> converted =
        convertToStableHlo(*entries.begin(), {false, status, replicas});
    if (failed(converted))
      return signalPassFailure();
    module.getRegion().takeBody(converted->module->getRegion());
    module->setAttrs((*converted->module)->getAttrDictionary());
  }
};

} // namespace
