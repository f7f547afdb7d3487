// Keeps the versions that the configuration asks for loaded, and finds the one
// for a request.
//
// One thread polls, loads and unloads. A request holds its version, and a
// version is destroyed only when none does, so a swap loses no request.

#ifndef DV_LIB_SERVER_MODELS_MANAGER_H
#define DV_LIB_SERVER_MODELS_MANAGER_H

#include "Models/Version.h"

namespace dv::server {

/// With no version and no label, it means the highest version available.
struct ModelSpec {
  std::string name;
  std::optional<int64_t> version;
  std::optional<std::string> label;
};

struct VersionStatus {
  /// The numbers are on the wire.
  enum class State : uint8_t {
    Start = 10,
    Loading = 20,
    Available = 30,
    Unloading = 40,
    End = 50
  };

  int64_t version = 0;
  State state = State::Start;
  Status status;
};

class Manager {
public:
  /// Gives a version that is ready for requests, or throws.
  using Loader = std::function<std::shared_ptr<Version>(
      const std::string &model, int64_t number, const Path &path)>;

  Manager(const Options &options, Loader load);

  /// Replaces the list of models, or fails and changes nothing. Gives the names
  /// that are new.
  std::vector<std::string> configure(std::vector<ModelSettings> settings);
  /// Returns once each has the versions that it asks for. Fails if one of them
  /// does not load, or as `limits` say.
  void waitUntilLoaded(const std::vector<std::string> &names,
                       const rt::CallOptions &limits);

  std::shared_ptr<Version> find(const ModelSpec &spec) const;
  /// Every version that the model has had, or only that of `spec`. The highest
  /// comes first.
  std::vector<VersionStatus> getStatus(const ModelSpec &spec) const;
  bool knows(const std::string &name) const;
  bool hasAvailableVersion() const;

  /// Returns once no load is under way.
  void stopPolling();
  /// After that, saves the state of each version. Fails if one was not saved.
  void saveForExit();

private:
  using State = VersionStatus::State;

  struct Slot {
    State state = State::Start;
    Status status;
    /// Set while the state is Available or Unloading.
    std::shared_ptr<Version> version;
    /// Of the last attempt to load.
    Path path;
    std::string stamp;
    int64_t failures = 0;
    Clock::time_point nextAttempt;
  };

  struct Model {
    /// Nothing once the configuration has dropped the model.
    std::optional<ModelSettings> settings;
    std::map<int64_t, Path> wanted;
    /// Whether `wanted` is yet to follow a change of the settings.
    bool isStale = true;
    std::map<int64_t, Slot> slots;
    /// The last trouble with the base path, which is logged once.
    std::string warning;
  };

  void checkLabels(const ModelSettings &settings) const;
  void work(const std::stop_token &stop);
  void pollConfig();
  void scan(Model &model);
  void loadWanted(const std::string &name, Model &model,
                  const std::stop_token &stop);
  void loadVersion(const std::string &name, int64_t number, const Path &path,
                   Slot &slot);
  void unloadUnwanted(Model &model);
  void destroyIfUnused(Slot &slot);
  bool saveStates();

  const Options &options;
  Loader load;
  /// The thread gives it up while it reads files. Only that thread changes a
  /// model's versions, and no model or slot is ever removed.
  mutable std::mutex mutex;
  std::condition_variable_any changed;
  std::map<std::string, Model> models;
  /// Versions whose number another has taken, until their requests end.
  std::list<Slot> replaced;
  bool isReconfigured = false;
  std::string configWarning;
  std::jthread thread;
};

} // namespace dv::server

#endif // DV_LIB_SERVER_MODELS_MANAGER_H
