// --dv-distribute-entries: runs each entry of an ordinary model on every
// replica, as loading the model under a strategy does. A tensor whose first
// extent is dynamic is a batch, which is split going in and gathered going out:
//
//                     %y = dv.scope {
//                       %xs = dv.split %x
//   %y = f(%x)   =>     %ys = dv.run(%own = %xs) { dv.yield f(%own) }
//                       dv.yield (dv.gather %ys axis 0)
//                     }

#include "Support.h"
#include "dv/Dialect/Evidence.h"
#include "dv/Dialect/Inference.h"

namespace dv {
#define GEN_PASS_DEF_DISTRIBUTEENTRIESPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

static bool isBatch(Type type) {
  auto ranked = dyn_cast<RankedTensorType>(type);
  return ranked && ranked.getRank() > 0 && ranked.isDynamicDim(0);
}

static LogicalResult checkDistributable(func::FuncOp function,
                                        SymbolTable &symbols) {
  if (!llvm::all_of(llvm::concat<const Type>(function.getArgumentTypes(),
                                             function.getResultTypes()),
                    llvm::IsaPred<RankedTensorType>))
    return emitError(function.getLoc(),
                     "cannot tell which tensors are batches, since one has no "
                     "known rank; give each input a shape with --input-shape");
  WalkResult result =
      function.walk([&](AccessOpInterface access) -> WalkResult {
        bool isScratch =
            symbols.lookup(getResourceName(access))->hasAttr(kScratchAttr);
        if (!hasEvidence(access) && !isScratch)
          return WalkResult::advance();
        return emitError(
            function.getLoc(),
            "this entry was saved with its own replicas; leave --replicas out");
      });
  return failure(result.wasInterrupted());
}

static void distribute(func::FuncOp function) {
  Location loc = function.getLoc();
  Block &outer = function.front();
  Block *body = outer.splitBlock(outer.begin());
  OpBuilder builder = OpBuilder::atBlockEnd(body);

  // Every result leaves with a leading axis to gather along.
  Values results(body->back().getOperands());
  body->back().erase();
  SmallVector<Type> gathered, perReplica;
  for (Value &result : results) {
    auto type = cast<RankedTensorType>(result.getType());
    if (!isBatch(type)) {
      type = RankedTensorType::Builder(type).insertDim(ShapedType::kDynamic, 0);
      result = StackOp::create(builder, loc, type, result);
    }
    gathered.push_back(type);
    perReplica.push_back(PerReplicaType::get(type));
  }
  Operation *yield = YieldOp::create(builder, loc, results);
  body->walk([&](AccessOpInterface access) {
    access.setComponentAttr(builder.getI64IntegerAttr(kOwnComponent));
  });

  builder.setInsertionPointToEnd(&outer);
  auto scope = ScopeOp::create(builder, loc, gathered);
  func::ReturnOp::create(builder, loc, scope.getResults());
  builder.createBlock(&scope.getRegion());
  Values shares;
  for (BlockArgument input : outer.getArguments())
    if (isBatch(input.getType())) {
      input.replaceAllUsesWith(
          body->addArgument(input.getType(), input.getLoc()));
      shares.push_back(SplitOp::create(
          builder, loc, PerReplicaType::get(input.getType()), input));
    }
  auto run = RunOp::create(builder, loc, perReplica, shares);
  yield->getBlock()->moveBefore(&run.getRegion(), run.getRegion().end());
  for (auto [result, parts, type] :
       llvm::zip(results, run.getResults(), gathered))
    result = GatherOp::create(builder, loc, type, parts, 0);
  YieldOp::create(builder, loc, results);
  function.setType(
      builder.getFunctionType(function.getArgumentTypes(), gathered));
}

namespace {

struct DistributeEntries
    : dv::impl::DistributeEntriesPassBase<DistributeEntries> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (hasContexts(module))
      return;
    // Shapes say which tensors are batches.
    refineShapes(module);
    SymbolTable symbols(module);
    SetVector<func::FuncOp> functions;
    for (EntryOp entry : module.getOps<EntryOp>())
      functions.insert(symbols.lookup<func::FuncOp>(entry.getFunction()));
    for (func::FuncOp function : functions) {
      if (failed(checkDistributable(function, symbols)))
        return signalPassFailure();
      distribute(function);
    }
  }
};

} // namespace
