// The flags that describe a Job.

#include "dv/Pipelines/Flags.h"

#include "dv/Codegen/Codegen.h"
#include "dv/Dialect/Plan.h"
#include "dv/Dialect/Schedules.h"
#include "dv/Pipelines/Compile.h"

#include "llvm/ADT/StringExtras.h"

using namespace dv;
using llvm::StringRef;

static bool set(bool &option, bool value) {
  option = value;
  return true;
}

static bool addItems(std::vector<std::string> &list, StringRef items) {
  for (StringRef item : llvm::split(items, ','))
    list.emplace_back(item);
  return true;
}

static bool addAssignment(Job::Assignments &list, StringRef text) {
  list.emplace_back(text.split('='));
  return text.contains('=');
}

StringRef dv::getName(Target target) {
  switch (target) {
  case Target::Cpu: return "cpu";
  case Target::Cuda: return "cuda";
  case Target::CudaSim: return "cuda-sim";
  case Target::Reference: return "reference";
  case Target::StableHlo: return "stablehlo";
  }
  llvm_unreachable("unknown target");
}

static std::optional<Target> findTarget(StringRef name) {
  for (Target target : {Target::Cpu, Target::Cuda, Target::CudaSim,
                        Target::Reference, Target::StableHlo})
    if (getName(target) == name)
      return target;
  return std::nullopt;
}

static bool isCudaStage(StringRef stage) {
  return llvm::is_contained({"gpu", "nvvm", "llvm", "ptx"}, stage);
}

llvm::ArrayRef<Flag> dv::getFlags() {
  using enum Flag::Step;
  static const Flag flags[] = {
      {"entry", "NAME",
       "Keep this signature or saved function (repeatable; default: all)", Read,
       [](Job &job, StringRef name) {
         job.import.entries.push_back(job.pipeline.entries.emplace_back(name));
         return true;
       }},
      {"tags", "A,B", "The meta graph's tags (default: serve)", Read,
       [](Job &job, StringRef x) { return addItems(job.import.tags, x); }},
      {"outputs", "A,B", "Read a bare GraphDef with these outputs", Read,
       [](Job &job, StringRef x) { return addItems(job.import.outputs, x); }},
      {"inputs", "A,B", "Feed these tensors of the GraphDef", Read,
       [](Job &job, StringRef x) { return addItems(job.import.inputs, x); }},
      {"no-jit-compile", "", "Read functions as if they had no jit_compile",
       Read,
       [](Job &job, StringRef) {
         return set(job.import.keepsJitCompile, false);
       }},
      {"bind", "NAME=VALUE", "Fix an input or a variable (repeatable)", Read,
       [](Job &job, StringRef x) { return addAssignment(job.bindings, x); }},
      {"input-shape", "NAME=1,?,3", "Narrow an input (repeatable)", Read,
       [](Job &job, StringRef x) { return addAssignment(job.inputShapes, x); }},

      {"drop-unread-state", "", "Remove writes that no kept output can observe",
       Clean,
       [](Job &job, StringRef) {
         return set(job.pipeline.dropUnreadState, true);
       }},
      {"no-freeze", "", "Keep unwritten variables as variables", Clean,
       [](Job &job, StringRef) { return set(job.pipeline.freeze, false); }},
      {"replicas", "N", "Run as this many replicas, from 1 (default) to 16384",
       Clean,
       [](Job &job, StringRef x) {
         unsigned &count = job.pipeline.replicas;
         return llvm::to_integer(x, count, 10) && count > 0 &&
                count <= kMaxReplicas;
       }},

      {"force", "", "Replace an existing SavedModel or GraphDef", Convert,
       [](Job &job, StringRef) { return set(job.force, true); }},
      {"inline-weights", "", "Put the weights in the graph, however large",
       Convert,
       [](Job &job, StringRef) { return set(job.inlinesWeights, true); }},
      {"xla", "", "Give the numeric parts to XLA", Convert,
       [](Job &job, StringRef) { return set(job.xla, true); }},

      {"target", "NAME",
       "Compile for cpu (default), cuda, cuda-sim, reference or stablehlo",
       Compile,
       [](Job &job, StringRef name) {
         job.hasTarget = true;
         job.compile.target = findTarget(name).value_or(Target::Cpu);
         return findTarget(name).has_value();
       }},
      {"cpu", "A,B",
       "Hold code for each of native (default), sse2, avx2, avx2-vnni, avx512, "
       "avx512-vnni, neon and neon-dotprod",
       Compile,
       [](Job &job, StringRef name) {
         job.compile.processor = name;
         return !CpuTarget::findAll(name).empty();
       },
       "cpu"},
      {"quantize", "TYPE", "Store the weights as int8", Compile,
       [](Job &job, StringRef type) {
         job.compile.quantizes = true;
         return type == "int8";
       },
       "cpu"},
      {"calibrate", "FILE",
       "Quantise activations too, to the ranges that these requests give",
       Compile,
       [](Job &job, StringRef path) {
         job.compile.calibration = path;
         return true;
       },
       "cpu"},
      {"arch", "A,B", "The GPUs to assemble for (default: sm_80,sm_90)",
       Compile,
       [](Job &job, StringRef x) {
         return addItems(job.compile.architectures, x);
       },
       "cuda"},
      {"tf32", "", "Let tensor cores round the operands of float32 matmuls",
       Compile,
       [](Job &job, StringRef) { return set(job.compile.allowsTf32, true); },
       "cuda"},
      {"precision", "TYPE",
       "Multiply a float32 model in float32 (default), float16 or bfloat16",
       Compile,
       [](Job &job, StringRef name) {
         auto precision = llvm::StringSwitch<std::optional<Precision>>(name)
                              .Case("float32", Precision::Float32)
                              .Case("float16", Precision::Float16)
                              .Case("bfloat16", Precision::BFloat16)
                              .Default(std::nullopt);
         job.compile.precision = precision.value_or(Precision::Float32);
         return precision.has_value();
       },
       "cuda"},
      {"tile", "MxN",
       "Give every matmul on tensor cores the tile 32x32, 64x64 or 128x64",
       Compile,
       [](Job &job, StringRef name) {
         job.compile.tile = name;
         return plan::findMmaTile(name).has_value();
       },
       "cuda"},
      {"splits", "N", "Split K in every such matmul into 1 to 64 parts",
       Compile,
       [](Job &job, StringRef text) {
         unsigned &count = job.compile.splits;
         return llvm::to_integer(text, count, 10) && count >= 1 &&
                count <= plan::kMaxSplits;
       },
       "cuda"},
      {"no-cublas", "", "Use generated kernels for all matmuls", Compile,
       [](Job &job, StringRef) { return set(job.compile.usesCublas, false); },
       "cuda"},

      {"external-weights", "",
       "Make StableHLO's weights arguments, kept in a .safetensors file",
       WriteCompiled,
       [](Job &job, StringRef) {
         return set(job.compile.externalWeights, true);
       },
       "stablehlo"},
      {"portable", "",
       "Write StableHLO as a portable artifact, of version 0.14.0",
       WriteCompiled,
       [](Job &job, StringRef) { return set(job.compile.isPortable, true); },
       "stablehlo"},
      {"status", "", "Give StableHLO a result that tells of a failed check",
       WriteCompiled,
       [](Job &job, StringRef) { return set(job.compile.returnsStatus, true); },
       "stablehlo"},
      {"emit", "STAGE",
       "Write a stage: graph, lowered, core, scheduled, plan, gpu, nvvm, llvm "
       "or ptx",
       WriteCompiled,
       [](Job &job, StringRef stage) {
         job.emit = stage;
         return isCudaStage(stage) || plan::findPhase(stage);
       }},
      {"dump", "DIR", "Also write every stage into a folder", WriteCompiled,
       [](Job &job, StringRef folder) {
         job.dump = folder;
         return true;
       }}};
  return flags;
}

static const Flag &applyFlag(Job &job, StringRef word) {
  auto [name, value] = word.split('=');
  const Flag *flag = llvm::find_if(getFlags(), [&](const Flag &known) {
    return name == "--" + known.name.str();
  });
  if (flag == getFlags().end())
    rt::fail("'", word.str(), "' is not a flag for converting or compiling");
  if (flag->valueName.empty() && word != name)
    rt::fail(name.str(), " takes no value");
  if (flag->valueName.empty() != value.empty() || !flag->apply(job, value))
    rt::fail("'", word.str(), "' does not fit ", name.str(), "=",
             flag->valueName.str(), ". ", flag->help.str());
  return *flag;
}

Job dv::parseFlags(llvm::ArrayRef<std::string> words) {
  Job job;
  CompileOptions &compile = job.compile;
  std::vector<std::string> usualChips =
      std::exchange(compile.architectures, {});
  llvm::SmallVector<Flag> given;
  for (StringRef word : words)
    given.push_back(applyFlag(job, word));
  if (compile.architectures.empty())
    compile.architectures = usualChips;
  // A stage that only CUDA has implies that target.
  if (isCudaStage(job.emit) && !job.hasTarget)
    compile.target = Target::Cuda;

  Target family = isCuda(compile.target) ? Target::Cuda : compile.target;
  for (const Flag &flag : given)
    if (!flag.target.empty() && findTarget(flag.target) != family)
      rt::fail("--", flag.name.str(), " is for --target=", flag.target.str());
  if (isCudaStage(job.emit) && family != Target::Cuda)
    rt::fail("--emit=", job.emit, " is for --target=cuda");
  if (family == Target::StableHlo && !(job.emit.empty() && job.dump.empty()))
    rt::fail("--target=stablehlo has no stages for --emit or --dump");
  if (!compile.calibration.empty() && !compile.quantizes)
    rt::fail("--calibrate needs --quantize=int8");
  if (!job.import.inputs.empty() && job.import.outputs.empty())
    rt::fail("--inputs is for a GraphDef, and needs --outputs");
  return job;
}
