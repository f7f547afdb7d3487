// The order of the passes that clean a model, and their registration.

#include "dv/Pipelines/Pipelines.h"

#include "dv/Codegen/Passes.h"
#include "dv/Core/Passes.h"
#include "dv/Dialect/Core.h"
#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Plan.h"
#include "dv/Pipelines/Phases.h"
#include "dv/Schedule/Passes.h"
#include "dv/StableHlo/Passes.h"
#include "dv/TensorFlow/Repair/Passes.h"
#include "dv/TensorFlow/Rules/Nodes.h"
#include "dv/TensorFlow/Rules/Passes.h"
#include "dv/TensorFlow/Xla/Passes.h"
#include "dv/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace dv;

void dv::buildPipeline(OpPassManager &passes, const PipelineOptions &options) {
  SmallVector<std::string> entries(options.entries.begin(),
                                   options.entries.end());
  bool keepsOneReplica = options.keepOneReplica && options.replicas > 1;
  if (!options.sharesState)
    passes.addPass(createPrunePass({entries}));
  // It needs the devices, and the nodes as TensorFlow ordered them.
  passes.addPass(createRecoverReplicasPass());
  passes.addPass(createJoinPartitionsPass());
  // A call takes its caller's context. Canonicalizing would reshape loops into
  // forms that a SavedModel cannot hold.
  passes.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  if (options.replicas > 1)
    passes.addPass(createDistributeEntriesPass());
  passes.addPass(createCheckReplicasPass());

  // Separate replicas each need a component, whether or not a call can tell.
  if (!keepsOneReplica)
    passes.addPass(createMergeComponentsPass());
  passes.addPass(createResolveReadsPass());
  passes.addPass(keepsOneReplica
                     ? createKeepOneReplicaPass({options.replicas})
                     : createExpandReplicasPass({options.replicas}));
  // The client's dialect shows in ops that may turn out to be dead.
  passes.addPass(createSpellArithmeticPass({options.arithmetic}));

  passes.addPass(createStripDevicesPass());
  // Dead components and dropped writes go first, or they would keep variables
  // from freezing.
  passes.addPass(createPrunePass({entries, options.dropUnreadState}));
  passes.addPass(createFoldCapturesPass({options.freeze}));
  passes.addPass(createMakePortablePass());
  passes.addPass(createRefineShapesPass());
  // Replicas often compute the same thing.
  passes.addPass(createCSEPass());
  passes.addPass(createPlaceHostPass());
}

void dv::addXlaClustering(OpPassManager &passes) {
  passes.addPass(createOutlineXlaPass());
}

void dv::registerDialects(DialectRegistry &registry) {
  registry.insert<DVDialect, graph::GraphDialect, core::CoreDialect,
                  plan::PlanDialect, arith::ArithDialect, func::FuncDialect,
                  scf::SCFDialect, tensor::TensorDialect>();
  func::registerInlinerExtension(registry);
  registerNodeInterfaces(registry);
  registerGraphInference(registry);
  registerCodegenDialects(registry);
}

namespace {
struct TextualOptions : PassPipelineOptions<TextualOptions> {
  ListOption<std::string> entries{
      *this, "entries", llvm::cl::desc("The entries to keep; all by default")};
  Option<unsigned> replicas{*this, "replicas",
                            llvm::cl::desc("The number of replicas"),
                            llvm::cl::init(1)};
  Option<bool> freeze{*this, "freeze",
                      llvm::cl::desc("Freeze unwritten variables"),
                      llvm::cl::init(true)};
  Option<bool> dropUnreadState{
      *this, "drop-unread-state",
      llvm::cl::desc("Remove writes that no kept output can observe")};
  Option<std::string> arithmetic{
      *this, "arithmetic",
      llvm::cl::desc("The dialect of new arithmetic: graph, upstream or "
                     "stablehlo; by default, the module's own")};
};
} // namespace

void dv::registerPasses() {
  registerTransformsPasses();
  registerRepairPasses();
  registerRulesPasses();
  registerStableHloPasses();
  registerXlaPasses();
  registerCorePasses();
  registerSchedulePasses();
  registerCodegenPasses();
  registerPhases();
  PassPipelineRegistration<TextualOptions>(
      "dv-pipeline", "Repair, collapse, strip, freeze and place a model",
      [](OpPassManager &passes, const TextualOptions &text) {
        buildPipeline(passes, {{text.entries.begin(), text.entries.end()},
                               text.replicas,
                               text.freeze,
                               text.dropUnreadState,
                               /*keepOneReplica=*/false,
                               text.arithmetic});
      });
}
