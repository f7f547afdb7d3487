// From a clean model to a runtime program.

#include "dv/Pipelines/Compile.h"

#include "dv/Codegen/Codegen.h"
#include "dv/Core/Passes.h"
#include "dv/Schedule/Passes.h"
#include "dv/Schedule/Program.h"
#include "dv/TensorFlow/Format/Files.h"
#include "dv/TensorFlow/Rules/Passes.h"

using namespace mlir;
using namespace dv;

static rt::Target getRuntimeTarget(Target target) {
  return target == Target::Cpu       ? rt::Target::Cpu
         : target == Target::Cuda    ? rt::Target::Cuda
         : target == Target::CudaSim ? rt::Target::CudaSim
                                     : rt::Target::Reference;
}

static void addCorePasses(OpPassManager &passes, Target target,
                          const CpuTarget &processor) {
  passes.addPass(createLowerToCorePass());
  if (target == Target::Reference)
    return;
  passes.addPass(createPrecomputePass());
  passes.addPass(createHoistLoopsPass());
  // Each of these wants constant weights, and leaves ops that make new ones.
  passes.addPass(createFoldScalesPass());
  passes.addPass(createPrecomputePass());
  if (isCuda(target)) {
    passes.addPass(createFitToDevicePass());
    return;
  }
  passes.addPass(createFoldPaddingPass());
  passes.addPass(createWinogradPass());
  passes.addPass(createPackWeightsPass(
      {processor.vectorBytes, processor.getTileVectors()}));
  passes.addPass(createPrecomputePass());
}

static void addPlanPasses(OpPassManager &passes,
                          const CompileOptions &options) {
  bool cuda = isCuda(options.target);
  if (options.target != Target::Reference)
    passes.addPass(createFormKernelsPass({cuda, cuda && options.usesCublas}));
  // After fusion, so that only what crosses a kernel's edge can be copied.
  if (cuda)
    passes.addPass(createInsertTransfersPass());
}

FailureOr<rt::Program> dv::compile(ModuleOp module,
                                   const CompileOptions &options) {
  std::optional<CpuTarget> processor = CpuTarget::find(options.processor);
  if (!processor)
    return emitError(UnknownLoc::get(module.getContext()))
           << "there is no processor '" << options.processor
           << "'; choose native, sse2, avx2, avx512 or neon";
  // Weights that the compiler has rearranged would print as megabytes of text.
  auto print = [&](raw_ostream &out) {
    module.print(
        out,
        OpPrintingFlags().elideLargeElementsAttrs().elideLargeResourceString());
  };
  PassManager toCore(module.getContext()), toPlan(module.getContext());
  addCorePasses(toCore, options.target, *processor);
  addPlanPasses(toPlan, options);
  options.show("graph", print);
  if (failed(toCore.run(module)))
    return failure();
  options.show("core", print);
  if (failed(toPlan.run(module)))
    return failure();
  options.show("plan", print);

  FailureOr<rt::Program> program = buildProgram(module);
  if (failed(program))
    return failure();
  program->target = getRuntimeTarget(options.target);
  program->allowsTf32 = options.allowsTf32;
  CudaTarget gpu{options.architectures, options.target == Target::CudaSim,
                 options.show};
  if (failed(isCuda(options.target)
                 ? generateCudaCode(module, gpu, *program)
                 : generateCpuCode(module, *processor, *program)))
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
