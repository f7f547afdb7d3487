// The graph dialect: TensorFlow nodes, known or not.

#include "dv/Dialect/Graph.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dv::graph;

#include "dv/Dialect/GraphDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dv/Dialect/GraphAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "dv/Dialect/GraphOps.cpp.inc"

namespace {
struct GraphInliner final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void GraphDialect::initialize() {
  addAttributes<ShapeAttr>();
  addOperations<NodeOp, TruthOp>();
  addInterfaces<GraphInliner>();
}

Attribute ShapeAttr::parse(AsmParser &parser, Type) {
  SmallVector<int64_t> extents;
  if (parser.parseLess())
    return {};
  bool ranked = failed(parser.parseOptionalStar());
  if (ranked &&
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        return parser.parseInteger(extents.emplace_back());
      }))
    return {};
  return parser.parseGreater() ? Attribute()
                               : get(parser.getContext(), ranked, extents);
}

void ShapeAttr::print(AsmPrinter &printer) const {
  if (!getRanked()) {
    printer << "<*>";
    return;
  }
  printer << "<[";
  llvm::interleaveComma(getExtents(), printer);
  printer << "]>";
}

Value dv::graph::createNode(OpBuilder &builder, Location loc, StringRef kind,
                            Type type, ValueRange inputs,
                            ArrayRef<NamedAttribute> options) {
  return NodeOp::create(builder, loc, type, kind, inputs,
                        builder.getDictionaryAttr(options), nullptr)
      .getResult(0);
}

NodeOp dv::graph::getDefiningNode(Value value, StringRef kind) {
  auto node = value.getDefiningOp<NodeOp>();
  return node && node.getKind() == kind ? node : nullptr;
}

StringRef dv::graph::getString(NodeOp node, StringRef name,
                               StringRef fallback) {
  auto text = node.getOptions().getAs<StringAttr>(name);
  return text ? text.strref() : fallback;
}

bool dv::graph::isChannelsFirst(NodeOp node) {
  return llvm::is_contained<StringRef>({"NCHW", "NCDHW"},
                                       getString(node, "data_format"));
}

bool dv::graph::isCollective(StringRef kind) {
  return (kind.starts_with("Collective") &&
          kind != "CollectiveInitializeCommunicator") ||
         kind.starts_with("Nccl") || kind == "CrossReplicaSum" ||
         kind == "AllToAll";
}

bool dv::graph::fillsTable(StringRef kind) {
  return kind.starts_with("InitializeTable") ||
         kind.starts_with("LookupTableImport");
}

DenseSet<StringAttr> dv::graph::findFilledTables(Operation *op) {
  DenseSet<StringAttr> filled;
  op->walk([&](NodeOp node) {
    if (!fillsTable(node.getKind()) || node.getNumOperands() == 0)
      return;
    if (auto handle = node.getOperand(0).getDefiningOp<HandleOp>())
      filled.insert(getResourceName(handle));
  });
  return filled;
}

Value dv::graph::castTo(OpBuilder &builder, Value value, Type type) {
  if (value.getType() == type)
    return value;
  return tensor::CastOp::create(builder, value.getLoc(), type, value);
}

Value dv::graph::skipIdentities(Value value) {
  while (true) {
    NodeOp identity = getDefiningNode(value, "Identity");
    if (auto cast = value.getDefiningOp<tensor::CastOp>())
      value = cast.getSource();
    else if (identity && identity.getNumOperands() == 1)
      value = identity.getOperand(0);
    else
      return value;
  }
}
