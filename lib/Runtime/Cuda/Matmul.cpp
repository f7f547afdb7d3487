// Large matmuls through cuBLASLt.
//
// The library is column-major, so it sees each matrix transposed. It is asked
// for the transpose of the result, which is the matmul in the other order. Its
// bias, with an element for each of its rows, is then one for each of our
// columns.
//
// The call itself waits in the stream's command list. The algorithm is chosen
// before that, while a refusal can still fall back to the generated kernel.

#include "Cuda/Matmul.h"

#include <algorithm>
#include <climits>
#include <iostream>

using namespace dv::rt;
using namespace dv::rt::cuda;

/// Says once for each GPU why the library is not used.
static void giveUpOnBlas(Gpu &gpu, std::string_view cause) {
  if (!gpu.isBlasUnusable.exchange(true))
    std::cerr << join("dv: warning: generated kernels do the large matmuls, "
                      "because ",
                      cause, "\n");
}

/// The library that was found may be older than the chip.
static void giveUpOnBlas(Gpu &gpu, BlasStatus status) {
  giveUpOnBlas(gpu, join("the installed cuBLASLt does not work on this GPU "
                         "(status ",
                         +status, ")"));
}

namespace {

/// The library's objects for one problem.
class Descriptors {
public:
  Descriptors(const Blas &blas, const MatmulProblem &problem, const void *bias)
      : blas(blas) {
    BlasType scaleType = problem.compute == kCompute64 ? kBlasF64 : kBlasF32;
    if (!note(blas.createOperation(&operation, problem.compute, scaleType)))
      return;
    set(blas.setOperation, operation, kLayoutOfA, problem.rhs.layout);
    set(blas.setOperation, operation, kLayoutOfB, problem.lhs.layout);
    set(blas.setOperation, operation, kEpilogue, problem.epilogue);
    if (bias)
      set(blas.setOperation, operation, kBiasAddress, bias);
    describe(a, problem.rhs, problem.batches);
    describe(b, problem.lhs, problem.batches);
    describe(c, problem.result, problem.batches);
  }
  Descriptors(const Descriptors &) = delete;
  Descriptors &operator=(const Descriptors &) = delete;
  ~Descriptors() {
    if (preference)
      blas.destroyPreference(preference);
    for (BlasMatrix matrix : {a, b, c})
      if (matrix)
        blas.destroyMatrix(matrix);
    if (operation)
      blas.destroyOperation(operation);
  }

  BlasStatus findAlgorithm(BlasHandle handle, BlasHeuristic &found) {
    // What NVIDIA recommends for Hopper. Only what is needed is allocated.
    constexpr uint64_t kMostWorkspaceBytes = 32 << 20;
    if (!note(blas.createPreference(&preference)))
      return status;
    set(blas.setPreference, preference, kMaxWorkspaceBytes,
        kMostWorkspaceBytes);
    // The other ways to split K round partial sums to the result's type.
    set(blas.setPreference, preference, kReductionSchemes,
        kReduceInComputeType);
    if (status != kBlasSuccess)
      return status;
    int count = 0;
    if (!note(blas.getHeuristic(handle, operation, a, b, c, c, preference, 1,
                                &found, &count)))
      return status;
    return count == 0 ? kBlasNotSupported : found.state;
  }

  BlasOperation operation = nullptr;
  BlasMatrix a = nullptr, b = nullptr, c = nullptr;
  /// The first failure.
  BlasStatus status = kBlasSuccess;

private:
  /// Whether all has gone well so far.
  bool note(BlasStatus next) {
    if (status == kBlasSuccess)
      status = next;
    return status == kBlasSuccess;
  }

  template <typename Setter, typename Object, typename Key, typename Value>
  void set(Setter setter, Object object, Key key, Value value) {
    note(setter(object, key, static_cast<const void *>(&value), sizeof(Value)));
  }

  void describe(BlasMatrix &matrix, const StoredMatrices &stored,
                int64_t batches) {
    if (!note(blas.createMatrix(&matrix, stored.type, stored.columns,
                                stored.rows, stored.columns)) ||
        batches == 1)
      return;
    set(blas.setMatrix, matrix, kBatchCount, static_cast<int32_t>(batches));
    set(blas.setMatrix, matrix, kBatchStride, stored.stride);
  }

  const Blas &blas;
  BlasPreference preference = nullptr;
};

/// A command for a CommandList.
struct MatmulCall {
  /// A BlasStatus is passed on as a Result from this number up.
  static constexpr unsigned kFirstStatus = 1 << 16;

  Result issue(const Driver &, Stream stream, std::span<uint64_t>) const {
    BlasStatus status = problem.compute == kCompute64 ? call<double>(stream)
                                                      : call<float>(stream);
    if (status == kBlasSuccess)
      return kSuccess;
    if (status == kBlasOutOfMemory)
      return kOutOfMemory;
    return static_cast<Result>(kFirstStatus + status);
  }

  static void report(Gpu &gpu, Result result) {
    if (result < kFirstStatus)
      return gpu.check(result, "calling cuBLASLt");
    auto status = static_cast<BlasStatus>(result - kFirstStatus);
    giveUpOnBlas(gpu, status);
    fail("cuBLASLt failed with status ", +status,
         "; compile with --no-cublas to do without it");
  }

  template <typename Scale>
  BlasStatus call(Stream stream) const {
    Descriptors described(*blas, problem, bias);
    if (described.status != kBlasSuccess)
      return described.status;
    Scale one = 1, zero = 0;
    return blas->multiply(handle, described.operation, &one, rhs, described.a,
                          lhs, described.b, &zero, result, described.c, result,
                          described.c, &algorithm, workspace, workspaceBytes,
                          stream);
  }

  const Blas *blas;
  BlasHandle handle;
  MatmulProblem problem;
  BlasAlgorithm algorithm;
  void *lhs, *rhs, *result, *bias, *workspace;
  size_t workspaceBytes;
};

} // namespace

static std::optional<BlasType> getBlasType(DType dtype) {
  switch (dtype) {
  case DType::F32: return kBlasF32;
  case DType::F64: return kBlasF64;
  case DType::F16: return kBlasF16;
  case DType::BF16: return kBlasBF16;
  default: return std::nullopt;
  }
}

static std::span<const int64_t> getBatchShape(const Tensor &tensor) {
  return std::span(tensor.getShape()).first(tensor.getRank() - 2);
}

/// Nothing if the library cannot take `tensor` as a part of this result.
static std::optional<StoredMatrices>
getMatrices(const Tensor &tensor, bool isTransposed, const Tensor &result) {
  std::optional<BlasType> type = getBlasType(tensor.getDType());
  if (!type || tensor.getRank() < 2 || tensor.size() == 0)
    return std::nullopt;
  int64_t rows = tensor.dim(tensor.getRank() - 2);
  int64_t columns = tensor.getShape().back();
  bool isSingle = tensor.size() == rows * columns;
  if (!isSingle &&
      !std::ranges::equal(getBatchShape(tensor), getBatchShape(result)))
    return std::nullopt;
  return StoredMatrices{rows, columns, isSingle ? 0 : rows * columns, *type,
                        isTransposed ? kTransposed : kAsStored};
}

/// The rows and the columns, as the matmul sees them.
static std::pair<int64_t, int64_t> getExtents(const StoredMatrices &stored) {
  if (stored.layout == kTransposed)
    return {stored.columns, stored.rows};
  return {stored.rows, stored.columns};
}

static bool areTypesSupported(const MatmulOperands &operands) {
  DType dtype = operands.lhs.getDType(), result = operands.result.getDType();
  bool isWidened = getWidth(dtype) == 2 && result == DType::F32;
  return operands.rhs.getDType() == dtype && (result == dtype || isWidened);
}

static bool isRowOf(const Tensor &bias, const Tensor &result) {
  int64_t columns = result.getShape().back();
  return bias.getDType() == result.getDType() && bias.getRank() > 0 &&
         bias.getShape().back() == columns && bias.size() == columns;
}

static std::optional<MatmulProblem> getProblem(const MatmulOperands &operands,
                                               bool allowsTf32) {
  auto result = getMatrices(operands.result, false, operands.result);
  if (!result || !areTypesSupported(operands))
    return std::nullopt;
  auto lhs = getMatrices(operands.lhs, operands.transposeLhs, operands.result);
  auto rhs = getMatrices(operands.rhs, operands.transposeRhs, operands.result);
  if (!lhs || !rhs ||
      (operands.bias && !isRowOf(*operands.bias, operands.result)))
    return std::nullopt;
  auto [m, k] = getExtents(*lhs);
  int64_t n = result->columns,
          batches = operands.result.size() / (result->rows * n);
  if (m != result->rows || getExtents(*rhs) != std::pair(k, n) ||
      std::max({m * batches, n, k}) > INT_MAX)
    return std::nullopt;

  // Batches that share their weights are one tall matrix, which tiles better.
  if (rhs->stride == 0 && lhs->stride != 0 && lhs->layout == kAsStored) {
    lhs->rows = result->rows = m * batches;
    lhs->stride = result->stride = 0;
    batches = 1;
  }
  BlasCompute compute = kCompute32;
  if (lhs->type == kBlasF64)
    compute = kCompute64;
  else if (lhs->type == kBlasF32 && allowsTf32)
    compute = kComputeTf32;
  return MatmulProblem{*lhs,    *rhs,
                       *result, batches,
                       compute, operands.bias ? kAddBias : kNoEpilogue};
}

/// On an H100 the library was 1.6 to 2.7 times as fast as a kernel like dv's on
/// these. At float32's full accuracy it was level or behind.
static bool beatsTensorCoreKernel(const MatmulProblem &problem) {
  constexpr int64_t kFewestRows = 1024;
  bool isFullFloat32 =
      problem.lhs.type == kBlasF32 && problem.compute == kCompute32;
  return !isFullFloat32 && problem.batches * problem.result.rows >= kFewestRows;
}

BlasMatmul::~BlasMatmul() {
  if (!handle)
    return;
  // The graphs may hold what belongs to the handle.
  stream.dropGraphs();
  stream.close([&](const Driver &) { blas->destroy(handle); });
}

bool BlasMatmul::open() {
  Gpu &gpu = *stream.gpu;
  if (gpu.isBlasUnusable)
    return false;
  if (handle)
    return true;
  blas = gpu.enter()->findBlas();
  if (!blas) {
    giveUpOnBlas(gpu, "cuBLASLt is not installed; install nvidia-cublas with "
                      "pip, or set CUDA_HOME");
    return false;
  }
  BlasHandle created = nullptr;
  BlasStatus status = stream.retry(
      [&](const Driver &) { return blas->create(&created); }, kBlasOutOfMemory);
  if (status == kBlasSuccess)
    handle = created;
  else if (status != kBlasOutOfMemory)
    giveUpOnBlas(gpu, status);
  return handle != nullptr;
}

std::optional<BlasHeuristic> BlasMatmul::choose(const MatmulProblem &problem,
                                                const void *bias) {
  constexpr size_t kMostChoices = 4096;
  if (auto known = choices.find(problem); known != choices.end())
    return known->second;
  // The heuristic assumes addresses at multiples of 256, which every block has.
  Entered entered = stream.gpu->enter();
  BlasHeuristic found{};
  BlasStatus status =
      Descriptors(*blas, problem, bias).findAlgorithm(handle, found);
  if (status == kBlasOutOfMemory)
    return std::nullopt;
  if (status == kBlasWrongChip)
    giveUpOnBlas(*stream.gpu, status);
  if (choices.size() == kMostChoices)
    choices.clear();
  std::optional<BlasHeuristic> &choice = choices[problem];
  if (status == kBlasSuccess)
    choice = found;
  return choice;
}

bool BlasMatmul::multiply(const MatmulOperands &operands, bool allowsTf32,
                          bool kernelUsesTensorCores) {
  std::optional<MatmulProblem> problem = getProblem(operands, allowsTf32);
  if (!problem || (kernelUsesTensorCores && !beatsTensorCoreKernel(*problem)) ||
      !open())
    return false;
  void *bias = operands.bias ? getDeviceData(*operands.bias) : nullptr;
  std::optional<BlasHeuristic> choice = choose(*problem, bias);
  if (!choice)
    return false;
  std::shared_ptr<Buffer> workspace;
  if (choice->workspaceBytes != 0)
    workspace = stream.allocate(choice->workspaceBytes);
  stream.add(MatmulCall{
      blas, handle, *problem, choice->algorithm, getDeviceData(operands.lhs),
      getDeviceData(operands.rhs), getDeviceData(operands.result), bias,
      workspace ? workspace->data : nullptr, choice->workspaceBytes});
  return true;
}
