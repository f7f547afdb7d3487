// Requests and answers in the forms that the command line uses.

#ifndef DV_RUNTIME_SERVING_H
#define DV_RUNTIME_SERVING_H

#include "dv/Runtime/Instance.h"

namespace dv::rt {

/// One call of an entry, with the inputs in the order of its ports.
struct Request {
  const Function *entry = nullptr;
  std::vector<Tensor> inputs;
};

/// Opens a file of requests. "-" is stdin.
std::unique_ptr<std::istream> openRequests(const std::string &path);

/// Reads the next request's text: a line, or as many lines as it takes to close
/// a pretty-printed object. Returns false at the end.
bool readRequestText(std::istream &stream, std::string &text);

/// Parses TensorFlow Serving's REST predict form, `inputs` or `instances`.
Request parseRequest(std::span<const Function> entries, std::string_view text);

/// Says that the entry has no such input, and which it has.
[[noreturn]] void failOnInput(const Function &entry, std::string_view name);

/// Parses one JSON value as a tensor of the given type.
Tensor parseTensor(std::string_view text, const TensorType &type);

/// `{"outputs": {NAME: ...}}`
std::string formatAnswer(const Function &entry,
                         std::span<const Tensor> outputs);
/// `{"error": "..."}`
std::string formatError(std::string_view message);

/// Runs a request's text, and gives one of the two forms above.
std::string answer(Instance &instance, std::string_view text);

/// Conversions from and to the bytes of a NumPy .npy file.
Tensor decodeNpy(std::string_view bytes);
std::string encodeNpy(const Tensor &tensor);

} // namespace dv::rt

#endif // DV_RUNTIME_SERVING_H
