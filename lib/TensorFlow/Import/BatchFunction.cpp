// Imports a BatchFunction that stays a node, so that Serving still batches.
//
// A handle that a node takes keeps its variable from freezing. So if the
// function only reads variables, the reads move out and it takes their values:
//
//   %y = "BatchFunction"(%x, dv.handle @w)   =>   %w = dv.read @w
//                                                 %y = "BatchFunction"(%x, %w)

#include "Access.h"
#include "dv/Core/Data.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

static bool onlyReadsVariables(func::FuncOp function) {
  auto isHandle = [](Value value) {
    return bool(value.getDefiningOp<HandleOp>());
  };
  WalkResult search = function.walk([&](Operation *op) {
    bool writes = isa<AccessOpInterface>(op) && !isa<ReadOp>(op);
    if (writes || llvm::any_of(op->getOperands(), isHandle))
      return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return !search.wasInterrupted();
}

/// Later values may take the same addresses.
static void forgetValues(Model &model, func::FuncOp function) {
  function.walk([&](Operation *op) {
    for (Value result : op->getResults()) {
      model.shards.erase(result);
      model.references.erase(result);
      model.datasets.erase(result);
    }
  });
}

/// Moves each read to `builder`, and gives the function an argument for it.
static Values hoistReads(func::FuncOp function, OpBuilder &builder) {
  Values reads;
  function.walk([&](Operation *op) {
    if (auto read = dyn_cast<ReadOp>(op)) {
      read->replaceAllUsesWith(ValueRange(
          function.front().addArgument(read.getType(), read.getLoc())));
      read->remove();
      builder.insert(read);
      reads.push_back(read);
    } else if (isa<HandleOp>(op)) {
      op->erase();
    }
  });
  return reads;
}

Handled importer::importBatchFunction(Model &model, OpBuilder &builder,
                                      const Site &site) {
  auto isVariable = [&](Value operand) {
    return bool(Access(model, builder, site, operand));
  };
  if (site.node.op() != "BatchFunction" ||
      llvm::none_of(site.operands, isVariable))
    return std::nullopt;
  size_t batched = getAttr(site.node, "Tin").list().type_size();
  if (llvm::any_of(ArrayRef(site.operands).take_front(batched), isVariable))
    return std::nullopt;

  const std::string &callee = getAttr(site.node, "f").func().name();
  OwningOpRef<func::FuncOp> function =
      func::FuncOp::create(site.loc, callee, builder.getFunctionType({}, {}));
  Block *body = function->addEntryBlock();
  Values operands, arguments;
  for (Value operand : site.operands) {
    if (isVariable(operand)) {
      arguments.push_back(operand);
      continue;
    }
    operands.push_back(operand);
    // Not the operand's own shape, since the function gets a whole batch.
    arguments.push_back(body->addArgument(
        UnrankedTensorType::get(getElementTypeOrSelf(operand)), site.loc));
  }
  Site inside = site;
  inside.place.jitCall = 0;
  auto inner = OpBuilder::atBlockEnd(body);
  FailureOr<Values> results =
      inlineCall(model, inner, inside, callee, arguments);
  if (failed(results))
    return FailureOr<Values>(failure());
  func::ReturnOp::create(inner, site.loc, *results);
  if (!onlyReadsVariables(*function)) {
    forgetValues(model, *function);
    return std::nullopt;
  }
  llvm::append_range(operands, hoistReads(*function, builder));
  function->setType(builder.getFunctionType(body->getArgumentTypes(),
                                            ValueRange(*results).getTypes()));

  StringAttr name = model.symbols.insert(function.release());
  // Unlike any name in the model, whose function other nodes may still take.
  std::string key = "batched " + name.str();
  model.outlined[key] = FlatSymbolRefAttr::get(name);
  format::Node node = site.node;
  (*node.mutable_attr())["f"].mutable_func()->set_name(key);
  auto *captured = (*node.mutable_attr())["Tcaptured"].mutable_list();
  captured->clear_type();
  for (Value operand : llvm::drop_begin(operands, batched))
    captured->add_type(static_cast<format::DataType>(
        getTypeNumber(getElementTypeOrSelf(operand))));
  return importOp(model, builder, {node, site.loc, site.place, operands});
}
