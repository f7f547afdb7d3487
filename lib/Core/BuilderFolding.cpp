// What the builder knows of elements, and the folding that follows from it.

#include "BuilderKeys.h"
#include "dv/Core/Builder.h"
#include "dv/Core/Data.h"

using namespace mlir;
using namespace dv;
using core::ExtentFn;

/// Larger results are not folded, since a fold must be quick and its result may
/// be written into a graph.
static constexpr int64_t kMaxFoldedElements = 1 << 14;
static constexpr int64_t kMaxFoldInputElements = 1 << 20;
/// Integer tensors up to this size are followed element by element.
static constexpr int64_t kMaxTrackedElements = 64;

rt::Tensor CoreBuilder::getConstant(Value value) {
  auto op = value.getDefiningOp<ConstantOp>();
  if (op && !constants.contains(value) &&
      op.getType().getNumElements() <= kMaxFoldInputElements)
    return constants[value] = toTensor(op.getValue());
  return constants.lookup(value);
}

static bool isTrackable(Value value) {
  auto type = cast<RankedTensorType>(value.getType());
  return type.hasStaticShape() &&
         type.getNumElements() <= kMaxTrackedElements &&
         (type.getElementType().isSignlessInteger(1) ||
          type.getElementType().isSignlessInteger(32) ||
          type.getElementType().isSignlessInteger(64));
}

Dims CoreBuilder::getElements(Expr x) {
  Value value = x.getValue();
  if (!x.getElementType().isInteger())
    rt::fail("expected integers");
  if (rt::Tensor known = getConstant(value))
    return llvm::to_vector_of<Dim>(known.toIntegers());
  if (auto pack = value.getDefiningOp<core::PackOp>())
    return llvm::map_to_vector(
        pack.getElements(), [&](Value element) { return Dim(*this, element); });
  if (!x.getType().hasStaticShape() ||
      x.getType().getNumElements() > kMaxFoldedElements)
    rt::fail("the length of a shape or a list of axes depends on the request; "
             "give the inputs static shapes with --input-shape");
  Dims elements;
  for (int64_t i = 0; i < x.getType().getNumElements(); ++i)
    elements.emplace_back(*this, reuse({kExtractKey, value, {}, i}, [&] {
      return core::ExtractOp::create(builder, loc, value, i);
    }));
  return elements;
}

Axes CoreBuilder::getIntegers(Expr x, StringRef what) {
  return llvm::map_to_vector(getElements(x), [&](Dim element) {
    if (element.value)
      rt::fail(what.str(), " must be known when compiling; fix the inputs that "
                           "decide it with --input-shape");
    return element.constant;
  });
}

static std::optional<ExtentFn> toExtentFn(core::ScalarFn fn) {
  switch (fn) {
  case core::ScalarFn::Add: return ExtentFn::Add;
  case core::ScalarFn::Sub: return ExtentFn::Sub;
  case core::ScalarFn::Mul: return ExtentFn::Mul;
  case core::ScalarFn::Min: return ExtentFn::Min;
  case core::ScalarFn::Max: return ExtentFn::Max;
  case core::ScalarFn::Eq: return ExtentFn::Eq;
  case core::ScalarFn::Lt: return ExtentFn::Lt;
  default: return std::nullopt;
  }
}

std::optional<Dim> CoreBuilder::foldElement(core::MapOp op,
                                            ArrayRef<Dim> operands) {
  using enum core::ScalarFn;
  Dim a = operands.front(), b = operands.back();
  // A large constant suggests a hash, which must wrap as tensors do.
  constexpr int64_t kLarge = 1 << 24;
  if (op.getFn() != Cast && (std::max(a.constant, b.constant) > kLarge ||
                             std::min(a.constant, b.constant) < -kLarge))
    return std::nullopt;
  bool isFlag = op.getType().getElementType().isInteger(1);
  switch (op.getFn()) {
  case Cast: return isFlag ? !equal(a, 0) : a;
  case Select: return choose(a, operands[1], b);
  case Neg: return 0 - a;
  case Ne: return !equal(a, b);
  case Le: return a <= b;
  case And: return isFlag ? std::optional(a & b) : std::nullopt;
  case Or: return isFlag ? std::optional(a | b) : std::nullopt;
  case Div:
  case Rem: {
    if (b.constant < 1)
      return std::nullopt;
    Dim negative = a < 0;
    Dim quotient = floorDiv(a + negative * (b - 1), b);
    return op.getFn() == Div ? quotient : a - quotient * b;
  }
  default:
    std::optional<ExtentFn> fn = toExtentFn(op.getFn());
    return fn ? std::optional(Dim::apply(*fn, a, b)) : std::nullopt;
  }
}

SmallVector<Expr> CoreBuilder::foldCall(Operation *op) {
  constexpr int64_t kSmall = 256;
  auto isPlain = [](Type type) {
    auto tensor = cast<RankedTensorType>(type);
    return !isa<BoxType>(tensor.getElementType()) &&
           (!tensor.hasStaticShape() || tensor.getNumElements() <= kSmall);
  };
  if (!llvm::all_of(op->getOperandTypes(), isPlain) ||
      !llvm::all_of(op->getResultTypes(), isPlain))
    return {};
  std::vector<rt::Tensor> results =
      evaluateAll(op, [&](Value x) { return getConstant(x); });
  auto fits = [](const rt::Tensor &result, Type type) {
    rt::TensorType wanted = toRuntimeType(type);
    return result.size() <= kMaxFoldedElements &&
           result.getDType() == wanted.dtype &&
           wanted.admits(result.getShape());
  };
  if (!llvm::equal(results, op->getResultTypes(), fits))
    return {};
  return llvm::map_to_vector(results, [&](const rt::Tensor &result) {
    return constant(toAttribute(builder.getContext(), result));
  });
}

/// Follows shape arithmetic: the elements of an op's result, given that each
/// operand is constant or packed from extents.
std::optional<Dims> CoreBuilder::foldElements(Operation *op) {
  SmallVector<Value> tensors;
  for (Value operand : op->getOperands()) {
    if (operand.getType().isIndex())
      continue;
    if (!isTrackable(operand) ||
        !(operand.getDefiningOp<core::PackOp>() || getConstant(operand)))
      return std::nullopt;
    tensors.push_back(operand);
  }
  if (tensors.empty() || !isTrackable(op->getResult(0)))
    return std::nullopt;
  Dims elements = getElements(wrap(tensors[0]));

  if (auto map = dyn_cast<core::MapOp>(op)) {
    auto operands = llvm::map_to_vector(
        tensors, [&](Value x) { return getElements(wrap(x)); });
    for (size_t i = 0; i < elements.size(); ++i) {
      std::optional<Dim> element = foldElement(
          map,
          llvm::map_to_vector(operands, [&](const Dims &x) { return x[i]; }));
      if (!element)
        return std::nullopt;
      elements[i] = *element;
    }
    return elements;
  }
  if (auto reduce = dyn_cast<core::ReduceOp>(op)) {
    std::optional<ExtentFn> fn = toExtentFn(reduce.getFn());
    if (reduce.getType().getElementType().isInteger(1))
      fn =
          reduce.getFn() == core::ScalarFn::And ? ExtentFn::Min : ExtentFn::Max;
    if (!fn || reduce.getType().getRank() != 0)
      return std::nullopt;
    Dim total = getElements(wrap(reduce.getInitial()))[0];
    for (Dim element : elements)
      total = Dim::apply(*fn, total, element);
    return Dims{total};
  }
  if (isa<core::ReshapeOp>(op))
    return elements;
  // Booleans could not hold the numbers that are moved below.
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  if (type.getElementType().isInteger(1))
    return isa<core::BroadcastOp>(op) && elements.size() == 1
               ? std::optional(Dims(type.getNumElements(), elements[0]))
               : std::nullopt;
  if (!op->hasTrait<core::MovesElements>())
    return std::nullopt;

  // These only move elements, so the evaluator can move their numbers instead.
  Dims pool;
  size_t position = 0;
  rt::Tensor moved = evaluate(op, [&](Value operand) {
    if (isa<core::GatherOp>(op) && position++ == 1)
      return getConstant(operand);
    int64_t first = std::ssize(pool);
    llvm::append_range(pool, getElements(wrap(operand)));
    rt::TensorType own = toRuntimeType(operand.getType());
    return rt::Tensor::fromIntegers(
        own.dtype, own.shape,
        llvm::to_vector(llvm::seq(first, std::ssize(pool))));
  });
  if (!moved)
    return std::nullopt;
  return llvm::map_to_vector(moved.toIntegers(),
                             [&](int64_t i) { return pool[i]; });
}

Expr CoreBuilder::finish(Operation *op) {
  if (onHost)
    op->setAttr(kHostAttr, builder.getUnitAttr());
  Expr result = wrap(op->getResult(0));
  RankedTensorType type = result.getType();
  if (!type.hasStaticShape() || type.getNumElements() > kMaxFoldedElements)
    return result;
  if (rt::Tensor folded =
          evaluate(op, [&](Value x) { return getConstant(x); })) {
    constants[result.getValue()] = folded;
    return result;
  }
  if (std::optional<Dims> elements = foldElements(op)) {
    op->erase();
    return pack(type.getElementType(), type.getShape(), *elements);
  }
  return result;
}
