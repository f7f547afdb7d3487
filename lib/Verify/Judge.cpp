// A repair accounts for a difference only if two things hold. The fault that it
// mends must reach that output, and the second answer must be the repaired
// model's. So a repair cannot excuse any other error in the same output.

#include "Judge.h"

#include "dv/Runtime/Compare.h"
#include "dv/TensorFlow/Report/Survey.h"

using namespace mlir;
using namespace dv;
using namespace dv::verifier;
using Verdict = Comparison::Verdict;

Repairs::Repairs(ModuleOp module, const Job &job) {
  if (!module)
    return;
  hazards = findSavedHazards(module);
  auto addCause = [&](const std::string &cause, StringRef subject) {
    causes.emplace_back(cause, Influence(module, [&](Operation *op) {
                          StringAttr name = getResourceName(op);
                          return (name ? name.strref() : getKind(op)) ==
                                 subject;
                        }));
  };
  for (const Hazard &hazard : hazards)
    if (hazard.kind == "replicas" || hazard.kind == "collective")
      addCause(hazard.consequence, hazard.subject);
  for (const auto &[name, value] : job.bindings)
    if (module.lookupSymbol<VariableOp>(name))
      addCause("--bind fixes the variable '" + name + "'", name);
}

std::string Repairs::explainFailure() const {
  for (StringRef kind :
       {"collective", "hardware", "retired", "device", "table"})
    for (const Hazard &hazard : hazards)
      if (hazard.isError && hazard.kind == kind)
        return hazard.where + ": " + hazard.consequence;
  return "";
}

std::string Repairs::explainValue(StringRef entry, StringRef output) const {
  for (const auto &[cause, influence] : causes)
    if (influence.reaches(entry, output))
      return cause;
  return "";
}

bool Repairs::mayHang() const {
  return std::ranges::count(hazards, "collective", &Hazard::kind) > 0;
}

namespace {

class Judge {
public:
  explicit Judge(const Evidence &evidence) : evidence(evidence) {}

  std::vector<Comparison::Output> run() {
    for (size_t number = 0; number < evidence.calls.size(); ++number)
      judgeCall(number);
    auto all = llvm::make_second_range(outputs);
    return {all.begin(), all.end()};
  }

private:
  static rt::Difference compare(const Tensors &wanted, const Tensors &given,
                                const std::string &name,
                                std::optional<double> tolerance) {
    if (!wanted.contains(name) || !given.contains(name))
      return {INFINITY, wanted.contains(name) ? "the second has no such output"
                                              : "the first has no such output"};
    return rt::compare(wanted.at(name), given.at(name), tolerance);
  }

  /// Whether the second answer is the repaired model's: in one output, or with
  /// no name, in all.
  bool isRepaired(size_t number, const std::string &name) const {
    const Replay *repaired = evidence.getRepaired();
    if (!repaired)
      return false;
    const Answer &wanted = repaired->answers[number],
                 &given = evidence.second.answers[number];
    return wanted.error.empty() &&
           llvm::all_of(llvm::make_first_range(wanted.outputs),
                        [&](const auto &own) {
                          return (!name.empty() && own != name) ||
                                 compare(wanted.outputs, given.outputs, own,
                                         evidence.tolerance)
                                     .mismatch.empty();
                        });
  }

  /// `cause` is the repair that could account for a difference, if any.
  void record(size_t number, const std::string &name,
              const rt::Difference &difference, const std::string &cause) {
    const std::string &entry = evidence.calls[number].entry;
    Comparison::Output &output =
        outputs.try_emplace({entry, name}, entry, name).first->second;
    output.largestError = std::max(output.largestError, difference.largest);
    if (difference.mismatch.empty())
      return;
    Verdict verdict = !cause.empty() && isRepaired(number, name)
                          ? Verdict::Repaired
                          : Verdict::Different;
    if (verdict <= output.verdict)
      return;
    output.verdict = verdict;
    output.example =
        rt::join("in request ", number + 1, ", ", difference.mismatch);
    output.cause = verdict == Verdict::Repaired ? cause : "";
  }

  void judgeCall(size_t number) {
    const Answer &first = evidence.first.answers[number],
                 &second = evidence.second.answers[number];
    const Repairs *repairs = evidence.repairs;
    if (!first.error.empty() && !second.error.empty())
      return;
    if (!first.error.empty())
      return record(number, "",
                    {INFINITY, "only the first failed: " + first.error},
                    repairs ? repairs->explainFailure() : "");
    if (!second.error.empty())
      return record(number, "",
                    {INFINITY, "only the second failed: " + second.error}, "");
    Tensors all = first.outputs;
    all.insert(second.outputs.begin(), second.outputs.end());
    for (const std::string &name : llvm::make_first_range(all))
      record(number, name,
             compare(first.outputs, second.outputs, name, evidence.tolerance),
             repairs ? repairs->explainValue(evidence.calls[number].entry, name)
                     : "");
  }

  const Evidence &evidence;
  std::map<std::pair<std::string, std::string>, Comparison::Output> outputs;
};

} // namespace

std::vector<Comparison::Output> verifier::judge(const Evidence &evidence) {
  return Judge(evidence).run();
}
