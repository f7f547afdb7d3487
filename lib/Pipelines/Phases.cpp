// The order of the passes from a clean model to a plan, and its reasons.

#include "dv/Pipelines/Phases.h"

#include "dv/Core/Passes.h"
#include "dv/Pipelines/Compile.h"
#include "dv/Schedule/Passes.h"
#include "dv/TensorFlow/Rules/Passes.h"

using namespace mlir;
using namespace dv;
using plan::Phase;

StringRef BackEnd::getName() const {
  return dv::getName(isCuda(target) ? Target::Cuda : target);
}

static void addLowering(OpPassManager &passes) {
  passes.addPass(createLowerToCorePass());
  // The optimisations add branches and checks that it could not see through.
  passes.addPass(createMarkIndependentRowsPass());
}

static void addOptimizations(OpPassManager &passes, Target target) {
  passes.addPass(createFoldCastsPass());
  // Only a CPU has fast matmuls with such weights.
  if (target == Target::Cpu)
    passes.addPass(createKeepBytesPass());
  passes.addPass(createPrecomputePass());
  passes.addPass(createTensorizeListsPass());
  passes.addPass(createHoistLoopsPass());
  // It wants constant weights, and leaves ops that make new ones.
  passes.addPass(createFoldScalesPass());
  passes.addPass(createPrecomputePass());
  // Last, since a region hides constants from the others.
  passes.addPass(createFormCompositesPass());
}

static void addCpuScheduling(OpPassManager &passes, const BackEnd &backEnd) {
  const CpuTarget &cpu = backEnd.processor;
  passes.addPass(createInlineCompositesPass({{"softmax", "layer_norm"}}));
  passes.addPass(createWidenProductsPass());
  passes.addPass(createFoldPaddingPass());
  if (backEnd.quantizes)
    passes.addPass(createQuantizePass({cpu.byteInputs}));
  passes.addPass(createWinogradPass());
  passes.addPass(createPackWeightsPass(
      {cpu.vectorBytes, cpu.getTileVectors(), cpu.byteInputs}));
  passes.addPass(createPrecomputePass());
  passes.addPass(createFormKernelsPass());
  passes.addPass(createChooseSchedulesPass(
      {/*device=*/false, cpu.vectorBytes, cpu.vectorRegisters}));
}

static void addGpuScheduling(OpPassManager &passes, const BackEnd &gpu) {
  // Fusion on a GPU finds an attention or a row's reductions, named or not.
  passes.addPass(createInlineCompositesPass());
  passes.addPass(createFitToDevicePass());
  passes.addPass(createFoldPaddingPass({/*device=*/true}));
  passes.addPass(createMergeProjectionsPass());
  if (gpu.usesCublas)
    passes.addPass(createJoinBiasesPass());
  bool isNarrow = gpu.precision != Precision::Float32;
  if (isNarrow)
    passes.addPass(createNarrowProductsPass(
        {gpu.precision == Precision::Float16 ? "float16" : "bfloat16"}));
  passes.addPass(createPackForTensorCoresPass());
  passes.addPass(createPrecomputePass());
  passes.addPass(createFormKernelsPass(
      {/*device=*/true, gpu.usesCublas, /*keepFloat32=*/!gpu.allowsTf32}));
  passes.addPass(createCallLibrariesPass());
  // An attention's operands stay float32, and TF32 has float16's precision.
  passes.addPass(createChooseSchedulesPass({.device = true,
                                            .tf32 = gpu.allowsTf32 || isNarrow,
                                            .tile = gpu.tile,
                                            .splits = gpu.splits}));
  // After fusion, so that only what crosses a kernel's edge can be copied.
  passes.addPass(createInsertTransfersPass());
}

void dv::buildPhase(OpPassManager &passes, Phase phase,
                    const BackEnd &backEnd) {
  CheckPhasePassOptions check{plan::getName(phase).str()};
  switch (phase) {
  case Phase::Graph: return;
  case Phase::Lowered: addLowering(passes); break;
  case Phase::Core:
    // The reference target is the yardstick for these.
    if (backEnd.target != Target::Reference)
      addOptimizations(passes, backEnd.target);
    break;
  case Phase::Scheduled:
    check.target = backEnd.getName();
    if (backEnd.target == Target::Cpu) {
      addCpuScheduling(passes, backEnd);
      check.features = backEnd.processor.features;
    } else if (isCuda(backEnd.target)) {
      addGpuScheduling(passes, backEnd);
    } else {
      passes.addPass(createInlineCompositesPass());
    }
    break;
  case Phase::Plan: passes.addPass(createPlanMemoryPass()); break;
  }
  passes.addPass(createCheckPhasePass(check));
}

namespace {

struct BackEndOptions : PassPipelineOptions<BackEndOptions> {
  Option<Target> target{
      *this, "target", llvm::cl::desc("What to compile for"),
      llvm::cl::init(Target::Cpu),
      llvm::cl::values(
          clEnumValN(Target::Cpu, "cpu", "A CPU"),
          clEnumValN(Target::Cuda, "cuda", "An NVIDIA GPU"),
          clEnumValN(Target::Reference, "reference", "The evaluator"))};
  Option<std::string> cpu{*this, "cpu", llvm::cl::desc(CpuTarget::kNames),
                          llvm::cl::init("native")};
  Option<bool> cublas{*this, "cublas",
                      llvm::cl::desc("Give large matmuls to cuBLASLt"),
                      llvm::cl::init(true)};
  Option<bool> tf32{*this, "tf32",
                    llvm::cl::desc("Let tensor cores round float32 operands")};
  Option<Precision> precision{
      *this, "precision", llvm::cl::desc("The type of matmuls' operands"),
      llvm::cl::init(Precision::Float32),
      llvm::cl::values(clEnumValN(Precision::Float32, "float32", "As saved"),
                       clEnumValN(Precision::Float16, "float16", "Half"),
                       clEnumValN(Precision::BFloat16, "bfloat16", "Brain"))};
};

} // namespace

static void registerPhase(Phase phase, StringRef name, StringRef summary) {
  auto build = [phase](OpPassManager &passes, StringRef text,
                       function_ref<LogicalResult(const Twine &)> report) {
    BackEndOptions options;
    if (failed(options.parseFromString(text)))
      return failure();
    std::optional<CpuTarget> processor = CpuTarget::find(options.cpu);
    if (!processor)
      return report("there is no processor '" + options.cpu + "'");
    buildPhase(passes, phase,
               {options.target, *processor, options.cublas, options.tf32,
                options.precision});
    return success();
  };
  registerPassPipeline(name, summary, build,
                       [](auto describe) { describe(BackEndOptions()); });
}

void dv::registerPhases() {
  registerPhase(Phase::Lowered, "dv-lower", "From a clean model to `core` ops");
  registerPhase(Phase::Core, "dv-optimize", "Optimise `core` for any target");
  registerPhase(Phase::Scheduled, "dv-schedule",
                "Form kernels for a target, and choose their loops");
  registerPhase(Phase::Plan, "dv-plan", "Plan a scheduled module's memory");
  PassPipelineRegistration<>(
      "dv-generate-cpu", "From a plan's kernels to the LLVM dialect",
      [](OpPassManager &passes) { buildCpuPipeline(passes); });
  PassPipelineRegistration<>("dv-generate-cuda",
                             "From a plan's kernels to the NVVM dialect",
                             buildCudaPipeline);
}
