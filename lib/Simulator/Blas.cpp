// A strict stand-in for the cuBLASLt calls that dv makes.
//
// It computes D = A B + bias on column-major matrices. What dv has no use for
// is refused: other scales than 1 and 0, and an algorithm that the heuristic
// did not give for the same problem.

#include "Gpu.h"

#include <algorithm>
#include <cmath>
#include <cstring>

using namespace dv::rt::cuda;
using namespace dv::rt::cuda::sim;

struct dv::rt::cuda::OpaqueBlasOperation {
  BlasCompute compute;
  BlasType scaleType;
  BlasLayout layoutOfA = kAsStored, layoutOfB = kAsStored;
  BlasEpilogue epilogue = kNoEpilogue;
  Address bias = 0;
};

struct dv::rt::cuda::OpaqueBlasMatrix {
  BlasType type;
  int64_t rows, columns, leadingDimension;
  int32_t batches = 1;
  int64_t stride = 0;
};

struct dv::rt::cuda::OpaqueBlasPreference {
  uint64_t maxWorkspaceBytes = 0;
  uint32_t reductionSchemes = UINT32_MAX;
};

namespace {

/// What every algorithm asks for, where the preference allows it.
constexpr size_t kBlasWorkspaceBytes = 1024;
constexpr size_t kBlasAlignment = 256;

/// Runs `body` if `handle` belongs to the current context.
template <typename Body>
BlasStatus withHandle(BlasHandle handle, Body body) {
  std::lock_guard lock(getMutex());
  ContextHandle context = getCurrent();
  return context && context->handles.contains(handle) ? body(*context)
                                                      : kBlasNotInitialized;
}

BlasStatus create(BlasHandle *handle) {
  std::lock_guard lock(getMutex());
  if (!getCurrent())
    return kBlasNotInitialized;
  auto owned = std::make_unique<cublasLtContext>();
  *handle = owned.get();
  getCurrent()->handles[*handle] = std::move(owned);
  return kBlasSuccess;
}

BlasStatus destroy(BlasHandle handle) {
  return withHandle(handle, [&](CUctx_st &context) {
    context.handles.erase(handle);
    return kBlasSuccess;
  });
}

template <typename T>
BlasStatus destroyDescriptor(T *descriptor) {
  delete descriptor;
  return kBlasSuccess;
}

template <typename T>
BlasStatus setField(T &field, const void *value, size_t size) {
  if (size != sizeof field)
    return kBlasInvalidValue;
  std::memcpy(&field, value, size);
  return kBlasSuccess;
}

BlasStatus createOperation(BlasOperation *operation, BlasCompute compute,
                           BlasType scaleType) {
  *operation = new OpaqueBlasOperation{compute, scaleType};
  return kBlasSuccess;
}

BlasStatus setOperation(BlasOperation operation, BlasOperationKey key,
                        const void *value, size_t size) {
  switch (key) {
  case kLayoutOfA: return setField(operation->layoutOfA, value, size);
  case kLayoutOfB: return setField(operation->layoutOfB, value, size);
  case kEpilogue: return setField(operation->epilogue, value, size);
  case kBiasAddress: return setField(operation->bias, value, size);
  }
  return kBlasInvalidValue;
}

BlasStatus createMatrix(BlasMatrix *matrix, BlasType type, uint64_t rows,
                        uint64_t columns, int64_t leadingDimension) {
  *matrix =
      new OpaqueBlasMatrix{type, static_cast<int64_t>(rows),
                           static_cast<int64_t>(columns), leadingDimension};
  return kBlasSuccess;
}

BlasStatus setMatrix(BlasMatrix matrix, BlasMatrixKey key, const void *value,
                     size_t size) {
  switch (key) {
  case kBatchCount: return setField(matrix->batches, value, size);
  case kBatchStride: return setField(matrix->stride, value, size);
  }
  return kBlasInvalidValue;
}

BlasStatus createPreference(BlasPreference *preference) {
  *preference = new OpaqueBlasPreference;
  return kBlasSuccess;
}

BlasStatus setPreference(BlasPreference preference, BlasPreferenceKey key,
                         const void *value, size_t size) {
  switch (key) {
  case kMaxWorkspaceBytes:
    return setField(preference->maxWorkspaceBytes, value, size);
  case kReductionSchemes:
    return setField(preference->reductionSchemes, value, size);
  }
  return kBlasInvalidValue;
}

size_t getElementBytes(BlasType type) {
  if (type == kBlasF64)
    return sizeof(double);
  return type == kBlasF32 ? sizeof(float) : sizeof(uint16_t);
}

template <typename T>
T loadAs(const char *bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

double loadElement(const char *bytes, BlasType type) {
  switch (type) {
  case kBlasF64: return loadAs<double>(bytes);
  case kBlasF32: return loadAs<float>(bytes);
  case kBlasF16: return static_cast<double>(loadAs<_Float16>(bytes));
  case kBlasBF16:
    return std::bit_cast<float>(uint32_t{loadAs<uint16_t>(bytes)} << 16);
  }
  return NAN;
}

/// Rounds to nearest, with ties to even.
uint16_t toBFloat16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value))
    return bits >> 16 | 0x40;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

void storeElement(char *bytes, BlasType type, double value) {
  auto store = [&](auto stored) { std::memcpy(bytes, &stored, sizeof stored); };
  auto single = static_cast<float>(value);
  switch (type) {
  case kBlasF64: return store(value);
  case kBlasF32: return store(single);
  case kBlasF16: return store(static_cast<_Float16>(single));
  case kBlasBF16: return store(toBFloat16(single));
  }
}

/// Tensor cores keep ten bits of a float's fraction.
double toTf32(double value) {
  auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  return std::bit_cast<float>(bits & ~0x1fffU);
}

/// A batch of column-major matrices in device memory.
struct Matrices {
  /// As the matmul sees them.
  int64_t countRows() const {
    return layout == kTransposed ? stored.columns : stored.rows;
  }
  int64_t countColumns() const {
    return layout == kTransposed ? stored.rows : stored.columns;
  }
  bool isValid() const {
    return stored.rows > 0 && stored.columns > 0 &&
           stored.leadingDimension >= stored.rows;
  }

  /// Null after a fault.
  char *findColumn(Memory &memory, int batch, int64_t column,
                   bool isWrite) const {
    size_t width = getElementBytes(stored.type);
    return memory.resolve(
        start +
            (batch * stored.stride + column * stored.leadingDimension) * width,
        stored.rows * width, isWrite);
  }

  /// One matrix as the matmul sees it, column-major with no gaps.
  std::vector<double> read(Memory &memory, int batch) const {
    int64_t rows = stored.rows, columns = stored.columns;
    size_t width = getElementBytes(stored.type);
    std::vector<double> dense(rows * columns);
    for (int64_t column = 0; column < columns; ++column) {
      const char *bytes = findColumn(memory, batch, column, /*isWrite=*/false);
      for (int64_t row = 0; bytes && row < rows; ++row)
        dense[layout == kTransposed ? row * columns + column
                                    : column * rows + row] =
            loadElement(bytes + row * width, stored.type);
    }
    return dense;
  }

  OpaqueBlasMatrix stored;
  BlasLayout layout = kAsStored;
  Address start = 0;
};

struct Gemm {
  Gemm(BlasOperation described, BlasMatrix ofA, BlasMatrix ofB, BlasMatrix ofD)
      : operation(*described), a{*ofA, operation.layoutOfA},
        b{*ofB, operation.layoutOfB}, d{*ofD} {}

  BlasStatus check() const {
    bool shapesAgree = a.countRows() == d.countRows() &&
                       a.countColumns() == b.countRows() &&
                       b.countColumns() == d.countColumns() &&
                       a.stored.batches == d.stored.batches &&
                       b.stored.batches == d.stored.batches;
    if (!a.isValid() || !b.isValid() || !d.isValid() || !shapesAgree)
      return kBlasInvalidValue;
    return areTypesSupported() ? kBlasSuccess : kBlasNotSupported;
  }

  bool areTypesSupported() const {
    BlasType type = a.stored.type;
    bool isDouble = type == kBlasF64;
    bool isWidened = getElementBytes(type) == 2 && d.stored.type == kBlasF32;
    return b.stored.type == type && (d.stored.type == type || isWidened) &&
           (operation.compute == kCompute64) == isDouble &&
           (operation.compute != kComputeTf32 || type == kBlasF32) &&
           operation.scaleType == (isDouble ? kBlasF64 : kBlasF32);
  }

  /// The algorithm's words identify the problem, so that its use on another is
  /// noticed. The last is the workspace that it needs.
  BlasAlgorithm getAlgorithm(uint64_t workspaceBytes) const {
    auto word = [](int64_t value) { return static_cast<uint64_t>(value); };
    return {{word(d.countRows()), word(d.countColumns()), word(b.countRows()),
             word(d.stored.batches), a.stored.type, operation.compute,
             operation.epilogue, workspaceBytes}};
  }

  void run(Memory &memory) const {
    int64_t m = d.countRows(), k = b.countRows();
    BlasType type = d.stored.type;
    std::vector<double> bias(m);
    if (operation.epilogue == kAddBias)
      bias =
          Matrices{{type, m, 1, m}, kAsStored, operation.bias}.read(memory, 0);
    for (int batch = 0; batch < d.stored.batches; ++batch) {
      std::vector<double> left = a.read(memory, batch),
                          right = b.read(memory, batch);
      if (operation.compute == kComputeTf32) {
        std::ranges::transform(left, left.begin(), toTf32);
        std::ranges::transform(right, right.begin(), toTf32);
      }
      for (int64_t column = 0; column < d.countColumns(); ++column) {
        std::vector<double> sums = bias;
        for (int64_t i = 0; i < k; ++i) {
          double factor = right[column * k + i];
          for (int64_t row = 0; row < m; ++row)
            sums[row] += left[i * m + row] * factor;
        }
        char *bytes = d.findColumn(memory, batch, column, /*isWrite=*/true);
        for (int64_t row = 0; bytes && row < m; ++row)
          storeElement(bytes + row * getElementBytes(type), type, sums[row]);
      }
    }
  }

  OpaqueBlasOperation operation;
  Matrices a, b, d;
};

BlasStatus getHeuristic(BlasHandle handle, BlasOperation operation,
                        BlasMatrix a, BlasMatrix b, BlasMatrix c, BlasMatrix d,
                        BlasPreference preference, int wanted,
                        BlasHeuristic *results, int *count) {
  return withHandle(handle, [&](CUctx_st &) {
    *count = 0;
    if (wanted < 1 || c != d)
      return kBlasInvalidValue;
    Gemm gemm(operation, a, b, d);
    if (BlasStatus status = gemm.check(); status != kBlasSuccess)
      return status;
    if (getHardware().blasStatus != kBlasSuccess)
      return getHardware().blasStatus;
    size_t bytes = preference->maxWorkspaceBytes >= kBlasWorkspaceBytes
                       ? kBlasWorkspaceBytes
                       : 0;
    results[0] = {gemm.getAlgorithm(bytes), bytes, kBlasSuccess};
    *count = 1;
    return kBlasSuccess;
  });
}

BlasStatus multiply(BlasHandle handle, BlasOperation operation,
                    const void *alpha, const void *startA, BlasMatrix a,
                    const void *startB, BlasMatrix b, const void *beta,
                    const void *, BlasMatrix c, void *startD, BlasMatrix d,
                    const BlasAlgorithm *algorithm, void *workspace,
                    size_t workspaceBytes, Stream stream) {
  Gemm gemm(operation, a, b, d);
  gemm.a.start = std::bit_cast<Address>(startA);
  gemm.b.start = std::bit_cast<Address>(startB);
  gemm.d.start = std::bit_cast<Address>(startD);
  auto scratch = std::bit_cast<Address>(workspace);
  auto getScale = [&](const void *scale) {
    return loadElement(static_cast<const char *>(scale), operation->scaleType);
  };
  return withHandle(handle, [&](CUctx_st &context) {
    if (BlasStatus status = gemm.check(); status != kBlasSuccess)
      return status;
    if (c != d || !algorithm || getScale(alpha) != 1 || getScale(beta) != 0)
      return kBlasInvalidValue;
    size_t needed = algorithm->data[7];
    Address addresses =
        gemm.a.start | gemm.b.start | gemm.d.start | operation->bias | scratch;
    if (!std::ranges::equal(algorithm->data, gemm.getAlgorithm(needed).data) ||
        workspaceBytes < needed || addresses % kBlasAlignment != 0)
      return kBlasInvalidValue;
    if (!context.memory.fault.empty())
      return kBlasExecutionFailed;
    Result result =
        enqueue(context, stream, Node::doing([=](Memory &memory) {
                  if (needed != 0)
                    memory.resolve(scratch, needed, /*isWrite=*/true);
                  gemm.run(memory);
                }));
    return result == kSuccess ? kBlasSuccess : kBlasExecutionFailed;
  });
}

} // namespace

const Blas &sim::getBlas() {
  static const Blas blas = {.create = create,
                            .destroy = destroy,
                            .createOperation = createOperation,
                            .setOperation = setOperation,
                            .destroyOperation = destroyDescriptor,
                            .createMatrix = createMatrix,
                            .setMatrix = setMatrix,
                            .destroyMatrix = destroyDescriptor,
                            .createPreference = createPreference,
                            .setPreference = setPreference,
                            .destroyPreference = destroyDescriptor,
                            .getHeuristic = getHeuristic,
                            .multiply = multiply};
  return blas;
}
