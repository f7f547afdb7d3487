// --dv-make-portable: cuDNN's recurrent ops as loops of ordinary ones.
//
// The parameters are one vector: for each layer and direction an input matrix
// and a recurrent one, and after all the matrices their two biases each. Gates
// are in the order i, f, c, o for an LSTM and r, z, h for a GRU.

#include "Support.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using graph::NodeOp;

static int64_t countGates(StringRef mode) {
  if (mode == "lstm")
    return 4;
  return mode == "gru" ? 3 : 1;
}

namespace {

class RnnExpander {
public:
  RnnExpander(NodeOp node, StringRef mode)
      : node(node), builder(node), math(builder, node.getLoc()), mode(mode),
        i32(builder.getI32Type()), gates(countGates(mode)) {}

  /// Gives the output, the last h and the last c.
  Values expand(int64_t layers, int64_t directions, bool timeMajor) {
    Value x =
        timeMajor ? node.getOperand(0) : swapLeadingAxes(node.getOperand(0));
    steps = getExtent(x, 0);
    batch = getExtent(x, 1);
    units = getExtent(node.getOperand(1), 2);
    Value width = times(units, gates);
    // The states lie in memory by layer, whatever their shape says.
    Value stateShape =
        math.apply("Pack", {math.int32(layers * directions), batch, units});
    SmallVector<Values> finals(mode == "lstm" ? 2 : 1);

    offset = math.int32(0);
    SmallVector<Values> parameters;
    for (int64_t cell = 0; cell < layers * directions; ++cell) {
      Value inputSize =
          cell < directions ? getExtent(x, 2) : times(units, directions);
      parameters.push_back({take({width, inputSize}), take({width, units})});
    }
    for (Values &own : parameters)
      own.append({take(width), take(width)});

    for (int64_t cell = 0; cell < layers * directions;) {
      Values outputs;
      for (int64_t direction = 0; direction < directions; ++direction, ++cell) {
        Values states;
        for (size_t i = 0; i < finals.size(); ++i)
          states.push_back(
              pick(math.apply("Reshape", {node.getOperand(1 + i), stateShape}),
                   math.int32(cell)));
        outputs.push_back(scan(x, parameters[cell], direction == 1, states));
        for (auto [all, state] : llvm::zip(finals, states))
          all.push_back(state);
      }
      x = math.concat(outputs, 2);
    }
    Values results = {timeMajor ? x : swapLeadingAxes(x)};
    for (const Values &all : finals)
      results.push_back(math.apply(
          "Reshape", {math.apply("Pack", all),
                      math.apply("Shape", node.getOperand(1), i32)}));
    return results;
  }

private:
  Value pick(Value x, Value index) {
    return math.apply("GatherV2", {x, index, math.int32(0)});
  }
  Value getExtent(Value x, int64_t axis) {
    return pick(math.apply("Shape", x, i32), math.int32(axis));
  }
  Value times(Value x, int64_t factor) {
    return math.apply("Mul", {x, math.int32(factor)});
  }
  Value add(Value a, Value b) { return math.apply("AddV2", {a, b}); }
  Value multiply(Value a, Value b) { return math.apply("Mul", {a, b}); }
  Value swapLeadingAxes(Value x) {
    return math.apply("Transpose", {x, math.vector(i32, {1, 0, 2})});
  }

  /// The next block of the parameters.
  Value take(ValueRange extents) {
    Value shape = math.apply("Pack", extents),
          size = math.apply("Prod", {shape, math.int32(0)});
    Value block =
        math.apply("Slice", {node.getOperand(3), math.apply("Pack", offset),
                             math.apply("Pack", size)});
    offset = add(offset, size);
    return math.apply("Reshape", {block, shape});
  }

  Value project(Value x, Value matrix, Value bias) {
    return add(graph::createNode(builder, node.getLoc(), "BatchMatMulV2",
                                 matrix.getType(), {x, matrix},
                                 {{"adj_y", builder.getBoolAttr(true)}}),
               bias);
  }

  Values splitGates(Value x) {
    return NodeOp::create(builder, node.getLoc(),
                          SmallVector<Type>(gates, x.getType()), "Split",
                          ValueRange{math.int32(1), x},
                          builder.getDictionaryAttr({}), nullptr)
        .getResults();
  }

  /// The next states, from the input's and the last h's projections.
  Values step(Value fromInput, Value fromState, ValueRange states) {
    auto sigmoid = [&](Value x) { return math.apply("Sigmoid", x); };
    auto tanh = [&](Value x) { return math.apply("Tanh", x); };
    if (mode == "lstm") {
      Values gate = splitGates(add(fromInput, fromState));
      Value kept = multiply(sigmoid(gate[1]), states[1]);
      Value c = add(kept, multiply(sigmoid(gate[0]), tanh(gate[2])));
      Value open = sigmoid(gate[3]);
      return {multiply(open, tanh(c)), c};
    }
    if (mode != "gru")
      return {math.apply(mode == "rnn_relu" ? "Relu" : "Tanh",
                         add(fromInput, fromState))};
    Values x = splitGates(fromInput), h = splitGates(fromState);
    Value candidate = tanh(add(x[2], multiply(sigmoid(add(x[0], h[0])), h[2])));
    Value keep = sigmoid(add(x[1], h[1]));
    return {add(candidate,
                multiply(keep, math.apply("Sub", {states[0], candidate})))};
  }

  /// Runs one direction of one layer, and leaves its last states in `states`.
  Value scan(Value x, const Values &parameters, bool backward, Values &states) {
    Location loc = node.getLoc();
    Value projected = project(x, parameters[0], parameters[2]),
          rowShape = math.apply("Pack", {batch, units});
    Type element = getElementTypeOrSelf(x), flag = builder.getI1Type();
    Value list = graph::createNode(
        builder, loc, "TensorListReserve",
        UnrankedTensorType::get(builder.getType<VariantType>()),
        {rowShape, steps}, {{"element_dtype", TypeAttr::get(element)}});
    Values initial = {
        graph::castTo(builder, math.int32(0), UnrankedTensorType::get(i32)),
        list};
    llvm::append_range(initial, states);
    auto loop = scf::WhileOp::create(
        builder, loc, ValueRange(initial).getTypes(), initial,
        [&](OpBuilder &, Location, ValueRange carried) {
          Value more = math.apply("Less", {carried[0], steps}, flag);
          scf::ConditionOp::create(
              builder, loc, graph::TruthOp::create(builder, loc, flag, more),
              carried);
        },
        [&](OpBuilder &, Location, ValueRange carried) {
          Value done = add(carried[0], math.int32(1));
          Value time = backward ? math.apply("Sub", {steps, done}) : carried[0];
          ValueRange last = carried.drop_front(2);
          Value fromInput = pick(projected, time);
          Values next = step(
              fromInput, project(last[0], parameters[1], parameters[3]), last);
          Value output = next[0];
          // Past a row's length its output is zero and its state stands still.
          if (node.getNumOperands() > 4) {
            Value live = math.apply(
                "ExpandDims",
                {math.apply("Less", {time, node.getOperand(4)}, flag),
                 math.int32(1)});
            output = math.apply(
                "SelectV2", {live, output, math.scalar(element, 0)}, element);
            for (auto [state, old] : llvm::zip(next, last))
              state = math.apply("SelectV2", {live, state, old}, element);
          }
          next.insert(next.begin(),
                      {done, math.apply("TensorListSetItem",
                                        {carried[1], time, output})});
          scf::YieldOp::create(builder, loc, next);
        });
    states = loop.getResults().drop_front(2);
    return math.apply("TensorListStack", {loop.getResult(1), rowShape},
                      element);
  }

  NodeOp node;
  OpBuilder builder;
  NodeBuilder math;
  StringRef mode;
  Type i32;
  int64_t gates;
  Value steps, batch, units, offset;
};

} // namespace

/// The number of layers times directions; 0 if it is not known.
static int64_t countCells(Value state, int64_t axis) {
  auto type = cast<TensorType>(state.getType());
  if (type.hasRank() && type.getRank() == 3)
    return std::max<int64_t>(type.getDimSize(axis), 0);
  // Keras adds the axis, to a state whose own shape may not be known.
  NodeOp expand = graph::getDefiningNode(state, "ExpandDims");
  bool addsAxis = expand && expand.getNumOperands() == 2 &&
                  matchInteger(expand.getOperand(1)) == axis;
  return addsAxis ? 1 : 0;
}

LogicalResult dv::expandCudnnRnn(NodeOp node) {
  constexpr int64_t kMaxCells = 256;
  auto refuse = [&](const Twine &cause) {
    return emitError(node.getLoc()) << "cannot make this " << node.getKind()
                                    << " run on a CPU: " << cause
                                    << "; export the model on a machine with "
                                       "no GPU, or choose another entry";
  };
  DictionaryAttr options = node.getOptions();
  if (!llvm::is_contained<StringRef>({"CudnnRNN", "CudnnRNNV2", "CudnnRNNV3"},
                                     node.getKind()) ||
      node.getNumOperands() < 4 || node.getNumResults() < 3)
    return refuse("only the forward ops have a portable form");
  auto major = options.getAs<BoolAttr>("time_major");
  bool timeMajor = !major || major.getValue();
  int64_t directions = getString(node, "direction") == "bidirectional" ? 2 : 1;
  int64_t cells = countCells(node.getOperand(1), timeMajor ? 0 : 1);
  if (cells == 0 || cells > kMaxCells || cells % directions != 0)
    return refuse("its number of layers is not known");
  auto dropout = options.getAs<FloatAttr>("dropout");
  auto projection = options.getAs<IntegerAttr>("num_proj");
  bool skipsInput =
      getString(node, "input_mode", "linear_input") != "linear_input";
  bool projects = projection && projection.getInt() != 0;
  bool isTraining =
      options.get("is_training") != BoolAttr::get(node.getContext(), false);
  bool hasSeveralLayers = cells > directions;
  bool dropsOut =
      dropout && !dropout.getValue().isZero() && hasSeveralLayers && isTraining;
  if (skipsInput || projects || dropsOut)
    return refuse("it skips its input, projects, or drops out between layers");

  Values results = RnnExpander(node, getString(node, "rnn_mode", "lstm"))
                       .expand(cells / directions, directions, timeMajor);
  OpBuilder builder(node);
  for (auto [old, result] : llvm::zip(node.getResults(), results))
    replaceWithCast(builder, old, result);
  if (!node->use_empty())
    return refuse("something uses its scratch space, as a gradient does");
  emitRemark(UnknownLoc::get(node.getContext()))
      << "rewrote " << describe(node.getLoc()) << ", a " << node.getKind()
      << ", as a loop that any CPU runs";
  node.erase();
  return success();
}
