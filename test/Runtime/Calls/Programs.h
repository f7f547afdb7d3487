// Builds programs by hand, over the kernels of ../Kernels.cpp.

#ifndef DV_TEST_RUNTIME_CALLS_PROGRAMS_H
#define DV_TEST_RUNTIME_CALLS_PROGRAMS_H

#include "dv/Runtime/Instance.h"
#include "dv/Runtime/KernelABI.h"

#include <fstream>
#include <gmock/gmock.h>
#include <set>

namespace dv::rt::test {

using testing::ElementsAre;
using testing::HasSubstr;

inline TensorType getVectorType() { return {DType::I64, {kDynamic}}; }

inline Tensor makeVector(const Shape &values) {
  return Tensor::fromIntegers(DType::I64, {std::ssize(values)}, values);
}

/// The message of the Error that `body` throws; empty if it throws none.
template <typename Body>
std::string catchError(Body body) {
  try {
    body();
  } catch (const Error &error) {
    return error.what();
  }
  return "";
}

/// A CPU program with the variable "v", which starts as four zeros.
inline Program makeProgram() {
  std::ostringstream code;
  code << std::ifstream(DV_TEST_KERNELS, std::ios::binary).rdbuf();
  return {.target = Target::Cpu,
          .constants = {makeVector({0, 0, 0, 0})},
          .globals = {{.name = "v", .type = {{DType::I64, {4}}}, .initial = 0}},
          .images = {{getHostFeatures(), code.str()}}};
}

/// Adds an entry from one vector, in register 0, to vectors.
class EntryBuilder {
public:
  static constexpr uint32_t kInput = 0;

  EntryBuilder(Program &program, std::string name)
      : program(program), entry{.name = std::move(name),
                                .inputs = {{"x", getVectorType()}},
                                .registerCount = 1,
                                .slotCount = 2,
                                .body = {.arguments = {kInput}}} {}

  /// Gives its first result.
  uint32_t add(Instruction op, size_t resultCount = 1) {
    uint32_t first = entry.registerCount;
    for (size_t i = 0; i < resultCount; ++i)
      op.results.push_back(entry.registerCount++);
    op.node = "node";
    entry.body.instructions.push_back(std::move(op));
    return first;
  }
  Instruction &getLast() { return entry.body.instructions.back(); }

  uint32_t load() { return add({.opcode = Opcode::Load}); }
  void store(uint32_t value) {
    add({.opcode = Opcode::Store, .tensors = {value}}, 0);
  }

  /// The results have the extent of the first input.
  uint32_t launch(Kernel kernel, const Registers &inputs,
                  const std::vector<int32_t> &slots = {},
                  const std::vector<TensorType> &types = {getVectorType()}) {
    uint32_t extent = add({.opcode = Opcode::Dim, .tensors = {inputs[0]}});
    if (kernel.variants.empty())
      kernel.variants = {{kernel.name}};
    program.kernels.push_back(kernel);
    return add({.opcode = Opcode::Launch,
                .immediate = std::ssize(program.kernels) - 1,
                .tensors = inputs,
                .indices = {extent},
                .resultTypes = types,
                .slots = slots},
               types.size());
  }

  /// Releases each register after its last use.
  void finish(const Registers &outputs) {
    Block &body = entry.body;
    body.yields = body.releases = outputs;
    entry.outputs.resize(outputs.size(), {"y", getVectorType()});
    std::set<uint32_t> live(outputs.begin(), outputs.end());
    for (auto op = body.instructions.rbegin(); op != body.instructions.rend();
         ++op)
      for (const Registers *numbers : {&op->tensors, &op->results})
        for (uint32_t number : *numbers)
          if (live.insert(number).second)
            op->releases.push_back(number);
    if (!live.contains(kInput))
      body.releases.push_back(kInput);
    program.entries.push_back(entry);
  }

private:
  Program &program;
  Function entry;
};

/// "read" gives the variable, and "bump" adds one to all of it.
inline void addReadAndBump(Program &program) {
  EntryBuilder read(program, "read");
  read.finish({read.load()});
  EntryBuilder bump(program, "bump");
  bump.store(bump.launch({"increment"}, {bump.load()}, {0}));
  bump.finish({});
}

/// An entry's first output.
inline Shape call(Instance &instance, std::string_view entry,
                  const Shape &input = {}, const CallOptions &options = {}) {
  std::vector<Tensor> outputs =
      instance.run(instance.getEntry(entry), {makeVector(input)}, options);
  return outputs.empty() ? Shape() : outputs[0].toIntegers();
}

} // namespace dv::rt::test

#endif // DV_TEST_RUNTIME_CALLS_PROGRAMS_H
