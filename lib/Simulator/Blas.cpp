// A strict stand-in for the cuBLAS calls that dv makes.

#include "Gpu.h"

#include <algorithm>
#include <bit>

using namespace dv::rt::cuda;
using namespace dv::rt::cuda::sim;

struct cublasContext {
  Stream stream = nullptr;
  BlasMath math = kDefaultMath;
};

namespace {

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
  auto owned = std::make_shared<cublasContext>();
  getCurrent()->handles[ *handle = owned.get()] = owned;
  return kBlasSuccess;
}

BlasStatus destroy(BlasHandle handle) {
  return withHandle(handle, [&](CUctx_st &context) {
    context.handles.erase(handle);
    return kBlasSuccess;
  });
}

BlasStatus setStream(BlasHandle handle, Stream stream) {
  return withHandle(handle, [&](CUctx_st &) {
    handle->stream = stream;
    return kBlasSuccess;
  });
}

BlasStatus setMath(BlasHandle handle, BlasMath math) {
  return withHandle(handle, [&](CUctx_st &) {
    handle->math = math;
    return kBlasSuccess;
  });
}

/// A batch of column-major matrices in device memory.
template <typename T>
struct Matrices {
  /// `rows` and `columns` are as the GEMM sees them.
  Matrices(const T *start, BlasLayout layout, int rows, int columns, int lead,
           long long stride)
      : start(std::bit_cast<Address>(start)),
        isTransposed(layout == kTransposed),
        rows(isTransposed ? columns : rows),
        columns(isTransposed ? rows : columns), lead(lead), stride(stride) {}

  bool isValid() const {
    return rows >= 0 && columns >= 0 && lead >= std::max(rows, 1);
  }

  /// Null after a fault.
  T *findColumn(Memory &memory, int batch, int64_t column, bool isWrite) const {
    Address address = start + (batch * stride + column * lead) * sizeof(T);
    return reinterpret_cast<T *>(
        memory.resolve(address, rows * sizeof(T), isWrite));
  }

  /// One matrix as the GEMM sees it, column-major with no gaps.
  std::vector<T> read(Memory &memory, int batch) const {
    std::vector<T> dense(int64_t{rows} * columns);
    for (int64_t column = 0; column < columns; ++column) {
      const T *values = findColumn(memory, batch, column, /*isWrite=*/false);
      for (int64_t row = 0; values && row < rows; ++row)
        dense[isTransposed ? row * columns + column : column * rows + row] =
            values[row];
    }
    return dense;
  }

  Address start;
  bool isTransposed;
  int rows, columns, lead;
  long long stride;
};

/// Tensor cores keep ten bits of a float's fraction.
template <typename T>
T toTf32(T value) {
  if constexpr (std::is_same_v<T, float>)
    return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & ~0x1fffU);
  return value;
}

/// A column-major matrix of `m` by `k`, times a column.
template <typename T>
std::vector<double> multiplyColumn(const std::vector<T> &matrix,
                                   const T *column, int64_t m, int64_t k) {
  std::vector<double> sums(m);
  for (int64_t step = 0; step < k; ++step) {
    double factor = column[step];
    for (int64_t row = 0; row < m; ++row)
      sums[row] += matrix[step * m + row] * factor;
  }
  return sums;
}

template <typename T>
BlasStatus multiply(BlasHandle handle, BlasLayout layoutA, BlasLayout layoutB,
                    int m, int n, int k, const T *alpha, const T *startA,
                    int leadA, long long strideA, const T *startB, int leadB,
                    long long strideB, const T *beta,
                    T *startC, // NOLINT(readability-non-const-parameter)
                    int leadC, long long strideC, int batches) {
  Matrices<T> a(startA, layoutA, m, k, leadA, strideA),
      b(startB, layoutB, k, n, leadB, strideB),
      c(startC, kAsStored, m, n, leadC, strideC);
  return withHandle(handle, [&](CUctx_st &context) {
    // The default stream, which a handle starts with, is not modelled.
    if (!a.isValid() || !b.isValid() || !c.isValid() || batches < 0 ||
        !context.streams.contains(handle->stream))
      return kBlasInvalidValue;
    if (getHardware().blasStatus != kBlasSuccess)
      return getHardware().blasStatus;
    if (!context.memory.fault.empty())
      return kBlasExecutionFailed;
    handle->stream->queue.push_back([=, &memory = context.memory,
                                     scale = *alpha, kept = *beta,
                                     math = handle->math] {
      for (int batch = 0; batch < batches; ++batch) {
        std::vector<T> left = a.read(memory, batch),
                       right = b.read(memory, batch);
        if (math == kTf32Math) {
          std::ranges::transform(left, left.begin(), toTf32<T>);
          std::ranges::transform(right, right.begin(), toTf32<T>);
        }
        // With a beta of 0, cuBLAS does not read the old result.
        std::vector<T> old =
            kept == 0 ? std::vector<T>() : c.read(memory, batch);
        for (int64_t column = 0; column < n; ++column) {
          std::vector<double> sums =
              multiplyColumn(left, right.data() + column * k, m, k);
          T *target = c.findColumn(memory, batch, column, /*isWrite=*/true);
          for (int64_t row = 0; target && row < m; ++row)
            target[row] = static_cast<T>(scale * sums[row]) +
                          (kept == 0 ? 0 : kept * old[column * m + row]);
        }
      }
    });
    return kBlasSuccess;
  });
}

} // namespace

const Blas &sim::getBlas() {
  static const Blas blas = {create,  destroy,         setStream,
                            setMath, multiply<float>, multiply<double>};
  return blas;
}
