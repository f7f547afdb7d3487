// --dv-resolve-reads: a sync-on-read variable is aggregated when it is read
// across replicas, and this pass writes that aggregation out.
//
//   %total = dv.read @sum     =>    %parts = dv.update {
//                                     %own = dv.read @sum[own]
//                                     dv.yield %own
//                                   }
//                                   %total = dv.reduce sum %parts

#include "Replicas.h"

namespace dv {
#define GEN_PASS_DEF_RESOLVEREADSPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

namespace {

struct ResolveReads : dv::impl::ResolveReadsPassBase<ResolveReads> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    SmallVector<ReadOp> reads;
    getOperation().walk([&](ReadOp read) { reads.push_back(read); });
    for (ReadOp read : reads) {
      auto variable = symbols.lookup<VariableOp>(read.getVariable());
      if (variable.isOnRead() && variable.hasComponents() &&
          !read.getComponentAttr() &&
          getEnclosingContext(read) == Context::CrossReplica)
        resolveRead(read, variable);
    }
  }
};

} // namespace
