// Compiles models in a child process, and keeps the results by content.
//
// A crash or a lack of memory in the compiler then fails one load, and the
// server links no LLVM.

#ifndef DV_LIB_SERVER_MODELS_COMPILER_H
#define DV_LIB_SERVER_MODELS_COMPILER_H

#include "Models/Files.h"
#include "dv/Runtime/Program.h"
#include "dv/Server/Options.h"

#include <stop_token>

namespace dv::server {

/// A model's files, and their digest when its version was loaded.
struct Source {
  Path path;
  std::string digest;
};

/// An error in the model is an invalid argument, and would come again. Any
/// other code is for a failure that might not.
class Compiler {
public:
  explicit Compiler(const Options &options);

  /// The state, and the entries that have ranks and compile.
  rt::Program compile(const Source &source);
  /// One entry for any extents of these ranks. Requests choose the ranks, so
  /// the result is not kept on disk.
  rt::Program compileForRanks(const Source &source, const std::string &entry,
                              const rt::Shape &ranks);

  /// Ends the children, and fails all later work.
  void cancel() { cancellation.request_stop(); }

private:
  /// Gives what the child printed.
  std::string run(const Source &source, const std::string &flag,
                  const Path &output) const;
  std::string makeKey(const Source &source) const;
  void trimCache(const Path &kept) const;

  const Options &options;
  std::vector<std::string> flags;
  /// Empty if there is no folder to write to.
  Path cache;
  std::stop_source cancellation;
};

} // namespace dv::server

#endif // DV_LIB_SERVER_MODELS_COMPILER_H
