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
      auto grid = symbols.lookup(variant.symbol)
                      ->getAttrOfType<DenseI64ArrayAttr>(plan::kGridAttr);
      variant.grid = {static_cast<uint32_t>(grid[0]),
                      static_cast<uint32_t>(grid[1]), grid[2], grid[3]};
    }
  }
}

static void annotateKernel(llvm::Function &function, bool readsOwnWrites) {
  // Or else ptxas spills a few registers to fit one more block.
  function.addFnAttr("nvvm.minctasm", "1");
  for (llvm::Argument &argument : llvm::drop_end(function.args())) {
    if (!argument.getType()->isPointerTy())
      continue;
    argument.addAttr(llvm::Attribute::getWithAlignment(function.getContext(),
                                                       llvm::Align(16)));
    // With `noalias`, LLVM would take it that a barrier changes nothing there.
    if (readsOwnWrites)
      argument.removeAttr(llvm::Attribute::NoAlias);
  }
}

static void annotateKernels(ModuleOp plan, llvm::Module &code) {
  for (plan::KernelOp kernel : plan.getOps<plan::KernelOp>())
    for (size_t i = 0; i < kernel.getSchedulesAttr().size(); ++i)
      annotateKernel(*code.getFunction(kernel.getVariantName(i)),
                     /*readsOwnWrites=*/isa<core::SortOp>(kernel.getRoot()));
}

/// What someone who launches the kernels needs to know.
static std::string describeLaunches(const rt::Program &program) {
  std::string text =
      "// Any number of blocks is right. Each block must have:\n";
  for (const rt::Kernel &kernel : program.kernels)
    for (const rt::KernelVariant &variant : kernel.variants)
      text += llvm::formatv(
          "// {0}: {1} threads, {2} bytes of dynamic shared memory\n",
          variant.symbol, variant.grid.threads, variant.grid.sharedBytes);
  return text;
}

static llvm::Error buildImages(llvm::Module &code, std::string ptx,
                               const CudaTarget &target, const Toolkit &toolkit,
                               std::vector<rt::Image> &images) {
  llvm::Error problems = llvm::Error::success();
  std::mutex mutex;
  auto keep = [&](llvm::Expected<std::string> made, std::string &bytes) {
    std::lock_guard lock(mutex);
    problems = joinErrors(std::move(problems), std::move(made).moveInto(bytes));
  };
  for (const std::string &architecture : target.architectures)
    images.push_back({architecture});
  llvm::DefaultThreadPool threads;
  for (rt::Image &image : images)
    threads.async(
        [&] { keep(toolkit.assemble(ptx, image.architecture), image.bytes); });
  std::string simulation;
  if (target.simulated)
    keep(buildSimulation(code), simulation);
  threads.wait();
  if (target.simulated)
    images = {{"simulated", std::move(simulation)}};
  else
    images.push_back({"ptx", std::move(ptx)});
  return problems;
}

static llvm::Error compileNvvm(ModuleOp plan, Operation *kernels,
                               const CudaTarget &target, const Toolkit &toolkit,
                               rt::Program &program) {
  // PTX for the oldest chip that CUDA 13 knows assembles for every later one.
  auto machine = createMachine("nvptx64-nvidia-cuda", "sm_75", "+ptx70");
  if (!machine)
    return machine.takeError();
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code = translate(kernels, context, **machine);
  if (!code)
    return llvm::createStringError("the kernels did not translate to NVVM");
  annotateKernels(plan, *code);
  if (llvm::Error error = toolkit.linkLibrary(*code))
    return error;
  // The back end would merge the accesses anyway. Doing it here shows the
  // simulator the alignment that they will need.
  optimize(*code, **machine, "default<O2>,function(load-store-vectorizer)");
  target.show("llvm", [&](raw_ostream &out) { out << *code; });
  std::string ptx =
      describeLaunches(program) + emitFile(*llvm::CloneModule(*code), **machine,
                                           llvm::CodeGenFileType::AssemblyFile);
  target.show("ptx", [&](raw_ostream &out) { out << ptx; });
  if (program.kernels.empty())
    return llvm::Error::success();
  return buildImages(*code, std::move(ptx), target, toolkit, program.images);
}

LogicalResult dv::generateCudaCode(ModuleOp plan, const CudaTarget &target,
                                   rt::Program &program) {
  Location loc = UnknownLoc::get(plan.getContext());
  llvm::Expected<Toolkit> toolkit = Toolkit::find();
  if (!toolkit)
    return emitError(loc, toString(toolkit.takeError()));
  OwningOpRef<ModuleOp> module = cloneKernels(plan);
  auto print = [&](raw_ostream &out) { module->print(out); };
  PassManager emission(plan.getContext()), lowering(plan.getContext());
  emission.addPass(createEmitGpuKernelsPass());
  addLoweringToNvvm(lowering);
  if (failed(emission.run(*module)))
    return failure();
  recordGrids(&module->getBody()->front(), program);
  target.show("gpu", print);
  if (failed(lowering.run(*module)))
    return failure();
  target.show("nvvm", print);
  if (llvm::Error error = compileNvvm(plan, &module->getBody()->front(), target,
                                      *toolkit, program))
    return emitError(loc, toString(std::move(error)));
  return success();
}
