// Rules for random numbers. The three forms of each op differ only in where
// they get their place in the Philox stream.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

/// TensorFlow's number for Philox, which is what it picks on a CPU.
static constexpr int64_t kPhilox = 1, kAutoSelect = 3;
/// What a stateful op skips for each value, in case it rejects many.
static constexpr int64_t kBlocksPerValue = 256;

static Results callForPlace(const Node &n, StringRef builtin, Expr input) {
  Type word = n.b.getOpBuilder().getIntegerType(64, /*isSigned=*/false);
  return {n.b.call(builtin, input, n.options, {{word, {1}}, {word, {2}}},
                   /*stateful=*/builtin == "random.reserve")};
}

/// A key and a counter, from the inputs that start at `position` or else from
/// the node's own stream, of which it then takes `blocks`.
static Results getPlace(const Node &n, size_t position, Dim blocks) {
  if (!n.kind.starts_with("Stateless"))
    return callForPlace(n, "random.reserve",
                        toScalar(n.b, blocks, n.b.getI64()));
  bool takesKey = n[position].getElementType().isUnsignedInteger(64);
  if (!takesKey)
    return callForPlace(n, "random.scramble", n[position]);
  Dim algorithm = toDim(n[position + 2]);
  n.b.require(equal(algorithm, kPhilox) | equal(algorithm, kAutoSelect),
              "the random algorithm is {}, and only Philox is supported",
              algorithm);
  return {n[position], n[position + 1]};
}

static Results draw(const Node &n, StringRef builtin) {
  Dims shape = readShape(n[0].expectRank(1, "the shape"));
  Results inputs = getPlace(n, 1, product(shape) * kBlocksPerValue);
  inputs.insert(inputs.begin(), n[0]);
  if (n.kind.contains("UniformInt"))
    inputs.append(n.inputs.end() - 2, n.inputs.end());
  return {n.b.call(builtin, inputs, {}, {{n.getResultElement(), shape}})};
}

static Results drawClasses(const Node &n) {
  Dim rows = n[0].expectRank(2, "the logits").dim(0),
      samples = readShape(n.getScalar(1))[0];
  Dim values = rows * ceilDiv(samples, 4) * 8;
  Results place = getPlace(n, 2, values * kBlocksPerValue);
  return {n.b.call("random.classes", {n[0], place[0], place[1], n.getScalar(1)},
                   {}, {{n.getResultElement(), {rows, samples}}})};
}

/// The last input has the parameters. A stateful op's shape leaves theirs out.
static Results drawSamples(const Node &n, StringRef builtin) {
  Expr parameters = n[n.inputs.size() - 1];
  Dims shape = readShape(n[0].expectRank(1, "the shape"));
  if (!n.kind.starts_with("Stateless"))
    llvm::append_range(shape, parameters.dims());
  if (std::ssize(shape) < parameters.rank())
    rt::fail("the shape has fewer axes than the parameters");
  n.b.unify(ArrayRef(shape).take_back(parameters.rank()), parameters.dims(),
            "the end of the shape and the parameters");
  Results place = getPlace(n, 1, product(shape) * kBlocksPerValue);
  Expr extents = n.b.pack(n.b.getI64(), std::ssize(shape), shape);
  return {n.b.call(builtin, {extents, place[0], place[1], parameters}, {},
                   {{n.getResultElement(), shape}})};
}

static Results shuffle(const Node &n) {
  if (n[0].rank() == 0)
    return n[0];
  Dim rows = n[0].dim(0);
  // This is 1 or 0, perhaps only at run time. A lone element draws nothing.
  Dim hasSeveral = 1 < n[0].size();
  Results place = getPlace(n, 1, hasSeveral * ceilDiv(rows - 1, 4));
  return n.b.gather(
      n[0],
      n.b.call("random.order",
               {toScalar(n.b, rows, n.b.getI64()), place[0], place[1]}, {},
               {{n.b.getI64(), {rows}}})[0],
      0);
}

void dv::addRandomRules(RuleTable &rules) {
  auto add = [&](StringRef builtin, std::initializer_list<StringRef> kinds) {
    for (StringRef kind : kinds)
      rules[kind] =
          onHost([builtin](const Node &n) { return draw(n, builtin); });
  };
  add("random.integers",
      {"RandomUniformInt", "StatelessRandomUniformFullInt",
       "StatelessRandomUniformFullIntV2", "StatelessRandomUniformInt",
       "StatelessRandomUniformIntV2"});
  add("random.normal", {"RandomStandardNormal", "StatelessRandomNormal",
                        "StatelessRandomNormalV2"});
  add("random.truncated", {"StatelessTruncatedNormal",
                           "StatelessTruncatedNormalV2", "TruncatedNormal"});
  add("random.uniform",
      {"RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2"});
  for (StringRef kind :
       {"RandomGamma", "StatelessRandomGammaV2", "StatelessRandomGammaV3"})
    rules[kind] =
        onHost([](const Node &n) { return drawSamples(n, "random.gamma"); });
  for (StringRef kind : {"RandomPoissonV2", "StatelessRandomPoisson"})
    rules[kind] =
        onHost([](const Node &n) { return drawSamples(n, "random.poisson"); });
  rules["Multinomial"] = rules["StatelessMultinomial"] = onHost(drawClasses);
  rules["RandomShuffle"] = rules["StatelessShuffle"] = onHost(shuffle);
  rules["StatelessRandomGetAlg"].emit = [](const Node &n) {
    return toScalar(n.b, kPhilox, n.getResultElement());
  };
  rules["StatelessRandomGetKeyCounter"] =
      rules["StatelessRandomGetKeyCounterAlg"] = onHost([](const Node &n) {
        Results results = callForPlace(n, "random.scramble", n[0]);
        if (n.resultTypes.size() > 2)
          results.push_back(toScalar(n.b, kPhilox, n.getResultElement(2)));
        return results;
      });
}
