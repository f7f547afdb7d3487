// A model that is ready for requests, whether or not it was compiled before.

#ifndef DV_PIPELINES_RUNNER_H
#define DV_PIPELINES_RUNNER_H

#include "dv/Pipelines/Job.h"
#include "dv/Runtime/Serving.h"

namespace dv {

/// A loaded program, or a model that is compiled for each new set of ranks that
/// its requests have. Failures are thrown as rt::Error.
class Runner {
public:
  Runner(rt::Program program, rt::Resources resources);
  /// Loads, cleans and compiles the job's model. Unless the job chooses its
  /// entries, one that fails gets a warning, and only its own requests fail.
  Runner(mlir::MLIRContext &context, const Job &job, rt::Resources resources);

  std::span<const rt::Function> getEntries() const {
    return module ? entries : instances.begin()->second.getEntries();
  }
  /// The instance that answers `request`, whose entry becomes that instance's.
  rt::Instance &prepare(rt::Request &request);
  /// An instance through which to save or load the state, which all share.
  rt::Instance &getStateOwner();

private:
  using Key = std::pair<std::string, rt::Shape>;
  /// `refused` has the entries that the job leaves out.
  mlir::LogicalResult open(mlir::MLIRContext &context, const Job &job,
                           llvm::ArrayRef<rt::Function> refused);
  /// With no key, the program has the state and no entry.
  rt::Program compileFor(const std::optional<Key> &key) const;

  CompileOptions options;
  rt::Resources resources;
  /// Only if an entry has an input of unknown rank.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::vector<rt::Function> entries;
  /// By entry and the rank of each input.
  std::map<Key, rt::Instance> instances;
};

/// An entry, and the rank of each of its inputs.
struct EntryRanks {
  std::string entry;
  rt::Shape ranks;
};

/// Writes a part of the job's model for a server, which cannot compile in its
/// own process as a Runner does. With no `wanted`, the part is the state and
/// every entry that has ranks and compiles. Otherwise it is that entry alone,
/// for any extents, and may share the state of the first. Throws rt::Error.
void writePart(mlir::MLIRContext &context, Job job,
               const std::optional<EntryRanks> &wanted);

/// The entries with their inputs alone, of which those with no rank have no
/// shape. Throws rt::Error if no request could hold an input's type.
std::vector<rt::Function> describeEntries(mlir::ModuleOp module);

/// Why the job's target cannot compile these entries of an imported module;
/// empty if it can. With no keys it tries them all together.
std::string findCompileProblem(mlir::ModuleOp module, const Job &job,
                               llvm::ArrayRef<std::string> keys);

} // namespace dv

#endif // DV_PIPELINES_RUNNER_H
