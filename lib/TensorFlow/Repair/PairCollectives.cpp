// --dv-recover-replicas: the members of saved collectives.
//
// Each replica has a node of its own, which would wait for its peers for ever:
//
//   %a = "NcclAllReduce"(%x) on GPU:0        %parts = dv.distribute %x, %y
//   %b = "NcclAllReduce"(%y) on GPU:1   =>   %sum = dv.reduce sum %parts

#include "Recovery.h"

#include "mlir/IR/TypeUtilities.h"

#include <queue>

using namespace mlir;
using namespace dv;
using graph::NodeOp;

namespace {

/// What one node says about the collective that it is part of.
struct Member {
  NodeOp node;
  /// Equal for the nodes that may meet. The j-th on each device do.
  std::string channel;
  int64_t size = 0;
  /// The TensorFlow op that combines the members' values.
  StringRef merge;
  bool divides = false;
  /// For CrossReplicaSum: the rows are the groups that sum.
  DenseIntElementsAttr groups;

  StringRef getDevice() const {
    auto device = node->getAttrOfType<StringAttr>(kDeviceAttr);
    return device ? device.strref() : "";
  }
};

} // namespace

static constexpr unsigned kNoOperand = ~0U;

/// An operand's constant value, or else the attribute's, or else -1.
static int64_t getNumber(NodeOp node, unsigned operand, StringRef attribute) {
  if (operand < node.getNumOperands())
    return matchInteger(node.getOperand(operand)).value_or(-1);
  auto number = node.getOptions().getAs<IntegerAttr>(attribute);
  return number ? number.getValue().getSExtValue() : -1;
}

static StringRef getMergeOp(StringRef name) {
  return llvm::StringSwitch<StringRef>(name)
      .Cases({"Add", "sum"}, "AddN")
      .Cases({"Mul", "prod"}, "Mul")
      .Cases({"Max", "max"}, "Maximum")
      .Cases({"Min", "min"}, "Minimum")
      .Default("");
}

/// A member with no `merge` is of a form that dv does not know.
static Member describeMember(NodeOp node) {
  Member member{node};
  StringRef kind = node.getKind();
  StringRef unversioned = kind;
  unversioned.consume_back("V2");
  if (node.getNumOperands() == 0 || node.getNumResults() != 1)
    return member;
  if (kind == "NcclAllReduce") {
    member.channel = getString(node, "shared_name");
    member.size = getNumber(node, kNoOperand, "num_devices");
    member.merge = getMergeOp(getString(node, "reduction"));
  } else if (kind == "CrossReplicaSum") {
    if (node.getNumOperands() == 2 &&
        matchPattern(node.getOperand(1), m_Constant(&member.groups)) &&
        member.groups.getType().getRank() == 2) {
      member.size = member.groups.size();
      member.merge = "AddN";
    }
  } else if (kind == "CollectiveReduceV3" && node.getNumOperands() == 3) {
    // An assignment of at most one row leaves the group whole.
    auto groups = dyn_cast<RankedTensorType>(node.getOperand(2).getType());
    bool isWhole = groups && groups.hasStaticShape() &&
                   (groups.getNumElements() == 0 ||
                    (groups.getRank() == 2 && groups.getDimSize(0) == 1));
    NodeOp start = graph::getDefiningNode(node.getOperand(1),
                                          "CollectiveInitializeCommunicator");
    if (start && isWhole) {
      member.channel = std::to_string(getNumber(start, 0, ""));
      member.size = getNumber(start, 2, "");
      member.merge = getMergeOp(getString(node, "reduction"));
    }
  } else if (unversioned == "CollectiveReduce" ||
             unversioned == "CollectiveGather") {
    member.channel = llvm::formatv("{0} {1}", getNumber(node, 2, "group_key"),
                                   getNumber(node, 3, "instance_key"));
    member.size = getNumber(node, 1, "group_size");
    member.merge = unversioned == "CollectiveGather"
                       ? "ConcatV2"
                       : getMergeOp(getString(node, "merge_op"));
    member.divides = getString(node, "final_op") == "Div";
  }
  member.channel += " " + node.getKind().str();
  return member;
}

/// The result of a collective of these members, among `count` replicas.
static Value combine(ArrayRef<Member> members, OpBuilder &builder,
                     unsigned count) {
  const Member &first = members.front();
  Location loc = first.node->getLoc();
  Values inputs;
  for (const Member &member : members)
    inputs.push_back(member.node->getOperand(0));
  auto type = UnrankedTensorType::get(getElementTypeOrSelf(inputs[0]));
  bool gathers = first.merge == "ConcatV2";
  if (!gathers && first.merge != "AddN") {
    Value result = inputs[0];
    for (Value input : llvm::drop_begin(inputs))
      result = NodeBuilder(builder, loc).apply(first.merge, {result, input});
    return result;
  }
  // Only a collective of all the replicas has an op of its own.
  if (inputs.size() != count && gathers)
    return ConcatOp::create(builder, loc, type, inputs, 0);
  if (inputs.size() != count)
    return CombineOp::create(builder, loc, type, Reduction::Sum, inputs);
  Value parts =
      DistributeOp::create(builder, loc, PerReplicaType::get(type), inputs);
  if (gathers)
    return GatherOp::create(builder, loc, type, parts, 0);
  return ReduceOp::create(builder, loc, type, Reduction::Sum, parts, nullptr);
}

static void merge(ArrayRef<Member> members, OpBuilder &builder,
                  unsigned count) {
  Value result = combine(members, builder, count);
  if (members.front().divides)
    result = NodeBuilder(builder, result.getLoc())
                 .divide(result, std::ssize(members));
  for (const Member &member : members)
    replaceWithCast(builder, member.node->getResult(0), result);
}

static LogicalResult replaceCollective(MutableArrayRef<Member> members,
                                       unsigned count) {
  NodeOp last = members.back().node;
  const Member &model = members.back();
  if (model.size != std::ssize(members))
    return emitError(last.getLoc())
           << last.getKind() << " needs "
           << (model.size < 0 ? "an unknown number of"
                              : std::to_string(model.size))
           << " members, and the entry holds " << members.size()
           << "; it would wait for a peer that is not in the file, so save the "
              "model on one worker";
  auto agrees = [&](const Member &member) {
    return member.size == model.size && member.merge == model.merge &&
           member.divides == model.divides && member.groups == model.groups &&
           areCompatible(member.node->getOperand(0).getType(),
                         last.getOperand(0).getType());
  };
  bool gathers = model.merge == "ConcatV2";
  if (!gathers && !llvm::all_of(members, agrees))
    return emitError(last.getLoc())
           << "the members of this " << last.getKind()
           << " disagree about what they compute, so dv cannot pair them";

  OpBuilder builder(last);
  DenseIntElementsAttr groups = model.groups;
  llvm::sort(members, [](const Member &a, const Member &b) {
    return a.getDevice().compare_numeric(b.getDevice()) < 0;
  });
  SmallVector<int64_t> order = llvm::to_vector(llvm::seq(std::ssize(members)));
  size_t groupSize = members.size();
  if (groups) {
    auto listed =
        llvm::map_to_vector(groups.getValues<APInt>(),
                            [](const APInt &k) { return k.getSExtValue(); });
    if (!std::ranges::is_permutation(listed, order))
      return emitError(
          last.getLoc(),
          "the groups of this CrossReplicaSum do not list each replica once");
    order = listed;
    groupSize = groups.getType().getDimSize(1);
  }
  for (size_t start = 0; start < order.size(); start += groupSize)
    merge(llvm::map_to_vector(ArrayRef(order).slice(start, groupSize),
                              [&](int64_t k) { return members[k]; }),
          builder, count);
  emitRemark(UnknownLoc::get(last.getContext()))
      << "repaired " << describe(last.getLoc()) << ": the " << members.size()
      << " members of a " << last.getKind() << " became plain arithmetic";
  for (const Member &member : members)
    member.node->erase();
  return success();
}

/// A replica may use a collective's result before its peer has reached it.
/// Moves such uses down, and changes the order no more than that needs.
static LogicalResult restoreOrder(Block &block, unsigned count) {
  SmallVector<Operation *> ops(
      llvm::make_pointer_range(block.without_terminator()));
  DenseMap<Operation *, SmallVector<size_t>> successors;
  SmallVector<size_t> waiting;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (auto [position, before] :
       llvm::enumerate(findPredecessors(ops, count))) {
    for (Operation *earlier : before)
      successors[earlier].push_back(position);
    waiting.push_back(before.size());
    if (before.empty())
      ready.push(position);
  }
  while (!ready.empty()) {
    Operation *op = ops[ready.top()];
    ready.pop();
    op->moveBefore(&block.back());
    for (size_t next : successors.lookup(op))
      if (--waiting[next] == 0)
        ready.push(next);
  }
  for (auto [op, left] : llvm::zip(ops, waiting))
    if (left != 0)
      return emitError(
          op->getLoc(),
          "the replicas reach their collectives in different orders and "
          "would wait for each other; give every replica the same step");
  return success();
}

static LogicalResult pairInBlock(Block &block, unsigned count) {
  // How many members each channel has had so far on each device.
  std::map<std::pair<std::string, StringRef>, unsigned> seen;
  llvm::MapVector<std::pair<std::string, unsigned>, SmallVector<Member>,
                  std::map<std::pair<std::string, unsigned>, unsigned>>
      collectives;
  for (NodeOp node : block.getOps<NodeOp>()) {
    if (!graph::isCollective(node.getKind()))
      continue;
    Member member = describeMember(node);
    if (member.merge.empty())
      return emitError(node.getLoc())
             << "dv cannot repair this form of " << node.getKind()
             << "; save the model with ReductionToOneDevice";
    unsigned round = 0;
    // NCCL's members are made together, and a user may put them on one device.
    if (node.getKind() == "NcclAllReduce" && member.size > 0)
      round = seen[{member.channel, ""}]++ / member.size;
    else
      round = seen[{member.channel, member.getDevice()}]++;
    collectives[{member.channel, round}].push_back(member);
  }
  for (auto &[key, members] : collectives)
    if (failed(replaceCollective(members, count)))
      return failure();
  return collectives.empty() ? success() : restoreOrder(block, count);
}

unsigned dv::countCollectiveMembers(func::FuncOp function) {
  int64_t nodes = 0;
  int64_t largest = 1;
  function.walk([&](NodeOp node) {
    if (!graph::isCollective(node.getKind()))
      return;
    ++nodes;
    largest = std::max(largest, describeMember(node).size);
  });
  return std::min(largest, nodes);
}

LogicalResult dv::pairCollectives(ScopeOp scope) {
  WalkResult result = scope.walk([&](Block *block) -> WalkResult {
    return pairInBlock(*block, *scope.getReplicas());
  });
  return failure(result.wasInterrupted());
}
