// Orders the nodes of a graph, and gives TensorFlow 1 control flow its
// structure.
//
// Each node gets a scope from its inputs: a Switch opens one side of a branch
// and an Enter opens a loop, and a Merge or an Exit closes them. The connected
// nodes of a branch, or all those of a loop, are then sorted as one step:
//
//   s = Switch(x, p)             Branch on p
//   a = Neg(s:1)           =>      when true:  a
//   b = Abs(s:0)                   when false: b
//   y = Merge(a, b)                joins:      y = (a, b)

#include "Schedule.h"

#include "Attributes.h"

#include "llvm/ADT/IntEqClasses.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

StringRef importer::getFlowKind(const format::Node &node) {
  StringRef kind = node.op();
  kind.consume_front("Ref");
  return kind;
}

/// Puts each item after its inputs. Gives an item on a cycle, if there is one.
/// It does not recurse, because graphs can be deep.
static std::optional<int>
sortTopologically(ArrayRef<int> items,
                  DenseMap<int, SmallVector<int, 2>> inputs,
                  SmallVectorImpl<int> &order) {
  DenseMap<int, bool> isDone;
  for (int root : items) {
    SmallVector<int> path;
    if (isDone.try_emplace(root, false).second)
      path.push_back(root);
    while (!path.empty()) {
      SmallVector<int, 2> &left = inputs[path.back()];
      if (left.empty()) {
        int finished = path.pop_back_val();
        order.push_back(finished);
        isDone[finished] = true;
        continue;
      }
      int input = left.pop_back_val();
      auto [state, isNew] = isDone.try_emplace(input, false);
      if (isNew)
        path.push_back(input);
      else if (!state->second)
        return input;
    }
  }
  return std::nullopt;
}

namespace {

/// Where a node runs: at the top, in a loop, or on one side of a predicate. A
/// loop's body is the true side of its condition.
struct Scope {
  const Scope *parent = nullptr;
  bool isLoop = false;
  /// The loop's frame name, or the predicate's tensor.
  std::string key;
  /// 1 where the predicate is true, and otherwise 0.
  int side = 0;
  int depth = 0;

  const Scope *at(int level) const {
    const Scope *scope = this;
    while (scope->depth > level)
      scope = scope->parent;
    return scope;
  }
};

class Scheduler {
public:
  explicit Scheduler(const GraphView &graph)
      : graph(graph), inputs(graph.nodes.size()),
        scopes(graph.nodes.size(), &top) {}

  FailureOr<std::vector<Step>> run(ArrayRef<std::string> roots) {
    SmallVector<int> needed, order;
    if (failed(findNeeded(roots, needed)))
      return failure();
    DenseMap<int, SmallVector<int, 2>> edges;
    for (int node : needed)
      edges[node] = getForwardInputs(node);
    // A loop's scope depends on the inputs of all its Enter nodes. So the first
    // Enter is sorted after all those inputs, and the others after it.
    for (int node : llvm::make_filter_range(
             needed, [&](int node) { return is(node, "Enter"); })) {
      SmallVector<int> &enters = getFrame(node);
      enters.push_back(node);
      if (node == enters[0])
        continue;
      llvm::append_range(edges[enters[0]], inputs[node]);
      edges[node].push_back(enters[0]);
    }
    if (std::optional<int> cycle =
            sortTopologically(needed, std::move(edges), order))
      return refuse(*cycle, "the node depends on itself");
    for (int node : order)
      if (failed(findScope(node)))
        return failure();
    for (const std::string &root : roots)
      if (getScopeOf(root) != &top)
        return emitError(
            graph.locate(getNodeName(root)),
            "this is inside a branch or a loop, so it cannot be an output");
    return arrange(order, 0);
  }

private:
  /// A loop is two scopes deep: its frame, and its body.
  static constexpr int kMaxDepth = 2 * kMaxNesting;

  const format::Node &get(int node) const { return graph.nodes[node]; }
  bool is(int node, StringRef kind) const {
    return node >= 0 && getFlowKind(get(node)) == kind;
  }
  InFlightDiagnostic refuse(int node, const Twine &cause) const {
    return emitError(graph.locate(get(node).name()))
           << "the model is damaged: " << cause;
  }

  /// The node behind an edge; -1 if it is fed or missing.
  int find(StringRef edge) const {
    auto found = graph.positions.find(getNodeName(edge));
    return graph.isFed(edge) || found == graph.positions.end() ? -1
                                                               : found->second;
  }

  LogicalResult findNeeded(ArrayRef<std::string> roots,
                           SmallVectorImpl<int> &needed) {
    std::vector<bool> seen(graph.nodes.size());
    auto follow = [&](StringRef edge, StringRef user) -> FailureOr<int> {
      int node = find(edge);
      if (node < 0 && !graph.isFed(edge))
        return emitError(graph.locate(user))
               << "the model has no node '" << getNodeName(edge) << "'";
      if (node >= 0 && !seen[node]) {
        seen[node] = true;
        needed.push_back(node);
      }
      return node;
    };
    for (const std::string &root : roots)
      if (failed(follow(root, root)))
        return failure();
    for (size_t next = 0; next < needed.size(); ++next) {
      int node = needed[next];
      for (const std::string &edge : get(node).input()) {
        FailureOr<int> input = follow(edge, get(node).name());
        if (failed(input))
          return failure();
        if (*input >= 0)
          inputs[node].push_back(*input);
      }
    }
    llvm::sort(needed);
    return success();
  }

  SmallVector<int, 2> getForwardInputs(int node) const {
    return llvm::filter_to_vector<2>(
        inputs[node], [&](int input) { return !is(input, "NextIteration"); });
  }

  /// The Enter nodes of the loop that this one belongs to.
  SmallVector<int> &getFrame(int enter) {
    return frames[getAttr(get(enter), "frame_name").s()];
  }

  bool isLoopMerge(int node) const {
    return is(node, "Merge") && llvm::any_of(inputs[node], [&](int input) {
             return is(input, "NextIteration");
           });
  }

  const Scope *enter(const Scope *parent, bool isLoop, const std::string &key,
                     int side) {
    return &interned
                .try_emplace({parent, isLoop, key, side}, parent, isLoop, key,
                             side, parent->depth + 1)
                .first->second;
  }

  /// One name for a predicate, however many copies of it a graph makes.
  std::string getPredicate(StringRef edge) const {
    while (true) {
      int node = find(edge);
      bool isCopy = is(node, "Identity") || is(node, "Switch");
      if (!isCopy || get(node).input_size() == 0)
        break;
      edge = get(node).input(0);
    }
    edge.consume_back(":0");
    return edge.str();
  }

  /// The scope in which an edge carries a live value.
  const Scope *getScopeOf(StringRef edge) {
    int node = find(edge);
    if (node < 0)
      return &top;
    if (is(node, "Switch") && !edge.starts_with("^")) {
      bool isTrueSide = edge.ends_with(":1") || edge.contains(":output_true");
      return enter(scopes[node], /*isLoop=*/false,
                   getPredicate(get(node).input(1)), isTrueSide ? 1 : 0);
    }
    if (is(node, "Exit"))
      return scopes[node]->parent->parent;
    return is(node, "Merge") && !isLoopMerge(node) ? scopes[node]->parent
                                                   : scopes[node];
  }

  /// Sets the node's scope. A Merge or an Exit is inside the branch or the loop
  /// that it ends.
  LogicalResult findScope(int node) {
    const Scope *scope = &top;
    if (is(node, "Merge") && !isLoopMerge(node)) {
      const auto &edges = get(node).input();
      bool isPair = llvm::count_if(edges, [](StringRef edge) {
                      return !edge.starts_with("^");
                    }) == 2;
      const Scope *a = isPair ? getScopeOf(edges[0]) : &top,
                  *b = isPair ? getScopeOf(edges[1]) : &top;
      bool isInBranch = a != &top && !a->isLoop;
      if (!isInBranch ||
          b != enter(a->parent, /*isLoop=*/false, a->key, 1 - a->side))
        return emitError(graph.locate(get(node).name()),
                         "this Merge does not join the two sides of one "
                         "predicate, so dv cannot "
                         "give it structure; build the branch with tf.cond");
      scopes[node] = a;
      return success();
    }
    if (is(node, "Enter") && node != getFrame(node)[0]) {
      scopes[node] = scopes[getFrame(node)[0]];
      return success();
    }
    SmallVector<StringRef> edges;
    for (int member :
         is(node, "Enter") ? getFrame(node) : SmallVector<int>{node})
      llvm::append_range(edges, get(member).input());
    for (StringRef edge : edges) {
      if (is(find(edge), "NextIteration"))
        continue;
      const Scope *other = getScopeOf(edge);
      if (other->depth > scope->depth)
        std::swap(scope, other);
      if (scope->at(other->depth) != other)
        return refuse(node, "it has inputs from different branches or loops");
    }
    if (is(node, "Enter"))
      scope = enter(scope, true, getAttr(get(node), "frame_name").s(), 0);
    if (scope->depth > kMaxDepth)
      return emitError(graph.locate(get(node).name()))
             << "loops and branches nest over " << kMaxNesting << " deep";
    bool lacksPredicate = is(node, "Switch") && get(node).input_size() < 2;
    bool exitsNoLoop =
        is(node, "Exit") && (scope->depth < 2 || !scope->parent->isLoop);
    if (lacksPredicate || exitsNoLoop)
      return refuse(node, "its control flow is malformed");
    scopes[node] = scope;
    return success();
  }

  /// Makes steps of `nodes`, which are in order and at `depth` or deeper.
  FailureOr<std::vector<Step>> arrange(ArrayRef<int> nodes, int depth) {
    DenseMap<int, int> slots;
    for (int node : nodes)
      slots.try_emplace(node, slots.size());
    // A loop is one unit, and so is each connected part of a branch.
    llvm::IntEqClasses units(nodes.size());
    DenseMap<const Scope *, int> loops;
    auto getInner = [&](int node) {
      return scopes[node]->depth > depth ? scopes[node]->at(depth + 1)
                                         : nullptr;
    };
    for (int node : nodes) {
      const Scope *inner = getInner(node);
      if (!inner)
        continue;
      if (inner->isLoop)
        units.join(slots[node],
                   loops.try_emplace(inner, slots[node]).first->second);
      for (const std::string &edge : get(node).input()) {
        int input = find(edge);
        bool staysInside = slots.contains(input) && getInner(input) &&
                           getScopeOf(edge)->depth > depth;
        if (staysInside)
          units.join(slots[node], slots[input]);
      }
    }

    std::map<int, SmallVector<int>> members;
    DenseMap<int, SmallVector<int, 2>> edges;
    for (int node : nodes) {
      int unit = static_cast<int>(units.findLeader(slots[node]));
      members[unit].push_back(node);
      for (int input : getForwardInputs(node))
        if (slots.contains(input) &&
            std::cmp_not_equal(units.findLeader(slots[input]), unit))
          edges[unit].push_back(
              static_cast<int>(units.findLeader(slots[input])));
    }
    SmallVector<int> order;
    if (std::optional<int> cycle =
            sortTopologically(llvm::to_vector(llvm::make_first_range(members)),
                              std::move(edges), order))
      return refuse(nodes[*cycle],
                    "a branch or a loop depends on its own result");

    std::vector<Step> steps;
    for (int unit : order) {
      Step &step = steps.emplace_back(Step::Kind::Node, nodes[unit]);
      const Scope *inner = getInner(nodes[unit]);
      if (!inner)
        continue;
      LogicalResult arranged = inner->isLoop
                                   ? arrangeLoop(step, members[unit], inner)
                                   : arrangeBranch(step, members[unit], inner);
      if (failed(arranged))
        return failure();
    }
    return steps;
  }

  LogicalResult append(std::vector<Step> &block, ArrayRef<int> nodes,
                       int depth) {
    FailureOr<std::vector<Step>> steps = arrange(nodes, depth);
    if (succeeded(steps))
      std::ranges::move(*steps, std::back_inserter(block));
    return success(succeeded(steps));
  }

  LogicalResult arrangeBranch(Step &step, ArrayRef<int> nodes,
                              const Scope *scope) {
    step.kind = Step::Kind::Branch;
    // The true side comes first, as in `step.blocks`.
    std::array<SmallVector<int>, 2> sides;
    for (int node : nodes) {
      for (const std::string &edge : get(node).input())
        if (int input = find(edge);
            is(input, "Switch") && scopes[input] == scope->parent)
          step.condition = get(input).input(1);
      if (!is(node, "Merge") || scopes[node]->depth != scope->depth) {
        sides[1 - scopes[node]->at(scope->depth)->side].push_back(node);
        continue;
      }
      // A Merge has the scope of its first input.
      int whenTrue = 1 - scopes[node]->side;
      step.joins.push_back(
          {node, {get(node).input(whenTrue), get(node).input(1 - whenTrue)}});
    }
    if (step.condition.empty())
      return refuse(nodes[0], "its branch has no Switch");
    return failure(failed(append(step.blocks[0], sides[0], scope->depth)) ||
                   failed(append(step.blocks[1], sides[1], scope->depth)));
  }

  LogicalResult arrangeLoop(Step &step, ArrayRef<int> nodes,
                            const Scope *scope) {
    step.kind = Step::Kind::Loop;
    const auto *test = llvm::find_if(nodes, [&](int node) {
      return is(node, "LoopCond") && scopes[node] == scope;
    });
    if (test == nodes.end())
      return refuse(nodes[0], "its loop has no LoopCond");
    step.condition = get(*test).name();
    const Scope *bodyScope = enter(scope, false, step.condition, 1),
                *exitScope = enter(scope, false, step.condition, 0);
    SmallVector<int> head, body, pending;
    for (int node : nodes) {
      const Scope *inner = scopes[node]->at(scope->depth + 1);
      if (scopes[node] == scope && isLoopMerge(node)) {
        bool backEdgeIsFirst = get(node).input_size() == 2 &&
                               is(find(get(node).input(0)), "NextIteration");
        int entry = backEdgeIsFirst ? 1 : 0;
        int source = find(get(node).input(entry));
        if (get(node).input_size() != 2 || !is(source, "Enter") ||
            get(source).input().empty())
          return refuse(node,
                        "a loop's Merge needs an Enter and a NextIteration");
        step.joins.push_back(
            {node, {get(source).input(0), get(node).input(1 - entry)}});
      } else if (inner == exitScope) {
        for (int input :
             llvm::concat<const int>(ArrayRef(inputs[node]), ArrayRef(node)))
          step.blocks[2].emplace_back(Step::Kind::Node, input);
      } else if (inner == bodyScope) {
        body.push_back(node);
      } else {
        head.push_back(node);
      }
    }
    // The body computes again whatever it uses of the condition's nodes.
    DenseSet<int> usedByBody;
    for (int node : body)
      llvm::append_range(pending, inputs[node]);
    DenseSet<int> inHead(llvm::from_range, head);
    while (!pending.empty()) {
      int node = pending.pop_back_val();
      if (inHead.contains(node) && node != *test &&
          usedByBody.insert(node).second)
        llvm::append_range(pending, inputs[node]);
    }
    SmallVector<int> repeated = llvm::filter_to_vector(
        head, [&](int node) { return usedByBody.contains(node); });
    return failure(failed(append(step.blocks[0], head, scope->depth)) ||
                   failed(append(step.blocks[1], repeated, scope->depth)) ||
                   failed(append(step.blocks[1], body, scope->depth + 1)));
  }

  const GraphView &graph;
  Scope top;
  std::map<std::tuple<const Scope *, bool, std::string, int>, Scope> interned;
  std::vector<SmallVector<int, 2>> inputs;
  std::vector<const Scope *> scopes;
  llvm::StringMap<SmallVector<int>> frames;
};

} // namespace

FailureOr<std::vector<Step>> importer::schedule(const GraphView &graph,
                                                ArrayRef<std::string> roots) {
  return Scheduler(graph).run(roots);
}
