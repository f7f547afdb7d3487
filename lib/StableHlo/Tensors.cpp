// Converts indices, and the `core` ops that map and move elements.

#include "dv/StableHlo/Converter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace dv;
using namespace dv::hlo;
using core::ExtentFn;

Extent Converter::getExtent(Value index) { return indices.at(index); }

Shape Converter::getKnown(ValueRange list) {
  return llvm::map_to_vector(list, [&](Value index) {
    if (dataIndices.contains(index))
      throw DependsOnData(index);
    return getExtent(index);
  });
}

Shape Converter::getResultShape(Operation *op) {
  Shape shape, dynamic = getKnown(core::getExtents(op));
  const Extent *next = dynamic.begin();
  for (int64_t size : getType(op->getResult(0)).getShape())
    shape.push_back(ShapedType::isStatic(size) ? b.extent(size) : *next++);
  return shape;
}

void Converter::convertIndex(Operation *op) {
  bool isOfData =
      isa<core::ExtractOp>(op) || llvm::any_of(op->getOperands(), [&](Value x) {
        return dataIndices.contains(x);
      });
  auto isTrue = [&](Value index) {
    return b.compare("NE", b.toScalar(getExtent(index)),
                     b.toScalar(b.extent(0)));
  };
  if (auto require = dyn_cast<core::RequireOp>(op))
    return check([&] { return isTrue(require.getCondition()); },
                 require.getMessage(),
                 dataIndices.contains(require.getCondition()));
  if (op->getNumResults() != 1)
    rt::fail("StableHLO has nothing like ", op->getName().getStringRef().str());
  Value value = op->getResult(0);
  if (std::optional<int64_t> known = getConstantIntValue(value)) {
    if (value.getType().isIndex())
      indices[value] = b.extent(*known);
    else
      values[value] = b.scalar(b.getI1Type(), *known != 0);
  } else if (isa<arith::IndexCastOp>(op)) {
    values[value] = isTrue(op->getOperand(0));
  } else if (auto dim = dyn_cast<core::DimOp>(op)) {
    indices[value] = b.getShape(get(dim.getInput()))[dim.getAxis()];
  } else if (auto extent = dyn_cast<core::ExtentOp>(op)) {
    indices[value] = b.apply(extent.getFn(), getExtent(extent.getLhs()),
                             getExtent(extent.getRhs()));
  } else if (auto extract = dyn_cast<core::ExtractOp>(op)) {
    Value x = get(extract.getInput());
    Value flat = b.reshape(x, b.extent(getType(x).getNumElements()));
    Value one = b.slice(flat, b.extent(extract.getPositionAttr().getInt()), 1,
                        b.extent(1));
    indices[value] = b.convert(b.reshape(one, {}), b.getI64Type());
  } else {
    rt::fail("StableHLO has nothing like ", op->getName().getStringRef().str());
  }
  if (isOfData)
    dataIndices.insert(value);
}

Value Converter::convertMap(core::MapOp op) {
  Values operands =
      llvm::map_to_vector(op.getInputs(), [&](Value x) { return get(x); });
  if (StringRef fault = core::getFault(op); !fault.empty())
    check(
        [&] {
          return b.compare(op.getFn() == core::ScalarFn::Pow ? "GE" : "NE",
                           operands[1], b.scalar(getElement(operands[1]), 0));
        },
        fault);
  return b.map(op.getFn(), operands, op.getType().getElementType());
}

// A start that depends on data, or a step that is not a positive constant,
// takes a gather.
Value Converter::convertSlice(core::SliceOp op) {
  Value x = get(op.getInput());
  Shape shape = getResultShape(op), starts;
  Integers steps;
  for (auto [axis, start, step] :
       llvm::enumerate(op.getStarts(), op.getSteps())) {
    int64_t stride = getConstantIntValue(step).value_or(0);
    bool isPlain = stride > 0 && !dataIndices.contains(start);
    starts.push_back(isPlain ? getExtent(start) : b.extent(0));
    steps.push_back(isPlain ? stride : 1);
    if (isPlain)
      continue;
    Value offsets = b.binary("multiply", b.iota(shape[axis], 0),
                             b.toScalar(getExtent(step)));
    x = b.gather(x, b.binary("add", offsets, b.toScalar(getExtent(start))),
                 static_cast<int64_t>(axis));
  }
  return b.slice(x, starts, steps, shape);
}

Value Converter::convertUpdateSlice(core::UpdateSliceOp op) {
  Value x = get(op.getInput()), update = get(op.getUpdate());
  if (llvm::all_of(op.getSteps(),
                   [](Value step) { return isConstantIntValue(step, 1); })) {
    Values operands = {x, update};
    for (Value start : op.getStarts())
      operands.push_back(b.toScalar(getExtent(start)));
    return b.emit("dynamic_update_slice", x.getType(), operands);
  }
  // Number the elements, slice the numbers, and scatter the update to them.
  Shape shape = b.getShape(x), sizes = b.getShape(update);
  Value places = b.broadcast(b.toScalar(b.extent(0)), sizes);
  Extent total = b.extent(1);
  for (auto [axis, start, step, size] :
       llvm::enumerate(op.getStarts(), op.getSteps(), shape)) {
    Value offsets =
        b.binary("multiply", b.iota(sizes, static_cast<int64_t>(axis)),
                 b.toScalar(getExtent(step)));
    places = b.binary("add", b.binary("multiply", places, b.toScalar(size)),
                      b.binary("add", offsets, b.toScalar(getExtent(start))));
    total = b.apply(ExtentFn::Mul, total, size);
  }
  return b.reshape(b.scatter(b.reshape(x, total), places, update, std::nullopt),
                   shape);
}

Value Converter::convertTensorOp(Operation *op) {
  Type type = op->getResult(0).getType(),
       element = getElement(op->getResult(0));
  if (isHostOnly(type)) {
    // A list may change its type, and a TensorArray's handle is a broadcast.
    if (!isa<BoxType>(element) || !isa<core::ReshapeOp, core::BroadcastOp>(op))
      rt::fail("StableHLO has no tensors of strings or of lists");
    return get(op->getOperand(0));
  }
  Shape shape = getResultShape(op);
  auto input = [&] { return get(op->getOperand(0)); };
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](core::PackOp op) {
        Shape elements = llvm::map_to_vector(
            op.getElements(), [&](Value x) { return getExtent(x); });
        return b.convert(b.reshape(b.toVector(elements), shape), element);
      })
      .Case([&](core::IotaOp) { return b.convert(b.iota(shape, 0), element); })
      .Case([&](core::MapOp op) { return convertMap(op); })
      .Case([&](core::BroadcastOp) { return b.broadcast(input(), shape); })
      .Case([&](core::ReshapeOp) { return b.reshape(input(), shape); })
      .Case([&](core::TransposeOp op) {
        return b.emit("transpose", type, input(),
                      b.named("permutation", op.getPermutation()));
      })
      .Case([&](core::SliceOp op) { return convertSlice(op); })
      .Case([&](core::UpdateSliceOp op) { return convertUpdateSlice(op); })
      .Case([&](core::PadOp op) {
        return b.pad(input(), get(op.getValue()), getKnown(op.getLows()),
                     shape);
      })
      .Case([&](core::ConcatOp op) {
        Values parts = llvm::map_to_vector(op.getInputs(),
                                           [&](Value x) { return get(x); });
        return b.emit("concatenate", type, parts,
                      b.named("dimension", op.getAxisAttr().getInt()));
      })
      .Case([&](core::GatherOp op) {
        checkIndices(get(op.getIndices()), b.getShape(input())[op.getAxis()]);
        return b.gather(input(), get(op.getIndices()),
                        op.getAxisAttr().getInt(),
                        op.getBatchRankAttr().getInt());
      })
      .Case([&](core::ScatterOp op) {
        Value updates = get(op.getUpdates());
        checkIndices(get(op.getIndices()), shape[0]);
        if (element.isInteger() && op.getFn() == core::ScalarFn::Div)
          check([&] { return b.convert(updates, b.getI1Type()); },
                "integer division by zero");
        return b.scatter(input(), get(op.getIndices()), updates, op.getFn());
      })
      .Default([&](Operation *) { return convertReduction(op); });
}
