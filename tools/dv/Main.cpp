// dv: converts, compiles and runs TensorFlow models.

#include "Process.h"
#include "Report.h"
#include "Serve.h"
#include "Terminal.h"
#include "dv/Simulator/Simulator.h"
#include "dv/TensorFlow/Format/Identify.h"

#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

#include <iostream>

using namespace mlir;
using namespace dv;
using namespace dv::tool;

static void printDiagnostic(Diagnostic &diagnostic) {
  using llvm::WithColor;
  std::unique_lock paused = Progress::pause();
  DiagnosticSeverity severity = diagnostic.getSeverity();
  raw_ostream &stream = severity == DiagnosticSeverity::Error
                            ? WithColor::error(llvm::errs(), "dv")
                        : severity == DiagnosticSeverity::Warning
                            ? WithColor::warning(llvm::errs(), "dv")
                            : llvm::errs() << "dv: ";
  stream << describe(diagnostic) << '\n';
}

template <typename Work>
static auto showing(StringRef what, Work work) {
  Progress progress(what);
  return work();
}

static LogicalResult clean(ModuleOp module, const Options &options) {
  return showing("repairing and freezing",
                 [&] { return options.clean(module); });
}

static bool convert(ModuleOp module, const Options &options) {
  Survey before(module);
  if (failed(clean(module, options)))
    return false;
  Survey after(module);
  if (failed(
          showing("writing", [&] { return options.writeSavedModel(module); })))
    return false;
  summarize(before, after, options);
  return true;
}

static bool useCompiled(const Options &options) {
  if (StringRef standIn = format::identifyStandIn(options.model);
      !standIn.empty())
    rt::fail("cannot load '", options.model, "': ", standIn.str());
  releaseCompilerPages();
  rt::Program program = rt::readProgram(options.model);
  if (options.command != Command::Inspect)
    return serve({std::move(program), options.resources}, options);
  inspect(program, options);
  return true;
}

/// The flags choose the format, so an extension can promise the wrong one.
static void warnOfExtension(const Options &options) {
  std::string extension = llvm::sys::path::extension(options.output).lower();
  bool isForeign = llvm::is_contained<StringRef>(
      {".engine", ".h5", ".keras", ".onnx", ".pt", ".so", ".tflite"},
      extension);
  StringRef written;
  if (options.converts) {
    if (isForeign || extension == ".dvm" || extension == ".mlir")
      written = "a SavedModel folder";
  } else if (options.compile.target == Target::StableHlo) {
    if (isForeign || extension == ".dvm" || extension == ".pb")
      written = "a StableHLO module";
  } else if (options.emit.empty()) {
    if (isForeign || extension == ".mlir" || extension == ".pb" ||
        extension == ".ptx")
      written = "a .dvm file";
  }
  if (!written.empty())
    llvm::WithColor::warning(llvm::errs(), "dv")
        << "'" << options.output << "' will be " << written
        << ", whatever its name says\n";
}

static bool execute(const Options &options) {
  if (options.command == Command::Convert ||
      options.command == Command::Compile) {
    options.protectInput();
    warnOfExtension(options);
  }
  // Or else the state of a long run would be lost at its end.
  if (!options.saveState.empty())
    rt::checkStateFolder(options.saveState);
  bool serves =
      options.command == Command::Run || options.command == Command::Bench;
  bool isCompiled = rt::isProgramFile(options.model) ||
                    (serves && options.model.ends_with(".dvm"));
  if (isCompiled && options.command != Command::Verify)
    return useCompiled(options);

  JobContext context;
  ScopedDiagnosticHandler diagnostics(&context, printDiagnostic);
  if (options.command == Command::Verify)
    return report(showing("verifying",
                          [&] {
                            return verifyModels(
                                context, options,
                                {options.other, options.requests,
                                 options.tolerance, options.resources});
                          }),
                  options);
  if (serves)
    return serve(
        showing("compiling",
                [&] { return Runner(context, options, options.resources); }),
        options);
  if (options.isPartial) {
    showing("compiling", [&] { writePart(context, options, options.ranks); });
    return true;
  }
  OwningOpRef<ModuleOp> module =
      showing("reading", [&] { return options.load(context); });
  if (!module)
    return false;
  if (options.command == Command::Convert)
    return convert(*module, options);
  if (options.command == Command::Inspect)
    return inspect(*module, options);
  if (options.command == Command::Check)
    return check(*module, options);
  return succeeded(clean(*module, options)) &&
         succeeded(showing("compiling",
                           [&] { return options.writeCompiled(*module); }));
}

static int runCommand(const Options &options) {
  try {
    bool succeeded = execute(options);
    llvm::outs().flush();
    if (std::error_code error = llvm::outs().error())
      rt::fail("cannot write the report: ", error.message());
    return succeeded ? 0 : kFailed;
  } catch (const std::bad_alloc &) {
    llvm::WithColor::error(llvm::errs(), "dv") << "out of memory\n";
  } catch (const std::exception &error) {
    llvm::WithColor::error(llvm::errs(), "dv") << error.what() << '\n';
  }
  return kFailed;
}

int main(int argc, char **argv) {
  becomeServerIfAsked(argc, argv);
  llvm::InitLLVM llvm(argc, argv);
  turnFaultsIntoErrors();
  rt::cuda::enableSimulator();
  chooseColors();
  // Or else requests are read a byte at a time.
  std::ios::sync_with_stdio(false);
  llvm::setBugReportMsg("dv has crashed, which is a bug in dv. Please report "
                        "it with the model.\n");
  std::optional<Options> options = parseOptions(argc, argv);
  int status = options ? runCommand(*options) : kWrongCall;
  // A stream that still has an error at exit aborts.
  llvm::outs().clear_error();
  llvm::errs().clear_error();
  return status;
}
