// Rules for reductions and scans.

#include "Families/Rules.h"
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
/// axes that takes may not be known until a request arrives. Only the first
/// `rank` axes took part, as those of a batch of matrices do.
static Expr undoBroadcast(Expr x, const Dims &operandShape, int64_t rank) {
  CoreBuilder &b = x.getBuilder();
  Dims kept = chain({Dims(rank - operandShape.size(), 1), operandShape,
                     dimsOf(x, rank)}),
       paired;
  Axes axes;
  for (auto [extent, own] : llvm::zip(x.dims(), kept)) {
    bool isKept = own.is(extent);
    Dim spread = equal(own, 1);
    own = isKept ? extent : choose(spread, 1, extent);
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
      n.getBool("keep_dims")) {
    auto shapes = llvm::map_to_vector(source.getOperands(), [&](Value shape) {
      return n.b.getElements(n.b.wrap(shape));
    });
    return undoBroadcast(
        n[0], shapes[axes.getResultNumber()],
        std::max(std::ssize(shapes[0]), std::ssize(shapes[1])));
  }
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

/// Each prefix is summed on its own, relative to its largest term.
static Results scanLogSumExp(const Node &n) {
  int64_t axis = n[0].resolveAxis(n.getAxis(1));
  Expr x = moveAxis(widenHalf(n[0]), axis, -1);
  Expr from = countAlong(n.b, x.dim(-1)), to = alongAxis(from, 0, 2);
  if (n.getBool("reverse"))
    std::swap(from, to);
  Expr terms = select(n.getBool("exclusive") ? from < to : from <= to,
                      expand(x, -2), x.like(-INFINITY));
  Expr largest = n.b.reduce(Max, terms, {-1}),
       shift = keepIf(isFinite(largest), largest);
  Expr totals =
      log(n.b.reduce(Add, exp(terms - expand(shift, -1)), {-1})) + shift;
  return convert(moveAxis(totals, -1, axis), n.getResultElement());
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
  rules["CumulativeLogsumexp"].emit = scanLogSumExp;
  rules["EuclideanNorm"].emit = [](const Node &n) {
    Expr x = widenHalf(n[0]),
         squares = n.b.reduce(Add, x * conjugate(x), getAxes(n),
                              n.getBool("keep_dims"));
    if (squares.getElementType().isInteger())
      squares = convert(squares, n.b.getOpBuilder().getF64Type());
    return convert(sqrt(squares), n.getResultElement());
  };
  rules["L2Loss"].emit = [](const Node &n) {
    return reduceAll(Add, n[0] * n[0] * 0.5);
  };
  rules["Mean"].emit = [](const Node &n) {
    return mean(n[0], getAxes(n), n.getBool("keep_dims"));
  };
  rules["Sum"].emit = sum;
}
