// Runs the same requests through two models, or one model in two ways, and
// compares the answers: the work of `dv verify`.

#ifndef DV_VERIFY_VERIFY_H
#define DV_VERIFY_VERIFY_H

#include "dv/Pipelines/Job.h"
#include "dv/Runtime/Instance.h"

namespace dv {

struct VerifyOptions {
  /// The model to hold against the job's. Without one, that is run in two ways.
  std::string other;
  /// JSON Lines. Without them, the warmup requests or made-up ones are used.
  std::string requests;
  std::optional<double> tolerance;
  rt::Resources resources;
};

struct Comparison {
  enum class Verdict : uint8_t { Same, Repaired, Different };

  /// One output of one entry, over all the requests.
  struct Output {
    /// With no name, it stands for requests that only one side answered.
    std::string entry, name;
    Verdict verdict = Verdict::Same;
    double largestError = 0;
    /// The first request that shows the verdict, and what differs in it.
    std::string example;
    /// The repair that accounts for it, or else a likely cause.
    std::string cause;
  };

  bool has(Verdict verdict) const {
    return std::ranges::count(outputs, verdict, &Output::verdict) > 0;
  }

  /// What ran, and on what, in words.
  std::string first, second, requests;
  std::vector<std::string> notes;
  std::vector<Output> outputs;
};

/// Throws rt::Error if there is nothing that it can compare.
Comparison verifyModels(mlir::MLIRContext &context, const Job &job,
                        const VerifyOptions &options);

} // namespace dv

#endif // DV_VERIFY_VERIFY_H
