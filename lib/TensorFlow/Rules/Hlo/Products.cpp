// Rules for XLA's products, convolutions and batch normalisations.

#include "Hlo/Hlo.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace dv;

namespace {

/// One side of a product, with its axes by role.
struct Factor {
  Factor(Expr x, Axes batch, Axes inner)
      : x(x), batch(std::move(batch)), inner(std::move(inner)),
        free(findOtherAxes(x.rank(), llvm::to_vector(llvm::concat<int64_t>(
                                         this->batch, this->inner)))) {}

  Expr toMatrices(const Dims &batchShape, const Axes &rows,
                  const Axes &columns) const {
    Expr arranged = x.getBuilder().transpose(
        x, llvm::to_vector(llvm::concat<const int64_t>(batch, rows, columns)));
    return reshape(arranged, chain({batchShape, product(selectDims(x, rows)),
                                    product(selectDims(x, columns))}));
  }

  Expr x;
  Axes batch, inner, free;
};

} // namespace

static bool endsSoftmax(Value value) {
  Operation *op = value.getDefiningOp();
  return core::isMap(op, core::ScalarFn::Div) &&
         core::isMap(op->getOperand(0).getDefiningOp(), core::ScalarFn::Exp);
}

static Expr multiplyFactors(const Factor &a, const Factor &b) {
  CoreBuilder &builder = a.x.getBuilder();
  Dims batch = builder.unify(selectDims(a.x, a.batch), selectDims(b.x, b.batch),
                             "the batches");
  builder.unify(selectDims(a.x, a.inner), selectDims(b.x, b.inner),
                "the contracted axes");
  Expr sums = builder.dot(a.toMatrices(batch, a.free, a.inner),
                          b.toMatrices(batch, b.inner, b.free));
  return reshape(
      sums, chain({batch, selectDims(a.x, a.free), selectDims(b.x, b.free)}));
}

static Expr multiplyGeneral(const HloOp &op, const Factor &lhs,
                            const Factor &rhs) {
  // The kernels want weights on the right, and an attention's on the left.
  bool isTurned = endsSoftmax(rhs.x.getValue()) ||
                  (lhs.x.getValue().getDefiningOp<ConstantOp>() &&
                   !rhs.x.getValue().getDefiningOp<ConstantOp>());
  if (!isTurned)
    return multiplyFactors(lhs, rhs);
  Expr turned = multiplyFactors(rhs, lhs);
  Axes order = llvm::to_vector(llvm::seq(turned.rank()));
  std::rotate(order.begin() + std::ssize(lhs.batch),
              order.end() - std::ssize(lhs.free), order.end());
  return op.b.transpose(turned, order);
}

/// An operand in the type of the sums. Booleans are counted.
static Expr getFactor(const HloOp &op, size_t position) {
  Type sum = op.getResultElement();
  return convert(op[position],
                 sum.isInteger(1) ? op.b.getOpBuilder().getI32Type() : sum);
}

static Results dotGeneral(const HloOp &op) {
  auto read = [&](size_t position, const std::string &side) {
    int64_t rank = op[position].rank();
    return Factor(getFactor(op, position),
                  op.getAxes(side + "_batching_dimensions", rank),
                  op.getAxes(side + "_contracting_dimensions", rank));
  };
  Factor lhs = read(0, "lhs"), rhs = read(1, "rhs");
  return convert(multiplyGeneral(op, lhs, rhs), op.getResultElement());
}

/// The order that brings a tensor to [first, spatial..., last].
static Axes readLayout(const HloOp &op, const std::string &first,
                       const std::string &spatial, const std::string &last) {
  Axes order = op.getInts(spatial + "_spatial_dimensions");
  order.insert(order.begin(), op.getInt(first + "_dimension", 0));
  order.push_back(op.getInt(last + "_dimension", 0));
  if (!isPermutationVector(order))
    rt::fail("its dimension numbers must name each axis once");
  return order;
}

static Results convolveGeneral(const HloOp &op) {
  CoreBuilder &b = op.b;
  Expr x = b.transpose(getFactor(op, 0),
                       readLayout(op, "input_batch", "input", "input_feature"));
  Axes kernel =
      readLayout(op, "kernel_input_feature", "kernel", "kernel_output_feature");
  std::rotate(kernel.begin(), kernel.begin() + 1, kernel.end() - 1);
  Expr filter =
      b.transpose(getFactor(op, 1).expectRank(x.rank(), "the filter"), kernel);
  int64_t count = x.rank() - 2, groups = op.getInt("feature_group_count", 1),
          batchGroups = op.getInt("batch_group_count", 1);
  Axes strides = op.getInts("window_strides", count, 1),
       spreads = op.getInts("lhs_dilation", count, 1),
       dilations = op.getInts("rhs_dilation", count, 1),
       reversals = op.getInts("window_reversal", count, 0);
  auto isBad = [](int64_t value) { return value < 1 || value > INT32_MAX; };
  if (isBad(groups) || isBad(batchGroups) ||
      llvm::any_of(llvm::concat<int64_t>(strides, spreads, dilations), isBad))
    rt::fail("its strides, dilations and counts of groups must be positive");
  Dims padding =
      op.name == "convolution"
          ? llvm::to_vector_of<Dim, 4>(op.getInts("padding", 2 * count, 0))
          : op.getDims(2, 2 * count);
  // Each part of the batch is a group of channels.
  if (batchGroups > 1) {
    Dim part = floorDiv(x.dim(0), batchGroups);
    b.unify(part * batchGroups, x.dim(0), "the batch and its groups");
    x = moveAxis(reshape(x, chain({{batchGroups, part}, dimsOf(x, 1)})), 0, -2);
    x = flatten(x, count + 1, count + 3);
    groups *= batchGroups;
  }
  b.unify(x.dim(-1), filter.dim(-2) * groups,
          "the depths of the input and the filter");
  b.unify(floorDiv(filter.dim(-1), groups) * groups, filter.dim(-1),
          "the filters and their groups");

  // The convolution adds positive padding itself.
  Dims lows, crops(x.rank(), 0), none = crops, gaps = crops;
  for (int64_t i = 0; i < count; ++i) {
    lows.push_back(max(padding[2 * i], 0));
    crops[i + 1] = min(padding[2 * i], 0);
    gaps[i + 1] = spreads[i] - 1;
    if (reversals[i] != 0)
      filter = reverseAxis(filter, i);
  }
  x = padAsHlo(x, x.like(0), crops, none, gaps);
  Dims shape = {x.dim(0)};
  for (int64_t i = 0; i < count; ++i) {
    b.require(0 < filter.dim(i), "the filter is empty");
    Dim reach = (filter.dim(i) - 1) * dilations[i] + 1;
    shape.push_back(
        max(floorDiv(x.dim(i + 1) + (lows[i] + padding[2 * i + 1] - reach),
                     strides[i]) +
                1,
            0));
  }
  shape.push_back(filter.dim(-1));
  Expr sums = b.emit<core::ConvOp>(x.getElementType(), shape, x, filter, lows,
                                   strides, dilations, groups);
  return b.transpose(convert(sums, op.getResultElement()),
                     invertPermutationVector(readLayout(
                         op, "output_batch", "output", "output_feature")));
}

static Expr normalizeFeatures(const HloOp &op, Expr mean, Expr variance) {
  Expr x = op[0];
  int64_t axis = x.resolveAxis(op.getInt("feature_index"));
  auto spread = [&](Expr vector) { return alongAxis(vector, axis, x.rank()); };
  return (x - spread(mean)) *
             spread(op[1] / sqrt(variance + op.getFloat("epsilon"))) +
         spread(op[2]);
}

static Results normalizeByBatch(const HloOp &op) {
  Expr x = op[0];
  int64_t axis = x.resolveAxis(op.getInt("feature_index"));
  Axes others = findOtherAxes(x.rank(), axis);
  Expr center = mean(x, others),
       distance = x - alongAxis(center, axis, x.rank());
  Expr variance = mean(distance * distance, others);
  return {normalizeFeatures(op, center, variance), center, variance};
}

void dv::addHloProductRules(HloRuleTable &rules) {
  rules["batch_norm_inference"] = [](const HloOp &op) {
    return normalizeFeatures(op, op[3], op[4]);
  };
  rules["batch_norm_training"] = normalizeByBatch;
  rules["convolution"] = rules["dynamic_conv"] = convolveGeneral;
  rules["dot"] = [](const HloOp &op) {
    Factor lhs(getFactor(op, 0), {}, {op[0].resolveAxis(-1)}),
        rhs(getFactor(op, 1), {}, {op[1].resolveAxis(0)});
    return convert(multiplyGeneral(op, lhs, rhs), op.getResultElement());
  };
  rules["dot_general"] = dotGeneral;
  rules["einsum"] = [](const HloOp &op) {
    Attribute equation =
        op.b.getOpBuilder().getStringAttr(op.getString("einsum_config"));
    return op.callRule("Einsum", op.inputs,
                       NamedAttribute("equation", equation));
  };
}
