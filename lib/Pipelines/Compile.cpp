// From a clean model to a runtime program.

#include "dv/Pipelines/Compile.h"

#include "Calibrate.h"
#include "dv/Pipelines/Phases.h"
#include "dv/Schedule/Passes.h"
#include "dv/Schedule/Program.h"
#include "dv/TensorFlow/Format/Files.h"

using namespace mlir;
using namespace dv;
using plan::Phase;

static rt::Target getRuntimeTarget(Target target) {
  switch (target) {
  case Target::Cpu: return rt::Target::Cpu;
  case Target::Cuda: return rt::Target::Cuda;
  case Target::CudaSim: return rt::Target::CudaSim;
  default: return rt::Target::Reference;
  }
}

/// Checks a dump as the phase that wrote it did, since it may have been edited.
static LogicalResult checkDump(ModuleOp module, Phase phase,
                               const BackEnd &backEnd) {
  PassManager passes(module.getContext());
  passes.addPass(createCheckPhasePass({plan::getName(phase).str()}));
  if (failed(passes.run(module)))
    return failure();
  auto target = module->getAttrOfType<plan::TargetAttr>(plan::kTargetAttr);
  if (phase >= Phase::Scheduled && target.getName() != backEnd.getName())
    return emitError(UnknownLoc::get(module.getContext()))
           << "this dump was scheduled for another target; pass --target="
           << target.getName();
  return success();
}

static LogicalResult runPhases(ModuleOp module, const CompileOptions &options,
                               const CpuTarget &processor) {
  BackEnd backEnd{options.target,     processor,         options.usesCublas,
                  options.allowsTf32, options.precision, options.tile,
                  options.splits,     options.quantizes};
  Phase first = plan::getPhase(module);
  if (first != Phase::Graph && failed(checkDump(module, first, backEnd)))
    return failure();
  if (options.quantizes && first >= Phase::Scheduled)
    return emitError(UnknownLoc::get(module.getContext()),
                     "this dump is past quantisation; start from an earlier "
                     "phase");
  // Weights that the compiler has rearranged would print as megabytes of text.
  auto print = [&](raw_ostream &out) {
    module.print(
        out,
        OpPrintingFlags().elideLargeElementsAttrs().elideLargeResourceString());
  };
  for (Phase phase : llvm::enum_seq_inclusive(
           first, Phase::Plan, llvm::force_iteration_on_noniterable_enum)) {
    if (phase != first) {
      PassManager passes(module.getContext());
      buildPhase(passes, phase, backEnd);
      if (failed(passes.run(module)))
        return failure();
    }
    if (phase == Phase::Core && !options.calibration.empty() &&
        failed(calibrate(module, options.calibration)))
      return failure();
    options.show(plan::getName(phase), print);
  }
  return success();
}

/// Adds the code for a narrower processor. It has the plan's kernels, variants
/// and panels, and only its tiles differ.
static LogicalResult addCpuImage(ModuleOp module, const CpuTarget &processor,
                                 rt::Program &program) {
  OwningOpRef<ModuleOp> copy = module.clone();
  for (plan::KernelOp kernel : copy->getOps<plan::KernelOp>())
    kernel.removeSchedulesAttr();
  PassManager passes(module.getContext());
  passes.addPass(createChooseSchedulesPass(
      {/*device=*/false, processor.vectorBytes, processor.vectorRegisters}));
  if (failed(passes.run(*copy)))
    return failure();
  return generateCpuCode(*copy, processor.features, program);
}

FailureOr<rt::Program> dv::compile(ModuleOp module,
                                   const CompileOptions &options) {
  Location nowhere = UnknownLoc::get(module.getContext());
  std::vector<CpuTarget> processors = CpuTarget::findAll(
      options.processor, /*wantsDotProducts=*/!options.calibration.empty());
  if (processors.empty())
    return emitError(nowhere) << "there is no processor '" << options.processor
                              << "'; choose " << CpuTarget::kNames;
  if (processors.size() > 1 && plan::getPhase(module) >= Phase::Scheduled)
    return emitError(nowhere, "this dump was scheduled for one processor; "
                              "start from an earlier phase");
  // The processors share one plan, and so one type of activations.
  for (const CpuTarget &other : processors)
    if (other.byteInputs != processors[0].byteInputs)
      processors[0].byteInputs.clear();
  if (failed(runPhases(module, options, processors[0])))
    return failure();
  FailureOr<rt::Program> program = buildProgram(module);
  if (failed(program))
    return failure();
  program->target = getRuntimeTarget(options.target);
  program->allowsTf32 = options.allowsTf32;
  if (isCuda(options.target)) {
    CudaTarget gpu{options.architectures, options.target == Target::CudaSim,
                   options.show};
    if (failed(generateCudaCode(module, gpu, *program)))
      return failure();
    return program;
  }
  auto scheduled = module->getAttrOfType<plan::TargetAttr>(plan::kTargetAttr);
  if (failed(generateCpuCode(module, scheduled.getFeatures(), *program)))
    return failure();
  for (const CpuTarget &processor : llvm::drop_begin(processors))
    if (failed(addCpuImage(module, processor, *program)))
      return failure();
  return program;
}

LogicalResult dv::writeCompiled(ModuleOp module, const std::string &path,
                                const CompileOptions &options) {
  if (options.target == Target::StableHlo)
    return writeStableHlo(module, path, options);
  FailureOr<rt::Program> program = compile(module, options);
  if (failed(program))
    return failure();
  if (llvm::Error error = format::writeFile(path, [&](raw_ostream &file) {
        rt::writeProgram(*program,
                         [&](std::string_view bytes) { file << bytes; });
        return llvm::Error::success();
      }))
    return emitError(UnknownLoc::get(module.getContext()),
                     toString(std::move(error)));
  return success();
}
