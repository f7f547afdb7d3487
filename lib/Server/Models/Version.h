// One loaded version of a model: its code, its state and its signatures.

#ifndef DV_LIB_SERVER_MODELS_VERSION_H
#define DV_LIB_SERVER_MODELS_VERSION_H

#include "Models/Batcher.h"
#include "Models/Compiler.h"
#include "Models/Signatures.h"
#include "WorkQueue.h"

namespace dv::server {

/// What all versions share.
struct Backend {
  Backend(const Options &options, Metrics &metrics);

  const Options &options;
  Metrics &metrics;
  Compiler compiler;
  BatchSettings batchSettings;
  /// Null unless batching is on.
  std::unique_ptr<Batcher> batcher;
  /// Where runs wait for their ranks to be compiled, so that they hold none of
  /// the threads that other requests need.
  WorkQueue rankQueue;
};

class Version {
public:
  /// Compiles the model unless it is a .dvm file or in the cache.
  Version(Backend &backend, std::string model, int64_t number, Path path);

  const std::string &getModel() const { return model; }
  int64_t getNumber() const { return number; }
  const Path &getPath() const { return source.path; }
  const Signatures &getSignatures() const { return *signatures; }

  /// Either throws, or calls `run.done` now or later. The inputs are those of
  /// Signature::completeInputs.
  void start(const Signature &signature, Run run);

  /// These do nothing without --state-dir, or for a model that has no state.
  void restoreState();
  void saveState();

private:
  /// Code for one signature and one rank of each input, or why there is none.
  struct Variant {
    const Signature *signature = nullptr;
    rt::Shape ranks;
    std::shared_ptr<rt::Instance> instance;
    std::string problem;
  };

  void dispatch(const std::shared_ptr<rt::Instance> &code,
                const rt::Function &entry, Run run);
  void dispatch(const Variant &variant, Run run);
  std::optional<Variant> findVariant(const Variant &wanted);
  Variant compileVariant(Variant wanted);
  std::shared_ptr<rt::Instance> loadVariant(const Variant &wanted);
  Path getStateFolder() const;

  Backend &backend;
  std::string model;
  int64_t number;
  Source source;
  bool isPrecompiled = false, mayWriteState = false;
  std::vector<rt::Global> globals;
  std::shared_ptr<rt::Instance> instance;
  std::optional<Signatures> signatures;
  std::optional<BatchSettings> batchSettings;

  std::mutex variantsMutex;
  /// The most recently used come first.
  std::list<Variant> variants, failedVariants;
};

} // namespace dv::server

#endif // DV_LIB_SERVER_MODELS_VERSION_H
