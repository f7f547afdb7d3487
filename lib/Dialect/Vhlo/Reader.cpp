// Reads a portable artifact. MLIR's own reader does the container, and this
// dialect gives it the ops, and decodes the types and the attributes.

#include "Vhlo/Encoding.h"
#include "dv/Dialect/Rehearsal.h"
#include "dv/Dialect/Vhlo.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/ExtensibleDialect.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/VersionTuple.h"

using namespace mlir;
using namespace dv;
using vhlo::AttributeCode;
using vhlo::TypeCode;

static constexpr StringLiteral kBytecodeMagic = "ML\xefR";
/// A later one is read too, unless it has something that is new.
static constexpr llvm::VersionTuple kNewestKnown(1, 17, 0);

/// Booleans are packed into bits, and one value may stand for all.
static Attribute decodeTensor(RankedTensorType type, ArrayRef<char> bytes) {
  std::optional<int64_t> count = 1;
  for (int64_t extent : type.getShape())
    count =
        count && extent >= 0 ? llvm::checkedMul(*count, extent) : std::nullopt;
  Type element = type.getElementType();
  if (!count || !(element.isIntOrIndexOrFloat() || isa<ComplexType>(element)))
    return nullptr;
  if (!element.isInteger(1)) {
    bool isSplat = false;
    constexpr int64_t kMostElements = int64_t{1} << 48;
    if (*count > kMostElements ||
        !DenseElementsAttr::isValidRawBuffer(type, bytes, isSplat))
      return nullptr;
    return DenseElementsAttr::getFromRawBuffer(type, bytes);
  }
  bool isPacked =
      std::cmp_equal(bytes.size(), llvm::divideCeilSigned(*count, 8));
  if (!isPacked && bytes.size() == 1)
    return DenseElementsAttr::get(type, bytes[0] != 0);
  if (!isPacked && std::cmp_not_equal(bytes.size(), *count))
    return nullptr;
  SmallVector<bool> flags;
  for (int64_t i = 0; i < *count; ++i)
    flags.push_back(isPacked ? (bytes[i / 8] >> i % 8 & 1) != 0
                             : bytes[i] != 0);
  return DenseElementsAttr::get(type, flags);
}

namespace {

/// Each gives null for bytes that are not what they should be.
struct Decoder : BytecodeDialectInterface {
  explicit Decoder(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  Attribute readAttribute(DialectBytecodeReader &reader) const override {
    uint64_t code = 0, number = 0;
    if (failed(reader.readVarInt(code)) || code > UINT8_MAX)
      return nullptr;
    for (const vhlo::Enumeration &kind : vhlo::getEnumerations())
      if (kind.code == code)
        return succeeded(reader.readVarInt(number)) &&
                       number < kind.cases.size()
                   ? StringAttr::get(getContext(), kind.cases[number])
                   : nullptr;
    Type type;
    StringRef text;
    ArrayRef<char> bytes;
    SmallVector<Attribute> items;
    switch (static_cast<AttributeCode>(code)) {
    case AttributeCode::Array:
      return succeeded(readList(reader, items))
                 ? ArrayAttr::get(getContext(), items)
                 : nullptr;
    case AttributeCode::Boolean:
      return succeeded(reader.readVarInt(number))
                 ? BoolAttr::get(getContext(), number != 0)
                 : nullptr;
    case AttributeCode::Dictionary: return readDictionary(reader);
    case AttributeCode::Float:
    case AttributeCode::Integer: return readNumber(reader);
    case AttributeCode::String:
      return succeeded(reader.readString(text))
                 ? StringAttr::get(getContext(), text)
                 : nullptr;
    case AttributeCode::Tensor:
      if (failed(reader.readType(type)) || failed(reader.readBlob(bytes)) ||
          !isa<RankedTensorType>(type))
        return nullptr;
      return decodeTensor(cast<RankedTensorType>(type), bytes);
    case AttributeCode::Type:
      return succeeded(reader.readType(type)) ? TypeAttr::get(type) : nullptr;
    default: return skipHint(reader, static_cast<AttributeCode>(code));
    }
  }

  Type readType(DialectBytecodeReader &reader) const override {
    uint64_t code = 0;
    if (failed(reader.readVarInt(code)) || code > vhlo::kLastTypeCode)
      return nullptr;
    Type element;
    Attribute bounds;
    SmallVector<Type> inputs, results;
    switch (static_cast<TypeCode>(code)) {
    case TypeCode::Complex:
      return succeeded(reader.readType(element)) && element.isFloat()
                 ? ComplexType::get(element)
                 : nullptr;
    case TypeCode::Function:
      if (failed(readList(reader, inputs)) || failed(readList(reader, results)))
        return nullptr;
      return FunctionType::get(getContext(), inputs, results);
    case TypeCode::TensorWithEncoding:
      return succeeded(reader.readAttribute(bounds)) ? readTensorType(reader)
                                                     : nullptr;
    case TypeCode::RankedTensor: return readTensorType(reader);
    case TypeCode::Token:
      return OpaqueType::get(StringAttr::get(getContext(), "stablehlo"),
                             "token");
    case TypeCode::Tuple:
      return succeeded(readList(reader, inputs))
                 ? TupleType::get(getContext(), inputs)
                 : nullptr;
    case TypeCode::UnrankedTensor:
      if (failed(reader.readType(element)) ||
          !TensorType::isValidElementType(element))
        return nullptr;
      return UnrankedTensorType::get(element);
    }
    Type simple = vhlo::getSimpleType(getContext(), code);
    if (!simple)
      reader.emitError("it has a quantised type; export the model in floats");
    return simple;
  }

private:
  /// MLIR's own would reserve room for any count that the file claims.
  template <typename T>
  static LogicalResult readList(DialectBytecodeReader &reader,
                                SmallVectorImpl<T> &items,
                                uint64_t perEntry = 1) {
    uint64_t count = 0;
    if (failed(reader.readVarInt(count)))
      return failure();
    for (uint64_t i = 0; i / perEntry < count; ++i) {
      T &item = items.emplace_back();
      LogicalResult result = failure();
      if constexpr (std::is_same_v<T, Attribute>)
        result = reader.readAttribute(item);
      else if constexpr (std::is_same_v<T, Type>)
        result = reader.readType(item);
      else
        result = reader.readSignedVarInt(item);
      if (failed(result))
        return failure();
    }
    return success();
  }

  Attribute readDictionary(DialectBytecodeReader &reader) const {
    SmallVector<Attribute> items;
    if (failed(readList(reader, items, 2)))
      return nullptr;
    NamedAttrList entries;
    for (size_t i = 0; i < items.size(); i += 2) {
      auto name = dyn_cast<StringAttr>(items[i]);
      if (!name || name.empty())
        return nullptr;
      entries.set(name, items[i + 1]);
    }
    return entries.getDictionary(getContext());
  }

  static Attribute readNumber(DialectBytecodeReader &reader) {
    Type type;
    if (failed(reader.readType(type)) || !type.isIntOrIndexOrFloat())
      return nullptr;
    FailureOr<APInt> bits = reader.readAPIntWithKnownWidth(
        type.isIndex() ? 64 : type.getIntOrFloatBitWidth());
    if (failed(bits))
      return nullptr;
    if (auto real = dyn_cast<FloatType>(type))
      return FloatAttr::get(type, APFloat(real.getFloatSemantics(), *bits));
    return IntegerAttr::get(type, *bits);
  }

  /// These tell XLA how it may run an op, and do not change what the op means.
  Attribute skipHint(DialectBytecodeReader &reader, AttributeCode code) const {
    SmallVector<int64_t> numbers;
    int64_t number = 0;
    Attribute mode;
    bool isRead = false;
    if (code == AttributeCode::Bounds)
      isRead = succeeded(readList(reader, numbers));
    if (code == AttributeCode::OutputOperandAlias)
      isRead = succeeded(readList(reader, numbers)) &&
               succeeded(reader.readSignedVarInt(number)) &&
               succeeded(readList(reader, numbers));
    // Two tolerances as the bits of doubles, one in units, and a mode.
    if (code == AttributeCode::ResultAccuracy)
      isRead = succeeded(reader.readSignedVarInt(number)) &&
               succeeded(reader.readSignedVarInt(number)) &&
               succeeded(reader.readSignedVarInt(number)) &&
               succeeded(reader.readAttribute(mode));
    return isRead ? UnitAttr::get(getContext()) : nullptr;
  }

  static Type readTensorType(DialectBytecodeReader &reader) {
    SmallVector<int64_t> shape;
    Type element;
    if (failed(readList(reader, shape)) || failed(reader.readType(element)))
      return nullptr;
    return RankedTensorType::getChecked([&] { return reader.emitError(); },
                                        shape, element);
  }
};

/// From version 0.15 on, an op's own attributes are stored with no names.
struct StoredAttributes : BytecodeOpInterface::FallbackModel<StoredAttributes> {
  static LogicalResult readProperties(DialectBytecodeReader &reader,
                                      OperationState &state) {
    for (StringRef name : vhlo::getOps().at(state.name.stripDialect())) {
      Attribute value;
      if (failed(reader.readAttribute(value)))
        return failure();
      state.attributes.set(name, value);
    }
    return success();
  }
  void writeProperties(Operation *, DialectBytecodeWriter &) const {}
};

class VhloDialect : public ExtensibleDialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VhloDialect)
  static constexpr StringLiteral getDialectNamespace() { return "vhlo"; }

  explicit VhloDialect(MLIRContext *context)
      : ExtensibleDialect(getDialectNamespace(), context,
                          TypeID::get<VhloDialect>()) {
    addInterfaces<Decoder>();
    auto accept = [](Operation *) { return success(); };
    for (StringRef name : vhlo::getOps().keys()) {
      registerDynamicOp(DynamicOpDefinition::get(name, this, accept, accept));
      OperationName(("vhlo." + name).str(), context)
          .attachInterface<StoredAttributes>();
    }
  }
};

/// Shardy's attributes say how to split values over devices, and change none.
struct Skipper : BytecodeDialectInterface {
  explicit Skipper(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  Attribute readAttribute(DialectBytecodeReader &reader) const override {
    // Only a failed read tells where the attribute ends.
    ScopedDiagnosticHandler quiet(getContext(), [](Diagnostic &) {});
    bool ignored = false;
    while (succeeded(reader.readBool(ignored))) {
    }
    return UnitAttr::get(getContext());
  }
};

struct SkippedAttributes
    : BytecodeOpInterface::FallbackModel<SkippedAttributes> {
  static LogicalResult readProperties(DialectBytecodeReader &,
                                      OperationState &) {
    return success();
  }
  void writeProperties(Operation *, DialectBytecodeWriter &) const {}
};

class ShardyDialect : public ExtensibleDialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ShardyDialect)
  static constexpr StringLiteral getDialectNamespace() { return "sdy"; }

  explicit ShardyDialect(MLIRContext *context)
      : ExtensibleDialect(getDialectNamespace(), context,
                          TypeID::get<ShardyDialect>()) {
    addInterfaces<Skipper>();
    auto accept = [](Operation *) { return success(); };
    for (StringRef name : {"manual_computation", "mesh", "reshard", "return",
                           "sharding_constraint"}) {
      registerDynamicOp(DynamicOpDefinition::get(name, this, accept, accept));
      OperationName(("sdy." + name).str(), context)
          .attachInterface<SkippedAttributes>();
    }
  }
};

} // namespace

/// The text after the magic number and the byte of the container's version.
static StringRef getProducer(StringRef bytes) {
  if (!bytes.consume_front(kBytecodeMagic))
    return "";
  return bytes.substr(1).take_until([](char c) { return c == '\0'; });
}

bool vhlo::isArtifact(StringRef bytes) {
  return getProducer(bytes).starts_with(kProducerPrefix);
}

bool vhlo::nestsTooDeeply(StringRef text) {
  constexpr int kMaxDepth = 400;
  int depth = 0;
  for (size_t at = 0; at < text.size() && depth <= kMaxDepth; ++at) {
    StringRef rest = text.substr(at);
    if (rest.starts_with("//"))
      at = std::min(text.find('\n', at), text.size());
    else if (rest.starts_with("->"))
      ++at;
    else if (rest[0] == '"')
      for (++at; at < text.size() && text[at] != '"';)
        at += text[at] == '\\' ? 2 : 1;
    else
      depth = std::max(depth + StringRef("([{<").contains(rest[0]) -
                           StringRef(")]}>").contains(rest[0]),
                       0);
  }
  return depth > kMaxDepth;
}

static llvm::Error refuseAsTooNew(llvm::VersionTuple version) {
  return llvm::createStringError(
      "the artifact is too new: it is for StableHLO " + version.getAsString() +
      ", and dv knows up to " + kNewestKnown.getAsString() +
      "; serialise it for an older version");
}

/// A later version of an op must not pass for the one that dv knows.
static std::string findUnknownOp(ModuleOp module) {
  std::string problem;
  module.walk([&](Operation *op) {
    if (!op->isRegistered() && op->getName().getDialectNamespace() == "vhlo")
      problem = "there is no op " + op->getName().getStringRef().str();
  });
  return problem;
}

llvm::Expected<vhlo::Source> vhlo::Source::read(StringRef bytes) {
  llvm::VersionTuple version;
  bool isBinary = bytes.starts_with(kBytecodeMagic);
  if (isArtifact(bytes) &&
      version.tryParse(getProducer(bytes).substr(kProducerPrefix.size())))
    return llvm::createStringError(
        "the artifact is damaged: it has no version");
  if (version.getMajor() > kNewestKnown.getMajor())
    return refuseAsTooNew(version);
  if (!isBinary && nestsTooDeeply(bytes))
    return llvm::createStringError("its brackets nest too deeply");

  DialectRegistry registry;
  registry.insert<func::FuncDialect, VhloDialect>();
  if (isBinary)
    registry.insert<ShardyDialect>();
  registerTextDialects(registry);
  Source source;
  source.context =
      std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  source.context->allowUnregisteredDialects();
  std::string problem;
  ScopedDiagnosticHandler handler(source.context.get(), [&](Diagnostic &found) {
    auto line = dyn_cast<FileLineColLoc>(found.getLocation());
    if (problem.empty() && line && !isBinary)
      problem = "line " + std::to_string(line.getLine()) + ": " + found.str();
    else if (problem.empty())
      problem = found.str();
  });
  // The lexer looks for a NUL after the text.
  std::string terminated(bytes);
  auto parse = [&]() -> std::string {
    source.module = parseSourceString<ModuleOp>(
        terminated,
        ParserConfig(source.context.get(), /*verifyAfterParse=*/false));
    if (!source.module)
      return problem.empty() ? "it is not a module" : problem;
    return findUnknownOp(*source.module);
  };
  if (isBinary)
    problem = rehearse(parse, bytes.size());
  if (problem.empty())
    problem = parse();
  if (problem.empty())
    return source;
  if (version > kNewestKnown)
    return refuseAsTooNew(version);
  if (!isBinary)
    return llvm::createStringError("it is not StableHLO that dv can parse: " +
                                   problem);
  bool isSound = StringRef(problem).contains("quantised");
  return llvm::createStringError((isSound ? "" : "the artifact is damaged: ") +
                                 problem);
}
