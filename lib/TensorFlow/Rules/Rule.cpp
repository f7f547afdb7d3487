// Finds the rule for a kind of node, and reads a node's inputs and attributes.

#include "Families/Rules.h"
#include "dv/Dialect/Graph.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

static const RuleTable &getRules() {
  static const RuleTable rules = [] {
    RuleTable all;
    auto add = [&](StringRef family, void (*addRules)(RuleTable &)) {
      addRules(all);
      for (auto &entry : all)
        if (entry.second.family.empty())
          entry.second.family = family;
    };
#define DV_FAMILY(NAME) add(#NAME, add##NAME##Rules);
#include "Families/Families.def"
    addCollectiveRules(all);
    return all;
  }();
  return rules;
}

const Rule *dv::findRule(StringRef kind) {
  auto found = getRules().find(kind);
  return found == getRules().end() ? nullptr : &found->second;
}

std::vector<StringRef> dv::listRules() {
  std::vector<StringRef> kinds;
  for (const auto &[kind, rule] : getRules())
    if (!rule.family.empty())
      kinds.push_back(kind);
  llvm::sort(kinds);
  return kinds;
}

Expr Node::operator[](size_t position) const {
  if (position >= inputs.size())
    rt::fail("input ", position, " is missing");
  return inputs[position];
}

Expr Node::getScalar(size_t position) const {
  Expr x = (*this)[position];
  b.require(equal(x.size(), 1), "expected a scalar, got {} elements", x.size());
  return b.reshape(x, {});
}

int64_t Node::getAxis(size_t position) const {
  return b.getIntegers(getScalar(position), "the axis")[0];
}

Type Node::getResultElement(size_t position) const {
  if (position >= resultTypes.size())
    rt::fail("result ", position, " is missing");
  return getElementTypeOrSelf(resultTypes[position]);
}

template <typename Attr>
static Attr find(const Node &node, StringRef name, bool required = false) {
  Attribute attr = node.options.get(name);
  bool isMissing = !attr && required;
  bool hasWrongType = attr && !isa<Attr>(attr);
  if (isMissing || hasWrongType)
    rt::fail("the attribute '", name.str(),
             "' is missing or has the wrong type");
  return cast_or_null<Attr>(attr);
}

int64_t Node::getInt(StringRef name, std::optional<int64_t> fallback) const {
  auto attr = find<IntegerAttr>(*this, name, /*required=*/!fallback);
  return attr ? attr.getValue().getSExtValue() : fallback.value_or(0);
}

double Node::getFloat(StringRef name, double fallback) const {
  auto attr = find<FloatAttr>(*this, name);
  // TensorFlow's float attributes have single precision, defaults included.
  return static_cast<float>(attr ? attr.getValueAsDouble() : fallback);
}

bool Node::getBool(StringRef name, bool fallback) const {
  auto attr = find<BoolAttr>(*this, name);
  return attr ? attr.getValue() : fallback;
}

StringRef Node::getString(StringRef name, StringRef fallback) const {
  auto attr = find<StringAttr>(*this, name);
  return attr ? attr.getValue() : fallback;
}

Axes Node::getInts(StringRef name, Axes fallback) const {
  auto attr = find<ArrayAttr>(*this, name);
  if (!attr)
    return fallback;
  return llvm::map_to_vector(attr, [&](Attribute item) {
    if (!isa<IntegerAttr>(item))
      rt::fail("the attribute '", name.str(), "' must list integers");
    return cast<IntegerAttr>(item).getValue().getSExtValue();
  });
}

SmallVector<TensorType> Node::getShapes(StringRef name, Type element) const {
  Attribute attr = options.get(name);
  auto list = dyn_cast_or_null<ArrayAttr>(attr);
  SmallVector<TensorType> types;
  for (Attribute item : list ? list.getValue() : ArrayRef(attr)) {
    auto shape = dyn_cast_or_null<graph::ShapeAttr>(item);
    if (!shape || !shape.getRanked()) {
      types.push_back(UnrankedTensorType::get(element));
      continue;
    }
    Axes extents(shape.getExtents());
    std::ranges::replace_if(
        extents, [](int64_t x) { return x < 0; }, ShapedType::kDynamic);
    types.push_back(RankedTensorType::get(extents, element));
  }
  return types;
}

Type Node::getType(StringRef name) const {
  return find<TypeAttr>(*this, name, /*required=*/true).getValue();
}

Operation *Node::getSymbol(size_t position) const {
  auto handle = (*this)[position].getValue().getDefiningOp<HandleOp>();
  return handle ? symbols.lookup(handle.getResource()) : nullptr;
}
