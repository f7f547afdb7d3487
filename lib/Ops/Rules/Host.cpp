// Rules for the ops that the runtime has built in. Each gives only the shapes
// of the results; lib/Runtime/Host has the code.

#include "Rules/Rules.h"

using namespace mlir;
using namespace dv;

using Shapes = SmallVector<Dims>;

static Dim unknown() { return CoreBuilder::unknown(); }

/// An unknown number of rows like those that `indices` select in `data`.
static Dims getRows(Expr data, Expr indices) {
  if (indices.rank() > data.rank())
    rt::fail("the indices have more axes than the data");
  Dims shape = {unknown()};
  llvm::append_range(shape, llvm::drop_begin(data.dims(), indices.rank()));
  return shape;
}

static Shapes likeInput(const Node &n) { return {n[0].dims()}; }

static Shapes nothing(const Node &) { return {}; }

static Shapes stitch(const Node &n) {
  return {getRows(n[n.inputs.size() / 2], n[0])};
}

static Shapes bincount(const Node &n) {
  if (n[0].rank() > 2)
    rt::fail("the input must have rank 1 or 2");
  Dim bins = n.b.getElements(n[1].expectRank(0, "the size"))[0];
  n.b.require(0 <= bins, "the size {} is negative", bins);
  return {n[0].rank() == 2 ? Dims{n[0].dim(0), bins} : Dims{bins}};
}

static Shapes raggedToTensor(const Node &n) {
  auto kinds = n.options.getAs<ArrayAttr>("row_partition_types");
  if (!kinds)
    rt::fail("the attribute 'row_partition_types' is missing");
  int64_t raggedRank = llvm::count_if(kinds, [](Attribute kind) {
    return kind != StringAttr::get(kind.getContext(), "FIRST_DIM_SIZE");
  });
  Dims shape(raggedRank + 1, unknown()), values = n[1].dims();
  shape.append(values.begin() + n[1].resolveAxis(0) + 1, values.end());
  if (n[0].rank() > 0)
    for (auto [dim, wanted] : llvm::zip(shape, n.b.getElements(n[0])))
      if (wanted.getConstant().value_or(-1) >= 0)
        dim = wanted;
  return {shape};
}

static constexpr std::pair<StringLiteral, Shapes (*)(const Node &)> kHostOps[] =
    {
        {"AsString", likeInput},
        {"Assert", nothing},
        {"BroadcastGradientArgs",
         [](const Node &n) {
           n[1].expectRank(1, "a shape");
           return Shapes(2, {unknown()});
         }},
        {"DenseBincount", bincount},
        {"DynamicPartition",
         [](const Node &n) {
           return Shapes(n.resultTypes.size(), getRows(n[0], n[1]));
         }},
        {"DynamicStitch", stitch},
        {"InitializeTableV2", nothing},
        {"LookupTableFindV2",
         [](const Node &n) { return Shapes{n[1].dims()}; }},
        {"LookupTableImportV2", nothing},
        {"LookupTableSizeV2", [](const Node &) { return Shapes(1); }},
        {"ParallelDynamicStitch", stitch},
        {"RaggedTensorToTensor", raggedToTensor},
        {"StaticRegexReplace", likeInput},
        {"StringLower", likeInput},
        {"StringSplitV2",
         [](const Node &n) {
           n[0].expectRank(1, "the input");
           return Shapes{{unknown(), 2}, {unknown()}, {2}};
         }},
};

/// A stitch whose indices are constant and leave no gap is a gather. Gradients
/// build shapes this way, which must stay known.
static std::optional<Expr> stitchStatically(const Node &n) {
  size_t count = n.inputs.size() / 2;
  std::map<int64_t, int64_t> sources;
  SmallVector<Expr> parts;
  int64_t next = 0;
  for (size_t i = 0; i < count; ++i) {
    rt::Tensor indices = n.b.getConstant(n[i].getValue());
    if (!indices)
      return std::nullopt;
    for (int64_t row : indices.toIntegers())
      sources[row] = next++;
    Dims shape = getRows(n[count + i], n[i]);
    n.b.unify(ArrayRef<Dim>(n[count + i].dims()).take_front(n[i].rank()),
              n[i].dims(), "the data and its indices");
    shape[0] = indices.size();
    parts.push_back(n.b.reshape(n[count + i], shape));
  }
  int64_t rows = std::ssize(sources);
  if (rows == 0 || sources.begin()->first != 0 ||
      sources.rbegin()->first != rows - 1)
    return std::nullopt;
  Expr order =
      n.b.pack(n.b.getOpBuilder().getI64Type(), rows,
               llvm::to_vector_of<Dim>(llvm::make_second_range(sources)));
  return n.b.gather(n.b.concat(parts, 0), order, 0);
}

void dv::addHostRules(RuleTable &rules) {
  for (auto [kind, getShapes] : kHostOps)
    rules[kind] = {[getShapes](const Node &n) {
                     SmallVector<std::pair<Type, Dims>> results;
                     for (auto [i, shape] : llvm::enumerate(getShapes(n)))
                       results.emplace_back(n.getResultElement(i), shape);
                     return Results(
                         n.b.call(n.kind, n.inputs, n.options, results));
                   },
                   "it is built into the runtime"};
  for (StringRef kind : {"DynamicStitch", "ParallelDynamicStitch"})
    rules[kind].emit = [onHost = rules[kind].emit](const Node &n) {
      std::optional<Expr> gathered = stitchStatically(n);
      return gathered ? Results(*gathered) : onHost(n);
    };
}
