// A file's bytes, mapped, which stay as they are if the file is overwritten.

#include "Files/MappedFile.h"

#include "dv/Runtime/Error.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <set>
#include <sys/mman.h>
#include <sys/stat.h>

using namespace dv::rt;

/// It is ignored by default, so a stray one harms nobody.
static constexpr int kLeaseSignal = SIGURG;

/// The files that are mapped. A forked child would have the mappings but no
/// watchers, so all are detached before a fork. The two then share the copies.
class MappedFile::Registry {
public:
  static Registry &get() {
    // Never destroyed, since a static model may outlive it.
    static auto *registry = new Registry;
    return *registry;
  }

  std::mutex mutex;
  std::set<MappedFile *> files;

private:
  Registry() {
    auto beforeFork = [] {
      get().mutex.lock();
      for (MappedFile *file : get().files)
        file->detach();
    };
    auto afterFork = [] { get().mutex.unlock(); };
    pthread_atfork(beforeFork, afterFork, afterFork);
  }
};

static void *mapAnonymous(size_t size) {
  void *pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages == MAP_FAILED ? nullptr : pages;
}

MappedFile::MappedFile(const std::string &path)
    : file(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (file < 0)
    fail(std::strerror(errno));
  try {
    // The watcher must not answer a writer before there is a mapping to copy.
    std::unique_lock lock(Registry::get().mutex);
    bool isLeased = takeLease();
    struct stat status{};
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size == 0)
      fail("it is empty or not a regular file");
    size = status.st_size;
    if (isLeased) {
      map();
    } else {
      lock.unlock();
      readCopy();
    }
  } catch (...) {
    close();
    throw;
  }
}

bool MappedFile::takeLease() {
  // The thread inherits this mask, so it takes none of the application's
  // signals, and none can arrive before it waits.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::promise<bool> promise;
  std::future<bool> isLeased = promise.get_future();
  try {
    watcher = std::make_unique<std::thread>(&MappedFile::watch, this,
                                            std::move(promise));
  } catch (const std::exception &) {
    watcher = nullptr;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return watcher && isLeased.get();
}

void MappedFile::watch(std::promise<bool> isLeased) {
  f_owner_ex owner{F_OWNER_TID, gettid()};
  bool succeeded = fcntl(file, F_SETOWN_EX, &owner) == 0 &&
                   fcntl(file, F_SETSIG, kLeaseSignal) == 0 &&
                   fcntl(file, F_SETLEASE, F_RDLCK) == 0;
  isLeased.set_value(succeeded);
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, kLeaseSignal);
  while (succeeded && !isClosing) {
    // A lease that is being broken already reads as gone.
    if (fcntl(file, F_GETLEASE) == F_RDLCK) {
      int signal = 0;
      sigwait(&wanted, &signal);
      continue;
    }
    if (std::lock_guard lock(Registry::get().mutex); detach())
      return;
    // The writer waits for some seconds, in which memory may come free.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

void MappedFile::map() {
  void *pages = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (pages == MAP_FAILED)
    fail(std::strerror(errno));
  data = pages;
  isAttached = true;
  Registry::get().files.insert(this);
}

void MappedFile::readCopy() {
  data = mapAnonymous(size);
  if (!data)
    fail("there is no memory for its ", size, " bytes");
  for (size_t done = 0; done < size;) {
    ssize_t count = read(file, static_cast<char *>(data) + done, size - done);
    if (count == 0)
      fail("it was cut short while it was read");
    if (count < 0 && errno != EINTR)
      fail(std::strerror(errno));
    done += std::max<ssize_t>(count, 0);
  }
  mprotect(data, size, PROT_READ);
}

bool MappedFile::detach() {
  if (!isAttached)
    return true;
  void *copy = mapAnonymous(size);
  if (!copy)
    return false;
  std::memcpy(copy, data, size);
  mprotect(copy, size, PROT_READ);
  // In one step, so that a kernel which is reading sees the same bytes.
  if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, data) ==
      MAP_FAILED) {
    munmap(copy, size);
    return false;
  }
  isAttached = false;
  fcntl(file, F_SETLEASE, F_UNLCK);
  return true;
}

void MappedFile::close() {
  {
    std::lock_guard lock(Registry::get().mutex);
    Registry::get().files.erase(this);
    isAttached = false;
  }
  if (getpid() != process) {
    // A forked child has no such thread, and could not join it.
    std::ignore = watcher.release();
  } else if (watcher) {
    isClosing = true;
    pthread_kill(watcher->native_handle(), kLeaseSignal);
    watcher->join();
  }
  if (data)
    munmap(data, size);
  ::close(file);
}
