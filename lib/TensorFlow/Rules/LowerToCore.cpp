// --dv-lower-to-core: replaces each function's body by what Lowering.cpp makes
// of it, after reporting all the ops that have no rule.

#include "Holders.h"
#include "dv/Core/Rewrite.h"
#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Origin.h"
#include "dv/Dialect/Schema.h"
#include "dv/Dialect/Spelling.h"
#include "dv/Dialect/Vhlo.h"
#include "dv/Runtime/Suggest.h"
#include "dv/TensorFlow/Rules/Lowering.h"
#include "dv/TensorFlow/Rules/Passes.h"

#include "mlir/IR/TypeUtilities.h"

namespace dv {
#define GEN_PASS_DEF_LOWERTOCOREPASS
#include "dv/TensorFlow/Rules/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

void dv::assumeDeclaredRanks(func::FuncOp function) {
  auto builder = OpBuilder::atBlockBegin(&function.front());
  for (BlockArgument input : function.getArguments()) {
    auto declared = function.getArgAttrOfType<TypeAttr>(input.getArgNumber(),
                                                        kDeclaredTypeAttr);
    auto open = dyn_cast<UnrankedTensorType>(input.getType());
    if (!declared || !open)
      continue;
    input.setType(declared.getValue());
    Value cast = graph::castTo(builder, input, open);
    input.replaceAllUsesExcept(cast, cast.getDefiningOp());
  }
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                           function.getResultTypes()));
}

/// Why an op will never have a rule; empty if it merely lacks one.
static StringRef explain(StringRef kind) {
  if (kind.contains("PyFunc"))
    return ", which calls Python";
  if (llvm::is_contained<StringRef>(
          {"ImmutableConst", "LoadAndRemapMatrix", "MatchingFiles",
           "MergeV2Checkpoints", "Restore", "RestoreSlice", "RestoreV2", "Save",
           "SaveSlices", "SaveV2", "WriteFile"},
          kind))
    return ", which reads or writes files";
  return "";
}

/// For a kind that TensorFlow does not have either, as in IR written by hand.
static std::string suggestKind(StringRef kind) {
  if (findSchema(kind))
    return "";
  std::vector<StringRef> kinds = listRules();
  std::vector<std::string> names(kinds.begin(), kinds.end());
  std::string suggestion = rt::suggest(kind, names);
  if (suggestion.empty())
    return "";
  return " (" + StringRef(suggestion).rtrim().str() + ")";
}

/// A function that was written in `core`, or lowered before, is left to the
/// check at the end of the phase.
static bool isLowered(func::FuncOp function) {
  bool hasCore = false, hasGraph = false;
  function.walk([&](Operation *op) {
    hasCore |=
        isa_and_present<core::CoreDialect, plan::PlanDialect>(op->getDialect());
    hasGraph |= isa_and_present<graph::GraphDialect>(op->getDialect());
  });
  return hasCore && !hasGraph;
}

/// Whether `op` uses a variable in a function that one of the refused nodes
/// takes. It is then that node that needs mending.
static bool isAccessInCallee(Operation *op,
                             const DenseSet<StringAttr> &callees) {
  return callees.contains(op->getParentOfType<func::FuncOp>().getNameAttr()) &&
         op->getNumOperands() > 0 &&
         isa<ResourceType>(getElementTypeOrSelf(op->getOperand(0)));
}

/// The functions that ops of XLA take as attributes, which their rules inline.
static SetVector<Operation *> findComputations(ModuleOp module) {
  SetVector<Operation *> found;
  module.walk([&](Operation *op) {
    auto node = dyn_cast<graph::NodeOp>(op);
    if (!(node && node.getKind().starts_with("Xla")) && !vhlo::isStableHlo(op))
      return;
    for (NamedAttribute attribute :
         node ? NamedAttrList(node.getOptions()) : vhlo::flattenAttributes(op))
      attribute.getValue().walk([&](FlatSymbolRefAttr name) {
        if (auto function = module.lookupSymbol<func::FuncOp>(name))
          found.insert(function);
      });
  });
  for (EntryOp entry : module.getOps<EntryOp>())
    found.remove(module.lookupSymbol(entry.getFunction()));
  return found;
}

/// `kind` is a node's kind, or else the name of an MLIR op.
static StringRef findRemedy(StringRef kind) {
  if (kind.starts_with("dv.") || kind.starts_with("func."))
    return "Run --dv-pipeline first, which resolves calls, variables and "
           "replicas.";
  if (kind.contains('.'))
    return "Write arithmetic with graph.op or with StableHLO's ops.";
  if (kind.contains("Dataset"))
    return "A tf.data pipeline compiles if it has only from_tensors, "
           "from_tensor_slices, range, map, filter, scan, batch, zip, skip, "
           "take, take_while and prefetch, and ends in reduce, "
           "get_single_element or a for loop.";
  return "";
}

/// Reports every op that has no rule in one error.
static LogicalResult checkSupported(MLIRContext *context,
                                    ArrayRef<func::FuncOp> functions) {
  DenseSet<StringAttr> callees;
  for (func::FuncOp function : functions)
    function.walk([&](graph::NodeOp node) {
      if (!Lowering::isSupported(node))
        node.getOptions().walk(
            [&](FlatSymbolRefAttr name) { callees.insert(name.getAttr()); });
    });
  std::map<StringRef, SetVector<Location>> unsupported;
  for (func::FuncOp function : functions)
    function.getBody().walk([&](Operation *op) {
      auto node = dyn_cast<graph::NodeOp>(op);
      if (!Lowering::isSupported(op) && !isAccessInCallee(op, callees))
        unsupported[node ? node.getKind() : op->getName().getStringRef()]
            .insert(op->getLoc());
    });
  if (unsupported.empty())
    return success();
  constexpr size_t kMaxNamed = 5;
  InFlightDiagnostic error = emitError(UnknownLoc::get(context));
  error << "dv cannot compile these ops:";
  for (const auto &[kind, places] : unsupported) {
    error << "\n  " << kind << explain(kind) << suggestKind(kind) << ": "
          << llvm::join(
                 llvm::map_range(places.getArrayRef().take_front(kMaxNamed),
                                 describe),
                 ", ");
    if (places.size() > kMaxNamed)
      error << ", and " << places.size() - kMaxNamed << " more";
  }
  SetVector<StringRef> remedies;
  for (StringRef kind : llvm::make_first_range(unsupported))
    if (StringRef remedy = findRemedy(kind); !remedy.empty())
      remedies.insert(remedy);
  // TensorFlow can run nodes, but not the ops of other dialects.
  if (llvm::none_of(llvm::make_first_range(unsupported),
                    [](StringRef kind) { return kind.contains('.'); }))
    remedies.insert("Choose entries that do not reach them with --entry, or "
                    "use 'dv convert' and serve the result with TensorFlow.");
  return error << "\n" << llvm::join(remedies, "\n");
}

static LogicalResult lower(func::FuncOp function, SymbolTable &symbols) {
  if (!function.getBody().hasOneBlock())
    return function.emitError(
        "must have one block; write control flow with scf");
  assumeDeclaredRanks(function);
  for (BlockArgument input : function.getArguments())
    if (!isa<RankedTensorType>(input.getType())) {
      auto name = dyn_cast<NameLoc>(input.getLoc());
      StringRef shown = name ? name.getName().strref() : "NAME";
      return emitError(UnknownLoc::get(function.getContext()))
             << "the input '" << shown << "' of '" << function.getName()
             << "' has no rank; give it one, as in --input-shape=" << shown
             << "=1,?,3";
    }
  Lowering lowering(function, symbols, Lowering::Mode::Strict);
  if (!lowering.succeeded())
    return failure();
  function.getBody().takeBody(lowering.takeBody());
  // A compiled model keeps its signature, though lowering may find out more.
  for (auto [position, promised, found] :
       llvm::enumerate(getHolderTypes(getPromisedTypes(function)),
                       function.front().back().getOperandTypes()))
    if (promised != found && function.getResultAttr(position, kTensorNameAttr))
      function.setResultAttr(position, kDeclaredTypeAttr,
                             TypeAttr::get(promised));
  function.setType(FunctionType::get(
      function.getContext(), function.front().getArgumentTypes(),
      function.front().back().getOperandTypes()));
  return success();
}

namespace {

struct LowerToCore : dv::impl::LowerToCorePassBase<LowerToCore> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    spellInGraph(module);
    SmallVector<func::FuncOp> functions(module.getOps<func::FuncOp>());
    llvm::erase_if(functions, isLowered);
    SetVector<Operation *> inlined = findComputations(module);
    llvm::erase_if(functions,
                   [&](func::FuncOp x) { return inlined.contains(x); });
    if (failed(checkSupported(&getContext(), functions)))
      return signalPassFailure();
    SymbolTable symbols(module);
    for (func::FuncOp function : functions)
      if (failed(lower(function, symbols)))
        return signalPassFailure();
    for (Operation *function : inlined)
      function->erase();
    eraseUnused(module);
  }
};

} // namespace
