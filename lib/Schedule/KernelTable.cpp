// What the runtime needs to know of a kernel in order to launch it.

#include "KernelTable.h"

#include "Choice.h"

using namespace mlir;
using namespace dv;

/// Roughly the scalar operations that one element of the result takes.
static int64_t estimateCost(plan::KernelOp kernel, plan::Loops loops) {
  constexpr int64_t kTypicalExtent = 64, kPerOp = 2, kPerFunction = 12,
                    kLarge = 1 << 24;
  // The work of these does not grow with their result.
  if (loops == plan::Loops::Update || loops == plan::Loops::Scatter)
    return 0;
  int64_t cost = 0;
  for (Operation *op : kernel.getOps<core::TensorOpInterface>()) {
    auto map = dyn_cast<core::MapOp>(op);
    int64_t steps =
        map && core::isTranscendental(map.getFn()) ? kPerFunction : 1;
    // A row's reductions serve all its elements.
    auto reduction = dyn_cast<core::ReductionOpInterface>(op);
    if (reduction && loops != plan::Loops::Rows) {
      SmallVector<int64_t> reduced = reduction.getReducedShape();
      std::ranges::replace(reduced, ShapedType::kDynamic, kTypicalExtent);
      steps = std::min(plan::countKnownElements(reduced), kLarge);
    }
    // The micro-kernel does several steps in the time of one elsewhere.
    cost += core::readsPanels(op) ? steps / 4 + kPerOp : steps * kPerOp;
  }
  return cost;
}

/// For each element of the result. A contraction counts if its own result is a
/// known multiple of that.
static int64_t countMultiplyAdds(plan::KernelOp kernel) {
  ArrayRef<int64_t> result = core::getShape(kernel.getResults()[0]);
  auto reductions = plan::getReductions(kernel);
  double total = 0;
  for (core::ReductionOpInterface op : reductions) {
    if (!op->hasTrait<core::Contraction>() ||
        ShapedType::isDynamicShape(op.getReducedShape()))
      continue;
    auto steps =
        static_cast<double>(plan::countKnownElements(op.getReducedShape()));
    ArrayRef<int64_t> own = core::getShape(op->getResult(0));
    if (op == reductions.back())
      total += steps;
    else if (ShapedType::isStaticShape(own.drop_front()))
      total +=
          steps * static_cast<double>(plan::countKnownElements(own)) /
          std::max(static_cast<double>(plan::countKnownElements(result)), 1.0);
  }
  return std::llround(total);
}

/// The position among the ABI's words of an index, or of a tensor's extent.
static uint32_t findWord(Block &body, int64_t argument, int64_t axis) {
  int64_t word = 0;
  for (Value earlier : body.getArguments().take_front(argument))
    word += earlier.getType().isIndex()
                ? 1
                : 1 + std::ssize(core::getShape(earlier));
  bool isIndex = body.getArgument(argument).getType().isIndex();
  return isIndex ? word : word + 1 + axis;
}

static rt::ExtentProduct describeSize(const Size &size, Block &body) {
  rt::ExtentProduct described{size.known};
  for (auto [argument, axis] : llvm::zip(size.arguments, size.axes))
    described.words.push_back(findWord(body, argument, axis));
  return described;
}

static rt::ProductShape describeProduct(plan::KernelOp kernel) {
  core::ReductionOpInterface op = plan::getReductions(kernel)[0];
  GemmSizes sizes(op);
  sizes.k.known *=
      plan::kChunkBytes / plan::countChunkElements(op->getOperand(0));
  Block &body = *kernel.getBody();
  return {describeSize(sizes.batches, body), describeSize(sizes.m, body),
          describeSize(sizes.n, body), describeSize(sizes.k, body)};
}

rt::Kernel dv::describeKernel(plan::KernelOp kernel) {
  rt::Kernel described{kernel.getName().str()};
  described.multiplyAdds = countMultiplyAdds(kernel);
  if (std::optional<uint64_t> destination = kernel.getDestination())
    described.destination = static_cast<int32_t>(*destination);
  for (auto [position, schedule] : llvm::enumerate(
           kernel.getSchedulesAttr().getAsRange<plan::ScheduleAttr>())) {
    described.cost = estimateCost(kernel, schedule.getLoops());
    rt::KernelVariant &variant =
        described.variants.emplace_back(kernel.getVariantName(position));
    if (schedule.getLoops() == plan::Loops::Mma) {
      variant.usesTensorCores = true;
      variant.splits = schedule.getSplits();
      described.product = describeProduct(kernel);
    }
    plan::GuardAttr guard = schedule.getWhen();
    if (!guard)
      continue;
    variant.guardLimit = guard.getAtMost();
    for (auto [argument, axis] : llvm::zip(guard.getArguments().asArrayRef(),
                                           guard.getAxes().asArrayRef()))
      variant.guardWords.push_back(findWord(*kernel.getBody(), argument, axis));
  }
  return described;
}
