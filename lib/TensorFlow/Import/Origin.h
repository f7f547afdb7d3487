// What a model's file holds besides the computation.

#ifndef DV_LIB_TENSORFLOW_IMPORT_ORIGIN_H
#define DV_LIB_TENSORFLOW_IMPORT_ORIGIN_H

#include "dv/TensorFlow/Format/SavedModel.h"

#include "mlir/IR/BuiltinOps.h"

#include <set>

namespace dv::importer {

/// The files in assets/ that the model lists, with the tensor for each path.
std::vector<format::AssetFile> listAssets(const format::MetaGraph &meta);

/// Records on the module what a converted model takes over.
void recordOrigin(const format::LoadedModel &file, mlir::ModuleOp module);

/// Says in remarks what a converted model will not take over.
void reportLosses(mlir::MLIRContext &context, const format::LoadedModel &file,
                  const std::set<std::string> &entries);

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_ORIGIN_H
