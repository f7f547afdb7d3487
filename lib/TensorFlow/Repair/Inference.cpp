// Constants and shapes of `graph` ops, for --dv-fold-captures and
// --dv-refine-shapes.
//
// An op's rule is the only description of it. So a function is lowered on the
// side, and what the lowering learned is written back:
//
//   %s = "Shape"(%x : tensor<?x3xf32>)   is refined to   tensor<2xi32>
//   %n = "StridedSlice"(%s, [1], ...)    is folded to    dense<3>

#include "dv/Dialect/Inference.h"
#include "Support.h"
#include "dv/Core/Data.h"
#include "dv/Core/Guard.h"
#include "dv/Dialect/Plan.h"
#include "dv/TensorFlow/Rules/Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

/// Whether `exact` says all that `loose` does about a shape.
static bool refines(Type exact, Type loose) {
  return isa<UnrankedTensorType>(loose) ||
         tensor::preservesStaticInformation(loose, exact);
}

/// What a graph can say of a lowered value. Boxes exist only in `core`.
static Type unbox(Type lowered, Type declared) {
  auto tensor = dyn_cast<TensorType>(lowered);
  return tensor ? tensor.clone(cast<TensorType>(declared).getElementType())
                : lowered;
}

/// The uses of `value` by ops that insist on its exact type.
static SmallVector<OpOperand *> findStrictUses(Value value) {
  SmallVector<OpOperand *> uses;
  for (OpOperand &use : value.getUses())
    if (!isa<graph::NodeOp, graph::TruthOp, AccessOpInterface>(use.getOwner()))
      uses.push_back(&use);
  return uses;
}

/// Gives the users of `old` a value that may have a more exact type.
static void refineUses(Value old, Value value, Type type) {
  Type expected = old.getType();
  SmallVector<OpOperand *> strict = findStrictUses(old);
  value.setType(type);
  if (old != value)
    old.replaceAllUsesWith(value);
  for (OpOperand *use : strict) {
    OpBuilder builder(use->getOwner());
    auto cast = dyn_cast<tensor::CastOp>(use->getOwner());
    if (!cast || !tensor::CastOp::areCastCompatible(type, cast.getType()))
      use->set(graph::castTo(builder, value, expected));
  }
}

static Value skipWidening(Value value) {
  while (auto cast = value.getDefiningOp<tensor::CastOp>()) {
    if (!refines(cast.getSource().getType(), cast.getType()))
      break;
    value = cast.getSource();
  }
  return value;
}

/// Visits the ops of `block` that can run, and were therefore lowered.
static void walkLowered(Block &block, const Lowering &lowering,
                        function_ref<void(Operation *)> visit) {
  for (Operation &op : block) {
    auto branch = dyn_cast<scf::IfOp>(op);
    std::optional<bool> truth =
        branch ? lowering.getTruth(branch.getCondition()) : std::nullopt;
    for (Region &region : op.getRegions()) {
      bool isThen = region.getRegionNumber() == 0;
      bool canRun = !truth || *truth == isThen;
      if (isa<scf::IfOp, scf::WhileOp>(op) && !region.empty() && canRun)
        walkLowered(region.front(), lowering, visit);
    }
    visit(&op);
  }
}

namespace {

/// A result that equals an operand of its op, or else a constant.
struct Equality {
  OpResult result;
  OpOperand *operand = nullptr;
  rt::Tensor constant;
};

} // namespace

static std::optional<Equality> findEquality(OpResult result,
                                            Lowering &lowering) {
  Operation *op = result.getOwner();
  Value lowered = lowering.lookup(result);
  if (!lowered || !isMemoryEffectFree(op) || !lowering.isUnchecked(op))
    return std::nullopt;
  // A quantised tensor is lowered to the integers that hold it, and the graph
  // must keep the two apart.
  Type element = getElementTypeOrSelf(result);
  for (OpOperand &operand : op->getOpOperands())
    if (lowering.lookup(operand.get()) == lowered &&
        getElementTypeOrSelf(operand.get()) == element)
      return Equality{result, &operand};
  if (isa<ForeignType>(element))
    return std::nullopt;
  if (rt::Tensor constant = lowering.getConstant(result))
    return Equality{result, nullptr, constant};
  return std::nullopt;
}

static void foldFunction(func::FuncOp function, SymbolTable &symbols) {
  Lowering lowering(function, symbols, Lowering::Mode::Lenient);
  // Deciding comes first, because the lowering knows only the original values.
  SmallVector<Equality> equalities;
  SmallVector<std::pair<scf::IfOp, bool>> branches;
  walkLowered(function.front(), lowering, [&](Operation *op) {
    if (auto branch = dyn_cast<scf::IfOp>(op))
      if (std::optional<bool> truth = lowering.getTruth(branch.getCondition()))
        branches.emplace_back(branch, *truth);
    if (isa<graph::NodeOp, tensor::CastOp>(op))
      for (OpResult result : op->getResults())
        if (std::optional<Equality> equality = findEquality(result, lowering))
          equalities.push_back(*equality);
  });
  for (const auto &[result, operand, constant] : equalities) {
    OpBuilder builder(result.getOwner());
    Value value;
    if (operand)
      value = operand->get();
    else
      value = ConstantOp::create(builder, result.getLoc(),
                                 toAttribute(builder.getContext(), constant));
    refineUses(result, value, value.getType());
  }
  for (auto [branch, truth] : branches) {
    OpBuilder builder(branch);
    branch.getConditionMutable().assign(arith::ConstantOp::create(
        builder, branch.getLoc(), builder.getBoolAttr(truth)));
  }
}

static void refineResults(func::FuncOp function, MutableArrayRef<Type> types) {
  Operation *exit = &function.front().back();
  OpBuilder builder(exit);
  for (auto [operand, type] : llvm::zip(exit->getOpOperands(), types)) {
    if (isa<TensorType>(type) && refines(type, operand.get().getType()))
      operand.set(graph::castTo(builder, skipWidening(operand.get()), type));
    type = operand.get().getType();
    if (isa<RankedTensorType>(type))
      function.removeResultAttr(
          operand.getOperandNumber(),
          StringAttr::get(type.getContext(), kDeclaredTypeAttr));
  }
  function.setType(builder.getFunctionType(function.getArgumentTypes(), types));
}

/// Lets the users of a cast that adds nothing take its operand.
static void removeWidening(tensor::CastOp cast) {
  Value source = cast.getSource();
  if (refines(source.getType(), cast.getType()))
    refineUses(cast, source, source.getType());
  if (cast.use_empty())
    cast.erase();
}

static void refineFunction(func::FuncOp function, SymbolTable &symbols,
                           bool isCalled) {
  SmallVector<std::pair<Value, Type>> refined;
  SmallVector<Type> resultTypes;
  {
    Lowering lowering(function, symbols, Lowering::Mode::Lenient);
    for (Value result : function.front().back().getOperands())
      resultTypes.push_back(
          unbox(lowering.lookup(result).getType(), result.getType()));
    walkLowered(function.front(), lowering, [&](Operation *op) {
      if (!isa<graph::NodeOp>(op))
        return;
      for (Value result : op->getResults()) {
        Value lowered = lowering.lookup(result);
        Type type = lowered ? unbox(lowered.getType(), result.getType())
                            : result.getType();
        if (type != result.getType() && refines(type, result.getType()))
          refined.emplace_back(result, type);
      }
    });
  }
  for (auto [result, type] : refined)
    refineUses(result, result, type);
  if (!isCalled)
    refineResults(function, resultTypes);
  SmallVector<tensor::CastOp> casts;
  function.walk([&](tensor::CastOp cast) { casts.push_back(cast); });
  llvm::for_each(casts, removeWidening);
}

namespace {

/// These hooks cannot fail. After an error a function is only less refined.
struct GraphInference final : InferenceInterface {
  using InferenceInterface::InferenceInterface;

  void foldConstants(ModuleOp module) const override {
    SymbolTable symbols(module);
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      if (function.getBody().hasOneBlock())
        (void)guard(function.getLoc(),
                    [&] { foldFunction(function, symbols); });
  }

  void refineShapes(ModuleOp module) const override {
    SymbolTable symbols(module);
    DenseSet<StringRef> called;
    module.walk([&](func::CallOp call) { called.insert(call.getCallee()); });
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      if (function.getBody().hasOneBlock())
        (void)guard(function.getLoc(), [&] {
          refineFunction(function, symbols,
                         called.contains(function.getName()));
        });
  }
};

} // namespace

void dv::registerGraphInference(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, graph::GraphDialect *graph) {
    // The rules emit these.
    context->loadDialect<DVDialect, core::CoreDialect, plan::PlanDialect,
                         arith::ArithDialect, scf::SCFDialect,
                         tensor::TensorDialect>();
    graph->addInterfaces<GraphInference>();
  });
}
