// The passes from `core` to a plan for one target, as Passes.td describes.

#ifndef DV_SCHEDULE_PASSES_H
#define DV_SCHEDULE_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dv {

/// On a contraction: the least and the greatest value of each input channel, as
/// a tensor<2xCxf32>.
constexpr llvm::StringLiteral kInputRangeAttr = "input_range";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dv/Schedule/Passes.h.inc"

} // namespace dv

#endif // DV_SCHEDULE_PASSES_H
