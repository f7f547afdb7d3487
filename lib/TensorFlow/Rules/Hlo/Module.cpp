// Runs the rules over StableHLO's functions and regions.
//
// Calls and composites are inlined, and branches and loops become `scf`. The
// module may be in another context and has not been verified, so only its
// names, numbers and shapes are read, and each with a check.

#include "Hlo/Module.h"

#include "Hlo/Hlo.h"
#include "dv/Core/Data.h"
#include "dv/Dialect/Vhlo.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace dv;

namespace {

/// An error that already names its op.
struct PlacedError : rt::Error {
  using Error::Error;
};

class HloLowering {
public:
  HloLowering(CoreBuilder &b, SymbolTable &symbols, ModuleOp module,
              function_ref<Value(Value)> lookup = nullptr)
      : b(b), symbols(symbols), lookupOutside(lookup) {
    for (Operation &op : *module.getBody()) {
      auto name = dyn_cast_if_present<StringAttr>(op.getAttr("sym_name"));
      if (name && op.getNumRegions() == 1)
        functions[name] = &op.getRegion(0);
    }
  }

  Results call(StringRef name, ArrayRef<Expr> arguments) {
    Region *body = functions.lookup(name);
    if (!body)
      rt::fail("the module has no function '", name.str(), "'");
    return lowerRegion(*body, arguments);
  }

  Results lower(Operation *op);

private:
  /// A tensor is one value, a tuple its leaves, and a token none.
  using Leaves = Results;

  SmallVector<TensorType> flattenTypes(TypeRange types) const;
  Leaves get(ValueRange originals) const;
  void bind(ValueRange originals, ArrayRef<Expr> leaves);
  Results lowerRegion(Region &region, ArrayRef<Expr> arguments);
  HloOp describe(Operation *op);
  Results dispatch(Operation *op, const HloOp &view);
  Expr lowerConstant(const HloOp &view) const;
  Results lowerBranches(Operation *op, Dim index, const HloOp &view,
                        unsigned first = 0);
  Results lowerLoop(Operation *op, const HloOp &view);

  CoreBuilder &b;
  SymbolTable &symbols;
  function_ref<Value(Value)> lookupOutside;
  llvm::StringMap<Region *> functions;
  DenseMap<Value, Leaves> values;
  /// Whether the ops' scalars stand for whole tensors, as in a computation.
  bool isElementwise = false;
  int depth = 0;
  int64_t opCount = 0;
};

} // namespace

SmallVector<TensorType> HloLowering::flattenTypes(TypeRange types) const {
  SmallVector<TensorType> leaves;
  for (Type type : types) {
    if (auto tuple = dyn_cast<TupleType>(type))
      leaves.append(flattenTypes(tuple.getTypes()));
    else if (RankedTensorType own = vhlo::copyType(type, b.loc.getContext()))
      leaves.push_back(own);
    else if (!vhlo::isToken(type))
      rt::fail("dv has no values of the type ", llvm::to_string(type));
  }
  return leaves;
}

HloLowering::Leaves HloLowering::get(ValueRange originals) const {
  Leaves leaves;
  for (Value original : originals) {
    if (auto found = values.find(original); found != values.end())
      leaves.append(found->second);
    else if (Value outside = lookupOutside ? lookupOutside(original) : nullptr)
      leaves.push_back(b.wrap(outside));
    else
      rt::fail("the module is damaged: a value is used before it is made");
  }
  return leaves;
}

/// The declared types may know extents that the rules do not.
void HloLowering::bind(ValueRange originals, ArrayRef<Expr> leaves) {
  if (size_t count = flattenTypes(originals.getTypes()).size();
      count != leaves.size())
    rt::fail("there are ", leaves.size(), " values where ", count,
             " are declared");
  for (Value original : originals) {
    Leaves own;
    for (TensorType type : flattenTypes(original.getType())) {
      Expr x = leaves.consume_front();
      if (x.getElementType() != type.getElementType())
        rt::fail("a value is ", llvm::to_string(x.getType()), " where ",
                 llvm::to_string(type), " is declared");
      Dims shape = x.dims();
      if (!isElementwise) {
        x.expectRank(type.getRank(), "a value");
        for (auto [dim, extent] : llvm::zip(shape, type.getShape()))
          if (ShapedType::isStatic(extent))
            dim = b.unify(dim, extent, "an extent and its declaration");
      }
      own.push_back(std::ranges::equal(shape, x.dims(), &Dim::is)
                        ? x
                        : reshape(x, shape));
    }
    values[original] = own;
  }
}

Results HloLowering::lowerRegion(Region &region, ArrayRef<Expr> arguments) {
  constexpr int kMaxDepth = 100;
  llvm::SaveAndRestore nested(depth, depth + 1);
  if (depth > kMaxDepth)
    rt::fail("a function calls itself, or calls nest over ", kMaxDepth,
             " deep");
  if (!region.hasOneBlock() || region.front().empty() ||
      vhlo::getOpName(&region.front().back()) != "return")
    rt::fail("the module is damaged: a region is not one block that returns");
  Block &block = region.front();
  bind(block.getArguments(), arguments);
  for (Operation &op : llvm::drop_end(block))
    lower(&op);
  return get(block.back().getOperands());
}

HloOp HloLowering::describe(Operation *op) {
  HloOp view{b,
             symbols,
             vhlo::getOpName(op),
             get(op->getOperands()),
             vhlo::flattenAttributes(op),
             flattenTypes(op->getResultTypes())};
  // A custom call or a composite has its own attributes in one of these.
  for (StringRef name : {"backend_config", "composite_attributes",
                         "mhlo.attributes", "mhlo.backend_config"})
    if (auto entries =
            dyn_cast_if_present<DictionaryAttr>(view.attributes.get(name)))
      for (NamedAttribute entry : entries)
        view.attributes.set(entry.getName(), entry.getValue());
  // These last operands only repeat the results' shapes.
  view.inputs.pop_back_n(std::min(
      view.getInts("indices_of_shape_operands").size(), view.inputs.size()));
  for (Region &region : op->getRegions())
    view.computations.push_back([this, &region](ArrayRef<Expr> arguments) {
      llvm::SaveAndRestore mode(isElementwise, true);
      return lowerRegion(region, arguments);
    });
  auto called = dyn_cast_if_present<ArrayAttr>(
      view.attributes.get("called_computations"));
  for (Attribute callee : called ? called.getValue() : ArrayRef<Attribute>()) {
    auto symbol = dyn_cast<FlatSymbolRefAttr>(callee);
    auto name = symbol ? symbol.getAttr() : dyn_cast<StringAttr>(callee);
    view.computations.push_back([this, name](ArrayRef<Expr> arguments) {
      llvm::SaveAndRestore mode(isElementwise, true);
      return call(name ? name.strref() : "", arguments);
    });
  }
  return view;
}

Expr HloLowering::lowerConstant(const HloOp &view) const {
  auto value = dyn_cast_if_present<DenseIntOrFPElementsAttr>(
      view.attributes.get("value"));
  RankedTensorType type =
      value ? vhlo::copyType(value.getType(), b.loc.getContext()) : nullptr;
  if (!type)
    rt::fail("its value must be dense numbers");
  rt::TensorType own = toRuntimeType(type);
  // One element that stands for all stays one.
  rt::Shape shape = value.isSplat() ? rt::Shape() : own.shape;
  rt::Tensor tensor =
      rt::Tensor::borrow(own.dtype, shape, value.getRawData().data());
  if (own.dtype == rt::DType::Bool) {
    tensor = rt::Tensor::allocate(own.dtype, shape);
    std::copy_n(value.value_begin<bool>(), tensor.size(),
                tensor.values<uint8_t>().begin());
  }
  return filled(b.constant(toAttribute(b.loc.getContext(), tensor)),
                llvm::to_vector_of<Dim>(own.shape));
}

/// The last region also takes every index that is out of range. A constant
/// index leaves the others out, which may be for another platform.
Results HloLowering::lowerBranches(Operation *op, Dim index, const HloOp &view,
                                   unsigned first) {
  if (op->getNumRegions() == 0)
    rt::fail("it has no branch");
  if (first + 1 == op->getNumRegions() || index.is(first))
    return lowerRegion(op->getRegion(first), {});
  if (index.getConstant())
    return lowerBranches(op, index, view, first + 1);
  OpBuilder &builder = b.getOpBuilder();
  SmallVector<Type> types(view.resultTypes.begin(), view.resultTypes.end());
  auto branch = scf::IfOp::create(builder, b.loc, types,
                                  toCondition(b, equal(index, first)),
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  for (Block *block : {branch.thenBlock(), branch.elseBlock()}) {
    builder.setInsertionPointToEnd(block);
    bind(op->getResults(), block == branch.thenBlock()
                               ? lowerRegion(op->getRegion(first), {})
                               : lowerBranches(op, index, view, first + 1));
    SmallVector<Value> yields;
    for (auto [x, type] : llvm::zip(get(op->getResults()), types))
      yields.push_back(b.conform(x, cast<RankedTensorType>(type)).getValue());
    scf::YieldOp::create(builder, b.loc, yields);
  }
  builder.setInsertionPointAfter(branch);
  return {llvm::map_to_vector(branch.getResults(),
                              [&](Value x) { return b.wrap(x); })};
}

/// JAX passes weights and extents around a loop unchanged. They are left
/// outside, where they stay constants.
Results HloLowering::lowerLoop(Operation *op, const HloOp &view) {
  if (op->getNumRegions() != 2 || !op->getRegion(1).hasOneBlock() ||
      op->getRegion(1).front().empty())
    rt::fail("it needs a condition and a body");
  Block &body = op->getRegion(1).front();
  SmallVector<bool> varies;
  for (auto [argument, next] :
       llvm::zip(body.getArguments(), body.back().getOperands()))
    varies.append(flattenTypes(argument.getType()).size(), argument != next);
  if (!llvm::is_contained(varies, true))
    varies.assign(varies.size(), true);
  auto takeCarried = [&](ArrayRef<Expr> all) {
    if (all.empty() || all.size() != varies.size())
      rt::fail("its body does not match its values");
    Results carried;
    for (auto [x, isCarried] : llvm::zip(all, varies))
      if (isCarried)
        carried.push_back(x);
    return carried;
  };
  auto addFixed = [&](ArrayRef<Expr> carried) {
    Results all = view.inputs;
    for (auto [x, isCarried] : llvm::zip(all, varies))
      if (isCarried)
        x = carried.consume_front();
    return all;
  };
  auto goesOn = [&](ArrayRef<Expr> carried) {
    Results flags = lowerRegion(op->getRegion(0), addFixed(carried));
    if (flags.size() != 1)
      rt::fail("its condition is not one value");
    return flags[0];
  };
  return addFixed(
      emitLoop(takeCarried(view.inputs), goesOn, [&](ArrayRef<Expr> carried) {
        return takeCarried(lowerRegion(op->getRegion(1), addFixed(carried)));
      }));
}

Results HloLowering::dispatch(Operation *op, const HloOp &view) {
  StringRef name = view.name;
  if (name == "constant")
    return lowerConstant(view);
  if (name == "call")
    return call(view.getString("callee"), view.inputs);
  if (name == "composite")
    return call(view.getString("decomposition"), view.inputs);
  if (name == "tuple" || name == "after_all" || name == "create_token")
    return view.inputs;
  if (name == "get_tuple_element") {
    auto tuple = op->getNumOperands() == 1
                     ? dyn_cast<TupleType>(op->getOperand(0).getType())
                     : nullptr;
    auto index = static_cast<size_t>(view.getInt("index"));
    if (!tuple || index >= tuple.size())
      rt::fail("there is no such element");
    return view.getInputs(
        flattenTypes(tuple.getTypes().take_front(index)).size(),
        view.resultTypes.size());
  }
  if (isElementwise && (name == "reshape" || name == "broadcast_in_dim") &&
      llvm::all_of(view.resultTypes,
                   [](TensorType type) { return type.getRank() == 0; }))
    return view[0];
  if (isElementwise && !isElementwiseHlo(name))
    rt::fail("a region that combines scalars may have only elementwise ops");
  if (name == "if" || name == "case")
    return lowerBranches(op, name == "if" ? !toDim(view[0]) : toDim(view[0]),
                         view);
  if (name == "while")
    return lowerLoop(op, view);
  if (const HloRule *rule = findHloRule(name))
    return (*rule)(view);
  rt::fail(name.starts_with("@")
               ? "dv does not have this custom call; export the model for a "
                 "CPU, or use 'dv convert'"
               : "dv does not have this op; use 'dv convert'");
}

/// Counters and shapes cost less on the host than their trips to a device.
static bool isControlArithmetic(const HloOp &view) {
  constexpr int64_t kMostElements = 8;
  auto isSmall = [](TensorType type) {
    return type.getElementType().isInteger() && type.hasStaticShape() &&
           type.getNumElements() <= kMostElements;
  };
  return !view.inputs.empty() && llvm::all_of(view.resultTypes, isSmall) &&
         llvm::all_of(view.inputs,
                      [&](Expr x) { return isSmall(x.getType()); });
}

Results HloLowering::lower(Operation *op) {
  // Inlining can multiply a small module without bound.
  constexpr int64_t kMaxOps = 2'000'000;
  if (++opCount > kMaxOps)
    rt::fail("with its calls inlined the module has over ", kMaxOps, " ops");
  std::string name = vhlo::getOpName(op).str();
  auto named = dyn_cast<NameLoc>(op->getLoc());
  llvm::SaveAndRestore loc(b.loc);
  if (named && op->getContext() != b.loc.getContext())
    b.loc = NameLoc::get(
        StringAttr::get(b.loc.getContext(), named.getName().strref()));
  try {
    HloOp view = describe(op);
    // CHLO's functions have kernels that beat their decompositions.
    if (name == "custom_call")
      name = "@" + view.getString("call_target_name").str();
    else if (StringRef own = view.getString("name"); name == "composite" &&
                                                     own.starts_with("chlo.") &&
                                                     findHloRule(own))
      name = own;
    view.name = name;
    llvm::SaveAndRestore host(
        b.onHost, b.onHost || (op->getNumRegions() == 0 && name != "call" &&
                               isControlArithmetic(view)));
    bind(op->getResults(), dispatch(op, view));
    return get(op->getResults());
  } catch (const PlacedError &) {
    throw;
  } catch (const rt::Error &error) {
    std::string place = named ? " at '" + named.getName().str() + "'" : "";
    throw PlacedError(rt::join(name, place, ": ", error.what()));
  }
}

Results dv::lowerHloModule(CoreBuilder &b, SymbolTable &symbols,
                           ModuleOp module, ArrayRef<Expr> arguments) {
  for (StringRef name : {"mhlo.num_replicas", "mhlo.num_partitions"})
    if (auto count = module->getAttrOfType<IntegerAttr>(name);
        count && count.getValue().ugt(1))
      rt::fail("the module is for several devices; export it for one");
  return HloLowering(b, symbols, module).call("main", arguments);
}

Results dv::lowerHloOp(CoreBuilder &b, SymbolTable &symbols, Operation *op,
                       function_ref<Value(Value)> lookup) {
  if (!llvm::all_of(op->getResultTypes(), llvm::IsaPred<RankedTensorType>))
    rt::fail(
        "among other dialects, StableHLO's results must be ranked tensors");
  return HloLowering(b, symbols, op->getParentOfType<ModuleOp>(), lookup)
      .lower(op);
}
