// Gives each region its own copy of the small constants that it uses.

#include "LocalConstants.h"

#include "dv/Dialect/DV.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace dv;

static void copySmallConstants(Region &region) {
  constexpr int64_t kMaxElements = 64;
  SetVector<Value> used;
  getUsedValuesDefinedAbove(region, used);
  auto builder = OpBuilder::atBlockBegin(&region.front());
  for (Value value : used) {
    auto constant = value.getDefiningOp<ConstantOp>();
    if (!constant || constant.getType().getNumElements() > kMaxElements)
      continue;
    Value copy = builder.clone(*constant)->getResult(0);
    replaceAllUsesInRegionWith(value, copy, region);
  }
}

void exporter::copySmallConstantsIntoRegions(ModuleOp module) {
  // Innermost first, so that no region gets a copy only to pass it on.
  module.walk<WalkOrder::PostOrder>([](Region *region) {
    if (!region->empty() &&
        !region->getParentOp()->hasTrait<OpTrait::IsIsolatedFromAbove>())
      copySmallConstants(*region);
  });
  module.walk([](ConstantOp constant) {
    if (constant->use_empty())
      constant.erase();
  });
}
