// The flags that describe a Job. The `dv` command and the C API both take them.

#ifndef DV_PIPELINES_FLAGS_H
#define DV_PIPELINES_FLAGS_H

#include "dv/Pipelines/Job.h"

namespace dv {

struct Flag {
  /// The step that a flag steers, which decides the commands that have it.
  enum class Step : uint8_t { Read, Clean, Convert, Compile, WriteCompiled };

  llvm::StringRef name;
  /// Empty for a switch.
  llvm::StringRef valueName;
  llvm::StringRef help;
  Step step;
  /// Returns false if the value is not of the form that `valueName` shows.
  bool (*apply)(Job &job, llvm::StringRef value);
  /// The only target with which it makes sense, if there is one.
  llvm::StringRef target = "";
};

llvm::ArrayRef<Flag> getFlags();

/// The job that words such as "--entry=serve" describe. Throws rt::Error at one
/// that is wrong, or that does not go with another.
Job parseFlags(llvm::ArrayRef<std::string> words);

} // namespace dv

#endif // DV_PIPELINES_FLAGS_H
