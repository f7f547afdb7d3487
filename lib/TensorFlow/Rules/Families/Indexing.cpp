// Rules for gathers, scatters, and the ops that are lowered to them.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

Expr dv::linearize(Expr indices, ArrayRef<Dim> shape) {
  CoreBuilder &b = indices.getBuilder();
  int64_t coordinates = std::ssize(shape);
  b.unify(indices.dim(-1), coordinates,
          "the number of coordinates and the rank");
  indices = toI64(indices);
  Dims outer = dimsOf(indices, 0, indices.rank() - 1);
  Expr offset = filled(indices.like(0), outer), isInside = equal(offset, 0);
  for (int64_t axis = 0; axis < coordinates; ++axis) {
    Expr coordinate = pick(indices, -1, axis);
    offset = offset * shape[axis] + coordinate;
    isInside = isInside & isBelow(coordinate, shape[axis]);
  }
  return select(isInside, offset, offset.like(-1));
}

/// The number of coordinates in each index.
static int64_t countCoordinates(Expr indices) {
  std::optional<int64_t> coordinates = indices.dim(-1).getConstant();
  if (!coordinates)
    rt::fail("the number of coordinates in each index depends on the request; "
             "fix the inputs that decide it with --input-shape");
  return *coordinates;
}

Expr dv::gatherNd(Expr x, Expr indices) {
  int64_t coordinates = countCoordinates(indices);
  return x.getBuilder().gather(flatten(x, 0, coordinates),
                               linearize(indices, dimsOf(x, 0, coordinates)),
                               0);
}

Expr dv::scatterNd(Expr x, Expr indices, Expr updates,
                   std::optional<core::ScalarFn> fn) {
  int64_t coordinates = countCoordinates(indices);
  return reshape(
      x.getBuilder().scatter(flatten(x, 0, coordinates),
                             linearize(indices, dimsOf(x, 0, coordinates)),
                             updates, fn),
      x.dims());
}

Expr dv::sumAlong(Expr x, Expr indices, int64_t axis, Dim extent) {
  Expr rows = moveAxis(flatten(x, axis, axis + indices.rank()), axis, 0);
  Expr zeros = filled(x.like(0), chain({extent, dimsOf(rows, 1)}));
  return moveAxis(x.getBuilder().scatter(
                      zeros, flatten(indices, 0, indices.rank()), rows, Add),
                  0, axis);
}

static bool ignoresBadIndices(const Node &n) {
  return n.getString("bad_indices_policy") == "IGNORE";
}

/// The rows of `x` after a spare one, which bad indices can select.
static Expr addSpareRow(Expr x) {
  Dims highs(x.rank(), 0), lows = highs;
  lows[x.resolveAxis(0)] = 1;
  return x.getBuilder().pad(x, x.like(0), lows, highs);
}

Expr dv::scatterWithin(Expr x, Expr indices, Expr updates,
                       std::optional<core::ScalarFn> fn) {
  CoreBuilder &b = x.getBuilder();
  indices = toI64(indices);
  Expr isInside = isBelow(indices, x.dim(0));
  // Adding zero to some row saves copying them all.
  if (fn == Add || fn == Sub) {
    Expr perRow =
        reshape(isInside, chain({indices.dims(), Dims(x.rank() - 1, 1)}));
    Expr kept = b.broadcast(keepIf(perRow, updates),
                            chain({indices.dims(), dimsOf(x, 1)}));
    return b.scatter(x, keepIf(isInside, indices), kept, fn);
  }
  return narrow(
      b.scatter(addSpareRow(x), keepIf(isInside, indices + 1), updates, fn), 0,
      1, x.dim(0));
}

/// Moves each coordinate to the nearest one within `x`.
static Expr clampCoordinates(Expr x, Expr indices) {
  int64_t coordinates = countCoordinates(indices);
  CoreBuilder &b = x.getBuilder();
  return clamp(toI64(indices), 0,
               b.pack(b.getI64(), coordinates, dimsOf(x, 0, coordinates)) - 1);
}

static Results gatherSlices(const Node &n) {
  if (isUnderXla(n))
    return gatherNd(n[0], clampCoordinates(n[0], n[1]));
  if (!ignoresBadIndices(n))
    return gatherNd(n[0], n[1]);
  int64_t coordinates = countCoordinates(n[1]);
  return n.b.gather(addSpareRow(flatten(n[0], 0, coordinates)),
                    linearize(n[1], dimsOf(n[0], 0, coordinates)) + 1, 0);
}

static Expr scatterSlices(const Node &n, Expr x, Expr indices, Expr updates,
                          std::optional<core::ScalarFn> fn) {
  if (x.getElementType().isInteger(1) && fn)
    fn = fn == Min ? And : Or;
  if (!ignoresBadIndices(n) && !isUnderXla(n))
    return scatterNd(x, indices, updates, fn);
  int64_t coordinates = countCoordinates(indices);
  return reshape(scatterWithin(flatten(x, 0, coordinates),
                               linearize(indices, dimsOf(x, 0, coordinates)),
                               updates, fn),
                 x.dims());
}

/// Changes whole rows, whose numbers wrap around.
static Results changeRows(const Node &n, std::optional<core::ScalarFn> fn) {
  Dim rows = max(n[0].dim(0), 1);
  Expr numbers = toI64(n[1].expectRank(1, "the row numbers"));
  n.b.unify(n[2].dims(), chain({numbers.dim(0), dimsOf(n[0], 1)}),
            "the updates and the rows");
  // With no rows there is nothing to change.
  Dim count = numbers.dim(0) * min(n[0].dim(0), 1);
  return n.b.scatter(n[0], narrow((numbers % rows + rows) % rows, 0, 0, count),
                     narrow(n[2], 0, 0, count), fn);
}

static Results gather(const Node &n) {
  int64_t batchRank = n.getInt("batch_dims", 0);
  int64_t axis = n.kind == "Gather" ? 0 : n.getAxis(2);
  if (batchRank < 0)
    batchRank += n[1].rank();
  Expr indices = n[1];
  if (isUnderXla(n))
    indices = clamp(toI64(indices), 0, n[0].dim(axis) - 1);
  return n.b.gather(n[0], indices, axis, batchRank);
}

/// The source of each position along a mirrored axis.
static Expr mirror(const Node &n, Dim extent, Dim low, Dim high) {
  // SYMMETRIC repeats the element at the edge, and REFLECT does not.
  int64_t repeats = n.getString("mode") == "SYMMETRIC" ? 1 : 0;
  n.b.require((0 <= min(low, high)) &
                  (max(low, high) <= max(extent - 1 + repeats, 0)),
              "cannot mirror {} and {} elements of an axis of extent {}",
              {low, high, extent});
  Expr at = countAlong(n.b, extent + low + high) - low;
  return select(at < 0, Dim(-repeats) - at,
                select(at < extent, at, (2 * extent - 2 + repeats) - at));
}

static Results padByMirroring(const Node &n) {
  Expr x = n[0];
  Dims paddings = n.b.getElements(n[1]);
  n.b.unify(n[1].dims(), {x.rank(), 2}, "the paddings and the axes");
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Dim low = paddings[2 * axis], high = paddings[2 * axis + 1];
    if (low.is(0) && high.is(0))
      continue;
    if (n.kind == "MirrorPad") {
      x = n.b.gather(x, mirror(n, x.dim(axis), low, high), axis);
    } else {
      Dim extent = x.dim(axis) - low - high;
      n.b.require(0 <= extent, "the paddings exceed the extent {}",
                  x.dim(axis));
      x = sumAlong(x, mirror(n, extent, low, high), axis, extent);
    }
  }
  return x;
}

static Results roll(const Node &n) {
  Expr x = n[0];
  n.b.unify(n[1].dims(), n[2].dims(), "the shifts and the axes");
  for (auto [shift, axis] :
       llvm::zip(n.b.getElements(n[1]), n.b.getIntegers(n[2], "the axes"))) {
    Dim extent = x.dim(axis),
        start = extent + floorDiv(shift, extent) * extent - shift;
    x = n.b.gather(x, (countAlong(n.b, extent) + start) % max(extent, 1), axis);
  }
  return x;
}

static Results reverseSequences(const Node &n) {
  int64_t batch = n[0].resolveAxis(n.getInt("batch_dim", 0)),
          time = n[0].resolveAxis(n.getInt("seq_dim"));
  if (batch == time)
    rt::fail("the batch and the sequence must be different axes");
  // The batch axis is about to move to the front.
  if (time < batch)
    ++time;
  Expr x = moveAxis(n[0], batch, 0),
       lengths = toI64(n[1].expectRank(1, "the lengths"));
  requireAll(isBelow(lengths, x.dim(time) + 1), "a length is out of range");
  Expr at = countAlong(n.b, x.dim(time));
  lengths = expand(lengths, 1);
  return moveAxis(
      n.b.gather(x, select(at < lengths, lengths - 1 - at, at), time, 1), 0,
      batch);
}

static Results invertPermutation(const Node &n) {
  Expr x = n[0].expectRank(1, "the permutation");
  Expr inverse =
      n.b.scatter(filled(x.like(-1), x.dims()), x,
                  n.b.iota(x.getElementType(), x.dim(0)), std::nullopt);
  requireAll(inverse >= 0, "the input is not a permutation");
  return inverse;
}

static Results unravel(const Node &n) {
  Dims shape = readShape(n[1]);
  n.b.require(0 < product(shape), "the shape is empty");
  requireAll(isBelow(n[0], product(shape)), "an index is out of range");
  SmallVector<Expr> coordinates;
  for (auto [axis, extent] : llvm::enumerate(shape))
    coordinates.push_back(
        n[0] / max(product(ArrayRef(shape).drop_front(axis + 1)), 1) %
        max(extent, 1));
  return stack(coordinates, 0);
}

void dv::addIndexingRules(RuleTable &rules) {
  rules["Gather"].emit = rules["GatherV2"].emit = gather;
  rules["GatherNd"].emit = gatherSlices;
  rules["InvertPermutation"].emit = invertPermutation;
  rules["InplaceAdd"].emit = [](const Node &n) { return changeRows(n, Add); };
  rules["InplaceSub"].emit = [](const Node &n) { return changeRows(n, Sub); };
  rules["InplaceUpdate"].emit = [](const Node &n) {
    return changeRows(n, std::nullopt);
  };
  rules["MirrorPad"].emit = rules["MirrorPadGrad"].emit = padByMirroring;
  rules["ReverseSequence"].emit = reverseSequences;
  rules["Roll"].emit = roll;
  rules["ScatterNd"].emit = [](const Node &n) {
    return scatterSlices(n, filled(n[1].like(0), readShape(n[2])),
                         n[0].rank() == 1 ? expand(n[0], 1) : n[0], n[1], Add);
  };
  using Kind = std::pair<std::string, std::optional<core::ScalarFn>>;
  for (const auto &[name, fn] : {Kind{"Update", {}},
                                 {"Add", Add},
                                 {"Sub", Sub},
                                 {"Min", Min},
                                 {"Max", Max}})
    rules["TensorScatter" + name].emit = [fn](const Node &n) {
      return scatterSlices(n, n[0], n[1].rank() == 1 ? expand(n[1], 1) : n[1],
                           n[2], fn);
    };
  rules["UnravelIndex"].emit = unravel;
}
