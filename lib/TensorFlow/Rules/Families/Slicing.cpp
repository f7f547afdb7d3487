// Rules for the ops that take tensors apart and put them together.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

/// XLA checks a constant start, and clamps any other.
static Dim clampStart(Dim start, Dim last) {
  return start.getConstant() ? start : max(min(start, last), 0);
}

namespace {

/// What a StridedSlice's operands and masks select.
struct StridedSlice {
  StridedSlice(const Node &n, Expr x) : box(x) {
    Dims begins = n.b.getElements(n[1]), ends = n.b.getElements(n[2]);
    Dims steps = n.b.getElements(n[3]);
    int64_t count = std::ssize(begins);
    if (ends.size() != begins.size() || steps.size() != begins.size() ||
        count > 32)
      rt::fail("begin, end and strides must have one length, of at most 32");
    auto isSet = [&](StringRef mask, int64_t i) {
      return (n.getInt(mask, 0) >> i & 1) != 0;
    };
    auto takesAxis = [&](int64_t i) {
      return !isSet("ellipsis_mask", i) && !isSet("new_axis_mask", i);
    };
    int64_t skipped = x.rank() - llvm::count_if(llvm::seq(count), takesAxis);
    if (skipped < 0 ||
        llvm::popcount<uint64_t>(n.getInt("ellipsis_mask", 0)) > 1)
      rt::fail("the slice has too many indices or ellipses for rank ",
               x.rank());

    int64_t axis = 0;
    auto skip = [&] {
      for (; skipped > 0; --skipped)
        shape.push_back(box.extents[axis++]);
    };
    for (int64_t i = 0; i < count; ++i) {
      if (isSet("ellipsis_mask", i))
        skip();
      else if (isSet("new_axis_mask", i))
        shape.push_back(1);
      else if (isSet("shrink_axis_mask", i))
        pick(n, axis++, begins[i]);
      else
        stride(n.b, axis++,
               isSet("begin_mask", i) ? std::nullopt : std::optional(begins[i]),
               isSet("end_mask", i) ? std::nullopt : std::optional(ends[i]),
               steps[i]);
    }
    skip();
  }

  void pick(const Node &n, int64_t axis, Dim index) {
    Dim extent = box.extents[axis];
    box.extents[axis] = 1;
    // A comparison of extents is 1 or 0, so a negative index wraps around.
    Dim start = index + (index < 0) * extent;
    if (isUnderXla(n))
      start = clampStart(start, extent - 1);
    box.starts[axis] = start;
    n.b.require((0 <= start) & (start < extent),
                "the index {} is out of range for an axis of extent {}",
                {index, extent});
  }

  void stride(CoreBuilder &b, int64_t axis, std::optional<Dim> begin,
              std::optional<Dim> end, Dim step) {
    b.require(!equal(step, 0), "a stride is zero");
    Dim extent = box.extents[axis], backward = step < 0;
    Dim lowest = 0 - backward, highest = extent - backward;
    auto clamp = [&](Dim index) {
      return min(max(index + (index < 0) * extent, lowest), highest);
    };
    Dim first = begin ? clamp(*begin) : choose(backward, highest, lowest);
    Dim last = end ? clamp(*end) : choose(backward, lowest, highest);
    box.starts[axis] = first;
    box.steps[axis] = step;
    box.extents[axis] = max(ceilDiv(last - first, step), 0);
    shape.push_back(box.extents[axis]);
  }

  Expr update(Expr x, Expr value) const {
    CoreBuilder &b = x.getBuilder();
    return b.updateSlice(x, box,
                         b.reshape(b.broadcast(value, shape), box.extents));
  }

  Box box;
  /// The box's extents, with new axes added and shrunk ones dropped.
  Dims shape;
};

} // namespace

static Results slice(const Node &n) {
  Box box(n[0]);
  Dims sizes = n.b.getElements(n[2]);
  box.starts = n.b.getElements(n[1]);
  if (box.starts.size() != box.extents.size() ||
      sizes.size() != box.extents.size())
    rt::fail("begin and size need one entry for each axis");
  for (auto [start, size, extent] : llvm::zip(box.starts, sizes, box.extents)) {
    size = choose(equal(size, -1), extent - start, size);
    if (isUnderXla(n))
      start = clampStart(start, extent - size);
    n.b.require((0 <= start) & (0 <= size) & (start + size <= extent),
                "{} elements from {} do not fit in an axis of extent {}",
                {size, start, extent});
  }
  box.extents = sizes;
  return n.b.slice(n[0], box);
}

static Results cut(Expr x, int64_t axis, ArrayRef<Dim> sizes) {
  Results parts;
  Box box(x);
  for (Dim size : sizes) {
    box.extents[axis] = size;
    parts.push_back(x.getBuilder().slice(x, box));
    box.starts[axis] = box.starts[axis] + size;
  }
  return parts;
}

static Results split(const Node &n) {
  int64_t axis = n[1].resolveAxis(n.getAxis(0)),
          count = std::ssize(n.resultTypes);
  Dim extent = n[1].dim(axis), size = floorDiv(extent, count);
  n.b.require(equal(size * count, extent),
              "cannot split an extent of {} into {} equal parts",
              {extent, count});
  return cut(n[1], axis, Dims(count, size));
}

static Results splitBySizes(const Node &n) {
  int64_t axis = n[0].resolveAxis(n.getAxis(2));
  Dims sizes = n.b.getElements(n[1]);
  Dim rest = n[0].dim(axis), total = 0;
  for (Dim size : sizes)
    rest = rest - max(size, 0);
  for (Dim &size : sizes) {
    size = choose(equal(size, -1), rest, size);
    n.b.require(0 <= size, "the size {} is negative", size);
    total = total + size;
  }
  n.b.unify(total, n[0].dim(axis), "the sum of the sizes and the extent");
  return cut(n[0], axis, sizes);
}

static Results unpack(const Node &n) {
  int64_t axis = n[0].resolveAxis(n.getInt("axis", 0));
  Dims shape = n[0].dims();
  n.b.unify(shape[axis], std::ssize(n.resultTypes),
            "the extent and the number of results");
  shape.erase(shape.begin() + axis);
  Results parts = cut(n[0], axis, Dims(n.resultTypes.size(), 1));
  for (Expr &part : parts)
    part = n.b.reshape(part, shape);
  return parts;
}

static Results reverse(const Node &n) {
  Box box(n[0]);
  Axes axes = n.b.getIntegers(n[1], "the axes");
  // The first version has a flag for each axis.
  if (n.kind == "Reverse")
    axes =
        llvm::filter_to_vector(llvm::seq(std::ssize(axes)),
                               [&](int64_t axis) { return axes[axis] != 0; });
  for (int64_t axis : axes) {
    axis = n[0].resolveAxis(axis);
    if (box.steps[axis].is(-1))
      rt::fail("an axis is reversed twice");
    box.starts[axis] = box.extents[axis] - 1;
    box.steps[axis] = -1;
  }
  return n.b.slice(n[0], box);
}

static Expr pad(const Node &n, Expr value) {
  Dims paddings = n.b.getElements(n[1]), lows, highs;
  if (std::ssize(paddings) != 2 * n[0].rank())
    rt::fail("the paddings need two entries for each axis");
  for (int64_t axis = 0; axis < n[0].rank(); ++axis) {
    lows.push_back(paddings[2 * axis]);
    highs.push_back(paddings[2 * axis + 1]);
  }
  return n.b.pad(n[0], value, lows, highs);
}

/// Where each of several shapes starts when they are joined along an axis.
static Results findOffsets(const Node &n) {
  Results results;
  Dims offsets(n.b.getElements(n[1]).size(), 0);
  int64_t rank = std::ssize(offsets), axis = n.getAxis(0);
  if (axis < -rank || axis >= rank)
    rt::fail("a shape of rank ", rank, " has no axis ", axis);
  if (axis < 0)
    axis += rank;
  for (Expr shape : n.inputs.drop_front()) {
    n.b.unify(shape.dims(), {rank}, "the shapes");
    results.push_back(n.b.pack(shape.getElementType(), rank, offsets));
    offsets[axis] = offsets[axis] + n.b.getElements(shape)[axis];
  }
  return results;
}

void dv::addSlicingRules(RuleTable &rules) {
  rules["ConcatV2"].emit = [](const Node &n) {
    int64_t axis = n.getAxis(n.inputs.size() - 1);
    return n.b.concat(n.inputs.drop_back(), axis);
  };
  rules["Concat"].emit = [](const Node &n) {
    int64_t axis = n.getAxis(0);
    return n.b.concat(n.inputs.drop_front(), axis);
  };
  rules["ConcatOffset"].emit = findOffsets;
  rules["Pad"].emit = [](const Node &n) { return pad(n, n[0].like(0)); };
  rules["PadV2"].emit = [](const Node &n) { return pad(n, n[2]); };
  rules["Reverse"].emit = rules["ReverseV2"].emit = reverse;
  rules["Slice"].emit = slice;
  rules["Split"].emit = split;
  rules["SplitV"].emit = splitBySizes;
  rules["StridedSlice"].emit = [](const Node &n) {
    StridedSlice slice(n, n[0]);
    return n.b.reshape(n.b.slice(n[0], slice.box), slice.shape);
  };
  rules["StridedSliceGrad"].emit = [](const Node &n) {
    Expr zeros = n.b.broadcast(n[4].like(0), n.b.getElements(n[0]));
    StridedSlice slice(n, zeros);
    n.b.unify(n[4].dims(), slice.shape, "the gradient and the slice");
    return slice.update(zeros, n[4]);
  };
  rules["TensorStridedSliceUpdate"].emit = [](const Node &n) {
    return StridedSlice(n, n[0]).update(n[0], n[4]);
  };
  rules["Unpack"].emit = unpack;
}
