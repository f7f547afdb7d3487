// --dv-join-partitions: makes one variable of the parts of a partitioned one.
//
// TensorFlow 1 splits a large variable among parameter servers. On one machine
// that only costs a concatenation, or a partition and a stitch, in each call:
//
//   %a = dv.read @part_0
//   %b = dv.read @part_1           =>    %v = dv.read @v
//   %v = "ConcatV2"(%a, %b, 0)

#include "Support.h"
#include "dv/Core/Data.h"
#include "dv/Core/Guard.h"

#include "mlir/IR/TypeUtilities.h"

namespace dv {
#define GEN_PASS_DEF_JOINPARTITIONSPASS
#include "dv/TensorFlow/Repair/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;
using graph::NodeOp;

static ArrayRef<int64_t> getOffsets(VariableOp part) {
  auto offsets = part->getAttrOfType<DenseI64ArrayAttr>(kOffsetsAttr);
  return offsets ? offsets.asArrayRef() : ArrayRef<int64_t>();
}

/// The DynamicPartition of which `values` are all the results, in order.
static NodeOp matchPartition(ValueRange values) {
  NodeOp node = graph::getDefiningNode(values[0], "DynamicPartition");
  if (!node || node.getNumOperands() != 2 ||
      !llvm::equal(node.getResults(), values))
    return nullptr;
  return node;
}

namespace {

/// The parts of one variable, which follow each other along one axis.
class Partitioned {
public:
  static std::optional<Partitioned> match(SmallVector<VariableOp> parts) {
    auto isComplete = [](VariableOp part) {
      return part.getInitial() && part.getType().hasStaticShape() &&
             std::ssize(getOffsets(part)) == part.getType().getRank();
    };
    if (parts.size() < 2 || !llvm::all_of(parts, isComplete))
      return std::nullopt;
    llvm::sort(parts, [](VariableOp a, VariableOp b) {
      return getOffsets(a).vec() < getOffsets(b).vec();
    });
    ArrayRef<int64_t> last = getOffsets(parts.back());
    size_t axis =
        llvm::find_if(last, [](int64_t offset) { return offset != 0; }) -
        last.begin();
    if (axis == last.size())
      return std::nullopt;
    SmallVector<int64_t> shape(parts[0].getType().getShape()),
        next(shape.size());
    for (VariableOp part : parts) {
      if (getOffsets(part) != ArrayRef(next))
        return std::nullopt;
      shape[axis] = part.getType().getDimSize(axis);
      if (part.getType() != parts[0].getType().clone(shape))
        return std::nullopt;
      next[axis] += shape[axis];
    }
    shape[axis] = next[axis];
    return Partitioned(parts, static_cast<int64_t>(axis),
                       parts[0].getType().clone(shape));
  }

  /// Joins the parts, if `uses` are all of forms that the whole can serve.
  void join(StringRef name, ArrayRef<Operation *> uses, SymbolTable &symbols) {
    SetVector<NodeOp> replaced;
    for (Operation *use : uses) {
      if (!isa<ReadOp>(use) || getEnclosingContext(use) != Context::Plain)
        return;
      for (Operation *user : use->getUsers()) {
        auto node = dyn_cast<NodeOp>(user);
        if (node && node.getKind() == "GatherV2" && node->hasOneUse())
          node = dyn_cast<NodeOp>(*node->user_begin());
        if (!node || node.getNumResults() != 1 ||
            !(isConcatenation(node) || matchLookup(node)))
          return;
        replaced.insert(node);
      }
    }
    TypedAttr value = concatenateValues();
    if (!value || replaced.empty())
      return;
    VariableOp whole =
        addVariable(symbols, parts[0].getLoc(), name, type, value);
    whole.setTrainable(parts[0].getTrainable());
    whole->moveBefore(parts[0]);
    for (NodeOp node : replaced) {
      OpBuilder builder(node);
      NodeBuilder math(builder, node.getLoc());
      Value read = ReadOp::create(builder, node.getLoc(), whole);
      NodeOp ids = matchLookup(node);
      replaceWithCast(
          builder, node.getResult(0),
          ids ? lookUp(math, read, ids.getOperand(0), ids.getOperand(1))
              : read);
    }
    emitRemark(UnknownLoc::get(whole.getContext()))
        << "joined the " << parts.size() << " parts of '" << name << "'";
  }

private:
  Partitioned(SmallVector<VariableOp> parts, int64_t axis,
              RankedTensorType type)
      : parts(std::move(parts)), axis(axis), type(type) {}

  static bool reads(Value value, VariableOp part) {
    auto read = value.getDefiningOp<ReadOp>();
    return read && read.getVariable() == part.getName();
  }

  bool isConcatenation(NodeOp node) const {
    return node.getKind() == "ConcatV2" &&
           node.getNumOperands() == parts.size() + 1 &&
           std::ranges::equal(Values(node.getOperands().drop_back()), parts,
                              reads) &&
           matchInteger(node.getOperands().back()) == axis;
  }

  /// tf.nn.embedding_lookup partitions the ids and their positions alike,
  /// gathers from each part and stitches. Returns the node that partitions the
  /// ids.
  NodeOp matchLookup(NodeOp stitch) const {
    if (!stitch.getKind().ends_with("DynamicStitch") ||
        stitch.getNumOperands() != 2 * parts.size() || axis != 0)
      return nullptr;
    Values ids;
    for (auto [rows, part] :
         llvm::zip(stitch.getOperands().take_back(parts.size()), parts)) {
      NodeOp gather = graph::getDefiningNode(rows, "GatherV2");
      if (!gather || gather.getNumOperands() != 3 ||
          !reads(gather.getOperand(0), part) ||
          matchInteger(gather.getOperand(2)) != 0)
        return nullptr;
      ids.push_back(gather.getOperand(1));
    }
    NodeOp byId = matchPartition(ids),
           byPosition =
               matchPartition(stitch.getOperands().take_front(parts.size()));
    if (!byId || !byPosition || byId.getOperand(1) != byPosition.getOperand(1))
      return nullptr;
    NodeOp range = graph::getDefiningNode(byPosition.getOperand(0), "Range");
    bool countsUp = range && range.getNumOperands() == 3 &&
                    matchInteger(range.getOperand(0)) == 0 &&
                    matchInteger(range.getOperand(2)) == 1;
    return countsUp ? byId : nullptr;
  }

  /// Row `rows` of part `owners`. A row outside its part must still be refused,
  /// and not land in the next.
  Value lookUp(const NodeBuilder &math, Value whole, Value rows,
               Value owners) const {
    Type index = getElementTypeOrSelf(rows),
         flag = IntegerType::get(index.getContext(), 1);
    auto ofOwner = [&](function_ref<int64_t(VariableOp)> get) {
      return math.apply("GatherV2",
                        {math.vector(index, llvm::map_to_vector(parts, get)),
                         owners, math.int32(0)});
    };
    Value start = ofOwner([](VariableOp part) { return getOffsets(part)[0]; });
    Value size =
        ofOwner([](VariableOp part) { return part.getType().getDimSize(0); });
    Value inside = math.apply(
        "LogicalAnd",
        {math.apply("GreaterEqual", {rows, math.scalar(index, 0)}, flag),
         math.apply("Less", {rows, size}, flag)});
    Value ids = math.apply(
        "SelectV2",
        {inside, math.apply("AddV2", {rows, start}), math.scalar(index, -1)},
        index);
    return math.apply("GatherV2", {whole, ids, math.int32(0)});
  }

  /// Null if a value cannot be read, which whatever next needs it will report.
  TypedAttr concatenateValues() const {
    try {
      rt::Attributes attributes = {{"axis", axis}};
      rt::TensorType result = toRuntimeType(type);
      rt::Call call{attributes, {&result, 1}};
      for (VariableOp part : parts)
        call.inputs.push_back(toTensor(part.getInitialAttr()));
      rt::findBuiltin("core.concat")(call);
      return toAttribute(type.getContext(), call.results[0]);
    } catch (const rt::Error &) {
      return nullptr;
    }
  }

  SmallVector<VariableOp> parts;
  int64_t axis;
  RankedTensorType type;
};

struct JoinPartitions : dv::impl::JoinPartitionsPassBase<JoinPartitions> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    llvm::MapVector<StringAttr, SmallVector<VariableOp>> groups;
    for (VariableOp variable : module.getOps<VariableOp>())
      if (auto whole = variable->getAttrOfType<StringAttr>(kPartOfAttr))
        groups[whole].push_back(variable);
    if (groups.empty())
      return markAllAnalysesPreserved();
    DenseMap<Attribute, SmallVector<Operation *>> uses;
    module.walk([&](Operation *op) {
      if (StringAttr name = getResourceName(op))
        uses[symbols.lookup(name)->getAttr(kPartOfAttr)].push_back(op);
    });
    LogicalResult joined = guard(module.getLoc(), [&] {
      for (auto &[name, parts] : groups)
        if (std::optional<Partitioned> variable = Partitioned::match(parts))
          variable->join(name, uses[name], symbols);
    });
    if (failed(joined))
      return signalPassFailure();
    eraseDeadCode(module);
  }
};

} // namespace
