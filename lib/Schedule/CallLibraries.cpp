// --dv-call-libraries: makes a library call of each launch whose kernel fusion
// has kept apart for that.

#include "dv/Dialect/Matmul.h"
#include "dv/Schedule/Passes.h"

namespace dv {
#define GEN_PASS_DEF_CALLLIBRARIESPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

namespace {

struct CallLibraries : dv::impl::CallLibrariesPassBase<CallLibraries> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    getOperation().walk([&](plan::LaunchOp launch) {
      auto kernel = symbols.lookup<plan::KernelOp>(launch.getKernel());
      if (!kernel.getLibrary())
        return;
      IRRewriter rewriter(launch);
      rewriter.replaceOpWithNewOp<plan::LibraryCallOp>(
          launch, launch.getResultTypes(), launch.getKernelAttr(),
          launch.getInputs(), launch.getIndices(), launch.getExtents(),
          launch.getSlotsAttr(), rewriter.getStringAttr("matmul"),
          plan::describeMatmul(kernel));
    });
  }
};

} // namespace
