// Rules for reductions and scans.

#include "Rules/Rules.h"
#include "dv/Dialect/Plan.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

Expr dv::mean(Expr x, const Axes &axes, bool keepDims) {
  CoreBuilder &b = x.getBuilder();
  Dim count = 1;
  for (int64_t axis : axes)
    count = count * x.dim(axis);
  bool integer = x.getElementType().isInteger();
  // TensorFlow sums narrow integers in 64 bits, and their empty mean is 0.
  Expr wide = integer && !x.getElementType().isInteger(64)
                  ? convert(x, b.getOpBuilder().getI64Type())
                  : widenHalf(x);
  Expr divisor =
      toScalar(b, integer ? max(count, 1) : count, wide.getElementType());
  return convert(b.reduce(Add, wide, axes, keepDims) / divisor,
                 x.getElementType());
}

static Axes getAxes(const Node &n) { return n.b.getIntegers(n[1], "the axes"); }

/// Sums a gradient back to the shape of an operand that was broadcast. Which
/// axes that takes may not be known until a request arrives.
static Expr undoBroadcast(Expr x, const Dims &operandShape) {
  CoreBuilder &b = x.getBuilder();
  if (std::ssize(operandShape) > x.rank())
    rt::fail("the gradient has fewer axes than the operand");
  Dims kept(x.rank() - operandShape.size(), 1), paired;
  llvm::append_range(kept, operandShape);
  Axes axes;
  for (auto [extent, own] : llvm::zip(x.dims(), kept)) {
    Dim spread = equal(own, 1);
    own = choose(spread, 1, extent);
    if (own.is(extent)) {
      paired.push_back(extent);
      continue;
    }
    axes.push_back(std::ssize(paired));
    paired.append({choose(spread, extent, 1), own});
  }
  return b.reshape(b.reduce(Add, b.reshape(x, paired), axes), kept);
}

static Results sum(const Node &n) {
  auto axes = dyn_cast<OpResult>(n[1].getValue());
  auto source = axes ? dyn_cast<plan::CallOp>(axes.getOwner()) : nullptr;
  if (source && source.getBuiltin() == "BroadcastGradientArgs" &&
      n.getBool("keep_dims"))
    return undoBroadcast(n[0], n.b.getElements(n.b.wrap(
                                   source.getOperand(axes.getResultNumber()))));
  return n.b.reduce(Add, n[0], getAxes(n), n.getBool("keep_dims"));
}

/// The first position of the best value. Like TensorFlow's, it skips NaNs.
static Expr findBest(const Node &n, core::ScalarFn best) {
  Expr x = n[0];
  int64_t axis = x.resolveAxis(n.getAxis(1));
  n.b.require(0 < x.dim(axis), "the axis is empty");
  Type index = n.b.getOpBuilder().getI64Type();
  if (x.getElementType().isInteger(1))
    x = convert(x, index);
  if (isa<FloatType>(x.getElementType()))
    x = select(differ(x, x), n.b.identity(best, x.getElementType()), x);
  Expr isBest = equal(x, n.b.reduce(best, x, {axis}, /*keepDims=*/true));
  Expr positions = alongAxis(n.b.iota(index, x.dim(axis)), axis, x.rank());
  return convert(n.b.reduce(Min,
                            select(isBest, positions, n.b.identity(Min, index)),
                            {axis}),
                 n.getResultElement());
}

static Expr scan(const Node &n, core::ScalarFn fn) {
  Expr x = n[0];
  int64_t axis = x.resolveAxis(n.getAxis(1));
  return n.b.emit<core::ScanOp>(x.getElementType(), x.dims(), fn, x,
                                n.b.identity(fn, x.getElementType()), axis,
                                n.getBool("exclusive"), n.getBool("reverse"));
}

static Results sumSegments(const Node &n) {
  Expr data = n[0], ids = n[1];
  if (ids.rank() > data.rank())
    rt::fail("the segment ids have more axes than the data");
  Dim count = n.b.getElements(n.getScalar(2))[0];
  n.b.require(0 <= count, "the number of segments, {}, is negative", count);
  Dims shape = {count + 1};
  llvm::append_range(shape, llvm::drop_begin(data.dims(), ids.rank()));
  // Negative ids are dropped, by way of an extra row in front.
  Expr rows = max(convert(ids, n.b.getOpBuilder().getI64Type()) + 1, 0);
  Expr sums = n.b.scatter(n.b.broadcast(data.like(0), shape), rows, data, Add);
  Box box(sums);
  box.starts[0] = 1;
  box.extents[0] = count;
  return n.b.slice(sums, box);
}

void dv::addReductionRules(RuleTable &rules) {
  for (auto [kind, fn] : {std::pair{"All", And},
                          {"Any", Or},
                          {"Max", Max},
                          {"Min", Min},
                          {"Prod", Mul}})
    rules[kind].emit = [fn](const Node &n) {
      return n.b.reduce(fn, n[0], getAxes(n), n.getBool("keep_dims"));
    };
  rules["ArgMax"].emit = [](const Node &n) { return findBest(n, Max); };
  rules["ArgMin"].emit = [](const Node &n) { return findBest(n, Min); };
  rules["Cumprod"].emit = [](const Node &n) { return scan(n, Mul); };
  rules["Cumsum"].emit = [](const Node &n) { return scan(n, Add); };
  rules["L2Loss"].emit = [](const Node &n) {
    return n.b.reduce(Add, n[0] * n[0] * 0.5,
                      llvm::to_vector(llvm::seq(n[0].rank())));
  };
  rules["Mean"].emit = [](const Node &n) {
    return mean(n[0], getAxes(n), n.getBool("keep_dims"));
  };
  rules["Sum"].emit = sum;
  rules["UnsortedSegmentSum"].emit = sumSegments;
}
