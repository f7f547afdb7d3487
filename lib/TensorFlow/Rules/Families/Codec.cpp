// Rules for the ops that turn images, sounds and tensors into files and back.

#include "Families/Rules.h"
#include "OpenRanks.h"

using namespace mlir;
using namespace dv;

static Shapes giveOneString(const Node &) { return Shapes(1); }

static Shapes getImageShape(const Node &n) {
  int64_t channels = n.getInt("channels", 0);
  return {{unknown(), unknown(), channels > 0 ? channels : unknown()}};
}

static Shapes getAnyImageShape(const Node &n) {
  Dims shape = getImageShape(n)[0];
  if (!n.getBool("expand_animations", true))
    return {shape};
  if (!n.options.contains(kRankOption))
    rt::fail("its rank depends on the file");
  if (n.getBool(kAnyRankOption) || n.getInt(kRankOption) == 4)
    shape.insert(shape.begin(), unknown());
  return {shape};
}

static Shapes getCroppedShape(const Node &n) {
  Dims shape = getImageShape(n)[0];
  if (n[1].size().is(4)) {
    Dims window = readShape(n[1]);
    shape[0] = window[2];
    shape[1] = window[3];
  }
  return {shape};
}

/// The shape that the model states for a result, if it has this rank.
static Dims getStatedShape(const Node &n, size_t position, int64_t rank) {
  auto type = dyn_cast<RankedTensorType>(n.resultTypes[position]);
  if (!type || type.getRank() != rank)
    return Dims(rank, unknown());
  return llvm::to_vector_of<Dim>(type.getShape());
}

static Shapes getParsedShape(const Node &n) {
  if (n.getBool(kAnyRankOption))
    return {{unknown()}};
  int64_t rank = n.getInt(kRankOption, -1);
  if (rank < 0)
    rt::fail("the rank of its result depends on the string; export the model "
             "with tf.ensure_shape or tf.reshape on the result");
  return {getStatedShape(n, 0, rank)};
}

static void refuseSparseVariants(Type element) {
  if (!isa<StringType>(element))
    rt::fail("sparse tensors can be serialized only as strings; pass "
             "out_type=tf.string");
}

static Shapes getSerializedShape(const Node &n) {
  refuseSparseVariants(n.getResultElement());
  return {n.kind == "SerializeSparse" ? Dims{3} : Dims{unknown(), 3}};
}

static Shapes getDeserializedShapes(const Node &n) {
  refuseSparseVariants(n[0].getElementType());
  Dim rank = getStatedShape(n, 2, 1)[0];
  return {{unknown(), rank}, {unknown()}, {rank}};
}

void dv::addCodecRules(RuleTable &rules) {
  addHostOps(rules,
             {
                 {"DecodeAndCropJpeg", getCroppedShape},
                 {"DecodeBmp", getImageShape},
                 {"DecodeCompressed", likeInput},
                 {"DecodeGif",
                  [](const Node &) {
                    return Shapes{{unknown(), unknown(), unknown(), 3}};
                  }},
                 {"DecodeImage", getAnyImageShape},
                 {"DecodeJpeg", getImageShape},
                 {"DecodePng", getImageShape},
                 {"DeserializeManySparse", getDeserializedShapes},
                 {"DeserializeSparse", getDeserializedShapes},
                 {"DrawBoundingBoxes", likeInput},
                 {"DrawBoundingBoxesV2", likeInput},
                 {"EncodeJpeg", giveOneString},
                 {"EncodeJpegVariableQuality", giveOneString},
                 {"EncodePng",
                  [](const Node &n) {
                    return Shapes{dimsOf(n[0], 0, n[0].rank() - 3)};
                  }},
                 {"EncodeWav", giveOneString},
                 {"ExtractJpegShape", [](const Node &) { return Shapes{{3}}; }},
                 {"ParseTensor", getParsedShape},
                 {"SerializeManySparse", getSerializedShape},
                 {"SerializeSparse", getSerializedShape},
                 {"SerializeTensor", giveOneString},
             });
}
