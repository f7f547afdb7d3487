// Runs the rules over a whole function. With a batch of unknown size,
//
//   %y = graph.op "Relu"(%x) : (tensor<?x4xf32>) -> tensor<*xf32>
//
// becomes
//
//   %n = core.dim %x[0]
//   %zeros = core.broadcast %zero extents(%n) : -> tensor<?x4xf32>
//   %y = core.map max %x, %zeros extents(%n)  : -> tensor<?x4xf32>
//
// The types of the new ops are the inferred shapes.

#include "dv/TensorFlow/Rules/Lowering.h"

#include "Families/Rules.h"
#include "Hlo/Module.h"
#include "Holders.h"
#include "OpenRanks.h"
#include "dv/Core/Data.h"
#include "dv/Dialect/Evidence.h"
#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Origin.h"
#include "dv/Dialect/Vhlo.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace dv;

using Values = SmallVector<Value>;

Block *Lowering::addBlock(Region &region, TypeRange types, Location loc) {
  return builder.createBlock(&region, {}, types,
                             SmallVector<Location>(types.size(), loc));
}

Lowering::Lowering(func::FuncOp function, SymbolTable &symbols, Mode mode)
    : symbols(symbols), mode(mode), builder(function.getContext()),
      core(builder) {
  Block *entry = addBlock(body, getHolderTypes(function.getArgumentTypes()),
                          function.getLoc());
  Values results = lowerBlock(function.front(), entry->getArguments());
  func::ReturnOp::create(builder, function.front().back().getLoc(), results);
  if (refusal)
    emitError(refusal->loc, refusal->message);
}

bool Lowering::isSupported(Operation *op) {
  if (auto node = dyn_cast<graph::NodeOp>(op))
    return findRule(node.getKind());
  // Its rule says what is wrong with it.
  if (vhlo::isStableHlo(op))
    return true;
  if (auto access = dyn_cast<AccessOpInterface>(op))
    return !access.getComponentAttr() && !hasEvidence(op);
  return isa<ConstantOp, HandleOp, graph::TruthOp, tensor::CastOp, scf::IfOp,
             scf::WhileOp, scf::YieldOp, scf::ConditionOp, func::ReturnOp>(op);
}

Region &Lowering::takeBody() {
  // Inner loops come later in the list, and must go before their parents.
  for (Operation *trial : llvm::reverse(trials))
    trial->erase();
  trials.clear();
  return body;
}

rt::Tensor Lowering::getConstant(Value original) {
  try {
    return core.getConstant(lookup(original));
  } catch (const rt::Error &) {
    return {};
  }
}

std::optional<bool> Lowering::getTruth(Value condition) const {
  Value lowered = lookup(condition);
  std::optional<int64_t> known =
      lowered ? getConstantIntValue(lowered) : std::nullopt;
  return known ? std::optional(*known != 0) : std::nullopt;
}

Values Lowering::lookupAll(ValueRange originals) const {
  return llvm::map_to_vector(originals,
                             [&](Value value) { return lookup(value); });
}

Value Lowering::makeUnknown(Type type) {
  return UnrealizedConversionCastOp::create(builder, core.loc,
                                            getHolderType(type), ValueRange())
      .getResult(0);
}

Values Lowering::lowerBlock(Block &block, ValueRange arguments) {
  values.map(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator()) {
    core.loc = op.getLoc();
    core.onHost = op.hasAttr(kHostAttr);
    int64_t checksBefore = core.checkCount;
    unchecked.erase(&op);
    std::optional<Values> results;
    try {
      OpBuilder::InsertionGuard guard(builder);
      if (!refusal && isSupported(&op))
        results = lowerOp(&op);
    } catch (const std::exception &error) {
      if (mode == Mode::Strict && !refusal) {
        auto node = dyn_cast<graph::NodeOp>(op);
        StringRef kind = node ? node.getKind() : op.getName().getStringRef();
        refusal = {op.getLoc(),
                   rt::join("cannot compile ", kind.str(), ": ", error.what())};
      }
    }
    if (results && checksBefore == core.checkCount)
      unchecked.insert(&op);
    for (OpResult result : op.getResults())
      values.map(result, results ? (*results)[result.getResultNumber()]
                                 : makeUnknown(result.getType()));
  }
  return lookupAll(block.back().getOperands());
}

/// The node's options, with one more if it means what it does in XLA.
static DictionaryAttr getOptions(graph::NodeOp node) {
  if (!node->hasAttr(kJitCompileAttr))
    return node.getOptions();
  NamedAttrList options(node.getOptions());
  options.set(kUnderXlaOption, BoolAttr::get(node.getContext(), true));
  return options.getDictionary(node.getContext());
}

/// A serialized tensor names its type, which a holder would get wrong.
static void checkSerializedTypes(graph::NodeOp node) {
  StringRef kind = node.getKind();
  if (!kind.contains_insensitive("serialize") && kind != "ParseTensor")
    return;
  for (TypeRange types :
       {TypeRange(node.getOperandTypes()), TypeRange(node.getResultTypes())})
    if (!llvm::equal(types, getHolderTypes(types)))
      rt::fail(
          "a quantised tensor cannot be serialized; bitcast it to integers");
}

Values Lowering::lowerOp(Operation *op) {
  Values operands = lookupAll(op->getOperands());
  if (auto node = dyn_cast<graph::NodeOp>(op)) {
    checkSerializedTypes(node);
    DictionaryAttr options = getOptions(node);
    if (mode == Mode::Strict)
      options = addExpectedRank(node, options);
    return applyRule(node.getKind(), operands, options,
                     getHolderTypes(node.getResultTypes()));
  }
  if (vhlo::isStableHlo(op))
    return llvm::map_to_vector(
        lowerHloOp(core, symbols, op, [&](Value x) { return lookup(x); }),
        [](Expr x) { return x.getValue(); });
  if (auto cast = dyn_cast<tensor::CastOp>(op))
    return lowerCast(operands[0], cast.getType());
  if (auto handle = dyn_cast<HandleOp>(op))
    checkAssetUses(handle);
  if (auto read = dyn_cast<ReadOp>(op))
    return {ReadOp::create(builder, core.loc,
                           symbols.lookup<VariableOp>(read.getVariable()))};
  if (auto write = dyn_cast<AccessOpInterface>(op))
    return lowerWrite(write);
  if (isa<graph::TruthOp>(op))
    return lowerTruth(op);
  if (isa<scf::IfOp>(op))
    return lowerIf(op);
  if (isa<scf::WhileOp>(op))
    return lowerWhile(op);
  return builder.clone(*op)->getResults();
}

/// A cast can only add to what is known.
Values Lowering::lowerCast(Value value, TensorType type) {
  if (!type.hasRank())
    return {value};
  Expr x = core.wrap(value).expectRank(type.getRank(), "the value");
  Axes shape(type.getShape());
  for (auto [extent, known] : llvm::zip(shape, x.getType().getShape()))
    if (ShapedType::isDynamic(extent))
      extent = known;
  return {core.conform(x, x.getType().clone(shape)).getValue()};
}

void Lowering::checkAssetUses(HandleOp handle) const {
  if (mode == Mode::Lenient || !symbols.lookup<AssetOp>(handle.getResource()))
    return;
  for (Operation *user : handle->getUsers())
    if (auto node = dyn_cast<graph::NodeOp>(user);
        !node || !findRule(node.getKind())->readsAssets)
      rt::fail("a compiled model holds this asset's bytes but has no path for "
               "it, which ",
               describe(user->getLoc()), " wants; use 'dv convert'");
}

/// TensorFlow's kernels read most integer attributes as int32. With that bound,
/// rules and host ops can do their arithmetic in int64.
static void checkIntegerRanges(DictionaryAttr options) {
  for (NamedAttribute option : options) {
    if (llvm::is_contained({"first_n", "hash_key", "key", "num_buckets",
                            "offset", "seed", "seed2", "select_cols",
                            "vocab_size"},
                           option.getName().strref()))
      continue;
    Attribute value = option.getValue();
    auto list = dyn_cast<ArrayAttr>(value);
    for (Attribute item : list ? list.getValue() : ArrayRef(value))
      if (auto integer = dyn_cast<IntegerAttr>(item);
          integer && !integer.getValue().isSignedIntN(32))
        rt::fail("the attribute '", option.getName().str(),
                 "' is out of range for an int32");
  }
}

Values Lowering::applyRule(StringRef kind, ValueRange inputs,
                           DictionaryAttr options, TypeRange resultTypes) {
  // Identity passes any tensor on, ranked or not.
  if (kind == "Identity" && inputs.size() == 1 && resultTypes.size() == 1 &&
      areCompatible(inputs[0].getType(), resultTypes[0]))
    return inputs;
  checkIntegerRanges(options);
  auto operands = llvm::map_to_vector(
      inputs, [&](Value value) { return core.wrap(value); });
  Results results = findRule(kind)->emit(
      {core, kind, operands, options, resultTypes, symbols});
  if (results.size() != resultTypes.size())
    rt::fail("it gives ", results.size(), " results, not ", resultTypes.size());
  Values lowered;
  for (auto [result, declared] : llvm::zip(results, resultTypes)) {
    // A box stands for a variant, or for a TensorArray's handle or flow.
    if (!areCompatible(result.getType(), declared) &&
        !isa<BoxType>(result.getElementType()))
      rt::fail(
          llvm::formatv("it gives {0}, not {1}", result.getType(), declared)
              .str());
    lowered.push_back(result.getValue());
  }
  return lowered;
}

Values Lowering::lowerTruth(Operation *op) {
  Type i1 = builder.getI1Type();
  Value flag = applyRule("ToBool", lookup(op->getOperand(0)),
                         builder.getDictionaryAttr({}),
                         RankedTensorType::get({}, i1))[0];
  Dim truth = core.getElements(core.wrap(flag))[0];
  return {builder.createOrFold<arith::IndexCastOp>(core.loc, i1,
                                                   core.materialize(truth))};
}

/// Nothing for a scatter that replaces rows.
static std::optional<core::ScalarFn> getCombiner(ScatterKind kind) {
  switch (kind) {
  case ScatterKind::Update: return std::nullopt;
  case ScatterKind::Add: return core::ScalarFn::Add;
  case ScatterKind::Sub: return core::ScalarFn::Sub;
  case ScatterKind::Mul: return core::ScalarFn::Mul;
  case ScatterKind::Div: return core::ScalarFn::Div;
  case ScatterKind::Min: return core::ScalarFn::Min;
  case ScatterKind::Max: return core::ScalarFn::Max;
  }
  llvm_unreachable("unknown scatter");
}

Values Lowering::lowerWrite(AccessOpInterface write) {
  auto variable = symbols.lookup<VariableOp>(write.getVariableAttr().getAttr());
  auto type = dyn_cast<RankedTensorType>(variable.getType());
  if (!type)
    rt::fail("the variable '", variable.getSymName().str(),
             "' has no rank; save it with a shape such as [None]");
  Values operands = lookupAll(write->getOperands());
  Expr value = core.wrap(operands[0]);
  Expr old = isa<AssignOp>(write)
                 ? Expr()
                 : core.wrap(ReadOp::create(builder, core.loc, variable));
  if (auto scatter = dyn_cast<ScatterOp>(*write)) {
    Expr indices = core.wrap(operands[1]);
    auto fn = getCombiner(scatter.getKind());
    value = write->hasAttr(kJitCompileAttr)
                ? scatterWithin(old, indices, value, fn)
                : core.scatter(old, indices, value, fn);
  } else if (auto slice = dyn_cast<AssignSliceOp>(*write)) {
    value = core.wrap(applyRule(
        "TensorStridedSliceUpdate",
        {old.getValue(), operands[1], operands[2], operands[3], operands[0]},
        slice.getMasks(), type)[0]);
  } else if (!isa<AssignOp>(write)) {
    value = core.reshape(value, core.unify(old.dims(), value.dims(),
                                           "the variable and the update"));
    value = isa<AssignAddOp>(write) ? old + value : old - value;
  }
  AssignOp::create(builder, core.loc, variable,
                   core.conform(value, type).getValue());
  return {};
}
