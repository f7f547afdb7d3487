// Writes a model as StableHLO.

#include "dv/StableHlo/StableHlo.h"
#include "dv/Core/Passes.h"
#include "dv/Dialect/Vhlo.h"
#include "dv/Pipelines/Compile.h"
#include "dv/TensorFlow/Export/Safetensors.h"
#include "dv/TensorFlow/Format/Files.h"
#include "dv/TensorFlow/Rules/Passes.h"

#include "llvm/Support/Path.h"

using namespace mlir;
using namespace dv;

static llvm::Error writeFiles(StableHlo &converted, const std::string &path,
                              bool isPortable) {
  std::string artifact;
  if (isPortable)
    if (llvm::Error error =
            vhlo::writeArtifact(*converted.module).moveInto(artifact))
      return error;
  SmallString<128> beside(path);
  llvm::sys::path::replace_extension(beside, "safetensors");
  if (!converted.tensors.empty() && beside == path)
    return llvm::createStringError(
        "the module cannot have the name of its weights' file");
  // Neither file is replaced until both have been written.
  return format::writeFile(path, [&](raw_ostream &module) -> llvm::Error {
    if (isPortable)
      module << artifact;
    else
      converted.module->print(module);
    module.flush();
    if (converted.tensors.empty() ||
        static_cast<llvm::raw_fd_ostream &>(module).has_error())
      return llvm::Error::success();
    return format::writeFile(std::string(beside), [&](raw_ostream &file) {
      return writeSafetensors(converted.tensors, file);
    });
  });
}

LogicalResult dv::writeStableHlo(ModuleOp module, const std::string &path,
                                 const CompileOptions &options) {
  Location loc = UnknownLoc::get(module.getContext());
  if (!llvm::hasSingleElement(module.getOps<EntryOp>())) {
    auto keys = llvm::map_range(module.getOps<EntryOp>(),
                                [](EntryOp entry) { return entry.getKey(); });
    return emitError(loc) << "a StableHLO module holds one entry; choose among "
                          << llvm::join(keys, ", ") << " with --entry";
  }
  PassManager passes(module.getContext());
  passes.addPass(createLowerToCorePass());
  passes.addPass(createInlineCompositesPass());
  if (failed(passes.run(module)) ||
      (options.isPortable && failed(spellSpecialFunctions(module))))
    return failure();
  FailureOr<StableHlo> converted = convertToStableHlo(
      *module.getOps<EntryOp>().begin(),
      {options.externalWeights, options.returnsStatus, options.replicas});
  if (failed(converted))
    return failure();
  if (llvm::Error error = writeFiles(*converted, path, options.isPortable))
    return emitError(loc, toString(std::move(error)));
  if (!options.returnsStatus && !converted->checks.empty())
    emitWarning(loc) << "XLA cannot fail a request, so the module answers even "
                        "where TensorFlow would say \""
                     << converted->checks[0]
                     << "\"; --status adds a result that tells";
  return success();
}
