// RUN: dv-opt %s --split-input-file --dv-narrow-products --verify-diagnostics | FileCheck %s
// RUN: dv-opt %s --split-input-file --dv-narrow-products=precision=bfloat16 | FileCheck %s --check-prefix=BRAIN
// RUN: not dv-opt %s --split-input-file --dv-narrow-products=precision=int8 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: the precision must be float16 or bfloat16

// The cast goes before the view, where it can join the kernel that makes %x.
// CHECK-LABEL: func.func @through_views
// CHECK-NEXT: %[[X:.*]] = core.map cast %arg0 : tensor<4x8xf32> -> tensor<4x8xf16>
// CHECK-NEXT: %[[T:.*]] = core.transpose %[[X]]
// CHECK-NEXT: core.dot %[[X]], %[[T]] : tensor<4x8xf16>, tensor<8x4xf16> -> tensor<4x4xf32>
func.func @through_views(%x: tensor<4x8xf32>) -> tensor<4x4xf32> {
  %t = core.transpose %x [1, 0] : tensor<4x8xf32> -> tensor<8x4xf32>
  %y = core.dot %x, %t : tensor<4x8xf32>, tensor<8x4xf32> -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// CHECK-LABEL: func.func @left_alone
// CHECK-NOT: f16
// CHECK: return
func.func @left_alone(%wide: tensor<4x4xf64>, %host: tensor<4x4xf32>) -> (tensor<4x4xf64>, tensor<4x4xf32>) {
  %0 = core.dot %wide, %wide : tensor<4x4xf64>, tensor<4x4xf64> -> tensor<4x4xf64>
  %1 = core.dot %host, %host {dv.host} : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return %0, %1 : tensor<4x4xf64>, tensor<4x4xf32>
}

// -----
// BRAIN-LABEL: func.func @large_weights
// BRAIN: core.dot {{.*}} : tensor<4x4xbf16>, tensor<4x4xbf16> -> tensor<4x4xf32>
func.func @large_weights(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %w = dv.constant dense<7.0e4> : tensor<4x4xf32>
  // expected-error @below {{is too large for float16; use --precision=bfloat16}}
  %y = core.dot %x, %w : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}
