// The methods of PredictionService and ModelService, on serialized messages.

#ifndef DV_LIB_SERVER_REQUESTS_RPC_H
#define DV_LIB_SERVER_REQUESTS_RPC_H

#include "Requests/Exchange.h"

namespace tensorflow::serving {
class GetModelStatusResponse;
class ModelSpec;
} // namespace tensorflow::serving

namespace dv::server {

constexpr std::string_view kPredictionService =
    "/tensorflow.serving.PredictionService/";

/// Either throws or sees to the reply. `method` is the whole path.
void callMethod(Exchange &exchange, std::string_view method,
                const std::string &request);

/// Replays the version's warmup file, if it has one. Fails if a record does.
void warmUp(const Services &services, const std::shared_ptr<Version> &version,
            const std::stop_token &cancellation);

// REST gives these two messages as JSON.

tensorflow::serving::GetModelStatusResponse
describeStatus(const Manager &models, const ModelSpec &spec);
tensorflow::serving::ModelSpec describeVersion(const Version &version,
                                               const std::string &signature);

} // namespace dv::server

#endif // DV_LIB_SERVER_REQUESTS_RPC_H
