// Gives a signature to a bare GraphDef.

#ifndef DV_LIB_TENSORFLOW_IMPORT_BAREGRAPH_H
#define DV_LIB_TENSORFLOW_IMPORT_BAREGRAPH_H

#include "dv/Import/Import.h"
#include "dv/TensorFlow/Format/SavedModel.h"

namespace dv::importer {

/// The shape that dv can infer for a signature's only output, if any.
using ShapeInferrer =
    llvm::function_ref<std::optional<format::Shape>(const format::Signature &)>;

/// Adds `serving_default`, whose inputs are the tensors that the user feeds and
/// the placeholders that the outputs still need. An output that is no tensor,
/// such as `init_all_tables`, becomes the main op.
mlir::LogicalResult addGraphSignature(mlir::MLIRContext &context,
                                      format::MetaGraph &meta,
                                      const ImportOptions &options,
                                      ShapeInferrer inferShape);

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_BAREGRAPH_H
