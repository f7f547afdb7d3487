// Evaluates the `core` ops that compute each element on its own.

#include "BuiltinTable.h"
#include "Evaluator/ScalarFunctions.h"
#include "Strided.h"

#include <algorithm>

using namespace dv::rt;

static void evaluateSelect(const Call &call, const Tensor &result) {
  std::vector<int64_t> condition = call.input(0).toIntegers();
  for (int64_t i = 0; i < result.size(); ++i)
    copyElements(call.input(condition[i] ? 1 : 2), i, result, i, 1);
}

static void compareStrings(const Call &call, const std::string &fn,
                           const Tensor &result) {
  if (fn != "eq" && fn != "ne")
    fail("'", fn, "' is not defined on strings");
  std::span<std::string> a = call.input(0).strings();
  std::span<std::string> b = call.input(1).strings();
  for (size_t i = 0; i < a.size(); ++i)
    result.values<uint8_t>()[i] = (a[i] == b[i]) == (fn == "eq");
}

static void evaluateMap(Call &call) {
  auto fn = call.get<std::string>("fn");
  Tensor result = call.allocateResult();
  for (const Tensor &input : call.inputs)
    if (input.size() != result.size())
      fail("the operands differ in shape");
  if (fn == "select")
    return evaluateSelect(call, result);
  if (call.input(0).getDType() == DType::String)
    return compareStrings(call, fn, result);

  visitWide(call.input(0).getDType(), [&]<typename T>(T) {
    ScalarFunction<T> apply =
        fn == "cast" ? +[](T a, T) { return a; } : findScalarFunction<T>(fn);
    // In blocks, so that large weights are never wide all at once.
    constexpr int64_t kBlock = 2048;
    std::vector<T> a, b;
    for (int64_t start = 0; start < result.size(); start += kBlock) {
      a.resize(std::min(kBlock, result.size() - start));
      b.resize(a.size());
      widen<T>(call.inputs.front(), a, start);
      widen<T>(call.inputs.back(), b, start);
      std::ranges::transform(a, b, a.begin(), apply);
      narrow<T>(a, result, start);
    }
  });
}

static void evaluateIota(Call &call) {
  Tensor result = call.allocateResult();
  narrow<int64_t>(countTo(result.size()), result);
}

static void evaluatePack(Call &call) {
  narrow<int64_t>(call.indices, call.allocateResult());
}

void dv::rt::addElementwiseBuiltins(BuiltinTable &table) {
  table["core.map"] = evaluateMap;
  table["core.iota"] = evaluateIota;
  table["core.pack"] = evaluatePack;
  table["core.pack"].isPack = true;
}
