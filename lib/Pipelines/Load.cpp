// Loads a model in any of its forms.

#include "Load.h"
#include "dv/Dialect/DV.h"
#include "dv/Dialect/Rehearsal.h"
#include "dv/Dialect/Vhlo.h"
#include "dv/Pipelines/Job.h"
#include "dv/TensorFlow/Format/Identify.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace dv;

static llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readIr(const std::string &path) {
  auto file = llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(path));
  if (!file || isBytecode(**file))
    return file;
  if (StringRef standIn = format::identifyStandIn(path); !standIn.empty())
    return llvm::createStringError(standIn);
  std::string text = format::decodeText((*file)->getBuffer());
  if (vhlo::nestsTooDeeply(text))
    return llvm::createStringError("its brackets nest too deeply");
  return llvm::MemoryBuffer::getMemBufferCopy(text, path);
}

bool dv::isIrFile(StringRef path) {
  if (path.ends_with_insensitive(".mlir") ||
      path.ends_with_insensitive(".mlirbc") ||
      path.ends_with_insensitive(".stablehlo"))
    return true;
  // A portable artifact has no extension of its own.
  if (!llvm::sys::fs::is_regular_file(path))
    return false;
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  return file && vhlo::isArtifact((*file)->getBuffer());
}

static bool isPlainStableHlo(llvm::MemoryBufferRef file) {
  StringRef bytes = file.getBuffer();
  if (isBytecode(file))
    return vhlo::isArtifact(bytes);
  return !bytes.contains("dv.entry") && bytes.contains("main") &&
         (bytes.contains("stablehlo.") || bytes.contains("mhlo."));
}

/// Why MLIR cannot read the bytecode; empty if it can.
static std::string
findBytecodeProblem(MLIRContext &context,
                    const std::shared_ptr<llvm::SourceMgr> &sources) {
  auto parse = [&]() -> std::string {
    std::string problem = "it is not a module";
    ScopedDiagnosticHandler handler(
        &context, [&](Diagnostic &found) { problem = found.str(); });
    // The verifier may want threads, which a forked child lacks.
    ParserConfig config(&context, /*verifyAfterParse=*/false);
    return parseSourceFile<ModuleOp>(sources, config) ? "" : problem;
  };
  return rehearse(
      parse,
      sources->getMemoryBuffer(sources->getMainFileID())->getBufferSize());
}

OwningOpRef<ModuleOp> dv::loadModel(MLIRContext &context,
                                    const std::string &path,
                                    const ImportOptions &options) {
  if (!isIrFile(path))
    return importSavedModel(context, path, options);
  auto file = readIr(path);
  auto refuse = [&](llvm::Error error) -> OwningOpRef<ModuleOp> {
    emitError(UnknownLoc::get(&context))
        << "cannot read '" << path << "': " << toString(std::move(error));
    return nullptr;
  };
  if (!file)
    return refuse(file.takeError());
  if (isPlainStableHlo(**file)) {
    auto wrapped = loadStableHlo(context, path, (*file)->getBuffer());
    return wrapped ? std::move(*wrapped) : refuse(wrapped.takeError());
  }
  bool isBinary = isBytecode(**file);
  // Shared, so that resources in bytecode are mapped and not copied.
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*file), SMLoc());
  if (isBinary) {
    std::string problem = findBytecodeProblem(context, sources);
    if (!problem.empty())
      return refuse(llvm::createStringError(
          "it is damaged, or from a newer dv: " + problem));
  }
  OwningOpRef<ModuleOp> module =
      parseSourceFile<ModuleOp>(sources, ParserConfig(&context));
  if (module && module->getOps<EntryOp>().empty()) {
    emitError(UnknownLoc::get(&context))
        << "'" << path << "' has no dv.entry, so there is nothing to run";
    return nullptr;
  }
  return module;
}
