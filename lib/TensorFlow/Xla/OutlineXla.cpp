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
#include "dv/Core/Guard.h"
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
    // The graph's own type counts, since a quantised one is lowered to
    // integers.
    if (type &&
        isa<IntegerType, FloatType, ComplexType>(type.getElementType()) &&
        !isa<ForeignType>(cast<TensorType>(value.getType()).getElementType()))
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
  // The replaced ops are erased only here. Facts are keyed by address, which a
  // new value could otherwise reuse.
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
      if (isXlaStage(stage))
        outline(ops);
      else
        for (Operation *op : ops)
          descend(op);
    }
  }

private:
  using Ops = SmallVector<Operation *>;

  static bool isXlaStage(unsigned stage) { return stage % 2 == 1; }

  /// A loop or a branch whose shapes could change would fail only in a request.
  bool hasFixedShapes(Operation *op) const {
    auto isStatic = [&](Value result) {
      RankedTensorType type = facts.lookup(result).type;
      return type && type.hasStaticShape();
    };
    WalkResult search = op->walk([&](Operation *inner) {
      bool isFixed = inner->getNumRegions() == 0 ||
                     llvm::all_of(inner->getResults(), isStatic);
      if (!Lowering::isSupported(inner) || !isFixed)
        return WalkResult::interrupt();
      return WalkResult::advance();
    });
    return !search.wasInterrupted();
  }

  bool suitsXla(Operation *op) const {
    // A model's own module is written anew, for the oldest TensorFlow and any
    // platform. Its node is stateful by schema, but none with effects converts.
    auto node = dyn_cast<graph::NodeOp>(op);
    bool isModule = node && node.getKind() == "XlaCallModule";
    return isa<graph::NodeOp, tensor::CastOp, scf::IfOp, scf::WhileOp>(op) &&
           (isModule || isMemoryEffectFree(op)) && hasFixedShapes(op) &&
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
      unsigned xlaStage = isXlaStage(stage) ? stage : stage + 1;
      unsigned tensorFlowStage = isXlaStage(stage) ? stage + 1 : stage;
      if (isa<graph::TruthOp>(op)) {
        // Its users need not wait for it, since a cluster has its own copy.
        stageOf[&op] = stage;
        scheduled[tensorFlowStage].push_back(&op);
        continue;
      }
      if (suitsXla(&op)) {
        stage = xlaStage;
      } else if (!isa<ConstantOp>(op)) {
        stage = std::max(tensorFlowStage, lastOfTensorFlow);
        lastOfTensorFlow = stage;
      }
      stageOf[&op] = stage;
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
  /// that another needs. The longest prefix that does is found by bisection.
  void outline(ArrayRef<Operation *> ops) {
    while (llvm::any_of(ops, computes)) {
      std::optional<Cluster> best;
      // A prefix of `fits` ops converts, and one of `fails` ops does not.
      size_t fits = 0;
      size_t fails = ops.size() + 1;
      size_t count = ops.size();
      while (count > fits) {
        std::optional<Cluster> cluster =
            Cluster::convert(ops.take_front(count), facts);
        if (cluster) {
          fits = count;
          best = std::move(cluster);
        } else {
          fails = count;
        }
        count = (fits + fails) / 2;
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
      auto outline = [&] {
        Outliner(gatherFacts(function, symbols)).run(function.front());
      };
      if (failed(guard(function.getLoc(), outline)))
        return signalPassFailure();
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
