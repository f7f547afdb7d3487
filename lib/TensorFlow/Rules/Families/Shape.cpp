// Rules for the ops that read, change or fill shapes.

#include "Families/Rules.h"
#include "dv/Dialect/Graph.h"

using namespace mlir;
using namespace dv;

static Expr getShape(const Node &n, size_t position) {
  return n.b.pack(n.getResultElement(position), n[position].rank(),
                  n[position].dims());
}

static Results changeShape(const Node &n) {
  Dims from = n[0].dims(), shape = n.b.getElements(n[1]), given;
  Dim open = 0, hasZero = 0;
  for (Dim dim : shape) {
    n.b.require((0 <= dim) | equal(dim, -1), "the extent {} is negative", dim);
    open = open + equal(dim, -1);
    hasZero = hasZero | equal(dim, 0);
    given.push_back(choose(equal(dim, -1), 1, dim));
  }
  n.b.require(open < 2, "only one extent may be -1");
  if (!open.is(0)) {
    // Cancelling keeps a batch extent recognisable. If a zero remains among the
    // given extents, TensorFlow leaves the zeros out on both sides.
    Dim inferred = n.b.divideProducts(from, given);
    bool cancelled = llvm::all_of(given, [&](Dim dim) {
      return dim.getConstant().value_or(0) > 0 ||
             (!dim.is(0) &&
              llvm::any_of(from, [&](Dim other) { return other.is(dim); }));
    });
    if (!cancelled) {
      auto nonzero = [](ArrayRef<Dim> dims) {
        return product(
            llvm::map_to_vector(dims, [](Dim dim) { return max(dim, 1); }));
      };
      inferred =
          choose(hasZero, floorDiv(nonzero(from), nonzero(given)), inferred);
    }
    for (Dim &dim : shape)
      dim = choose(equal(dim, -1), inferred, dim);
  }
  n.b.unify(n.b.divideProducts(from, {}), n.b.divideProducts(shape, {}),
            "the sizes before and after");
  return n.b.reshape(n[0], shape);
}

static Results squeeze(const Node &n) {
  Axes axes = n.getInts("squeeze_dims");
  for (int64_t &axis : axes)
    axis = n[0].resolveAxis(axis);
  Dims shape;
  for (auto [axis, dim] : llvm::enumerate(n[0].dims())) {
    if (llvm::is_contained(axes, axis)) {
      n.b.require(equal(dim, 1), "cannot squeeze an axis of extent {}", dim);
    } else if (!axes.empty()) {
      shape.push_back(dim);
    } else if (!dim.is(1)) {
      n.b.require(
          !equal(dim, 1),
          "a dynamic extent is 1, which would change the result's rank; "
          "name the axes to squeeze, or use --input-shape");
      shape.push_back(dim);
    }
  }
  return n.b.reshape(n[0], shape);
}

static Results tile(const Node &n) {
  Dims multiples = readShape(n[1]), spaced, repeated, shape;
  n[0].expectRank(std::ssize(multiples), "the input");
  for (auto [dim, multiple] : llvm::zip(n[0].dims(), multiples)) {
    spaced.append({1, dim});
    repeated.append({multiple, dim});
    shape.push_back(multiple * dim);
  }
  return n.b.reshape(n.b.broadcast(n.b.reshape(n[0], spaced), repeated), shape);
}

static Results range(const Node &n) {
  Expr start = n.getScalar(0), limit = n.getScalar(1), step = n.getScalar(2);
  Dim count;
  if (start.getElementType().isInteger()) {
    Dim first = n.b.getElements(start)[0], last = n.b.getElements(limit)[0];
    Dim stride = n.b.getElements(step)[0];
    n.b.require(((0 < stride) & (first <= last)) |
                    ((stride < 0) & (last <= first)),
                "steps of {} do not lead from {} to {}", {stride, first, last});
    count = ceilDiv(last - first, stride);
  } else {
    Expr steps = widenHalf(limit - start) / widenHalf(step);
    Expr rounded = select((steps >= 0) & differ(step, 0),
                          apply(core::ScalarFn::Ceil, steps), steps.like(-1));
    count =
        n.b.getElements(convert(rounded, n.b.getOpBuilder().getI64Type()))[0];
    n.b.require(0 <= count,
                "the steps do not lead from the start to the limit");
  }
  return start + n.b.iota(start.getElementType(), count) * step;
}

static Results spaceEvenly(const Node &n) {
  Expr start = n.getScalar(0), stop = n.getScalar(1);
  Dim count = toDim(n[2]), steps = max(count - 1, 1);
  n.b.require(0 < count, "the count {} is not positive", count);
  Expr at = countAlong(n.b, count);
  return select(equal(at, steps), stop,
                start + (stop - start) / steps *
                            convert(at, start.getElementType()));
}

static Results oneHot(const Node &n) {
  int64_t axis = n.getInt("axis", -1);
  Type index = n.b.getOpBuilder().getI64Type();
  Expr indices = expand(convert(n[0], index), axis);
  n[1].expectRank(0, "the depth");
  Expr classes = n.b.iota(index, readShape(n[1])[0]);
  return select(equal(indices, alongAxis(classes, indices.resolveAxis(axis),
                                         indices.rank())),
                n[2].expectRank(0, "on_value"),
                n[3].expectRank(0, "off_value"));
}

static Results ensureShape(const Node &n) {
  auto shape = n.options.getAs<graph::ShapeAttr>("shape");
  if (!shape || !shape.getRanked())
    return n[0];
  Dims dims =
      n[0].expectRank(std::ssize(shape.getExtents()), "the input").dims();
  for (auto [dim, extent] : llvm::zip(dims, shape.getExtents()))
    if (extent >= 0)
      dim = n.b.unify(dim, extent, "an extent and the one ensured");
  return n.b.reshape(n[0], dims);
}

static Results toBool(const Node &n) {
  if (n[0].rank() != 0)
    return differ(toScalar(n.b, n[0].size(), n.b.getOpBuilder().getI64Type()),
                  0);
  return n[0].getElementType().isInteger(1) ? n[0] : differ(n[0], 0);
}

void dv::addShapeRules(RuleTable &rules) {
  for (StringRef kind : {"DeepCopy", "GuaranteeConst", "Identity", "IdentityN",
                         "PreventGradient", "Snapshot", "StopGradient"})
    rules[kind].emit = [](const Node &n) { return Results(n.inputs); };

  constexpr StringLiteral kReason = "it reads a shape";
  rules["Rank"] = {[](const Node &n) {
                     return toScalar(n.b, n[0].rank(), n.getResultElement());
                   },
                   kReason};
  rules["Size"] = {[](const Node &n) {
                     return toScalar(n.b, n[0].size(), n.getResultElement());
                   },
                   kReason};
  rules["Shape"] =
      rules["ShapeN"] = {[](const Node &n) {
                           Results shapes;
                           for (size_t i = 0; i < n.inputs.size(); ++i)
                             shapes.push_back(getShape(n, i));
                           return shapes;
                         },
                         kReason};

  rules["BroadcastTo"].emit = [](const Node &n) {
    return filled(n[0], readShape(n[1]));
  };
  rules["BroadcastArgs"].emit = [](const Node &n) {
    Dims shape = n.b.broadcastShapes(readShape(n[0]), readShape(n[1]));
    return n.b.pack(n.getResultElement(), std::ssize(shape), shape);
  };
  rules["Empty"].emit = [](const Node &n) {
    return filled(n.b.scalar(n.getResultElement(), 0), readShape(n[0]));
  };
  rules["EnsureShape"].emit = ensureShape;
  rules["ExpandDims"].emit = [](const Node &n) {
    return expand(n[0], n.getAxis(1));
  };
  rules["Fill"].emit = [](const Node &n) {
    return n.b.broadcast(n.getScalar(1), readShape(n[0]));
  };
  rules["OneHot"].emit = oneHot;
  rules["LinSpace"].emit = spaceEvenly;
  rules["Pack"].emit = [](const Node &n) {
    return stack(n.inputs, n.getInt("axis", 0));
  };
  rules["Range"].emit = range;
  rules["Reshape"].emit = changeShape;
  rules["Squeeze"].emit = squeeze;
  rules["Tile"].emit = tile;
  rules["ToBool"].emit = toBool;
  rules["ConjugateTranspose"].emit =
      rules["Transpose"].emit = [](const Node &n) {
        Axes permutation = n.b.getIntegers(n[1], "the permutation");
        for (int64_t &axis : permutation)
          axis = n[0].resolveAxis(axis);
        return n.b.transpose(n.kind == "Transpose" ? n[0] : conjugate(n[0]),
                             permutation);
      };
}
