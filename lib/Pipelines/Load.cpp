// Loads a model in any of its forms.

#include "dv/Dialect/DV.h"
#include "dv/Pipelines/Job.h"
#include "dv/TensorFlow/Format/Identify.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace dv;

/// MLIR's parser recurses on brackets, with no limit of its own.
static bool nestsTooDeeply(StringRef text) {
  constexpr int kMaxDepth = 400;
  int depth = 0;
  for (size_t at = 0; at < text.size() && depth <= kMaxDepth; ++at) {
    StringRef rest = text.substr(at);
    if (rest.starts_with("//"))
      at = std::min(text.find('\n', at), text.size());
    else if (rest.starts_with("->"))
      ++at;
    else if (rest[0] == '"')
      for (++at; at < text.size() && text[at] != '"';)
        at += text[at] == '\\' ? 2 : 1;
    else
      depth = std::max(depth + StringRef("([{<").contains(rest[0]) -
                           StringRef(")]}>").contains(rest[0]),
                       0);
  }
  return depth > kMaxDepth;
}

static llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readIr(const std::string &path) {
  auto file = llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(path));
  if (!file || isBytecode(**file))
    return file;
  if (StringRef standIn = format::identifyStandIn(path); !standIn.empty())
    return llvm::createStringError(standIn);
  std::string text = format::decodeText((*file)->getBuffer());
  if (nestsTooDeeply(text))
    return llvm::createStringError("its brackets nest too deeply");
  return llvm::MemoryBuffer::getMemBufferCopy(text, path);
}

bool dv::isIrFile(StringRef path) {
  return path.ends_with_insensitive(".mlir") ||
         path.ends_with_insensitive(".mlirbc");
}

OwningOpRef<ModuleOp> dv::loadModel(MLIRContext &context,
                                    const std::string &path,
                                    const ImportOptions &options) {
  if (!isIrFile(path))
    return importSavedModel(context, path, options);
  auto file = readIr(path);
  if (!file) {
    emitError(UnknownLoc::get(&context))
        << "cannot read '" << path << "': " << toString(file.takeError());
    return nullptr;
  }
  // Shared, so that resources in bytecode are mapped and not copied.
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*file), SMLoc());
  OwningOpRef<ModuleOp> module =
      parseSourceFile<ModuleOp>(sources, ParserConfig(&context));
  if (module && module->getOps<EntryOp>().empty()) {
    emitError(UnknownLoc::get(&context))
        << "'" << path << "' has no dv.entry, so there is nothing to run";
    return nullptr;
  }
  return module;
}
