// The sparse ops that change which entries there are. Those that only compute
// on the entries are `core` ops.

#include "Host/Sparse.h"

#include "BuiltinTable.h"
#include "Host/Scratch.h"
#include "Numeric.h"
#include "Strided.h"

#include <algorithm>

using namespace dv::rt;

Sparse::Sparse(const Tensor &indices, Tensor values, const Tensor &shape)
    : indices(indices.toIntegers()), values(std::move(values)),
      shape(shape.toIntegers()) {
  if (shape.getRank() != 1 || this->values.getRank() != 1 ||
      indices.getShape() != Shape{size(), rank()})
    fail("indices of shape ", toString(indices.getShape()),
         " do not fit values of shape ", toString(this->values.getShape()),
         " and the dense shape ", toString(this->shape));
}

std::map<Shape, Shape> Sparse::groupByRow() const {
  if (rank() == 0)
    fail("a sparse scalar has no rows");
  std::map<Shape, Shape> rows;
  for (int64_t entry = 0; entry < size(); ++entry) {
    Shape position = at(entry);
    for (int64_t axis = 0; axis < rank(); ++axis)
      checkIndex(position[axis], shape[axis]);
    position.pop_back();
    rows[position].push_back(entry);
  }
  return rows;
}

void dv::rt::addIndices(Call &call, std::span<const Shape> coordinates,
                        int64_t rank) {
  Shape flat;
  for (const Shape &position : coordinates)
    flat.insert(flat.end(), position.begin(), position.end());
  call.addIntegers(flat, Shape{std::ssize(coordinates), rank});
}

namespace {

/// The entries of a result, each with the number of the value that it takes.
struct Selection {
  using Entry = std::pair<Shape, int64_t>;

  void add(Shape position, int64_t source) {
    entries.emplace_back(std::move(position), source);
  }
  void sort() { std::ranges::sort(entries); }
  Shape getSources() const {
    Shape sources;
    for (const auto &entry : entries)
      sources.push_back(entry.second);
    return sources;
  }
  void addPositions(Call &call, int64_t rank) const {
    std::vector<Shape> positions;
    positions.reserve(entries.size());
    for (const auto &entry : entries)
      positions.push_back(entry.first);
    addIndices(call, positions, rank);
  }
  void addResults(Call &call, int64_t rank, const Tensor &values,
                  const Tensor &filler = {}) const {
    addPositions(call, rank);
    call.results.push_back(takeRows(values, getSources(), filler));
  }

  std::vector<Entry> entries;
};

} // namespace

static void reorder(Call &call) {
  Sparse x(call, 0);
  Selection all;
  for (int64_t entry = 0; entry < x.size(); ++entry)
    all.add(x.at(entry), entry);
  all.sort();
  all.addResults(call, x.rank(), x.values);
}

static void reshape(Call &call) {
  const Tensor &indices = call.input(0, 2);
  Shape from = call.integers(1, 1), to = call.integers(2, 1),
        flat = indices.toIntegers();
  // The dense tensor may be far too large for countElements to allow.
  auto multiplyAll = [](const Shape &shape) {
    return std::accumulate(shape.begin(), shape.end(), int64_t{1},
                           [](int64_t total, int64_t extent) {
                             if (extent < 0)
                               fail("the extent ", extent, " is negative");
                             return applyExtentFn(ExtentFn::Mul, total, extent);
                           });
  };
  int64_t size = multiplyAll(from);
  if (auto open = std::ranges::find(to, -1); open != to.end()) {
    *open = 1;
    if (multiplyAll(to) == 0)
      fail("cannot infer an extent beside one of 0");
    *open = size / multiplyAll(to);
  }
  if (multiplyAll(to) != size || indices.dim(1) != std::ssize(from) ||
      (size == 0 && indices.dim(0) != 0))
    fail("cannot reshape ", toString(from), " to ", toString(to));
  Shape moved(indices.dim(0) * to.size());
  for (int64_t entry = 0; entry < indices.dim(0); ++entry) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < from.size(); ++axis)
      offset =
          add(multiply(offset, from[axis]), flat[entry * from.size() + axis]);
    for (size_t axis = to.size(); axis-- > 0; offset /= to[axis])
      moved[entry * to.size() + axis] = axis == 0 ? offset : offset % to[axis];
  }
  call.addIntegers(from == to ? flat : moved,
                   Shape{indices.dim(0), std::ssize(to)});
  call.addIntegers(to);
}

static void fillEmptyRows(Call &call) {
  Sparse x(call, 0);
  if (x.rank() == 0 || x.shape[0] < 0)
    fail("the dense shape ", toString(x.shape), " has no rows");
  checkScratchSize<Selection::Entry>(x.shape[0]);
  Shape isEmpty(x.shape[0], 1), places(x.size());
  Selection all;
  for (int64_t entry = 0; entry < x.size(); ++entry) {
    all.add(x.at(entry), entry);
    int64_t row = all.entries.back().first[0];
    checkIndex(row, x.shape[0], "row");
    isEmpty[row] = 0;
  }
  for (int64_t row = 0; row < x.shape[0]; ++row)
    if (isEmpty[row]) {
      all.add(Shape(x.rank()), -1);
      all.entries.back().first[0] = row;
    }
  std::ranges::stable_sort(all.entries, {},
                           [](const auto &entry) { return entry.first[0]; });
  for (int64_t place = 0; int64_t source : all.getSources()) {
    if (source >= 0)
      places[source] = place;
    ++place;
  }
  all.addResults(call, x.rank(), x.values, call.input(3, 0));
  call.addIntegers(isEmpty);
  call.addIntegers(places);
}

static int64_t resolveAxis(int64_t axis, int64_t rank) {
  if (axis < 0)
    axis += rank;
  checkIndex(axis, rank, "axis");
  return axis;
}

static void concatenate(Call &call) {
  size_t count = call.inputs.size() / 3;
  Shape shape = call.integers(2 * count, 1);
  int64_t axis =
      resolveAxis(call.get<int64_t>("concat_dim"), std::ssize(shape));
  shape[axis] = 0;
  Selection all;
  for (size_t part = 0; part < count; ++part) {
    Sparse x(call, part, count);
    Shape expected = shape;
    expected[axis] = x.rank() > axis ? x.shape[axis] : 0;
    if (x.shape != expected)
      fail("cannot join the shape ", toString(x.shape), " to ",
           toString(shape));
    for (int64_t entry = 0; entry < x.size(); ++entry) {
      all.add(x.at(entry), std::ssize(all.entries));
      int64_t &coordinate = all.entries.back().first[axis];
      coordinate = add(coordinate, shape[axis]);
    }
    shape[axis] = applyExtentFn(ExtentFn::Add, shape[axis], x.shape[axis]);
  }
  all.sort();
  all.addResults(call, std::ssize(shape),
                 joinRows(std::span(call.inputs).subspan(count, count),
                          call.input(count).getDType(), {}));
  call.addIntegers(shape);
}

static void slice(Call &call) {
  Sparse x(call, 0);
  Shape start = call.integers(3, 1), size = call.integers(4, 1);
  if (start.size() != x.shape.size() || size.size() != x.shape.size())
    fail("the start and the size need one entry for each axis");
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (size[axis] < 0)
      fail("the size ", size[axis], " is negative");
    int64_t rest = applyExtentFn(ExtentFn::Sub, x.shape[axis], start[axis]);
    size[axis] = std::clamp<int64_t>(rest, 0, size[axis]);
  }
  Selection inside;
  for (int64_t entry = 0; entry < x.size(); ++entry) {
    Shape position = x.at(entry);
    std::ranges::transform(position, start, position.begin(),
                           [](int64_t at, int64_t first) {
                             return applyExtentFn(ExtentFn::Sub, at, first);
                           });
    if (std::ranges::equal(position, size, [](int64_t at, int64_t extent) {
          return at >= 0 && at < extent;
        }))
      inside.add(position, entry);
  }
  inside.addResults(call, x.rank(), x.values);
  call.addIntegers(size);
}

/// Takes coordinates. Gives the distinct ones in order, and each entry's place
/// among those.
static void group(Call &call) {
  const Tensor &indices = call.input(0, 2);
  Shape flat = indices.toIntegers(), groups(indices.dim(0));
  int64_t rank = indices.dim(1);
  Selection all;
  for (int64_t entry = 0; entry < indices.dim(0); ++entry)
    all.add({flat.begin() + entry * rank, flat.begin() + (entry + 1) * rank},
            entry);
  all.sort();
  std::vector<Shape> distinct;
  for (const auto &[position, entry] : all.entries) {
    if (distinct.empty() || distinct.back() != position)
      distinct.push_back(position);
    groups[entry] = std::ssize(distinct) - 1;
  }
  addIndices(call, distinct, rank);
  call.addIntegers(groups);
}

void dv::rt::addSparseBuiltins(BuiltinTable &table) {
  table["sparse.group"] = group;
  table["SparseConcat"] = concatenate;
  table["SparseFillEmptyRows"] = fillEmptyRows;
  table["SparseReorder"] = reorder;
  table["SparseReshape"] = reshape;
  table["SparseSlice"] = slice;
}
