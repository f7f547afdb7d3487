// The kernels that a library's matmul can replace.

#include "dv/Dialect/Matmul.h"

#include "dv/Dialect/Schedules.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

bool plan::hasLibraryTypes(core::DotOp dot) {
  return hasTensorCoreTypes(dot) ||
         llvm::all_of(std::array<Value, 3>{dot.getLhs(), dot.getRhs(), dot},
                      [](Value x) { return getElementTypeOrSelf(x).isF64(); });
}

bool plan::isTransposedMatrix(Value operand) {
  if (auto panels = operand.getDefiningOp<core::UnpanelOp>())
    return isStoredByColumns(operand) &&
           panels.getAxis() + 2 == core::getShape(operand).size();
  auto transpose = operand.getDefiningOp<core::TransposeOp>();
  return transpose && core::swapsMatrixAxes(transpose);
}

std::pair<Value, core::BroadcastOp> plan::matchBias(Operation *op) {
  if (!core::isMap(op, core::ScalarFn::Add))
    return {};
  auto bias = op->getOperand(1).getDefiningOp<core::BroadcastOp>();
  if (!bias || !bias.getInput().getType().hasStaticShape() ||
      bias.getInput().getType().getRank() != 1 ||
      core::getShape(bias.getInput()) != core::getShape(bias).take_back())
    return {};
  return {op->getOperand(0), bias};
}

DictionaryAttr plan::describeMatmul(KernelOp kernel) {
  Builder builder(kernel.getContext());
  NamedAttrList options;
  auto note = [&](StringRef name, Value value) {
    auto input = dyn_cast<BlockArgument>(value);
    if (input)
      options.set(name, builder.getI64IntegerAttr(input.getArgNumber()));
    return input != nullptr;
  };
  Value product = kernel.getResults()[0];
  if (auto [biased, bias] = matchBias(kernel.getRoot()); bias) {
    if (!note("bias", bias.getInput()))
      return nullptr;
    product = biased;
  }
  auto dot = product.getDefiningOp<core::DotOp>();
  if (!dot || kernel.getResults().size() != 1 || !hasLibraryTypes(dot))
    return nullptr;
  for (auto [name, operand] :
       {std::pair("lhs", dot.getLhs()), std::pair("rhs", dot.getRhs())}) {
    bool isTransposed = isTransposedMatrix(operand);
    if (!note(name,
              isTransposed ? operand.getDefiningOp()->getOperand(0) : operand))
      return nullptr;
    options.set(std::string("transpose_") + name,
                builder.getBoolAttr(isTransposed));
  }
  if (dot.getLhs().getDefiningOp<core::UnpanelOp>())
    return nullptr;
  if (core::readsPanels(dot))
    options.set("rhs_in_panels", builder.getBoolAttr(true));
  return options.getDictionary(kernel.getContext());
}
