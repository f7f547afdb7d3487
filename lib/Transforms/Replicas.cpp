// Checks that a module's replica contexts can be removed, and works out the
// values that components start with. Accesses.cpp has the meaning of accesses.

#include "Replicas.h"

#include "dv/Dialect/Evidence.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

llvm::MapVector<VariableOp, ScopeOp> dv::findDistributed(ModuleOp module) {
  SymbolTable symbols(module);
  llvm::MapVector<VariableOp, ScopeOp> scopes;
  module.walk([&](ScopeOp scope) {
    scope.walk([&](Operation *op) {
      StringAttr name = getResourceName(op);
      auto variable = name ? symbols.lookup<VariableOp>(name) : nullptr;
      if (variable && variable.hasComponents())
        scopes.insert({variable, scope});
    });
  });
  return scopes;
}

static LogicalResult checkCounts(ModuleOp module, unsigned requested) {
  SmallVector<ScopeOp> scopes;
  module.walk([&](ScopeOp scope) { scopes.push_back(scope); });
  bool isAnyOpen =
      llvm::any_of(scopes, [](ScopeOp scope) { return !scope.getReplicas(); });
  if (requested < 1 || requested > kMaxReplicas)
    return emitError(UnknownLoc::get(module.getContext()))
           << "the number of replicas must be from 1 to " << kMaxReplicas;
  for (ScopeOp scope : scopes) {
    uint64_t count = scope.getReplicas().value_or(requested);
    if (count > kMaxReplicas)
      return scope.emitOpError("has over ") << kMaxReplicas << " replicas";
    if (requested > 1 && requested != count && !isAnyOpen)
      return emitError(scope.getLoc())
             << "this entry was saved with its own replicas; leave --replicas "
             << "out, or give their number, " << count;
  }
  return success();
}

static LogicalResult checkInScope(Operation *op, unsigned count) {
  if (isa<CallOpInterface>(op))
    return op->emitError("is a call inside a context, which its body must "
                         "share; run --inline first");
  auto isPerReplica = llvm::IsaPred<PerReplicaType>;
  if (!isa_and_present<DVDialect>(op->getDialect()) &&
      (llvm::any_of(op->getOperandTypes(), isPerReplica) ||
       llvm::any_of(op->getResultTypes(), isPerReplica)))
    return op->emitError("cannot carry a per-replica value; reduce it first, "
                         "or use dv.component");
  if (isa<DistributeOp>(op) && op->getNumOperands() != count)
    return op->emitError("has values for ")
           << op->getNumOperands() << " replicas, not " << count;
  if (auto part = dyn_cast<ComponentOp>(op); part && part.getReplica() >= count)
    return op->emitError("there is no replica ")
           << part.getReplica() << " of " << count;
  if (IntegerAttr component = getComponent(op);
      component && component.getInt() >= count)
    return op->emitError("there is no component ")
           << component.getInt() << " of " << count;
  return success();
}

static LogicalResult checkOutsideScopes(Operation *op) {
  if (getComponent(op) ||
      isa<RunOp, UpdateOp, MergeCallOp, AllReduceOp, AllGatherOp, ReplicaIdOp,
          NumReplicasOp, DistributeOp, SplitOp, ReduceOp, GatherOp>(op))
    return op->emitError("takes its context from a call; run --inline first");
  if (auto function = dyn_cast<FunctionOpInterface>(op);
      function &&
      llvm::any_of(function.getArgumentTypes(), llvm::IsaPred<PerReplicaType>))
    return op->emitError("takes a per-replica value; make it private, and run "
                         "--inline first");
  return success();
}

LogicalResult dv::checkRemovable(ModuleOp module, unsigned requested) {
  if (failed(checkCounts(module, requested)))
    return failure();
  SymbolTable symbols(module);
  llvm::MapVector<VariableOp, ScopeOp> distributed = findDistributed(module);
  auto check = [&](Operation *op) -> LogicalResult {
    if (hasEvidence(op))
      return op->emitError("belongs to a saved program of several replicas; "
                           "run --dv-recover-replicas first");
    auto scope = op->getParentOfType<ScopeOp>();
    if (failed(scope ? checkInScope(op, countReplicas(scope, requested))
                     : checkOutsideScopes(op)))
      return failure();
    StringAttr name = getResourceName(op);
    ScopeOp first =
        name ? distributed.lookup(symbols.lookup<VariableOp>(name)) : nullptr;
    if (!first)
      return success();
    unsigned count = countReplicas(first, requested);
    if (scope && countReplicas(scope, requested) != count)
      return emitError(op->getLoc())
             << "'" << name.strref() << "' has " << count
             << " components elsewhere; give its scopes one number of replicas";
    if (isa<HandleOp>(op) && !getComponent(op) && count > 1)
      return emitError(op->getLoc())
             << "an op that dv does not know takes '" << name.strref()
             << "', so it cannot have several components; use one replica";
    return success();
  };
  WalkResult result = module.walk<WalkOrder::PreOrder>(
      [&](Operation *op) -> WalkResult { return check(op); });
  return failure(result.wasInterrupted());
}

/// The elements of a variable's initial value, wherever they are kept.
static FailureOr<DenseElementsAttr> loadInitial(VariableOp variable) {
  TypedAttr initial = variable.getInitialAttr();
  if (auto elements = dyn_cast<DenseElementsAttr>(initial))
    return elements;
  auto type = cast<ShapedType>(initial.getType());
  ArrayRef<char> bytes;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(initial)) {
    bytes = resource.getData();
  } else {
    auto weights = cast<WeightsAttr>(initial);
    auto file = cast<DVDialect>(variable->getDialect())
                    ->mapFile(weights.getPath().strref());
    int64_t size = type.getNumElements() *
                   std::ssize(getSplat(type.clone({1}), 0).getRawData());
    StringRef part = file ? file->substr(weights.getOffset(), size) : "";
    bytes = {part.data(), part.size()};
  }
  bool isSplat = false;
  if (!DenseElementsAttr::isValidRawBuffer(type, bytes, isSplat))
    return emitError(variable.getLoc())
           << "cannot read the initial value of '" << variable.getName()
           << "'; the file that holds it is missing or too short";
  return DenseElementsAttr::getFromRawBuffer(type, bytes);
}

static APFloat divideFloat(const APFloat &value, unsigned count) {
  return value / APFloat(value.getSemantics(), count);
}

static DenseElementsAttr
divideIntegers(VariableOp variable, DenseElementsAttr total, unsigned count) {
  Type element = total.getElementType();
  bool losesCounts = false;
  DenseElementsAttr part = total.mapValues(element, [&](const APInt &value) {
    APInt wide =
        element.isUnsignedInteger() ? value.zext(128) : value.sext(128);
    losesCounts |= wide.srem(count) != 0;
    return wide.sdiv(count).trunc(value.getBitWidth());
  });
  if (losesCounts)
    emitWarning(variable.getLoc())
        << "the integer sum '" << variable.getName()
        << "' loses the remainder when it is divided among " << count
        << " replicas (W2)";
  return part;
}

FailureOr<TypedAttr> dv::restoreComponent(VariableOp variable, unsigned count) {
  if (!variable.getInitial() || variable.getReadReduction() != Reduction::Sum)
    return variable.getInitialAttr();
  Type element = variable.getType().getElementType();
  if (!isa<IntegerType, FloatType, ComplexType>(element))
    return emitError(variable.getLoc())
           << "'" << variable.getName() << "' is a sum, so it needs numbers";
  FailureOr<DenseElementsAttr> total = loadInitial(variable);
  if (failed(total))
    return failure();
  if (element.isInteger())
    return TypedAttr(divideIntegers(variable, *total, count));
  if (isa<FloatType>(element))
    return TypedAttr(total->mapValues(element, [&](const APFloat &value) {
      return divideFloat(value, count).bitcastToAPInt();
    }));
  SmallVector<std::complex<APFloat>> parts;
  for (const auto &value : total->getValues<std::complex<APFloat>>())
    parts.emplace_back(divideFloat(value.real(), count),
                       divideFloat(value.imag(), count));
  return TypedAttr(DenseElementsAttr::get(total->getType(), parts));
}

void dv::clearPolicy(VariableOp variable) {
  variable.setSynchronization(Synchronization::OnWrite);
  variable.setAggregation(Aggregation::None);
}

TensorType dv::getJoinedType(Type part, int64_t axis, int64_t count) {
  auto type = dyn_cast<RankedTensorType>(part);
  if (!type || axis >= type.getRank() || type.isDynamicDim(axis))
    return cast<TensorType>(part);
  SmallVector<int64_t> shape(type.getShape());
  shape[axis] *= count;
  return type.clone(shape);
}

Value dv::convertForReduction(OpBuilder &builder, Value value,
                              TensorType result) {
  auto type = cast<TensorType>(value.getType());
  if (type.getElementType() == result.getElementType())
    return value;
  return ConvertOp::create(builder, value.getLoc(),
                           type.clone(result.getElementType()), value);
}
