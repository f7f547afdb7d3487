// Converts the signature, control flow, state and checks of a function.
//
// StableHLO has neither variables nor errors. So each variable becomes an
// argument, and also a result if it is written. If a status is asked for, it is
// the last result: 0, or the number of the first check that failed. Written
// variables and the status pass through every branch and loop.
//
//   func @f(%x) {                 func @main(%x, %v) {
//     %old = dv.read @v      =>     return %v, %x    // the output, the new @v
//     dv.assign @v, %x            }
//     return %old
//   }

#include "dv/StableHlo/Converter.h"

#include "dv/Core/Data.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace dv;
using namespace dv::hlo;

static DictionaryAttr describePort(OpBuilder &b, StringRef kind,
                                   StringRef name) {
  return b.getDictionaryAttr(
      {{"dv.kind", b.getStringAttr(kind)}, {"dv.name", b.getStringAttr(name)}});
}

/// Each position with its name, in the order of the names.
static SmallVector<std::pair<StringRef, size_t>> sortByName(ArrayAttr names,
                                                            size_t count) {
  SmallVector<std::pair<StringRef, size_t>> ports;
  for (size_t i = 0; i < count; ++i)
    ports.emplace_back(names ? cast<StringAttr>(names[i]).strref() : "", i);
  llvm::sort(ports);
  return ports;
}

Value Converter::addArgument(Type type, StringRef kind, StringRef name) {
  argumentAttributes.push_back(describePort(b, kind, name));
  return main.front().addArgument(type, b.getUnknownLoc());
}

void Converter::addState(func::FuncOp function) {
  std::map<StringRef, bool> isWritten;
  function.walk([&](AccessOpInterface access) {
    isWritten[access.getVariableAttr().getValue()] |= isa<AssignOp>(access);
  });
  if (isWritten.empty())
    return;
  SymbolTable symbols(function->getParentOp());
  for (auto [name, writes] : isWritten) {
    auto variable = symbols.lookup<VariableOp>(name);
    loc = variable.getLoc();
    // An entry sets its scratch components before it reads them.
    bool isScratch =
        variable->hasAttr(kScratchAttr) && variable.getType().hasStaticShape();
    Value value;
    if (isScratch) {
      Shape shape = llvm::map_to_vector(variable.getType().getShape(),
                                        [&](int64_t x) { return b.extent(x); });
      value =
          b.broadcast(b.scalar(variable.getType().getElementType(), 0), shape);
      scratch.insert(variable.getSymNameAttr());
    } else {
      value = addArgument(variable.getType(), "state", name);
      if (variable.getInitial())
        result.tensors.emplace(name, toTensor(variable.getInitialAttr()));
    }
    if (writes)
      written[variable.getSymNameAttr()] = value;
    else
      unwritten[variable.getSymNameAttr()] = value;
  }
}

std::variant<StableHlo, hlo::Refusal>
Converter::convert(func::FuncOp function, ArrayAttr inputs, ArrayAttr outputs) {
  try {
    return convertFunction(function, inputs, outputs);
  } catch (const DependsOnData &error) {
    return Refusal{loc, error.what(), error.culprit};
  } catch (const rt::Error &error) {
    return Refusal{loc, error.what(), /*culprit=*/nullptr};
  }
}

StableHlo Converter::convertFunction(func::FuncOp function, ArrayAttr inputs,
                                     ArrayAttr outputs) {
  b.getContext()->allowUnregisteredDialects();
  result.module = ModuleOp::create(b.getUnknownLoc());
  b.setInsertionPointToEnd(result.module->getBody());
  main = func::FuncOp::create(b, b.getUnknownLoc(), "main",
                              b.getFunctionType({}, {}));
  b.setInsertionPointToEnd(main.addEntryBlock());

  Values arguments(function.getNumArguments());
  for (auto [name, i] : sortByName(inputs, arguments.size()))
    arguments[i] = addArgument(
        function.getArgumentTypes()[i],
        function.getArgAttr(i, kShareAttr) ? "share" : "input", name);
  addState(function);
  if (options.returnsStatus)
    status = b.scalar(b.getI32Type(), 0);
  Values computed = convertBlock(function.front(), arguments), results;

  SmallVector<DictionaryAttr> resultAttributes;
  auto addResult = [&](Value value, StringRef kind, StringRef name) {
    results.push_back(value);
    resultAttributes.push_back(describePort(b, kind, name));
  };
  for (auto [name, i] : sortByName(outputs, computed.size()))
    addResult(computed[i], "output", name);
  for (auto [name, value] : written)
    if (!scratch.contains(name))
      addResult(value, "state", name);
  if (status)
    addResult(status, "status", "status");
  func::ReturnOp::create(b, b.getUnknownLoc(), results);
  main.setType(b.getFunctionType(main.front().getArgumentTypes(),
                                 ValueRange(results).getTypes()));
  main.setAllArgAttrs(argumentAttributes);
  main.setAllResultAttrs(resultAttributes);

  ModuleOp module = *result.module;
  module->setAttr("jax.uses_shape_polymorphism", b.getBoolAttr(true));
  module->setAttr("mhlo.num_replicas",
                  b.getI32IntegerAttr(static_cast<int32_t>(options.replicas)));
  if (status)
    module->setAttr(
        "dv.checks",
        b.getStrArrayAttr(llvm::to_vector_of<StringRef>(result.checks)));
  return std::move(result);
}

Values Converter::convertBlock(Block &block, ValueRange arguments) {
  for (auto [original, argument] :
       llvm::zip_equal(block.getArguments(), arguments))
    values[original] = argument;
  for (Operation &op : block.without_terminator())
    convertOp(&op);
  return llvm::map_to_vector(block.back().getOperands(),
                             [&](Value x) { return get(x); });
}

void Converter::convertOp(Operation *op) {
  loc = op->getLoc();
  Values results;
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    results = convertIf(branch);
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    results = convertWhile(loop);
  } else if (auto call = dyn_cast<plan::CallOp>(op)) {
    results = convertCall(call);
  } else if (auto constant = dyn_cast<ConstantOp>(op)) {
    results = {convertConstant(constant)};
  } else if (auto read = dyn_cast<ReadOp>(op)) {
    StringAttr name = read.getVariableAttr().getAttr();
    results = {written.contains(name) ? written[name] : unwritten[name]};
  } else if (auto assign = dyn_cast<AssignOp>(op)) {
    Value &state = written[assign.getVariableAttr().getAttr()];
    Value value = b.conform(get(assign->getOperand(0)), state.getType());
    // A value computed from a bad index must not become state.
    if (status) {
      Value passed = b.compare("EQ", status, b.scalar(b.getI32Type(), 0));
      value = b.select(passed, value, state);
    }
    state = value;
  } else if (isa<core::TensorOpInterface>(op)) {
    results = {convertTensorOp(op)};
  } else {
    return convertIndex(op);
  }
  for (auto [original, converted] : llvm::zip_equal(op->getResults(), results))
    values[original] = isHostOnly(original.getType())
                           ? converted
                           : b.conform(converted, original.getType());
}

Value Converter::convertConstant(ConstantOp op) {
  constexpr int64_t kLarge = 1024;
  if (isHostOnly(op.getType()))
    rt::fail("StableHLO has no strings");
  if (!options.externalWeights || op.getType().getNumElements() <= kLarge)
    return b.constant(op.getValue());
  Value &argument = weights[op.getValue()];
  if (argument)
    return argument;
  auto node = op.getLoc()->findInstanceOf<NameLoc>();
  std::string stem = node ? node.getName().str() : "weight";
  std::string name = stem;
  for (int i = 1; result.tensors.contains(name); ++i)
    name = rt::join(stem, "_", i);
  result.tensors.emplace(name, toTensor(op.getValue()));
  argument = addArgument(op.getType(), "weight", name);
  return argument;
}

Values Converter::appendState(Values carried) const {
  llvm::append_range(carried, llvm::make_second_range(written));
  if (status)
    carried.push_back(status);
  return carried;
}

Values Converter::takeState(ValueRange carried) {
  Values rest(carried);
  if (status)
    status = rest.pop_back_val();
  for (Value &state : llvm::reverse(llvm::make_second_range(written)))
    state = rest.pop_back_val();
  return rest;
}

Values Converter::convertIf(scf::IfOp op) {
  // The types of lists are not known until a branch has been converted.
  std::array<Region, 2> branches;
  Values before = appendState({});
  SmallVector<Type> types;
  for (auto [from, to] : llvm::zip(op->getRegions(), branches))
    b.fill(to, {}, [&](ValueRange) {
      takeState(before);
      Values yields =
          appendState(from.empty() ? Values() : convertBlock(from.front(), {}));
      if (llvm::any_of(yields, [&](Value x) { return isEmptyList(x); }))
        rt::fail("a list that has no items yet passes through a branch");
      if (types.empty())
        llvm::append_range(types, ValueRange(yields).getTypes());
      for (auto [yield, type] : llvm::zip(yields, types))
        yield = b.conform(yield, type);
      return yields;
    });
  Operation *converted = b.emitMany("if", types, get(op.getCondition()), {}, 2);
  for (auto [region, branch] : llvm::zip(converted->getRegions(), branches))
    region.takeBody(branch);
  return takeState(converted->getResults());
}

// StableHLO's condition can only give a flag. So the loop carries the flag,
// and the first region runs before it and at the end of each iteration.
Values Converter::convertWhile(scf::WhileOp op) {
  auto iterate = [&](ValueRange carried) {
    return convertBlock(*op.getBeforeBody(),
                        convertBlock(*op.getAfterBody(), carried.drop_front()));
  };
  Values first = convertBlock(
      *op.getBeforeBody(),
      llvm::map_to_vector(op.getInits(), [&](Value x) { return get(x); }));
  if (llvm::any_of(first, [&](Value x) { return isEmptyList(x); })) {
    // A trial iteration, whose results go unused, shows the items' shapes.
    Values state = appendState({});
    for (auto [list, filled] : llvm::zip(first, iterate(first)))
      if (isEmptyList(list) && !isEmptyList(filled))
        list = giveItems(list, Shape(llvm::drop_begin(b.getShape(filled))),
                         getElement(filled));
    takeState(state);
  }
  auto restore = [&](ValueRange carried) {
    for (auto [initial, value] : llvm::zip(first, carried))
      if (isEmptyList(initial))
        emptyLists.insert(value);
    return takeState(carried);
  };
  // A failed check also ends the loop.
  auto goesOn = [&](ValueRange carried) -> Value {
    if (!status)
      return carried[0];
    Value passed = b.compare("EQ", carried.back(), b.scalar(b.getI32Type(), 0));
    return b.binary("and", carried[0], passed);
  };
  Values last =
      restore(b.loop(appendState(first), goesOn, [&](ValueRange carried) {
        return appendState(iterate(restore(carried)));
      }));
  return Values(llvm::drop_begin(last));
}

void Converter::check(function_ref<Value()> emit, StringRef message,
                      bool isOfData) {
  if (!status && !isOfData)
    return;
  // The values that a message would show are not at hand where it is printed.
  std::string text =
      describe(loc) + ": " + llvm::join(llvm::split(message, "{}"), "?");
  auto known = llvm::find(result.checks, text);
  if (known == result.checks.end())
    known = result.checks.insert(known, text);
  if (!status)
    return;
  Value all = emit(), none = b.scalar(b.getI32Type(), 0);
  all = b.reduce(core::ScalarFn::And, all, b.scalar(b.getI1Type(), 1),
                 count(0, getRank(all)));
  Value code = b.scalar(b.getI32Type(),
                        static_cast<double>(known - result.checks.begin() + 1));
  status = b.select(b.compare("EQ", status, none), b.select(all, none, code),
                    status);
}

void Converter::checkIndices(Value indices, Extent limit) {
  auto areInRange = [&] {
    Value wide = b.convert(indices, b.getI64Type());
    return b.binary("and", b.compare("GE", wide, b.toScalar(b.extent(0))),
                    b.compare("LT", wide, b.toScalar(limit)));
  };
  check(areInRange, "an index is out of range");
}
