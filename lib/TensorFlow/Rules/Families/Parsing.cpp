// Rules for the ops that decode strings: examples, CSV and raw bytes.

#include "Families/Rules.h"
#include "dv/Core/Data.h"

using namespace mlir;
using namespace dv;

static size_t countKeys(const Node &n, size_t position) {
  std::optional<int64_t> count = n[position].size().getConstant();
  if (!count || *count > std::ssize(n.resultTypes))
    rt::fail("the keys do not match the results");
  return *count;
}

static void addSparseShapes(Shapes &shapes, size_t count, int64_t rank) {
  shapes.append(count, {unknown(), rank});
  shapes.append(count, {unknown()});
  shapes.append(count, {rank});
}

static void addDenseShapes(Shapes &shapes, const Node &n, StringRef name,
                           const Dims &outer) {
  if (!n.options.contains(name))
    return;
  for (TensorType type : n.getShapes(name, n.b.getI64())) {
    if (!type.hasRank())
      rt::fail("a dense feature has no rank");
    shapes.push_back(chain({outer, llvm::to_vector_of<Dim>(type.getShape())}));
  }
}

static Shapes getExampleShapes(const Node &n, StringRef denseShapes) {
  Shapes shapes;
  addSparseShapes(shapes, countKeys(n, 2), n[0].rank() + 1);
  addDenseShapes(shapes, n, denseShapes, n[0].dims());
  shapes.append(countKeys(n, 4), {unknown()});
  shapes.append(countKeys(n, 4), {n[0].size() + 1});
  return shapes;
}

static Shapes getSequenceShapes(const Node &n) {
  Shapes shapes = getExampleShapes(n, "context_dense_shapes");
  addSparseShapes(shapes, countKeys(n, 5), n[0].rank() + 2);
  addDenseShapes(shapes, n, "feature_list_dense_shapes",
                 chain({n[0].dims(), unknown()}));
  shapes.append(countKeys(n, 6), n[0].dims());
  shapes.append(countKeys(n, 7), {unknown()});
  shapes.append(countKeys(n, 7), {n[0].size() + 1});
  shapes.append(countKeys(n, 7), {unknown()});
  return shapes;
}

/// The older ops are ParseExampleV2 with their keys given another way.
static Results parseAsV2(const Node &n, Expr sparseKeys, Expr denseKeys,
                         ArrayRef<Expr> defaults) {
  Expr none = filled(n[0].like(0), {0});
  SmallVector<Expr> inputs = {n[0], none, sparseKeys, denseKeys, none};
  llvm::append_range(inputs, defaults);
  Node v2{n.b, "ParseExampleV2", inputs, n.options, n.resultTypes, n.symbols};
  return callHost(v2, getExampleShapes(v2, "dense_shapes"));
}

/// Keys that are `count` scalar inputs, as one vector.
static Expr stackKeys(const Node &n, size_t first, size_t count) {
  if (first > n.inputs.size() || count > n.inputs.size() - first)
    rt::fail("the keys do not match the inputs");
  return count == 0 ? filled(n[0].like(0), {0})
                    : stack(n.inputs.slice(first, count), 0);
}

/// Keys that an attribute lists, as one vector.
static Expr listKeys(const Node &n, StringRef name) {
  using Keys = std::vector<std::string>;
  rt::Attributes attributes = toRuntimeAttributes(n.options);
  auto keys = rt::Call{attributes}.get<Keys>(name, Keys());
  return n.b.constant(
      toAttribute(n.options.getContext(),
                  rt::Tensor::fromStrings({std::ssize(keys)}, keys)));
}

static Results parseBatch(const Node &n) {
  size_t sparse = n.getInt("Nsparse"), dense = n.getInt("Ndense");
  Expr sparseKeys = stackKeys(n, 2, sparse),
       denseKeys = stackKeys(n, 2 + sparse, dense);
  if (n.inputs.size() != 2 + sparse + 2 * dense)
    rt::fail("the keys do not match the inputs");
  return parseAsV2(n, sparseKeys, denseKeys, n.inputs.take_back(dense));
}

static Results parseSingle(const Node &n) {
  n[0].expectRank(0, "the example");
  return parseAsV2(n, listKeys(n, "sparse_keys"), listKeys(n, "dense_keys"),
                   n.inputs.drop_front());
}

/// The same for sequences. `keys` are the sparse and the dense ones of the
/// context, and then of the lists. `optional` names lists that may be missing.
static Results parseAsSequenceV2(const Node &n, ArrayRef<Expr> keys,
                                 Expr optional, ArrayRef<Expr> defaults,
                                 TypeRange resultTypes) {
  Expr none = filled(n[0].like(0), {0});
  Expr mayBeMissing = n.b.reduce(
      core::ScalarFn::Or,
      equal(expand(keys[3], 1), optional.expectRank(1, "the optional keys")),
      {1});
  SmallVector<Expr> inputs = {n[0],    none,    keys[0], keys[1],     none,
                              keys[2], keys[3], none,    mayBeMissing};
  llvm::append_range(inputs, defaults);
  Node v2{n.b,      "ParseSequenceExampleV2", inputs, n.options, resultTypes,
          n.symbols};
  return callHost(v2, getSequenceShapes(v2));
}

static Results parseSequenceBatch(const Node &n) {
  n[0].expectRank(1, "the examples");
  SmallVector<Expr> keys;
  for (StringRef name : {"context_sparse_keys", "context_dense_keys",
                         "feature_list_sparse_keys", "feature_list_dense_keys"})
    keys.push_back(listKeys(n, name));
  return parseAsSequenceV2(
      n, keys, listKeys(n, "feature_list_dense_missing_assumed_empty"),
      n.inputs.drop_front(2), n.resultTypes);
}

static Results parseSingleSequence(const Node &n) {
  n[0].expectRank(0, "the example");
  auto countItems = [&](StringRef name) -> size_t {
    auto list = n.options.getAs<ArrayAttr>(name);
    return list ? list.size() : 0;
  };
  std::array<size_t, 4> counts = {countItems("context_sparse_types"),
                                  countItems("context_dense_shapes"),
                                  countItems("feature_list_sparse_types"),
                                  countItems("feature_list_dense_shapes")};
  SmallVector<Expr> keys;
  size_t next = 2;
  for (size_t count : counts) {
    keys.push_back(stackKeys(n, next, count));
    next += count;
  }
  if (n.inputs.size() != next + counts[1] + 1)
    rt::fail("the keys do not match the inputs");
  // The newer op also gives each dense list's length.
  SmallVector<Type> types(n.resultTypes);
  types.append(counts[3], UnrankedTensorType::get(n.b.getI64()));
  Results results =
      parseAsSequenceV2(n, keys, n[1], n.inputs.slice(next, counts[1]), types);
  results.pop_back_n(counts[3]);
  return results;
}

static int64_t getWidth(Type elementType) {
  size_t width =
      rt::getWidth(toRuntimeType(RankedTensorType::get({}, elementType)).dtype);
  if (width == 0)
    rt::fail("this op needs numbers");
  return static_cast<int64_t>(width);
}

static Results bitcast(const Node &n) {
  // So it is between a quantised type and the integers that hold it.
  if (n[0].getElementType() == n.getResultElement())
    return n[0];
  int64_t from = getWidth(n[0].getElementType()),
          to = getWidth(n.getResultElement());
  Dims shape = n[0].dims();
  if (from > to)
    shape.push_back(from / to);
  if (from < to) {
    n.b.unify(n[0].dim(-1), to / from,
              "the last extent and the ratio of the widths");
    shape.pop_back();
  }
  return callHost(n, {shape},
                  {{n[0], n.b.pack(n.b.getI64(), std::ssize(shape), shape)}});
}

void dv::addParsingRules(RuleTable &rules) {
  addHostOps(
      rules,
      {
          {"DecodeCSV",
           [](const Node &n) {
             return Shapes(n.resultTypes.size(), n[0].dims());
           }},
          {"DecodePaddedRaw",
           [](const Node &n) {
             return Shapes{chain(
                 {n[0].dims(), floorDiv(readShape(n.getScalar(1))[0],
                                        getWidth(n.getResultElement()))})};
           }},
          {"DecodeRaw",
           [](const Node &n) {
             return Shapes{chain({n[0].dims(), unknown()})};
           }},
          {"ParseExampleV2",
           [](const Node &n) { return getExampleShapes(n, "dense_shapes"); }},
          {"ParseSequenceExampleV2", getSequenceShapes},
      });
  rules["Bitcast"] = onHost(bitcast);
  rules["ParseExample"] = onHost(parseBatch);
  rules["ParseSequenceExample"] = onHost(parseSequenceBatch);
  rules["ParseSingleExample"] = onHost(parseSingle);
  rules["ParseSingleSequenceExample"] = onHost(parseSingleSequence);
}
