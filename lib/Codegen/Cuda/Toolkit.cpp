// The two things that dv takes from the CUDA Toolkit: libdevice and ptxas.

#include "Cuda/Toolkit.h"

#include "Native.h"

#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Transforms/IPO/Internalize.h"

using namespace llvm;
using dv::codegen::Toolkit;

Expected<Toolkit> Toolkit::find() {
  const char *chosen = std::getenv("CUDA_HOME");
  Toolkit toolkit;
  toolkit.root = chosen && *chosen ? chosen : DV_CUDA_ROOT;
  if (toolkit.root.empty() || !sys::fs::exists(toolkit.getAssembler()) ||
      !sys::fs::exists(toolkit.getLibrary()))
    return createStringError(
        "the CUDA targets need the CUDA Toolkit's ptxas and libdevice" +
        Twine(toolkit.root.empty() ? ""
                                   : ", which are not in " + toolkit.root) +
        "; install dv-compiler[cuda] with pip, or set CUDA_HOME to a toolkit, "
        "or use --target=cpu");
  return toolkit;
}

Error Toolkit::linkLibrary(Module &module) const {
  SMDiagnostic problem;
  std::unique_ptr<Module> library =
      getLazyIRFileModule(getLibrary(), problem, module.getContext());
  if (!library)
    return createStringError("cannot read " + getLibrary() + ": " +
                             problem.getMessage());
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  auto hide = [](Module &linked, const StringSet<> &added) {
    internalizeModule(linked, [&](const GlobalValue &value) {
      return !added.contains(value.getName());
    });
  };
  if (Linker::linkModules(module, std::move(library), Linker::LinkOnlyNeeded,
                          hide))
    return createStringError("cannot link " + Twine(getLibrary()));
  return Error::success();
}

Expected<std::string> Toolkit::assemble(StringRef ptx,
                                        StringRef architecture) const {
  return throughFiles(
      ptx.str(),
      [&](ArrayRef<std::string> from, const std::string &to) -> Error {
        std::string assembler = getAssembler(), log = to + ".log";
        if (sys::ExecuteAndWait(
                assembler,
                {assembler, "-arch", architecture, from[0], "-o", to},
                std::nullopt,
                {std::nullopt, StringRef(log), StringRef(log)}) == 0)
          return Error::success();
        auto said = MemoryBuffer::getFile(log);
        return createStringError("ptxas failed for " + architecture + ": " +
                                 (said ? (*said)->getBuffer().trim() : ""));
      });
}
