// Runs a compiled test model, and holds its answers against the recorded ones.

#include "Answers.h"

#include "Serving/Json.h"
#include "dv/Runtime/Serving.h"

#include <algorithm>
#include <cmath>
#include <fstream>

using namespace dv::rt;

namespace {

struct Tolerance {
  double relative, absolute;

  bool admits(const Json &got, const Json &want) const {
    if (got.kind != want.kind || got.items.size() != want.items.size())
      return false;
    for (size_t i = 0; want.kind == Json::Kind::Object && i < want.items.size();
         i += 2)
      if (const Json *member = got.find(want.items[i].text);
          !member || (want.items[i].text != "error" &&
                      !admits(*member, want.items[i + 1])))
        return false;
    if (want.kind == Json::Kind::Object)
      return true;
    if (want.kind == Json::Kind::Array)
      return std::ranges::equal(
          got.items, want.items,
          [&](const Json &a, const Json &b) { return admits(a, b); });
    if (got.text == want.text)
      return true;
    // Integers are exact.
    if (want.kind != Json::Kind::Number ||
        want.text.find_first_of(".e") == std::string::npos)
      return false;
    double expected = std::strtod(want.text.c_str(), nullptr);
    return std::abs(std::strtod(got.text.c_str(), nullptr) - expected) <=
           absolute + relative * std::abs(expected);
  }
};

} // namespace

static Tolerance readTolerance(const std::filesystem::path &path) {
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  Json settings = Json::parse(text.str());
  const Json *relative = settings.find("rtol"),
             *absolute = settings.find("atol");
  if (!relative || !absolute)
    fail(path, " has no tolerances");
  return {std::stod(relative->text), std::stod(absolute->text)};
}

std::string checkCase(const std::filesystem::path &folder) {
  constexpr size_t kShown = 150;
  Tolerance tolerance = readTolerance(folder / "case.json");
  Instance instance(readProgram(folder / "model.dvm"));
  std::ifstream requests(folder / "requests.jsonl"),
      expected(folder / "expected.jsonl");
  int count = 0;
  std::string problems;
  for (std::string request, want;
       std::getline(requests, request) && std::getline(expected, want);) {
    ++count;
    if (std::string got = answer(instance, request);
        !tolerance.admits(Json::parse(got), Json::parse(want)))
      problems +=
          join(problems.empty() ? "" : "\n  ", "request ", count, " gave ",
               got.substr(0, kShown), " and not ", want.substr(0, kShown));
  }
  return count > 0 ? problems : "it has no requests";
}
