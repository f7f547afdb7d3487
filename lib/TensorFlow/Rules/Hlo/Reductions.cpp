// Rules for XLA's reductions, over axes and over windows.
//
// A region may compute anything. The usual ones are recognised, and become
// `core.reduce`, `core.pool` or `core.scan`. Any other is applied to whole
// slices, one after another.

#include "Hlo/Hlo.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

static Expr getIdentity(core::ScalarFn fn, Expr x) {
  return fn == And ? allOnes(x)
                   : x.getBuilder().identity(fn, x.getElementType());
}

/// `core` starts from the identity, and XLA from any value.
static Expr includeInitial(core::ScalarFn fn, Expr initial, Expr totals) {
  return isSplatOf(initial, getIdentity(fn, totals))
             ? totals
             : apply(fn, {initial, totals});
}

/// Whether `value` comes from probes by comparing and choosing alone. What it
/// does then depends only on their order, so a few trials show all of it.
static bool onlyChooses(Value value, int depth = 8) {
  if (value.getDefiningOp<UnrealizedConversionCastOp>())
    return true;
  auto op = value.getDefiningOp<core::MapOp>();
  if (!op || depth == 0)
    return false;
  bool isLogic =
      op.getType().getElementType().isInteger(1) && op.getFn() != Cast;
  return (isLogic || op.getFn() == Select) &&
         llvm::all_of(op.getInputs(),
                      [&](Value x) { return onlyChooses(x, depth - 1); });
}

/// Whether a computation on values and positions keeps the `fn` of the values,
/// with NaN before all, and the lower position on a tie.
static bool findsExtreme(const Computation &computation, core::ScalarFn fn,
                         Expr values, Expr positions) {
  CoreBuilder &b = values.getBuilder();
  Results probes;
  for (Expr x : {values, positions, values, positions})
    probes.push_back(makeProbe(b, x.getElementType()));
  if (!core::isDefinedOn(fn, values.getElementType()) ||
      !core::isDefinedOn(Min, positions.getElementType()) ||
      !llvm::all_of(compute(computation, probes, {}, 2),
                    [](Expr x) { return onlyChooses(x.getValue()); }))
    return false;
  double best = fn == Max ? 2 : 1, other = 3 - best;
  // Two values and two positions, and then the side that wins.
  SmallVector<std::array<double, 5>> trials = {
      {best, other, 0, 1, 0}, {best, other, 1, 0, 0}, {other, best, 0, 1, 1},
      {other, best, 1, 0, 1}, {best, best, 0, 1, 0},  {best, best, 1, 0, 1}};
  if (values.getElementType().isFloat())
    trials.append({{NAN, best, 0, 1, 0},
                   {NAN, best, 1, 0, 0},
                   {best, NAN, 0, 1, 1},
                   {best, NAN, 1, 0, 1},
                   {NAN, NAN, 0, 1, 0}});
  return llvm::all_of(trials, [&](const std::array<double, 5> &trial) {
    Results left = {values.like(trial[0]), positions.like(trial[2])},
            right = {values.like(trial[1]), positions.like(trial[3])};
    Results found = compute(computation, left, right, 2),
            wanted = trial[4] == 0 ? left : right;
    return isSplatOf(found[0], wanted[0]) && isSplatOf(found[1], wanted[1]);
  });
}

/// Reduces the last axis by doubling: after each turn, element i has combined
/// twice as many of those from i on.
static Results reduceByDoubling(const Computation &computation, Results tensors,
                                ArrayRef<Expr> initial) {
  CoreBuilder &b = tensors[0].getBuilder();
  int64_t axis = tensors[0].rank() - 1;
  Dims lows(axis + 1, 0), highs = lows;
  lows.back() = 1;
  for (auto [x, first] : llvm::zip(tensors, initial))
    x = b.pad(x, first, lows, highs);
  Dim length = tensors[0].dim(-1);
  tensors.push_back(toScalar(b, 1, b.getI64()));
  auto combine = [&](ArrayRef<Expr> state) {
    Expr partners = countAlong(b, length) + state.back();
    Results later;
    for (Expr x : state.drop_back())
      later.push_back(b.gather(x, min(partners, length - 1), axis));
    Results next = compute(computation, state.drop_back(), later, later.size());
    for (auto [result, old] : llvm::zip(next, state))
      result = select(partners < length, result, old);
    next.push_back(state.back() * 2);
    return next;
  };
  Results totals = emitLoop(
      tensors, [&](ArrayRef<Expr> state) { return state.back() < length; },
      combine);
  totals.pop_back();
  for (Expr &total : totals)
    total = pick(total, -1, 0);
  return totals;
}

/// The operands that are reduced, in the types of their initial values.
static Results getReduced(const HloOp &op, size_t count) {
  Results tensors = alignShapes(op.getInputs(0, count));
  for (auto [x, initial] : llvm::zip(tensors, op.getInputs(count, count)))
    x = convert(x.expectRank(tensors[0].rank(), "each input"),
                initial.expectRank(0, "an initial value").getElementType());
  return tensors;
}

static Results reduceAxes(const HloOp &op) {
  CoreBuilder &b = op.b;
  size_t count = op.inputs.size() / 2;
  Results tensors = getReduced(op, count);
  ArrayRef<Expr> initial = op.getInputs(count, count);
  const Computation &computation = op.getComputation();
  Expr x = tensors[0];
  Axes axes = op.getAxes("dimensions", x.rank()),
       others = findOtherAxes(x.rank(), axes);
  llvm::sort(axes);
  if (axes.empty())
    return compute(computation, initial, tensors, count);
  if (auto fn = count == 1 ? matchScalarFn(computation, x) : std::nullopt)
    return includeInitial(*fn, initial[0],
                          b.emit<core::ReduceOp>(x.getElementType(),
                                                 selectDims(x, others), *fn, x,
                                                 getIdentity(*fn, x), axes));
  for (core::ScalarFn fn : {Max, Min}) {
    if (count != 2 || !findsExtreme(computation, fn, x, tensors[1]))
      continue;
    Expr best = b.reduce(fn, x, axes, /*keepDims=*/true);
    Expr places = select(equal(x, best) | differ(x, x), tensors[1],
                         getIdentity(Min, tensors[1]));
    return compute(
        computation, initial,
        {reshape(best, selectDims(x, others)), b.reduce(Min, places, axes)}, 2);
  }
  Axes order = others;
  order.append(axes);
  for (Expr &tensor : tensors)
    tensor = flatten(b.transpose(tensor, order), std::ssize(others), x.rank());
  return reduceByDoubling(computation, tensors, initial);
}

namespace {

/// A window over every axis of a tensor.
struct HloWindow {
  /// A dynamic op has the lists as operands, from `first` on.
  HloWindow(const HloOp &op, int64_t rank, std::optional<size_t> first) {
    auto read = [&](StringRef name, size_t position, int64_t count,
                    int64_t fallback) {
      return first ? op.getDims(*first + position, count)
                   : llvm::to_vector_of<Dim, 4>(
                         op.getInts(name, count, fallback));
    };
    sizes = read("window_dimensions", 0, rank, 0);
    strides = read("window_strides", 1, rank, 1);
    Dims spreads = read("base_dilations", 2, rank, 1);
    dilations = read("window_dilations", 3, rank, 1);
    Dims padding = read("padding", 4, 2 * rank, 0);
    for (int64_t i = 0; i < rank; ++i) {
      op.b.require(
          0 < min(min(sizes[i], strides[i]), min(spreads[i], dilations[i])),
          "a window's sizes, strides and dilations must be positive");
      lows.push_back(padding[2 * i]);
      highs.push_back(padding[2 * i + 1]);
      gaps.push_back(spreads[i] - 1);
    }
  }

  bool isTrivial(int64_t axis) const {
    return sizes[axis].is(1) && strides[axis].is(1) && lows[axis].is(0) &&
           highs[axis].is(0) && gaps[axis].is(0);
  }

  /// For an input that has this extent with its padding.
  Dim countPositions(int64_t axis, Dim padded) const {
    Dim reach = (sizes[axis] - 1) * dilations[axis] + 1;
    if (reach.is(1) && strides[axis].is(1))
      return padded;
    return max(floorDiv(padded - reach, strides[axis]) + 1, 0);
  }

  /// Calls `visit` with the box of a padded input that each tap reads.
  void forEachTap(Expr padded, function_ref<void(const Box &)> visit) const {
    constexpr int64_t kMostTaps = 1024;
    std::optional<int64_t> taps = product(sizes).getConstant();
    if (!taps || *taps > kMostTaps)
      rt::fail("such a window must have a known size of at most ", kMostTaps);
    Box box(padded);
    box.steps = strides;
    for (int64_t axis = 0; axis < padded.rank(); ++axis)
      box.extents[axis] = countPositions(axis, padded.dim(axis));
    for (int64_t tap = 0; tap < *taps; ++tap) {
      Dim rest = tap;
      for (int64_t axis = padded.rank(); axis-- > 0;
           rest = floorDiv(rest, sizes[axis]))
        box.starts[axis] = (rest - floorDiv(rest, sizes[axis]) * sizes[axis]) *
                           dilations[axis];
      visit(box);
    }
  }

  Dims sizes, strides, dilations, lows, highs, gaps;
};

} // namespace

namespace {
struct HloScan {
  int64_t axis;
  bool reverse;
};
} // namespace

/// A window as long as its axis, with all its padding on one side, is a scan.
static std::optional<HloScan> matchScan(const HloWindow &window, Expr x) {
  Axes moving = llvm::filter_to_vector(
      llvm::seq(x.rank()), [&](int64_t i) { return !window.isTrivial(i); });
  if (moving.size() != 1)
    return std::nullopt;
  int64_t axis = moving[0];
  bool reverse = window.lows[axis].is(0);
  Dim size = window.sizes[axis],
      padding = reverse ? window.highs[axis] : window.lows[axis];
  bool isPlain = window.strides[axis].is(1) && window.dilations[axis].is(1) &&
                 window.gaps[axis].is(0) &&
                 (reverse || window.highs[axis].is(0));
  Dim isWhole = equal(size, x.dim(axis)) & equal(padding + 1, size);
  // No other kind of window may have a size that only a request knows.
  if (!isPlain || (size.getConstant() && !isWhole.is(1)))
    return std::nullopt;
  x.getBuilder().require(isWhole, "a window of {} is not a running total",
                         size);
  return HloScan{axis, reverse};
}

/// Each turn joins an element with the one `distance` before it, and doubles
/// that.
static Expr scanByDoubling(const Computation &computation, Expr x, Expr initial,
                           HloScan scan) {
  CoreBuilder &b = x.getBuilder();
  Dim extent = x.dim(scan.axis);
  auto goesOn = [&](ArrayRef<Expr> carried) { return carried[1] < extent; };
  auto step = [&](ArrayRef<Expr> carried) {
    Expr totals = carried[0], distance = carried[1];
    Expr others =
        countAlong(b, extent) + (scan.reverse ? distance : 0 - distance);
    Expr moved = b.gather(totals, min(max(others, 0), extent - 1), scan.axis);
    Dims line(x.rank(), 1);
    line[scan.axis] = extent;
    Expr exists = reshape((others >= 0) & (others < extent), line);
    return Results{
        select(exists, compute(computation, moved, totals, 1)[0], totals),
        distance * 2};
  };
  Expr totals = emitLoop({x, toScalar(b, 1, b.getI64())}, goesOn, step)[0];
  return compute(computation, filled(initial, x.dims()), totals, 1)[0];
}

static std::optional<Expr> matchPool(const HloWindow &window, core::ScalarFn fn,
                                     Expr x) {
  // The first axis is the batch and the last the channels, if they can be.
  int64_t first = x.rank() > 1 && window.isTrivial(0) ? 1 : 0,
          end =
              x.rank() -
              (x.rank() > first + 1 && window.isTrivial(x.rank() - 1) ? 1 : 0);
  Axes sizes, strides;
  Dims lows, shape = x.dims();
  for (int64_t i = first; i < end; ++i) {
    if (!window.sizes[i].getConstant() || !window.strides[i].getConstant() ||
        !window.dilations[i].is(1) || !window.gaps[i].is(0) ||
        window.lows[i].getConstant().value_or(0) < 0)
      return std::nullopt;
    sizes.push_back(*window.sizes[i].getConstant());
    strides.push_back(*window.strides[i].getConstant());
    lows.push_back(window.lows[i]);
    shape[i] =
        window.countPositions(i, x.dim(i) + (window.lows[i] + window.highs[i]));
  }
  if (sizes.empty())
    return std::nullopt;
  Dims before(1 - first, 1), after(end == x.rank() ? 1 : 0, 1);
  Expr pooled = x.getBuilder().emit<core::PoolOp>(
      x.getElementType(), chain({before, shape, after}), fn,
      reshape(x, chain({before, x.dims(), after})), getIdentity(fn, x), lows,
      sizes, strides);
  return reshape(pooled, shape);
}

static Results reduceWindows(const HloOp &op) {
  constexpr size_t kLists = 5;
  bool isDynamic = op.name != "reduce_window";
  size_t count = (op.inputs.size() - (isDynamic ? kLists : 0)) / 2;
  Results tensors = getReduced(op, count), totals(op.getInputs(count, count));
  Expr x = tensors[0];
  HloWindow window(op, x.rank(),
                   isDynamic ? std::optional(2 * count) : std::nullopt);
  auto fn = count == 1 ? matchScalarFn(op.getComputation(), x) : std::nullopt;
  // The padding has the initial value, so only the identity may be left out.
  bool isPlain = fn && isSplatOf(totals[0], getIdentity(*fn, x));
  std::optional<HloScan> scan =
      count == 1 && (isPlain || !fn) ? matchScan(window, x) : std::nullopt;
  if (scan && isPlain && llvm::is_contained({Add, Mul, Min, Max}, *fn))
    return op.b.emit<core::ScanOp>(x.getElementType(), x.dims(), *fn, x,
                                   getIdentity(*fn, x), scan->axis,
                                   /*exclusive=*/false, scan->reverse);
  if (scan)
    return scanByDoubling(op.getComputation(), x, totals[0], *scan);
  if (std::optional<Expr> pooled =
          isPlain ? matchPool(window, *fn, x) : std::nullopt)
    return *pooled;
  for (auto [tensor, initial] : llvm::zip(tensors, totals))
    tensor = padAsHlo(tensor, initial, window.lows, window.highs, window.gaps);
  window.forEachTap(tensors[0], [&](const Box &box) {
    auto taps = llvm::map_to_vector(
        tensors, [&](Expr padded) { return op.b.slice(padded, box); });
    totals = compute(op.getComputation(), totals, taps, count);
    for (Expr &total : totals)
      total = filled(total, box.extents);
  });
  return totals;
}

/// Each window chooses one of its elements, which gets that window's source.
static Results selectAndScatter(const HloOp &op) {
  CoreBuilder &b = op.b;
  Expr x = op[0];
  HloWindow window(op, x.rank(), std::nullopt);
  std::optional<core::ScalarFn> fn = matchScalarFn(op.getComputation(1), x);
  if (!fn)
    rt::fail("its scatter must be one sum, product, minimum or maximum");
  auto pad = [&](Expr tensor, double value) {
    return padAsHlo(tensor, tensor.like(value), window.lows, window.highs,
                    window.gaps);
  };
  Expr values = pad(x, 0),
       places = pad(reshape(countAlong(b, x.size()), x.dims()), -1);
  Expr best = x.like(0), chosen = places.like(-1);
  window.forEachTap(values, [&](const Box &box) {
    Expr value = b.slice(values, box), place = b.slice(places, box);
    Expr keeps = (place < 0) | ((chosen >= 0) & compute(op.getComputation(),
                                                        best, value, 1)[0]);
    best = select(keeps, best, value);
    chosen = select(keeps, chosen, place);
  });
  b.unify(op[1].dims(), chosen.dims(), "the source and the windows");
  return reshape(scatterWithin(filled(op[2], x.size()), chosen, op[1], fn),
                 x.dims());
}

void dv::addHloReductionRules(HloRuleTable &rules) {
  rules["map"] = [](const HloOp &op) {
    Results operands = alignShapes(op.getInputs(0, op.inputs.size()));
    return filled(compute(op.getComputation(), operands, {}, 1)[0],
                  operands[0].dims());
  };
  rules["reduce"] = reduceAxes;
  rules["reduce_window"] = rules["@stablehlo.dynamic_reduce_window"] =
      reduceWindows;
  rules["select_and_scatter"] = selectAndScatter;
}
