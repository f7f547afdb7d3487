// RUN: dv-opt %s --dv-pack-for-tensor-cores --dv-precompute | FileCheck %s
// RUN: dv-opt %s --dv-pack-for-tensor-cores --dv-precompute --dv-form-kernels=device \
// RUN:   --dv-choose-schedules='device tf32 tile=64x64 splits=2' | FileCheck %s --check-prefix=FORCED

// FORCED: plan.kernel
// FORCED-SAME: #plan.schedule<gemm
// FORCED-SAME: #plan.schedule<mma, threads = 128, tile = [64, 64, 3], splits = 2, tf32 = true>]

// CHECK-LABEL: func.func @whole_chunks
// CHECK: %[[W:.*]] = core.unpanel {{.*}} : tensor<32x8x1xf32> -> tensor<8x32xf32>
// CHECK-NEXT: core.dot %arg0, %[[W]]
func.func @whole_chunks(%x: tensor<16x8xf32>) -> tensor<16x32xf32> {
  %w = dv.constant dense<1.0> : tensor<8x32xf32>
  %y = core.dot %x, %w : tensor<16x8xf32>, tensor<8x32xf32> -> tensor<16x32xf32>
  return %y : tensor<16x32xf32>
}

// A chunk has eight halves.
// CHECK-LABEL: func.func @widened
// CHECK: core.pad %arg0{{.*}} -> tensor<16x32xf16>
// CHECK: core.unpanel {{.*}} : tensor<8x32x1xf16> -> tensor<32x8xf16>
func.func @widened(%x: tensor<16x27xf16>) -> tensor<16x8xf16> {
  %w = dv.constant dense<1.0> : tensor<27x8xf16>
  %y = core.dot %x, %w : tensor<16x27xf16>, tensor<27x8xf16> -> tensor<16x8xf16>
  return %y : tensor<16x8xf16>
}

// One is thin, one has weights that vary and meet few rows, and one is float64.
// CHECK-LABEL: func.func @left_alone
// CHECK-NOT: core.unpanel
func.func @left_alone(%x: tensor<16x16xf32>, %wide: tensor<16x16xf64>)
    -> (tensor<16x1xf32>, tensor<16x16xf32>, tensor<16x16xf64>) {
  %column = dv.constant dense<1.0> : tensor<16x1xf32>
  %w = dv.constant dense<1.0> : tensor<16x16xf64>
  %0 = core.dot %x, %column : tensor<16x16xf32>, tensor<16x1xf32> -> tensor<16x1xf32>
  %1 = core.dot %x, %x : tensor<16x16xf32>, tensor<16x16xf32> -> tensor<16x16xf32>
  %2 = core.dot %wide, %w : tensor<16x16xf64>, tensor<16x16xf64> -> tensor<16x16xf64>
  return %0, %1, %2 : tensor<16x1xf32>, tensor<16x16xf32>, tensor<16x16xf64>
}
