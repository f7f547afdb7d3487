// Rules for the fused LSTM and GRU cells of tf.contrib.rnn.

#include "Families/Rules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace dv;

namespace {

/// What an LSTM computes in one step, in the order of the ops' results.
struct LstmStep {
  Results list() const {
    return {input, cell, forget, output, candidate, squashed, hidden};
  }

  Expr input, cell, forget, output, candidate, squashed, hidden;
};

/// The weights of an LSTM, whose one matrix has the input's rows and then the
/// state's.
class Lstm {
public:
  /// The node's inputs from `first` are x, the two states and the weights.
  Lstm(const Node &n, size_t first) : n(n), isV2(n.kind == "BlockLSTMV2") {
    Expr x = n[first], matrix = n[first + 3];
    Dims shape = n.b.unify(n[first + 1].expectRank(2, "the cell state").dims(),
                           n[first + 2].dims(), "the two states");
    batch = n.b.unify(x.dim(-2), shape[0],
                      "the batches of the input and the state");
    Dims weights =
        n.b.unify({x.dim(-1) + shape[1], 4 * shape[1]}, matrix.dims(),
                  "the weights and the sizes of the input and the state");
    units = n.b.unify(shape[1], floorDiv(weights[1], 4), "the units");
    Dim depth = weights[0] - units;
    matrix = reshape(matrix, weights);
    inputWeights = narrow(matrix, 0, 0, depth);
    stateWeights = narrow(matrix, 0, depth, units);
    bias = readVector(first + 7, weights[1]);
    if (n.getBool("use_peephole"))
      for (size_t position : {first + 4, first + 5, first + 6})
        peepholes.push_back(readVector(position, units));
    firstCell = reshape(n[first + 1], {batch, units});
    firstHidden = reshape(n[first + 2], {batch, units});
  }

  /// The input's part of the gates.
  Expr project(Expr rows) const { return n.b.dot(rows, inputWeights) + bias; }

  LstmStep step(Expr projected, Expr cell, Expr hidden) const {
    Expr gates = projected + n.b.dot(hidden, stateWeights);
    auto gate = [&](int64_t number) {
      return narrow(gates, 1, units * number, units);
    };
    auto open = [&](Expr x, size_t peephole, Expr state) {
      return sigmoid(peepholes.empty() ? x : x + state * peepholes[peephole]);
    };
    // The second version has the forget gate before the candidate, and no bias.
    Expr forget = isV2 ? gate(1) : gate(2) + n.getFloat("forget_bias", 1);
    LstmStep next;
    next.input = open(gate(0), 0, cell);
    next.forget = open(forget, 1, cell);
    next.candidate = apply(core::ScalarFn::Tanh, gate(isV2 ? 2 : 1));
    next.cell = next.candidate * next.input + cell * next.forget;
    if (double limit = n.getFloat("cell_clip", isV2 ? 0 : 3); limit > 0)
      next.cell = clamp(next.cell, -limit, limit);
    next.output = open(gate(3), 2, next.cell);
    next.squashed = apply(core::ScalarFn::Tanh, next.cell);
    next.hidden = next.squashed * next.output;
    return next;
  }

  Dim batch, units;
  Expr firstCell, firstHidden;

private:
  Expr readVector(size_t position, Dim extent) const {
    return reshape(n[position], n.b.unify(n[position].dims(), {extent},
                                          "a vector of weights and the units"));
  }

  const Node &n;
  bool isV2;
  Expr inputWeights, stateWeights, bias;
  SmallVector<Expr, 3> peepholes;
};

} // namespace

/// Emits a loop of `count` iterations, whose states keep their shapes.
static Results repeatSteps(CoreBuilder &b, Dim count, Results states,
                           function_ref<Results(Dim, ArrayRef<Expr>)> step) {
  OpBuilder &builder = b.getOpBuilder();
  states.insert(states.begin(), b.scalar(b.getI64(), 0));
  auto getValues = [](ArrayRef<Expr> all) {
    return llvm::map_to_vector(all, [](Expr x) { return x.getValue(); });
  };
  auto shapes = llvm::map_to_vector(states, [](Expr x) { return x.dims(); });
  auto wrapStates = [&](ValueRange values) {
    Results wrapped;
    for (auto [value, shape] : llvm::zip(values, shapes)) {
      for (auto [axis, dim] : llvm::enumerate(shape))
        if (!dim.getConstant())
          b.assumeDim(value, static_cast<int64_t>(axis), dim);
      wrapped.push_back(b.wrap(value));
    }
    return wrapped;
  };
  SmallVector<Value> initial = getValues(states);
  SmallVector<Type> types(ValueRange(initial).getTypes());
  SmallVector<Location> locations(types.size(), b.loc);
  auto loop = scf::WhileOp::create(builder, b.loc, types, initial);

  Block *before = builder.createBlock(&loop.getBefore(), {}, types, locations);
  Dim goesOn = toDim(b.wrap(before->getArgument(0))) < count;
  Value condition = builder.createOrFold<arith::IndexCastOp>(
      b.loc, builder.getI1Type(), b.materialize(goesOn));
  scf::ConditionOp::create(builder, b.loc, condition, before->getArguments());

  Block *after = builder.createBlock(&loop.getAfter(), {}, types, locations);
  Results carried = wrapStates(after->getArguments());
  Results next = step(toDim(carried[0]), ArrayRef<Expr>(carried).drop_front());
  next.insert(next.begin(), carried[0] + 1);
  for (auto [x, state] : llvm::zip(next, states))
    x = b.conform(x, state.getType());
  scf::YieldOp::create(builder, b.loc, getValues(next));

  builder.setInsertionPointAfter(loop);
  return ArrayRef<Expr>(wrapStates(loop.getResults())).drop_front();
}

/// The loop keeps only the two states of each step. The gates, which only a
/// gradient reads, are worked out again afterwards for all steps at once.
static Results runLstm(const Node &n) {
  Expr x = n[1].expectRank(3, "the input");
  Lstm lstm(n, 1);
  Dim steps = x.dim(0), length = toDim(n[0]);
  n.b.require((0 <= length) & (length <= steps),
              "seq_len_max is {}, and the input has {} steps", {length, steps});
  Dims shape = {steps, lstm.batch, lstm.units};
  Expr projected = lstm.project(flatten(x, 0, 2));
  // XLA checks the loop's slices even if it never runs, so there is always a
  // step to take them from.
  Dim stored = max(steps, 1);
  Expr byStep = resizeAxis(
      reshape(projected, {steps, lstm.batch, projected.dim(1)}), 0, stored);
  Expr zeros = filled(x.like(0), {stored, lstm.batch, lstm.units});
  auto step = [&](Dim time, ArrayRef<Expr> states) -> Results {
    LstmStep next = lstm.step(pick(byStep, 0, time), states[0], states[1]);
    auto store = [&](Expr all, Expr state) {
      Box box(all);
      box.starts[0] = time;
      box.extents[0] = 1;
      return n.b.updateSlice(all, box, reshape(state, box.extents));
    };
    return {next.cell, next.hidden, store(states[2], next.cell),
            store(states[3], next.hidden)};
  };
  Results last = repeatSteps(
      n.b, length, {lstm.firstCell, lstm.firstHidden, zeros, zeros}, step);

  auto getPrevious = [&](Expr first, Expr all) {
    return flatten(narrow(n.b.concat({expand(first, 0), all}, 0), 0, 0, steps),
                   0, 2);
  };
  Expr cells = getPrevious(lstm.firstCell, last[2]);
  Results results =
      lstm.step(projected, cells, getPrevious(lstm.firstHidden, last[3]))
          .list();
  for (Expr &result : results)
    result =
        keepIf(countAlong(n.b, steps, 0, 3) < length, reshape(result, shape));
  results[1] = narrow(last[2], 0, 0, steps);
  results.back() = narrow(last[3], 0, 0, steps);
  return results;
}

static Results stepLstm(const Node &n) {
  Lstm lstm(n, 0);
  return lstm
      .step(lstm.project(n[0].expectRank(2, "the input")), lstm.firstCell,
            lstm.firstHidden)
      .list();
}

static Results stepGru(const Node &n) {
  Expr x = n[0].expectRank(2, "the input"),
       state = n[1].expectRank(2, "the state");
  Dim units = n.b.unify(state.dim(1), n[3].dim(-1), "the state and the units");
  auto project = [&](Expr hidden, Expr matrix, Expr bias, Dim width) {
    n.b.unify(matrix.expectRank(2, "the weights").dim(1), width,
              "the weights and the units");
    n.b.unify(bias.dims(), {width}, "the bias and the units");
    return n.b.dot(n.b.concat({x, hidden}, 1), matrix) + bias;
  };
  Expr gates = sigmoid(project(state, n[2], n[4], 2 * units));
  Expr reset = narrow(gates, 1, 0, units),
       update = narrow(gates, 1, units, units);
  Expr candidate =
      apply(core::ScalarFn::Tanh, project(state * reset, n[3], n[5], units));
  return {reset, update, candidate, update * (state - candidate) + candidate};
}

void dv::addRecurrentRules(RuleTable &rules) {
  rules["BlockLSTM"].emit = rules["BlockLSTMV2"].emit = runLstm;
  rules["GRUBlockCell"].emit = stepGru;
  rules["LSTMBlockCell"].emit = stepLstm;
}
