// Lowers branches and loops.
//
// A branch gives the join of its two sides' types. A loop is lowered on trial,
// as if its values kept the extents that they start with, and again with less
// assumed until the body keeps what is left:
//
//   state [%n, 256], tokens [%n, 0]   the body gives [%n, 256], [%n, 1]
//   state [%n, 256], tokens [%n, ?]   the body gives [%n, 256], [%n, ?]
//
// So a dynamic extent that does not change, such as a batch, stays one value,
// and the body needs no broadcasts between its tensors.

#include "dv/TensorFlow/Rules/Lowering.h"

#include "Families/Rules.h"
#include "OpenRanks.h"
#include "dv/Core/Data.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace dv;

using Values = SmallVector<Value>;

Type Lowering::join(Type a, Type b) const {
  if (a == b)
    return a;
  TensorType joined = joinTypes(cast<TensorType>(a), cast<TensorType>(b));
  if (mode == Mode::Strict && !joined.hasRank())
    rt::fail("a value's rank depends on the path taken; fix the inputs that "
             "choose the path with --input-shape or --bind");
  return joined;
}

Values Lowering::conformAll(ValueRange from, TypeRange types) {
  Values conformed;
  for (auto [value, type] : llvm::zip(from, types)) {
    auto ranked = dyn_cast<RankedTensorType>(type);
    conformed.push_back(
        ranked ? core.conform(core.wrap(value), ranked).getValue() : value);
  }
  return conformed;
}

/// TensorFlow 1's decode_image is a branch on the format, in which a GIF has
/// one more axis than the others. The compiled model keeps the others' rank,
/// and fails a request that has a GIF.
static void refuseGifFrames(CoreBuilder &b, Block &original, Values &yield,
                            ValueRange otherYield) {
  for (auto [source, value, other] :
       llvm::zip(original.back().getOperands(), yield, otherYield)) {
    auto type = dyn_cast<RankedTensorType>(other.getType());
    if (!type || type.getRank() != 3 || !isDecodedGif(source))
      continue;
    Expr frames = b.wrap(value);
    b.require(equal(frames.dim(0), 0),
              "a GIF file gives a tensor of rank 4, and the model is compiled "
              "for rank 3; send another format");
    value = pick(frames, 0, 0).getValue();
  }
}

Values Lowering::lowerIf(Operation *op) {
  auto original = cast<scf::IfOp>(op);
  if (std::optional<bool> truth = getTruth(original.getCondition())) {
    Region &taken = op->getRegion(*truth ? 0 : 1);
    return taken.empty() ? Values() : lowerBlock(taken.front());
  }
  // The result types are not known until both branches have been lowered.
  Value condition = lookup(original.getCondition());
  auto trial = scf::IfOp::create(builder, op->getLoc(), TypeRange(), condition,
                                 true, true);
  std::array<Values, 2> yields;
  for (auto [from, to, yield] :
       llvm::zip(op->getRegions(), trial->getRegions(), yields)) {
    builder.setInsertionPointToEnd(&to.front());
    if (!from.empty())
      yield = lowerBlock(from.front());
  }
  if (mode == Mode::Strict && !refusal && !yields[0].empty())
    for (int side : {0, 1}) {
      builder.setInsertionPointToEnd(&trial->getRegion(side).front());
      refuseGifFrames(core, op->getRegion(side).front(), yields[side],
                      yields[1 - side]);
    }
  SmallVector<Type> types;
  for (auto [a, b] : llvm::zip(yields[0], yields[1]))
    types.push_back(join(a.getType(), b.getType()));
  builder.setInsertionPointAfter(trial);
  auto lowered =
      scf::IfOp::create(builder, op->getLoc(), types, condition, false, false);
  for (auto [from, to, yield] :
       llvm::zip(trial->getRegions(), lowered->getRegions(), yields)) {
    to.takeBody(from);
    builder.setInsertionPointToEnd(&to.front());
    scf::YieldOp::create(builder, op->getLoc(), conformAll(yield, types));
  }
  trial.erase();
  return lowered.getResults();
}

bool Lowering::LoopShapes::keeps(Value initial, unsigned position,
                                 int64_t axis) const {
  return core::getShape(initial)[axis] == ShapedType::kDynamic &&
         !varyingExtents.contains({position, axis});
}

/// Calls `visit` for each dynamic extent that the loop is thought to keep.
void Lowering::LoopShapes::forKeptExtents(
    ValueRange initial, function_ref<void(unsigned, int64_t)> visit) const {
  for (auto [position, type] : llvm::enumerate(types)) {
    auto ranked = dyn_cast<RankedTensorType>(type);
    for (int64_t axis = 0; ranked && axis < ranked.getRank(); ++axis)
      if (ranked.isDynamicDim(axis) && keeps(initial[position], position, axis))
        visit(position, axis);
  }
}

bool Lowering::widen(LoopShapes &shapes, ValueRange initial, ValueRange next) {
  bool widened = false;
  for (auto [type, value] : llvm::zip(shapes.types, next)) {
    Type joined = join(type, value.getType());
    widened |= std::exchange(type, joined) != joined;
  }
  shapes.forKeptExtents(initial, [&](unsigned position, int64_t axis) {
    if (!core.getDim(next[position], axis)
             .is(core.getDim(initial[position], axis))) {
      shapes.varyingExtents.insert({position, axis});
      widened = true;
    }
  });
  return widened;
}

bool Lowering::assumeOnlyDeclared(LoopShapes &shapes, ValueRange initial,
                                  TypeRange declared) const {
  bool widened = false;
  shapes.forKeptExtents(initial, [&](unsigned position, int64_t axis) {
    shapes.varyingExtents.insert({position, axis});
    widened = true;
  });
  for (auto [type, stated] : llvm::zip(shapes.types, declared)) {
    auto ranked = dyn_cast<RankedTensorType>(type);
    if (!ranked)
      continue;
    Axes shape(ranked.getRank(), ShapedType::kDynamic);
    if (auto known = dyn_cast<RankedTensorType>(stated);
        known && known.getRank() == ranked.getRank())
      shape = Axes(known.getShape());
    Type joined = join(type, ranked.clone(shape));
    widened |= std::exchange(type, joined) != joined;
  }
  return widened;
}

/// Tells the builder the kept extents of `values`, which stand for what the
/// loop's condition passes on.
void Lowering::passExtentsOn(const LoopShapes &shapes, ValueRange initial,
                             Block &before, ValueRange forwarded,
                             ValueRange values) {
  shapes.forKeptExtents(initial, [&](unsigned position, int64_t axis) {
    for (auto [source, value] : llvm::zip(forwarded, values))
      if (source == before.getArgument(position))
        core.assumeDim(value, axis, core.getDim(initial[position], axis));
  });
}

Values Lowering::lowerWhile(Operation *op) {
  auto original = cast<scf::WhileOp>(op);
  Location loc = op->getLoc();
  Values initial = lookupAll(original.getInits());
  LoopShapes shapes{SmallVector<Type>(ValueRange(initial).getTypes()),
                    loopShapes[op].varyingExtents};
  for (auto [type, earlier] : llvm::zip(shapes.types, loopShapes[op].types))
    type = join(type, earlier);
  std::optional<Refusal> firstRefusal;
  while (true) {
    loopShapes[op] = shapes;
    // These must be computed outside the loop.
    shapes.forKeptExtents(initial, [&](unsigned position, int64_t axis) {
      core.getDim(initial[position], axis);
    });
    auto trial = scf::WhileOp::create(builder, loc, TypeRange(),
                                      conformAll(initial, shapes.types));
    trials.push_back(trial);
    Block *before = addBlock(trial.getBefore(), shapes.types, loc);
    ValueRange carried = before->getArguments();
    passExtentsOn(shapes, initial, *before, carried, carried);
    Values passed = lowerBlock(*original.getBeforeBody(), carried);
    ValueRange forwarded = ValueRange(passed).drop_front();
    scf::ConditionOp::create(builder, loc, passed[0], forwarded);
    Block *after = addBlock(trial.getAfter(), forwarded.getTypes(), loc);
    passExtentsOn(shapes, initial, *before, forwarded, after->getArguments());
    Values next = lowerBlock(*original.getAfterBody(), after->getArguments());

    // What is refused for the first iteration's shapes, such as an element of
    // an empty tensor, may stand in a branch that only later ones take.
    if (refusal) {
      if (!firstRefusal)
        firstRefusal = refusal;
      if (!assumeOnlyDeclared(shapes, initial,
                              original.getBeforeBody()->getArgumentTypes())) {
        refusal = firstRefusal;
        rt::fail(refusal->message);
      }
      refusal.reset();
    } else if (!widen(shapes, initial, next)) {
      scf::YieldOp::create(builder, loc, conformAll(next, shapes.types));
      builder.setInsertionPointAfter(trial);
      auto lowered = scf::WhileOp::create(builder, loc, forwarded.getTypes(),
                                          trial.getInits());
      lowered.getBefore().takeBody(trial.getBefore());
      lowered.getAfter().takeBody(trial.getAfter());
      passExtentsOn(shapes, initial, *before, forwarded, lowered.getResults());
      return lowered.getResults();
    }
    builder.setInsertionPointAfter(trial);
  }
}
