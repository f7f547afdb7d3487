// The CUDA back end: kernels to `gpu`, to NVVM, to PTX and cubins.

#include "Cuda/GpuEmitter.h"
#include "Cuda/Simulation.h"
#include "Cuda/Toolkit.h"
#include "Native.h"

#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

static void emitBody(GpuEmitter &e) {
  if (auto scan = dyn_cast<core::ScanOp>(e.getRoot()))
    emitScan(e, scan);
  else if (auto scatter = dyn_cast<core::ScatterOp>(e.getRoot()))
    emitScatter(e, scatter);
  else if (auto sort = dyn_cast<core::SortOp>(e.getRoot()))
    emitSort(e, sort);
  else if (!emitTiledProduct(e) && !emitTeamReduction(e) &&
           !emitTiledTranspose(e))
    emitElementwise(e);
}

static rt::Grid emitGpuKernel(OpBuilder &builder, plan::KernelOp kernel) {
  Location loc = builder.getUnknownLoc();
  auto function = gpu::GPUFuncOp::create(
      builder, loc, kernel.getName(),
      builder.getFunctionType(KernelEmitter::getParameterTypes(kernel), {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&function.front());
  GpuEmitter e(builder, kernel, function.getArguments());
  if (hasElements(kernel))
    emitBody(e);
  e.emitStatus();
  gpu::ReturnOp::create(builder, loc);
  // It keeps ptxas within the registers that so many threads can have.
  function.setKnownBlockSize({{static_cast<int32_t>(e.grid.threads), 1, 1}});
  return e.grid;
}

static OwningOpRef<ModuleOp> emitKernels(ModuleOp plan, rt::Program &program) {
  MLIRContext *context = plan.getContext();
  context->loadDialect<LLVM::LLVMDialect, NVVM::NVVMDialect,
                       complex::ComplexDialect, gpu::GPUDialect,
                       math::MathDialect, scf::SCFDialect>();
  Location loc = UnknownLoc::get(context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  builder.setInsertionPointToStart(
      gpu::GPUModuleOp::create(builder, loc, "kernels").getBody());
  LLVM::GlobalOp::create(
      builder, loc, LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External, GpuEmitter::kSharedSymbol,
      Attribute(), /*alignment=*/16, GpuEmitter::kSharedSpace);
  for (auto [kernel, declared] :
       llvm::zip_equal(plan.getOps<plan::KernelOp>(), program.kernels))
    declared.variants[0].grid = emitGpuKernel(builder, kernel);
  return module;
}

static LogicalResult lowerToNvvm(ModuleOp module) {
  PassManager passes(module.getContext());
  passes.addPass(createConvertComplexToStandardPass());
  passes.addPass(createSCFToControlFlowPass());
  passes.addNestedPass<gpu::GPUModuleOp>(createConvertGpuOpsToNVVMOps());
  passes.addPass(createReconcileUnrealizedCastsPass());
  return passes.run(module);
}

static void annotateKernels(ModuleOp plan, llvm::Module &code) {
  for (plan::KernelOp kernel : plan.getOps<plan::KernelOp>()) {
    llvm::Function &function = *code.getFunction(kernel.getName());
    // Or else ptxas spills a few registers to fit one more block.
    function.addFnAttr("nvvm.minctasm", "1");
    for (llvm::Argument &argument : llvm::drop_end(function.args())) {
      if (!argument.getType()->isPointerTy())
        continue;
      argument.addAttr(llvm::Attribute::getWithAlignment(code.getContext(),
                                                         llvm::Align(16)));
      // A sort's threads read each other's writes. With `noalias`, LLVM would
      // take it that a barrier changes nothing there.
      if (kernel.getResult().getDefiningOp<core::SortOp>())
        argument.removeAttr(llvm::Attribute::NoAlias);
    }
  }
}

/// What someone who launches the kernels needs to know.
static std::string describeLaunches(const rt::Program &program) {
  std::string text =
      "// Any number of blocks is right. Each block must have:\n";
  for (const rt::Kernel &kernel : program.kernels)
    text += llvm::formatv(
        "// {0}: {1} threads, {2} bytes of dynamic shared memory\n",
        kernel.name, kernel.variants[0].grid.threads,
        kernel.variants[0].grid.sharedBytes);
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
  OwningOpRef<ModuleOp> module = emitKernels(plan, program);
  auto print = [&](raw_ostream &out) { module->print(out); };
  target.show("gpu", print);
  if (failed(lowerToNvvm(*module)))
    return failure();
  target.show("nvvm", print);
  if (llvm::Error error = compileNvvm(plan, &module->getBody()->front(), target,
                                      *toolkit, program))
    return emitError(loc, toString(std::move(error)));
  return success();
}
