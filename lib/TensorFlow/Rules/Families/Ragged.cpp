// Rules for ragged tensors. Where they can, they leave only the splits to the
// host, so that the values can stay on a device.

#include "Families/Boxes.h"

using namespace mlir;
using namespace dv;

static Shapes convertToDense(const Node &n) {
  auto kinds = n.options.getAs<ArrayAttr>("row_partition_types");
  if (!kinds)
    rt::fail("the attribute 'row_partition_types' is missing");
  int64_t raggedRank = llvm::count_if(kinds, [](Attribute kind) {
    return kind != StringAttr::get(kind.getContext(), "FIRST_DIM_SIZE");
  });
  Dims shape = chain({Dims(raggedRank + 1, unknown()), dimsOf(n[1], 1)});
  if (n[0].rank() > 0)
    for (auto [dim, wanted] : llvm::zip(shape, n.b.getElements(n[0])))
      if (wanted.getConstant().value_or(-1) >= 0)
        dim = wanted;
  return {shape};
}

static Shapes convertToSparse(const Node &n) {
  Expr values = n[n.inputs.size() - 1];
  int64_t rank = std::ssize(n.inputs) - 1 + values.rank();
  return {{values.size(), rank}, {values.size()}, {rank}};
}

static Results gatherRagged(const Node &n) {
  Expr values = n[n.inputs.size() - 2];
  SmallVector<Expr> inputs(n.inputs);
  inputs[inputs.size() - 2] = toScalar(n.b, values.dim(0), n.b.getI64());
  SmallVector<std::pair<Type, Dims>> types;
  for (size_t i = 0; i + 1 < n.resultTypes.size(); ++i)
    types.push_back({n.getResultElement(i), {unknown()}});
  types.push_back({n.b.getI64(), {unknown()}});
  Results results(n.b.call("ragged.plan_gather", inputs, {}, types));
  results.back() = n.b.gather(values, results.back(), 0);
  return results;
}

static Results makeRanges(const Node &n) {
  std::optional<Dim> rows;
  for (Expr x : {n[0], n[1], n[2]})
    if (x.rank() > 0)
      rows = n.b.unify(x.expectRank(1, "a bound").dim(0),
                       rows.value_or(x.dim(0)), "the numbers of bounds");
  Dim count = rows.value_or(1);
  return callHost(
      n, {{count + 1}, {unknown()}},
      {{filled(n[0], count), filled(n[1], count), filled(n[2], count)}});
}

static Results encode(const Node &n) {
  Expr values = n[n.inputs.size() - 1];
  Axes shape(values.getType().getShape());
  Dims rows;
  if (n.getBool("batched_input")) {
    bool isDense = n.inputs.size() == 1;
    rows = {isDense ? values.dim(0) : max(n[0].dim(0) - 1, 0)};
    shape[values.resolveAxis(0)] = ShapedType::kDynamic;
    if (isDense)
      shape.erase(shape.begin());
  }
  Type box =
      BoxType::get(n.options.getContext(), Type(values.getType().clone(shape)));
  return {n.b.call(n.kind, n.inputs, n.options, {{box, rows}})};
}

static Shapes decode(const Node &n) {
  ArrayRef<Type> contents = getContents(n[0]);
  Dims values =
      contents.empty() ? Dims{unknown()} : toResult(contents[0]).second;
  if (n.resultTypes.size() == 1 && n[0].rank() > 0)
    values.insert(values.begin(), n[0].size());
  else if (n[0].rank() > 0 && !values.empty())
    values[0] = unknown();
  Shapes shapes(std::max<size_t>(n.resultTypes.size(), 1), {unknown()});
  shapes.back() = values;
  return shapes;
}

static Results fillEmptyRows(const Node &n) {
  Expr ids = n[0].expectRank(1, "the row ids");
  Type flag = n.b.getOpBuilder().getI1Type();
  Results results(
      n.b.call("SparseFillEmptyRows",
               {expand(ids, 1), n[1], reshape(n.getScalar(2), {1}), n[3]}, {},
               {{n.b.getI64(), {unknown(), 1}},
                {n[1].getElementType(), {unknown()}},
                {flag, {unknown()}},
                {n.b.getI64(), ids.dims()}}));
  results[0] = flatten(results[0], 0, 2);
  return results;
}

void dv::addRaggedRules(RuleTable &rules) {
  addHostOps(rules, {
                        {"RaggedCross",
                         [](const Node &) { return Shapes(2, {unknown()}); }},
                        {"RaggedTensorFromVariant", decode},
                        {"RaggedTensorToSparse", convertToSparse},
                        {"RaggedTensorToTensor", convertToDense},
                    });
  rules["RaggedFillEmptyRows"] = onHost(fillEmptyRows);
  rules["RaggedGather"].emit = gatherRagged;
  rules["RaggedRange"] = onHost(makeRanges);
  rules["RaggedTensorToVariant"] = onHost(encode);
}
