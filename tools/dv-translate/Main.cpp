// dv-translate: converts between SavedModels and IR.
//
// A SavedModel is a folder, so MLIR's own driver, which reads and writes
// streams, does not fit.

#include "dv/Export/Export.h"
#include "dv/Pipelines/Pipelines.h"
#include "dv/TensorFlow/Format/Files.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
namespace cl = llvm::cl;

namespace {

enum class Direction : uint8_t { Import, Export };

struct Options {
  cl::OptionCategory category{"Options"};
  cl::opt<Direction> direction{
      cl::desc("Direction:"), cl::Required, cl::cat(category),
      cl::values(clEnumValN(Direction::Import, "import-savedmodel",
                            "A SavedModel to IR"),
                 clEnumValN(Direction::Export, "export-savedmodel",
                            "IR to a SavedModel"))};
  cl::opt<std::string> input{cl::Positional, cl::desc("INPUT"), cl::init("-"),
                             cl::cat(category)};
  cl::opt<std::string> output{"o", cl::desc("The file or folder to write"),
                              cl::init("-"), cl::cat(category)};
  cl::list<std::string> entries{"entry", cl::desc("Import only this signature"),
                                cl::cat(category)};
  cl::list<std::string> tags{"tags", cl::desc("The meta graph's tags"),
                             cl::CommaSeparated, cl::cat(category)};
  cl::list<std::string> outputs{
      "outputs", cl::desc("Read a bare GraphDef with these outputs"),
      cl::CommaSeparated, cl::cat(category)};
  cl::list<std::string> inputs{"inputs",
                               cl::desc("Feed these tensors of the GraphDef"),
                               cl::CommaSeparated, cl::cat(category)};
  cl::opt<bool> bytecode{"emit-bytecode",
                         cl::desc("Write bytecode and not text"),
                         cl::cat(category)};
  cl::opt<bool> force{"force", cl::desc("Replace an existing SavedModel"),
                      cl::cat(category)};
};

LogicalResult importModel(MLIRContext &context, Options &options) {
  OwningOpRef<ModuleOp> module =
      dv::importSavedModel(context, options.input,
                           {.entries = options.entries,
                            .tags = options.tags,
                            .outputs = options.outputs,
                            .inputs = options.inputs});
  if (!module)
    return failure();
  llvm::Error error = dv::format::writeFile(
      options.output, [&](raw_ostream &stream) -> llvm::Error {
        if (!options.bytecode)
          module->print(stream);
        else if (failed(writeBytecodeToFile(*module, stream)))
          return llvm::createStringError("cannot write bytecode");
        return llvm::Error::success();
      });
  return error ? emitError(module->getLoc(), toString(std::move(error)))
               : success();
}

LogicalResult exportModel(MLIRContext &context, llvm::SourceMgr &sources,
                          const Options &options) {
  Location nowhere = UnknownLoc::get(&context);
  if (options.output == "-")
    return emitError(nowhere, "name the folder to write with -o");
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(options.input);
  if (!file)
    return emitError(nowhere) << "cannot read '" << options.input
                              << "': " << file.getError().message();
  sources.AddNewSourceBuffer(std::move(*file), SMLoc());
  OwningOpRef<ModuleOp> module =
      parseSourceFile<ModuleOp>(sources, ParserConfig(&context));
  return module ? dv::exportSavedModel(*module, options.output, options.force)
                : failure();
}

} // namespace

int main(int argc, char **argv) {
  llvm::InitLLVM llvm(argc, argv);
  Options options;
  cl::HideUnrelatedOptions(options.category);
  registerAsmPrinterCLOptions();
  if (!cl::ParseCommandLineOptions(
          argc, argv, "Converts between SavedModels and IR\n", &llvm::errs()))
    return 2;
  DialectRegistry registry;
  dv::registerDialects(registry);
  MLIRContext context(registry);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  return failed(options.direction == Direction::Import
                    ? importModel(context, options)
                    : exportModel(context, sources, options));
}
