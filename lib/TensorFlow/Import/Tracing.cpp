// Works out where TensorFlow was when it traced each node of a function.
//
// No attribute marks strategy.run, but the nodes are in the order in which they
// were made. Each replica's come in one stretch, and all but replica 0's are
// under a name scope:
//
//   ReadVariableOp                          outside
//   ReadVariableOp_1                        replica 0, found through its twin
//   mul                       on CPU:0      replica 0
//   replica_1/ReadVariableOp                replica 1
//   replica_1/mul             on CPU:1      replica 1
//   update_0/AssignVariableOp on CPU:0      update 0
//   update_1/AssignVariableOp on CPU:1      update 1
//
// So replica 0's stretch ends where replica 1's begins, and begins as that one
// does. Devices alone would not do: reads have none, and users add their own.
// This works on the file's nodes, since the import leaves out unused ones.

#include "Tracing.h"

#include "Attributes.h"
#include "Schedule.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

static constexpr int kMaxDepth = 100;

/// A strategy names its devices in full, and users seldom do.
static bool hasFullDevice(const format::Node &node) {
  StringRef device = node.device();
  return device.starts_with("/job:") && device.contains("/task:") &&
         device.contains("/device:") && llvm::isDigit(device.back());
}

/// "cpu:1" for any spelling of that device.
static std::string shortenDevice(StringRef device) {
  std::string last = device.substr(device.rfind('/') + 1).lower();
  StringRef name = last;
  name.consume_front("device:");
  return name.str();
}

static bool isRead(const format::Node &node) {
  return node.op() == "ReadVariableOp";
}

/// The k of the `replica_k` name scope around a node; 0 if there is none.
static unsigned findReplicaScope(StringRef name) {
  if (!name.contains("replica_"))
    return 0;
  for (StringRef scope :
       llvm::split(name.take_front(name.rfind('/') + 1), '/')) {
    unsigned replica = 0;
    if (scope.consume_front("replica_") &&
        llvm::to_integer(scope, replica, 10) && replica < kMaxReplicas)
      return replica;
  }
  return 0;
}

namespace {
/// An `update_k` name scope, and the scopes around it.
struct UpdateScope {
  StringRef parent;
  unsigned index = 0;
};
} // namespace

/// From the outermost to the innermost. A repeated one is called `update_k_n`.
static SmallVector<UpdateScope, 2> findUpdateScopes(StringRef name) {
  SmallVector<UpdateScope, 2> scopes;
  if (!name.contains("update_"))
    return scopes;
  for (StringRef scope :
       llvm::split(name.take_front(name.rfind('/') + 1), '/')) {
    StringRef parent = name.take_front(scope.data() - name.data());
    unsigned index = 0;
    if (scope.consume_front("update_") &&
        llvm::to_integer(scope.split('_').first, index, 10) &&
        index < kMaxReplicas)
      scopes.push_back({parent, index});
  }
  return scopes;
}

/// Users and optimizers also have scopes called `update_1`, but only a strategy
/// puts `update_0` and `update_1` side by side on different devices.
static void markUpdates(const Nodes &nodes, std::vector<Traced> &traced) {
  llvm::StringMap<std::array<StringRef, 2>> firstDevices;
  for (const format::Node &node : nodes)
    if (hasFullDevice(node))
      for (auto [parent, index] : findUpdateScopes(node.name()))
        if (index < 2 && firstDevices[parent][index].empty())
          firstDevices[parent][index] = node.device();
  if (firstDevices.empty())
    return;
  for (auto [node, place] : llvm::zip(nodes, traced))
    for (auto [parent, index] : findUpdateScopes(node.name())) {
      auto [first, second] = firstDevices.lookup(parent);
      if (!first.empty() && !second.empty() && first != second)
        place = {TraceKind::Update, index};
    }
}

/// Marks the nodes under `replica_k` scopes. A strategy's have a full device or
/// are all reads, and any other such scope is taken to be a user's own.
static void markLaterReplicas(const Nodes &nodes, std::vector<Traced> &traced) {
  bool isPlaced = false;
  bool onlyReads = true;
  for (const format::Node &node : nodes)
    if (findReplicaScope(node.name()) > 0) {
      isPlaced |= hasFullDevice(node);
      onlyReads &= isRead(node);
    }
  if (!isPlaced && !onlyReads)
    return;
  for (auto [node, place] : llvm::zip(nodes, traced))
    if (unsigned replica = findReplicaScope(node.name()))
      place = {TraceKind::Replica, replica};
}

static bool areTwins(const format::Node &a, const format::Node &b) {
  return a.op() == b.op() && a.device().empty() == b.device().empty();
}

static bool isReplicaNumber(const format::Node &node) {
  return node.op() == "Const" && hasFullDevice(node) &&
         StringRef(node.name()).contains("replica_id_in_sync_group");
}

/// Whether a node could have been made under a replica's device.
static bool fitsReplica(const format::Node &node) {
  if (!node.device().empty())
    return hasFullDevice(node);
  return isRead(node) || node.op() == "Const" || node.attr().contains("_class");
}

/// Marks replica 0's stretch, which lies somewhere in [outside, twin), given
/// another replica's, which is [twin, end).
static void markFirstReplica(const Nodes &nodes, std::vector<Traced> &traced,
                             int outside, int twin, int end) {
  auto countTwins = [&](int start) {
    int length = 0;
    while (start + length < twin && twin + length < end &&
           areTwins(nodes[start + length], nodes[twin + length]))
      ++length;
    return length;
  };
  int start = twin - (end - twin);
  bool isAlike = start >= outside && countTwins(start) == end - twin;
  if (!isAlike)
    start = twin;
  int earliest = start;
  while (earliest > outside && fitsReplica(nodes[earliest - 1]))
    --earliest;

  // Replicas that are not alike still begin alike, at least until they ask for
  // their number.
  int latest = earliest;
  while (latest < start && !isReplicaNumber(nodes[latest]))
    ++latest;
  if (!isAlike || latest < start) {
    int longest = 0;
    start = latest;
    for (int i = std::min(latest, twin - 1); i >= earliest; --i)
      if (int length = countTwins(i); length > longest) {
        longest = length;
        start = i;
      }
  }
  for (int i = start; i < twin; ++i)
    traced[i] = {TraceKind::Replica, 0};

  // What lies before may be a user's, or may be replica 0's alone.
  for (int i = earliest; i < start; ++i) {
    if (hasFullDevice(nodes[i]) && !nodes[i].attr().contains("_class"))
      traced[i] = {TraceKind::Replica, 0, /*unsure=*/true};
    else if (start == twin)
      traced[i].unsure = true;
  }
}

static std::vector<Traced> traceNodes(const Nodes &nodes) {
  std::vector<Traced> traced(nodes.size());
  markUpdates(nodes, traced);
  markLaterReplicas(nodes, traced);
  int outside = 0;
  for (int i = 0; i < nodes.size();) {
    int end = i + 1;
    while (end < nodes.size() && traced[end].kind == traced[i].kind &&
           traced[end].index == traced[i].index)
      ++end;
    if (traced[i].kind == TraceKind::Replica && outside < i)
      markFirstReplica(nodes, traced, outside, i, end);
    if (!traced[i].isOutside())
      outside = end;
    i = end;
  }
  // Colocation also gives a full device, and says nothing of replicas.
  for (auto [node, place] : llvm::zip(nodes, traced))
    if (place.isOutside() && hasFullDevice(node) &&
        !node.attr().contains("_class"))
      place.unsure = true;
  return traced;
}

/// The functions that a node calls, and the operand that is their first
/// argument.
static std::pair<SmallVector<StringRef>, int>
findCallees(const format::Node &node) {
  SmallVector<StringRef> callees = {node.op()};
  for (const char *name : {"f", "then_branch", "else_branch", "cond", "body"})
    if (const format::Attr &attr = getAttr(node, name); attr.has_func())
      callees.push_back(attr.func().name());
  for (const format::FunctionRef &branch :
       getAttr(node, "branches").list().func())
    callees.push_back(branch.name());
  bool hasSelector = node.op().ends_with("If") || node.op().ends_with("Case");
  return {callees, hasSelector ? 1 : 0};
}

static void addUse(ParameterUse &use, Traced place) {
  if (place.kind == TraceKind::Replica && !place.unsure)
    use.replicas.insert(place.index);
  else if (place.kind == TraceKind::Update)
    use.updates.insert(place.index);
  else
    use.isUsedOutside = true;
}

static void addUse(ParameterUse &use, const ParameterUse &inner) {
  use.replicas.insert(inner.replicas.begin(), inner.replicas.end());
  use.updates.insert(inner.updates.begin(), inner.updates.end());
  use.isUsedOutside |= inner.isUsedOutside;
}

void Tracing::addParameterUses(const format::Function &function,
                               FunctionTrace &trace, int depth) {
  llvm::StringMap<ParameterUse *> handles;
  for (auto [parameter, use] :
       llvm::zip(function.signature().input_arg(), trace.parameters))
    if (parameter.type() == format::DT_RESOURCE)
      handles[parameter.name()] = &use;
  for (auto [node, place] : llvm::zip(function.node_def(), trace.nodes)) {
    auto [names, firstArgument] = findCallees(node);
    SmallVector<const FunctionTrace *> callees;
    for (StringRef name : names)
      if (const format::Function *callee = functions.lookup(name)) {
        callees.push_back(&get(*callee, depth + 1));
        trace.replicas = std::max(trace.replicas, callees.back()->replicas);
      }
    for (auto [position, input] : llvm::enumerate(node.input())) {
      ParameterUse *use = handles.lookup(input);
      if (!use)
        continue;
      if (callees.empty() || !place.isOutside()) {
        addUse(*use, place);
        continue;
      }
      // The operand that selects a branch is no argument of it.
      if (std::cmp_less(position, firstArgument))
        continue;
      size_t argument = position - firstArgument;
      for (const FunctionTrace *callee : callees)
        if (argument < callee->parameters.size())
          addUse(*use, callee->parameters[argument]);
    }
  }
}

const FunctionTrace &Tracing::get(const format::Function &function, int depth) {
  auto [known, isNew] = traces.try_emplace(&function);
  FunctionTrace &trace = known->second;
  if (!isNew)
    return trace;
  trace.nodes = traceNodes(function.node_def());
  trace.parameters.resize(function.signature().input_arg_size());
  for (Traced place : trace.nodes)
    trace.replicas = std::max(trace.replicas, place.index + 1);
  // Calls that nest deeper are refused when they are imported.
  if (depth <= kMaxDepth)
    addParameterUses(function, trace, depth);
  return trace;
}

void Tracing::surveyFile() {
  if (replicaDevices)
    return;
  // A replica may have scopes of its own, so the commonest device counts.
  std::map<unsigned, std::map<std::string, int64_t>> counts;
  for (const auto &[name, function] : functions)
    for (auto [node, place] :
         llvm::zip(function->node_def(), get(*function).nodes))
      if (place.index > 0) {
        int64_t weight = place.kind == TraceKind::Update ? 1000 : 1;
        counts[place.index][shortenDevice(node.device())] +=
            node.device().empty() ? 0 : weight;
      }
  if (!counts.empty())
    mostReplicas = counts.rbegin()->first + 1;
  replicaDevices.emplace();
  for (const auto &[replica, devices] : counts)
    replicaDevices->try_emplace(
        llvm::max_element(devices, llvm::less_second())->first, replica);
}

unsigned Tracing::countReplicas() {
  surveyFile();
  return mostReplicas;
}

std::optional<unsigned> Tracing::findReplicaOn(StringRef device) {
  if (device.empty())
    return std::nullopt;
  surveyFile();
  auto found = replicaDevices->find(shortenDevice(device));
  if (found == replicaDevices->end())
    return std::nullopt;
  return found->second;
}

/// The one replica after the first that `users` name, if they name just one.
/// The first capture also stands for the whole variable, which any may use.
static unsigned findOwner(const std::set<unsigned> &users, bool isFirst) {
  size_t later = users.size() - users.count(0);
  if (later != 1 || (isFirst && users.contains(0)))
    return 0;
  return *users.rbegin();
}

SmallVector<unsigned>
importer::numberCaptures(ArrayRef<const ParameterUse *> uses) {
  SmallVector<unsigned> numbers(uses.size(), 0);
  if (uses.size() == 1 && uses[0]->isUsedOutside)
    return numbers;
  std::set<unsigned> taken;
  // An update also reaches slots through component 0, so it counts for less.
  for (auto users : {&ParameterUse::replicas, &ParameterUse::updates})
    for (auto [position, use] : llvm::enumerate(uses)) {
      bool isSettled =
          numbers[position] != 0 ||
          (users == &ParameterUse::updates && !use->replicas.empty());
      unsigned owner = findOwner(use->*users, position == 0);
      if (!isSettled && owner != 0 && taken.insert(owner).second)
        numbers[position] = owner;
    }
  unsigned next = 0;
  for (unsigned &number : numbers) {
    if (number != 0)
      continue;
    while (taken.contains(next))
      ++next;
    number = next++;
  }
  return numbers;
}
