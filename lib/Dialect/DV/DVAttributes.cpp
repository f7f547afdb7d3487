// The dialect's attributes, and those that it attaches to other ops.

#include "DVSupport.h"
#include "dv/Dialect/Evidence.h"
#include "dv/Dialect/Origin.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace dv;

/// How version 1 of the dialect spelled an access's `capture`.
static constexpr StringLiteral kAttachedCaptureAttr = "dv.capture";

LogicalResult WeightsAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                  ShapedType type, StringAttr, uint64_t) {
  if (!type || !type.hasStaticShape() || isHostOnly(type))
    return emitError() << "weights are numbers with a static shape";
  return success();
}

LogicalResult CaptureAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                  unsigned index, unsigned count) {
  if (index >= count)
    return emitError() << "there is no capture " << index << " of " << count;
  return success();
}

static bool hasIndex(TraceKind kind) {
  return kind != TraceKind::Across && kind != TraceKind::Expanded;
}

Attribute TracedAttr::parse(AsmParser &parser, Type) {
  if (parser.parseLess())
    return {};
  FailureOr<TraceKind> kind = FieldParser<TraceKind>::parse(parser);
  unsigned index = 0;
  if (failed(kind) || (hasIndex(*kind) && parser.parseInteger(index)))
    return {};
  bool unsure = succeeded(parser.parseOptionalKeyword("unsure"));
  if (parser.parseGreater())
    return {};
  return get(parser.getContext(), *kind, index, unsure);
}

void TracedAttr::print(AsmPrinter &printer) const {
  printer << '<' << stringifyEnum(getKind());
  if (hasIndex(getKind()))
    printer << ' ' << getIndex();
  if (getUnsure())
    printer << " unsure";
  printer << '>';
}

CaptureAttr dv::getCapture(Operation *op) {
  if (!getResourceName(op))
    return nullptr;
  if (auto own = op->getAttrOfType<CaptureAttr>(kCaptureAttr))
    return own;
  return op->getAttrOfType<CaptureAttr>(kAttachedCaptureAttr);
}

TracedAttr dv::getTraced(Operation *op) {
  if (!getResourceName(op))
    return nullptr;
  return op->getAttrOfType<TracedAttr>(kTracedAttr);
}

bool dv::hasEvidence(Operation *op) {
  return getCapture(op) || getTraced(op) || op->hasAttr(kUpdateScopeAttr);
}

bool dv::isLaterComponent(Operation *op) {
  if (CaptureAttr capture = getCapture(op); capture && capture.getIndex() > 0)
    return true;
  if (TracedAttr traced = getTraced(op))
    return traced.getKind() == TraceKind::Update && traced.getIndex() > 0;
  auto scope = op->getAttrOfType<IntegerAttr>(kUpdateScopeAttr);
  return scope && !scope.getValue().isZero() && op->hasAttr(kDeviceAttr);
}

void dv::removeEvidence(Operation *op) {
  for (StringRef name :
       {kCaptureAttr, kTracedAttr, kAttachedCaptureAttr, kUpdateScopeAttr})
    op->removeAttr(name);
}

static bool isStringList(Attribute value) {
  auto list = dyn_cast<ArrayAttr>(value);
  return list && llvm::all_of(list, llvm::IsaPred<StringAttr>);
}

/// Checks an attribute that the dialect attaches to an op, or to a function's
/// argument or result.
static LogicalResult verifyAttached(Operation *op, NamedAttribute attribute) {
  Attribute value = attribute.getValue();
  bool isVariable = isa<VariableOp>(op);
  bool isAccess = getResourceName(op) != nullptr;
  std::optional<bool> fits =
      llvm::StringSwitch<std::optional<bool>>(attribute.getName())
          .Cases({kDeviceAttr, kExtraAssetsAttr}, isa<StringAttr>(value))
          .Cases({kHostAttr, kShareAttr, kUnsignedAttr}, isa<UnitAttr>(value))
          .Cases({kFolderAttr, kModelVersionAttr, kTensorNameAttr},
                 isa<StringAttr>(value))
          .Cases({kListedAssetsAttr, kTagsAttr}, isStringList(value))
          .Case(kUnlistedAttr, isa<InitializerOp>(op) && isa<UnitAttr>(value))
          .Case(kDefaultAttr, isa<ElementsAttr>(value) && isTensorData(value))
          .Case(kJitCompileAttr, isa<IntegerAttr>(value))
          .Case(kColocationAttr, isa<ArrayAttr>(value))
          .Case(kNewerOptionsAttr, isa<DictionaryAttr>(value))
          .Case(kDeclaredTypeAttr,
                isa<TypeAttr>(value) &&
                    isa<TensorType>(cast<TypeAttr>(value).getValue()))
          .Case(kPartOfAttr, isVariable && isa<StringAttr>(value))
          .Case(kOffsetsAttr, isVariable && isa<DenseI64ArrayAttr>(value))
          .Case(kScratchAttr, isVariable && isa<UnitAttr>(value))
          .Case(kAttachedCaptureAttr, isAccess && isa<CaptureAttr>(value))
          .Case(kUpdateScopeAttr, isAccess && isa<IntegerAttr>(value))
          // These describe the ports and the checks of a StableHLO module.
          .Cases({"dv.kind", "dv.name"}, isa<StringAttr>(value))
          .Case("dv.checks", isa<ArrayAttr>(value))
          .Default(std::nullopt);
  if (!fits)
    return op->emitOpError("has the attribute ")
           << attribute.getName() << ", which dv does not define";
  if (!*fits)
    return op->emitOpError("cannot have ")
           << attribute.getName() << " = " << value;
  return success();
}

LogicalResult DVDialect::verifyOperationAttribute(Operation *op,
                                                  NamedAttribute attribute) {
  return verifyAttached(op, attribute);
}

LogicalResult DVDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                  unsigned position,
                                                  NamedAttribute attribute) {
  if (failed(verifyAttached(op, attribute)))
    return failure();
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (function && attribute.getName() == kDefaultAttr &&
      !areCompatible(cast<ElementsAttr>(attribute.getValue()).getType(),
                     function.getArgumentTypes()[position]))
    return op->emitOpError("has a default that does not fit argument ")
           << position;
  return success();
}

LogicalResult DVDialect::verifyRegionResultAttribute(Operation *op, unsigned,
                                                     unsigned,
                                                     NamedAttribute attribute) {
  return verifyAttached(op, attribute);
}
