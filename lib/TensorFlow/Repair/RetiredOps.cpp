// Rewrites the ops that TensorFlow takes only from an old graph, or only at a
// graph's top level, as ones that it takes anywhere.
//
//   "TopK"(%x) {k = 3}   =>   "TopKV2"(%x, 3)

#include "Support.h"
#include "dv/Dialect/Schema.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using graph::NodeOp;

namespace {

/// A node that is being rewritten, whose operands the verifier has counted.
struct Rewrite {
  Value operator[](unsigned position) const {
    return node->getOperand(position);
  }
  Attribute getOption(StringRef name) const {
    return NodeOp(node).getOptions().get(name);
  }

  /// Keeps the node, as another kind with these operands and fewer options.
  void become(StringRef kind, ValueRange operands,
              ArrayRef<StringRef> dropped = {}) {
    NamedAttrList options(node.getOptions());
    for (StringRef name : dropped)
      options.erase(name);
    node.setKind(kind);
    node.setOptionsAttr(options.getDictionary(node.getContext()));
    node->setOperands(Values(operands));
  }

  void replaceBy(Value value) {
    node.getResult(0).replaceAllUsesWith(
        graph::castTo(builder, value, node.getResult(0).getType()));
    node.erase();
  }

  /// A float option as a scalar of the first operand's type.
  Value getReal(StringRef name) {
    auto given = dyn_cast_if_present<FloatAttr>(getOption(name));
    auto type = RankedTensorType::get({}, builder.getF32Type());
    auto value = static_cast<float>(given ? given.getValueAsDouble() : 0);
    return math.apply("Cast",
                      {ConstantOp::create(builder, node.getLoc(),
                                          DenseElementsAttr::get(type, value))},
                      getElementTypeOrSelf((*this)[0]));
  }

  NodeOp node;
  OpBuilder builder{node};
  NodeBuilder math{builder, node.getLoc()};
};

} // namespace

static void normalizeGlobally(Rewrite &r) {
  const NodeBuilder &math = r.math;
  Value x = r[0], mean = r[1], variance = r[2], offset = r[3], gain = r[4];
  Value scale = math.apply(
      "Rsqrt", math.apply("AddV2", {variance, r.getReal("variance_epsilon")}));
  if (r.getOption("scale_after_normalization") == r.builder.getBoolAttr(true))
    scale = math.apply("Mul", {scale, gain});
  Value scaled = math.apply("Mul", {math.apply("Sub", {x, mean}), scale});
  r.replaceBy(math.apply("AddV2", {scaled, offset}));
}

static void adjustContrast(Rewrite &r) {
  Value images = r.math.apply("Cast", r[0], r.builder.getF32Type());
  Value adjusted = r.math.apply("AdjustContrastv2", {images, r[1]});
  r.replaceBy(r.math.apply("ClipByValue", {adjusted, r[2], r[3]}));
}

static void takeTop(Rewrite &r) {
  if (auto k = dyn_cast_if_present<IntegerAttr>(r.getOption("k")))
    r.become("TopKV2", {r[0], r.math.int32(k.getInt())}, {"k"});
}

static void quantizeAndDequantize(Rewrite &r) {
  r.become("QuantizeAndDequantizeV2",
           {r[0], r.getReal("input_min"), r.getReal("input_max")},
           {"input_min", "input_max"});
}

/// The first forms took a whole tensor for the sake of its shape.
static void differentiateConv3D(Rewrite &r) {
  Values operands(r.node.getOperands());
  Value &shaped = operands[r.node.getKind().ends_with("Input") ? 0 : 1];
  shaped = r.math.apply("Shape", shaped, r.builder.getI32Type());
  r.become((r.node.getKind() + "V2").str(), operands);
}

/// A value's bucket is the first whose boundary is not below it, or the last.
static void bucketizeByBoundaries(Rewrite &r) {
  const NodeBuilder &math = r.math;
  Type i32 = r.builder.getI32Type();
  unsigned count = r.node.getNumResults();
  for (unsigned i = 0; i < count; ++i) {
    Value row = math.vector(i32, {1, -1}), boundaries = r[count + i];
    Value found = math.apply("LowerBound",
                             {math.apply("Reshape", {boundaries, row}),
                              math.apply("Reshape", {r[i], row})},
                             i32);
    Value last =
        math.apply("Sub", {math.apply("Size", boundaries, i32), math.int32(1)});
    Value buckets = math.apply(
        "Minimum", {found, math.apply("Maximum", {last, math.int32(0)})});
    buckets = math.apply("Reshape", {buckets, math.vector(i32, -1)});
    Value old = r.node.getResult(i);
    old.replaceAllUsesWith(graph::castTo(r.builder, buckets, old.getType()));
  }
  r.node.erase();
}

/// The kind that only renamed an op; empty if there is none.
static StringRef findNewName(StringRef kind) {
  if (kind == "RandomPoisson")
    return "RandomPoissonV2";
  const Schema *schema = findSchema(kind);
  if (!schema || schema->retiredAt == 0 || !kind.consume_front("Batch"))
    return "";
  const Schema *renamed = findSchema(kind);
  return renamed && renamed->retiredAt == 0 ? kind : "";
}

bool dv::rewriteRetiredOp(NodeOp node) {
  StringRef kind = node.getKind();
  if (node.getOutputs() || node.getNumOperands() == 0)
    return false;
  Rewrite r{node};
  if (kind == "AccumulateNV2")
    r.become("AddN", node.getOperands(), {"shape"});
  else if (kind == "AdjustContrast")
    adjustContrast(r);
  else if (kind == "BatchNormWithGlobalNormalization")
    normalizeGlobally(r);
  else if (kind == "BoostedTreesBucketize" &&
           node.getNumOperands() == 2 * node.getNumResults())
    bucketizeByBoundaries(r);
  else if (kind == "Conv3DBackpropFilter" || kind == "Conv3DBackpropInput")
    differentiateConv3D(r);
  else if (kind == "ParallelConcat")
    r.replaceBy(r.math.concat(node.getOperands(), 0));
  else if (kind == "QuantizeAndDequantize")
    quantizeAndDequantize(r);
  else if (kind == "TopK")
    takeTop(r);
  else if (StringRef renamed = findNewName(kind); !renamed.empty())
    r.become(renamed, node.getOperands());
  else
    return false;
  return true;
}
