// Rules for XLA's sort and top-k.
//
// A sort's comparator is applied to the real tensors on its left and to probes
// on its right. If what comes out is `key(left) < key(right)`, or several such
// in dictionary order, those keys go to `core.sort`. Any other comparator is
// applied to every pair, and each element counts those before it.

#include "Hlo/Hlo.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

namespace {

struct SortKey {
  Value values;
  bool descending;
};

class KeyFinder {
public:
  KeyFinder(const Computation &comparator, ArrayRef<Expr> tensors) {
    Results arguments;
    for (Expr x : tensors) {
      Expr probe = makeProbe(x.getBuilder(), x.getElementType(), x.dims());
      arguments.append({x, probe});
      mirrors.insert({x.getValue(), probe.getValue()});
      leaves.insert_range(std::array{x.getValue(), probe.getValue()});
    }
    if (!findKeys(compute(comparator, arguments, {}, 1)[0].getValue()))
      keys.clear();
  }

  /// The most significant first.
  SmallVector<SortKey> keys;

private:
  using Pairs = DenseSet<std::pair<Value, Value>>;

  static core::MapOp getMap(Value value, core::ScalarFn fn) {
    Operation *op = value.getDefiningOp();
    return core::isMap(op, fn) ? cast<core::MapOp>(op) : nullptr;
  }

  /// Whether the two are computed alike: from the left and the right arguments
  /// if `mirrored`, and otherwise from the same ones.
  bool areAlike(Value a, Value b, bool mirrored) {
    Pairs &known = mirrored ? mirrors : twins;
    if (known.contains({a, b}) ||
        (a == b && (!mirrored || a.getType().isIndex())))
      return true;
    Operation *first = a.getDefiningOp(), *second = b.getDefiningOp();
    if (leaves.contains(a) || leaves.contains(b) || !first || !second)
      return false;
    bool isAlike =
        first->getName() == second->getName() && a.getType() == b.getType() &&
        first->getNumResults() == 1 &&
        first->getAttrDictionary() == second->getAttrDictionary() &&
        llvm::equal(first->getOperands(), second->getOperands(),
                    [&](Value x, Value y) { return areAlike(x, y, mirrored); });
    if (isAlike)
      known.insert({a, b});
    return isAlike;
  }

  bool addKey(Value isLess) {
    core::MapOp less = getMap(isLess, Lt);
    if (!less)
      return false;
    Value low = less.getInputs()[0], high = less.getInputs()[1];
    if (areAlike(low, high, /*mirrored=*/true))
      keys.push_back({low, false});
    else if (areAlike(high, low, /*mirrored=*/true))
      keys.push_back({high, true});
    else
      return false;
    return true;
  }

  /// Whether `tie` is "the second is NaN and the first is not", by which dv's
  /// own modules put NaN last, as `core.sort` does.
  static bool putsNaNLast(core::MapOp less, core::MapOp tie) {
    auto testsItself = [](core::MapOp test, Value x) {
      return test && llvm::count(test.getInputs(), x) == 2;
    };
    return testsItself(getMap(tie.getInputs()[0], Ne), less.getInputs()[1]) &&
           testsItself(getMap(tie.getInputs()[1], Eq), less.getInputs()[0]);
  }

  /// Matches `a < b`, or else `a < b || (a == b && REST)`.
  bool findKeys(Value precedes) {
    core::MapOp either = getMap(precedes, Or);
    if (!either)
      return addKey(precedes);
    core::MapOp tie = getMap(either.getInputs()[1], And);
    if (!tie || !addKey(either.getInputs()[0]))
      return false;
    if (putsNaNLast(getMap(either.getInputs()[0], Lt), tie))
      return true;
    core::MapOp same = getMap(tie.getInputs()[0], Eq);
    return same &&
           areAlike(same.getInputs()[0], keys.back().values,
                    /*mirrored=*/false) &&
           areAlike(same.getInputs()[0], same.getInputs()[1],
                    /*mirrored=*/true) &&
           findKeys(tie.getInputs()[1]);
  }

  Pairs mirrors, twins;
  DenseSet<Value> leaves;
};

} // namespace

/// Where each element of the last axis goes.
static Expr countPredecessors(const Computation &comparator,
                              ArrayRef<Expr> tensors) {
  CoreBuilder &b = tensors[0].getBuilder();
  Dim length = tensors[0].dim(-1);
  Dims square = chain({tensors[0].dims(), length});
  auto compareAll = [&](int64_t left, int64_t right) {
    Results arguments;
    for (Expr x : tensors)
      arguments.append(
          {filled(expand(x, left), square), filled(expand(x, right), square)});
    return compute(comparator, arguments, {}, 1)[0];
  };
  Expr isEarlier = countAlong(b, length) < countAlong(b, length, 0, 2);
  Expr precedes = compareAll(-2, -1) | (!compareAll(-1, -2) & isEarlier);
  return b.reduce(Add, toI64(filled(precedes, square)), {-1});
}

static Results sortTogether(const HloOp &op) {
  CoreBuilder &b = op.b;
  Results tensors = alignShapes(op.getInputs(0, op.inputs.size()));
  int64_t axis = op.getInt("dimension", -1), last = tensors[0].rank() - 1;
  for (Expr &x : tensors)
    x = moveAxis(x, axis, -1);
  SmallVector<SortKey> keys = KeyFinder(op.getComputation(), tensors).keys;
  if (keys.empty())
    keys.push_back(
        {countPredecessors(op.getComputation(), tensors).getValue(), false});
  // Stable sorts, from the least significant key.
  std::optional<Expr> order;
  for (const SortKey &key : llvm::reverse(keys)) {
    Expr values = filled(b.wrap(key.values), tensors[0].dims());
    if (order)
      values = b.gather(values, *order, last, last);
    Expr step =
        b.emit<core::SortOp>(b.getI64(), values.dims(), values, key.descending);
    order = order ? b.gather(*order, step, last, last) : step;
  }
  for (Expr &x : tensors)
    x = moveAxis(b.gather(x, *order, last, last), -1, axis);
  return tensors;
}

static Results takeLargest(const HloOp &op) {
  Dim count = op.inputs.size() > 1 ? toDim(op[1]) : op.getInt("k");
  if (op.getInt("largest", 1) == 0)
    rt::fail("only the largest values can be taken");
  return op.callRule("TopKV2", {op[0], toScalar(op.b, count, op.b.getI64())});
}

/// The exact answer, which is also what XLA gives on a CPU.
static Results takeApproximately(const HloOp &op) {
  HloOp sort = op;
  sort.inputs = op.getInputs(0, 2);
  int64_t axis = op.getInt("reduction_dim");
  sort.attributes = NamedAttrList(
      NamedAttribute("dimension", op.b.getOpBuilder().getI64IntegerAttr(axis)));
  Results results = sortTogether(sort);
  if (op.getInt("aggregate_to_topk", 1) == 0)
    rt::fail("it must aggregate to the top k");
  Dim count = op.inputs.size() > 4 ? toDim(op[4]) : op.getInt("top_k");
  op.b.require((0 <= count) & (count <= op[0].dim(axis)),
               "cannot take {} of {} values", {count, op[0].dim(axis)});
  for (Expr &x : results)
    x = narrow(x, axis, 0, count);
  return results;
}

void dv::addHloSortingRules(HloRuleTable &rules) {
  rules["sort"] = sortTogether;
  for (StringRef name :
       {"chlo.top_k", "@mhlo.topk", "@TopK", "@stablehlo.dynamic_top_k"})
    rules[name] = takeLargest;
  rules["@ApproxTopK"] = rules["@stablehlo.dynamic_approx_top_k"] =
      takeApproximately;
}
