// A file's bytes, mapped, which stay as they are if the file is overwritten.
//
// A plain mapping would show the new bytes, and kill the process after a
// truncation. So the file is held under a read lease: the system stops whoever
// opens it for writing, and signals a watcher thread. That thread moves a copy
// of the pages over the mapping, and then lets the writer go on.

#ifndef DV_LIB_RUNTIME_FILES_MAPPEDFILE_H
#define DV_LIB_RUNTIME_FILES_MAPPEDFILE_H

#include <atomic>
#include <future>
#include <string>
#include <thread>
#include <unistd.h>

namespace dv::rt {

class MappedFile {
public:
  /// Where no lease can be had, such as on another user's file, it reads a
  /// copy.
  explicit MappedFile(const std::string &path);
  MappedFile(const MappedFile &) = delete;
  MappedFile &operator=(const MappedFile &) = delete;
  ~MappedFile() { close(); }

  std::string_view getBytes() const {
    return {static_cast<const char *>(data), size};
  }

private:
  class Registry;

  bool takeLease();
  void watch(std::promise<bool> isLeased);
  void map();
  void readCopy();
  /// Swaps the mapping for a copy and ends the lease, unless memory is short.
  /// The caller holds the registry's mutex.
  bool detach();
  void close();

  int file = -1;
  void *data = nullptr;
  size_t size = 0;
  /// `data` follows the file. Under the registry's mutex.
  bool isAttached = false;
  const pid_t process = getpid();
  std::unique_ptr<std::thread> watcher;
  std::atomic<bool> isClosing = false;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_FILES_MAPPEDFILE_H
