// The requests that `dv verify` runs, and where they come from.

#ifndef DV_LIB_VERIFY_CALLS_H
#define DV_LIB_VERIFY_CALLS_H

#include "dv/Dialect/DV.h"
#include "dv/Runtime/Program.h"

namespace dv::verifier {

using Tensors = std::map<std::string, rt::Tensor>;

/// By names, since two models need not have the same ports.
struct Call {
  std::string entry;
  Tensors inputs;
};

// Each throws rt::Error.

/// From JSON Lines; "-" is stdin.
std::vector<Call> readCalls(const std::string &path,
                            llvm::ArrayRef<rt::Function> entries);

/// Those of a warmup file's calls that are for one of the entries.
std::vector<Call> readWarmupCalls(const std::string &path,
                                  llvm::ArrayRef<rt::Function> entries);

/// A few calls of each entry, the same every time. The imported `module`, which
/// may be null, shows what the strings should hold.
std::vector<Call> makeUpCalls(llvm::ArrayRef<rt::Function> entries,
                              mlir::ModuleOp module);

} // namespace dv::verifier

#endif // DV_LIB_VERIFY_CALLS_H
