// What the paths of the two REST protocols mean.

#ifndef DV_LIB_SERVER_REQUESTS_ROUTES_H
#define DV_LIB_SERVER_REQUESTS_ROUTES_H

#include "Models/Manager.h"

namespace dv::server {

struct Route {
  enum class Action : uint8_t {
    // Serving's, under /v1/.
    Predict,
    Classify,
    Regress,
    Status,
    Metadata,
    // The Open Inference Protocol's, under /v2.
    Infer,
    ModelMetadata,
    ModelReady,
    ServerMetadata,
    Live,
    Ready
  };

  Action action = Action::Live;
  /// A name and a label are only ever looked up, and never made into a path.
  ModelSpec spec;
};

/// Whether the path is under /v1/.
bool isServingPath(std::string_view path);

/// Refuses a path that means nothing with that method.
Route findRoute(std::string_view method, std::string_view path);

} // namespace dv::server

#endif // DV_LIB_SERVER_REQUESTS_ROUTES_H
