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
  Require,  ///< Fails with `message` if the first index is 0; others fill {}.
  Move,     ///< The operands themselves.
  Load,     ///< The value of `Program::globals[immediate]`, on the host.
  Store,    ///< Sets that value.
  Call,     ///< The builtin named `builtin`.
  Launch,   ///< The kernel `Program::kernels[immediate]`.
  Upload,   ///< A copy on the device.
  Download, ///< A copy on the host.
  If,       ///< The first block if the index is nonzero, or else the second.
  While,    ///< The two blocks in turn, as in `scf.while`.
  LoadOnDevice, ///< As Load, but in the device's memory.
  /// The library routine `builtin`, or if the library is missing or declines, a
  /// Launch of `immediate`. The only routine is "matmul", with the integer
  /// attributes `lhs` and `rhs` (positions in `tensors`), `transpose_lhs` and
  /// `transpose_rhs`, and perhaps `bias`, a vector that is added to each row.
  /// With `rhs_in_panels`, `rhs` has a further last axis of one element.
  LibraryCall,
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
  /// What a Call or a LibraryCall calls.
  std::string builtin;
  /// What a Require says.
  std::string message;
  /// The TensorFlow nodes that a Launch or a LibraryCall was made of.
  std::string nodes;
  int64_t immediate = 0;
  Attributes attributes;
  /// The operands, by kind. Move and While keep all of theirs in `tensors`.
  Registers tensors, indices;
  /// Those of a launch all have one shape. Its `indices` end with the dynamic
  /// extents of that shape, once.
  Registers results;
  std::vector<TensorType> resultTypes;
  /// Empty, or for each result of a launch its arena slot, or -1 for none.
  std::vector<int32_t> slots;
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
  /// The tensor's name in the original signature, such as "x:0".
  std::string tensorName;
  /// The shape in the original signature; none if its rank was unknown.
  std::optional<Shape> declaredShape;
};

struct Function {
  std::string name;
  std::vector<Port> inputs, outputs;
  uint32_t registerCount = 0;
  /// Every number in an instruction's `slots` is below this.
  uint32_t slotCount = 0;
  /// What `rt::writesState` says. Calls that do not write run concurrently.
  bool writesState = false;
  /// Row i of every output depends only on row i of the inputs, so requests may
  /// be concatenated into one batch.
  bool hasIndependentRows = false;
  /// The signature's method name, such as "tensorflow/serving/predict".
  std::string method;
  Block body;
  /// Why an entry could not be compiled, in which case it has only its name.
  /// No file holds such an entry.
  std::string problem;
};

struct Global {
  /// The numbers are stored in files.
  enum class Kind : uint8_t {
    Variable,
    Scratch, ///< A variable that is private to a call, which sets it first.
    Table,
    Asset, ///< A file's bytes, as one string.
  };

  std::string name;
  Kind kind = Kind::Variable;
  /// A variable's declared type, if its rank is known.
  std::optional<TensorType> type;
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

/// One compiled form of a kernel, for the extents that its guard admits.
struct KernelVariant {
  std::string symbol;
  Grid grid;
  /// Positions among the ABI's argument words. The guard holds if there are
  /// none, or if their saturating product is at most `guardLimit`.
  std::vector<uint32_t> guardWords;
  int64_t guardLimit = 0;
  /// A product on tensor cores, whose tile is the grid's rows and columns.
  /// These variants come last, and have no guards.
  bool usesTensorCores = false;
  /// Into how many parts such a variant splits K; 0 leaves that to the launch.
  uint32_t splits = 0;
};

/// `factor` times the ABI's argument words at these positions.
struct ExtentProduct {
  int64_t factor = 1;
  std::vector<uint32_t> words;
};

/// A contraction as [batches, rows, K] by [batches, K, columns].
struct ProductShape {
  /// `depthBytes` is K times the size of an element as tensor cores take it.
  ExtentProduct batches, rows, columns, depthBytes;
};

struct Kernel {
  std::string name;
  /// Roughly the operations per result element, to decide on threads.
  int64_t cost = 1;
  /// Of its matmul or convolution, per result element; 0 if they vary.
  int64_t multiplyAdds = 0;
  /// The input that the single result starts as, or -1. The kernel then writes
  /// only a part of the result, and never reads through that input's pointer.
  int32_t destination = -1;
  /// A launch takes the first whose guard holds, or else chooses among those
  /// that use tensor cores, if there are any and the image has them.
  std::vector<KernelVariant> variants;
  /// What that choice goes by.
  ProductShape product;
};

/// Native code for every kernel: a shared object, a cubin or PTX.
struct Image {
  /// A CPU's features, `sm_90`, or `ptx`.
  std::string architecture;
  std::string bytes;
  /// Whether it has the variants that use tensor cores, in place of their
  /// kernels' other variants.
  bool hasTensorCores = false;
};

struct Program {
  Target target = Target::Reference;
  /// Whether cuBLAS may use tensor cores for float32.
  uint8_t allowsTf32 = 0;
  std::vector<Tensor> constants;
  std::vector<Global> globals;
  std::vector<Kernel> kernels;
  /// In order of preference: a device takes the first that it can run.
  std::vector<Image> images;
  /// Run once, in order, when an instance is made.
  std::vector<Function> initializers;
  std::vector<Function> entries;
};

/// Whether a call of `function` may change a variable that is not scratch, a
/// table, or a seeded random stream. `program.globals` must be complete.
bool writesState(const Program &program, const Function &function);

/// Hands the bytes of a .dvm file to `write`, in pieces.
void writeProgram(const Program &program,
                  const std::function<void(std::string_view)> &write);

/// Reads a .dvm file. Its weights are mapped, not copied.
Program readProgram(const std::string &path);

/// Whether the file starts as a .dvm file does.
bool isProgramFile(const std::string &path);

} // namespace dv::rt

#endif // DV_RUNTIME_PROGRAM_H
