// `dv run` and `dv bench`.

#ifndef DV_TOOLS_DV_SERVE_H
#define DV_TOOLS_DV_SERVE_H

#include "Options.h"
#include "dv/Pipelines/Runner.h"

namespace dv::tool {

/// Returns whether every request succeeded. Throws rt::Error if none can run.
bool serve(Runner &&runner, const Options &options);

} // namespace dv::tool

#endif // DV_TOOLS_DV_SERVE_H
