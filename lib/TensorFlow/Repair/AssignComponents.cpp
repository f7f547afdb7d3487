// --dv-recover-replicas: decides which component each access means.
//
// A capture other than 0 is that component. Capture 0 is the hard one, because
// a default save traces everything outside strategy.run on it:
//
//   traced in    capture 0 means
//   replica      component 0
//   update k     component k; this is how optimizers reach their slots
//   device k     mirror k if it is read, and else the whole variable
//   across       the whole variable, unless the same accesses follow for each
//                other component, as older versions wrote them

#include "Recovery.h"
#include "dv/Dialect/Evidence.h"

using namespace mlir;
using namespace dv;

static unsigned getCaptureIndex(Operation *use) {
  CaptureAttr capture = getCapture(use);
  return capture ? capture.getIndex() : 0;
}

static TraceKind getKind(Operation *use) {
  TracedAttr traced = getTraced(use);
  return traced ? traced.getKind() : TraceKind::Across;
}

static bool isOutside(Operation *use) {
  return getKind(use) == TraceKind::Across || getKind(use) == TraceKind::Device;
}

static void setTraced(Operation *use, TraceKind kind, unsigned index = 0,
                      bool unsure = false) {
  use->setAttr(kTracedAttr,
               TracedAttr::get(use->getContext(), kind, index, unsure));
}

/// A read seldom has a device, but the ops that use it in a replica do.
static bool isPlaced(Operation *use) {
  return use->hasAttr(kDeviceAttr) ||
         llvm::any_of(use->getUsers(), [](Operation *user) {
           return user->hasAttr(kDeviceAttr);
         });
}

void dv::upgradeEvidence(const Uses &uses) {
  auto getScope = [](Operation *use) {
    return use->getAttrOfType<IntegerAttr>(kUpdateScopeAttr);
  };
  // A user's own scope may be called update_1, but not with a device each.
  SmallPtrSet<Attribute, 4> devices;
  for (Operation *use : uses)
    if (getScope(use) && use->hasAttr(kDeviceAttr))
      devices.insert(use->getAttr(kDeviceAttr));
  unsigned count = devices.size();
  for (Operation *use : uses) {
    if (getTraced(use) || !hasEvidence(use))
      continue;
    IntegerAttr scope = getScope(use);
    CaptureAttr capture = getCapture(use);
    removeEvidence(use);
    if (scope && count > 1 && scope.getValue().ult(count)) {
      setTraced(use, TraceKind::Update, scope.getValue().getZExtValue());
      if (!capture)
        capture = CaptureAttr::get(use->getContext(), 0, count);
    } else if (capture && isPlaced(use)) {
      setTraced(use, TraceKind::Replica, capture.getIndex());
    }
    if (capture)
      use->setAttr(kCaptureAttr, capture);
  }
}

static Finding examineUse(Operation *use) {
  TracedAttr traced = getTraced(use);
  if (getCaptureIndex(use) > 0)
    return Finding::Components;
  if (!traced)
    return Finding::Nothing;
  if (traced.getKind() == TraceKind::Update ||
      traced.getKind() == TraceKind::Expanded)
    return Finding::Components;
  if (traced.getKind() == TraceKind::Replica && traced.getIndex() > 0)
    return Finding::OneCopy;
  return Finding::LikelyComponents;
}

Finding dv::examineUses(const Uses &uses) {
  Finding strongest = Finding::Nothing;
  for (Operation *use : uses)
    strongest = std::max(strongest, examineUse(use));
  return strongest;
}

/// Whether the importer saw this use under its own replica's name scope, and so
/// has already looked for its twin in replica 0.
static bool isInOwnScope(Operation *use) {
  return !isOutside(use) && (getKind(use) == TraceKind::Expanded ||
                             getTraced(use).getIndex() == getCaptureIndex(use));
}

/// Whether `length` uses of each component follow each other from `start` on,
/// with the same ops for each.
static bool isSweep(ArrayRef<Operation *> uses, size_t start, size_t length,
                    unsigned count) {
  if (start + length * count > uses.size())
    return false;
  for (size_t i = 0; i < length * count; ++i) {
    Operation *use = uses[start + i];
    if (getCaptureIndex(use) != i / length ||
        use->getName() != uses[start + i % length]->getName())
      return false;
  }
  return true;
}

/// Finds the code outside the replicas that goes through a variable's
/// components one by one, and marks what it does with component 0.
static void markSweeps(ArrayRef<Operation *> uses) {
  auto isSecond = [&](size_t i) {
    return i < uses.size() && getCaptureIndex(uses[i]) == 1 &&
           !isInOwnScope(uses[i]);
  };
  Operation *lastOfFirst = nullptr;
  for (size_t i = 0; i < uses.size(); ++i) {
    if (getCaptureIndex(uses[i]) == 0)
      lastOfFirst = uses[i];
    if (getCaptureIndex(uses[i]) == 0 || isInOwnScope(uses[i]))
      continue;
    size_t length = 0;
    while (isSecond(i + length))
      ++length;
    unsigned count = getCapture(uses[i]).getCount();
    if (length > 0 && length <= i && isSweep(uses, i - length, length, count)) {
      for (Operation *first : uses.slice(i - length, length))
        if (isOutside(first) || getTraced(first).getUnsure())
          setTraced(first, TraceKind::Expanded);
      i += length * (count - 1) - 1;
    } else if (lastOfFirst && isOutside(lastOfFirst)) {
      setTraced(lastOfFirst, TraceKind::Across, 0, /*unsure=*/true);
    }
  }
}

/// The component that `use` means; nothing for the whole variable.
static std::optional<unsigned> findComponent(Operation *use,
                                             VariableOp variable) {
  if (unsigned index = getCaptureIndex(use))
    return index;
  switch (getKind(use)) {
  case TraceKind::Replica:
  case TraceKind::Expanded: return 0;
  case TraceKind::Update: return getTraced(use).getIndex();
  case TraceKind::Device:
    if (isa<ReadOp>(use) && !variable.isOnRead())
      return getTraced(use).getIndex();
    return std::nullopt;
  case TraceKind::Across: return std::nullopt;
  }
  llvm_unreachable("unknown kind");
}

static void warnIfUnsure(Operation *use, VariableOp variable) {
  TracedAttr traced = getTraced(use);
  bool matters =
      mayWrite(use) || (variable.getReadReduction() && !use->use_empty());
  if (!traced || !traced.getUnsure() || !matters || getCaptureIndex(use) > 0)
    return;
  emitWarning(use->getLoc())
      << "the file does not say whether this is all of '" << variable.getName()
      << "' or only its first component, and dv takes it as "
      << (getComponent(use) ? "the component" : "all")
      << "; to settle it, reach components only through strategy.run, and give "
         "tf.device a short name such as \"CPU:0\"";
}

/// A default save accepts some writes that a live variable refuses across
/// replicas. They were meant for one replica, or for no strategy at all.
static LogicalResult adaptRefusedWrite(Operation *write, VariableOp variable) {
  if (variable.getReadReduction() == Reduction::Sum &&
      isa<AssignAddOp, AssignSubOp>(write)) {
    setComponent(write, 0);
    return success();
  }
  if (isa<HandleOp>(write))
    return emitError(write->getLoc())
           << "an op that dv does not know takes all the components of '"
           << variable.getName()
           << "' at once; use it in strategy.run or extended.update";
  if (variable.isOnRead() && isa<ScatterOp, AssignSliceOp>(write))
    return emitError(write->getLoc())
           << "this updates part of the sync-on-read variable '"
           << variable.getName()
           << "', which has no meaning under a strategy; assign all of it";
  return success();
}

/// The dialect refuses some scatters on a variable that aggregates, though they
/// are well defined for each component.
static void repeatForEachComponent(ScatterOp scatter, unsigned count) {
  OpBuilder builder(scatter);
  for (unsigned k = 0; k + 1 < count; ++k)
    setComponent(builder.clone(*scatter), k);
  setComponent(scatter, count - 1);
}

LogicalResult dv::assignComponents(VariableOp variable, const Uses &uses,
                                   unsigned count) {
  markSweeps(uses);
  for (Operation *use : uses) {
    setComponent(use, findComponent(use, variable));
    warnIfUnsure(use, variable);
    if (IntegerAttr component = getComponent(use)) {
      // A device beyond the replicas' has no mirror of its own.
      if (component.getInt() >= count && getKind(use) == TraceKind::Device)
        setComponent(use, std::nullopt);
      continue;
    }
    bool isUnusedHandle = isa<HandleOp>(use) && use->use_empty();
    if (!isUnusedHandle && failed(adaptRefusedWrite(use, variable)))
      return failure();
    auto scatter = dyn_cast<ScatterOp>(use);
    if (!scatter)
      continue;
    bool aggregates = llvm::is_contained({Aggregation::Sum, Aggregation::Mean},
                                         variable.getAggregation());
    bool cannotBeAggregated = llvm::is_contained(
        {ScatterKind::Min, ScatterKind::Max, ScatterKind::Update},
        scatter.getKind());
    if (aggregates && cannotBeAggregated)
      repeatForEachComponent(scatter, count);
  }
  return success();
}
