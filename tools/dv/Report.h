// `dv inspect`, `dv check`, and the summary of `dv convert`.

#ifndef DV_TOOLS_DV_REPORT_H
#define DV_TOOLS_DV_REPORT_H

#include "Options.h"
#include "dv/Analysis/Survey.h"

namespace dv::tool {

/// Each takes a model as it was imported, and returns whether to exit with 0.
bool inspect(mlir::ModuleOp module, const Options &options);
bool check(mlir::ModuleOp module, const Options &options);

/// Of a compiled model, only the entries and the target are left to show.
void inspect(const rt::Program &program, const Options &options);

void summarize(const Survey &before, const Survey &after,
               const Options &options);

/// A copy of `module` after the pipeline, whose remarks are not shown. Null if
/// that fails, and then `problem` says why.
mlir::OwningOpRef<mlir::ModuleOp> cleanQuietly(mlir::ModuleOp module,
                                               const Options &options,
                                               std::string &problem);

/// Text as a JSON string can hold it.
std::string toUtf8(llvm::StringRef text);

} // namespace dv::tool

#endif // DV_TOOLS_DV_REPORT_H
