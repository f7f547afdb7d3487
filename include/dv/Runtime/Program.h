// A compiled model, and the .dvm file that stores it.

#ifndef DV_RUNTIME_PROGRAM_H
#define DV_RUNTIME_PROGRAM_H

#include "dv/Runtime/Builtin.h"

#include <functional>

namespace dv::rt {

/// The version of the .dvm files that this build writes.
constexpr uint32_t kFormatVersion = 2;

enum class Target : uint8_t { Reference, Cpu, Cuda, CudaSim };

/// The numbers are stored in files: add cases at the end.
enum class Opcode : uint8_t {
  Constant, ///< The tensor `Program::constants[immediate]`.
  Integer,  ///< The index `immediate`.
  Extent,   ///< The ExtentFn `immediate` of two indices.
  Dim,      ///< A tensor's extent along the axis `immediate`.
  Extract,  ///< A tensor's element number `immediate`, as an index.
  Require,  ///< Fails with `text` if the first index is 0; others fill its {}.
  Move,     ///< The operands themselves.
  Load,     ///< The value of `Program::globals[immediate]`, on the host.
  Store,    ///< Sets that value.
  Call,     ///< The builtin named `text`.
  Launch,   ///< `Program::kernels[immediate]`, made of the nodes in `text`.
  Upload,   ///< A copy on the device.
  Download, ///< A copy on the host.
  If,       ///< The first block if the index is nonzero, or else the second.
  While,    ///< The two blocks in turn, as in `scf.while`.
  LoadOnDevice, ///< As Load. Either moves the variable itself if need be.
};

/// Each register holds one tensor or one index.
using Registers = std::vector<uint32_t>;

struct Instruction;

struct Block {
  Registers arguments;
  std::vector<Instruction> instructions;
  Registers yields;
  /// The yields that nothing else reads.
  Registers releases;
};

struct Instruction {
  Opcode opcode = Opcode::Move;
  /// The TensorFlow node to blame for a failure.
  std::string node;
  std::string text;
  int64_t immediate = 0;
  Attributes attributes;
  /// The operands, by kind. Move and While keep all of theirs in `tensors`.
  Registers tensors, indices;
  Registers results;
  std::vector<TensorType> resultTypes;
  /// The registers that nothing reads after this.
  Registers releases;
  /// What a kernel's status codes mean, from code 1 up.
  std::vector<std::string> faults;
  std::vector<Block> blocks;
};

struct Port {
  std::string name;
  TensorType type;
  /// An input's value when a request leaves it out, if it has one.
  std::optional<Tensor> defaultValue;
};

struct Function {
  std::string name;
  std::vector<Port> inputs, outputs;
  uint32_t registerCount = 0;
  Block body;
  /// Why an entry could not be compiled, in which case it has only its name.
  /// No file holds such an entry.
  std::string problem;
};

/// A variable, a table, or an asset file as one string.
struct Global {
  std::string name;
  /// A variable's place in `Program::constants`; -1 if it starts unset.
  int64_t initial = -1;
  /// The op that makes a table; empty for a variable.
  std::string tableKind;
  Attributes attributes;
};

/// How to launch a CUDA kernel.
struct Grid {
  uint32_t threads = 0, sharedBytes = 0;
  /// The part of the result that is worth one block: so many columns of so many
  /// rows, or with no columns, so many elements. Any number of blocks is right.
  int64_t rows = 1, columns = 0;
};

/// A kernel that only multiplies two of its inputs, which cuBLAS can do too.
struct PlainProduct {
  bool isPresent() const { return lhs >= 0; }

  int32_t lhs = -1, rhs = -1;
  uint8_t isLhsTransposed = 0, isRhsTransposed = 0;
};

struct Kernel {
  std::string symbol;
  /// Roughly the operations per result element, to decide on threads.
  int64_t cost = 1;
  /// The multiply-adds of its product per result element; 0 if they vary.
  int64_t depth = 0;
  Grid grid;
  PlainProduct product;
};

/// Native code for every kernel: a shared object, a cubin or PTX.
struct Image {
  /// A CPU's features, `sm_90`, or `ptx`.
  std::string architecture;
  std::string bytes;
};

struct Program {
  Target target = Target::Reference;
  /// Whether cuBLAS may use tensor cores for float32.
  uint8_t allowsTf32 = 0;
  std::vector<Tensor> constants;
  std::vector<Global> globals;
  std::vector<Kernel> kernels;
  std::vector<Image> images;
  /// Run once, in order, when an instance is made.
  std::vector<Function> initializers;
  std::vector<Function> entries;
};

/// Hands the bytes of a .dvm file to `write`, in pieces.
void writeProgram(const Program &program,
                  const std::function<void(std::string_view)> &write);

/// Reads a .dvm file. Its weights are mapped, not copied.
Program readProgram(const std::string &path);

/// Whether the file starts as a .dvm file does.
bool isProgramFile(const std::string &path);

} // namespace dv::rt

#endif // DV_RUNTIME_PROGRAM_H
