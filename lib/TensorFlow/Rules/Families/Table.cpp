// Rules for lookup tables and asset files.

#include "Families/Rules.h"
#include "dv/Dialect/Graph.h"

using namespace mlir;
using namespace dv;

static TableOp getTable(const Node &n) {
  auto table = dyn_cast_or_null<TableOp>(n.getSymbol(0));
  if (!table)
    rt::fail("which table this is depends on the request");
  return table;
}

/// The shape of one key or one value, which by default is a scalar.
static Dims getItemShape(const Node &n, StringRef option) {
  auto shape = getTable(n).getOptions().getAs<graph::ShapeAttr>(option);
  return shape ? llvm::to_vector_of<Dim, 4>(shape.getExtents()) : Dims();
}

static Shapes getFoundShape(const Node &n) {
  int64_t batchRank = n[1].rank() - std::ssize(getItemShape(n, "key_shape"));
  if (batchRank < 0)
    rt::fail("the table's keys are vectors, and this one is a scalar");
  return {chain({dimsOf(n[1], 0, batchRank), getItemShape(n, "value_shape")})};
}

static Shapes getExportedShapes(const Node &n) {
  Dims key = getItemShape(n, "key_shape"),
       value = getItemShape(n, "value_shape");
  // A dense table gives its buckets, as two matrices.
  if (getTable(n).getKind() == "MutableDenseHashTableV2")
    return {{unknown(), product(key)}, {unknown(), product(value)}};
  return {{unknown()}, chain({unknown(), value})};
}

static void expectAsset(const Node &n, size_t position) {
  if (isa_and_present<AssetOp>(n.getSymbol(position)))
    return;
  rt::Tensor path = n.b.getConstant(n[position].getValue());
  rt::fail("it reads ",
           path && path.size() == 1 ? "'" + path.strings()[0] + "'" : "a file",
           ", which is not one of the model's assets; save the file as a "
           "tf.saved_model.Asset, or put its contents in the model");
}

void dv::addTableRules(RuleTable &rules) {
  addHostOps(rules,
             {
                 {"InitializeTableFromTextFileV2",
                  [](const Node &n) {
                    expectAsset(n, 1);
                    return Shapes();
                  }},
                 {"InitializeTableV2", noResults},
                 {"LookupTableExportV2", getExportedShapes},
                 {"LookupTableFindV2", getFoundShape},
                 {"LookupTableImportV2", noResults},
                 {"LookupTableInsertV2", noResults},
                 {"LookupTableRemoveV2", noResults},
                 {"LookupTableSizeV2", [](const Node &) { return Shapes(1); }},
             });
  // Not the operand itself, or folding would take the path for the bytes.
  rules["ReadFile"] = onHost([](const Node &n) {
    expectAsset(n, 0);
    return n.b.emit<core::ReshapeOp>(n[0].getElementType(), {}, n[0]);
  });
  rules["InitializeTableFromTextFileV2"].readsAssets =
      rules["ReadFile"].readsAssets = true;
}
