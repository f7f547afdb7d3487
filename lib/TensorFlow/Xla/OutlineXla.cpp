// --dv-outline-xla: gathers an entry's numeric nodes into XlaCallModule nodes,
// so that XLA compiles them while TensorFlow keeps strings, tables and state.
//
// A block is sorted into stages that alternate between TensorFlow and XLA, so
// that the clusters are few. Cluster.cpp converts each one:
//
//   %e = "Exp"(%rows)                  %i = "StringToHashBucketFast"(%s)
//   %i = "StringToHashBucketFast"(%s)  %y, %status = "XlaCallModule"(%rows, %i)
//   %y = "GatherV2"(%e, %i, 0)     =>  "Assert"(%status == 0)

#include "Cluster.h"
#include "dv/Core/Rewrite.h"
#include "dv/Dialect/Graph.h"
#include "dv/TensorFlow/Rules/Lowering.h"
#include "dv/TensorFlow/Xla/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/RegionUtils.h"

namespace dv {
#define GEN_PASS_DEF_OUTLINEXLAPASS
#include "dv/TensorFlow/Xla/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;
using namespace dv::hlo;

static bool followsFromShapes(Value lowered) {
  constexpr size_t kMaxElements = 7;
  auto pack = lowered.getDefiningOp<core::PackOp>();
  if (!pack || pack.getElements().size() > kMaxElements ||
      !(pack.getType().getElementType().isInteger(32) ||
        pack.getType().getElementType().isInteger(64)))
    return false;
  SetVector<Value> indices(llvm::from_range, pack.getElements());
  for (size_t i = 0; i < indices.size(); ++i)
    if (auto extent = indices[i].getDefiningOp<core::ExtentOp>())
      indices.insert_range(extent->getOperands());
  return llvm::none_of(indices, [](Value index) {
    return index.getDefiningOp<core::ExtractOp>();
  });
}

static Facts gatherFacts(func::FuncOp function, SymbolTable &symbols) {
  Lowering lowering(function, symbols, Lowering::Mode::Lenient);
  Facts facts;
  auto note = [&](Value value) {
    Value lowered = lowering.lookup(value);
    auto type =
        lowered ? dyn_cast<RankedTensorType>(lowered.getType()) : nullptr;
    if (type && isa<IntegerType, FloatType, ComplexType>(type.getElementType()))
      facts[value] = {type, followsFromShapes(lowered)};
  };
  function.walk([&](Block *block) {
    llvm::for_each(block->getArguments(), note);
    for (Operation &op : *block)
      llvm::for_each(op.getResults(), note);
  });
  return facts;
}

/// Whether XLA would have arithmetic to do, and not only shapes to work out.
static bool computes(Operation *op) {
  auto node = dyn_cast<graph::NodeOp>(op);
  return op->getNumRegions() != 0 ||
         (node && !op->hasAttr(kHostAttr) &&
          !llvm::is_contained<StringRef>(
              {"ExpandDims", "Identity", "Reshape", "Squeeze"},
              node.getKind()));
}

namespace {

class Outliner {
public:
  explicit Outliner(Facts facts) : facts(std::move(facts)) {}
  Outliner(const Outliner &) = delete;
  Outliner &operator=(const Outliner &) = delete;
  // Until now, so that no new value takes the address of one with a fact.
  ~Outliner() {
    for (Operation *op : replaced)
      op->dropAllDefinedValueUses();
    for (Operation *op : replaced)
      op->erase();
  }

  void run(Block &block) {
    std::map<unsigned, Ops> stages = schedule(block);
    for (const Ops &ops : llvm::make_second_range(stages))
      for (Operation *op : ops)
        op->moveBefore(block.getTerminator());
    for (const auto &[stage, ops] : stages) {
      if (stage % 2 == 1)
        outline(ops);
      else
        for (Operation *op : ops)
          descend(op);
    }
  }

private:
  using Ops = SmallVector<Operation *>;

  /// A loop or a branch whose shapes could change would fail only in a request.
  bool hasFixedShapes(Operation *op) const {
    return !op->walk([&](Operation *inner) {
                if (!Lowering::isSupported(inner))
                  return WalkResult::interrupt();
                bool isFixed =
                    inner->getNumRegions() == 0 ||
                    llvm::all_of(inner->getResults(), [&](Value result) {
                      RankedTensorType type = facts.lookup(result).type;
                      return type && type.hasStaticShape();
                    });
                return isFixed ? WalkResult::advance()
                               : WalkResult::interrupt();
              }).wasInterrupted();
  }

  bool suitsXla(Operation *op) const {
    return isa<graph::NodeOp, tensor::CastOp, scf::IfOp, scf::WhileOp>(op) &&
           isMemoryEffectFree(op) && hasFixedShapes(op) &&
           Cluster::convert(op, facts);
  }

  /// TensorFlow has the even stages, in which its ops keep their order, and XLA
  /// the odd ones. Each op goes to the first that its operands allow.
  std::map<unsigned, Ops> schedule(Block &block) const {
    DenseMap<Operation *, unsigned> stageOf;
    std::map<unsigned, Ops> scheduled;
    unsigned lastOfTensorFlow = 0;
    for (Operation &op : block.without_terminator()) {
      unsigned stage = 0;
      auto follow = [&](Value value) {
        stage = std::max(stage, stageOf.lookup(value.getDefiningOp()));
      };
      llvm::for_each(op.getOperands(), follow);
      visitUsedValuesDefinedAbove(op.getRegions(),
                                  [&](OpOperand *use) { follow(use->get()); });
      stageOf[&op] = stage;
      if (isa<graph::TruthOp>(op))
        stage += stage % 2; // A cluster that needs it has a copy.
      else if (suitsXla(&op))
        stageOf[&op] = stage |= 1;
      else if (!isa<ConstantOp>(op))
        stageOf[&op] = stage = lastOfTensorFlow =
            std::max(stage + stage % 2, lastOfTensorFlow);
      scheduled[stage].push_back(&op);
    }
    return scheduled;
  }

  void descend(Operation *op) {
    for (Region &region : op->getRegions())
      for (Block &block : region)
        run(block);
  }

  /// Ops that suit XLA one by one may not together, if one computes the shape
  /// that another needs. The longest run that does is found by bisection.
  void outline(ArrayRef<Operation *> ops) {
    while (llvm::any_of(ops, computes)) {
      std::optional<Cluster> best;
      size_t fits = 0;
      for (size_t count = ops.size(), fails = count + 1; count > fits;
           count = (fits + fails) / 2) {
        std::optional<Cluster> cluster =
            Cluster::convert(ops.take_front(count), facts);
        (cluster ? fits : fails) = count;
        if (cluster)
          best = std::move(cluster);
      }
      if (best && llvm::any_of(ops.take_front(fits), computes)) {
        best->replace(facts);
        llvm::append_range(replaced, ops.take_front(fits));
      }
      ops = ops.drop_front(std::max<size_t>(fits, 1));
    }
  }

  Facts facts;
  Ops replaced;
};

struct OutlineXla : dv::impl::OutlineXlaPassBase<OutlineXla> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    SetVector<func::FuncOp> functions;
    for (EntryOp entry : module.getOps<EntryOp>())
      functions.insert(symbols.lookup<func::FuncOp>(entry.getFunction()));
    for (func::FuncOp function : functions) {
      assumeDeclaredRanks(function);
      Outliner(gatherFacts(function, symbols)).run(function.front());
      function.walk([](graph::NodeOp node) {
        StringRef kind = node.getKind();
        if (kind.contains("MatMul") || kind.contains("Conv2") ||
            kind.contains("Conv3") || kind == "Einsum")
          emitWarning(node.getLoc())
              << "this " << kind
              << " stays in TensorFlow, since XLA needs ranks, and shapes "
              << "that follow from the inputs' shapes; --input-shape may help";
      });
    }
    module.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      if (isa<ConstantOp, graph::TruthOp>(op) && op->use_empty())
        op->erase();
    });
  }
};

} // namespace
