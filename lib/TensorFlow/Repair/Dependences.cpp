// --dv-recover-replicas: the order that a block's ops must keep.
//
// The file has the replicas one after the other, and recovery interleaves them.
// That is safe because they meet only through values, components, and resources
// that they share. Other effects, such as an Assert's, are ordered on their own
// device, and before the writes there that they may guard.

#include "Recovery.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

namespace {

class DependenceFinder {
public:
  DependenceFinder(ArrayRef<Operation *> ops, unsigned count)
      : listed(ops.begin(), ops.end()), count(count) {
    devices.insert(nullptr);
    for (Operation *op : ops)
      op->walk([&](Operation *inner) {
        devices.insert(inner->getAttr(kDeviceAttr));
      });
  }

  /// Call this for each op in order.
  SetVector<Operation *> visit(Operation *op) {
    current = op;
    before.clear();
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        useValue(operand);
      if (isa<AccessOpInterface>(inner))
        useSymbol(inner, mayWrite(inner));
      if (isa<AccessOpInterface>(inner) && mayWrite(inner))
        useDevice(inner, /*writes=*/false);
      else if (inner->getNumRegions() == 0 && !wouldOpBeTriviallyDead(inner) &&
               !inner->hasTrait<OpTrait::IsTerminator>())
        useDevice(inner, /*writes=*/true);
    });
    before.remove(nullptr);
    before.remove(op);
    return before;
  }

private:
  /// A symbol and a component, or a device or a resource value and -1.
  using Resource = std::pair<const void *, int64_t>;

  struct History {
    Operation *write = nullptr;
    SmallVector<Operation *> reads;
  };

  void use(Resource resource, bool writes) {
    History &history = histories[resource];
    before.insert(history.write);
    history.reads.push_back(current);
    if (writes) {
      before.insert_range(history.reads);
      history = {current};
    }
  }

  void useValue(Value value) {
    Operation *source = value.getDefiningOp();
    if (listed.contains(source))
      before.insert(source);
    else if (isa_and_present<graph::TruthOp>(source))
      useValue(source->getOperand(0));
    if (!isa<ResourceType>(getElementTypeOrSelf(value)))
      return;
    if (isa_and_present<HandleOp>(source))
      useSymbol(source, /*writes=*/true);
    else
      use({value.getAsOpaquePointer(), -1}, /*writes=*/true);
  }

  void useSymbol(Operation *op, bool writes) {
    const void *symbol = getResourceName(op).getAsOpaquePointer();
    if (IntegerAttr component = getComponent(op))
      return use({symbol, component.getInt()}, writes);
    for (int64_t k = 0; k < count; ++k)
      use({symbol, k}, writes);
  }

  /// An op with no device stands across the replicas, and so on them all.
  void useDevice(Operation *op, bool writes) {
    if (Attribute own = op->getAttr(kDeviceAttr))
      return use({own.getAsOpaquePointer(), -1}, writes);
    for (Attribute device : devices)
      use({device.getAsOpaquePointer(), -1}, writes);
  }

  DenseSet<Operation *> listed;
  unsigned count;
  SetVector<Attribute> devices;
  DenseMap<Resource, History> histories;
  Operation *current = nullptr;
  SetVector<Operation *> before;
};

} // namespace

std::vector<SetVector<Operation *>>
dv::findPredecessors(ArrayRef<Operation *> ops, unsigned count) {
  DependenceFinder finder(ops, count);
  std::vector<SetVector<Operation *>> all;
  for (Operation *op : ops)
    all.push_back(finder.visit(op));
  return all;
}
