// What the paths of the two REST protocols mean.

#include "Requests/Routes.h"

#include "Text.h"

#include <absl/strings/match.h>

using namespace dv;
using namespace dv::server;

namespace {

class PathReader {
public:
  explicit PathReader(std::string_view path) : rest(path) {}

  /// Takes the fixed text, in any case, if it is next.
  bool take(const char *text) {
    if (!absl::StartsWithIgnoreCase({rest.data(), rest.size()}, text))
      return false;
    rest.remove_prefix(std::string_view(text).size());
    return true;
  }

  /// Takes NAME, and a version or a label after it. Nothing if one is amiss.
  std::optional<ModelSpec> takeSpec() {
    ModelSpec spec{decodePercent(takeSegment())};
    if (take("/versions/")) {
      spec.version = parseInteger<int64_t>(takeSegment());
      if (spec.version.value_or(-1) < 0)
        return std::nullopt;
    } else if (take("/labels/")) {
      spec.label = decodePercent(takeSegment());
    }
    if (spec.name.empty() || spec.label == "")
      return std::nullopt;
    return spec;
  }

  std::string_view rest;

private:
  std::string_view takeSegment() {
    std::string_view segment = rest.substr(0, rest.find_first_of("/:"));
    rest.remove_prefix(segment.size());
    return segment;
  }
};

} // namespace

static std::optional<Route::Action> findServingAction(std::string_view method,
                                                      PathReader &path) {
  using enum Route::Action;
  if (method == "POST" && path.rest == ":predict")
    return Predict;
  if (method == "POST" && path.rest == ":classify")
    return Classify;
  if (method == "POST" && path.rest == ":regress")
    return Regress;
  if (method == "GET" && path.rest.empty())
    return Route::Action::Status;
  if (method == "GET" && path.take("/metadata") && path.rest.empty())
    return Metadata;
  return std::nullopt;
}

static std::optional<Route::Action> findInferenceAction(std::string_view method,
                                                        PathReader &path) {
  if (method == "POST" && path.rest == "/infer")
    return Route::Action::Infer;
  if (method == "GET" && path.rest == "/ready")
    return Route::Action::ModelReady;
  if (method == "GET" && path.rest.empty())
    return Route::Action::ModelMetadata;
  return std::nullopt;
}

bool server::isServingPath(std::string_view path) {
  return PathReader(path).take("/v1/");
}

Route server::findRoute(std::string_view method, std::string_view path) {
  if (method == "GET" && (path == "/v2" || path == "/v2/"))
    return {Route::Action::ServerMetadata};
  if (method == "GET" && path == "/v2/health/live")
    return {Route::Action::Live};
  if (method == "GET" && path == "/v2/health/ready")
    return {Route::Action::Ready};

  PathReader reader(path);
  bool isServings = reader.take("/v1/models/");
  std::optional<ModelSpec> spec;
  if (isServings || reader.take("/v2/models/"))
    spec = reader.takeSpec();
  std::optional<Route::Action> action;
  if (spec)
    action = isServings ? findServingAction(method, reader)
                        : findInferenceAction(method, reader);
  if (!action)
    refuse(isServingPath(path) ? Code::InvalidArgument : Code::NotFound,
           "Malformed request: ", method, " ", path);
  return {*action, std::move(*spec)};
}
