// The CUDA back end: kernels to `gpu`, to NVVM, to PTX and cubins.

#include "Cuda/Simulation.h"
#include "Cuda/Toolkit.h"
#include "Elements.h"
#include "Native.h"
#include "dv/Codegen/Passes.h"

#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

static void addLoweringToNvvm(OpPassManager &passes) {
  passes.addPass(createConvertComplexToStandardPass());
  passes.addPass(createSCFToControlFlowPass());
  passes.addNestedPass<gpu::GPUModuleOp>(createConvertGpuOpsToNVVMOps());
  passes.addPass(createReconcileUnrealizedCastsPass());
}

void dv::buildCudaPipeline(OpPassManager &passes) {
  passes.addPass(createEmitGpuKernelsPass());
  addLoweringToNvvm(passes);
}

static void recordGrids(Operation *kernels, rt::Program &program) {
  SymbolTable symbols(kernels);
  for (rt::Kernel &kernel : program.kernels) {
    for (rt::KernelVariant &variant : kernel.variants) {
      Operation *function = symbols.lookup(variant.symbol);
      if (!function)
        continue;
      auto grid = function->getAttrOfType<DenseI64ArrayAttr>(plan::kGridAttr);
      variant.grid = {static_cast<uint32_t>(grid[0]),
                      static_cast<uint32_t>(grid[1]), grid[2], grid[3]};
    }
  }
}

/// `shared` counts the last pointers through which threads read what others
/// wrote.
static void annotateKernel(llvm::Function &function, size_t shared) {
  // Or else ptxas spills a few registers to fit one more block.
  function.addFnAttr("nvvm.minctasm", "1");
  for (llvm::Argument &argument : llvm::drop_end(function.args())) {
    if (!argument.getType()->isPointerTy())
      continue;
    argument.addAttr(llvm::Attribute::getWithAlignment(function.getContext(),
                                                       llvm::Align(16)));
    // With `noalias`, LLVM would take it that a barrier changes nothing there.
    if (function.arg_size() - 1 - argument.getArgNo() <= shared)
      argument.removeAttr(llvm::Attribute::NoAlias);
  }
}

static void annotateKernels(ModuleOp plan, llvm::Module &code) {
  for (plan::KernelOp kernel : plan.getOps<plan::KernelOp>()) {
    for (auto [i, schedule] : llvm::enumerate(
             kernel.getSchedulesAttr().getAsRange<plan::ScheduleAttr>())) {
      llvm::Function *function = code.getFunction(kernel.getVariantName(i));
      if (!function)
        continue;
      size_t shared = 0;
      if (schedule.getLoops() == plan::Loops::Sort)
        shared = function->arg_size();
      else if (schedule.getLoops() == plan::Loops::Mma)
        shared = 2;
      annotateKernel(*function, shared);
    }
  }
}

/// What someone who launches the kernels needs to know.
static std::string describeLaunches(const rt::Program &program,
                                    const llvm::Module &code) {
  std::string text =
      "// Any number of blocks is right. Each block must have:\n";
  for (const rt::Kernel &kernel : program.kernels)
    for (const rt::KernelVariant &variant : kernel.variants)
      if (code.getFunction(variant.symbol))
        text += llvm::formatv(
            "// {0}: {1} threads, {2} bytes of dynamic shared memory\n",
            variant.symbol, variant.grid.threads, variant.grid.sharedBytes);
  return text;
}

static bool wantsTensorCores(ModuleOp plan) {
  return llvm::any_of(plan.getOps<plan::KernelOp>(), [](plan::KernelOp kernel) {
    plan::Loops last =
        cast<plan::ScheduleAttr>(kernel.getSchedulesAttr().getValue().back())
            .getLoops();
    return last == plan::Loops::Mma || last == plan::Loops::Attention;
  });
}

namespace {

/// Builds a program's images. There are up to two modules: one for sm_75, the
/// oldest chip that CUDA 13 knows, and one with tensor cores for sm_80. The PTX
/// of each assembles for every later chip.
class ImageBuilder {
public:
  ImageBuilder(ModuleOp plan, const CudaTarget &target, const Toolkit &toolkit,
               rt::Program &program)
      : plan(plan), target(target), toolkit(toolkit), program(program),
        usesTensorCores(wantsTensorCores(plan)) {
    for (const std::string &architecture : target.architectures)
      cubins.push_back(
          {architecture, "", usesTensorCores && architecture != kOldestChip});
  }

  LogicalResult build() {
    // The stages that are shown, and the simulation, are the first chip's.
    bool firstHasCores =
        cubins.empty() ? usesTensorCores : cubins[0].hasTensorCores;
    bool needsBoth =
        usesTensorCores &&
        (!target.simulated || llvm::any_of(cubins, [&](const rt::Image &cubin) {
          return cubin.hasTensorCores != firstHasCores;
        }));
    bool isBuilt = succeeded(buildModule(firstHasCores, /*isFirst=*/true)) &&
                   (!needsBoth ||
                    succeeded(buildModule(!firstHasCores, /*isFirst=*/false)));
    assemblers.wait();
    if (problems)
      return emitError(UnknownLoc::get(plan.getContext()),
                       toString(std::move(problems)));
    if (!target.simulated && !program.kernels.empty())
      program.images.insert(program.images.begin(), cubins.begin(),
                            cubins.end());
    return success(isBuilt);
  }

private:
  static constexpr StringLiteral kOldestChip = "sm_75";

  void report(llvm::Error problem) {
    std::lock_guard lock(mutex);
    problems = joinErrors(std::move(problems), std::move(problem));
  }

  LogicalResult buildModule(bool hasTensorCores, bool isFirst) {
    StageViewer show = isFirst ? target.show : CudaTarget().show;
    OwningOpRef<ModuleOp> module = cloneKernels(plan);
    auto print = [&](raw_ostream &out) { module->print(out); };
    PassManager emission(plan.getContext()), lowering(plan.getContext());
    emission.addPass(createEmitGpuKernelsPass({hasTensorCores}));
    addLoweringToNvvm(lowering);
    if (failed(emission.run(*module)))
      return failure();
    recordGrids(&module->getBody()->front(), program);
    show("gpu", print);
    if (failed(lowering.run(*module)))
      return failure();
    show("nvvm", print);
    report(compileNvvm(&module->getBody()->front(), hasTensorCores, isFirst));
    return success();
  }

  llvm::Error compileNvvm(Operation *kernels, bool hasTensorCores,
                          bool isFirst) {
    auto machine =
        createMachine("nvptx64-nvidia-cuda",
                      hasTensorCores ? "sm_80" : kOldestChip, "+ptx70");
    if (!machine)
      return machine.takeError();
    llvm::LLVMContext context;
    std::unique_ptr<llvm::Module> code = translate(kernels, context, **machine);
    if (!code)
      return llvm::createStringError("the kernels did not translate to NVVM");
    annotateKernels(plan, *code);
    if (llvm::Error error = toolkit.linkLibrary(*code))
      return error;
    // TensorFlow's rule. A GPU has no such mode for float64.
    for (llvm::Function &function : *code)
      if (!function.isIntrinsic())
        function.addFnAttr("denormal-fp-math-f32",
                           "preserve-sign,preserve-sign");
    // The back end would merge the accesses anyway. Doing it here shows the
    // simulator the alignment that they will need.
    optimize(*code, **machine, "default<O2>,function(load-store-vectorizer)");
    std::string ptx = describeLaunches(program, *code) +
                      emitFile(*llvm::CloneModule(*code), **machine,
                               llvm::CodeGenFileType::AssemblyFile);
    if (isFirst) {
      target.show("llvm", [&](raw_ostream &out) { out << *code; });
      target.show("ptx", [&](raw_ostream &out) { out << ptx; });
    }
    if (program.kernels.empty())
      return llvm::Error::success();
    startAssembling(ptx, hasTensorCores);
    if (!target.simulated) {
      // A driver takes the first that it can run.
      program.images.insert(hasTensorCores ? program.images.begin()
                                           : program.images.end(),
                            {"ptx", std::move(ptx), hasTensorCores});
    } else if (isFirst) {
      program.images = {{"simulated", "", hasTensorCores}};
      return buildSimulation(*code).moveInto(program.images[0].bytes);
    }
    return llvm::Error::success();
  }

  void startAssembling(const std::string &ptx, bool hasTensorCores) {
    for (rt::Image &cubin : cubins)
      if (cubin.hasTensorCores == hasTensorCores)
        assemblers.async([this, ptx, &cubin] {
          report(
              toolkit.assemble(ptx, cubin.architecture).moveInto(cubin.bytes));
        });
  }

  ModuleOp plan;
  const CudaTarget &target;
  const Toolkit &toolkit;
  rt::Program &program;
  bool usesTensorCores;
  std::vector<rt::Image> cubins;
  std::mutex mutex;
  llvm::Error problems = llvm::Error::success();
  llvm::DefaultThreadPool assemblers;
};

} // namespace

LogicalResult dv::generateCudaCode(ModuleOp plan, const CudaTarget &target,
                                   rt::Program &program) {
  llvm::Expected<Toolkit> toolkit = Toolkit::find();
  if (!toolkit)
    return emitError(UnknownLoc::get(plan.getContext()),
                     toString(toolkit.takeError()));
  return ImageBuilder(plan, target, *toolkit, program).build();
}
