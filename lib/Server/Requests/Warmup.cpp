// Replays the requests in a version's warmup file.
//
// That is a TFRecord file. Each record is its length in 8 bytes and then its
// data, and each of the two is followed by its masked CRC-32C.

#include "Requests/Examples.h"
#include "Requests/Rpc.h"
#include "dv/Runtime/Checkpoint.h"

#include <cstring>
#include <future>

using namespace dv;
using namespace dv::server;

template <typename T>
static T readLittleEndian(std::string_view bytes) {
  T value = 0;
  std::memcpy(&value, bytes.begin(), sizeof value);
  return value;
}

static std::string_view takeChecked(std::string_view &rest, uint64_t size) {
  if (size > rest.size() || rest.size() - size < sizeof(uint32_t) ||
      readLittleEndian<uint32_t>(rest.substr(size)) !=
          rt::checkpoint::Checksum().add(rest.substr(0, size)).getMasked())
    rt::fail("it is damaged or compressed");
  std::string_view bytes = rest.substr(0, size);
  rest.remove_prefix(size + sizeof(uint32_t));
  return bytes;
}

/// The method and its request.
static std::pair<const char *, std::string> readLog(std::string_view record) {
  api::PredictionLog logged;
  if (!logged.ParseFromString(std::string(record)))
    rt::fail("it is not a PredictionLog");
  if (logged.has_predict_log())
    return {"Predict", logged.predict_log().request()};
  if (logged.has_classify_log())
    return {"Classify", logged.classify_log().request()};
  if (logged.has_regress_log())
    return {"Regress", logged.regress_log().request()};
  if (logged.has_multi_inference_log())
    return {"MultiInference", logged.multi_inference_log().request()};
  refuse(Code::Unimplemented, "it logs a kind of call that cannot be replayed");
}

static void replay(const Services &services,
                   const std::shared_ptr<Version> &version,
                   std::string_view record,
                   const std::stop_token &cancellation) {
  auto [method, request] = readLog(record);
  auto replied = std::make_shared<std::promise<Status>>();
  std::future<Status> outcome = replied->get_future();
  auto exchange = std::make_shared<Exchange>(
      services, nullptr, rt::CallOptions{.cancellation = cancellation},
      [replied](const Reply &reply) { replied->set_value(reply.status); });
  exchange->setVersion(version);
  exchange->guard([&] {
    callMethod(*exchange, rt::join(kPredictionService, method), request);
  });
  if (Status status = outcome.get(); !status.isOk())
    refuse(status.code, status.message);
}

void server::warmUp(const Services &services,
                    const std::shared_ptr<Version> &version,
                    const std::stop_token &cancellation) {
  constexpr size_t kMaxRecords = 1000;
  Path file = version->getPath() / "assets.extra/tf_serving_warmup_requests";
  if (!std::filesystem::exists(file))
    return;
  Clock::time_point start = Clock::now();
  int64_t iterations = std::max<int64_t>(services.options.warmupIterations, 1);
  size_t count = 0;
  Status status = attempt([&] {
    std::string bytes = readFile(file);
    for (std::string_view rest = bytes; !rest.empty(); ++count) {
      if (count == kMaxRecords)
        rt::fail("a file may have ", kMaxRecords, " records");
      auto size = readLittleEndian<uint64_t>(takeChecked(rest, 8));
      std::string_view record = takeChecked(rest, size);
      for (int64_t i = 0; i < iterations && !record.empty(); ++i)
        replay(services, version, record, cancellation);
    }
  });
  services.metrics.recordWarmup(version->getPath(), status.code, count, start);
  if (!status.isOk())
    refuse(status.code, "warmup record ", count + 1, ": ", status.message);
}
