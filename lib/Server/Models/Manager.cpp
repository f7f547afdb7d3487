// The manager as its callers see it. Polling.cpp has its own thread.

#include "Models/Manager.h"

#include <algorithm>

using namespace dv;
using namespace dv::server;

Manager::Manager(const Options &options, Loader load)
    : options(options), load(std::move(load)),
      thread([this](const std::stop_token &stop) { work(stop); }) {}

/// A label that moved to a version before it loaded would fail its requests.
void Manager::checkLabels(const ModelSettings &settings) const {
  static const Model kUnknown;
  auto found = models.find(settings.name);
  const Model &model = found == models.end() ? kUnknown : found->second;
  for (const auto &[label, number] : settings.labels) {
    auto slot = model.slots.find(number);
    if (slot != model.slots.end() && slot->second.state == State::Available)
      continue;
    bool isNew = !model.settings || !model.settings->labels.contains(label);
    if (isNew ? options.allowsLabelsForUnavailable
              : model.settings->labels.at(label) == number)
      continue;
    refuse(Code::FailedPrecondition, "the label '", label, "' of '",
           settings.name, "' names version ", number,
           ", which is not available",
           isNew ? "; see --allow_version_labels_for_unavailable_models" : "");
  }
}

std::vector<std::string>
Manager::configure(std::vector<ModelSettings> settings) {
  std::lock_guard lock(mutex);
  std::vector<std::string> added;
  for (const ModelSettings &model : settings) {
    checkLabels(model);
    if (!models.contains(model.name) || !models[model.name].settings)
      added.push_back(model.name);
  }
  for (const ModelSettings &model : settings)
    models.try_emplace(model.name);
  for (auto &[name, model] : models) {
    auto found = std::ranges::find(settings, name, &ModelSettings::name);
    std::optional<ModelSettings> given;
    if (found != settings.end())
      given = *found;
    model.isStale |= model.settings != given;
    model.settings = std::move(given);
  }
  isReconfigured = true;
  changed.notify_all();
  return added;
}

void Manager::waitUntilLoaded(const std::vector<std::string> &names,
                              const rt::CallOptions &limits) {
  auto isLoaded = [&](const std::string &name) {
    const Model &model = models.at(name);
    if (!model.settings)
      return true;
    if (model.isStale || model.wanted.empty())
      return false;
    bool hasAll = true;
    for (const auto &[number, path] : model.wanted) {
      const Slot &slot = model.slots.at(number);
      if (slot.state == State::End)
        refuse(slot.status.code, "cannot load version ", number, " of '", name,
               "': ", slot.status.message);
      hasAll &= slot.state == State::Available;
    }
    return hasAll;
  };
  std::unique_lock lock(mutex);
  // Each is looked at, so that one model's failure does not wait for another.
  while (std::ranges::count_if(names, isLoaded) < std::ssize(names)) {
    checkStillWanted(limits);
    changed.wait_for(lock, std::chrono::milliseconds(100));
  }
}

[[noreturn]] static void refuseMissing(const std::string &name,
                                       std::optional<int64_t> number) {
  // Clients match on Serving's wording.
  refuse(Code::NotFound, "Servable not found for request: ",
         number ? rt::join("Specific(", name, ", ", *number, ")")
                : rt::join("Latest(", name, ")"));
}

std::shared_ptr<Version> Manager::find(const ModelSpec &spec) const {
  if (spec.name.empty())
    rt::fail("the request names no model");
  std::lock_guard lock(mutex);
  auto found = models.find(spec.name);
  const Model *model = found == models.end() ? nullptr : &found->second;
  std::optional<int64_t> number = spec.version;
  if (spec.label) {
    if (!model || !model->settings ||
        !model->settings->labels.contains(*spec.label))
      rt::fail("the model '", spec.name, "' has no label '", *spec.label, "'");
    number = model->settings->labels.at(*spec.label);
  }
  if (!model)
    refuseMissing(spec.name, number);
  for (auto slot = model->slots.rbegin(); slot != model->slots.rend(); ++slot)
    if (slot->second.state == State::Available &&
        (!number || slot->first == *number))
      return slot->second.version;
  refuseMissing(spec.name, number);
}

std::vector<VersionStatus> Manager::getStatus(const ModelSpec &spec) const {
  if (spec.name.empty())
    rt::fail("the request names no model");
  std::vector<VersionStatus> statuses;
  std::lock_guard lock(mutex);
  if (auto model = models.find(spec.name); model != models.end())
    for (const auto &[number, slot] : model->second.slots)
      if (!spec.version || number == *spec.version)
        statuses.push_back({number, slot.state, slot.status});
  if (statuses.empty() && spec.version)
    refuse(Code::NotFound, "Could not find version ", *spec.version,
           " of model ", spec.name);
  if (statuses.empty())
    refuse(Code::NotFound, "Could not find any versions of model ", spec.name);
  std::ranges::reverse(statuses);
  return statuses;
}

bool Manager::knows(const std::string &name) const {
  std::lock_guard lock(mutex);
  return models.contains(name);
}

bool Manager::hasAvailableVersion() const {
  std::lock_guard lock(mutex);
  for (const auto &[name, model] : models)
    for (const auto &[number, slot] : model.slots)
      if (slot.state == State::Available)
        return true;
  return false;
}

void Manager::stopPolling() {
  thread.request_stop();
  if (thread.joinable())
    thread.join();
}

void Manager::saveForExit() {
  std::lock_guard lock(mutex);
  if (!saveStates())
    rt::fail("the state of a model was not saved");
}
