// --dv-form-kernels: outlines each group of ops that Fusion.cpp finds.
//
//   %y = core.map exp %x          %z = plan.launch @dv_map_1(%x)
//   %z = core.map neg %y    =>    plan.kernel @dv_map_1 { exp, neg, yield }

#include "Fusion.h"

#include "mlir/IR/IRMapping.h"

namespace dv {
#define GEN_PASS_DEF_FORMKERNELSPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

/// Whether `value` is one number that generated code can hold.
static bool isImmediate(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return (constant && isa<SplatElementsAttr>(constant.getValue())) ||
         value.getDefiningOp<arith::ConstantIndexOp>();
}

/// Names a kernel after its costliest op.
static StringRef getLeadingName(ArrayRef<Operation *> ops) {
  const auto *reduction =
      llvm::find_if(ops, llvm::IsaPred<core::ReductionOpInterface>);
  Operation *leader = reduction == ops.end() ? ops.back() : *reduction;
  return leader->getName().stripDialect();
}

namespace {

/// What a group of ops takes from outside.
struct KernelInputs {
  KernelInputs(ArrayRef<Operation *> ops, bool isLibrary) {
    Operation *root = ops.back();
    // A scatter into zeros does better to make them itself.
    if (root->hasTrait<core::UpdatesInput>() &&
        !llvm::is_contained(ops, root->getOperand(0).getDefiningOp()))
      destination = &root->getOpOperand(0);
    for (Operation *op : ops) {
      // These need their operands in memory, whatever they hold.
      bool needsMemory =
          isLibrary || core::readsPanels(op) || isa<core::UnpanelOp>(op);
      for (OpOperand &operand : op->getOpOperands())
        if (&operand != destination &&
            !llvm::is_contained(ops, operand.get().getDefiningOp()))
          add(operand.get(), needsMemory);
    }
    immediates.set_subtract(tensors);
  }

  void add(Value value, bool needsMemory) {
    bool isIndex = value.getType().isIndex();
    if (isImmediate(value) && (isIndex || !needsMemory))
      immediates.insert(value);
    else if (isIndex)
      indices.insert(value);
    else
      tensors.insert(value);
  }

  SetVector<Value> tensors, indices, immediates;
  /// It is an argument of its own even if the kernel also reads that tensor, so
  /// that the runtime sees two uses and makes a copy.
  OpOperand *destination = nullptr;
};

class Outliner {
public:
  Outliner(ModuleOp module, FusionOptions options)
      : symbols(module), options(std::move(options)) {}

  void run(Block &block) {
    // From the end, so that an op is dead by its turn if its users absorbed it.
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          run(nested);
      if (isOpTriviallyDead(&op))
        erase(&op);
      else if (startsKernel(&op, options))
        outline(findFusedOps(&op, options));
    }
  }

private:
  void erase(Operation *op) {
    options.rowOps.erase(op);
    op->erase();
  }

  plan::KernelOp buildKernel(const FusedOps &fused, const KernelInputs &inputs,
                             bool isLibrary) const {
    Operation *root = fused.ops.back();
    OpBuilder builder(root->getContext());
    auto kernel = plan::KernelOp::create(
        builder, root->getLoc(), getLeadingName(fused.ops), isLibrary,
        /*destination=*/IntegerAttr(), /*schedules=*/ArrayAttr());
    Block *body = builder.createBlock(&kernel.getRegion());
    auto addArgument = [&](Value x) {
      return body->addArgument(x.getType(), x.getLoc());
    };
    Value destination;
    if (inputs.destination) {
      destination = addArgument(inputs.destination->get());
      kernel.setDestination(0);
    }
    IRMapping copies;
    for (Value input :
         llvm::concat<const Value>(inputs.tensors, inputs.indices))
      copies.map(input, addArgument(input));
    for (Value immediate : inputs.immediates)
      builder.clone(*immediate.getDefiningOp(), copies)->removeAttr(kHostAttr);
    for (Operation *op : fused.ops)
      builder.clone(*op, copies)->removeAttr(kHostAttr);
    if (destination)
      body->back().setOperand(0, destination);
    plan::YieldOp::create(builder, root->getLoc(),
                          llvm::map_to_vector(fused.results, [&](Value x) {
                            return copies.lookup(x);
                          }));
    return kernel;
  }

  void outline(const FusedOps &fused) {
    Operation *root = fused.ops.back();
    bool isLibrary = !findLibraryOps(root, options).empty();
    KernelInputs inputs(fused.ops, isLibrary);
    plan::KernelOp kernel = deduplicate(buildKernel(fused, inputs, isLibrary));

    OpBuilder builder(root->getContext());
    SmallVector<Value> tensors;
    if (inputs.destination)
      tensors.push_back(inputs.destination->get());
    llvm::append_range(tensors, inputs.tensors);
    SmallVector<Location> places;
    SmallVector<Attribute> faults;
    for (Operation *op : fused.ops) {
      places.push_back(op->getLoc());
      if (StringRef fault = core::getFault(op); !fault.empty())
        faults.push_back(
            builder.getStringAttr(describe(op->getLoc()) + ": " + fault));
    }
    builder.setInsertionPointAfter(root);
    auto launch = plan::LaunchOp::create(
        builder, builder.getFusedLoc(places),
        ValueRange(fused.results).getTypes(), FlatSymbolRefAttr::get(kernel),
        tensors, inputs.indices.getArrayRef(), core::getExtents(root),
        /*slots=*/DenseI32ArrayAttr(), builder.getArrayAttr(faults));
    // The uses before the launch are by the ops that it replaces.
    for (auto [old, given] : llvm::zip(fused.results, launch.getResults()))
      Value(old).replaceUsesWithIf(given, [&](OpOperand &use) {
        return !llvm::is_contained(fused.ops, use.getOwner());
      });
    erase(root);
  }

  /// Adds `kernel` to the module, unless an identical one is there.
  plan::KernelOp deduplicate(plan::KernelOp kernel) {
    llvm::hash_code hash = llvm::hash_value(kernel.getLibrary());
    for (Operation &op : *kernel.getBody())
      hash = llvm::hash_combine(
          hash, OperationEquivalence::computeHash(
                    &op, [](Value x) { return hash_value(x.getType()); },
                    OperationEquivalence::ignoreHashValue,
                    OperationEquivalence::IgnoreLocations));
    SmallVector<plan::KernelOp, 1> &alike = kernels[hash];
    for (plan::KernelOp known : alike) {
      if (known.getLibrary() == kernel.getLibrary() &&
          OperationEquivalence::isRegionEquivalentTo(
              &known.getRegion(), &kernel.getRegion(),
              OperationEquivalence::IgnoreLocations)) {
        kernel.erase();
        return known;
      }
    }
    kernel.setSymName(("dv_" + kernel.getName() + "_" + Twine(++count)).str());
    symbols.insert(kernel);
    return alike.emplace_back(kernel);
  }

  SymbolTable symbols;
  FusionOptions options;
  DenseMap<llvm::hash_code, SmallVector<plan::KernelOp, 1>> kernels;
  size_t count = 0;
};

struct FormKernels : dv::impl::FormKernelsPassBase<FormKernels> {
  using Base::Base;

  void runOnOperation() override {
    // A composite's kernel may also take in its neighbours, so it is inlined.
    FusionOptions options{device, library, keepFloat32};
    getOperation().walk([&](core::CompositeOp composite) {
      if (composite.getKind() == core::CompositeKind::Softmax ||
          composite.getKind() == core::CompositeKind::LayerNorm)
        options.rowOps.insert_range(llvm::make_pointer_range(
            composite.getBody()->without_terminator()));
      inlineComposite(composite);
    });
    Outliner outliner(getOperation(), std::move(options));
    for (func::FuncOp function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      for (Block &block : function)
        outliner.run(block);
  }
};

} // namespace
