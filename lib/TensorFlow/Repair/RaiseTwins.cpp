// --dv-recover-replicas: replaces twins by one op in a replica context.
//
//   %a0 = f(%x0)                      %xs = dv.distribute %x0, %x1
//   dv.assign @v[0], %a0              %as = dv.run(%x = %xs) {
//   %a1 = f(%x1)                =>      %a = f(%x)
//   dv.assign @v[1], %a1                dv.assign @v, %a
//   %y = g(%a1)                         dv.yield %a
//                                     }
//                                     %y = g(dv.component %as[1])
//
// The block is list-scheduled. Twins are ready when all their members are, and
// a context takes as many as it can before the ops outside go on. Twins that
// can never be ready together stay as they are.

#include "Recovery.h"

#include <set>

using namespace mlir;
using namespace dv;

/// Moves an op, and the `graph.truth` that gives it its condition, in front of
/// `place`.
static void moveWithTruth(Operation *op, Block *block, Block::iterator place) {
  op->moveBefore(block, place);
  if (Operation *truth = getTruth(op))
    truth->moveBefore(op);
}

/// For each input of the twins, the value that each replica has there.
static SmallVector<Values> getInputTuples(const Twins &twins) {
  SmallVector<Values> tuples;
  for (Operation *member : twins.members) {
    SmallVector<OpOperand *> inputs = getInputs(member);
    tuples.resize(inputs.size());
    for (auto [tuple, input] : llvm::zip(tuples, inputs))
      tuple.push_back(input->get());
  }
  return tuples;
}

static bool isReplicaNumbers(ValueRange values) {
  Type type =
      RankedTensorType::get({}, IntegerType::get(values[0].getContext(), 32));
  for (auto [k, value] : llvm::enumerate(values))
    if (value.getType() != type ||
        matchInteger(value) != static_cast<int64_t>(k))
      return false;
  return true;
}

namespace {

/// A value for each tuple of the replicas' values.
using TupleMap = std::map<std::vector<const void *>, Value>;

/// Gathers twins into one `dv.run` or `dv.update` at the end of a block.
class ContextBuilder {
public:
  ContextBuilder(Block &block, bool isUpdate, TupleMap &distributed,
                 SymbolTableCollection &symbols)
      : builder(&block.back()), isUpdate(isUpdate), distributed(distributed),
        symbols(symbols) {}

  /// A replica can use only its own results of the ops that are already in.
  bool accepts(const Twins &twins) const {
    for (const Values &tuple : getInputTuples(twins))
      if (!isInside(tuple) && llvm::any_of(tuple, [&](Value value) {
            return owners.contains(value.getDefiningOp());
          }))
        return false;
    return true;
  }

  void add(const Twins &twins) {
    Operation *first = twins.members[0];
    for (auto [input, tuple] :
         llvm::zip(getInputs(first), getInputTuples(twins)))
      if (!llvm::all_equal(tuple) && !isInside(tuple))
        input->set(pass(tuple, first->getLoc()));
    moveWithTruth(first, body.get(), body->end());
    first->walk([&](AccessOpInterface access) { makeOwn(access); });
    for (Operation *member : twins.members)
      owners[member] = &twins;
    all.push_back(&twins);
  }

  void finish() {
    for (const Twins *twins : all)
      for (Operation *copy : llvm::drop_begin(twins->members))
        detach(copy);
    SmallVector<Values> escaping = findEscaping();
    Values yielded;
    SmallVector<Type> types;
    for (const Values &tuple : escaping) {
      yielded.push_back(tuple[0]);
      types.push_back(PerReplicaType::get(tuple[0].getType()));
    }
    Location loc = all[0]->members[0]->getLoc();
    Operation *context = nullptr;
    if (isUpdate)
      context = UpdateOp::create(builder, loc, types, operands);
    else
      context = RunOp::create(builder, loc, types, operands);
    for (auto [parts, tuple] : llvm::zip(context->getResults(), escaping))
      for (auto [k, value] : llvm::enumerate(tuple)) {
        Value part = ComponentOp::create(builder, value.getLoc(),
                                         value.getType(), parts, k);
        Value(value).replaceUsesWithIf(
            part, [&](OpOperand &use) { return isOutside(use); });
      }
    builder.setInsertionPointToEnd(body.get());
    YieldOp::create(builder, loc, yielded);
    context->getRegion(0).push_back(body.release());
    for (const Twins *twins : all)
      for (Operation *copy : llvm::drop_begin(twins->members))
        copy->erase();
  }

private:
  /// Whether the values are one result of twins that are in this context.
  bool isInside(const Values &tuple) const {
    const Twins *source = owners.lookup(tuple[0].getDefiningOp());
    if (!source)
      return false;
    unsigned number = cast<OpResult>(tuple[0]).getResultNumber();
    for (auto [member, value] : llvm::zip(source->members, tuple))
      if (member->getResult(number) != value)
        return false;
    return true;
  }

  bool isOutside(OpOperand &use) const {
    return !body->findAncestorOpInBlock(*use.getOwner());
  }

  /// The value in the body that is `tuple[k]` in replica k.
  Value pass(const Values &tuple, Location loc) {
    std::vector<const void *> key;
    for (Value value : tuple)
      key.push_back(value.getAsOpaquePointer());
    Value &inner = passed[key];
    if (inner)
      return inner;
    auto type = cast<TensorType>(tuple[0].getType());
    if (isReplicaNumbers(tuple)) {
      OpBuilder inside = builder;
      inside.setInsertionPointToEnd(body.get());
      inner = ReplicaIdOp::create(inside, loc, type);
      return inner;
    }
    if (!llvm::all_equal(ValueRange(tuple).getTypes()))
      type = UnrankedTensorType::get(type.getElementType());
    Value &parts = distributed[key];
    if (!parts)
      parts =
          DistributeOp::create(builder, loc, PerReplicaType::get(type), tuple);
    operands.push_back(parts);
    inner = body->addArgument(type, loc);
    return inner;
  }

  /// An access to the replica's component needs `[own]` only where the dialect
  /// would otherwise aggregate it, or refuse it.
  void makeOwn(AccessOpInterface access) {
    if (!access.getComponentAttr())
      return;
    auto variable = symbols.lookupNearestSymbolFrom<VariableOp>(
        builder.getBlock()->getParentOp(), access.getVariableAttr());
    bool isOrdinary =
        !variable.isOnRead() && variable.getAggregation() == Aggregation::None;
    bool isDense = !isa<ScatterOp, AssignSliceOp>(access);
    if (isa<ReadOp>(access) || isOrdinary ||
        (isDense && (isUpdate || variable.isOnRead())))
      setComponent(access, std::nullopt);
    else
      setComponent(access, kOwnComponent);
  }

  /// Makes a copy that is about to go use nothing.
  static void detach(Operation *copy) {
    Operation *truth = getTruth(copy);
    copy->dropAllReferences();
    if (truth)
      truth->erase();
  }

  /// The results, for all replicas, that some op outside uses.
  SmallVector<Values> findEscaping() const {
    SmallVector<Values> escaping;
    for (const Twins *twins : all)
      for (unsigned i : llvm::seq(twins->members[0]->getNumResults())) {
        Values tuple;
        bool escapes = false;
        for (Operation *member : twins->members) {
          tuple.push_back(member->getResult(i));
          for (OpOperand &use : tuple.back().getUses())
            escapes |= isOutside(use);
        }
        if (escapes)
          escaping.push_back(tuple);
      }
    return escaping;
  }

  OpBuilder builder;
  bool isUpdate;
  /// The block's `dv.distribute` ops so far.
  TupleMap &distributed;
  SymbolTableCollection &symbols;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  Values operands;
  TupleMap passed;
  SmallVector<const Twins *> all;
  DenseMap<Operation *, const Twins *> owners;
};

/// Moves the ops of a block to its end, one by one or as a context. An op is
/// known by its first position, and twins by that of their first member.
class Scheduler {
public:
  Scheduler(Block &block, std::vector<Twins> found, unsigned count,
            SymbolTableCollection &symbols)
      : block(block), found(std::move(found)), symbols(symbols) {
    for (Operation &op : block.without_terminator())
      if (!isOwnedTruth(&op)) {
        positions[&op] = ops.size();
        ops.push_back(&op);
      }
    nodes.resize(ops.size());
    for (Twins &twins : this->found)
      for (Operation *member : twins.members)
        nodes[positions[member]].twins = &twins;
    for (auto [i, before] : llvm::enumerate(findPredecessors(ops, count))) {
      nodes[i].waiting = before.size();
      for (Operation *earlier : before)
        nodes[positions[earlier]].successors.push_back(i);
    }
  }

  void run() {
    for (size_t i = 0; i < ops.size(); ++i)
      offer(i);
    for (size_t earliest = 0; earliest < ops.size();) {
      if (nodes[earliest].isDone)
        ++earliest;
      else if (ready.empty())
        separate(*nodes[earliest].twins);
      else if (Twins *twins = nodes[*ready.begin()].twins)
        emitContext(twins->isUpdate);
      else
        emitAlone(*ready.begin());
    }
  }

private:
  struct Node {
    Twins *twins = nullptr;
    size_t waiting = 0;
    SmallVector<size_t> successors;
    bool isDone = false;
  };

  static bool isOwnedTruth(Operation *op) {
    return op->hasOneUse() && getTruth(*op->user_begin()) == op;
  }

  std::set<size_t> &getReadyTwins(bool isUpdate) {
    return isUpdate ? readyUpdates : readyRuns;
  }

  /// Notes that an op, or the twins that it is one of, may be ready.
  void offer(size_t position) {
    const Twins *twins = nodes[position].twins;
    if (!twins) {
      if (nodes[position].waiting == 0)
        ready.insert(position);
      return;
    }
    if (llvm::any_of(twins->members, [&](Operation *member) {
          return nodes[positions[member]].waiting != 0;
        }))
      return;
    ready.insert(positions[twins->members[0]]);
    getReadyTwins(twins->isUpdate).insert(positions[twins->members[0]]);
  }

  void release(size_t position) {
    ready.erase(position);
    nodes[position].isDone = true;
    for (size_t next : nodes[position].successors)
      if (--nodes[next].waiting == 0)
        offer(next);
  }

  void separate(const Twins &twins) {
    for (Operation *member : twins.members) {
      nodes[positions[member]].twins = nullptr;
      offer(positions[member]);
    }
  }

  void emitAlone(size_t position) {
    moveWithTruth(ops[position], &block, block.back().getIterator());
    release(position);
  }

  void emitContext(bool isUpdate) {
    ContextBuilder context(block, isUpdate, distributed, symbols);
    std::set<size_t> &candidates = getReadyTwins(isUpdate);
    std::set<size_t> deferred;
    while (!candidates.empty()) {
      size_t position = candidates.extract(candidates.begin()).value();
      const Twins &twins = *nodes[position].twins;
      if (!context.accepts(twins)) {
        deferred.insert(position);
        continue;
      }
      context.add(twins);
      for (Operation *member : twins.members)
        release(positions[member]);
    }
    context.finish();
    candidates = deferred;
  }

  Block &block;
  std::vector<Twins> found;
  SymbolTableCollection &symbols;
  SmallVector<Operation *> ops;
  DenseMap<Operation *, size_t> positions;
  std::vector<Node> nodes;
  TupleMap distributed;
  std::set<size_t> ready;
  /// Those of `ready` that are twins: for runs, and for updates.
  std::set<size_t> readyRuns, readyUpdates;
};

} // namespace

/// Makes equal constants and handles one value, which every replica can use,
/// and gives each branch a `graph.truth` of its own, which can move with it.
static void normalize(ScopeOp scope) {
  SmallVector<Operation *> ops;
  scope.walk([&](Operation *op) { ops.push_back(op); });
  DenseMap<Attribute, Operation *> hoisted;
  Operation *last = nullptr;
  for (Operation *op : ops) {
    if (isa<graph::TruthOp>(op)) {
      for (OpOperand &use : llvm::make_early_inc_range(op->getUses()))
        use.set(OpBuilder(use.getOwner()).clone(*op)->getResult(0));
      op->erase();
      continue;
    }
    Attribute key;
    if (auto constant = dyn_cast<ConstantOp>(op))
      key = constant.getValue();
    else if (isa<HandleOp>(op) && !getComponent(op))
      key = getResourceName(op);
    else
      continue;
    auto [known, isNew] = hoisted.try_emplace(key, op);
    if (!isNew) {
      op->replaceAllUsesWith(known->second);
      op->erase();
      continue;
    }
    if (last)
      op->moveAfter(last);
    else
      op->moveBefore(&scope.getBody()->front());
    last = op;
  }
}

/// Code outside the replicas may read one component again for each of them.
/// Merging those reads shows that they all get the same value.
static void mergeRepeatedReads(Block &block) {
  DenseMap<StringAttr, DenseMap<Attribute, ReadOp>> known;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    auto read = dyn_cast<ReadOp>(op);
    if (!read) {
      op.walk([&](Operation *inner) {
        for (Value operand : inner->getOperands())
          if (auto handle = operand.getDefiningOp<HandleOp>())
            known.erase(getResourceName(handle));
        if (mayWrite(inner))
          known.erase(getResourceName(inner));
      });
      continue;
    }
    // The attributes include where it was traced.
    ReadOp &earlier = known[getResourceName(read)][op.getAttrDictionary()];
    if (!earlier || earlier.getType() != read.getType()) {
      earlier = read;
      continue;
    }
    read.replaceAllUsesWith(earlier.getResult());
    read.erase();
  }
}

static void raiseBlock(Block &block, const DeviceMap &devices, unsigned count,
                       SymbolTableCollection &symbols) {
  mergeRepeatedReads(block);
  std::vector<Twins> twins = findTwins(block, devices, count);
  if (!twins.empty())
    Scheduler(block, std::move(twins), count, symbols).run();
  // A branch or a loop across the replicas may have a step of its own.
  for (Operation &op : block)
    if (!isa<RunOp, UpdateOp>(op))
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          raiseBlock(nested, devices, count, symbols);
}

void dv::raiseTwins(ScopeOp scope) {
  if (*scope.getReplicas() < 2)
    return;
  normalize(scope);
  SymbolTableCollection symbols;
  raiseBlock(*scope.getBody(), findReplicaDevices(scope), *scope.getReplicas(),
             symbols);
}
