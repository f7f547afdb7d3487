// Reads a SavedModel or a GraphDef into a module.

#include "dv/Import/Import.h"

#include "BareGraph.h"
#include "Entries.h"
#include "ModuleImporter.h"
#include "Origin.h"
#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Inference.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

/// Before TensorFlow 1.2 a table's handle was a reference to a string. Each op
/// on such a table has a twin for resources, with the same operands.
static void upgradeReferenceTables(format::Graph &graph) {
  for (format::Node &node : *graph.mutable_node()) {
    StringRef kind = node.op();
    bool isOnTable = kind.contains("HashTable") ||
                     kind.starts_with("LookupTable") ||
                     kind.starts_with("InitializeTable");
    if (isOnTable && findSchema(node.op() + "V2"))
      node.set_op(node.op() + "V2");
  }
}

/// Imports the signature on the side, to see what its output's shape is.
static std::optional<format::Shape>
inferShape(MLIRContext &context, const format::LoadedModel &file,
           const format::Signature &signature) {
  ScopedDiagnosticHandler quiet(&context, [](Diagnostic &) {});
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  func::FuncOp function =
      ModuleImporter(file, *module).importEntry("probe", signature);
  if (!function || failed(verify(*module)))
    return std::nullopt;
  refineShapes(*module);
  auto type = dyn_cast<RankedTensorType>(function.getResultTypes()[0]);
  if (!type)
    return std::nullopt;
  format::Shape shape;
  for (int64_t extent : type.getShape())
    shape.add_dim()->set_size(std::max<int64_t>(extent, -1));
  return shape;
}

/// Puts variables, tables and assets before the functions, for readable dumps.
static void moveStateFirst(ModuleOp module) {
  Operation *firstFunction = *module.getOps<func::FuncOp>().begin();
  for (Operation &op : llvm::make_early_inc_range(*module.getBody()))
    if (isa<VariableOp, TableOp, AssetOp>(op))
      op.moveBefore(firstFunction);
}

static void forgetShapes(format::Signature &signature) {
  for (auto *ports : {signature.mutable_inputs(), signature.mutable_outputs()})
    for (auto &[name, info] : *ports) {
      info.mutable_tensor_shape()->clear_dim();
      info.mutable_tensor_shape()->set_unknown_rank(true);
    }
}

OwningOpRef<ModuleOp> dv::importSavedModel(MLIRContext &context,
                                           const std::string &path,
                                           const ImportOptions &options) {
  context.loadDialect<DVDialect, graph::GraphDialect, func::FuncDialect,
                      scf::SCFDialect, tensor::TensorDialect>();
  Location nowhere = UnknownLoc::get(&context);
  bool isBare = !options.outputs.empty();
  if (!isBare && !options.inputs.empty()) {
    emitError(nowhere, "--inputs is for a GraphDef, and needs --outputs");
    return nullptr;
  }
  llvm::Expected<format::LoadedModel> file =
      isBare ? format::readGraphDef(path)
             : format::readSavedModel(path, options.tags);
  if (!file) {
    emitError(nowhere, toString(file.takeError()));
    return nullptr;
  }
  upgradeReferenceTables(*file->meta.mutable_graph_def());
  bool hasSignatures = !listSignatures(file->meta).empty();
  auto probe = [&](const format::Signature &signature) {
    return inferShape(context, *file, signature);
  };
  if (isBare && failed(addGraphSignature(context, file->meta, options, probe)))
    return nullptr;
  llvm::Expected<std::set<std::string>> entries =
      chooseEntries(file->meta, options.entries);
  if (!entries) {
    emitError(nowhere) << "'" << path << "': " << toString(entries.takeError());
    return nullptr;
  }

  OwningOpRef<ModuleOp> module = ModuleOp::create(nowhere);
  ModuleImporter importer(*file, *module);
  importer.getModel().keepsJitCompile = options.keepsJitCompile;
  importer.getModel().keepsPipelines = options.keepsPipelines;
  for (auto &[key, signature] : *file->meta.mutable_signature_def())
    if (!key.empty() && key == options.unrankedEntry)
      forgetShapes(signature);
  if (options.withSiblings && importer.getModel().tracing.countReplicas() > 1)
    entries->merge(listSignatures(file->meta));
  for (const std::string &key : *entries)
    if (!importer.importEntry(key, file->meta.signature_def().at(key)))
      return nullptr;
  if (failed(importer.importInitializers()))
    return nullptr;
  eraseUnusedDatasets(importer.getModel());
  recordOrigin(*file, *module);
  if (!hasSignatures)
    (*module)->setAttr(kUnsignedAttr, UnitAttr::get(&context));
  moveStateFirst(*module);
  if (failed(verify(*module)))
    return nullptr;
  if (options.reportsLosses)
    reportLosses(context, *file, *entries);
  return module;
}
