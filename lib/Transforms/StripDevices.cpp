// --dv-strip-devices: removes device names and colocation, so that a model runs
// on a machine that lacks the devices it was trained on.

#include "Support.h"
#include "dv/Dialect/Evidence.h"

namespace dv {
#define GEN_PASS_DEF_STRIPDEVICESPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

namespace {

struct StripDevices : dv::impl::StripDevicesPassBase<StripDevices> {
  void runOnOperation() override {
    WalkResult result = getOperation().walk([](Operation *op) -> WalkResult {
      if (hasEvidence(op))
        return op->emitError(
            "belongs to one replica of a saved program, which only its device "
            "identifies; run --dv-recover-replicas first");
      op->removeAttr(kDeviceAttr);
      op->removeAttr(kColocationAttr);
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
