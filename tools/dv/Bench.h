// `dv bench`.

#ifndef DV_TOOLS_DV_BENCH_H
#define DV_TOOLS_DV_BENCH_H

#include "Options.h"
#include "dv/Pipelines/Runner.h"

namespace dv::tool {

/// What `dv bench` prints for one request.
std::string timeRequest(rt::Instance &instance, const rt::Request &request,
                        const Options &options);

/// Prints the time of each entry, on inputs that it makes up.
void timeMadeUpRequests(Runner &runner, const Options &options);

} // namespace dv::tool

#endif // DV_TOOLS_DV_BENCH_H
