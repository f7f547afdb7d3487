// The manager's thread, which follows the configuration and the version
// folders. Every member function here is called with the mutex held.

#include "Models/Manager.h"

#include "Text.h"

#include <algorithm>

using namespace dv;
using namespace dv::server;

/// Does slow work while requests go on finding their versions.
template <typename Work>
static Status attemptUnlocked(std::mutex &mutex, const Work &work) {
  mutex.unlock();
  Status status = attempt(work);
  mutex.lock();
  return status;
}

/// A poll would otherwise repeat its complaint every second.
static void warnOnce(std::string &last, const std::string &warning) {
  if (!warning.empty() && warning != last)
    log("warning: ", warning);
  last = warning;
}

namespace {

/// Comes due every so many seconds, or never if they are not positive.
class Period {
public:
  explicit Period(int64_t seconds) : length(seconds) {}

  bool isDue() {
    if (length.count() <= 0 || Clock::now() < last + length)
      return false;
    last = Clock::now();
    return true;
  }

private:
  std::chrono::seconds length;
  Clock::time_point last = Clock::now();
};

} // namespace

void Manager::work(const std::stop_token &stop) {
  Period configPoll(
      options.modelConfigFile.empty() ? 0 : options.configPollSeconds),
      versionPoll(options.versionPollSeconds), save(options.stateSaveSeconds);
  auto step = [&] {
    if (configPoll.isDue())
      pollConfig();
    isReconfigured = false;
    bool scansAll = versionPoll.isDue();
    for (auto &[name, model] : models) {
      // With no version yet, start-up would wait for ever on a single look.
      if (scansAll || model.isStale || model.slots.empty())
        scan(model);
      loadWanted(name, model, stop);
      unloadUnwanted(model);
      changed.notify_all();
    }
    if (save.isDue())
      saveStates();
  };
  std::unique_lock lock(mutex);
  while (!stop.stop_requested()) {
    if (Status status = attempt(step); !status.isOk())
      log("error: ", status.message);
    changed.wait_for(lock, stop, std::chrono::milliseconds(100),
                     [&] { return isReconfigured; });
  }
}

void Manager::pollConfig() {
  Status status =
      attemptUnlocked(mutex, [&] { configure(readModels(options)); });
  warnOnce(configWarning,
           status.isOk()
               ? ""
               : "the configuration stays as it was: " + status.message);
}

/// What is amiss with the versions that were found; empty if nothing is.
static std::string describeGaps(const ModelSettings &settings,
                                const std::map<int64_t, Path> &found) {
  for (int64_t number : settings.namedVersions.value_or(std::set<int64_t>()))
    if (!found.contains(number))
      return rt::join("'", settings.basePath.string(), "' has no version ",
                      number);
  if (found.empty())
    return rt::join("'", settings.basePath.string(),
                    "' has no version; a model goes in a folder named with a "
                    "number, such as 1");
  return "";
}

void Manager::scan(Model &model) {
  std::optional<ModelSettings> settings = model.settings;
  std::map<int64_t, Path> wanted;
  std::map<int64_t, std::string> stamps;
  for (const auto &[number, slot] : model.slots)
    if (slot.failures > 0)
      stamps[number] = "";
  if (settings) {
    Status status = attemptUnlocked(mutex, [&] {
      wanted = settings->chooseVersions();
      for (auto &[number, stamp] : stamps)
        if (wanted.contains(number))
          stamp = takeStamp(wanted[number]);
    });
    warnOnce(model.warning,
             status.isOk() ? describeGaps(*settings, wanted) : status.message);
    // A base path that cannot be read may come back, so nothing is unloaded.
    if (!status.isOk())
      return;
  }
  if (settings != model.settings)
    return;
  model.isStale = false;
  model.wanted = wanted;
  for (const auto &[number, path] : wanted) {
    Slot &slot = model.slots[number];
    // A version that failed may have been half copied.
    bool isMended = slot.failures > 0 && slot.stamp != stamps[number];
    if (isMended || slot.path != path) {
      slot.path = path;
      slot.failures = 0;
      slot.nextAttempt = {};
    }
    if (slot.state == State::End && slot.failures == 0)
      slot.state = State::Start;
  }
}

void Manager::loadWanted(const std::string &name, Model &model,
                         const std::stop_token &stop) {
  for (auto item = model.wanted.rbegin(); item != model.wanted.rend(); ++item) {
    const auto &[number, path] = *item;
    Slot &slot = model.slots.at(number);
    bool isAwaited = slot.state == State::Start || slot.state == State::Loading;
    // The same number under a new base path is another model.
    bool hasMoved =
        slot.state == State::Available && slot.version->getPath() != path;
    if ((isAwaited || hasMoved) && slot.failures <= options.maxLoadRetries &&
        Clock::now() >= slot.nextAttempt && !stop.stop_requested())
      loadVersion(name, number, path, slot);
  }
}

void Manager::loadVersion(const std::string &name, int64_t number,
                          const Path &path, Slot &slot) {
  if (!slot.version)
    slot.state = State::Loading;
  std::shared_ptr<Version> loaded;
  Status status = attemptUnlocked(mutex, [&] {
    slot.stamp = takeStamp(path);
    loaded = load(name, number, path);
  });
  if (status.isOk()) {
    log("version ", number, " of '", name, "' is available");
    if (slot.version)
      replaced.push_back({.state = State::Unloading, .version = slot.version});
    slot = {State::Available, {}, std::move(loaded), path};
    return;
  }
  bool triesAgain = ++slot.failures <= options.maxLoadRetries;
  log("error: cannot load version ", number, " of '", name,
      "': ", status.message, triesAgain ? "; it will be tried again" : "");
  slot.nextAttempt =
      Clock::now() + std::chrono::microseconds(options.loadRetryMicros);
  if (slot.version)
    return;
  slot.status = status;
  if (!triesAgain)
    slot.state = State::End;
}

void Manager::unloadUnwanted(Model &model) {
  // The highest old version stays until one that is wanted can take over.
  bool keepsOne = !model.wanted.empty() &&
                  std::ranges::none_of(model.wanted, [&](const auto &item) {
                    return model.slots.at(item.first).state == State::Available;
                  });
  for (auto item = model.slots.rbegin(); item != model.slots.rend(); ++item) {
    auto &[number, slot] = *item;
    bool isWanted = model.wanted.contains(number);
    if (!isWanted && !slot.version) {
      slot.state = State::End;
      slot.failures = 0;
      slot.nextAttempt = {};
    }
    if (!isWanted && slot.state == State::Available &&
        !std::exchange(keepsOne, false))
      slot.state = State::Unloading;
    destroyIfUnused(slot);
    if (isWanted && slot.state == State::End && slot.failures == 0)
      slot.state = State::Start;
  }
  for (Slot &slot : replaced)
    destroyIfUnused(slot);
  replaced.remove_if([](const Slot &slot) { return !slot.version; });
}

static bool saveUnlocked(std::mutex &mutex, Version &version) {
  Status status = attemptUnlocked(mutex, [&] { version.saveState(); });
  if (!status.isOk())
    log("error: cannot save the state of '", version.getModel(),
        "': ", status.message);
  return status.isOk();
}

void Manager::destroyIfUnused(Slot &slot) {
  // No request can find it any more, so a count of 1 is final.
  if (slot.state != State::Unloading || slot.version.use_count() > 1)
    return;
  std::shared_ptr<Version> version = std::move(slot.version);
  saveUnlocked(mutex, *version);
  log("version ", version->getNumber(), " of '", version->getModel(),
      "' is unloaded");
  attemptUnlocked(mutex, [&] { version.reset(); });
  slot = {.state = State::End, .path = slot.path};
}

bool Manager::saveStates() {
  bool savedAll = true;
  for (const auto &[name, model] : models)
    for (const auto &[number, slot] : model.slots)
      if (slot.version)
        savedAll &= saveUnlocked(mutex, *slot.version);
  return savedAll;
}
