// --dv-place-host: marks with `dv.host` the ops that the placement analysis
// keeps off the device.

#include "Support.h"
#include "dv/Analysis/Placement.h"

namespace dv {
#define GEN_PASS_DEF_PLACEHOSTPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

namespace {

struct PlaceHost : dv::impl::PlaceHostPassBase<PlaceHost> {
  using Base::Base;

  void runOnOperation() override {
    const auto &placement = getAnalysis<Placement>();
    getOperation().walk([&](Operation *op) {
      if (placement.getHostReason(op) == HostReason::None)
        return;
      op->setAttr(kHostAttr, UnitAttr::get(&getContext()));
      if (explain)
        emitRemark(op->getLoc())
            << "runs on the host: " << placement.explain(op);
    });
  }
};

} // namespace
