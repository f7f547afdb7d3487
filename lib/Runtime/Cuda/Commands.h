// Work for a stream, written down as words before the driver is told of it.
//
// The words hold everything that the driver would be given, so two lists with
// equal words do the same work, and one CUDA graph can stand for both.

#ifndef DV_LIB_RUNTIME_CUDA_COMMANDS_H
#define DV_LIB_RUNTIME_CUDA_COMMANDS_H

#include "Cuda/Gpu.h"

#include <cstring>

namespace dv::rt::cuda {

/// A command is a struct with no padding, and with the members that `Launch`
/// has below.
class CommandList {
public:
  /// `arguments` are stored after the command, and passed to its `issue`.
  template <typename Command>
  void add(const Command &command, std::span<const uint64_t> arguments = {});

  /// Gives the driver the commands from the word `position` on. If one fails,
  /// `position` is left at it.
  Result issue(const Driver &driver, Stream stream, size_t &position);
  /// Throws the error for the command at `position`.
  void report(Gpu &gpu, Result result, size_t position) const {
    std::bit_cast<const Kind *>(words[position])->report(gpu, result);
  }

  const std::vector<uint64_t> &getWords() const { return words; }
  /// Leaves out the hints, so that the simulator's lists end where a GPU's do.
  size_t countWork() const { return workCount; }
  void clear() {
    words.clear();
    workCount = 0;
  }

private:
  struct Kind {
    Result (*issue)(const Driver &, Stream, std::span<uint64_t> body);
    void (*report)(Gpu &, Result);
  };

  /// Each command starts with the address of its Kind, and its body's length.
  static constexpr size_t kHeaderWords = 2;

  std::vector<uint64_t> words;
  size_t workCount = 0;
};

struct Launch {
  Result issue(const Driver &driver, Stream stream,
               std::span<uint64_t> arguments) const;
  static void report(Gpu &gpu, Result result) {
    gpu.check(result, "launching a kernel");
  }

  Function function;
  uint64_t blocks;
  uint32_t threads, sharedBytes;
};

/// The host's side of it must be pinned.
struct Copy {
  // NOLINTNEXTLINE(performance-enum-size): a command has no padding.
  enum class Direction : uint64_t { ToDevice, ToHost, OnDevice };

  Result issue(const Driver &driver, Stream stream,
               std::span<uint64_t> arguments = {}) const;
  static void report(Gpu &gpu, Result result) {
    gpu.check(result, "copying a tensor");
  }

  Direction direction;
  void *to;
  const void *from;
  size_t bytes;
};

/// For a driver that has `reuse`.
struct ReuseHint {
  Result issue(const Driver &driver, Stream stream,
               std::span<uint64_t> arguments = {}) const;
  static void report(Gpu &gpu, Result result) {
    gpu.check(result, "reusing memory");
  }

  void *block;
  size_t bytes;
};

template <typename Command>
void CommandList::add(const Command &command,
                      std::span<const uint64_t> arguments) {
  static_assert(std::has_unique_object_representations_v<Command> &&
                sizeof(Command) % sizeof(uint64_t) == 0);
  constexpr size_t kOwnWords = sizeof(Command) / sizeof(uint64_t);
  static constexpr Kind kKind = {
      [](const Driver &driver, Stream stream, std::span<uint64_t> body) {
        Command stored;
        std::memcpy(&stored, body.data(), sizeof stored);
        return stored.issue(driver, stream, body.subspan(kOwnWords));
      },
      Command::report};

  size_t start = words.size(), length = kOwnWords + arguments.size();
  words.resize(start + kHeaderWords + length);
  words[start] = std::bit_cast<uint64_t>(&kKind);
  words[start + 1] = length;
  uint64_t *body = &words[start + kHeaderWords];
  std::memcpy(body, &command, sizeof command);
  std::copy(arguments.begin(), arguments.end(), body + kOwnWords);
  if (!std::is_same_v<Command, ReuseHint>)
    ++workCount;
}

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_COMMANDS_H
