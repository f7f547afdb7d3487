// Rules for XLA's gather and scatter, which take a window at each vector of
// indices.
//
// The axes that the indices address are merged into one, so that each window is
// some rows of that. For x: [R, C, D], a window [2, 1, D] and starts (r, c):
//
//   offsets[n, i, j] = (r[n] + i) * C + c[n] + j       : [N, 2, 1]
//   core.gather(x as [R * C, D], offsets)              : [N, 2, 1, D]

#include "Hlo/Hlo.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace dv;

namespace {

/// The names that gather and scatter have for the same things.
struct IndexNames {
  StringRef window, collapsed, startMap, operandBatch, indexBatch;
};

/// An op's windows in its operand.
class IndexedWindows {
public:
  IndexedWindows(const HloOp &op, Expr x, Expr given, const IndexNames &names)
      : x(x), indices(toI64(given)),
        startMap(op.getAxes(names.startMap, x.rank())),
        operandBatch(op.getAxes(names.operandBatch, x.rank())) {
    int64_t vectorAxis = op.getInt("index_vector_dim", 0);
    if (vectorAxis == indices.rank())
      indices = expand(indices, vectorAxis);
    for (int64_t axis : op.getAxes(names.indexBatch, indices.rank()))
      indexBatch.push_back(axis > vectorAxis ? axis - 1 : axis);
    indices = moveAxis(indices, vectorAxis, -1);
    op.b.unify(indices.dim(-1), std::ssize(startMap),
               "the length of an index and of its map");
    batch = dimsOf(indices, 0, indices.rank() - 1);
    Axes dropped = op.getAxes(names.collapsed, x.rank());
    dropped.append(operandBatch);
    kept = findOtherAxes(x.rank(), dropped);
    int64_t rank = std::ssize(batch) + std::ssize(kept);
    windowPlaces = op.getAxes(names.window, rank);
    if (windowPlaces.size() != kept.size() ||
        indexBatch.size() != operandBatch.size() ||
        llvm::is_contained(indexBatch, std::ssize(batch)))
      rt::fail("its lists of axes do not agree");
    batchPlaces = findOtherAxes(rank, windowPlaces);
  }

  /// With `clamps` each window is moved to lie inside. Otherwise one that does
  /// not gets the offsets -1.
  Expr findOffsets(const Dims &sizes, bool clamps) {
    CoreBuilder &b = x.getBuilder();
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      bool isPartial = !clamps && !sizes[axis].is(x.dim(axis));
      if (isPartial || llvm::is_contained(startMap, axis) ||
          llvm::is_contained(operandBatch, axis))
        addressed.push_back(axis);
    }
    int64_t rank = std::ssize(batch) + std::ssize(addressed);
    Dims shape = batch;
    Expr offsets = indices.like(0), isInside = equal(offsets, 0);
    for (int64_t axis : addressed) {
      Dim room = x.dim(axis) - sizes[axis];
      b.require((0 <= sizes[axis]) & ((0 <= room) | equal(product(batch), 0)),
                "a window of {} does not fit in {}",
                {sizes[axis], x.dim(axis)});
      Expr start = findStart(axis, rank);
      if (clamps)
        start = clamp(start, 0, room);
      else
        isInside = isInside & (start >= 0) & (start <= room);
      if (!sizes[axis].is(1))
        start = start + countAlong(b, sizes[axis], std::ssize(shape), rank);
      offsets =
          axis == addressed.front() ? start : offsets * x.dim(axis) + start;
      shape.push_back(sizes[axis]);
    }
    return filled(
        clamps ? offsets : select(isInside, offsets, offsets.like(-1)), shape);
  }

  /// For a tensor whose axes are `before`, the batch and `after`, of which the
  /// first and the last are the operand's: where each that is not dropped
  /// stands in the op's own layout.
  Axes findPlaces(ArrayRef<int64_t> before, ArrayRef<int64_t> after) const {
    Axes places;
    auto addKept = [&](ArrayRef<int64_t> axes) {
      for (int64_t axis : axes)
        if (const auto *found = llvm::find(kept, axis); found != kept.end())
          places.push_back(windowPlaces[found - kept.begin()]);
    };
    addKept(before);
    places.append(batchPlaces);
    addKept(after);
    return places;
  }

  Expr x, indices;
  Axes startMap, operandBatch, indexBatch;
  /// The operand's axes that a window keeps, and those that the indices
  /// address.
  Axes kept, addressed;
  Axes windowPlaces, batchPlaces;
  Dims batch;

private:
  Expr findStart(int64_t axis, int64_t rank) const {
    CoreBuilder &b = x.getBuilder();
    if (const auto *found = llvm::find(operandBatch, axis);
        found != operandBatch.end()) {
      int64_t own = indexBatch[found - operandBatch.begin()];
      return countAlong(b, b.unify(batch[own], x.dim(axis), "the batches"), own,
                        rank);
    }
    const auto *found = llvm::find(startMap, axis);
    if (found == startMap.end())
      return indices.like(0);
    return reshape(narrow(indices, -1, found - startMap.begin(), 1),
                   chain({batch, Dims(addressed.size(), 1)}));
  }
};

} // namespace

static Axes joinAxisLists(ArrayRef<int64_t> first, ArrayRef<int64_t> second) {
  return llvm::to_vector(llvm::concat<const int64_t>(first, second));
}

static Results gatherWindows(const HloOp &op) {
  Expr x = op[0];
  Dims sizes =
      op.name == "gather"
          ? llvm::to_vector_of<Dim, 4>(op.getInts("slice_sizes", x.rank()))
          : op.getDims(2, x.rank());
  IndexedWindows windows(op, x, op[1],
                         {"offset_dims", "collapsed_slice_dims",
                          "start_index_map", "operand_batching_dims",
                          "start_indices_batching_dims"});
  for (int64_t axis : findOtherAxes(x.rank(), windows.kept))
    sizes[axis] = 1;
  Expr offsets = windows.findOffsets(sizes, /*clamps=*/true);
  // The addressed axes come together at the first, which often moves nothing.
  int64_t first = windows.addressed.empty() ? 0 : windows.addressed.front();
  Axes others = findOtherAxes(x.rank(), windows.addressed);
  for (int64_t axis : others) {
    op.b.require((0 <= sizes[axis]) & (sizes[axis] <= x.dim(axis)),
                 "a window of {} does not fit in {}",
                 {sizes[axis], x.dim(axis)});
    x = narrow(x, axis, 0, sizes[axis]);
  }
  ArrayRef<int64_t> before = ArrayRef(others).take_front(first);
  Axes after =
      joinAxisLists(windows.addressed, ArrayRef(others).drop_front(first));
  x = flatten(op.b.transpose(x, joinAxisLists(before, after)), first,
              first + std::ssize(windows.addressed));

  Axes places = windows.findPlaces(before, after);
  Dims own(places.size());
  for (auto [place, axis] : llvm::zip(windows.windowPlaces, windows.kept))
    own[place] = sizes[axis];
  for (auto [place, dim] : llvm::zip(windows.batchPlaces, windows.batch))
    own[place] = dim;
  x = reshape(op.b.gather(x, offsets, first), applyPermutation(own, places));
  return op.b.transpose(x, invertPermutationVector(places));
}

/// For any computation: a loop over the updates, in order.
static Results scatterInTurn(const Computation &combine, ArrayRef<Expr> tensors,
                             Expr offsets, ArrayRef<Expr> updates) {
  CoreBuilder &b = offsets.getBuilder();
  Expr rows = flatten(offsets, 0, offsets.rank());
  Results state(tensors);
  state.push_back(rows.like(0));
  auto applyRow = [&](ArrayRef<Expr> current) {
    Dim number = toDim(current.back()), given = toDim(pick(rows, 0, number));
    Results olds, news;
    for (auto [x, update] : llvm::zip(current, updates)) {
      olds.push_back(narrow(x, 0, max(given, 0), 1));
      news.push_back(narrow(flatten(update, 0, offsets.rank()), 0, number, 1));
    }
    Results next = compute(combine, olds, news, olds.size());
    for (auto [result, x, old] : llvm::zip(next, current, olds)) {
      Box box(x);
      box.starts[0] = max(given, 0);
      box.extents[0] = 1;
      result = b.updateSlice(x, box, select(rows.like(given) < 0, old, result));
    }
    next.push_back(current.back() + 1);
    return next;
  };
  Dim count = rows.dim(0) * (0 < tensors[0].dim(0));
  state = emitLoop(
      state, [&](ArrayRef<Expr> current) { return current.back() < count; },
      applyRow);
  state.pop_back();
  return state;
}

static Results scatterRows(const Computation &combine, ArrayRef<Expr> tensors,
                           Expr offsets, ArrayRef<Expr> updates) {
  if (tensors.size() > 1)
    return scatterInTurn(combine, tensors, offsets, updates);
  CoreBuilder &b = offsets.getBuilder();
  Expr x = tensors[0], old = makeProbe(b, x.getElementType()),
       update = makeProbe(b, x.getElementType());
  bool replaces =
      compute(combine, old, update, 1)[0].getValue() == update.getValue();
  std::optional<core::ScalarFn> fn = matchScalarFn(combine, x);
  if (fn || replaces)
    return scatterWithin(x, offsets, updates[0], fn);
  return scatterInTurn(combine, tensors, offsets, updates);
}

static Results scatterWindows(const HloOp &op) {
  size_t count = op.inputs.size() / 2;
  Results tensors = alignShapes(op.getInputs(0, count)),
          updates = alignShapes(op.getInputs(count + 1, count));
  Expr x = tensors[0];
  IndexedWindows windows(op, x, op[count],
                         {"update_window_dims", "inserted_window_dims",
                          "scatter_dims_to_operand_dims", "input_batching_dims",
                          "scatter_indices_batching_dims"});
  updates[0].expectRank(std::ssize(windows.kept) + std::ssize(windows.batch),
                        "the updates");
  op.b.unify(selectDims(updates[0], windows.batchPlaces), windows.batch,
             "the updates and the indices");
  Dims sizes(x.rank(), 1);
  for (auto [place, axis] : llvm::zip(windows.windowPlaces, windows.kept))
    sizes[axis] = updates[0].dim(place);
  Expr offsets = windows.findOffsets(sizes, /*clamps=*/false);

  Axes others = findOtherAxes(x.rank(), windows.addressed),
       order = joinAxisLists(windows.addressed, others);
  for (Expr &tensor : tensors)
    tensor = flatten(op.b.transpose(tensor, order), 0,
                     std::ssize(windows.addressed));
  for (Expr &update : updates)
    update = reshape(op.b.transpose(update, windows.findPlaces({}, order)),
                     chain({offsets.dims(), selectDims(x, others)}));
  Results results = scatterRows(op.getComputation(), tensors, offsets, updates);
  for (Expr &result : results)
    result = op.b.transpose(reshape(result, selectDims(x, order)),
                            invertPermutationVector(order));
  return results;
}

void dv::addHloIndexingRules(HloRuleTable &rules) {
  rules["gather"] = rules["dynamic_gather"] = gatherWindows;
  rules["scatter"] = scatterWindows;
}
