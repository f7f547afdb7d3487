// --dv-refine-shapes: asks each dialect for the shapes that it can infer.

#include "Support.h"
#include "dv/Dialect/Inference.h"

namespace dv {
#define GEN_PASS_DEF_REFINESHAPESPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

namespace {

struct RefineShapes : dv::impl::RefineShapesPassBase<RefineShapes> {
  void runOnOperation() override { refineShapes(getOperation()); }
};

} // namespace
