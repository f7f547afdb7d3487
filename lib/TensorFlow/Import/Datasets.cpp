// Turns the consumers of finite tf.data pipelines into loops. Python's
// `for x in dataset` is a scan and a reduce, and so is among them.
//
// A dataset's node is imported as any other, since what will consume it is not
// yet known. A consumer that knows every stage emits a loop instead of itself,
// and the nodes that nothing uses are erased in the end.

#include "Stages.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

void importer::noteDataset(Model &model, const Site &site, ValueRange results) {
  if (model.keepsPipelines || !Stages::knows(site.node.op()) ||
      results.size() != 1)
    return;
  // The verifier reports a node with the wrong number of operands.
  ScopedDiagnosticHandler quiet(site.loc.getContext(), [](Diagnostic &) {});
  auto node = results[0].getDefiningOp<graph::NodeOp>();
  if (node && succeeded(node.verify()))
    model.datasets[results[0]] = std::make_shared<Site>(site);
}

static Outcome importReduce(Stages &stages, const Site &site) {
  SmallVector<Type> types = stages.getTypes(site, "Tstate");
  ArrayRef<Value> operands = ArrayRef(site.operands).drop_front();
  if (types.size() > operands.size())
    return emitError(site.loc, "the model is damaged: this has no first state");
  return stages.fold(Values(operands.take_front(types.size())), nullptr,
                     [&](const Values &state, const Values &element) {
                       return stages.call(
                           site, "f",
                           {state, element, operands.drop_front(types.size())},
                           types);
                     });
}

static Outcome importSingleElement(Stages &stages, const Flow &flow,
                                   const Site &site) {
  // As in TensorFlow, a second element is looked for, and no third.
  Outcome found = stages.fold(
      {flow.int64(0), flow.wrap({})},
      [&](const Values &own) {
        return flow.test("Less", {own[0], flow.int64(2)});
      },
      [&](const Values &own, const Values &element) -> Outcome {
        return Values{flow.apply("AddV2", {own[0], flow.int64(1)}),
                      flow.wrap(element)};
      });
  if (failed(found))
    return failure();
  flow.require(flow.test("Equal", {found->front(), flow.int64(1)}),
               "the dataset must have exactly one element");
  return flow.unwrap(found->back(), stages.getTypes(site, "output_types"));
}

Handled importer::importDatasetConsumer(Model &model, OpBuilder &builder,
                                        const Site &site) {
  bool reduces = site.node.op() == "ReduceDataset";
  if ((!reduces && site.node.op() != "DatasetToSingleElement") ||
      site.operands.empty())
    return std::nullopt;
  Stages stages(model, builder, site);
  if (!stages.find())
    return std::nullopt;
  if (reduces)
    return importReduce(stages, site);
  return importSingleElement(stages, Flow(builder, site.loc), site);
}

void importer::eraseUnusedDatasets(Model &model) {
  if (model.datasets.empty())
    return;
  for (auto &[dataset, site] : llvm::reverse(model.datasets)) {
    if (!dataset.use_empty())
      continue;
    Operation *node = dataset.getDefiningOp();
    SetVector<Value> operands(node->operand_begin(), node->operand_end());
    node->erase();
    // A handle would count as a use of its variable.
    for (Value operand : operands)
      if (operand.use_empty() && operand.getDefiningOp<HandleOp>())
        operand.getDefiningOp()->erase();
  }
  model.datasets.clear();
  auto module = cast<ModuleOp>(model.symbols.getOp());
  DenseSet<Attribute> outlined, named;
  for (const auto &entry : model.outlined)
    outlined.insert(entry.second);
  auto noteNames = [&](Operation *user) {
    user->walk([&](graph::NodeOp node) {
      node.getOptions().walk([&](SymbolRefAttr name) { named.insert(name); });
    });
  };
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  for (size_t known = SIZE_MAX; known != named.size();) {
    known = named.size();
    for (func::FuncOp function : functions)
      if (auto name = FlatSymbolRefAttr::get(function);
          !outlined.contains(name) || named.contains(name))
        noteNames(function);
  }
  for (func::FuncOp function : functions)
    if (auto name = FlatSymbolRefAttr::get(function);
        outlined.contains(name) && !named.contains(name))
      model.symbols.erase(function);
  model.outlined.clear();
}
