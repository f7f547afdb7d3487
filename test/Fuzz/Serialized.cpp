// Parses a serialized tensor as the type that it names, or the three that make
// a sparse tensor, or compressed bytes.

#include "Fuzz.h"
#include "dv/Runtime/Builtin.h"

using namespace dv::rt;

static void run(const char *op, const Attributes &attributes,
                const std::vector<TensorType> &results, const Tensor &input) {
  Call call{attributes, results, {input}};
  findBuiltin(op)(call);
}

void dv::fuzz::take(std::string_view input) {
  constexpr std::string_view kSeparator = "<|>";
  std::vector<std::string> parts;
  for (size_t end = 0; (end = input.find(kSeparator)) != input.npos;) {
    parts.emplace_back(input.substr(0, end));
    input.remove_prefix(end + kSeparator.size());
  }
  parts.emplace_back(input);
  if (parts.size() % 3 == 0)
    return run("DeserializeSparse", {},
               {{DType::I64}, {DType::String}, {DType::I64}},
               Tensor::fromStrings({std::ssize(parts) / 3, 3}, parts));
  Tensor text = Tensor::fromStrings({}, {parts.back()});
  if (input.starts_with("\x1f\x8b"))
    return run("DecodeCompressed", {{"compression_type", std::string("GZIP")}},
               {{DType::String}}, text);
  auto dtype = static_cast<DType>(input.size() > 1 ? input[1] : 0);
  if (getName(dtype).empty())
    fail("it names no type");
  run("ParseTensor", {{"_any_rank", int64_t{1}}}, {{dtype, {kDynamic}}}, text);
}
