// --dv-form-kernels: outlines what Fusion.cpp groups.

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
  auto dense =
      constant ? dyn_cast<DenseElementsAttr>(constant.getValue()) : nullptr;
  return (dense && dense.isSplat()) ||
         value.getDefiningOp<arith::ConstantIndexOp>();
}

/// Names a kernel after its costliest op.
static StringRef getLeadingName(ArrayRef<Operation *> ops) {
  const auto *reduction = llvm::find_if(ops, core::isReduction);
  return (reduction == ops.end() ? ops.back() : *reduction)
      ->getName()
      .stripDialect();
}

namespace {

class Outliner {
public:
  Outliner(ModuleOp module, FormKernelsPassOptions options)
      : symbols(module), options(options) {}

  void run(Block &block) {
    // From the end, so that an op is dead by its turn if its users absorbed it.
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          run(nested);
      if (isOpTriviallyDead(&op))
        op.erase();
      else if (startsKernel(&op, options))
        outline(findFusedOps(&op, options));
    }
  }

private:
  void outline(ArrayRef<Operation *> ops) {
    Operation *root = ops.back();
    SetVector<Value> tensors, indices, immediates;
    SmallVector<std::string> faults;
    bool isLibrary = isForLibrary(root, options);
    for (Operation *op : ops) {
      // These need their operands in memory, whatever they hold.
      bool needsMemory =
          isLibrary || core::readsPanels(op) || isa<core::UnpanelOp>(op);
      for (Value operand : op->getOperands()) {
        bool isIndex = operand.getType().isIndex();
        if (llvm::is_contained(ops, operand.getDefiningOp()))
          continue;
        (isImmediate(operand) && (isIndex || !needsMemory) ? immediates
         : isIndex                                         ? indices
                                                           : tensors)
            .insert(operand);
      }
      if (StringRef fault = core::getFault(op); !fault.empty())
        faults.push_back(describe(op->getLoc()) + ": " + fault.str());
    }
    immediates.set_subtract(tensors);

    OpBuilder builder(root->getContext());
    auto kernel = plan::KernelOp::create(builder, root->getLoc(),
                                         getLeadingName(ops), isLibrary);
    Block *body = builder.createBlock(&kernel.getRegion());
    IRMapping copies;
    for (Value input : llvm::concat<const Value>(tensors, indices))
      copies.map(input, body->addArgument(input.getType(), input.getLoc()));
    for (Value immediate : immediates)
      builder.clone(*immediate.getDefiningOp(), copies);
    for (Operation *op : ops)
      builder.clone(*op, copies)->removeAttr(kHostAttr);
    plan::YieldOp::create(builder, root->getLoc(),
                          copies.lookup(root->getResult(0)));

    builder.setInsertionPointAfter(root);
    root->replaceAllUsesWith(plan::LaunchOp::create(
        builder,
        builder.getFusedLoc(llvm::map_to_vector(
            ops, [](Operation *op) { return op->getLoc(); })),
        root->getResult(0).getType(), share(kernel).getName(),
        tensors.getArrayRef(), indices.getArrayRef(), core::getExtents(root),
        builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(faults))));
    root->erase();
  }

  /// Adds `kernel` to the module, unless an identical one is there.
  plan::KernelOp share(plan::KernelOp kernel) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    kernel.print(
        stream,
        OpPrintingFlags().useLocalScope().assumeVerified().enableDebugInfo(
            false));
    auto [known, isNew] = kernels.try_emplace(text, kernel);
    if (!isNew) {
      kernel.erase();
      return known->second;
    }
    kernel.setSymName(
        ("dv_" + kernel.getName() + "_" + Twine(kernels.size())).str());
    symbols.insert(kernel);
    return kernel;
  }

  SymbolTable symbols;
  FormKernelsPassOptions options;
  llvm::StringMap<plan::KernelOp> kernels;
};

struct FormKernels : dv::impl::FormKernelsPassBase<FormKernels> {
  using Base::Base;

  void runOnOperation() override {
    Outliner outliner(getOperation(), {device, library});
    for (func::FuncOp function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      for (Block &block : function)
        outliner.run(block);
  }
};

} // namespace
