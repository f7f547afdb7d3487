// What TensorFlow's ops take and give.

#include "dv/Ops/Schema.h"

#include "dv/Dialect/Graph.h"
#include "dv/Ops/Data.h"
#include "dv/Ops/Rule.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

static SmallVector<ArgumentSpec, 0> parseArguments(StringRef text) {
  SmallVector<StringRef> words;
  text.split(words, ' ', -1, /*KeepEmpty=*/false);
  SmallVector<ArgumentSpec, 0> arguments;
  for (StringRef word : words) {
    ArgumentSpec &argument = arguments.emplace_back();
    if (word.contains(':'))
      std::tie(argument.name, word) = word.split(':');
    argument.isRef = word.consume_front("&");
    if (word.consume_front("*")) {
      argument.listAttr = word;
      continue;
    }
    if (word.contains('*'))
      std::tie(argument.countAttr, word) = word.split('*');
    if (!llvm::to_integer(word, argument.dtype))
      argument.typeAttr = word;
  }
  return arguments;
}

const Schema *dv::findSchema(StringRef kind) {
  struct Row {
    const char *name, *inputs, *outputs, *defaults;
    bool stateful;
  };
  static constexpr Row kRows[] = {
#define OP(...) {__VA_ARGS__},
#include "Schemas.def"
#undef OP
  };
  static const llvm::StringMap<Schema> schemas = [] {
    llvm::StringMap<Schema> all;
    for (const Row &row : kRows) {
      Schema &schema = all[row.name];
      schema = {parseArguments(row.inputs),
                parseArguments(row.outputs),
                {},
                row.stateful};
      for (StringRef setting : llvm::split(row.defaults, ' '))
        if (auto [name, value] = setting.split('='); !name.empty())
          llvm::to_integer(value, schema.defaults[name]);
    }
    return all;
  }();
  auto found = schemas.find(kind);
  return found == schemas.end() ? nullptr : &found->second;
}

static void derive(Builder builder, ArrayRef<ArgumentSpec> arguments,
                   TypeRange types, NamedAttrList &derived) {
  // The tensors can be dealt out only if one attribute sizes all the lists.
  llvm::SmallSetVector<StringRef, 2> sizes;
  size_t lists = 0;
  for (const ArgumentSpec &argument : arguments)
    for (StringRef size :
         {StringRef(argument.countAttr), StringRef(argument.listAttr)})
      if (!size.empty()) {
        sizes.insert(size);
        ++lists;
      }
  size_t singles = arguments.size() - lists;
  if (sizes.size() > 1 || types.size() < singles)
    return;
  size_t listSize = lists == 0 ? 0 : (types.size() - singles) / lists;

  for (const ArgumentSpec &argument : arguments) {
    bool single = argument.countAttr.empty() && argument.listAttr.empty();
    SmallVector<Type> elements = llvm::map_to_vector(
        types.take_front(single ? 1 : listSize),
        [](Type type) { return getElementTypeOrSelf(type); });
    types = types.drop_front(elements.size());
    if (!argument.listAttr.empty())
      derived.set(argument.listAttr, builder.getTypeArrayAttr(elements));
    if (!argument.countAttr.empty())
      derived.set(argument.countAttr,
                  builder.getI64IntegerAttr(std::ssize(elements)));
    if (!argument.typeAttr.empty() && !elements.empty())
      derived.set(argument.typeAttr, TypeAttr::get(elements[0]));
  }
}

NamedAttrList Schema::deriveAttributes(MLIRContext *context, TypeRange operands,
                                       TypeRange results) const {
  NamedAttrList derived;
  derive(Builder(context), inputs, operands, derived);
  derive(Builder(context), outputs, results, derived);
  return derived;
}

FailureOr<SmallVector<OutputSpec>>
Schema::listOutputs(DictionaryAttr attributes) const {
  constexpr int64_t kMaxOutputs = 1 << 20;
  SmallVector<OutputSpec> list;
  for (const ArgumentSpec &output : outputs) {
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
      count = given ? given.getInt() : defaults.lookup(output.countAttr);
    }
    auto given = attributes.getAs<TypeAttr>(output.typeAttr);
    int64_t dtype =
        output.dtype ? output.dtype : defaults.lookup(output.typeAttr);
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
