// The command line of dv.

#ifndef DV_TOOLS_DV_OPTIONS_H
#define DV_TOOLS_DV_OPTIONS_H

#include "dv/Pipelines/Runner.h"
#include "dv/Runtime/Instance.h"

namespace dv::tool {

constexpr int kFailed = 1, kWrongCall = 2;

enum class Command : uint8_t {
  Inspect,
  Check,
  Convert,
  Compile,
  Run,
  Bench,
  Verify
};

struct Options : Job {
  Command command = Command::Convert;
  std::string requests, graph;
  /// Folders, for `dv run`.
  std::string loadState, saveState;
  /// For `dv verify`.
  std::string other;
  std::optional<double> tolerance;
  /// For `dv compile`, as `dv serve` calls it.
  bool isPartial = false;
  std::optional<EntryRanks> ranks;
  Assignments inputs;
  rt::Resources resources;
  bool json = false, profile = false;
};

/// Nothing if the call is wrong, which it has then explained.
std::optional<Options> parseOptions(int argc, char **argv);

} // namespace dv::tool

#endif // DV_TOOLS_DV_OPTIONS_H
