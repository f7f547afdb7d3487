// --dv-mark-independent-rows: proves that a server may join requests along the
// first axis, and split the answer, without changing it.
//
// Let every input have B rows. Each value is found to be one of:
//
//   uniform   the same whatever the rows are, and however many
//   batched   a tensor with one axis of k * B, of which request row i alone
//             decides the i-th k; or the extent k * B itself
//   mixed     anything else
//
// For x: tensor<?x8>, `x @ W` is batched on axis 0, its transpose on axis 1,
// and its mean over the rows is mixed. The results must be batched on axis 0
// with k = 1. A check may still fail a joined request that each part would
// pass.

#include "dv/Core/Passes.h"
#include "dv/Core/Rewrite.h"
#include "dv/Runtime/Builtin.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

namespace dv {
#define GEN_PASS_DEF_MARKINDEPENDENTROWSPASS
#include "dv/Core/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

namespace {

struct Batching {
  /// A list with no items is unset. Any other list is as its items are.
  enum Kind : uint8_t { Unset, Uniform, Batched, Mixed };

  Kind kind = Unset;
  int64_t axis = 0;
  /// The k of k * B, if it is a known number.
  std::optional<int64_t> factor;

  bool operator==(const Batching &) const = default;

  Batching join(const Batching &other) const {
    if (kind == Unset || other.kind == Unset)
      return kind == Unset ? other : *this;
    if (kind != other.kind || axis != other.axis)
      return {Mixed};
    return {kind, axis, factor == other.factor ? factor : std::nullopt};
  }
};

class RowAnalysis {
public:
  bool areIndependent(func::FuncOp function) {
    constexpr Batching kRows{Batching::Batched, 0, 1};
    for (Value input : function.getArguments()) {
      auto type = dyn_cast<RankedTensorType>(input.getType());
      if (!type || type.getRank() == 0 || !type.isDynamicDim(0))
        return false;
      states[input] = kRows;
    }
    visit(function.front());
    return !hasEffects && function.getNumArguments() > 0 &&
           llvm::all_of(function.front().back().getOperands(),
                        [&](Value result) { return get(result) == kRows; });
  }

private:
  using enum Batching::Kind;

  Batching get(Value value) const { return states.lookup(value); }
  bool isUniform(Value value) const { return get(value).kind == Uniform; }
  bool areUniform(ValueRange values) const {
    return llvm::all_of(values, [&](Value x) { return isUniform(x); });
  }
  bool isOn(Value tensor, int64_t axis) const {
    return get(tensor).kind == Batched && get(tensor).axis == axis;
  }

  /// Returns whether anything changed.
  bool widen(ValueRange targets, ValueRange sources) {
    bool isChanged = false;
    for (auto [target, source] : llvm::zip(targets, sources)) {
      Batching joined = get(target).join(get(source));
      isChanged |= std::exchange(states[target], joined) != joined;
    }
    return isChanged;
  }

  void setAll(ValueRange values, Batching state) {
    for (Value value : values)
      states[value] = state;
  }

  void visit(Block &block) {
    for (Operation &op : block.without_terminator()) {
      if (auto loop = dyn_cast<scf::WhileOp>(op))
        visit(loop);
      else if (auto branch = dyn_cast<scf::IfOp>(op))
        visit(branch);
      else
        setAll(op.getResults(), visit(&op));
    }
  }

  void visit(scf::WhileOp loop) {
    scf::ConditionOp condition = loop.getConditionOp();
    widen(loop.getBeforeArguments(), loop.getInits());
    do {
      visit(*loop.getBeforeBody());
      widen(loop.getAfterArguments(), condition.getArgs());
      visit(*loop.getAfterBody());
    } while (widen(loop.getBeforeArguments(), loop.getYieldOp().getOperands()));
    widen(loop.getResults(), condition.getArgs());
    if (!isUniform(condition.getCondition()))
      setAll(loop.getResults(), {Mixed});
  }

  void visit(scf::IfOp branch) {
    for (Region &region : branch->getRegions()) {
      for (Block &block : region) {
        visit(block);
        widen(branch.getResults(), block.back().getOperands());
      }
    }
    if (!isUniform(branch.getCondition()))
      setAll(branch.getResults(), {Mixed});
  }

  Batching visit(Operation *op) {
    if (auto tensorOp = dyn_cast<core::TensorOpInterface>(op))
      return visitTensorOp(tensorOp);
    if (auto call = dyn_cast<plan::CallOp>(op))
      return visitCall(call);
    if (auto extent = dyn_cast<core::ExtentOp>(op))
      return visitExtent(extent);
    if (auto dim = dyn_cast<core::DimOp>(op);
        dim && get(dim.getInput()).kind == Batched) {
      if (isOn(dim.getInput(), dim.getAxisAttr().getInt()))
        return {Batched, 0, get(dim.getInput()).factor};
      return {Uniform};
    }
    hasEffects |= isa<AssignOp>(op);
    return {areUniform(op->getOperands()) ? Uniform : Mixed};
  }

  /// `(a == 1) * b + (1 - (a == 1)) * a` is how two extents broadcast.
  std::optional<Batching> matchBroadcastExtent(core::ExtentOp sum) const {
    auto as = [](Value value, core::ExtentFn fn) {
      auto op = value.getDefiningOp<core::ExtentOp>();
      return op && op.getFn() == fn ? op : nullptr;
    };
    core::ExtentOp taken = as(sum.getLhs(), core::ExtentFn::Mul),
                   other = as(sum.getRhs(), core::ExtentFn::Mul);
    core::ExtentOp negation =
        other ? as(other.getLhs(), core::ExtentFn::Sub) : nullptr;
    if (!taken || !negation || !isOneInteger(negation.getLhs()) ||
        negation.getRhs() != taken.getLhs() ||
        !as(taken.getLhs(), core::ExtentFn::Eq))
      return std::nullopt;
    // Whichever it takes, it is the same number.
    Batching a = get(taken.getRhs());
    if (a.kind != Batched || !a.factor || a != get(other.getRhs()))
      return std::nullopt;
    return a;
  }

  /// For k * B and a constant, given that B is 1 or more.
  static Batching visitWithConstant(core::ExtentFn fn, int64_t k,
                                    int64_t constant) {
    using enum core::ExtentFn;
    constexpr int64_t kLarge = 1 << 30;
    if (fn == Mul && constant > 0 && std::max(k, constant) < kLarge)
      return {Batched, 0, k * constant};
    if (fn == FloorDiv && constant > 0 && k % constant == 0)
      return {Batched, 0, k / constant};
    if (fn == Max && constant <= k)
      return {Batched, 0, k};
    bool isDecided = (fn == Eq && constant < k) ||
                     ((fn == Lt || fn == Min) && constant <= k);
    return {isDecided ? Uniform : Mixed};
  }

  Batching visitExtent(core::ExtentOp op) const {
    using enum core::ExtentFn;
    core::ExtentFn fn = op.getFn();
    Batching a = get(op.getLhs()), b = get(op.getRhs());
    if (a.kind == Uniform && b.kind == Uniform)
      return {Uniform};
    if (fn == Add)
      if (std::optional<Batching> extent = matchBroadcastExtent(op))
        return *extent;
    if (std::optional<int64_t> constant = getConstantIntValue(op.getRhs());
        constant && a.factor)
      return visitWithConstant(fn, *a.factor, *constant);
    if (fn == Mul && ((a.kind == Batched && b.kind == Uniform) ||
                      (a.kind == Uniform && b.kind == Batched)))
      return {Batched};
    if (a.kind != Batched || b.kind != Batched)
      return {Mixed};
    // B cancels out of a quotient and a comparison.
    if (fn == FloorDiv || fn == Eq || fn == Lt)
      return {Uniform};
    if (fn == Min || fn == Max)
      return a.join(b);
    if (fn == Add && a.factor && b.factor)
      return {Batched, 0, *a.factor + *b.factor};
    return {Mixed};
  }

  Batching visitTensorOp(core::TensorOpInterface op) const {
    Value result = op->getResult(0);
    if (isa<core::ReshapeOp>(op) && isa<BoxType>(getElementTypeOrSelf(result)))
      return get(op->getOperand(0));
    if (areUniform(op->getOperands()))
      return {Uniform};
    for (Value operand : op->getOperands().drop_back(op.getExtents().size()))
      if (operand.getType().isIndex() && !isUniform(operand))
        return {Mixed};
    Batching found;
    for (int64_t axis : llvm::seq(std::ssize(core::getShape(result)))) {
      auto extent = dyn_cast<Value>(core::getExtent(result, axis));
      if (!extent || isUniform(extent))
        continue;
      if (get(extent).kind != Batched || found.kind != Unset)
        return {Mixed};
      found = {Batched, axis, get(extent).factor};
    }
    return found.kind == Batched && keepsRows(op, found) ? found
                                                         : Batching{Mixed};
  }

  /// Whether the same number of elements comes before each one's batch axis.
  static bool haveSameOuterSize(Value a, int64_t axisOfA, Value b,
                                int64_t axisOfB) {
    ArrayRef<int64_t> outerA = core::getShape(a).take_front(axisOfA),
                      outerB = core::getShape(b).take_front(axisOfB);
    if (ShapedType::isStaticShape(outerA) && ShapedType::isStaticShape(outerB))
      return ShapedType::getNumElements(outerA) ==
             ShapedType::getNumElements(outerB);
    return axisOfA == axisOfB &&
           llvm::all_of(llvm::seq(axisOfA), [&](int64_t i) {
             return core::getExtent(a, i) &&
                    core::getExtent(a, i) == core::getExtent(b, i);
           });
  }

  bool keepsRowsInGather(core::GatherOp op, int64_t axis) const {
    Value table = op.getInput(), indices = op.getIndices();
    int64_t first = op.getAxisAttr().getInt(),
            batchRank = op.getBatchRankAttr().getInt(),
            indexRank = op.getIndices().getType().getRank() - batchRank;
    if (axis < batchRank)
      return isOn(table, axis) && isOn(indices, axis);
    if (axis < first)
      return isOn(table, axis) && isUniform(indices);
    if (axis < first + indexRank)
      return isUniform(table) && isOn(indices, axis - first + batchRank);
    return isOn(table, axis - indexRank + 1) && isUniform(indices);
  }

  /// Whether the op's result, whose extents suit `rows`, is batched so.
  bool keepsRows(Operation *op, const Batching &rows) const {
    int64_t axis = rows.axis;
    Value result = op->getResult(0);
    int64_t last = std::ssize(core::getShape(result)) - 1;
    auto areOnAxis = [&](ValueRange inputs) {
      return llvm::all_of(inputs, [&](Value x) { return isOn(x, axis); });
    };
    auto isWhole = [&](Value input) {
      return rows.factor && get(input) == rows;
    };
    return TypeSwitch<Operation *, bool>(op)
        .Case([&](core::MapOp op) { return areOnAxis(op.getInputs()); })
        .Case([&](core::BroadcastOp op) {
          ArrayRef<int64_t> from = core::getShape(op.getInput());
          int64_t own = axis - (last + 1 - std::ssize(from));
          if (isUniform(op.getInput()))
            return own < 0 || from[own] == 1;
          return isOn(op.getInput(), own);
        })
        .Case([&](core::ReshapeOp op) {
          Batching from = get(op.getInput());
          return from.kind == Batched &&
                 haveSameOuterSize(op.getInput(), from.axis, result, axis);
        })
        .Case([&](core::TransposeOp op) {
          return isOn(op.getInput(), op.getPermutation()[axis]);
        })
        .Case([&](core::SliceOp op) {
          return isWhole(op.getInput()) && isOneInteger(op.getSteps()[axis]);
        })
        .Case([&](core::UpdateSliceOp op) {
          return isWhole(op.getInput()) && isWhole(op.getUpdate()) &&
                 isOneInteger(op.getSteps()[axis]);
        })
        .Case([&](core::PadOp op) {
          return isWhole(op.getInput()) && isUniform(op.getValue());
        })
        .Case([&](core::ConcatOp op) {
          return op.getAxisAttr().getInt() != axis && areOnAxis(op.getInputs());
        })
        .Case([&](core::GatherOp op) { return keepsRowsInGather(op, axis); })
        .Case([&](core::SortOp op) {
          return axis != last && isOn(op.getInput(), axis);
        })
        .Case([&](core::ScanOp op) {
          return op.getAxisAttr().getInt() != axis &&
                 isOn(op.getInput(), axis) && isUniform(op.getInitial());
        })
        .Case([&](core::ReduceOp op) {
          int64_t own = axis;
          for (int64_t reduced : op.getAxes())
            if (reduced <= own)
              ++own;
          return isOn(op.getInput(), own) && isUniform(op.getInitial());
        })
        .Case([&](core::DotOp op) {
          if (axis == last)
            return isUniform(op.getLhs()) && isOn(op.getRhs(), axis);
          if (axis == last - 1)
            return isOn(op.getLhs(), axis) && isUniform(op.getRhs());
          return areOnAxis({op.getLhs(), op.getRhs()});
        })
        .Case([&](core::WindowOpInterface op) {
          return axis == 0 && isOn(op->getOperand(0), 0) &&
                 isUniform(op->getOperand(1));
        })
        .Default(false);
  }

  /// Nothing unless the call is one on lists that keeps rows apart.
  std::optional<Batching> visitListCall(plan::CallOp call) const {
    StringRef builtin = call.getBuiltin();
    auto moveAxis = [](Batching state, int64_t distance) -> Batching {
      if (state.kind == Batched && state.axis + distance >= 0)
        return {Batched, state.axis + distance, state.factor};
      return {state.kind == Uniform ? Uniform : Mixed};
    };
    if (!builtin.starts_with("TensorList") || call.getNumOperands() < 2)
      return std::nullopt;
    Batching first = get(call.getOperand(0));
    if (builtin == "TensorListFromTensor")
      return moveAxis(first, -1);
    if (builtin == "TensorListStack")
      return moveAxis(first, 1);
    // The second operand of the rest is a length or a position.
    if (!isUniform(call.getOperand(1)))
      return std::nullopt;
    if (builtin == "TensorListReserve")
      return Batching{Unset};
    if (builtin == "TensorListGetItem")
      return moveAxis(first, 0);
    if (builtin == "TensorListSetItem")
      return first.join(get(call.getOperands().back()));
    return std::nullopt;
  }

  Batching visitCall(plan::CallOp call) {
    if (std::optional<Batching> state = visitListCall(call))
      return *state;
    bool looksUp = call.getBuiltin() == "LookupTableFindV2";
    if (call.getStateful() && !looksUp) {
      hasEffects |= call.getBuiltin() != "Assert";
      return {Mixed};
    }
    if (areUniform(call.getOperands()))
      return {Uniform};
    if (!looksUp && !rt::isElementwise(call.getBuiltin()))
      return {Mixed};
    unsigned data = looksUp ? 1 : 0;
    for (OpOperand &operand : call->getOpOperands())
      if (operand.getOperandNumber() != data && !isUniform(operand.get()))
        return {Mixed};
    return get(call.getOperand(data));
  }

  DenseMap<Value, Batching> states;
  /// What a call does besides answering would happen once for all its parts.
  bool hasEffects = false;
};

struct MarkIndependentRows
    : dv::impl::MarkIndependentRowsPassBase<MarkIndependentRows> {
  void runOnOperation() override {
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      if (function.getBody().hasOneBlock() &&
          RowAnalysis().areIndependent(function))
        function->setAttr(plan::kIndependentRowsAttr,
                          UnitAttr::get(&getContext()));
    markAllAnalysesPreserved();
  }
};

} // namespace
