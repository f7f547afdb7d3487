// Fuses the stages of a tf.data pipeline into one loop.
//
// The loop carries the state of every stage, which for most is a counter. A
// step of a stage emits the code for its next element, and is told what code
// follows if there is one, and what if there is none:
//
//   from_tensor_slices(x)        while (!ended)
//     .map(f)              =>      if (left != 0 && i < rows(x))
//     .take(n)                       sum = g(sum, f(x[i++])), --left
//     .reduce(0, g)                else ended = true
//
// So functions run in TensorFlow's order, and only on the elements that are
// asked for. A filter and a batch have inner loops.

#include "Stages.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

enum class Stages::Kind : uint8_t {
  Batch,
  Filter,
  Map,
  Range,
  /// It changes when elements are made, and not what they are.
  Same,
  Scan,
  Skip,
  Slices,
  Take,
  TakeWhile,
  Tensors,
  Zip,
};

std::optional<Stages::Kind> Stages::classify(StringRef kind) {
  return llvm::StringSwitch<std::optional<Kind>>(kind)
      .Cases({"BatchDataset", "BatchDatasetV2", "ParallelBatchDataset"},
             Kind::Batch)
      .Case("FilterDataset", Kind::Filter)
      .Cases({"MapDataset", "ParallelMapDataset", "ParallelMapDatasetV2"},
             Kind::Map)
      .Case("RangeDataset", Kind::Range)
      .Cases({"MaxIntraOpParallelismDataset", "ModelDataset", "OptimizeDataset",
              "OptimizeDatasetV2", "OptionsDataset", "PrefetchDataset",
              "PrivateThreadPoolDataset", "RewriteDataset"},
             Kind::Same)
      .Case("ScanDataset", Kind::Scan)
      .Case("SkipDataset", Kind::Skip)
      .Case("TensorSliceDataset", Kind::Slices)
      .Case("TakeDataset", Kind::Take)
      .Case("TakeWhileDataset", Kind::TakeWhile)
      .Case("TensorDataset", Kind::Tensors)
      .Case("ZipDataset", Kind::Zip)
      .Default(std::nullopt);
}

bool Stages::knows(StringRef kind) { return classify(kind).has_value(); }

std::optional<size_t> Stages::find(Value dataset, size_t depth) {
  // Zipping a dataset with itself doubles its stages, and each nests deeper.
  constexpr size_t kMaxStages = 100;
  const Site *site = model.datasets.lookup(dataset).get();
  std::optional<Kind> kind = site ? classify(site->node.op()) : std::nullopt;
  if (!kind || stages.size() + depth > kMaxStages || site->operands.empty())
    return std::nullopt;
  size_t inputCount = 1;
  if (llvm::is_contained({Kind::Range, Kind::Slices, Kind::Tensors}, *kind))
    inputCount = 0;
  else if (kind == Kind::Zip)
    inputCount = site->operands.size();
  ArrayRef<Value> operands = site->operands;
  Stage stage{*kind, *site, {}, Values(operands.drop_front(inputCount))};
  for (Value input : operands.take_front(inputCount)) {
    std::optional<size_t> number = find(input, depth + 1);
    if (!number)
      return std::nullopt;
    stage.inputs.push_back(*number);
  }
  // The number of parallel calls is of no interest.
  if (site->node.op() == "ParallelBatchDataset")
    stage.operands.erase(stage.operands.begin() + 1);
  else if (StringRef(site->node.op()).starts_with("ParallelMap"))
    stage.operands.pop_back();
  if (kind == Kind::Scan &&
      getTypes(*site, "Tstate").size() > stage.operands.size())
    return std::nullopt;
  stages.push_back(stage);
  return stages.size() - 1;
}

SmallVector<Type> Stages::getTypes(const Site &site,
                                   const std::string &attr) const {
  SmallVector<Type> types;
  for (int dtype : getAttr(site.node, attr).list().type())
    types.push_back(importElementType(builder.getContext(),
                                      static_cast<format::DataType>(dtype)));
  return types;
}

LogicalResult Stages::expect(const Site &site, ValueRange values,
                             TypeRange types) const {
  auto getElement = [](Value value) { return getElementTypeOrSelf(value); };
  if (!types.empty() && llvm::equal(llvm::map_range(values, getElement), types))
    return success();
  return emitError(site.loc) << "the model is damaged: this " << site.node.op()
                             << " gets other types than it declares";
}

Outcome Stages::call(const Site &site, const std::string &attr,
                     ArrayRef<ValueRange> arguments, TypeRange results) {
  Values all;
  for (ValueRange group : arguments)
    llvm::append_range(all, group);
  // The function runs where the elements are taken.
  Outcome values =
      inlineCall(model, builder, {site.node, site.loc, consumer.place},
                 getAttr(site.node, attr).func().name(), all);
  if (failed(values) || failed(expect(site, *values, results)))
    return failure();
  return values;
}

Outcome Stages::judge(const Stage &stage, const Values &element) {
  return call(stage.site, "predicate", {element, stage.operands},
              builder.getI1Type());
}

/// Checks a stage's operands, and adds its first state.
void Stages::start(Stage &stage, Values &state) {
  Flow own(builder, stage.site.loc);
  ArrayRef<Value> operands = stage.operands;
  stage.slot = state.size();
  switch (stage.kind) {
  case Kind::Slices:
    for (Value other : operands.drop_front())
      own.require(
          own.test("Equal", {own.countRows(operands[0]), own.countRows(other)}),
          "a dataset's tensors must have the same number of rows");
    [[fallthrough]];
  case Kind::Tensors: state.push_back(own.int64(0)); break;
  case Kind::Range:
    own.require(own.test("NotEqual", {operands[2], own.int64(0)}),
                "a range's step must not be zero");
    state.push_back(operands[0]);
    break;
  case Kind::Batch:
    own.require(own.test("Greater", {operands[0], own.int64(0)}),
                "a batch's size must be greater than zero");
    // Whether its input has ended.
    state.push_back(own.truth(false));
    break;
  case Kind::Skip:
  case Kind::Take: state.push_back(operands[0]); break;
  case Kind::Scan:
    llvm::append_range(
        state, operands.take_front(getTypes(stage.site, "Tstate").size()));
    break;
  default: break;
  }
}

Outcome Stages::fold(const Values &initial, Test wantsMore, Fold add) {
  Values state;
  for (Stage &stage : stages)
    start(stage, state);
  auto addOwn = [&](const Values &all, const Values &element) -> Outcome {
    Outcome own = add(Values(ArrayRef(all).drop_front(state.size())), element);
    if (succeeded(own))
      own->insert(own->begin(), all.begin(), all.begin() + state.size());
    return own;
  };
  FailureOr<Drained> drained =
      drain(stages.size() - 1, state, initial, wantsMore, addOwn);
  if (failed(drained))
    return failure();
  return drained->carried;
}

/// `add` gets and gives the state followed by the carried values.
FailureOr<Stages::Drained> Stages::drain(size_t stage, const Values &state,
                                         const Values &initial, Test wantsMore,
                                         Fold add) {
  auto join = [](Values first, ValueRange second) {
    llvm::append_range(first, second);
    return first;
  };
  auto split = [&](ArrayRef<Value> all) {
    return Drained{all[0], Values(all.slice(1, state.size())),
                   Values(all.drop_front(1 + state.size()))};
  };
  auto goesOn = [&](const Values &all) {
    Value open = flow.test("LogicalNot", all[0]);
    if (!wantsMore)
      return open;
    return flow.test("LogicalAnd", {open, wantsMore(split(all).carried)});
  };
  auto turn = [&](const Values &all) {
    Drained now = split(all);
    auto take = [&](const Values &after, const Values &element) -> Outcome {
      Outcome added = add(join(after, now.carried), element);
      if (failed(added))
        return failure();
      return join({flow.truth(false)}, *added);
    };
    auto end = [&](const Values &after) -> Outcome {
      return join(join({flow.truth(true)}, after), now.carried);
    };
    return step(stage, now.state, {take, end});
  };
  Outcome all =
      flow.loop(join(join({flow.truth(false)}, state), initial), goesOn, turn);
  if (failed(all))
    return failure();
  return split(*all);
}

Outcome Stages::stepSource(const Stage &stage, Values state, Next next) {
  ArrayRef<Value> operands = stage.operands;
  Value position = state[stage.slot], stride = flow.int64(1), limit = stride;
  if (stage.kind == Kind::Range) {
    limit = operands[1];
    stride = operands[2];
  } else if (stage.kind == Kind::Slices) {
    limit = flow.countRows(operands[0]);
  }
  Value hasMore =
      flow.test("SelectV2", {flow.test("Greater", {stride, flow.int64(0)}),
                             flow.test("Less", {position, limit}),
                             flow.test("Greater", {position, limit})});
  auto take = [&]() -> Outcome {
    Values element(operands), after = state;
    after[stage.slot] = flow.apply("AddV2", {position, stride});
    if (stage.kind == Kind::Range) {
      element.clear();
      for (Type type : getTypes(stage.site, "output_types"))
        element.push_back(flow.apply("Cast", position, type));
    } else if (stage.kind == Kind::Slices) {
      for (Value &rows : element)
        rows = flow.apply("GatherV2", {rows, position, flow.int32(0)});
    }
    return next.take(after, element);
  };
  return flow.branch(hasMore, take, [&] { return next.end(state); });
}

Outcome Stages::stepZip(ArrayRef<size_t> inputs, Values state,
                        const Values &earlier, Next next) {
  if (inputs.empty())
    return next.take(std::move(state), earlier);
  auto take = [&](Values after, const Values &element) {
    Values all = earlier;
    llvm::append_range(all, element);
    return stepZip(inputs.drop_front(), std::move(after), all, next);
  };
  return step(inputs[0], std::move(state), {take, next.end});
}

/// Looks for an element that a Filter or a Skip lets through.
Outcome Stages::stepFilter(const Stage &stage, const Values &state, Next next) {
  SmallVector<Type> types = getTypes(stage.site, "output_types");
  auto isFound = [&](Value optional) {
    return flow.test("OptionalHasValue", optional);
  };
  auto look = [&](Values all, const Values &element) -> Outcome {
    if (failed(expect(stage.site, element, types)))
      return failure();
    Outcome passes = failure();
    if (stage.kind == Kind::Filter) {
      passes = judge(stage, element);
    } else {
      // A negative count never reaches zero, and so skips everything.
      Value &left = all[stage.slot];
      Value isOver = flow.test("Equal", {left, flow.int64(0)});
      left = flow.apply("Sub", {left, flow.int64(1)});
      left = flow.apply("SelectV2", {isOver, flow.int64(0), left},
                        builder.getI64Type());
      passes = Values{isOver};
    }
    if (failed(passes))
      return failure();
    auto keep = [&]() -> Outcome { return Values{flow.wrap(element)}; };
    auto drop = [&]() -> Outcome { return Values{all.back()}; };
    Outcome found = flow.branch(passes->front(), keep, drop);
    if (failed(found))
      return failure();
    all.back() = found->front();
    return all;
  };
  FailureOr<Drained> drained = drain(
      stage.inputs[0], state, {flow.wrap({})},
      [&](const Values &own) {
        return flow.test("LogicalNot", isFound(own[0]));
      },
      look);
  if (failed(drained))
    return failure();
  return flow.branch(
      drained->ended, [&] { return next.end(drained->state); },
      [&] {
        return next.take(drained->state,
                         flow.unwrap(drained->carried[0], types));
      });
}

Outcome Stages::stepBatch(const Stage &stage, Values state, Next next) {
  SmallVector<Type> types = getTypes(stage.site, "output_types");
  Value size = stage.operands[0], hadEnded = state[stage.slot];
  // A count, and a list for each tensor of an element.
  Values initial = {flow.int64(0)};
  for (Type type : types)
    initial.push_back(flow.makeList(type));
  auto hasRoom = [&](const Values &own) {
    return flow.test("LogicalAnd", {flow.test("LogicalNot", hadEnded),
                                    flow.test("Less", {own[0], size})});
  };
  auto push = [&](Values all, const Values &element) -> Outcome {
    if (failed(expect(stage.site, element, types)))
      return failure();
    MutableArrayRef<Value> own = MutableArrayRef(all).drop_front(state.size());
    own[0] = flow.apply("AddV2", {own[0], flow.int64(1)});
    for (auto [list, item] : llvm::zip(own.drop_front(), element))
      list = flow.apply("TensorListPushBack", {list, item});
    return all;
  };
  FailureOr<Drained> drained =
      drain(stage.inputs[0], state, initial, hasRoom, push);
  if (failed(drained))
    return failure();
  state = drained->state;
  state[stage.slot] = flow.test("LogicalOr", {hadEnded, drained->ended});
  Value fewest = flow.int64(1);
  // The first version cannot drop the remainder.
  if (stage.operands.size() > 1)
    fewest = flow.apply("SelectV2", {stage.operands[1], size, fewest},
                        builder.getI64Type());
  auto stack = [&] {
    Flow own(builder, stage.site.loc);
    Values batch;
    for (auto [list, type] :
         llvm::zip(ArrayRef(drained->carried).drop_front(), types))
      batch.push_back(
          own.apply("TensorListStack", {list, own.int32(-1)}, type));
    return next.take(state, batch);
  };
  return flow.branch(flow.test("GreaterEqual", {drained->carried[0], fewest}),
                     stack, [&] { return next.end(state); });
}

Outcome Stages::stepScan(const Stage &stage, Values state, Next next) {
  SmallVector<Type> types = getTypes(stage.site, "Tstate");
  size_t count = types.size();
  llvm::append_range(types, getTypes(stage.site, "output_types"));
  auto take = [&](Values after, const Values &element) -> Outcome {
    Outcome results = call(stage.site, "f",
                           {ArrayRef(after).slice(stage.slot, count), element,
                            ArrayRef(stage.operands).drop_front(count)},
                           types);
    if (failed(results))
      return failure();
    std::copy_n(results->begin(), count, after.begin() + stage.slot);
    return next.take(after, Values(ArrayRef(*results).drop_front(count)));
  };
  return step(stage.inputs[0], std::move(state), {take, next.end});
}

Outcome Stages::step(size_t number, Values state, Next next) {
  const Stage &stage = stages[number];
  auto map = [&](const Values &after, const Values &element) -> Outcome {
    Outcome mapped = call(stage.site, "f", {element, stage.operands},
                          getTypes(stage.site, "output_types"));
    return failed(mapped) ? mapped : next.take(after, *mapped);
  };
  auto takeWhile = [&](const Values &after, const Values &element) -> Outcome {
    Outcome passes = judge(stage, element);
    if (failed(passes))
      return failure();
    return flow.branch(
        passes->front(), [&] { return next.take(after, element); },
        [&] { return next.end(after); });
  };
  auto takeOneMore = [&] {
    Values after = state;
    after[stage.slot] = flow.apply("Sub", {state[stage.slot], flow.int64(1)});
    return step(stage.inputs[0], after, next);
  };
  switch (stage.kind) {
  case Kind::Range:
  case Kind::Slices:
  case Kind::Tensors: return stepSource(stage, state, next);
  case Kind::Filter:
  case Kind::Skip: return stepFilter(stage, state, next);
  case Kind::Batch: return stepBatch(stage, state, next);
  case Kind::Map: return step(stage.inputs[0], state, {map, next.end});
  case Kind::Same: return step(stage.inputs[0], state, next);
  case Kind::Scan: return stepScan(stage, state, next);
  case Kind::Take:
    // A negative count never reaches zero, and so takes everything.
    return flow.branch(
        flow.test("Equal", {state[stage.slot], flow.int64(0)}),
        [&] { return next.end(state); }, takeOneMore);
  case Kind::TakeWhile:
    return step(stage.inputs[0], state, {takeWhile, next.end});
  case Kind::Zip: return stepZip(stage.inputs, state, {}, next);
  }
  llvm_unreachable("unknown kind of stage");
}
