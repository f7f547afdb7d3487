// What a `graph.op` gives, what effects it has and where it can run.

#include "dv/TensorFlow/Rules/Nodes.h"

#include "dv/Core/Data.h"
#include "dv/Dialect/Graph.h"
#include "dv/TensorFlow/Rules/Rule.h"

using namespace mlir;
using namespace dv;

FailureOr<SmallVector<OutputSpec>> dv::listOutputs(const Schema &schema,
                                                   DictionaryAttr attributes) {
  constexpr int64_t kMaxOutputs = 1 << 20;
  SmallVector<OutputSpec> list;
  for (const ArgumentSpec &output : schema.outputs) {
    if (!output.listAttr.empty()) {
      Attribute types = attributes.get(output.listAttr);
      if (!types)
        continue;
      if (!isa<ArrayAttr>(types) ||
          !llvm::all_of(cast<ArrayAttr>(types), llvm::IsaPred<TypeAttr>))
        return failure();
      for (Type type : cast<ArrayAttr>(types).getAsValueRange<TypeAttr>())
        list.push_back({output.name, type});
      continue;
    }
    int64_t count = 1;
    if (!output.countAttr.empty()) {
      auto given = attributes.getAs<IntegerAttr>(output.countAttr);
      count = given ? given.getInt() : schema.defaults.lookup(output.countAttr);
    }
    auto given = attributes.getAs<TypeAttr>(output.typeAttr);
    int64_t dtype =
        output.dtype ? output.dtype : schema.defaults.lookup(output.typeAttr);
    if (count < 0 || count > kMaxOutputs || (!given && dtype == 0))
      return failure();
    list.append(
        count,
        {output.name, given ? given.getValue()
                            : getElementType(attributes.getContext(), dtype)});
  }
  return list;
}

namespace {

struct NodeEffects
    : MemoryEffectOpInterface::ExternalModel<NodeEffects, graph::NodeOp> {
  void
  getEffects(Operation *op,
             SmallVectorImpl<MemoryEffects::EffectInstance> &effects) const {
    const Schema *schema = findSchema(cast<graph::NodeOp>(op).getKind());
    if (schema && !schema->stateful)
      return;
    effects.emplace_back(MemoryEffects::Read::get());
    effects.emplace_back(MemoryEffects::Write::get());
  }
};

struct NodePlacement
    : PlacementOpInterface::ExternalModel<NodePlacement, graph::NodeOp> {
  StringRef getHostReason(Operation *op) const {
    const Rule *rule = findRule(cast<graph::NodeOp>(op).getKind());
    return rule ? rule->hostReason : "dv has no rule for it";
  }
};

} // namespace

void dv::registerNodeInterfaces(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, graph::GraphDialect *) {
    graph::NodeOp::attachInterface<NodeEffects, NodePlacement>(*context);
  });
}
