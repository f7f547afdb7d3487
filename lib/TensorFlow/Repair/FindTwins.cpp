// --dv-recover-replicas: finds the ops that every replica has a copy of.
//
// Devices and components say which replica an op probably belongs to. Ops of
// different replicas are twins if they are equal but for their inputs and their
// components. Any such tuple can become one op in a dv.run, so a poor match
// costs only tidiness. A good one is an op whose inputs are twins as well.
//
//   %a0 = "Exp"(%x0) on GPU:0      twins: (%a0, %a1)
//   %a1 = "Exp"(%x1) on GPU:1

#include "Recovery.h"
#include "dv/Dialect/Evidence.h"
#include "dv/Dialect/Origin.h"

#include "mlir/IR/TypeUtilities.h"

#include <deque>

using namespace mlir;
using namespace dv;

Operation *dv::getTruth(Operation *op) {
  if (op->getNumRegions() == 0 || op->getNumOperands() == 0)
    return nullptr;
  return op->getOperand(0).getDefiningOp<graph::TruthOp>();
}

SmallVector<OpOperand *> dv::getInputs(Operation *op) {
  SmallVector<OpOperand *> inputs;
  Operation *truth = getTruth(op);
  op->walk<WalkOrder::PreOrder>([&](Operation *inner) {
    for (OpOperand &operand : inner->getOpOperands()) {
      Operation *owner = operand.get().getParentBlock()->getParentOp();
      if (truth && operand.get().getDefiningOp() == truth)
        inputs.push_back(&truth->getOpOperand(0));
      else if (!owner || !op->isAncestor(owner))
        inputs.push_back(&operand);
    }
  });
  return inputs;
}

DeviceMap dv::findReplicaDevices(ScopeOp scope) {
  // How often each device is seen with each component.
  llvm::MapVector<std::pair<Attribute, unsigned>, unsigned> votes;
  SetVector<StringAttr> all;
  scope.walk([&](Operation *op) {
    if (auto device = op->getAttrOfType<StringAttr>(kDeviceAttr))
      all.insert(device);
    IntegerAttr component = getComponent(op);
    if (!component)
      return;
    SmallVector<Operation *> witnesses(op->getUsers());
    witnesses.push_back(op);
    for (Operation *witness : witnesses)
      if (Attribute device = witness->getAttr(kDeviceAttr))
        ++votes[{device, component.getInt()}];
  });
  std::multimap<unsigned, std::pair<Attribute, unsigned>, std::greater<>>
      ranked;
  for (auto [pair, count] : votes)
    ranked.emplace(count, pair);
  DeviceMap devices;
  DenseSet<unsigned> placed;
  auto place = [&](Attribute device, unsigned replica) {
    if (!devices.contains(device) && placed.insert(replica).second)
      devices[device] = replica;
  };
  for (auto [device, replica] : llvm::make_second_range(ranked))
    place(device, replica);

  // Replicas that touch no variable are taken in the order of their devices.
  auto sorted = all.takeVector();
  llvm::sort(sorted, [](StringAttr a, StringAttr b) {
    return a.strref().compare_numeric(b) < 0;
  });
  for (StringAttr device : llvm::reverse(sorted))
    for (unsigned replica :
         llvm::reverse(llvm::seq<unsigned>(*scope.getReplicas())))
      place(device, replica);
  return devices;
}

namespace {

class TwinFinder {
public:
  TwinFinder(Block &block, const DeviceMap &devices, unsigned count)
      : block(block), devices(devices), count(count) {}

  std::vector<Twins> run() {
    assignReplicas();
    std::vector<SmallVector<Operation *>> ops(count);
    for (Operation &op : block.without_terminator()) {
      auto replica = replicas.find(&op);
      if (replica != replicas.end() && replica->second < count &&
          classify(&op, replica->second))
        ops[replica->second].push_back(&op);
      countWrites(&op);
    }
    DenseMap<Operation *, Twins> found;
    for (unsigned replica = 1; replica < count; ++replica)
      for (auto [op, twin] : match(ops[replica], ops[0]))
        found[twin].members.push_back(op);

    std::vector<Twins> all;
    for (Operation *first : ops[0]) {
      Twins twins = found.lookup(first);
      twins.members.insert(twins.members.begin(), first);
      if (twins.members.size() == count)
        all.push_back(twins);
    }
    markUpdates(all);
    return all;
  }

private:
  using Signature = std::vector<uintptr_t>;

  /// The replica that all of `ops` which have one belong to.
  template <typename Range>
  std::optional<unsigned> getCommonReplica(Range &&ops) const {
    std::optional<unsigned> common;
    for (Operation *op : ops) {
      auto found = replicas.find(op);
      if (found == replicas.end())
        continue;
      if (common && *common != found->second)
        return std::nullopt;
      common = found->second;
    }
    return common;
  }

  void assignReplicas() {
    for (Operation &op : block.without_terminator()) {
      auto device = devices.find(op.getAttr(kDeviceAttr));
      if (isa<ConstantOp, HandleOp, graph::TruthOp>(op))
        continue;
      if (IntegerAttr component = getComponent(&op))
        replicas[&op] = component.getInt();
      else if (device != devices.end())
        replicas[&op] = device->second;
    }
    // Reads and casts have no device, and go with their users.
    for (Operation &op : llvm::reverse(block.without_terminator())) {
      if (!isa<ReadOp, tensor::CastOp>(op) || replicas.contains(&op))
        continue;
      auto users = llvm::map_range(op.getUsers(), [&](Operation *user) {
        return block.findAncestorOpInBlock(*user);
      });
      if (std::optional<unsigned> replica = getCommonReplica(users))
        replicas[&op] = *replica;
    }
  }

  void countWrites(Operation *op) {
    op->walk([&](AccessOpInterface access) {
      IntegerAttr component = access.getComponentAttr();
      if (mayWrite(access) && component)
        ++writes[{getResourceName(access), component.getInt()}];
    });
  }

  /// Whether an access means the same as the body of a replica would.
  bool isOwnAccess(Operation *op, unsigned replica) {
    if (IntegerAttr component = getComponent(op))
      return component.getInt() == replica && !isa<HandleOp>(op);
    auto variable =
        symbols.lookupNearestSymbolFrom<VariableOp>(op, getResourceName(op));
    return !variable || !variable.hasComponents();
  }

  /// Appends all of one op that must be equal in twins, apart from its
  /// operands.
  static void describe(Operation *op, Signature &signature) {
    NamedAttrList attributes(op->getAttrDictionary());
    for (StringRef name : {kDeviceAttr, kColocationAttr, kJitCompileAttr})
      attributes.erase(name);
    if (getResourceName(op))
      for (StringRef name :
           {kCaptureAttr, kTracedAttr, StringLiteral("component")})
        attributes.erase(name);
    add(signature, op->getName());
    add(signature, attributes.getDictionary(op->getContext()));
    signature.push_back(op->getNumOperands());
    signature.push_back(op->getNumResults());
    for (Type type : op->getResultTypes())
      add(signature, type);
    for (Region &region : op->getRegions()) {
      signature.push_back(region.getBlocks().size());
      for (Block &nested : region)
        for (Type type : nested.getArgumentTypes())
          add(signature, type);
    }
  }

  template <typename Uniqued>
  static void add(Signature &signature, Uniqued item) {
    signature.push_back(reinterpret_cast<uintptr_t>(item.getAsOpaquePointer()));
  }

  /// Gives `op` a class that exactly its possible twins have. Returns false if
  /// it could not stand in a replica.
  bool classify(Operation *op, unsigned replica) {
    if (!llvm::all_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
      return false;
    Signature signature;
    for (OpOperand *input : getInputs(op)) {
      Type type = input->get().getType();
      if (!isa<TensorType>(type))
        return false;
      bool takesAnyShape =
          isa<graph::NodeOp, graph::TruthOp, AccessOpInterface>(
              input->getOwner());
      add(signature, takesAnyShape ? getElementTypeOrSelf(type) : type);
    }
    // Values inside the op are numbered from 1, and its inputs are all 0.
    DenseMap<Value, size_t> numbers;
    WalkResult result = op->walk<WalkOrder::PreOrder>([&](Operation *inner) {
      if (isa<DistributeOp, ReduceOp, GatherOp>(inner) ||
          (getResourceName(inner) && !isOwnAccess(inner, replica)))
        return WalkResult::interrupt();
      describe(inner, signature);
      for (Value operand : inner->getOperands())
        signature.push_back(numbers.lookup(operand));
      // Twins must follow the same number of writes to their components.
      if (getComponent(inner))
        signature.push_back(writes.lookup({getResourceName(inner), replica}));
      TracedAttr traced = getTraced(inner);
      bool isInUpdate = traced && traced.getKind() == TraceKind::Update;
      signature.push_back(isInUpdate ? 1 : 0);
      Values defined(inner->getResults());
      for (Region &region : inner->getRegions())
        for (Block &nested : region)
          llvm::append_range(defined, nested.getArguments());
      for (Value value : defined)
        numbers.try_emplace(value, numbers.size() + 1);
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      return false;
    classes[op] =
        signatures.try_emplace(signature, signatures.size()).first->second;
    return true;
  }

  /// For each of one replica's ops, its twin among replica 0's, if it has one.
  llvm::MapVector<Operation *, Operation *>
  match(ArrayRef<Operation *> ops, ArrayRef<Operation *> firsts) const {
    // The replicas are in much the same order, so a twin is never far ahead.
    constexpr size_t kWindow = 32;
    DenseMap<size_t, std::deque<Operation *>> unmatched;
    for (Operation *first : firsts)
      unmatched[classes.at(first)].push_back(first);
    llvm::MapVector<Operation *, Operation *> twins;
    for (Operation *op : ops) {
      Values wanted;
      for (OpOperand *input : getInputs(op)) {
        auto result = dyn_cast<OpResult>(input->get());
        Operation *twin = result ? twins.lookup(result.getOwner()) : nullptr;
        wanted.push_back(twin ? twin->getResult(result.getResultNumber())
                              : input->get());
      }
      std::deque<Operation *> &candidates = unmatched[classes.at(op)];
      auto end = candidates.begin() + std::min(kWindow, candidates.size());
      auto best = std::ranges::max_element(
          candidates.begin(), end, {}, [&](Operation *candidate) {
            return countEqual(getInputs(candidate), wanted);
          });
      if (best == end)
        continue;
      twins[op] = *best;
      candidates.erase(best);
    }
    return twins;
  }

  static size_t countEqual(ArrayRef<OpOperand *> inputs, ValueRange values) {
    size_t equal = 0;
    for (auto [input, value] : llvm::zip(inputs, values))
      if (input->get() == value)
        ++equal;
    return equal;
  }

  /// An access knows where it was traced, and other ops go with their users.
  void markUpdates(std::vector<Twins> &all) const {
    DenseSet<Operation *> inUpdate;
    for (Twins &twins : llvm::reverse(all)) {
      Operation *first = twins.members[0];
      std::optional<bool> isUpdate;
      first->walk([&](Operation *inner) {
        TracedAttr traced = getTraced(inner);
        if (traced && getComponent(inner))
          isUpdate = traced.getKind() != TraceKind::Replica;
      });
      auto isUserInUpdate = [&](Operation *user) {
        return inUpdate.contains(block.findAncestorOpInBlock(*user));
      };
      twins.isUpdate =
          isUpdate.value_or(!first->use_empty() &&
                            llvm::all_of(first->getUsers(), isUserInUpdate));
      if (twins.isUpdate)
        inUpdate.insert(first);
    }
  }

  Block &block;
  const DeviceMap &devices;
  unsigned count;
  SymbolTableCollection symbols;
  DenseMap<Operation *, unsigned> replicas;
  DenseMap<std::pair<StringAttr, unsigned>, size_t> writes;
  std::map<Signature, size_t> signatures;
  DenseMap<Operation *, size_t> classes;
};

} // namespace

std::vector<Twins> dv::findTwins(Block &block, const DeviceMap &devices,
                                 unsigned count) {
  return TwinFinder(block, devices, count).run();
}
