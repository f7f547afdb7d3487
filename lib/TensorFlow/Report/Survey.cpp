// What a model holds, in the terms that its users know.

#include "dv/TensorFlow/Report/Survey.h"

#include "dv/Core/Data.h"
#include "dv/Dialect/Evidence.h"
#include "dv/Dialect/Graph.h"
#include "dv/TensorFlow/Rules/Lowering.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace dv;

static auto getDType(ShapedType type) {
  return static_cast<rt::DType>(getTypeNumber(type.getElementType()));
}

std::string dv::describeType(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  if (!tensor)
    return llvm::formatv("{0}", type);
  std::string name(rt::getName(getDType(tensor)));
  if (name.empty())
    name = isa<VariantType>(tensor.getElementType())
               ? "variant"
               : llvm::formatv("{0}", tensor.getElementType()).str();
  if (!tensor.hasRank())
    return name + "[*]";
  return name + rt::toString(
                    llvm::map_to_vector(tensor.getShape(), [](int64_t extent) {
                      return std::max(extent, rt::kDynamic);
                    }));
}

StringRef dv::getKind(Operation *op) {
  if (auto node = dyn_cast<graph::NodeOp>(op))
    return node.getKind();
  if (op->hasTrait<OpTrait::IsTerminator>() ||
      isa<ConstantOp, HandleOp, graph::TruthOp, tensor::CastOp, func::FuncOp>(
          op))
    return {};
  return op->getName().getStringRef();
}

static std::vector<Survey::Port> getPorts(ArrayAttr names, TypeRange types) {
  std::vector<Survey::Port> ports;
  for (auto [name, type] :
       llvm::zip(names.getAsValueRange<StringAttr>(), types))
    ports.push_back({name.str(), describeType(type)});
  return ports;
}

static Survey::Entry surveyEntry(EntryOp op, func::FuncOp function) {
  Survey::Entry entry{op.getKey().str(), op.getMethod().str(),
                      getPorts(op.getInputs(), function.getArgumentTypes()),
                      getPorts(op.getOutputs(), getPromisedTypes(function))};
  function.walk([&](Operation *inner) {
    std::string kind = getKind(inner).str();
    if (kind.empty())
      return;
    ++entry.ops[kind];
    if (!Lowering::isSupported(inner))
      entry.unsupported.insert(kind);
    else if (inner->hasAttr(kHostAttr))
      entry.onHost.insert(kind);
  });
  return entry;
}

Survey::Survey(ModuleOp module) {
  SymbolTable symbols(module);
  for (EntryOp op : module.getOps<EntryOp>())
    entries.push_back(
        surveyEntry(op, symbols.lookup<func::FuncOp>(op.getFunction())));
  for (TableOp table : module.getOps<TableOp>())
    tables.push_back(table.getName().str());
  for (AssetOp asset : module.getOps<AssetOp>())
    assets.push_back(asset.getName().str());

  llvm::StringMap<size_t> positions;
  for (VariableOp op : module.getOps<VariableOp>()) {
    positions[op.getName()] = variables.size();
    auto stored = op.getInitial()
                      ? cast<ShapedType>(op.getInitialAttr().getType())
                      : nullptr;
    int64_t bytes = 0;
    if (stored)
      bytes = stored.getNumElements() *
              static_cast<int64_t>(rt::getWidth(getDType(stored)));
    variables.push_back({op.getName().str(), describeType(op.getType()),
                         stringifyEnum(op.getSynchronization()).str(),
                         stringifyEnum(op.getAggregation()).str(), bytes,
                         /*components=*/1, op.getTrainable(),
                         stored ? "" : "it has no saved value"});
  }
  module.walk([&](Operation *op) {
    if (auto device = op->getAttrOfType<StringAttr>(kDeviceAttr))
      ++devices[device.str()];
    StringAttr name = getResourceName(op);
    if (!name || !positions.contains(name))
      return;
    Variable &variable = variables[positions[name]];
    if (CaptureAttr capture = getCapture(op); capture && isLaterComponent(op))
      variable.components = std::max(variable.components, capture.getCount());
    if (auto function = op->getParentOfType<func::FuncOp>();
        function && mayWrite(op))
      variable.whyState =
          ("'" + function.getName() +
           (isa<HandleOp>(op) ? "' passes it to an op that may write it"
                              : "' writes it"))
              .str();
  });
}
