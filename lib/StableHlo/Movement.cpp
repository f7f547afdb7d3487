// Builds the StableHLO ops that move or combine elements.

#include "dv/StableHlo/Builder.h"

#include "llvm/Support/InterleavedRange.h"

using namespace mlir;
using namespace dv;
using namespace dv::hlo;
using enum core::ExtentFn;

static std::string list(ArrayRef<int64_t> axes) {
  return llvm::interleaved_array(axes).str();
}

Value hlo::Builder::iota(ArrayRef<Extent> shape, int64_t axis) {
  RankedTensorType type = makeType(shape, getI64Type());
  NamedAttribute along = named("iota_dimension", axis);
  return type.hasStaticShape()
             ? emit("iota", type, {}, along)
             : emit("dynamic_iota", type, toVector(shape), along);
}

Value hlo::Builder::broadcast(Value x, ArrayRef<Extent> shape,
                              std::optional<Integers> axes) {
  RankedTensorType type = makeType(shape, getElement(x));
  NamedAttribute where =
      named("broadcast_dimensions",
            axes.value_or(count(type.getRank() - getRank(x), type.getRank())));
  if (type.hasStaticShape() && hlo::getType(x).hasStaticShape())
    return emit("broadcast_in_dim", type, x, where);
  return emit("dynamic_broadcast_in_dim", type, {x, toVector(shape)}, where);
}

Value hlo::Builder::reshape(Value x, ArrayRef<Extent> shape) {
  RankedTensorType type = makeType(shape, getElement(x));
  if (type.hasStaticShape())
    return type == x.getType() ? x : emit("reshape", type, x);
  return emit("dynamic_reshape", type, {x, toVector(shape)});
}

Value hlo::Builder::slice(Value x, ArrayRef<Extent> starts,
                          ArrayRef<int64_t> steps, ArrayRef<Extent> shape) {
  Shape firsts, limits, strides;
  for (auto [start, step, size, full] :
       llvm::zip_equal(starts, steps, shape, getShape(x))) {
    // An empty slice may start anywhere.
    firsts.push_back(apply(Min, apply(Max, start, extent(0)), full));
    limits.push_back(apply(
        Min, apply(Add, apply(Mul, size, extent(step)), firsts.back()), full));
    strides.push_back(extent(step));
  }
  Type type = makeType(shape, getElement(x));
  std::optional<Integers> from = getConstants(firsts),
                          to = getConstants(limits);
  if (from && to)
    return emit("slice", type, x,
                {named("start_indices", *from), named("limit_indices", *to),
                 named("strides", steps)});
  return emit("real_dynamic_slice", type,
              {x, toVector(firsts), toVector(limits), toVector(strides)});
}

Value hlo::Builder::pad(Value x, Value value, ArrayRef<Extent> lows,
                        ArrayRef<Extent> shape) {
  Shape highs;
  for (auto [low, size, own] : llvm::zip_equal(lows, shape, getShape(x)))
    highs.push_back(size ? apply(Sub, apply(Sub, size, own), low) : extent(0));
  Integers none(lows.size(), 0), sizes(hlo::getType(x).getShape());
  for (auto [size, given] : llvm::zip(sizes, shape))
    if (given)
      size = makeType(given, getI1Type()).getDimSize(0);
  Type type = hlo::getType(x).clone(sizes);
  std::optional<Integers> before = getConstants(lows),
                          after = getConstants(highs);
  if (before == none && after == none)
    return x;
  if (before && after)
    return emit("pad", type, {x, value},
                {named("edge_padding_low", *before),
                 named("edge_padding_high", *after),
                 named("interior_padding", none)});
  return emit("dynamic_pad", type,
              {x, value, toVector(lows), toVector(highs),
               constant(getI64TensorAttr(none))});
}

Value hlo::Builder::gather(Value x, Value indices, int64_t axis,
                           int64_t batchRank) {
  // Each index becomes a vector, which starts with its place in the batch.
  Shape sizes = getShape(x), places = getShape(indices), column = places;
  column.push_back(extent(1));
  Values parts;
  for (int64_t batch = 0; batch < batchRank; ++batch)
    parts.push_back(iota(column, batch));
  parts.push_back(broadcast(convert(indices, getI64Type()), column,
                            count(0, getRank(indices))));
  column.back() = extent(batchRank + 1);
  Value vectors = batchRank == 0
                      ? parts[0]
                      : emit("concatenate", makeType(column, getI64Type()),
                             parts, named("dimension", getRank(indices)));

  Shape shape(sizes.begin(), sizes.begin() + axis);
  shape.append(places.begin() + batchRank, places.end());
  Integers offsets = count(batchRank, axis), picked = count(0, batchRank);
  llvm::append_range(offsets, count(std::ssize(shape),
                                    std::ssize(shape) + getRank(x) - axis - 1));
  shape.append(sizes.begin() + axis + 1, sizes.end());
  picked.push_back(axis);
  for (int64_t collapsed : picked)
    sizes[collapsed] = apply(Min, sizes[collapsed], extent(1));

  NamedAttribute numbers = spelled(
      "dimension_numbers",
      llvm::formatv("gather<offset_dims = {0}, collapsed_slice_dims = {1}, "
                    "start_index_map = {1}, index_vector_dim = {2}>",
                    list(offsets), list(picked), getRank(indices)));
  Type type = makeType(shape, getElement(x));
  if (std::optional<Integers> known = getConstants(sizes))
    return emit("gather", type, {x, vectors},
                {numbers, named("slice_sizes", *known)});
  return emit("dynamic_gather", type, {x, vectors, toVector(sizes)}, numbers);
}

Value hlo::Builder::scatter(Value x, Value indices, Value updates,
                            std::optional<core::ScalarFn> fn) {
  NamedAttribute numbers = spelled(
      "scatter_dimension_numbers",
      llvm::formatv(
          "scatter<update_window_dims = {0}, inserted_window_dims = [0], "
          "scatter_dims_to_operand_dims = [0], index_vector_dim = {1}>",
          list(count(getRank(indices), getRank(updates))), getRank(indices)));
  Operation *op =
      emitMany("scatter", x.getType(),
               {x, convert(indices, getI64Type()), updates}, numbers, 1);
  fillWith(op->getRegion(0), fn, getElement(x));
  return op->getResult(0);
}

Value hlo::Builder::reduce(core::ScalarFn fn, Value x, Value initial,
                           ArrayRef<int64_t> axes) {
  if (axes.empty())
    return x;
  Integers kept;
  for (auto [axis, size] : llvm::enumerate(hlo::getType(x).getShape()))
    if (!llvm::is_contained(axes, axis))
      kept.push_back(size);
  Operation *op = emitMany("reduce", hlo::getType(x).clone(kept), {x, initial},
                           named("dimensions", axes), 1);
  fillWith(op->getRegion(0), fn, getElement(x));
  return op->getResult(0);
}
