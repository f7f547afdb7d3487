// `dv inspect`, `dv check`, `dv verify`, and the summary of `dv convert`.

#ifndef DV_TOOLS_DV_REPORT_H
#define DV_TOOLS_DV_REPORT_H

#include "Options.h"
#include "dv/TensorFlow/Report/Survey.h"
#include "dv/Verify/Verify.h"

namespace dv::tool {

/// Each takes a model as it was imported, and returns whether to exit with 0.
bool inspect(mlir::ModuleOp module, const Options &options);
bool check(mlir::ModuleOp module, const Options &options);

/// Of a compiled model, only the entries and the target are left to show.
void inspect(const rt::Program &program, const Options &options);

/// Returns whether to exit with 0.
bool report(const Comparison &comparison, const Options &options);

void summarize(const Survey &before, const Survey &after,
               const Options &options);

/// What passes made of a copy of a module.
struct Trial {
  /// Null if they failed, and then `problem` says why.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::string problem;
  /// The place and the text of each warning.
  std::vector<std::pair<std::string, std::string>> warnings;
};

/// Runs the pipeline on a copy of the module, and prints nothing.
Trial cleanQuietly(mlir::ModuleOp module, const Options &options);

/// Text as a JSON string can hold it.
std::string toUtf8(llvm::StringRef text);

} // namespace dv::tool

#endif // DV_TOOLS_DV_REPORT_H
