// A server that takes the place of TensorFlow Serving. docs/serving.md says
// what it does.

#ifndef DV_SERVER_SERVER_H
#define DV_SERVER_SERVER_H

#include "dv/Server/Options.h"

#include <stop_token>

namespace dv::server {

/// Loads the models, opens the ports, and answers until a stop is requested.
/// It then finishes the requests that it has, and saves the models' state.
/// Throws rt::Error if it cannot start, or cannot save.
void serve(const Options &options, std::stop_token stop);

} // namespace dv::server

#endif // DV_SERVER_SERVER_H
