// Inlines calls, and turns If, Case and While into scf.
//
// Handles then reach their users as plain values, so that every access can name
// its variable.
//
//   y = If(p, h) {then_branch = f,   =>   %y = scf.if (graph.truth %p) {
//                 else_branch = g}          ...f's nodes, using h itself
//                                         } else { ...g's nodes }
//
// A Case becomes a chain of `scf.if`. A loop carries only the values that its
// body changes, so a handle that passes through it stays known.

#include "Body.h"
#include "dv/Core/Data.h"
#include "dv/Dialect/Graph.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

namespace {

class ControlFlowImporter {
public:
  ControlFlowImporter(Model &model, OpBuilder &builder, const Site &site)
      : model(model), builder(builder), site(site) {}

  FailureOr<Values> call(StringRef name, ValueRange arguments);
  FailureOr<Values> importCall(ValueRange arguments);
  FailureOr<Values> importIf();
  FailureOr<Values> importCase(int branch = 0);
  FailureOr<Values> importWhile();

private:
  using Branch = function_ref<FailureOr<Values>()>;

  StringRef getCallee(const std::string &attr) const {
    return getAttr(site.node, attr).func().name();
  }
  FailureOr<Values> branch(Value condition, Branch whenTrue, Branch whenFalse);
  Values forgetShapes(ValueRange values);

  Model &model;
  OpBuilder &builder;
  const Site &site;
};

} // namespace

/// TensorFlow marks both the function and its calls.
static bool mustCompile(const format::Node &call,
                        const format::Function &function) {
  constexpr const char *kMark = "_XlaMustCompile";
  auto own = function.attr().find(kMark);
  return getAttr(call, kMark).b() ||
         (own != function.attr().end() && own->second.b());
}

FailureOr<Values> ControlFlowImporter::call(StringRef name,
                                            ValueRange arguments) {
  const format::Function *function = model.functions.lookup(name);
  if (!function || std::cmp_not_equal(function->signature().input_arg_size(),
                                      arguments.size()))
    return emitError(site.loc)
           << "the model is damaged: it has no function '" << name << "' of "
           << arguments.size() << " arguments";
  Place place = site.place;
  if (model.countInlined(name) > Model::kMaxNodes)
    return emitError(site.loc)
           << "with its calls inlined '" << name << "' has over "
           << Model::kMaxNodes
           << " nodes; repeat with tf.while_loop, and not in Python";
  ++place.callDepth;
  if (place.callDepth > Model::kMaxCallDepth)
    return emitError(site.loc)
           << "'" << name << "' calls itself, or calls nest over "
           << Model::kMaxCallDepth << " deep; dv cannot inline it";
  if (place.jitCall == 0 && model.keepsJitCompile &&
      mustCompile(site.node, *function))
    place.jitCall = ++model.jitCallCount;
  Body body(model, builder, function->node_def(), function, place);
  llvm::StringSet<> components;
  for (auto [parameter, argument] :
       llvm::zip(function->signature().input_arg(), arguments)) {
    body.feed(parameter.name(), argument);
    if (auto handle = argument.getDefiningOp<HandleOp>();
        handle && handle.getCapture())
      components.insert(parameter.name());
  }

  SmallVector<std::string> results, effects;
  for (const format::OpDef::Arg &output : function->signature().output_arg()) {
    auto found = function->ret().find(output.name());
    results.push_back(found == function->ret().end() ? output.name()
                                                     : found->second);
  }
  for (const auto &[output, node] : function->control_ret())
    effects.push_back("^" + node);
  // A function that lists no effects runs all of its stateful nodes.
  if (function->control_ret().empty()) {
    for (const format::Node &node : function->node_def()) {
      const Schema *schema = model.schemas.find(node);
      if (schema && schema->stateful)
        effects.push_back("^" + node.name());
    }
  }
  // Even an unused read can tell which component its neighbours mean, and a
  // collective needs the member whose result is unused.
  for (const format::Node &node : function->node_def()) {
    bool readsComponent = node.op() == "ReadVariableOp" &&
                          node.input_size() > 0 &&
                          components.contains(node.input(0));
    if (readsComponent || node.op() == "NcclAllReduce")
      effects.push_back("^" + node.name());
  }
  return body.run(results, effects);
}

FailureOr<Values> ControlFlowImporter::importCall(ValueRange operands) {
  Values arguments(operands);
  const format::Function *callee = model.functions.lookup(getCallee("f"));
  bool isBound =
      site.place.callDepth == 0 && model.resources.getBinding(site.node);
  bool matchesCallee =
      callee &&
      std::cmp_equal(callee->signature().input_arg_size(), arguments.size());
  if (matchesCallee && failed(identifyCaptures(model, builder, site, *callee,
                                               isBound, arguments)))
    return failure();
  return call(getCallee("f"), arguments);
}

/// Shapes are inferred later. Until then, paths meet with none.
Values ControlFlowImporter::forgetShapes(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) {
    return graph::castTo(builder, value,
                         UnrankedTensorType::get(getElementTypeOrSelf(value)));
  });
}

FailureOr<Values> ControlFlowImporter::branch(Value condition, Branch whenTrue,
                                              Branch whenFalse) {
  Value truth =
      graph::TruthOp::create(builder, site.loc, builder.getI1Type(), condition);
  SmallVector<Type> types;
  for (int dtype : getAttr(site.node, "Tout").list().type())
    types.push_back(UnrankedTensorType::get(importElementType(
        builder.getContext(), static_cast<format::DataType>(dtype))));
  auto op = scf::IfOp::create(builder, site.loc, types, truth,
                              /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(builder);
  for (auto [region, import] :
       llvm::zip(op->getRegions(), std::array{whenTrue, whenFalse})) {
    builder.setInsertionPointToEnd(&region.front());
    FailureOr<Values> results = import();
    if (failed(results))
      return failure();
    scf::YieldOp::create(builder, site.loc, forgetShapes(*results));
  }
  return Values(op.getResults());
}

FailureOr<Values> ControlFlowImporter::importIf() {
  ValueRange arguments = ValueRange(site.operands).drop_front();
  return branch(
      site.operands[0],
      [&] { return call(getCallee("then_branch"), arguments); },
      [&] { return call(getCallee("else_branch"), arguments); });
}

FailureOr<Values> ControlFlowImporter::importCase(int position) {
  constexpr int kMaxBranches = 256;
  const auto &branches = getAttr(site.node, "branches").list().func();
  if (branches.empty() || branches.size() > kMaxBranches)
    return emitError(site.loc)
           << "dv reads a Case of 1 to " << kMaxBranches << " branches";
  auto take = [&] {
    return call(branches[position].name(),
                ValueRange(site.operands).drop_front());
  };
  // The last branch also takes every index out of range.
  if (position + 1 == branches.size())
    return take();
  Value number = ConstantOp::create(
      builder, site.loc,
      toAttribute(builder.getContext(),
                  rt::Tensor::scalar(rt::DType::I32, position)));
  Value matches = graph::createNode(
      builder, site.loc, "Equal", UnrankedTensorType::get(builder.getI1Type()),
      {site.operands[0], number});
  return branch(matches, take, [&] { return importCase(position + 1); });
}

/// For each value of a loop, whether the body returns it as it came.
static SmallVector<bool> findInvariants(const format::Function &body) {
  llvm::StringMap<StringRef> copies;
  for (const format::Node &node : body.node_def())
    if (node.op() == "Identity" && node.input_size() > 0)
      copies[node.name()] = node.input(0);
  SmallVector<bool> invariant;
  for (auto [input, output] :
       llvm::zip(body.signature().input_arg(), body.signature().output_arg())) {
    auto found = body.ret().find(output.name());
    StringRef source =
        found == body.ret().end() ? "" : StringRef(found->second);
    for (size_t steps = 0; steps < copies.size() && source.contains(':');
         ++steps)
      source = copies.lookup(source.split(':').first);
    invariant.push_back(source == input.name());
  }
  return invariant;
}

FailureOr<Values> ControlFlowImporter::importWhile() {
  const format::Function *body = model.functions.lookup(getCallee("body"));
  SmallVector<bool> invariant =
      body ? findInvariants(*body) : SmallVector<bool>();
  if (invariant.size() != site.operands.size())
    return emitError(
        site.loc,
        "the model is damaged: the loop's body does not match its values");
  auto pickCarried = [&](ValueRange all) {
    Values carried;
    for (auto [value, fixed] : llvm::zip(all, invariant))
      if (!fixed)
        carried.push_back(value);
    return forgetShapes(carried);
  };
  auto addInvariants = [&](ValueRange carried) {
    Values all = site.operands;
    auto next = carried.begin();
    for (auto [value, fixed] : llvm::zip(all, invariant))
      if (!fixed)
        value = *next++;
    return all;
  };

  Values initial = pickCarried(site.operands);
  SmallVector<Type> types(ValueRange(initial).getTypes());
  SmallVector<Location> locs(types.size(), site.loc);
  auto op = scf::WhileOp::create(builder, site.loc, types, initial);
  OpBuilder::InsertionGuard guard(builder);
  ValueRange before =
      builder.createBlock(&op.getBefore(), {}, types, locs)->getArguments();
  FailureOr<Values> condition = call(getCallee("cond"), addInvariants(before));
  if (failed(condition))
    return failure();
  if (condition->size() != 1)
    return emitError(
        site.loc,
        "the model is damaged: the loop's condition is not one tensor");
  scf::ConditionOp::create(builder, site.loc,
                           graph::TruthOp::create(builder, site.loc,
                                                  builder.getI1Type(),
                                                  condition->front()),
                           before);
  ValueRange after =
      builder.createBlock(&op.getAfter(), {}, types, locs)->getArguments();
  FailureOr<Values> next = call(getCallee("body"), addInvariants(after));
  if (failed(next))
    return failure();
  scf::YieldOp::create(builder, site.loc, pickCarried(*next));
  return addInvariants(op.getResults());
}

FlatSymbolRefAttr importer::importOutlined(Model &model, const Site &site,
                                           StringRef name) {
  if (FlatSymbolRefAttr known = model.outlined.lookup(name))
    return known;
  OpBuilder builder(site.loc.getContext());
  auto function =
      func::FuncOp::create(site.loc, name, builder.getFunctionType({}, {}));
  model.symbols.insert(function);
  Block *block = function.addEntryBlock();
  if (const format::Function *source = model.functions.lookup(name))
    for (const format::OpDef::Arg &argument : source->signature().input_arg())
      block->addArgument(UnrankedTensorType::get(importElementType(
                             builder.getContext(), argument.type())),
                         site.loc);
  builder.setInsertionPointToEnd(block);
  // The op that takes the function decides who compiles it.
  Site inner = site;
  inner.place.jitCall = 0;
  FailureOr<Values> results = ControlFlowImporter(model, builder, inner)
                                  .call(name, block->getArguments());
  if (failed(results))
    return nullptr;
  func::ReturnOp::create(builder, site.loc, *results);
  function.setType(builder.getFunctionType(block->getArgumentTypes(),
                                           ValueRange(*results).getTypes()));
  auto symbol = FlatSymbolRefAttr::get(function);
  model.outlined[name] = symbol;
  return symbol;
}

FailureOr<Values> importer::inlineCall(Model &model, OpBuilder &builder,
                                       const Site &site, StringRef name,
                                       ValueRange arguments) {
  return ControlFlowImporter(model, builder, site).call(name, arguments);
}

Handled importer::importControlFlow(Model &model, OpBuilder &builder,
                                    const Site &site) {
  ControlFlowImporter importer(model, builder, site);
  StringRef kind = site.node.op();
  if (model.functions.contains(kind))
    return importer.call(kind, site.operands);
  if (kind == "PartitionedCall" || kind == "StatefulPartitionedCall")
    return importer.importCall(site.operands);
  // It joins requests that come together, and gives each its own rows back.
  if (kind == "BatchFunction" && !model.keepsPipelines)
    return importer.importCall(site.operands);
  if (site.operands.empty())
    return std::nullopt;
  // Its last operand only picks a core.
  if (kind == "TPUPartitionedCall")
    return importer.importCall(ValueRange(site.operands).drop_back());
  kind.consume_front("Stateless");
  kind.consume_front("Xla");
  if (kind == "If")
    return importer.importIf();
  if (kind == "Case")
    return importer.importCase();
  if (kind == "While")
    return importer.importWhile();
  return std::nullopt;
}
