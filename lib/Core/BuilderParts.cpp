// Finds the slices and the concatenations that undo each other.
//
// A decoder often joins its cache with the newest key, and takes the two apart
// again to store one in the other. Once those cancel, the update is of the
// cache itself, which the runtime does in place:
//
//   all = concat(cache, key)
//   update(all[:-1], all[-1:])   =>   update(cache, key)
//
// Another updates each layer's slice of the cache, and stacks them again:
//
//   stack(update(cache[0], a), update(cache[1], b))
//                                =>   update(update(cache, a), b)

#include "BuilderParts.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace dv;

namespace {

/// An extent in terms of the one part of a concatenation whose length varies.
struct Length {
  bool operator==(const Length &) const = default;
  Length operator+(Length other) const {
    return {parts + other.parts, rest + other.rest};
  }
  /// For any length of that part.
  bool isAtMost(Length other) const {
    return parts <= other.parts && rest <= other.rest;
  }

  int64_t parts = 0, rest = 0;
};

/// Works out the arithmetic by which a slice clamps its bounds.
struct Ruler {
  std::optional<Length> measure(Value extent, int depth = 8) const;

  /// The concatenation's extent, and its length.
  Value total;
  Length whole;
};

} // namespace

std::optional<Length> Ruler::measure(Value extent, int depth) const {
  // Sums of these cannot overflow.
  constexpr int64_t kLargest = int64_t{1} << 40;
  if (std::optional<int64_t> known = getConstantIntValue(extent)) {
    if (*known < -kLargest || *known > kLargest)
      return std::nullopt;
    return Length{0, *known};
  }
  if (extent == total)
    return whole;
  auto op = extent.getDefiningOp<core::ExtentOp>();
  if (!op || depth == 0)
    return std::nullopt;
  std::optional<Length> a = measure(op.getLhs(), depth - 1),
                        b = measure(op.getRhs(), depth - 1);
  if (!a || !b)
    return std::nullopt;
  if (op.getFn() == core::ExtentFn::Add)
    return *a + *b;
  if (op.getFn() == core::ExtentFn::Sub)
    return *a + Length{-b->parts, -b->rest};
  if (b->isAtMost(*a))
    std::swap(a, b);
  if (!a->isAtMost(*b))
    return std::nullopt;
  if (op.getFn() == core::ExtentFn::Min)
    return a;
  return op.getFn() == core::ExtentFn::Max ? b : std::nullopt;
}

/// The part that has this start and extent along the concatenation's own axis.
static std::optional<Expr> matchPart(Expr joined, Dim start, Dim extent) {
  CoreBuilder &b = joined.getBuilder();
  auto concat = joined.getValue().getDefiningOp<core::ConcatOp>();
  auto axis = static_cast<int64_t>(concat.getAxis());
  SmallVector<Length> lengths;
  Ruler ruler{b.materialize(joined.dim(axis)), {}};
  for (Value part : concat.getInputs()) {
    int64_t size = core::getShape(part)[axis];
    lengths.push_back(size < 0 ? Length{1, 0} : Length{0, size});
    ruler.whole = ruler.whole + lengths.back();
  }
  if (ruler.whole.parts > 1)
    return std::nullopt;
  std::optional<Length> first = ruler.measure(b.materialize(start)),
                        count = ruler.measure(b.materialize(extent));
  Length offset;
  for (auto [part, length] : llvm::zip(concat.getInputs(), lengths)) {
    if (first == offset && count == length)
      return b.wrap(part);
    offset = offset + length;
  }
  return std::nullopt;
}

/// Where `axis` of `x` is in `source`, if they differ only in axes of extent 1.
static std::optional<int64_t> findAxisIn(Expr source, Expr x, int64_t axis) {
  auto listLong = [](Expr tensor) {
    return llvm::filter_to_vector(llvm::seq(tensor.rank()), [&](int64_t own) {
      return !tensor.dim(own).is(1);
    });
  };
  auto from = listLong(source), to = listLong(x);
  if (from.size() != to.size())
    return std::nullopt;
  std::optional<int64_t> found;
  for (auto [before, after] : llvm::zip(from, to)) {
    if (!source.dim(before).is(x.dim(after)))
      return std::nullopt;
    if (after == axis)
      found = before;
  }
  return found;
}

/// It also looks into a stack, such as that of the keys and the values.
static std::optional<Expr> findPartAlong(Expr x, int64_t axis, Dim start,
                                         Dim extent, bool mayUnstack) {
  CoreBuilder &b = x.getBuilder();
  if (auto reshape = x.getValue().getDefiningOp<core::ReshapeOp>()) {
    if (!reshape.getInput().getDefiningOp<core::ConcatOp>())
      return std::nullopt;
    Expr source = b.wrap(reshape.getInput());
    std::optional<int64_t> own = findAxisIn(source, x, axis);
    if (!own)
      return std::nullopt;
    std::optional<Expr> part =
        findPartAlong(source, *own, start, extent, mayUnstack);
    if (!part)
      return std::nullopt;
    Dims shape = x.dims();
    shape[axis] = part->dim(*own);
    return b.reshape(*part, shape);
  }
  auto concat = x.getValue().getDefiningOp<core::ConcatOp>();
  if (!concat)
    return std::nullopt;
  if (std::cmp_equal(concat.getAxis(), axis))
    return matchPart(x, start, extent);
  if (!mayUnstack)
    return std::nullopt;
  SmallVector<Expr> parts;
  for (Value layer : concat.getInputs()) {
    std::optional<Expr> part = findPartAlong(b.wrap(layer), axis, start, extent,
                                             /*mayUnstack=*/false);
    if (!part)
      return std::nullopt;
    parts.push_back(*part);
  }
  return b.concat(parts, static_cast<int64_t>(concat.getAxis()));
}

std::optional<Expr> dv::findPart(Expr x, const Box &box) {
  std::optional<int64_t> cut;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    bool isWhole = box.extents[axis].is(x.dim(axis));
    if (!box.steps[axis].is(1) || (cut && !isWhole))
      return std::nullopt;
    if (!isWhole)
      cut = axis;
  }
  if (!cut)
    return std::nullopt;
  std::optional<Expr> part = findPartAlong(
      x, *cut, box.starts[*cut], box.extents[*cut], /*mayUnstack=*/true);
  // Another part may have told the concatenation more about its extents.
  for (auto [axis, extent] : llvm::enumerate(box.extents))
    if (part && extent.getConstant() && part->getType().isDynamicDim(axis))
      return std::nullopt;
  return part;
}

/// The tensor of which `parts` are all the slices along `axis`, in order.
static std::optional<Expr> findSliced(ArrayRef<Expr> parts, int64_t axis) {
  Value source;
  int64_t offset = 0;
  for (Expr part : parts) {
    auto slice = part.getValue().getDefiningOp<core::SliceOp>();
    if (!slice || (source && slice.getInput() != source) ||
        !llvm::all_of(slice.getSteps(), isOneInteger) ||
        !isConstantIntValue(slice.getStarts()[axis], offset))
      return std::nullopt;
    source = slice.getInput();
    Expr whole = part.getBuilder().wrap(source);
    for (int64_t other = 0; other < part.rank(); ++other)
      if (other != axis && !part.dim(other).is(whole.dim(other)))
        return std::nullopt;
    offset += part.getType().getDimSize(axis);
  }
  if (core::getShape(source)[axis] != offset)
    return std::nullopt;
  return parts[0].getBuilder().wrap(source);
}

namespace {
struct Update {
  Box box;
  Expr value;
};
} // namespace

/// What `part` was before it was updated. Adds the updates in their order, as
/// they lie in a concatenation that has the part at `offset`.
static Expr peelUpdates(Expr part, int64_t axis, Dim offset,
                        SmallVectorImpl<Update> &updates) {
  CoreBuilder &b = part.getBuilder();
  Value inner = part.getValue();
  if (auto reshape = inner.getDefiningOp<core::ReshapeOp>())
    inner = reshape.getInput();
  size_t earlier = updates.size();
  while (auto update = inner.getDefiningOp<core::UpdateSliceOp>()) {
    if (!llvm::all_of(update.getSteps(), isOneInteger))
      break;
    Expr whole = b.wrap(inner), value = b.wrap(update.getUpdate());
    Box box(part);
    for (int64_t to = 0; to < part.rank(); ++to) {
      if (std::optional<int64_t> from = findAxisIn(whole, part, to)) {
        box.starts[to] = Dim(b, update.getStarts()[*from]);
        box.extents[to] = value.dim(*from);
      }
    }
    // An update may also be empty along an axis of extent 1.
    auto isKept = [&](int64_t own) {
      return findAxisIn(part, whole, own) ||
             (whole.dim(own).is(1) && value.dim(own).is(1));
    };
    if (!llvm::all_of(llvm::seq(whole.rank()), isKept))
      break;
    box.starts[axis] = box.starts[axis] + offset;
    updates.insert(updates.begin() + earlier,
                   {box, b.reshape(value, box.extents)});
    inner = update.getInput();
  }
  return updates.size() == earlier ? part
                                   : b.reshape(b.wrap(inner), part.dims());
}

std::optional<Expr> dv::findWhole(ArrayRef<Expr> parts, int64_t axis) {
  SmallVector<Expr> pieces;
  SmallVector<Update, 0> updates;
  int64_t offset = 0;
  for (Expr part : parts) {
    if (part.getType().isDynamicDim(axis))
      return std::nullopt;
    pieces.push_back(peelUpdates(part, axis, offset, updates));
    offset += part.getType().getDimSize(axis);
  }
  std::optional<Expr> sliced = findSliced(pieces, axis);
  if (!sliced)
    return std::nullopt;
  Expr whole = *sliced;
  for (const Update &update : updates)
    whole = whole.getBuilder().updateSlice(whole, update.box, update.value);
  return whole;
}
