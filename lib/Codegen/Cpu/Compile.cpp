// The CPU back end: kernels to loops, to LLVM, to a shared object.

#include "Elements.h"
#include "Native.h"
#include "dv/Codegen/Passes.h"
#include "dv/Runtime/KernelABI.h"

#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ThreadPool.h"

#include <deque>

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

static unsigned getVectorBytes(StringRef features) {
  if (features.contains("+avx512f"))
    return 64;
  return features.contains("+avx") ? 32 : 16;
}

static std::string getByteInputs(StringRef features) {
  if (features.contains("vnni"))
    return "ui8";
  return features.contains("+dotprod") ? "i8" : "";
}

static std::string getNativeFeatures(bool wantsDotProducts) {
  std::string all = rt::getHostFeatures();
  SmallVector<StringRef> kept;
  for (StringRef feature : llvm::split(all, ','))
    if (wantsDotProducts || getByteInputs(feature).empty())
      kept.push_back(feature);
  return llvm::join(kept, ",");
}

std::optional<CpuTarget> CpuTarget::find(StringRef name,
                                         bool wantsDotProducts) {
  std::string avx2 = "+sse2,+sse4.2,+avx,+avx2,+fma,+bmi2,+f16c",
              avx512 = avx2 + ",+avx512f,+avx512bw,+avx512dq,+avx512vl";
  CpuTarget target{llvm::StringSwitch<std::string>(name)
                       .Case("native", getNativeFeatures(wantsDotProducts))
                       .Case("sse2", "+sse2")
                       .Case("avx2", avx2)
                       .Case("avx2-vnni", avx2 + ",+avxvnni")
                       .Case("avx512", avx512)
                       .Case("avx512-vnni", avx512 + ",+avx512vnni")
                       .Case("neon", "+neon")
                       .Case("neon-dotprod", "+neon,+dotprod")
                       .Default("")};
  StringRef features = target.features;
  if (features.empty())
    return std::nullopt;
  target.vectorBytes = getVectorBytes(features);
  if (features.contains("+avx512f") || features.contains("+neon"))
    target.vectorRegisters = 32;
  target.byteInputs = getByteInputs(features);
  return target;
}

std::vector<CpuTarget> CpuTarget::findAll(StringRef names,
                                          bool wantsDotProducts) {
  std::vector<CpuTarget> targets;
  for (StringRef name : llvm::split(names, ',')) {
    std::optional<CpuTarget> target = find(name, wantsDotProducts);
    if (!target)
      return {};
    if (!std::ranges::count(targets, target->features, &CpuTarget::features))
      targets.push_back(*target);
  }
  // Each x86 set has all the features of the narrower ones.
  std::ranges::sort(targets, std::greater(), [](const CpuTarget &x) {
    return std::pair(x.vectorBytes * x.getTileVectors(), x.features.size());
  });
  return targets;
}

void dv::buildCpuPipeline(OpPassManager &passes, StringRef features) {
  bool convertsHalves =
      features.contains("+f16c") || features.contains("+neon");
  passes.addPass(createEmitCpuKernelsPass({features.str()}));
  passes.addPass(createConvertComplexToStandardPass());
  passes.addPass(createExpandMathPass({convertsHalves}));
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertToLLVMPass());
}

/// Gives each kernel the signature of rt::CpuKernel.
static void addEntryPoints(llvm::Module &module, ArrayRef<StringRef> kernels) {
  llvm::IRBuilder<> types(module.getContext());
  auto *signature =
      llvm::FunctionType::get(types.getVoidTy(),
                              {types.getPtrTy(), types.getPtrTy(),
                               types.getInt64Ty(), types.getInt64Ty()},
                              false);
  for (StringRef name : kernels) {
    llvm::Function &kernel = *module.getFunction(name);
    size_t words = kernel.arg_size() - 3;
    wrapKernel(kernel, signature,
               [&](llvm::IRBuilder<> &b, llvm::Function &wrapper,
                   llvm::Argument &parameter) -> llvm::Value * {
                 unsigned position = parameter.getArgNo();
                 if (position >= words)
                   return wrapper.getArg(position - words + 1);
                 return b.CreateLoad(parameter.getType(),
                                     b.CreateConstGEP1_32(b.getInt64Ty(),
                                                          wrapper.getArg(0),
                                                          position));
               });
  }
}

/// Moves the named functions to a module of their own, with the constants that
/// they use and a declaration of each function that they call.
static OwningOpRef<ModuleOp> extract(SymbolTable &all,
                                     ArrayRef<StringRef> names) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(all.getOp()->getLoc());
  SetVector<Operation *> used;
  for (StringRef name : names) {
    Operation *function = all.lookup(name);
    all.remove(function);
    function->moveBefore(module->getBody(), module->end());
    std::optional<SymbolTable::UseRange> uses =
        SymbolTable::getSymbolUses(function);
    for (const SymbolTable::SymbolUse &use : *uses)
      used.insert(all.lookup(use.getSymbolRef().getRootReference()));
  }
  for (Operation *symbol : used)
    module->push_back(symbol->cloneWithoutRegions());
  return module;
}

namespace {

/// Code that LLVM can work on while other threads work on other units.
struct Unit {
  LogicalResult load(ModuleOp source, ArrayRef<StringRef> kernels,
                     StringRef features) {
    if (llvm::Error error = createCpuMachine(features).moveInto(machine))
      return emitError(source.getLoc(), toString(std::move(error)));
    code = translate(source, context, *machine);
    if (!code)
      return failure();
    for (llvm::Function &function : *code)
      if (!function.isDeclaration()) {
        function.addFnAttr("prefer-vector-width",
                           std::to_string(8 * getVectorBytes(features)));
        function.addFnAttr("tune-cpu", "generic");
      }
    addEntryPoints(*code, kernels);
    return success();
  }

  std::string compile() {
    optimize(*code, *machine);
    return emitFile(*code, *machine, llvm::CodeGenFileType::ObjectFile);
  }

  llvm::LLVMContext context;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::Module> code;
};

} // namespace

LogicalResult dv::generateCpuCode(ModuleOp plan, StringRef features,
                                  rt::Program &program) {
  if (program.kernels.empty())
    return success();
  OwningOpRef<ModuleOp> module = cloneKernels(plan);
  PassManager passes(plan.getContext());
  buildCpuPipeline(passes, features);
  if (failed(passes.run(*module)))
    return failure();

  // The split does not depend on the machine, so neither does the output.
  constexpr size_t kFunctionsPerUnit = 8;
  SmallVector<StringRef> names;
  for (const rt::Kernel &kernel : program.kernels)
    for (const rt::KernelVariant &variant : kernel.variants)
      names.push_back(variant.symbol);
  SymbolTable symbols(*module);
  std::deque<Unit> units;
  for (size_t first = 0; first < names.size(); first += kFunctionsPerUnit) {
    auto own = ArrayRef(names).drop_front(first).take_front(kFunctionsPerUnit);
    if (failed(
            units.emplace_back().load(*extract(symbols, own), own, features)))
      return failure();
  }
  // The micro-kernels are what is left.
  if (failed(units.emplace_front().load(*module, {}, features)))
    return failure();

  std::vector<std::string> objects(units.size());
  llvm::DefaultThreadPool threads;
  for (size_t i = 0; i < units.size(); ++i)
    threads.async([&, i] { objects[i] = units[i].compile(); });
  threads.wait();
  llvm::Expected<std::string> bytes = linkSharedObject(objects);
  if (!bytes)
    return emitError(UnknownLoc::get(plan.getContext()),
                     toString(bytes.takeError()));
  program.images.push_back({features.str(), std::move(*bytes)});
  return success();
}
