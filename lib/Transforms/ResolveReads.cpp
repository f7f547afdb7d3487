// --dv-resolve-reads

#include "Support.h"

namespace dv {
#define GEN_PASS_DEF_RESOLVEREADSPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

/// The value that each scratch variable is known to hold; null if unknown.
using Contents = DenseMap<StringAttr, Value>;

static void forward(Block &block, Contents contents) {
  // Components that start equal and get the same increment stay one value.
  DenseMap<std::tuple<Value, Value, OperationName>, Value> sums;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (op.getNumRegions() != 0) {
      op.walk([&](Operation *inner) {
        if (mayWrite(inner) && contents.contains(getResourceName(inner)))
          contents[getResourceName(inner)] = nullptr;
      });
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          forward(nested, contents);
    }
    auto found = contents.find(getResourceName(&op));
    if (found == contents.end())
      continue;
    Value &held = found->second;
    OpBuilder builder(&op);
    Arithmetic math(builder, op.getLoc());
    if (isa<AssignOp>(op)) {
      held = op.getOperand(0);
    } else if (isa<ReadOp>(op) && held) {
      math.replace(op.getResult(0), held);
      op.erase();
    } else if (isa<AssignAddOp, AssignSubOp>(op) && held) {
      // AddN refuses to broadcast, as the write did.
      Value change = op.getOperand(0);
      Value &sum = sums[{held, change, op.getName()}];
      if (!sum)
        sum = math.sum(
            {held, isa<AssignAddOp>(op) ? change : math.apply("Neg", change)});
      held = sum;
      AssignOp::create(builder, op.getLoc(),
                       FlatSymbolRefAttr::get(found->first), held, nullptr);
      op.erase();
    } else {
      held = nullptr;
    }
  }
}

/// The value that the operands of `combine` are the shares of, if there is one.
static Value findWhole(CombineOp combine) {
  Values components =
      llvm::map_to_vector(combine.getComponents(), graph::skipIdentities);
  if (auto share = components[0].getDefiningOp<ShareOp>())
    if (combine.getReduction() == Reduction::Sum &&
        llvm::equal(share.getComponents(), components))
      return share.getValue();
  if (!llvm::all_equal(components))
    return nullptr;
  if (combine.getReduction() == Reduction::Mean)
    return components[0];
  // This is how TensorFlow assigns to a sum.
  graph::NodeOp divide = graph::getDefiningNode(components[0], "RealDiv");
  bool isShare = divide && divide.getNumOperands() == 2 &&
                 isScalar(divide.getOperand(1), components.size());
  return isShare ? divide.getOperand(0) : nullptr;
}

static void resolve(CombineOp combine) {
  OpBuilder builder(combine);
  Arithmetic math(builder, combine.getLoc());
  Value whole = findWhole(combine);
  math.replace(combine, whole ? whole
                              : math.reduce(combine.getReduction(),
                                            combine.getComponents()));
  combine.erase();
}

static void resolve(ShareOp share, Reduction only) {
  if (share.getReduction() != only)
    return;
  OpBuilder builder(share);
  Arithmetic math(builder, share.getLoc());
  Value rest = only == Reduction::Sum
                   ? math.apply("ZerosLike", share.getValue())
                   : share.getValue();
  for (OpResult component : share.getComponents())
    math.replace(component,
                 component.getResultNumber() == 0 ? share.getValue() : rest);
  share.erase();
}

namespace {

struct ResolveReads : dv::impl::ResolveReadsPassBase<ResolveReads> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    Contents scratch;
    for (VariableOp variable : module.getOps<VariableOp>())
      if (variable->hasAttr(kScratchAttr))
        scratch[variable.getSymNameAttr()] = nullptr;
    module.walk(
        [&](HandleOp handle) { scratch.erase(getResourceName(handle)); });
    module.walk([](ShareOp share) { resolve(share, Reduction::Mean); });
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      for (Block &block : function)
        forward(block, scratch);

    module.walk([](CombineOp combine) { resolve(combine); });
    module.walk([](ShareOp share) { resolve(share, Reduction::Sum); });
    eraseDeadCode(module, [](VariableOp variable) {
      return !variable->hasAttr(kScratchAttr);
    });
  }
};

} // namespace
