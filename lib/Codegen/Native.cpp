// From MLIR's LLVM dialect to machine code.

#include "Native.h"

#include "lld/Common/Driver.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/TargetSelect.h"

LLD_HAS_DRIVER(elf)

using namespace llvm;
using namespace dv;

Expected<std::unique_ptr<TargetMachine>>
codegen::createMachine(StringRef triple, StringRef processor,
                       StringRef features) {
  static std::once_flag once;
  std::call_once(once, [] {
#define DV_TARGET(NAME)                                                        \
  LLVMInitialize##NAME##TargetInfo();                                          \
  LLVMInitialize##NAME##Target();                                              \
  LLVMInitialize##NAME##TargetMC();                                            \
  LLVMInitialize##NAME##AsmPrinter()
    DV_TARGET(AArch64);
    DV_TARGET(NVPTX);
    DV_TARGET(X86);
#undef DV_TARGET
  });
  std::string problem;
  const Target *target = TargetRegistry::lookupTarget(Triple(triple), problem);
  if (!target)
    return createStringError(Twine(problem));
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      Triple(triple), processor, features, TargetOptions(), Reloc::PIC_));
}

Expected<std::unique_ptr<TargetMachine>>
codegen::createCpuMachine(StringRef features) {
  // A generic processor, so that the file needs only the features it lists.
  bool isArm = features.contains("+neon");
  return createMachine(isArm ? "aarch64-linux-gnu" : "x86_64-linux-gnu",
                       isArm ? "generic" : "x86-64", features);
}

std::unique_ptr<Module> codegen::translate(mlir::Operation *source,
                                           LLVMContext &context,
                                           const TargetMachine &machine) {
  std::unique_ptr<Module> module =
      mlir::translateModuleToLLVMIR(source, context, "dv");
  if (!module)
    return nullptr;
  module->setTargetTriple(machine.getTargetTriple());
  module->setDataLayout(machine.createDataLayout());
  for (Function &function : *module)
    for (Argument &argument : function.args())
      if (!function.isDeclaration() && argument.getType()->isPointerTy())
        argument.addAttr(Attribute::NoAlias);
  return module;
}

void codegen::wrapKernel(
    Function &kernel, FunctionType *type,
    function_ref<Value *(IRBuilder<> &, Function &, Argument &)> getArgument) {
  Function *wrapper = Function::Create(type, GlobalValue::ExternalLinkage, "",
                                       kernel.getParent());
  wrapper->takeName(&kernel);
  kernel.setName(wrapper->getName() + "_body");
  kernel.setLinkage(GlobalValue::InternalLinkage);
  // Inlining would trade `noalias` for metadata, which LLVM uses less well.
  kernel.addFnAttr(Attribute::NoInline);
  IRBuilder<> builder(BasicBlock::Create(kernel.getContext(), "", wrapper));
  SmallVector<Value *> arguments;
  for (Argument &parameter : kernel.args())
    arguments.push_back(getArgument(builder, *wrapper, parameter));
  builder.CreateCall(&kernel, arguments);
  builder.CreateRetVoid();
}

void codegen::optimize(Module &module, TargetMachine &machine,
                       StringRef pipeline) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder passes(&machine);
  passes.registerModuleAnalyses(modules);
  passes.registerCGSCCAnalyses(components);
  passes.registerFunctionAnalyses(functions);
  passes.registerLoopAnalyses(loops);
  passes.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager manager;
  cantFail(passes.parsePassPipeline(manager, pipeline));
  manager.run(module, modules);
}

std::string codegen::emitFile(Module &module, TargetMachine &machine,
                              CodeGenFileType type) {
  SmallString<0> bytes;
  raw_svector_ostream stream(bytes);
  legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);
  return std::string(bytes);
}

Expected<std::string> codegen::throughFiles(
    ArrayRef<std::string> inputs,
    function_ref<Error(ArrayRef<std::string>, const std::string &)> run) {
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("dv", folder))
    return createStringError("cannot make a temporary folder: " +
                             error.message());
  scope_exit cleanUp(
      [&] { std::ignore = sys::fs::remove_directories(folder); });
  std::string to = (folder + "/output").str();
  std::vector<std::string> from;
  for (const std::string &input : inputs)
    if (Error error = writeToOutput(
            from.emplace_back((folder + "/input" + Twine(from.size())).str()),
            [&](raw_ostream &file) {
              file << input;
              return Error::success();
            }))
      return error;
  if (Error error = run(from, to))
    return error;
  auto output = MemoryBuffer::getFile(to);
  if (!output)
    return createFileError(to, output.getError());
  return (*output)->getBuffer().str();
}

Expected<std::string> codegen::linkSharedObject(ArrayRef<std::string> objects) {
  return throughFiles(
      objects, [](ArrayRef<std::string> from, const std::string &to) -> Error {
        std::vector<const char *> command = {
            "ld.lld", "-shared", "-Bsymbolic", "--threads=1", "-o", to.c_str()};
        for (const std::string &path : from)
          command.push_back(path.c_str());
        // The linker keeps global state.
        static std::mutex mutex;
        std::lock_guard lock(mutex);
        std::string messages;
        raw_string_ostream stream(messages);
        lld::Result result = lld::lldMain(command, stream, stream,
                                          {{lld::Gnu, &lld::elf::link}});
        if (result.retCode != 0)
          return createStringError("cannot link the kernels: " +
                                   Twine(messages));
        return Error::success();
      });
}
