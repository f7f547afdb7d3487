// Gives the server's readers a request, whose first byte chooses the reader.
// What they accept is written as an answer, and a tensor must read back.

#include "Fuzz.h"
#include "Models/TensorProtos.h"
#include "Requests/Examples.h"
#include "Requests/Inference.h"
#include "Requests/Inflate.h"
#include "Requests/Predict.h"
#include "Requests/Routes.h"

using namespace dv;
using namespace dv::server;

static constexpr size_t kAllowance = 1 << 16;

static std::vector<rt::Function> makeEntries() {
  using rt::DType;
  std::vector<rt::Function> entries = {
      {"serving_default",
       {{"x", {DType::F32, {rt::kDynamic, 3}}},
        {"s_bytes", {DType::String, {rt::kDynamic}}}}}};
  for (int number = 0; number <= static_cast<int>(DType::U64); ++number)
    if (auto dtype = static_cast<DType>(number);
        getWidth(dtype) != 0 || dtype == DType::String)
      entries.push_back(
          {std::string(getName(dtype)), {{"x", {dtype, {rt::kDynamic}}}}});
  for (rt::Function &entry : entries)
    entry.outputs = entry.inputs;
  return entries;
}

static Outputs echo(const Signature &signature,
                    const std::vector<rt::Tensor> &inputs) {
  Outputs outputs;
  for (size_t i = 0; i < inputs.size(); ++i)
    outputs.push_back({signature.outputs[i].name, inputs[i]});
  return outputs;
}

static std::string encode(const rt::Tensor &tensor, bool asContent) {
  tensorflow::TensorProto proto;
  encodeTensor(tensor, asContent, proto);
  return proto.SerializeAsString();
}

static void checkReadsBack(const rt::Tensor &tensor) noexcept {
  for (bool asContent : {false, true}) {
    tensorflow::TensorProto proto;
    encodeTensor(tensor, asContent, proto);
    size_t allowance = SIZE_MAX;
    if (encode(decodeTensor(proto, allowance), true) != encode(tensor, true))
      std::abort();
  }
}

void dv::fuzz::take(std::string_view input) {
  static const google::protobuf::LogSilencer silencer;
  static const std::vector<rt::Function> entries = makeEntries();
  static const Signatures signatures(entries, {}, {});
  if (input.empty())
    return;
  std::string body(input.substr(1));
  if (input[0] == 'p') {
    Prediction call = readPrediction(body, signatures);
    formatPrediction(echo(*call.signature, call.inputs), call.isInRows);
  } else if (input[0] == 'e') {
    joinExamples(readExampleRequest(body).input(), kAllowance);
  } else if (input[0] == 'i') {
    // A zero byte ends the JSON.
    size_t end = body.find('\0');
    Inference call =
        readInference(body.substr(0, end),
                      end == std::string::npos ? "" : body.substr(end + 1),
                      signatures, kAllowance);
    formatInference("m", 1, call.form, echo(*call.signature, call.inputs));
  } else if (tensorflow::TensorProto proto;
             input[0] == 't' && proto.ParseFromString(body)) {
    size_t allowance = kAllowance;
    checkReadsBack(decodeTensor(proto, allowance));
  } else if (input[0] == 'z') {
    inflateWithin(body, kAllowance);
  } else {
    findRoute(input[0] == 'g' ? "GET" : "POST", body);
  }
}
