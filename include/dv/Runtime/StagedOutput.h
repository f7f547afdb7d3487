// Output that appears whole or not at all.

#ifndef DV_RUNTIME_STAGEDOUTPUT_H
#define DV_RUNTIME_STAGEDOUTPUT_H

#include <string>

namespace dv::rt {

/// The path with links followed and no trailing slash.
std::string resolvePath(const std::string &path);

/// Whether something other than an empty folder is at `path`.
bool isOccupied(const std::string &path);

/// A free path in a hidden folder beside the target. Whatever is not published
/// goes with the folder. Its name is fixed, so writers of one target take turns
/// and each clears what a killed one has left. Failures are thrown as Error.
class StagedOutput {
public:
  explicit StagedOutput(const std::string &path);
  StagedOutput(const StagedOutput &) = delete;
  StagedOutput &operator=(const StagedOutput &) = delete;
  ~StagedOutput() { cleanUp(); }

  /// Where to write.
  const std::string &getPath() const { return staged; }
  /// Makes that path a folder.
  void createFolder() const;

  void publishFile() const;
  /// Replaces a target that was occupied when staging began, so the caller must
  /// have checked it since. Any other must still be free.
  void publishFolder() const;

private:
  [[noreturn]] void failBecause(const std::string &cause) const;
  void cleanUp() const;

  std::string shownPath, target, hiddenFolder, staged;
  int lock = -1;
  bool wasOccupied = false;
};

} // namespace dv::rt

#endif // DV_RUNTIME_STAGEDOUTPUT_H
