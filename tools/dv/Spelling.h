// Catches an option that the command does not have.

#ifndef DV_TOOLS_DV_SPELLING_H
#define DV_TOOLS_DV_SPELLING_H

#include "llvm/Support/CommandLine.h"

namespace dv::tool {

/// Throws rt::Error at the first unknown option. LLVM's parser would take
/// `--host` for a group that starts with `-h`, and suggests however far a miss.
void checkSpelling(llvm::ArrayRef<const char *> arguments,
                   llvm::ArrayRef<llvm::cl::SubCommand *> commands,
                   const llvm::cl::OptionCategory &own);

} // namespace dv::tool

#endif // DV_TOOLS_DV_SPELLING_H
