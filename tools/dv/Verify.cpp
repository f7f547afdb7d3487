// What `dv verify` prints.

#include "Report.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace dv;
using namespace dv::tool;
using Verdict = Comparison::Verdict;

static StringRef getName(Verdict verdict) {
  switch (verdict) {
  case Verdict::Same: return "same";
  case Verdict::Repaired: return "repaired";
  case Verdict::Different: return "different";
  }
  llvm_unreachable("unknown verdict");
}

static json::Value toJson(const Comparison &comparison) {
  json::Array outputs;
  for (const Comparison::Output &output : comparison.outputs)
    outputs.push_back(
        json::Object{{"entry", toUtf8(output.entry)},
                     {"name", toUtf8(output.name)},
                     {"verdict", getName(output.verdict)},
                     {"largest_error", std::isfinite(output.largestError)
                                           ? json::Value(output.largestError)
                                           : nullptr},
                     {"example", toUtf8(output.example)},
                     {"cause", toUtf8(output.cause)}});
  return json::Object{
      {"agree", !comparison.has(Verdict::Different)},
      {"first", toUtf8(comparison.first)},
      {"second", toUtf8(comparison.second)},
      {"requests", toUtf8(comparison.requests)},
      {"notes", json::Array(map_range(comparison.notes, toUtf8))},
      {"outputs", std::move(outputs)}};
}

static void printText(const Comparison &comparison, raw_ostream &out) {
  out << "first:  " << comparison.first << "\nsecond: " << comparison.second
      << "\non " << comparison.requests << '\n';
  for (const std::string &note : comparison.notes)
    out << "note: " << note << '\n';
  const std::string *entry = nullptr;
  for (const Comparison::Output &output : comparison.outputs) {
    if (!entry || *entry != output.entry)
      out << "entry " << output.entry << '\n';
    entry = &output.entry;
    out << "  " << (output.name.empty() ? "failures" : output.name) << ": "
        << getName(output.verdict);
    if (std::isfinite(output.largestError))
      out << llvm::format(", largest error %.3g", output.largestError);
    out << '\n';
    for (const std::string &detail : {output.example, output.cause})
      if (!detail.empty())
        out << "    " << detail << '\n';
  }
  if (comparison.has(Verdict::Different))
    out << "the answers differ\n";
  else if (comparison.has(Verdict::Repaired))
    out << "the answers agree, apart from what dv repairs\n";
  else
    out << "the answers agree\n";
}

bool tool::report(const Comparison &comparison, const Options &options) {
  if (options.json)
    outs() << formatv("{0:2}\n", toJson(comparison));
  else
    printText(comparison, outs());
  return !comparison.has(Verdict::Different);
}
