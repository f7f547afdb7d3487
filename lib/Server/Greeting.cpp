// What the server prints once it is ready.

#include "Greeting.h"

#include "Requests/JsonTensors.h"
#include "Text.h"

#include <absl/strings/str_replace.h>
#include <iostream>

using namespace dv;
using namespace dv::server;

/// Zeros and empty strings. Fails if they would not fit on a few lines.
static std::string makeUpRequest(const Signatures &signatures) {
  constexpr int64_t kMaxElements = 64;
  const std::vector<Signature> &all = signatures.getAll();
  auto usual = std::ranges::find(all, "serving_default", &Signature::name);
  const Signature &signature = usual == all.end() ? all.front() : *usual;
  JsonWriter writer;
  writer.StartObject();
  if (usual == all.end())
    writer.writeMember("signature_name", signature.name);
  writer.writeText("inputs");
  writer.StartObject();
  for (const rt::Port &port : signature.inputs) {
    rt::Shape shape = port.type.shape;
    std::ranges::replace(shape, rt::kDynamic, 1);
    if (!signature.entry || rt::countElements(shape) > kMaxElements)
      rt::fail("no short request is known to fit");
    rt::Tensor zeros = rt::Tensor::zeros(port.type.dtype, shape);
    writer.writeText(port.name);
    TensorWriter(zeros, /*asBase64=*/false).write(writer, shape);
  }
  writer.EndObject();
  writer.EndObject();
  return writer.take();
}

void server::greet(const Options &options, const Version *example) {
  std::string host = options.host.empty() ? "0.0.0.0" : options.host;
  if (options.grpcPort != 0)
    log("gRPC is on ", joinAddress(host, options.grpcPort));
  if (!options.grpcSocketPath.empty())
    log("gRPC is on unix:", options.grpcSocketPath);
  std::string address = joinAddress(host, options.restPort);
  if (options.restPort != 0)
    log("REST is on ", address);
  if (options.restPort == 0 || !example)
    return log("ready");

  std::string url =
      "http://" + address + "/v1/models/" + encodePercent(example->getModel());
  std::string command = "curl " + url + "/metadata";
  attempt([&] {
    // The model chose the names, and a shell must take them as text.
    std::string body = absl::StrReplaceAll(
        makeUpRequest(example->getSignatures()), {{"'", "\\u0027"}});
    command = "curl " + url + ":predict -d '" + body + "'";
  });
  log("ready; try:");
  std::cout << command << '\n' << std::flush;
}
