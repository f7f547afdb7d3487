// Rules for XLA's ops that make shapes or move elements. A static op and its
// dynamic twin differ only in where their extents come from.

#include "Hlo/Hlo.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace dv;

static Dims asDims(ArrayRef<int64_t> numbers) {
  return llvm::to_vector_of<Dim>(numbers);
}

/// The result's shape: an operand of the dynamic op, and the type of the other.
static Dims findShape(const HloOp &op, size_t position) {
  return op.name.starts_with("dynamic_") ? readShape(op[position])
                                         : op.getResultShape();
}

static Results broadcastInDim(const HloOp &op) {
  Dims shape = findShape(op, 1);
  Axes places = op.getAxes("broadcast_dimensions", std::ssize(shape));
  Expr x = op[0].expectRank(std::ssize(places), "the operand");
  Axes order = llvm::to_vector(llvm::seq(x.rank()));
  llvm::sort(order,
             [&](int64_t a, int64_t b) { return places[a] < places[b]; });
  Dims spread(shape.size(), 1);
  for (auto [place, dim] : llvm::zip(places, x.dims()))
    spread[place] = dim;
  // A broadcast adds the leading axes itself.
  size_t first = places.empty() ? shape.size() : places[order[0]];
  x = op.b.transpose(x, order);
  if (std::ranges::equal(spread, shape, &Dim::is))
    return reshape(x, shape);
  return filled(reshape(x, ArrayRef(spread).drop_front(first)), shape);
}

static Results changeShape(const HloOp &op) {
  Dims shape = findShape(op, 1);
  op.b.unify(op[0].size(), product(shape), "the sizes before and after");
  return reshape(op[0], shape);
}

static Results countUp(const HloOp &op) {
  Dims shape = findShape(op, 0);
  Axes axis = op.getAxes("iota_dimension", std::ssize(shape));
  if (axis.size() != 1)
    rt::fail("it needs one axis");
  Expr counts = countAlong(op.b, shape[axis[0]], axis[0], std::ssize(shape));
  return filled(convert(counts, op.getResultElement()), shape);
}

static Expr sliceBetween(Expr x, const Dims &starts, const Dims &limits,
                         const Dims &steps) {
  Box box(x);
  box.starts = starts;
  box.steps = steps;
  for (auto [start, limit, step, extent] :
       llvm::zip(starts, limits, steps, box.extents)) {
    x.getBuilder().require(
        (0 <= start) & (start <= limit) & (limit <= extent) & (0 < step),
        "cannot slice from {} to {} of {} by {}", {start, limit, extent, step});
    extent = ceilDiv(limit - start, step);
  }
  return x.getBuilder().slice(x, box);
}

/// A box of `sizes` at the operands from `first` on, moved to lie within `x`.
static Box clampBox(const HloOp &op, size_t first, const Dims &sizes) {
  Box box(op[0]);
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    Dim room = box.extents[axis] - size;
    op.b.require((0 <= size) & (0 <= room), "a slice of {} does not fit in {}",
                 {size, box.extents[axis]});
    if (!room.is(0))
      box.starts[axis] = min(max(toDim(op[first + axis]), 0), room);
    box.extents[axis] = size;
  }
  return box;
}

Expr dv::padAsHlo(Expr x, Expr value, ArrayRef<Dim> lows, ArrayRef<Dim> highs,
                  ArrayRef<Dim> interiors) {
  CoreBuilder &b = x.getBuilder();
  Dims before, after, shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!interiors[axis].is(0)) {
      Dims none(x.rank() + 1, 0), gaps = none;
      gaps[axis + 1] = interiors[axis];
      x = flatten(b.pad(expand(x, axis + 1), value, none, gaps), axis,
                  axis + 2);
      x = narrow(x, axis, 0, max(x.dim(axis) - interiors[axis], 0));
    }
    before.push_back(max(lows[axis], 0));
    after.push_back(max(highs[axis], 0));
    shape.push_back(x.dim(axis) + (lows[axis] + highs[axis]));
    b.require(0 <= shape.back(), "the padding leaves an extent of {}",
              shape.back());
  }
  x = b.pad(x, value, before, after);
  Box kept(x);
  kept.extents = shape;
  for (auto [start, low] : llvm::zip(kept.starts, lows))
    start = max(0 - low, 0);
  return b.slice(x, kept);
}

/// JAX checks its symbolic extents so. The message numbers its values.
static Results assertShape(const HloOp &op) {
  Dims values;
  std::string message;
  StringRef rest = op.getString("error_message");
  while (!rest.empty()) {
    size_t number = 0;
    if (rest.consume_front("{") && !rest.consumeInteger(10, number) &&
        rest.consume_front("}")) {
      values.push_back(toDim(op[number + 1]));
      message += "{}";
    } else if (!rest.empty()) {
      message += rest.front() == '{' ? '(' : rest.front();
      rest = rest.drop_front();
    }
  }
  op.b.require(toDim(op[0]), message, values);
  return {};
}

void dv::addHloMovementRules(HloRuleTable &rules) {
  rules["@shape_assertion"] = assertShape;
  rules["broadcast"] = [](const HloOp &op) {
    return filled(op[0],
                  chain({asDims(op.getInts("broadcast_sizes")), op[0].dims()}));
  };
  rules["broadcast_in_dim"] = rules["dynamic_broadcast_in_dim"] =
      broadcastInDim;
  rules["concatenate"] = [](const HloOp &op) {
    return op.b.concat(op.inputs, op.getInt("dimension"));
  };
  rules["dynamic_pad"] = [](const HloOp &op) {
    int64_t rank = op[0].rank();
    return padAsHlo(op[0], op[1], op.getDims(2, rank), op.getDims(3, rank),
                    op.getDims(4, rank));
  };
  rules["dynamic_slice"] = [](const HloOp &op) {
    return op.b.slice(
        op[0],
        clampBox(op, 1, asDims(op.getInts("slice_sizes", op[0].rank()))));
  };
  rules["dynamic_update_slice"] = [](const HloOp &op) {
    Expr update = op[1].expectRank(op[0].rank(), "the update");
    return op.b.updateSlice(op[0], clampBox(op, 2, update.dims()), update);
  };
  rules["get_dimension_size"] = [](const HloOp &op) {
    return toScalar(op.b, op[0].dim(op.getInt("dimension")),
                    op.getResultElement());
  };
  rules["iota"] = rules["dynamic_iota"] = countUp;
  rules["pad"] = [](const HloOp &op) {
    auto get = [&](StringRef name) {
      return asDims(op.getInts(name, op[0].rank()));
    };
    return padAsHlo(op[0], op[1], get("edge_padding_low"),
                    get("edge_padding_high"), get("interior_padding"));
  };
  rules["real_dynamic_slice"] = [](const HloOp &op) {
    int64_t rank = op[0].rank();
    return sliceBetween(op[0], op.getDims(1, rank), op.getDims(2, rank),
                        op.getDims(3, rank));
  };
  rules["reshape"] = rules["dynamic_reshape"] = changeShape;
  rules["reverse"] = [](const HloOp &op) {
    Expr x = op[0];
    for (int64_t axis : op.getAxes("dimensions", x.rank()))
      x = reverseAxis(x, axis);
    return x;
  };
  rules["slice"] = [](const HloOp &op) {
    auto get = [&](StringRef name) {
      return asDims(op.getInts(name, op[0].rank()));
    };
    return sliceBetween(op[0], get("start_indices"), get("limit_indices"),
                        get("strides"));
  };
  rules["transpose"] = [](const HloOp &op) {
    return op.b.transpose(op[0], op.getInts("permutation"));
  };
}
