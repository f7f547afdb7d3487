// Two functions that Debian's static LLVM expects to find elsewhere.

#include "llvm/Plugins/PassPlugin.h"

#include <random>

/// glibc has this from 2.36 on, and nothing else in dv needs more than 2.34.
extern "C" uint32_t arc4random() noexcept { return std::random_device()(); }

/// Polly is a package of its own. Only lld's LTO asks for it, and dv uses none.
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder &) {}};
}
