// The verifiers of `core`'s tensor ops. They check types, ranks and static
// extents. What holds of dynamic extents is for an earlier `core.require`.

#include "dv/Dialect/Core.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::core;

namespace {

/// Checks rules in turn, and reports only the first that an op breaks.
class Rules {
public:
  explicit Rules(Operation *op) : op(op), result(op->getResult(0)) {}

  operator LogicalResult() const { return success(holds); }
  /// A rule whose test needs the earlier ones to hold must ask first.
  bool isBroken() const { return !holds; }

  Rules &expect(bool condition, const Twine &rule) {
    if (holds && !condition) {
      op->emitOpError(rule);
      holds = false;
    }
    return *this;
  }

  Rules &keepElements(ValueRange inputs) {
    return expect(llvm::all_of(inputs,
                               [&](Value input) {
                                 return getElementTypeOrSelf(input) ==
                                        getElementTypeOrSelf(result);
                               }),
                  "needs operands of the result's element type");
  }

  Rules &keepRank(ValueRange inputs) {
    return expect(llvm::all_of(inputs,
                               [&](Value input) {
                                 return getShape(input).size() ==
                                        getShape(result).size();
                               }),
                  "needs operands of the result's rank");
  }

  Rules &keepType(ValueRange inputs) {
    return keepRank(inputs).keepElements(inputs);
  }

  Rules &accumulate(ValueRange inputs) {
    Type accumulator = getElementTypeOrSelf(result);
    for (Value input : inputs) {
      Type type = getElementTypeOrSelf(input);
      expect(widensExactly(type, accumulator) ||
                 (type.isSignlessInteger(8) && accumulator.isF32()),
             "needs a result type that holds every value of its operands");
    }
    return apply(ScalarFn::Mul, result).keepRank(inputs);
  }

  Rules &apply(ScalarFn fn, Value operand) {
    return expect(isDefinedOn(fn, getElementTypeOrSelf(operand)),
                  "cannot apply '" + stringifyEnum(fn) + "' to its elements");
  }

  Rules &takeScalar(Value value) {
    return expect(getShape(value).empty(), "needs a scalar")
        .keepElements(value);
  }

  Rules &takeIndices(Value indices) {
    Type type = getElementTypeOrSelf(indices);
    return expect(type.isInteger() && !type.isInteger(1),
                  "needs indices that are integers");
  }

  /// A reduction may take its elements in any order.
  Rules &combine(ScalarFn fn, Value initial) {
    using enum ScalarFn;
    return expect(llvm::is_contained({Add, Mul, Min, Max, And, Or, Xor}, fn),
                  "needs a function that is associative and commutative")
        .apply(fn, result)
        .takeScalar(initial);
  }

  /// Each of `counts` must be the result's rank less `unlisted`.
  Rules &listPerAxis(ArrayRef<size_t> counts, int64_t unlisted = 0) {
    int64_t axes = std::ssize(getShape(result)) - unlisted;
    return expect(llvm::count(counts, axes) == std::ssize(counts),
                  "needs one start, step or size for each axis");
  }

  Rules &haveAxis(Value tensor, uint64_t axis) {
    return expect(axis < getShape(tensor).size(), "has no such axis");
  }

  Rules &agree(ArrayRef<int64_t> a, ArrayRef<int64_t> b, const Twine &rule) {
    return expect(succeeded(verifyCompatibleShape(a, b)), rule);
  }

  Rules &give(ArrayRef<int64_t> shape) {
    return agree(shape, getShape(result), "gives a result of another shape");
  }

  Rules &arePositive(ArrayRef<int64_t> values) {
    return expect(llvm::all_of(values, [](int64_t x) { return x > 0; }),
                  "needs strides, dilations and windows that are positive");
  }

private:
  Operation *op;
  Value result;
  bool holds = true;
};

} // namespace

LogicalResult core::verifyExtents(Operation *op) {
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  return Rules(op).expect(getExtents(op).size() == type.getNumDynamicDims(),
                          "needs one extent for each dynamic axis");
}

LogicalResult PackOp::verify() {
  RankedTensorType type = getType();
  return Rules(*this)
      .expect(type.hasStaticShape() &&
                  std::cmp_equal(type.getNumElements(), getElements().size()),
              "needs one operand for each element")
      .apply(ScalarFn::Cast, getResult());
}

LogicalResult IotaOp::verify() {
  return Rules(*this)
      .expect(getType().getRank() == 1, "gives a vector")
      .apply(ScalarFn::Cast, getResult());
}

LogicalResult MapOp::verify() {
  ScalarFn fn = getFn();
  OperandRange inputs = getInputs();
  if (inputs.size() != getArity(fn))
    return emitOpError("takes ") << getArity(fn) << " operands";
  SmallVector<Type> types(inputs.getTypes());
  types.push_back(getType());
  Rules rules(*this);
  rules
      .expect(succeeded(verifyCompatibleShapes(types)),
              "needs operands of the result's shape; broadcast them first")
      .apply(fn, inputs.back());
  if (fn == ScalarFn::Cast)
    return rules.apply(fn, getResult());
  if (isComparison(fn))
    return rules.expect(getElementTypeOrSelf(inputs[0]) ==
                                getElementTypeOrSelf(inputs[1]) &&
                            getType().getElementType().isInteger(1),
                        "compares operands of one type, and gives booleans");
  if (fn == ScalarFn::Select)
    return rules
        .expect(getElementTypeOrSelf(inputs[0]).isInteger(1),
                "needs a boolean condition")
        .keepElements(inputs.drop_front());
  return rules.keepElements(inputs);
}

LogicalResult BroadcastOp::verify() {
  ArrayRef<int64_t> from = getShape(getInput()), to = getShape(getResult());
  Rules rules(*this);
  rules.expect(from.size() <= to.size(), "cannot drop axes")
      .keepElements(getInput());
  for (auto [old, repeated] : llvm::zip(llvm::reverse(from), llvm::reverse(to)))
    if (old != 1)
      rules.agree(old, repeated, "can repeat only along an axis of extent 1");
  return rules;
}

LogicalResult ReshapeOp::verify() {
  RankedTensorType from = getInput().getType(), to = getType();
  Rules rules(*this);
  rules.expect(!from.hasStaticShape() || !to.hasStaticShape() ||
                   from.getNumElements() == to.getNumElements(),
               "cannot change the number of elements");
  // A loop or a branch widens what a box is known to hold.
  if (isa<BoxType>(to.getElementType()) &&
      isa<BoxType, VariantType>(from.getElementType()))
    return rules;
  return rules.keepElements(getInput());
}

LogicalResult TransposeOp::verify() {
  Rules rules(*this);
  rules.keepType(getInput())
      .listPerAxis(getPermutation().size())
      .expect(isPermutationVector(getPermutation()), "needs a permutation");
  if (rules.isBroken())
    return rules;
  return rules.give(applyPermutation(getShape(getInput()), getPermutation()));
}

LogicalResult SliceOp::verify() {
  return Rules(*this)
      .keepType(getInput())
      .listPerAxis({getStarts().size(), getSteps().size()});
}

LogicalResult UpdateSliceOp::verify() {
  return Rules(*this)
      .keepType({getInput(), getUpdate()})
      .listPerAxis({getStarts().size(), getSteps().size()})
      .give(getShape(getInput()));
}

LogicalResult PadOp::verify() {
  return Rules(*this)
      .keepType(getInput())
      .takeScalar(getValue())
      .listPerAxis(getLows().size());
}

LogicalResult core::ConcatOp::verify() {
  Rules rules(*this);
  rules.expect(!getInputs().empty(), "needs an operand")
      .keepType(getInputs())
      .haveAxis(getResult(), getAxis());
  if (rules.isBroken())
    return rules;
  SmallVector<int64_t> shape(getShape(getResult()));
  int64_t total = 0;
  for (Value input : getInputs()) {
    int64_t length = shape[getAxis()] = getShape(input)[getAxis()];
    rules.agree(getShape(input), shape, "needs the other extents to agree");
    total = ShapedType::isDynamicShape({total, length}) ? ShapedType::kDynamic
                                                        : total + length;
  }
  shape[getAxis()] = total;
  return rules.give(shape);
}

LogicalResult UnpanelOp::verify() {
  ArrayRef<int64_t> panels = getShape(getInput());
  bool hasRank = isInterleaved()
                     ? getAxis() + 3 < panels.size()
                     : std::ssize(panels) == getType().getRank() + 1;
  return Rules(*this)
      .haveAxis(getResult(), getAxis())
      .expect(hasRank && getWidth() > 0 && getInterleave() > 0,
              "needs an axis of panels, and a static width")
      .keepElements(getInput());
}

LogicalResult core::GatherOp::verify() {
  ArrayRef<int64_t> from = getShape(getInput()), at = getShape(getIndices());
  Rules rules(*this);
  rules.haveAxis(getInput(), getAxis())
      .expect(getBatchRank() <= std::min<uint64_t>(getAxis(), at.size()),
              "has batch axes that its axis or its indices do not allow")
      .takeIndices(getIndices())
      .keepElements(getInput());
  if (rules.isBroken())
    return rules;
  SmallVector<int64_t> shape(from.take_front(getAxis()));
  llvm::append_range(shape, at.drop_front(getBatchRank()));
  llvm::append_range(shape, from.drop_front(getAxis() + 1));
  return rules.agree(shape, getShape(getResult()),
                     "puts the axes of the indices in place of its axis");
}

LogicalResult core::ScatterOp::verify() {
  Rules rules(*this);
  rules.haveAxis(getInput(), 0)
      .takeIndices(getIndices())
      .keepElements({getInput(), getUpdates()})
      .give(getShape(getInput()));
  if (rules.isBroken())
    return rules;
  if (std::optional<ScalarFn> fn = getFn())
    rules
        .expect(getArity(*fn) == 2 && !isComparison(*fn),
                "needs a function that combines two elements")
        .apply(*fn, getInput());
  SmallVector<int64_t> shape(getShape(getIndices()));
  llvm::append_range(shape, getShape(getInput()).drop_front());
  return rules.agree(shape, getShape(getUpdates()),
                     "needs one row of updates for each index");
}

LogicalResult SortOp::verify() {
  ArrayRef<int64_t> from = getShape(getInput()), to = getShape(getResult());
  return Rules(*this).expect(
      !from.empty() && !to.empty() && getType().getElementType().isInteger() &&
          succeeded(verifyCompatibleShape(from.drop_back(), to.drop_back())),
      "gives positions along its input's last axis");
}

LogicalResult core::ReduceOp::verify() {
  ArrayRef<int64_t> axes = getAxes();
  SmallVector<int64_t> kept;
  for (auto [axis, extent] : llvm::enumerate(getShape(getInput())))
    if (!llvm::is_contained(axes, axis))
      kept.push_back(extent);
  bool areAxes = llvm::is_sorted(axes) &&
                 kept.size() + axes.size() == getShape(getInput()).size();
  return Rules(*this)
      .expect(areAxes && std::ssize(kept) == getType().getRank(),
              "needs ascending axes, which its result drops")
      .give(kept)
      .keepElements(getInput())
      .combine(getFn(), getInitial());
}

LogicalResult ScanOp::verify() {
  return Rules(*this)
      .keepType(getInput())
      .haveAxis(getResult(), getAxis())
      .give(getShape(getInput()))
      .combine(getFn(), getInitial());
}

LogicalResult DotOp::verify() {
  Rules rules(*this);
  rules.accumulate({getLhs(), getRhs()})
      .expect(getType().getRank() >= 2, "needs matrices");
  if (rules.isBroken())
    return rules;
  ArrayRef<int64_t> lhs = getShape(getLhs()), rhs = getShape(getRhs());
  SmallVector<int64_t> shape(lhs);
  shape.back() = rhs.back();
  return rules
      .agree(lhs.back(), rhs.drop_back().back(), "needs operands of one K")
      .agree(lhs.drop_back(2), rhs.drop_back(2), "needs batches that agree")
      .give(shape);
}

LogicalResult ConvOp::verify() {
  int64_t groups = getGroupsAttr().getInt();
  Rules rules(*this);
  rules.accumulate({getInput(), getFilter()})
      .listPerAxis(
          {getLows().size(), getStrides().size(), getDilations().size()}, 2)
      .arePositive(getStrides())
      .arePositive(getDilations())
      .expect(groups > 0, "needs a group");
  if (rules.isBroken())
    return rules;
  ArrayRef<int64_t> input = getShape(getInput()),
                    filter = getShape(getFilter()),
                    output = getShape(getResult());
  int64_t perGroup = filter.drop_back().back();
  if (ShapedType::isStaticShape({input.back(), perGroup}))
    rules.expect(input.back() % groups == 0 &&
                     input.back() / groups == perGroup,
                 "needs a filter with the input's channels for one group");
  return rules.agree({input.front(), filter.back()},
                     {output.front(), output.back()},
                     "keeps the batch, and gives the filter's channels");
}

LogicalResult PoolOp::verify() {
  Rules rules(*this);
  rules.keepType(getInput())
      .listPerAxis({getLows().size(), getStrides().size(), getWindow().size()},
                   2)
      .arePositive(getStrides())
      .arePositive(getWindow())
      .combine(getFn(), getInitial());
  if (rules.isBroken())
    return rules;
  ArrayRef<int64_t> input = getShape(getInput()),
                    output = getShape(getResult());
  return rules.agree({input.front(), input.back()},
                     {output.front(), output.back()},
                     "keeps the batch and the channels");
}
