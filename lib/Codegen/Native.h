// From MLIR's LLVM dialect to machine code.

#ifndef DV_LIB_CODEGEN_NATIVE_H
#define DV_LIB_CODEGEN_NATIVE_H

#include "dv/Codegen/Codegen.h"
#include "dv/Dialect/Plan.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace dv::codegen {

llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createMachine(llvm::StringRef triple, llvm::StringRef processor,
              llvm::StringRef features);
llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createCpuMachine(llvm::StringRef features);

/// Null after a diagnostic. Kernels' pointers are marked as not aliasing, since
/// a kernel reads no memory that it writes through another of them.
std::unique_ptr<llvm::Module> translate(mlir::Operation *module,
                                        llvm::LLVMContext &context,
                                        const llvm::TargetMachine &machine);

/// Hides `kernel` behind a new function of `type` that takes its name. The new
/// function passes each parameter what `getArgument` loads for it.
void wrapKernel(llvm::Function &kernel, llvm::FunctionType *type,
                llvm::function_ref<llvm::Value *(
                    llvm::IRBuilder<> &, llvm::Function &, llvm::Argument &)>
                    getArgument);

/// `pipeline` is written as for `opt -passes`.
void optimize(llvm::Module &module, llvm::TargetMachine &machine,
              llvm::StringRef pipeline = "default<O2>");
std::string emitFile(llvm::Module &module, llvm::TargetMachine &machine,
                     llvm::CodeGenFileType type);

/// Links object files into a shared object, in this process.
llvm::Expected<std::string>
linkSharedObject(llvm::ArrayRef<std::string> objects);

/// Writes `inputs` to files, lets `run` make another from them, and reads that.
llvm::Expected<std::string>
throughFiles(llvm::ArrayRef<std::string> inputs,
             llvm::function_ref<llvm::Error(llvm::ArrayRef<std::string> from,
                                            const std::string &to)>
                 run);

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_NATIVE_H
