// Verifies entries, initializers, handles and constants.

#include "DVSupport.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace dv;

static FunctionOpInterface findFunction(Operation *user, FlatSymbolRefAttr name,
                                        SymbolTableCollection &symbols) {
  auto function =
      symbols.lookupNearestSymbolFrom<FunctionOpInterface>(user, name);
  if (function && !function.isExternal())
    return function;
  user->emitOpError() << name << " is not a function with a body";
  return nullptr;
}

static LogicalResult verifyPorts(EntryOp entry, StringRef kind, ArrayAttr names,
                                 ArrayRef<Type> types) {
  if (names.size() != types.size() ||
      llvm::SmallDenseSet<Attribute>(names.begin(), names.end()).size() !=
          names.size())
    return entry.emitOpError("needs a distinct name for each of the ")
           << types.size() << ' ' << kind << " (M1)";
  if (!llvm::all_of(types, llvm::IsaPred<TensorType>))
    return entry.emitOpError() << kind << " must be tensors (M1)";
  return success();
}

LogicalResult EntryOp::verifySymbolUses(SymbolTableCollection &symbols) {
  FunctionOpInterface function =
      findFunction(*this, getFunctionAttr(), symbols);
  if (!function || failed(verifyPorts(*this, "inputs", getInputs(),
                                      function.getArgumentTypes())))
    return failure();
  for (auto other : (*this)->getBlock()->getOps<EntryOp>())
    if (other != *this && other.getKey() == getKey())
      return emitOpError("repeats the key ") << getKeyAttr() << " (M2)";
  return verifyPorts(*this, "outputs", getOutputs(), function.getResultTypes());
}

LogicalResult InitializerOp::verifySymbolUses(SymbolTableCollection &symbols) {
  FunctionOpInterface function =
      findFunction(*this, getFunctionAttr(), symbols);
  if (function && function.getNumArguments() + function.getNumResults() != 0)
    return emitOpError("needs a function with no arguments or results (M3)");
  return success(function != nullptr);
}

SmallVector<Type> dv::getPromisedTypes(Operation *op) {
  auto function = cast<FunctionOpInterface>(op);
  SmallVector<Type> types(function.getResultTypes());
  for (auto [position, type] : llvm::enumerate(types))
    if (auto declared =
            function.getResultAttrOfType<TypeAttr>(position, kDeclaredTypeAttr);
        declared && isa<UnrankedTensorType>(type))
      type = declared.getValue();
  return types;
}

RankedTensorType dv::getHandleType(Operation *symbol) {
  MLIRContext *context = symbol->getContext();
  return RankedTensorType::get({}, isa<AssetOp>(symbol)
                                       ? Type(StringType::get(context))
                                       : ResourceType::get(context));
}

void HandleOp::build(OpBuilder &builder, OperationState &state,
                     Operation *symbol) {
  build(builder, state, getHandleType(symbol), FlatSymbolRefAttr::get(symbol));
}

LogicalResult HandleOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Operation *symbol = symbols.lookupNearestSymbolFrom(*this, getResourceAttr());
  if (!isa_and_present<VariableOp, TableOp, AssetOp>(symbol))
    return emitOpError() << getResourceAttr()
                         << " is not a variable, a table or an asset (M4)";
  if (getType() != getHandleType(symbol))
    return emitOpError("gives ") << getHandleType(symbol) << " (M4)";
  if (!getComponent())
    return success();
  auto variable = dyn_cast<VariableOp>(symbol);
  if (!variable || !variable.hasComponents() || getComponent().getInt() < 0)
    return emitOpError("can name only a variable's component, by number (V2)");
  return verifyPlace(*this, symbols);
}

bool dv::isTensorData(Attribute attr) {
  return isa<DenseElementsAttr, DenseResourceElementsAttr, WeightsAttr>(attr);
}

LogicalResult ConstantOp::verify() {
  if (!isTensorData(getValue()))
    return emitOpError("needs dense elements or weights");
  return success();
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }
