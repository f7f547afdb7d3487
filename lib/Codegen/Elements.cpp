// Code for one element of the ops that map and move elements.

#include "Elements.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

static RankedTensorType getType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

SmallVector<Type> KernelEmitter::getParameterTypes(plan::KernelOp kernel) {
  Type pointer = LLVM::LLVMPointerType::get(kernel.getContext());
  Type word = IntegerType::get(kernel.getContext(), 64);
  SmallVector<Type> types;
  for (Value value : llvm::concat<Value>(
           ValueRange(kernel.getBody()->getArguments()), kernel.getResults())) {
    if (value.getType().isIndex()) {
      types.push_back(word);
      continue;
    }
    types.push_back(pointer);
    types.append(getType(value).getRank(), word);
  }
  types.push_back(pointer);
  return types;
}

KernelEmitter::KernelEmitter(OpBuilder &builder, plan::KernelOp kernel,
                             plan::ScheduleAttr schedule, ValueRange parameters)
    : Emitter(builder, kernel.getLoc()), kernel(kernel), schedule(schedule) {
  auto next = parameters.begin();
  auto takeBuffer = [&](Value tensor) {
    Buffer buffer{*next++};
    for (int64_t extent : getType(tensor).getShape()) {
      Int passed(*this, *next++);
      buffer.shape.push_back(ShapedType::isDynamic(extent) ? passed
                                                           : constant(extent));
    }
    return buffer;
  };
  for (Value argument : kernel.getBody()->getArguments()) {
    if (argument.getType().isIndex())
      indices[argument] = *next++;
    else
      buffers[argument] = takeBuffer(argument);
  }
  for (Value result : kernel.getResults()) {
    Buffer output = takeBuffer(result);
    outputs.push_back(result);
    results.push_back(output.base);
    resultShape = output.shape;
  }
  status = parameters.back();

  for (Operation &op : *kernel.getBody()) {
    if (isa<core::ReductionOpInterface>(op))
      reduction = &op;
    if (core::getFault(&op).empty())
      continue;
    // A local flag, unlike a store, does not hinder vectorising.
    faults[&op] = allocate(builder.getI32Type(), 1);
    store(zero(builder.getI32Type()), faults[&op], constant(0));
  }
}

Int KernelEmitter::getIndex(Value index) {
  std::optional<int64_t> known = getConstantIntValue(index);
  return known ? constant(*known) : Int(*this, indices.at(index));
}

Ints KernelEmitter::getShape(Value tensor) {
  if (isa<BlockArgument>(tensor))
    return buffers.at(tensor).shape;
  Ints shape;
  size_t dynamic = 0;
  for (int64_t extent : getType(tensor).getShape())
    shape.push_back(
        ShapedType::isDynamic(extent)
            ? getIndex(core::getExtents(tensor.getDefiningOp())[dynamic++])
            : constant(extent));
  return shape;
}

void KernelEmitter::materialize(Value tensor, Value memory,
                                function_ref<void()> emit) {
  llvm::SaveAndRestore ownOutputs(outputs, {tensor}),
      ownResults(results, {memory});
  llvm::SaveAndRestore ownShape(resultShape, getShape(tensor));
  emit();
}

Values KernelEmitter::computeResults(const Position &position) {
  Known known;
  Values elements;
  for (Value result : outputs)
    elements.push_back(emitElement(result, position, known));
  return elements;
}

void KernelEmitter::storeResults(ValueRange elements, Int offset) {
  for (auto [element, buffer] : llvm::zip_equal(elements, results))
    store(element, buffer, offset);
}

void KernelEmitter::emitResult(const Position &position, Value reduced) {
  if (reduced)
    give(reduction, reduced);
  storeResults(computeResults(position), position.offset);
}

void KernelEmitter::emitUpdate(core::UpdateSliceOp op,
                               const Position &position) {
  Ints target;
  for (auto [coordinate, start, step] :
       llvm::zip(position.coordinates, op.getStarts(), op.getSteps()))
    target.push_back(coordinate * getIndex(step) + getIndex(start));
  emitCopy(op.getUpdate(), position, linearize(target, resultShape));
}

Int KernelEmitter::emitScatterIndex(core::ScatterOp op, Int number) {
  Value indices = op.getIndices();
  Value index =
      emitElement(indices, {delinearize(number, getShape(indices)), number});
  return {*this, emitCast(*this, index, getElementTypeOrSelf(indices),
                          builder.getI64Type())};
}

void KernelEmitter::emitScatterUpdate(core::ScatterOp op,
                                      const Position &position, Int offset) {
  Type type = op.getType().getElementType();
  Value update = emitElement(op.getUpdates(), position);
  if (std::optional<core::ScalarFn> fn = op.getFn()) {
    if (type.isInteger() && fn == core::ScalarFn::Div)
      noteFault(op, emitCast(*this, update, type, builder.getI1Type()));
    Value old = load(update.getType(), results[0], offset);
    update = emitScalarFn(*this, *fn, {old, update}, type, type);
  }
  store(update, results[0], offset);
}

void KernelEmitter::noteFault(Operation *op, Value isGood) {
  Value flag = faults.lookup(op);
  if (!flag)
    return;
  Type i32 = builder.getI32Type();
  Value isBad = select(isGood, zero(i32), narrow(constant(1)).value);
  store(create<arith::OrIOp>(load(i32, flag, constant(0)), isBad), flag,
        constant(0));
}

void KernelEmitter::emitStatus() {
  if (faults.empty())
    return;
  // The number of the last op that failed, counted from 1.
  Int last = narrow(constant(0));
  for (auto [number, entry] : llvm::enumerate(faults))
    last =
        max(last,
            Int(*this, load(builder.getI32Type(), entry.second, constant(0))) *
                static_cast<int64_t>(number + 1));
  Value code = last.value;
  when(create<arith::CmpIOp>(arith::CmpIPredicate::ne, code,
                             zero(code.getType())),
       [&] { store(code, status, constant(0)); });
}

Value KernelEmitter::emitElement(Value tensor, const Position &position) {
  Known known;
  return emitElement(tensor, position, known);
}

Value KernelEmitter::emitElement(Value tensor, const Position &position,
                                 Known &known) {
  if (Value element = known.lookup(tensor))
    return element;
  Type type = getScalarType(getElementTypeOrSelf(tensor));
  Operation *op = tensor.getDefiningOp();
  llvm::SaveAndRestore own(loc, op ? op->getLoc() : loc);
  Value element;
  if (buffers.contains(tensor)) {
    const Buffer &buffer = buffers.at(tensor);
    element = load(type, buffer.base,
                   position.offset.value
                       ? position.offset
                       : linearize(position.coordinates, buffer.shape));
  } else if (auto splat = dyn_cast<ConstantOp>(op)) {
    auto value = cast<DenseElementsAttr>(splat.getValue())
                     .bitcast(type)
                     .getSplatValue<TypedAttr>();
    element = arith::ConstantOp::create(builder, loc, value);
  } else if (Value ready = given.lookup(op)) {
    element = ready;
  } else if (op == reduction) {
    element = emitReduction(position);
  } else if (auto map = dyn_cast<core::MapOp>(op)) {
    element = emitMap(map, position, known);
  } else {
    element = emitMovement(op, position);
  }
  return known[tensor] = element;
}

Value KernelEmitter::emitMap(core::MapOp op, const Position &position,
                             Known &known) {
  Values operands;
  for (Value input : op.getInputs())
    operands.push_back(emitElement(input, position, known));
  if (faults.contains(op))
    noteFault(op,
              create<arith::CmpIOp>(op.getFn() == core::ScalarFn::Pow
                                        ? arith::CmpIPredicate::sge
                                        : arith::CmpIPredicate::ne,
                                    operands[1], zero(operands[1].getType())));
  return emitScalarFn(*this, op.getFn(), operands,
                      getElementTypeOrSelf(op.getInputs().back()),
                      op.getType().getElementType());
}

/// Divides only over the axes that the reshape changes, so that the last
/// coordinate, which loops vectorise over, usually passes straight through.
Position KernelEmitter::reshape(core::ReshapeOp op, const Position &position) {
  Ints from = getShape(op.getInput()), to = getShape(op),
       outer = position.coordinates, inner;
  auto isSame = [](Int a, Int b) {
    return a.value == b.value ||
           (a.getConstant() && a.getConstant() == b.getConstant());
  };
  while (!from.empty() && !to.empty()) {
    if (isSame(from.back(), to.back())) {
      inner.push_back(outer.pop_back_val());
      from.pop_back();
      to.pop_back();
    } else if (to.back().getConstant() == 1) {
      outer.pop_back();
      to.pop_back();
    } else if (from.back().getConstant() == 1) {
      inner.push_back(constant(0));
      from.pop_back();
    } else {
      break;
    }
  }
  Ints coordinates = delinearize(linearize(outer, to), from);
  llvm::append_range(coordinates, llvm::reverse(inner));
  return {coordinates, position.offset};
}

Position KernelEmitter::followView(Operation *view, const Position &position) {
  if (auto op = dyn_cast<core::ReshapeOp>(view))
    return reshape(op, position);
  if (auto op = dyn_cast<core::TransposeOp>(view))
    return {applyPermutation(position.coordinates,
                             invertPermutationVector(op.getPermutation()))};
  auto op = cast<core::BroadcastOp>(view);
  Ints from = getShape(op.getInput()), to = getShape(op);
  Ints source(ArrayRef(position.coordinates).take_back(from.size()));
  // An extent of 1 gets the stride 0, and any other the stride 1.
  for (auto [coordinate, extent, full] :
       llvm::zip(source, from, ArrayRef(to).take_back(from.size())))
    if (extent.value != full.value)
      coordinate = coordinate * min(extent - 1, 1);
  return {source};
}

Position KernelEmitter::followViews(ArrayRef<Operation *> path,
                                    Position position) {
  for (Operation *op : llvm::reverse(path))
    if (!isa<core::MapOp>(op))
      position = followView(op, position);
  return position;
}

Value KernelEmitter::emitConcat(core::ConcatOp op, size_t part,
                                Position position) {
  Value input = op.getInputs()[part];
  if (part + 1 == op.getInputs().size())
    return emitElement(input, position);
  Int &along = position.coordinates[op.getAxis()];
  Int extent = getShape(input)[op.getAxis()];
  return branch(
      isBelow(along, extent),
      [&] { return Values{emitElement(input, position)}; },
      [&] {
        along = along - extent;
        return Values{emitConcat(op, part + 1, position)};
      })[0];
}

Value KernelEmitter::emitGather(core::GatherOp op, const Position &position) {
  ArrayRef<Int> at = position.coordinates;
  size_t axis = op.getAxis(),
         own = op.getIndices().getType().getRank() - op.getBatchRank();
  Ints where(at.take_front(op.getBatchRank()));
  llvm::append_range(where, at.slice(axis, own));
  Int index(*this, emitCast(*this, emitElement(op.getIndices(), {where}),
                            op.getIndices().getType().getElementType(),
                            builder.getI64Type()));
  Value isGood = isBelow(index, getShape(op.getInput())[axis]);
  noteFault(op, isGood);
  Ints source(at.take_front(axis));
  source.emplace_back(*this, select(isGood, index.value, constant(0).value));
  llvm::append_range(source, at.drop_front(axis + own));
  return emitElement(op.getInput(), {source});
}

Value KernelEmitter::emitMovement(Operation *op, const Position &position) {
  Ints at = position.coordinates;
  Type type = getElementTypeOrSelf(op->getResult(0));
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](core::IotaOp) {
        return emitCast(*this, at[0].value, builder.getI64Type(), type);
      })
      .Case([&](core::PackOp pack) {
        Int offset = linearize(at, getShape(pack));
        Value element = constant(0).value;
        for (auto [i, index] : llvm::enumerate(pack.getElements()))
          element = select(isEqual(offset, constant(static_cast<int64_t>(i))),
                           getIndex(index).value, element);
        return emitCast(*this, element, builder.getI64Type(), type);
      })
      .Case<core::ReshapeOp, core::BroadcastOp, core::TransposeOp>(
          [&](auto view) {
            return emitElement(view.getInput(), followView(view, position));
          })
      .Case([&](core::SliceOp op) {
        for (auto [coordinate, start, step] :
             llvm::zip(at, op.getStarts(), op.getSteps()))
          coordinate = coordinate * getIndex(step) + getIndex(start);
        return emitElement(op.getInput(), {at});
      })
      .Case([&](core::PadOp op) {
        Value isInside;
        for (auto [coordinate, low, extent, full] : llvm::zip(
                 at, op.getLows(), getShape(op.getInput()), getShape(op))) {
          coordinate = coordinate - getIndex(low);
          if (!extent.getConstant() ||
              extent.getConstant() != full.getConstant())
            isInside = both(isInside, isBelow(coordinate, extent));
        }
        return branch(
            isInside, [&] { return Values{emitElement(op.getInput(), {at})}; },
            [&] { return Values{emitElement(op.getValue(), {})}; })[0];
      })
      .Case([&](core::UnpanelOp op) {
        Int column = at.back();
        at.back() = column % op.getWidth();
        if (op.isInterleaved()) {
          Int row = at[at.size() - 2];
          at[at.size() - 2] = row / op.getInterleave();
          at.push_back(row % op.getInterleave());
        }
        at.insert(at.begin() + op.getAxis(), column / op.getWidth());
        return emitElement(op.getInput(), {at});
      })
      .Case([&](core::ConcatOp op) { return emitConcat(op, 0, {at}); })
      .Case([&](core::GatherOp op) { return emitGather(op, position); });
}
