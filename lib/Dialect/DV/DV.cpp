// The dv dialect's registration, attributes and custom syntax.

#include "DVBytecode.h"
#include "DVSupport.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

#include <sys/mman.h>

using namespace mlir;
using namespace dv;

static ParseResult parseComponent(OpAsmParser &parser, IntegerAttr &component) {
  if (parser.parseOptionalLSquare())
    return success();
  uint32_t number = 0;
  bool own = succeeded(parser.parseOptionalKeyword("own"));
  if (!own && parser.parseInteger(number))
    return failure();
  component =
      parser.getBuilder().getI64IntegerAttr(own ? kOwnComponent : number);
  return parser.parseRSquare();
}

static void printComponent(OpAsmPrinter &printer, Operation *,
                           IntegerAttr component) {
  if (component && component.getInt() == kOwnComponent)
    printer << "[own]";
  else if (component)
    printer << '[' << component.getInt() << ']';
}

static ParseResult parsePolicy(OpAsmParser &parser,
                               SynchronizationAttr &synchronization,
                               AggregationAttr &aggregation) {
  StringRef when = "on_write", how = "none";
  SMLoc loc = parser.getCurrentLocation();
  if (!parser.parseOptionalKeyword(&when, {"on_write", "on_read"}) &&
      parser.parseKeyword(&how))
    return failure();
  std::optional<Aggregation> parsed = symbolizeAggregation(how);
  if (!parsed)
    return parser.emitError(loc, "expected the aggregation none, sum, mean or "
                                 "only_first_replica");
  synchronization = SynchronizationAttr::get(parser.getContext(),
                                             *symbolizeSynchronization(when));
  aggregation = AggregationAttr::get(parser.getContext(), *parsed);
  return success();
}

static void printPolicy(OpAsmPrinter &printer, VariableOp op,
                        SynchronizationAttr, AggregationAttr) {
  if (op.isOnRead() || op.getAggregation() != Aggregation::None)
    printer << ' ' << stringifyEnum(op.getSynchronization()) << ' '
            << stringifyEnum(op.getAggregation());
}

static ParseResult parseStorage(OpAsmParser &parser, StorageAttr &storage) {
  StringRef keyword;
  if (!parser.parseOptionalKeyword(&keyword, {"shared", "identical"}))
    storage = StorageAttr::get(parser.getContext(), *symbolizeStorage(keyword));
  return success();
}

static void printStorage(OpAsmPrinter &printer, VariableOp op, StorageAttr) {
  if (!op.hasComponents())
    printer << ' ' << stringifyEnum(op.getStorage());
}

/// `: type`, `= value`, or both if the type is less exact than the value's.
static ParseResult parseContents(OpAsmParser &parser, TypeAttr &typeAttr,
                                 TypedAttr &initial) {
  Type type;
  if ((!parser.parseOptionalColon() && parser.parseType(type)) ||
      (!parser.parseOptionalEqual() && parser.parseAttribute(initial)))
    return failure();
  if (!type && !initial)
    return parser.emitError(parser.getCurrentLocation(),
                            "expected ': type' or '= value'");
  typeAttr = TypeAttr::get(type ? type : initial.getType());
  return success();
}

static void printContents(OpAsmPrinter &printer, Operation *, TypeAttr type,
                          TypedAttr initial) {
  if (!initial || initial.getType() != type.getValue())
    printer << " : " << type.getValue();
  if (initial)
    printer << " = " << initial;
}

#include "dv/Dialect/DVDialect.cpp.inc"
#include "dv/Dialect/DVEnums.cpp.inc"
#include "dv/Dialect/DVInterfaces.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dv/Dialect/DVTypes.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dv/Dialect/DVAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "dv/Dialect/DVOps.cpp.inc"

namespace {

struct Inliner final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

} // namespace

void DVDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "dv/Dialect/DVTypes.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dv/Dialect/DVAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dv/Dialect/DVOps.cpp.inc"
      >();
  addInterfaces<Inliner, Versioning>();
}

Operation *DVDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                          Type type, Location loc) {
  if (!isTensorData(value) || cast<TypedAttr>(value).getType() != type)
    return nullptr;
  return ConstantOp::create(builder, loc, cast<TypedAttr>(value));
}

llvm::ErrorOr<StringRef> DVDialect::mapFile(StringRef path) {
  std::lock_guard lock(filesMutex);
  std::unique_ptr<llvm::MemoryBuffer> &file = files[path];
  if (!file) {
    auto opened = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                              /*RequiresNullTerminator=*/false);
    if (!opened)
      return opened.getError();
    file = std::move(*opened);
  }
  return file->getBuffer();
}

void DVDialect::releasePages() {
  std::lock_guard lock(filesMutex);
  // MemoryBuffer's own way goes through posix_madvise, which glibc ignores.
  for (const auto &[path, file] : files)
    if (file && file->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
      madvise(const_cast<char *>(file->getBufferStart()), file->getBufferSize(),
              MADV_DONTNEED);
}

TensorType dv::getComponentType(Type type) {
  if (auto perReplica = dyn_cast<PerReplicaType>(type))
    return perReplica.getComponentType();
  return cast<TensorType>(type);
}

bool dv::areCompatible(Type a, Type b) {
  return getElementTypeOrSelf(a) == getElementTypeOrSelf(b) &&
         succeeded(verifyCompatibleShape(a, b));
}

bool dv::isHostOnly(Type type) {
  if (isa<PerReplicaType>(type))
    type = getComponentType(type);
  return isa<StringType, ResourceType, VariantType, BoxType>(
      getElementTypeOrSelf(type));
}

std::string dv::describe(Location loc) {
  if (auto name = loc->findInstanceOf<NameLoc>()) {
    std::string text = "node '" + name.getName().str() + "'";
    if (auto function = dyn_cast<NameLoc>(name.getChildLoc()))
      text += " in " + function.getName().str();
    return text;
  }
  if (auto place = loc->findInstanceOf<FileLineColLoc>())
    return (place.getFilename().strref() + ":" + Twine(place.getLine())).str();
  return "an unnamed node";
}
