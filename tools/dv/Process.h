// Settings of the process that a library must leave alone.

#ifndef DV_TOOLS_DV_PROCESS_H
#define DV_TOOLS_DV_PROCESS_H

namespace dv::tool {

/// LLVM would end the process at a closed pipe, a full quota or a failed
/// allocation.
void turnFaultsIntoErrors();

/// Starting LLVM and MLIR brought in pages that a compiled model never needs.
/// Those that are read-only come back from their files if they are used.
void releaseCompilerPages();

} // namespace dv::tool

#endif // DV_TOOLS_DV_PROCESS_H
