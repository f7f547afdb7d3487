// Reads the program in a .dvm file of version 1, and upgrades it.
//
// That version stores each structure field by field, with a 64-bit count before
// each string and list. The order of the reads here is therefore the format.

#include "Files/ProgramFile.h"

#include <set>

using namespace dv::rt;

namespace {

class Version1Reader {
public:
  Version1Reader(std::string_view bytes, const dvm::DataSection &data)
      : bytes(bytes), data(data) {}

  Program readProgram() {
    read(program.target, program.allowsTf32, program.constants, program.globals,
         program.kernels, program.images, program.initializers,
         program.entries);
    if (program.target > Target::CudaSim)
      fail("it is damaged: it has no target");
    markAssets();
    for (auto *functions : {&program.initializers, &program.entries})
      for (Function &function : *functions)
        function.writesState = writesState(program, function);
    return std::move(program);
  }

private:
  /// Version 1 marked the kernels that cuBLAS can replace, not their launches.
  struct KernelMatmul {
    int32_t lhs = -1, rhs = -1;
    uint8_t transposeLhs = 0, transposeRhs = 0;
  };

  /// An asset was stored as a string variable that nothing sets.
  void markAssets() {
    for (int64_t i = 0; i < std::ssize(program.globals); ++i) {
      Global &global = program.globals[i];
      if (global.initial < 0 || global.initial >= std::ssize(program.constants))
        continue;
      const Tensor &initial = program.constants[global.initial];
      if (initial.getDType() == DType::String && initial.getRank() == 0 &&
          !storedGlobals.contains(i))
        global.kind = Global::Kind::Asset;
    }
  }

  std::string_view take(uint64_t count) {
    if (count > bytes.size())
      fail("its program ends early");
    std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  }
  template <typename... Fields>
  void read(Fields &...fields) {
    (get(fields), ...);
  }
  template <typename T>
  T next() {
    T value{};
    get(value);
    return value;
  }

  template <typename T>
    requires std::is_scalar_v<T>
  void get(T &value) {
    take(sizeof value).copy(reinterpret_cast<char *>(&value), sizeof value);
  }
  void get(std::string &text) { text = take(next<uint64_t>()); }
  template <typename T>
  void get(std::vector<T> &items) {
    for (auto count = next<uint64_t>(); count > 0; --count)
      get(items.emplace_back());
  }

  void get(Attributes &attributes) {
    for (auto count = next<uint64_t>(); count > 0; --count) {
      Attribute &value = attributes[next<std::string>()];
      switch (next<uint8_t>()) {
      case 0: value = next<int64_t>(); break;
      case 1: value = next<double>(); break;
      case 2: value = next<std::string>(); break;
      case 3: value = next<std::vector<int64_t>>(); break;
      case 4: value = next<std::vector<std::string>>(); break;
      default: fail("an attribute has an unknown type");
      }
    }
  }

  void get(TensorType &type) { read(type.dtype, type.shape); }

  void get(Tensor &tensor) {
    auto type = next<TensorType>();
    if (type.dtype == DType::String) {
      tensor =
          Tensor::fromStrings(type.shape, next<std::vector<std::string>>());
      return;
    }
    uint64_t offset = 0, fingerprint = 0;
    read(offset, fingerprint);
    tensor = data.getNumbers(type, offset, fingerprint);
  }

  void get(Block &block) {
    if (++depth > dvm::kMaxBlockDepth)
      fail("its loops and branches nest too deeply");
    read(block.arguments, block.instructions, block.yields, block.releases);
    --depth;
  }

  void get(Instruction &op) {
    std::string text;
    read(op.opcode, op.node, text, op.immediate, op.attributes, op.tensors,
         op.indices, op.results, op.resultTypes, op.releases, op.faults,
         op.blocks);
    if (op.opcode > Opcode::LoadOnDevice)
      fail("it is damaged: an instruction has no opcode");
    if (op.opcode == Opcode::Call)
      op.builtin = text;
    if (op.opcode == Opcode::Require)
      op.message = text;
    if (op.opcode == Opcode::Store)
      storedGlobals.insert(op.immediate);
    if (op.opcode == Opcode::Launch) {
      op.nodes = text;
      upgradeLaunch(op);
    }
  }

  void upgradeLaunch(Instruction &op) const {
    if (op.immediate < 0 || op.immediate >= std::ssize(matmuls))
      fail("it is damaged: a launch has no kernel");
    const KernelMatmul &matmul = matmuls[op.immediate];
    if (matmul.lhs < 0)
      return;
    op.opcode = Opcode::LibraryCall;
    op.builtin = "matmul";
    op.attributes = {{"lhs", int64_t{matmul.lhs}},
                     {"rhs", int64_t{matmul.rhs}},
                     {"transpose_lhs", int64_t{matmul.transposeLhs}},
                     {"transpose_rhs", int64_t{matmul.transposeRhs}}};
  }

  void get(Port &port) {
    read(port.name, port.type);
    port.declaredShape = port.type.shape;
  }

  void get(Function &function) {
    read(function.name, function.inputs, function.outputs,
         function.registerCount, function.body);
  }

  void get(Global &global) {
    read(global.name, global.initial, global.tableKind, global.attributes);
    if (!global.tableKind.empty())
      global.kind = Global::Kind::Table;
  }

  void get(Kernel &kernel) {
    Grid grid;
    KernelMatmul &matmul = matmuls.emplace_back();
    read(kernel.name, kernel.cost, kernel.multiplyAdds, grid.threads,
         grid.sharedBytes, grid.rows, grid.columns, matmul.lhs, matmul.rhs,
         matmul.transposeLhs, matmul.transposeRhs);
    kernel.variants = {{kernel.name, grid}};
  }

  void get(Image &image) { read(image.architecture, image.bytes); }

  std::string_view bytes;
  const dvm::DataSection &data;
  Program program;
  /// By kernel.
  std::vector<KernelMatmul> matmuls;
  std::set<int64_t> storedGlobals;
  int depth = 0;
};

} // namespace

Program dvm::decodeVersion1(std::string_view bytes, const DataSection &data) {
  return Version1Reader(bytes, data).readProgram();
}
