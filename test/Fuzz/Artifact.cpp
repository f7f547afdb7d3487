// Reads StableHLO, as a portable artifact or as text, and compiles it.

#include "Fuzz.h"
#include "dv/Pipelines/Compile.h"
#include "dv/Pipelines/Job.h"

using namespace mlir;
using namespace dv;

void fuzz::take(std::string_view input) {
  Job job{.model = store("module.stablehlo", input)};
  job.compile.target = Target::Reference;
  JobContext context;
  ScopedDiagnosticHandler diagnostics(&context,
                                      [](Diagnostic &x) { describe(x); });
  OwningOpRef<ModuleOp> module = job.load(context);
  if (!module || failed(job.clean(*module)) ||
      failed(compile(*module, job.compile)))
    rt::fail("it was refused");
}
