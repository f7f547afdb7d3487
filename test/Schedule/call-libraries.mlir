// RUN: dv-opt %s --dv-form-kernels='device library' --dv-call-libraries | FileCheck %s

!w = tensor<512x512xf32>

// CHECK-LABEL: func.func @large
// CHECK-NEXT: plan.library_call "matmul" {lhs = 1 : i64, rhs = 0 : i64, transpose_lhs = false, transpose_rhs = true} or @{{.*}}(%arg1, %arg0)
func.func @large(%x: !w, %w: !w) -> !w {
  %0 = core.transpose %w [1, 0] : !w -> !w
  %1 = core.dot %x, %0 : !w, !w -> !w
  return %1 : !w
}

// CHECK-LABEL: func.func @small
// CHECK-NEXT: plan.launch
func.func @small(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = core.dot %x, %x : tensor<8x8xf32>, tensor<8x8xf32> -> tensor<8x8xf32>
  return %0 : tensor<8x8xf32>
}
