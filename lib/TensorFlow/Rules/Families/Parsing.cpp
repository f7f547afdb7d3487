// Rules for the ops that decode strings: examples, CSV, raw bytes and images.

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

static Results parseBatch(const Node &n) {
  size_t sparse = n.getInt("Nsparse"), dense = n.getInt("Ndense");
  if (sparse > n.inputs.size() || dense > n.inputs.size() ||
      n.inputs.size() != 2 + sparse + 2 * dense)
    rt::fail("the keys do not match the inputs");
  auto getKeys = [&](size_t first, size_t count) {
    return count == 0 ? filled(n[0].like(0), {0})
                      : stack(n.inputs.slice(first, count), 0);
  };
  return parseAsV2(n, getKeys(2, sparse), getKeys(2 + sparse, dense),
                   n.inputs.take_back(dense));
}

static Results parseSingle(const Node &n) {
  auto getKeys = [&](StringRef name) {
    rt::Attributes attributes = toRuntimeAttributes(n.options);
    auto keys = rt::Call{attributes}.get<std::vector<std::string>>(name);
    return n.b.constant(
        toAttribute(n.options.getContext(),
                    rt::Tensor::fromStrings({std::ssize(keys)}, keys)));
  };
  n[0].expectRank(0, "the example");
  return parseAsV2(n, getKeys("sparse_keys"), getKeys("dense_keys"),
                   n.inputs.drop_front());
}

static int64_t getWidth(Type elementType) {
  size_t width =
      rt::getWidth(toRuntimeType(RankedTensorType::get({}, elementType)).dtype);
  if (width == 0)
    rt::fail("this op needs numbers");
  return static_cast<int64_t>(width);
}

static Results bitcast(const Node &n) {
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

static Shapes decodeImage(const Node &n) {
  int64_t channels = n.getInt("channels", 0);
  if (n.kind == "DecodeImage" && n.getBool("expand_animations", true))
    rt::fail("its rank would depend on the file; pass expand_animations=False");
  return {{unknown(), unknown(), channels > 0 ? channels : unknown()}};
}

void dv::addParsingRules(RuleTable &rules) {
  addHostOps(
      rules,
      {
          {"DecodeCSV",
           [](const Node &n) {
             return Shapes(n.resultTypes.size(), n[0].dims());
           }},
          {"DecodeImage", decodeImage},
          {"DecodeJpeg", decodeImage},
          {"DecodePaddedRaw",
           [](const Node &n) {
             return Shapes{chain(
                 {n[0].dims(), floorDiv(readShape(n.getScalar(1))[0],
                                        getWidth(n.getResultElement()))})};
           }},
          {"DecodePng", decodeImage},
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
  rules["ParseSingleExample"] = onHost(parseSingle);
}
