// --dv-recover-replicas: the components of repeatedly captured variables.

#include "Support.h"

namespace dv {
#define GEN_PASS_DEF_RECOVERREPLICASPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

using Uses = SmallVector<Operation *>;

static CaptureAttr getCapture(Operation *use) {
  return use->getAttrOfType<CaptureAttr>(kCaptureAttr);
}

static std::optional<int64_t> getUpdateScope(Operation *use) {
  auto scope = use->getAttrOfType<IntegerAttr>(kUpdateScopeAttr);
  return scope ? std::optional(scope.getInt()) : std::nullopt;
}

/// Keras optimizers write every component of a slot through one capture. If
/// `uses` are of that form, gives each the capture that it should have had.
static LogicalResult recoverSlots(StringAttr name, const Uses &uses) {
  std::map<int64_t, Attribute> deviceOfScope;
  SmallPtrSet<Attribute, 4> devices;
  for (Operation *use : uses)
    if (std::optional<int64_t> scope = getUpdateScope(use);
        scope && mayWrite(use)) {
      deviceOfScope[*scope] = use->getAttr(kDeviceAttr);
      devices.insert(use->getAttr(kDeviceAttr));
    }
  // A user's own scope may be called update_1, but not with a device each.
  size_t count = devices.size();
  if (count < 2)
    return success();
  for (Operation *use : uses) {
    int64_t scope = getUpdateScope(use).value_or(mayWrite(use) ? -1 : 0);
    if (scope < 0 || std::cmp_greater_equal(scope, count) ||
        (mayWrite(use) && deviceOfScope[scope] != use->getAttr(kDeviceAttr)))
      return emitError(use->getLoc())
             << "'" << name.strref() << "' is updated once for each of "
             << count
             << " replicas, but this use belongs to none of them, so its "
                "meaning is unclear; "
             << "save the step without strategy.run";
    use->setAttr(kCaptureAttr,
                 CaptureAttr::get(use->getContext(), scope, count));
  }
  return success();
}

/// Rewrites TensorFlow's spelling of an aggregating read as dv.combine.
static void raiseReads(const Uses &uses, ArrayRef<VariableOp> components,
                       Reduction reduction) {
  SetVector<Operation *> users;
  for (Operation *use : uses)
    if (isa<ReadOp>(use))
      users.insert_range(use->getUsers());
  auto readsComponent = [](Value operand, VariableOp component) {
    auto read = operand.getDefiningOp<ReadOp>();
    return read && read.getVariable() == component.getName() &&
           read.getType() == component.getType();
  };
  for (Operation *user : users) {
    auto sum = dyn_cast<graph::NodeOp>(user);
    if (!sum || sum.getKind() != "AddN" || sum.getNumResults() != 1 ||
        !std::ranges::equal(Values(sum.getInputs()), components,
                            readsComponent))
      continue;
    Value result = sum.getResult(0);
    if (reduction == Reduction::Mean) {
      auto divide = result.hasOneUse()
                        ? dyn_cast<graph::NodeOp>(*result.user_begin())
                        : nullptr;
      if (!divide || divide.getKind() != "RealDiv" ||
          divide.getNumResults() != 1 || divide.getNumOperands() != 2 ||
          !isScalar(divide.getOperand(1), components.size()))
        continue;
      result = divide.getResult(0);
    }
    OpBuilder builder(sum);
    Arithmetic(builder, sum.getLoc())
        .replace(result, CombineOp::create(builder, sum.getLoc(), reduction,
                                           sum.getInputs()));
  }
}

/// Shares `variable` out on entry to `function`, and combines it on exit.
static void split(func::FuncOp function, VariableOp variable, const Uses &uses,
                  unsigned count, SymbolTable &symbols) {
  Location loc = variable.getLoc();
  bool written = llvm::any_of(uses, mayWrite);
  std::optional<Reduction> reduction;
  if (variable.isOnRead())
    reduction = symbolizeReduction(stringifyEnum(variable.getAggregation()));

  auto builder = OpBuilder::atBlockBegin(&function.front());
  Values shares(count, ReadOp::create(builder, loc, variable));
  if (reduction)
    shares = ShareOp::create(builder, loc, ValueRange(shares).getTypes(),
                             *reduction, shares[0])
                 .getResults();
  // Without a reduction the variable's value is component 0, so it can be that.
  SmallVector<VariableOp> components(count, variable);
  for (unsigned k = reduction ? 0 : 1; k < count; ++k) {
    components[k] =
        addVariable(symbols, loc, variable.getName() + "/replica_" + Twine(k),
                    variable.getType(), nullptr);
    components[k]->setAttr(kScratchAttr, builder.getUnitAttr());
    components[k]->moveAfter(k == 0 ? variable : components[k - 1]);
    AssignOp::create(builder, loc, components[k], shares[k]);
  }
  for (Operation *use : uses) {
    FlatSymbolRefAttr component =
        components[getCapture(use).getIndex()].getRef();
    if (auto handle = dyn_cast<HandleOp>(use))
      handle.setResourceAttr(component);
    else
      cast<AccessOpInterface>(use).setVariableAttr(component);
  }
  if (reduction)
    raiseReads(uses, components, *reduction);
  if (reduction && written) {
    builder.setInsertionPoint(&function.front().back());
    auto finals =
        llvm::map_to_vector(components, [&](VariableOp component) -> Value {
          return ReadOp::create(builder, loc, component);
        });
    AssignOp::create(builder, loc, variable,
                     CombineOp::create(builder, loc, *reduction, finals));
  }

  if (written || reduction == Reduction::Sum)
    emitRemark(UnknownLoc::get(loc.getContext()))
        << "repaired '" << variable.getName() << "' in '" << function.getName()
        << "': its " << count << " components were bound to one variable, so "
        << (written ? "their updates piled up" : "their sum was too large");
}

static LogicalResult recoverVariables(func::FuncOp function,
                                      SymbolTable &symbols) {
  llvm::MapVector<StringAttr, Uses> usesByName;
  function.walk([&](Operation *op) {
    if (StringAttr name = getResourceName(op))
      usesByName[name].push_back(op);
  });
  for (auto &[name, uses] : usesByName) {
    auto variable = symbols.lookup<VariableOp>(name);
    if (variable && llvm::none_of(uses, getCapture) &&
        failed(recoverSlots(name, uses)))
      return failure();
    auto *captured = llvm::find_if(uses, getCapture);
    if (variable && captured != uses.end()) {
      unsigned count = getCapture(*captured).getCount();
      for (Operation *use : uses) {
        // Across replicas, a read of a mirrored variable is one of component 0.
        if (!getCapture(use) && isa<ReadOp>(use) && !variable.isOnRead())
          use->setAttr(kCaptureAttr,
                       CaptureAttr::get(use->getContext(), 0, count));
        if (!getCapture(use) || getCapture(use).getCount() != count)
          return emitError(use->getLoc())
                 << "'" << name.strref() << "' has " << count
                 << " components elsewhere in the "
                 << "entry but not here, so its meaning is unclear; save each "
                    "step as its own entry";
      }
      split(function, variable, uses, count, symbols);
    }
    for (Operation *use : uses) {
      use->removeAttr(kCaptureAttr);
      use->removeAttr(kUpdateScopeAttr);
    }
  }
  return success();
}

namespace {

struct RecoverReplicas : dv::impl::RecoverReplicasPassBase<RecoverReplicas> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      // Components come first: they are what lets the replicas be reordered.
      if (function.getBody().hasOneBlock() &&
          (failed(recoverVariables(function, symbols)) ||
           failed(pairCollectives(function))))
        return signalPassFailure();
  }
};

} // namespace
