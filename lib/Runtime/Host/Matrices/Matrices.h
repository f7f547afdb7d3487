// Batches of matrices, for Eigen.

#ifndef DV_LIB_RUNTIME_HOST_MATRICES_MATRICES_H
#define DV_LIB_RUNTIME_HOST_MATRICES_MATRICES_H

#include "Numeric.h"
#include "Strided.h"
#include "dv/Runtime/Builtin.h"

#include <Eigen/Core>

namespace dv::rt {

template <typename T>
using Matrix =
    Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <typename T>
Matrix<T> readMatrix(const Tensor &tensor, int64_t number) {
  Matrix<T> matrix(tensor.dim(tensor.getRank() - 2), tensor.getShape().back());
  widen<T>(tensor, {matrix.data(), static_cast<size_t>(matrix.size())},
           number * matrix.size());
  return matrix;
}

template <typename T>
void writeMatrix(const Matrix<T> &matrix, const Tensor &tensor,
                 int64_t number) {
  narrow<T>({matrix.data(), static_cast<size_t>(matrix.size())}, tensor,
            number * matrix.size());
}

/// Adds a result for each of `shapes`, which follow the first input's batch
/// axes. Returns the number of matrices.
inline int64_t addBatchedResults(Call &call,
                                 std::initializer_list<Shape> shapes) {
  const Tensor &input = call.input(0);
  int64_t count = countBetween(input, 0, input.getRank() - 2);
  for (Shape shape : shapes) {
    shape.insert(shape.begin(), input.getShape().begin(),
                 input.getShape().end() - 2);
    call.addZeros(shape);
  }
  return count;
}

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_MATRICES_MATRICES_H
