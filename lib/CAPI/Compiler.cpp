// The C API of the compiler.

#include "dv-c/Compiler.h"

#include "dv/Pipelines/Flags.h"
#include "dv/Runtime/Error.h"

using namespace mlir;
using namespace dv;

struct DvCompiler {
  std::vector<std::string> flags;
  std::string messages;
};

static int perform(DvCompiler &compiler, const char *model, const char *output,
                   bool converts) {
  compiler.messages.clear();
  try {
    Job job = parseFlags(compiler.flags);
    job.model = model;
    job.output = output;
    job.converts = converts;
    JobContext context;
    ScopedDiagnosticHandler diagnostics(&context, [&](Diagnostic &diagnostic) {
      DiagnosticSeverity severity = diagnostic.getSeverity();
      compiler.messages += severity == DiagnosticSeverity::Error ? "error: "
                           : severity == DiagnosticSeverity::Warning
                               ? "warning: "
                               : "";
      compiler.messages += describe(diagnostic) + "\n";
    });
    job.protectInput();
    OwningOpRef<ModuleOp> module = job.load(context);
    return module && succeeded(job.clean(*module)) &&
           succeeded(converts ? job.writeSavedModel(*module)
                              : job.writeCompiled(*module));
  } catch (const std::exception &error) {
    compiler.messages += rt::join("error: ", error.what(), "\n");
    return 0;
  }
}

DvCompiler *dvCompilerCreate() { return new DvCompiler; }
void dvCompilerDestroy(DvCompiler *compiler) { delete compiler; }
void dvCompilerAddFlag(DvCompiler *compiler, const char *flag) {
  compiler->flags.emplace_back(flag);
}

int dvCompilerConvert(DvCompiler *compiler, const char *model,
                      const char *output) {
  return perform(*compiler, model, output, /*converts=*/true);
}

int dvCompilerCompile(DvCompiler *compiler, const char *model,
                      const char *output) {
  return perform(*compiler, model, output, /*converts=*/false);
}

const char *dvCompilerGetMessages(const DvCompiler *compiler) {
  return compiler->messages.c_str();
}
