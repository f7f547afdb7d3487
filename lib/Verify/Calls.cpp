// Reads the requests that `dv verify` runs.

#include "Calls.h"

#include "dv/Runtime/Serving.h"
#include "dv/TensorFlow/Format/Warmup.h"
#include "dv/TensorFlow/Import/Tensors.h"

using namespace llvm;
using namespace dv;
using namespace dv::verifier;

std::vector<Call> verifier::readCalls(const std::string &path,
                                      ArrayRef<rt::Function> entries) {
  std::unique_ptr<std::istream> stream = rt::openRequests(path);
  std::vector<Call> calls;
  for (std::string text; rt::readRequestText(*stream, text);) {
    Call &call = calls.emplace_back();
    try {
      rt::Request request = rt::parseRequest(entries, text);
      call.entry = request.entry->name;
      for (auto [port, input] : zip(request.entry->inputs, request.inputs))
        call.inputs[port.name] = input;
    } catch (const rt::Error &error) {
      rt::fail("request ", calls.size(), " of '", path, "': ", error.what());
    }
  }
  if (calls.empty())
    rt::fail("'", path, "' has no requests");
  return calls;
}

std::vector<Call> verifier::readWarmupCalls(const std::string &path,
                                            ArrayRef<rt::Function> entries) {
  auto records = format::readWarmup(path);
  if (!records)
    rt::fail(toString(records.takeError()), "; give --requests");
  std::vector<Call> calls;
  for (const format::PredictionLog &record : *records)
    for (const format::PredictRequest &request : format::listCalls(record)) {
      std::string key = format::getSignatureName(request.model_spec());
      if (std::ranges::count(entries, key, &rt::Function::name) == 0)
        continue;
      Call &call = calls.emplace_back(key);
      for (const auto &[name, tensor] : request.inputs())
        call.inputs[name] = decodeTensor(tensor).clone();
    }
  return calls;
}
