// What the server prints once it is ready.

#ifndef DV_LIB_SERVER_GREETING_H
#define DV_LIB_SERVER_GREETING_H

#include "Models/Version.h"

namespace dv::server {

/// Logs the addresses. Given a version, it also prints a `curl` command to try.
void greet(const Options &options, const Version *example);

} // namespace dv::server

#endif // DV_LIB_SERVER_GREETING_H
