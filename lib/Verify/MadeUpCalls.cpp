// Makes up requests that a model is likely to take.
//
// Floats lie between 0 and 1, and integers are 0 or 1, which are valid as ids
// and as masks. A string is a tf.Example, an image, a number or words of the
// model's own vocabulary, by the ops that the entry has.

#include "Calls.h"

#include "dv/Core/Data.h"
#include "dv/Dialect/Graph.h"
#include "dv/TensorFlow/Format/serving.pb.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/CRC.h"
#include "llvm/Support/Compression.h"
#include "llvm/Support/EndianStream.h"

#include <random>

using namespace mlir;
using namespace dv;
using namespace dv::verifier;

/// The keys of the model's tables, and the lines of its assets.
static std::vector<std::string> findWords(ModuleOp module) {
  constexpr size_t kMaxPerSource = 1000;
  std::vector<std::string> words = {"a", "unknown"};
  if (!module)
    return words;
  module.walk([&](graph::NodeOp node) {
    if (!graph::fillsTable(node.getKind()) || node.getNumOperands() < 2)
      return;
    auto keys = node.getOperand(1).getDefiningOp<ConstantOp>();
    if (auto strings =
            keys ? dyn_cast<DenseStringElementsAttr>(keys.getValue()) : nullptr)
      for (StringRef key : strings.getRawStringData().take_front(kMaxPerSource))
        words.push_back(key.str());
  });
  for (AssetOp asset : module.getOps<AssetOp>()) {
    auto file = llvm::MemoryBuffer::getFile(asset.getPath());
    if (!file)
      continue;
    SmallVector<StringRef> lines;
    (*file)->getBuffer().split(lines, '\n', kMaxPerSource, /*KeepEmpty=*/false);
    for (StringRef line : ArrayRef(lines).take_front(kMaxPerSource))
      if (llvm::all_of(line.trim(), llvm::isPrint))
        words.push_back(line.trim().str());
  }
  return words;
}

/// The first node of an entry whose kind starts with one of `prefixes`.
static graph::NodeOp findNode(ModuleOp module, StringRef key,
                              ArrayRef<StringRef> prefixes) {
  if (!module)
    return nullptr;
  graph::NodeOp found;
  for (EntryOp entry : module.getOps<EntryOp>())
    if (entry.getKey() == key)
      module.lookupSymbol(entry.getFunction())->walk([&](graph::NodeOp node) {
        for (StringRef prefix : prefixes)
          if (!found && node.getKind().starts_with(prefix))
            found = node;
      });
  return found;
}

static void appendChunk(raw_ostream &png, StringRef kind, StringRef data) {
  std::string body = (kind + data).str();
  llvm::support::endian::Writer words(png, llvm::endianness::big);
  words.write<uint32_t>(data.size());
  png << body;
  words.write<uint32_t>(llvm::crc32(llvm::arrayRefFromStringRef(body)));
}

namespace {

class Inventor {
public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): runs must repeat.
  explicit Inventor(ModuleOp module)
      : module(module), words(findWords(module)) {}

  Call makeCall(const rt::Function &entry, int64_t batch) {
    Call call{entry.name};
    for (const rt::Port &port : entry.inputs)
      call.inputs[port.name] = port.defaultValue
                                   ? *port.defaultValue
                                   : makeInput(entry.name, port.type, batch);
    for (const rt::Port &port : entry.inputs)
      if (isRowSplits(port, call))
        call.inputs[port.name] = makeRowSplits(batch);
    return call;
  }

private:
  /// A signature has a ragged `x` as the values `x` and the splits `x_1`.
  static bool isRowSplits(const rt::Port &port, const Call &call) {
    StringRef name = port.name;
    bool isNamedSo =
        name.ends_with(".row_splits") ||
        (name.consume_back("_1") && call.inputs.contains(name.str()));
    return isNamedSo && port.type.dtype == rt::DType::I64 &&
           port.type.shape == rt::Shape{rt::kDynamic};
  }

  /// The first value is a row, and the rest are another.
  static rt::Tensor makeRowSplits(int64_t count) {
    return rt::Tensor::fromIntegers(rt::DType::I64, {3},
                                    rt::Shape{0, 1, count});
  }

  rt::Tensor makeInput(StringRef entry, rt::TensorType type, int64_t batch) {
    // An image must be large enough to be halved a few times.
    constexpr int64_t kImageSide = 64, kLength = 5, kChannels = 3;
    rt::Shape &shape = type.shape;
    bool isImage = shape.size() == 4;
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      if (extent != rt::kDynamic)
        continue;
      if (axis == 0)
        extent = batch;
      else if (isImage)
        extent = axis == 3 ? kChannels : kImageSide;
      else
        extent = kLength;
    }
    if (type.dtype == rt::DType::String) {
      rt::Tensor strings = rt::Tensor::allocate(type.dtype, shape);
      std::function<std::string()> make = chooseStrings(entry);
      std::ranges::generate(strings.strings(), make);
      return strings;
    }
    std::vector<double> values(rt::countElements(shape));
    for (double &value : values)
      value = makeNumber(type.dtype);
    rt::Attributes none;
    rt::Call converter{none, {&type, 1}};
    converter.addReals(values, shape);
    return converter.results[0];
  }

  double makeNumber(rt::DType dtype) {
    constexpr unsigned kSteps = 256;
    if (rt::isFloat(dtype) || rt::isComplex(dtype))
      return (static_cast<double>(random() % kSteps) + 0.5) / kSteps;
    return static_cast<double>(random() %
                               (dtype == rt::DType::U8 ? kSteps : 2));
  }

  std::string pickWord() { return words[random() % words.size()]; }

  std::function<std::string()> chooseStrings(StringRef entry) {
    if (graph::NodeOp parser = findNode(module, entry, {"ParseExample"}))
      return [this, parser] { return makeExample(parser); };
    if (findNode(module, entry, {"DecodeImage", "DecodeJpeg", "DecodePng"}))
      return [this] { return makeImage(); };
    if (findNode(module, entry, {"StringToNumber"}))
      return [this] { return std::to_string(random() % 10); };
    if (findNode(module, entry, {"StringSplit"}))
      return [this] {
        return llvm::join(std::array{pickWord(), pickWord(), pickWord()}, " ");
      };
    return [this] { return pickWord(); };
  }

  void addFeature(format::Example &example, StringRef key, Type type,
                  int64_t count) {
    auto &feature = (*example.mutable_features()->mutable_feature())[key.str()];
    for (int64_t i = 0; i < count; ++i) {
      if (isa<StringType>(type))
        feature.mutable_bytes_list()->add_value(pickWord());
      else if (isa<FloatType>(type))
        feature.mutable_float_list()->add_value(
            static_cast<float>(makeNumber(rt::DType::F32)));
      else
        feature.mutable_int64_list()->add_value(
            static_cast<int64_t>(makeNumber(rt::DType::I64)));
    }
  }

  /// Both forms of the parser take the examples, their names, the sparse, dense
  /// and ragged keys, and then a default for each dense one.
  std::string makeExample(graph::NodeOp parser) {
    auto getList = [&](StringRef name) {
      auto list = parser.getOptions().getAs<ArrayAttr>(name);
      return list ? list.getValue() : ArrayRef<Attribute>();
    };
    ArrayRef<Attribute> shapes = getList("dense_shapes");
    ValueRange operands = parser.getOperands();
    if (operands.size() < 2 + shapes.size())
      return "";
    SmallVector<std::pair<Type, int64_t>> features;
    auto addLists = [&](StringRef types) {
      for (Attribute item : getList(types))
        if (auto type = dyn_cast<TypeAttr>(item))
          features.emplace_back(type.getValue(), 2);
    };
    addLists("sparse_types");
    for (auto [shape, fallback] :
         llvm::zip(shapes, operands.take_back(shapes.size())))
      features.emplace_back(getElementTypeOrSelf(fallback), countItems(shape));
    addLists("ragged_value_types");

    std::vector<std::string> keys;
    for (Value operand : operands.drop_front(2).drop_back(shapes.size()))
      if (auto constant =
              graph::skipIdentities(operand).getDefiningOp<ConstantOp>())
        llvm::append_range(keys, toTensor(constant.getValue()).strings());
    format::Example example;
    for (auto [key, feature] : llvm::zip(keys, features))
      addFeature(example, key, feature.first, feature.second);
    return example.SerializeAsString();
  }

  static int64_t countItems(Attribute shape) {
    auto stated = dyn_cast<graph::ShapeAttr>(shape);
    rt::Shape extents = stated ? stated.getExtents().vec() : rt::Shape();
    std::ranges::replace(extents, -1, 1);
    return rt::countElements(extents);
  }

  /// A PNG file of noise, which TensorFlow's other decoders take too.
  std::string makeImage() {
    constexpr char kSide = 64;
    SmallVector<uint8_t> rows, compressed;
    for (int row = 0; row < kSide; ++row) {
      rows.push_back(0); // No filter.
      for (int sample = 0; sample < 3 * kSide; ++sample)
        rows.push_back(static_cast<uint8_t>(random()));
    }
    llvm::compression::zlib::compress(rows, compressed);
    // The width, the height, 8 bits, and RGB.
    constexpr std::array<char, 13> kHeader = {0, 0, 0,     kSide, 0,
                                              0, 0, kSide, 8,     2};
    std::string png = "\x89PNG\r\n\x1a\n";
    llvm::raw_string_ostream stream(png);
    appendChunk(stream, "IHDR", {kHeader.data(), kHeader.size()});
    appendChunk(stream, "IDAT", llvm::toStringRef(compressed));
    appendChunk(stream, "IEND", "");
    return png;
  }

  ModuleOp module;
  std::vector<std::string> words;
  std::mt19937 random;
};

} // namespace

std::vector<Call> verifier::makeUpCalls(ArrayRef<rt::Function> entries,
                                        ModuleOp module) {
  Inventor inventor(module);
  std::vector<Call> calls;
  // In rounds, so that each entry sees what the others have written.
  for (int64_t batch : {2, 1, 4})
    for (const rt::Function &entry : entries)
      calls.push_back(inventor.makeCall(entry, batch));
  return calls;
}
