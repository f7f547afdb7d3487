// The file of requests with which TensorFlow Serving warms a model up.

#ifndef DV_TENSORFLOW_FORMAT_WARMUP_H
#define DV_TENSORFLOW_FORMAT_WARMUP_H

#include "dv/TensorFlow/Format/serving.pb.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace dv::format {

/// Its path within a model's folder.
constexpr llvm::StringLiteral kWarmupFile =
    "assets.extra/tf_serving_warmup_requests";

/// Fields that dv does not know stay in the records, and are written again.
llvm::Expected<std::vector<PredictionLog>> readWarmup(const std::string &path);
llvm::Error writeWarmup(const std::string &path,
                        llvm::ArrayRef<PredictionLog> records);

/// The calls of signatures that a record leads to.
std::vector<PredictRequest> listCalls(const PredictionLog &record);

/// The signature that a request names, or else the default one.
std::string getSignatureName(const ModelSpec &spec);

} // namespace dv::format

#endif // DV_TENSORFLOW_FORMAT_WARMUP_H
