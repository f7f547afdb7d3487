// The compiler as a library: each step that the `dv` command takes.

#ifndef DV_PIPELINES_PIPELINES_H
#define DV_PIPELINES_PIPELINES_H

#include "dv/Dialect/DV.h"
#include "dv/Export/Export.h"
#include "dv/Import/Import.h"

#include "mlir/Pass/PassManager.h"

namespace dv {

/// Adds dv's dialects, and those that its passes and back ends use.
void registerDialects(mlir::DialectRegistry &registry);

/// Makes dv's passes and pipelines known by name.
void registerPasses();

/// Reads a SavedModel, an .mlir or .mlirbc file, or a StableHLO module. Null
/// after a diagnostic.
mlir::OwningOpRef<mlir::ModuleOp> loadModel(mlir::MLIRContext &context,
                                            const std::string &path,
                                            const ImportOptions &options = {});

/// Narrows an input in every entry that has it. `shape` is as in "1,?,3".
mlir::LogicalResult setInputShape(mlir::ModuleOp module, llvm::StringRef name,
                                  llvm::StringRef shape);

/// Fixes an input or a variable at `value`, which is JSON or else a bare
/// string. Entries lose the input; a variable loses its writes.
mlir::LogicalResult bindValue(mlir::ModuleOp module, llvm::StringRef name,
                              llvm::StringRef value);

struct PipelineOptions {
  std::vector<std::string> entries;
  unsigned replicas = 1;
  bool freeze = true;
  bool dropUnreadState = false;
  /// With several replicas, leaves the program of one, as StableHLO needs.
  bool keepOneReplica = false;
  /// The dialect in which sums, means and splits are written: "graph",
  /// "upstream" or "stablehlo". By default it is the one that the module uses.
  std::string arithmetic;
  /// Gives variables the components that all the entries need, and not only the
  /// chosen ones, so that entries which are compiled apart can share state.
  bool sharesState = false;
};

/// From a model as it was saved to one with no trace of distribution.
void buildPipeline(mlir::OpPassManager &passes,
                   const PipelineOptions &options = {});

/// Puts the numeric parts of a model that has been through the pipeline into
/// XlaCallModule nodes, for `exportSavedModel`.
void addXlaClustering(mlir::OpPassManager &passes);

enum class Target : uint8_t { Cpu, Cuda, CudaSim, Reference, StableHlo };

/// The type in which a GPU multiplies a float32 model's operands.
enum class Precision : uint8_t { Float32, Float16, BFloat16 };

struct CompileOptions {
  Target target = Target::Cpu;
  /// The GPUs to assemble for.
  std::vector<std::string> architectures = {"sm_80", "sm_90"};
  /// The CPUs to compile for, as `--cpu` names them.
  std::string processor = "native";
  /// Whether large products go to cuBLASLt where it is installed, and whether
  /// tensor cores may round float32 operands to 10 bits.
  bool usesCublas = true, allowsTf32 = false;
  /// For StableHLO: whether large constants become arguments, and whether a
  /// last result gives the number of the first check that failed.
  bool externalWeights = false, returnsStatus = false;
  /// For StableHLO: how many replicas the collectives are among.
  unsigned replicas = 1;
  /// Called after each stage, with its name and a function that prints its IR.
  /// The stages are graph, lowered, core, scheduled and plan, and for CUDA gpu,
  /// nvvm, llvm and ptx.
  std::function<void(llvm::StringRef stage,
                     llvm::function_ref<void(llvm::raw_ostream &)> print)>
      show = [](auto, auto) {};
  Precision precision = Precision::Float32;
  /// For tuning: the tile of every product on tensor cores, such as "64x64",
  /// and into how many parts it splits K. Each launch chooses what is left
  /// unset.
  std::string tile;
  unsigned splits = 0;
  /// For a CPU: whether weights are stored in 8 bits. With a file of requests
  /// to calibrate on, activations are rounded too, and remarks give the errors.
  bool quantizes = false;
  std::string calibration;
  /// For StableHLO: whether it is a portable artifact, and not text.
  bool isPortable = false;
};

/// Compiles a module that has been through the pipeline, which is lowered on
/// the way, and writes a .dvm file. StableHLO holds one entry, whose weights
/// and state go to a .safetensors file beside it.
mlir::LogicalResult writeCompiled(mlir::ModuleOp module,
                                  const std::string &path,
                                  const CompileOptions &options = {});

} // namespace dv

#endif // DV_PIPELINES_PIPELINES_H
