// --dv-plan-memory: colours the lifetimes of kernels' results with slots, as a
// register allocator does with registers.
//
//   %a = plan.launch @f(%x) slots [0]
//   %b = plan.launch @g(%a) slots [1]
//   %c = plan.launch @h(%b) slots [0]     %a is dead
//
// A slot has no size here, since an extent may depend on what an earlier kernel
// computed. The runtime grows each to the largest result that it has held,
// after which the same extents get the same addresses.

#include "Lifetimes.h"
#include "dv/Dialect/Schedules.h"
#include "dv/Schedule/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dv {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

static double countKnownBytes(RankedTensorType type) {
  auto complex = dyn_cast<ComplexType>(type.getElementType());
  unsigned bits = complex ? 2 * complex.getElementType().getIntOrFloatBitWidth()
                          : type.getElementTypeBitWidth();
  return static_cast<double>(plan::countKnownElements(type.getShape())) *
         static_cast<double>(llvm::divideCeil(bits, 8));
}

namespace {

class Arena {
public:
  explicit Arena(const SymbolTable &symbols) : symbols(symbols) {}

  void assign(Block &block) {
    DenseMap<Operation *, SmallVector<int32_t>> freedAfter;
    for (Operation &op : block) {
      if (auto dispatch = dyn_cast<plan::DispatchOpInterface>(op)) {
        SmallVector<int32_t> slots(op.getNumResults(), -1);
        for (auto [result, slot] : llvm::zip(op.getResults(), slots)) {
          if (Operation *last = findLastReader(result, symbols)) {
            slot = take(cast<RankedTensorType>(result.getType()));
            freedAfter[last].push_back(slot);
          }
        }
        bool hasSlots = *llvm::max_element(slots) >= 0;
        dispatch.setSlotsAttr(
            hasSlots ? DenseI32ArrayAttr::get(op.getContext(), slots)
                     : nullptr);
      }
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          assign(nested);
      llvm::append_range(free, freedAfter.lookup(&op));
    }
  }

private:
  /// Two sizes compare only if they grow alike with the dynamic extents.
  struct Need {
    size_t dynamicAxes;
    double knownBytes;
  };

  /// The free slot that is nearest in size. Of equals it is the one freed last,
  /// which is the likeliest to be in a cache.
  int32_t take(RankedTensorType type) {
    // A small result in a far larger slot would make the next large one need
    // another.
    constexpr double kMaxWaste = 8;
    Need need{type.getNumDynamicDims(), countKnownBytes(type)};
    std::optional<size_t> best;
    double leastDistance = INFINITY;
    for (auto [position, slot] : llvm::enumerate(free)) {
      const Need &held = sizes[slot];
      double distance = std::abs(held.knownBytes - need.knownBytes);
      if (held.dynamicAxes == need.dynamicAxes && distance <= leastDistance &&
          held.knownBytes <= kMaxWaste * need.knownBytes) {
        best = position;
        leastDistance = distance;
      }
    }
    if (!best) {
      sizes.push_back(need);
      return static_cast<int32_t>(sizes.size() - 1);
    }
    int32_t slot = free[*best];
    free.erase(free.begin() + *best);
    sizes[slot].knownBytes = std::max(sizes[slot].knownBytes, need.knownBytes);
    return slot;
  }

  const SymbolTable &symbols;
  SmallVector<Need> sizes;
  SmallVector<int32_t> free;
};

struct PlanMemory : dv::impl::PlanMemoryPassBase<PlanMemory> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      for (Block &block : function)
        Arena(symbols).assign(block);
  }
};

} // namespace
