// The phases of the back end. Each ends with a check, and can start from a
// dump of the one before.

#ifndef DV_PIPELINES_PHASES_H
#define DV_PIPELINES_PHASES_H

#include "dv/Codegen/Codegen.h"
#include "dv/Dialect/Plan.h"
#include "dv/Pipelines/Pipelines.h"

namespace dv {

struct BackEnd {
  /// As `plan.target` has it.
  llvm::StringRef getName() const;

  Target target = Target::Cpu;
  CpuTarget processor;
  /// As in CompileOptions.
  bool usesCublas = true, allowsTf32 = false;
  Precision precision = Precision::Float32;
  std::string tile;
  unsigned splits = 0;
  bool quantizes = false;
};

/// The passes that take a module from the phase before to `phase`.
void buildPhase(mlir::OpPassManager &passes, plan::Phase phase,
                const BackEnd &backEnd);

/// Makes each phase known by name, and the pipelines that follow them.
void registerPhases();

} // namespace dv

#endif // DV_PIPELINES_PHASES_H
