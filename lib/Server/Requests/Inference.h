// The bodies of the Open Inference Protocol, which KServe and Triton speak.
//
// With Triton's binary extension, raw tensors follow the JSON, and a header
// says where that ends.

#ifndef DV_LIB_SERVER_REQUESTS_INFERENCE_H
#define DV_LIB_SERVER_REQUESTS_INFERENCE_H

#include "Models/Run.h"
#include "Models/Signatures.h"

namespace dv::server {

/// What a request says about its answer.
struct AnswerForm {
  struct Wanted {
    std::string name;
    bool isBinary = false;
  };

  std::string id;
  std::vector<Wanted> outputs;
};

struct Inference {
  const Signature *signature = nullptr;
  /// In the order of its ports.
  std::vector<rt::Tensor> inputs;
  AnswerForm form;
};

/// The tensors may take `allowance` bytes.
Inference readInference(std::string_view json, std::string_view binary,
                        const Signatures &signatures, size_t allowance);

struct InferenceAnswer {
  std::string json;
  /// Nothing if no output is binary.
  std::optional<std::string> binary;
};

InferenceAnswer formatInference(std::string_view model, int64_t version,
                                const AnswerForm &form, const Outputs &outputs);

std::string formatModelMetadata(std::string_view model,
                                std::span<const int64_t> versions,
                                const Signature &signature);
std::string formatServerMetadata();

} // namespace dv::server

#endif // DV_LIB_SERVER_REQUESTS_INFERENCE_H
