// Takes a saved_model.pb through import, the passes, and one of the outputs,
// and runs what was compiled.

#include "Fuzz.h"
#include "dv/Pipelines/Compile.h"
#include "dv/Pipelines/Job.h"
#include "dv/Runtime/Serving.h"
#include "dv/TensorFlow/Format/saved_model.pb.h"
#include "dv/TensorFlow/Report/Hazards.h"

#include "llvm/Support/xxhash.h"

#include <random>

using namespace mlir;
using namespace dv;
namespace fs = std::filesystem;

/// A seed's version field numbers the case whose checkpoint and assets it
/// needs.
static fs::path getFolder(std::string_view input) {
  static const std::vector<fs::path> folders = [] {
    std::vector<fs::path> copies;
    for (const fs::path &from :
         std::set<fs::path>(fs::directory_iterator(DV_CASES), {}))
      fs::copy(from / "model",
               copies.emplace_back(fuzz::getScratch() / from.filename()),
               fs::copy_options::recursive);
    return copies;
  }();
  format::SavedModel model;
  model.ParseFromString(std::string(input));
  return folders[static_cast<size_t>(model.saved_model_schema_version()) %
                 folders.size()];
}

static rt::Tensor makeInput(rt::TensorType type, std::mt19937 &random) {
  constexpr std::array<int64_t, 12> kNumbers = {0, 0, 0, 1,  1, 1,
                                                2, 2, 3, -1, 7, INT32_MAX};
  int64_t batch = static_cast<int64_t>(random() % 4);
  for (int64_t &extent : type.shape)
    if (extent == rt::kDynamic)
      extent = random() % 4 == 0 ? static_cast<int64_t>(random() % 5) : batch;
  rt::Tensor tensor = rt::Tensor::allocate(type.dtype, type.shape);
  rt::Shape numbers(tensor.size());
  size_t range = 1 + random() % kNumbers.size();
  std::ranges::generate(numbers, [&] { return kNumbers[random() % range]; });
  if (type.dtype != rt::DType::String)
    return rt::Tensor::fromIntegers(type.dtype, type.shape, numbers);
  std::ranges::transform(numbers, tensor.strings().begin(), [](int64_t x) {
    return x == 0 ? "" : rt::join(x, x == 2 ? " é,b" : "");
  });
  return tensor;
}

static void run(rt::Program program, std::mt19937 &random) {
  constexpr int kRequests = 6;
  rt::Instance instance(std::move(program),
                        {.threads = 1, .timeoutSeconds = 0.05});
  for (const rt::Function &entry : instance.getEntries())
    for (int i = 0; i < kRequests; ++i) {
      try {
        std::vector<rt::Tensor> inputs;
        inputs.reserve(entry.inputs.size());
        for (const rt::Port &port : entry.inputs)
          inputs.push_back(makeInput(port.type, random));
        rt::formatAnswer(entry, instance.run(entry, inputs));
      } catch (const rt::Error &) {
        continue;
      }
    }
}

void fuzz::take(std::string_view input) {
  google::protobuf::LogSilencer quiet;
  std::mt19937 random(llvm::xxh3_64bits(input));
  Job job{.model = store(getFolder(input) / "saved_model.pb", input),
          .output = getScratch() / "output"};
  // Generating code is slow, so it has few turns.
  enum : uint8_t { Convert, Xla, StableHlo, Cpu, Check, Routes = 12 };
  size_t route = random() % Routes;
  job.xla = route == Xla;
  job.compile.target = route == Cpu         ? Target::Cpu
                       : route == StableHlo ? Target::StableHlo
                                            : Target::Reference;
  job.pipeline.replicas = random() % 8 == 0 ? 2 : 1;
  fs::remove_all(job.output);

  JobContext context;
  ScopedDiagnosticHandler diagnostics(&context,
                                      [](Diagnostic &x) { describe(x); });
  OwningOpRef<ModuleOp> module = job.load(context);
  if (module && route == Check)
    findSavedHazards(*module);
  if (!module || failed(job.clean(*module)))
    rt::fail("it was refused");
  if (route <= StableHlo)
    (void)(route == StableHlo ? job.writeCompiled(*module)
                              : job.writeSavedModel(*module));
  else if (FailureOr<rt::Program> program = compile(*module, job.compile);
           succeeded(program))
    run(std::move(*program), random);
  else
    rt::fail("it was refused");
}
