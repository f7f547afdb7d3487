// The C API of the runtime.

#include "dv-c/Runtime.h"

#include "dv/Runtime/Serving.h"
#include "dv/Simulator/Simulator.h"

#include <cstring>

using namespace dv::rt;

struct DvModel : Instance {
  using Instance::Instance;
};

struct DvTensor {
  Tensor tensor;
};

struct DvCancellation {
  std::stop_source source;
};

namespace {
struct Failure {
  std::string message;
  bool isInterruption = false;
};
} // namespace

static Failure &getLastFailure() {
  thread_local Failure failure;
  return failure;
}

/// No exception may reach C.
template <typename Body>
static auto guard(Body body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception &error) {
    getLastFailure() = {error.what(),
                        dynamic_cast<const Interrupted *>(&error) != nullptr};
    return {};
  }
}

static const Function &unwrap(const DvEntry *entry) {
  return *reinterpret_cast<const Function *>(entry);
}

static DvPort describe(const std::vector<Port> &ports, size_t position) {
  if (position >= ports.size())
    return {nullptr, DvTypeFloat32, 0, nullptr};
  const TensorType &type = ports[position].type;
  return {ports[position].name.c_str(), static_cast<DvType>(type.dtype),
          type.shape.size(), type.shape.data()};
}

/// An output may be a weight, a variable's value, or an input.
static Tensor &makeWritable(DvTensor *handle) {
  const auto &buffer = handle->tensor.getBuffer();
  if (buffer->onDevice) {
    // Each output there is a copy of its own.
    if (!buffer->writable)
      fail("borrowed memory on a GPU cannot be made writable");
    buffer->lend();
  } else if (!buffer->writable || buffer.use_count() > 1) {
    handle->tensor = handle->tensor.clone();
  }
  return handle->tensor;
}

static std::string &getString(const Tensor &tensor, size_t position) {
  if (position >= tensor.strings().size())
    fail("the tensor has no string number ", position);
  return tensor.strings()[position];
}

const char *dvGetError() { return getLastFailure().message.c_str(); }

int dvWasInterrupted() { return getLastFailure().isInterruption; }

DvModel *dvModelLoad(const char *path, unsigned threads, int device) {
  cuda::enableSimulator();
  return guard(
      [&] { return new DvModel(readProgram(path), {threads, device}); });
}

void dvModelDestroy(DvModel *model) { delete model; }

const DvEntry *dvModelGetEntry(const DvModel *model, const char *name) {
  return guard([&] {
    return reinterpret_cast<const DvEntry *>(
        &model->getEntry(name ? name : ""));
  });
}

const char *dvModelGetEntryName(const DvModel *model, size_t position) {
  return position < model->getEntries().size()
             ? model->getEntries()[position].name.c_str()
             : nullptr;
}

size_t dvEntryCountInputs(const DvEntry *entry) {
  return unwrap(entry).inputs.size();
}
size_t dvEntryCountOutputs(const DvEntry *entry) {
  return unwrap(entry).outputs.size();
}

DvPort dvEntryGetInput(const DvEntry *entry, size_t position) {
  return describe(unwrap(entry).inputs, position);
}

DvPort dvEntryGetOutput(const DvEntry *entry, size_t position) {
  return describe(unwrap(entry).outputs, position);
}

int dvEntryHasDefault(const DvEntry *entry, size_t position) {
  const std::vector<Port> &inputs = unwrap(entry).inputs;
  return position < inputs.size() && inputs[position].defaultValue;
}

int dvEntryWritesState(const DvEntry *entry) {
  return unwrap(entry).writesState;
}

int dvEntryHasIndependentRows(const DvEntry *entry) {
  return unwrap(entry).hasIndependentRows;
}

int dvModelRun(DvModel *model, const DvEntry *entry, DvTensor *const *inputs,
               DvTensor **outputs) {
  return dvModelRunWith(model, entry, inputs, outputs, -1, nullptr);
}

static int runEntry(DvModel *model, const DvEntry *entry,
                    DvTensor *const *inputs, DvTensor **outputs,
                    double timeoutSeconds, const DvCancellation *cancellation,
                    bool keepsOutputsOnDevice) {
  return guard([&] {
    CallOptions options{.keepsOutputsOnDevice = keepsOutputsOnDevice};
    if (bool hasNoLimit = timeoutSeconds < 0; !hasNoLimit)
      options.setTimeout(timeoutSeconds);
    if (cancellation)
      options.cancellation = cancellation->source.get_token();
    std::vector<Tensor> given;
    for (const Port &port : unwrap(entry).inputs) {
      if (const DvTensor *input = inputs[given.size()])
        given.push_back(input->tensor);
      else if (port.defaultValue)
        given.push_back(*port.defaultValue);
      else
        fail("the input '", port.name, "' is missing");
    }
    std::vector<std::unique_ptr<DvTensor>> results;
    for (Tensor &result : model->run(unwrap(entry), std::move(given), options))
      // It may be an input whose memory was only lent.
      results.push_back(std::make_unique<DvTensor>(
          result.getBuffer()->writable ? std::move(result) : result.clone()));
    for (size_t i = 0; i < results.size(); ++i)
      outputs[i] = results[i].release();
    return 1;
  });
}

int dvModelRunWith(DvModel *model, const DvEntry *entry,
                   DvTensor *const *inputs, DvTensor **outputs,
                   double timeoutSeconds, const DvCancellation *cancellation) {
  return runEntry(model, entry, inputs, outputs, timeoutSeconds, cancellation,
                  /*keepsOutputsOnDevice=*/false);
}

int dvModelRunOnDevice(DvModel *model, const DvEntry *entry,
                       DvTensor *const *inputs, DvTensor **outputs,
                       double timeoutSeconds,
                       const DvCancellation *cancellation) {
  return runEntry(model, entry, inputs, outputs, timeoutSeconds, cancellation,
                  /*keepsOutputsOnDevice=*/true);
}

DvCancellation *dvCancellationCreate() {
  return guard([] { return new DvCancellation; });
}

void dvCancellationCancel(DvCancellation *cancellation) {
  cancellation->source.request_stop();
}

void dvCancellationDestroy(DvCancellation *cancellation) {
  delete cancellation;
}

int dvModelSaveState(DvModel *model, const char *folder) {
  return guard([&] {
    model->saveState(folder);
    return 1;
  });
}

int dvModelLoadState(DvModel *model, const char *folder) {
  return guard([&] {
    model->loadState(folder);
    return 1;
  });
}

char *dvModelAnswer(DvModel *model, const char *request) {
  return guard([&] {
    auto [entry, inputs] = parseRequest(model->getEntries(), request);
    return strdup(
        formatAnswer(*entry, model->run(*entry, std::move(inputs))).c_str());
  });
}

static DType unwrap(DvType type) {
  auto dtype = static_cast<DType>(type);
  if (type > DvTypeUInt64 || (getWidth(dtype) == 0 && dtype != DType::String))
    fail("there is no element type number ", +type);
  return dtype;
}

DvTensor *dvTensorCreate(DvType type, size_t rank, const int64_t *shape) {
  return guard([&] {
    return new DvTensor{Tensor::zeros(unwrap(type), {shape, shape + rank})};
  });
}

DvTensor *dvTensorBorrow(DvType type, size_t rank, const int64_t *shape,
                         const void *data) {
  return guard([&] {
    if (type == DvTypeString)
      fail("strings are set with dvTensorSetString");
    return new DvTensor{
        Tensor::borrow(unwrap(type), {shape, shape + rank}, data)};
  });
}

DvTensor *dvTensorBorrowOnDevice(DvType type, size_t rank, const int64_t *shape,
                                 const void *data) {
  DvTensor *borrowed = dvTensorBorrow(type, rank, shape, data);
  if (borrowed)
    borrowed->tensor.getBuffer()->onDevice = true;
  return borrowed;
}

int dvTensorIsOnDevice(const DvTensor *tensor) {
  return tensor->tensor.getBuffer()->onDevice;
}

void dvTensorDestroy(DvTensor *tensor) { delete tensor; }

DvType dvTensorGetType(const DvTensor *tensor) {
  return static_cast<DvType>(tensor->tensor.getDType());
}
size_t dvTensorGetRank(const DvTensor *tensor) {
  return tensor->tensor.getRank();
}
const int64_t *dvTensorGetShape(const DvTensor *tensor) {
  return tensor->tensor.getShape().data();
}

const void *dvTensorGetData(const DvTensor *tensor) {
  tensor->tensor.getBuffer()->lend();
  return dvTensorGetType(tensor) == DvTypeString ? nullptr
                                                 : tensor->tensor.getBytes();
}

void *dvTensorGetWritableData(DvTensor *tensor) {
  return guard([&]() -> void * {
    if (dvTensorGetType(tensor) == DvTypeString)
      fail("strings are set with dvTensorSetString");
    return makeWritable(tensor).getBytes();
  });
}

const char *dvTensorGetString(const DvTensor *tensor, size_t position,
                              size_t *length) {
  return guard([&] {
    const std::string &text = getString(tensor->tensor, position);
    *length = text.size();
    return text.c_str();
  });
}

int dvTensorSetString(DvTensor *tensor, size_t position, const char *bytes,
                      size_t length) {
  return guard([&] {
    getString(makeWritable(tensor), position).assign(bytes, length);
    return 1;
  });
}
