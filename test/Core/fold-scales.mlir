// RUN: dv-opt %s --dv-fold-scales --dv-precompute | FileCheck %s

// CHECK-LABEL: func.func @scaled
// CHECK: %[[W:.*]] = dv.constant dense<{{\[\[}}1.{{0*}}e+01, 4.{{0*}}e+01, 9.{{0*}}e+01]]>
// CHECK: core.dot %arg0, %[[W]]
// CHECK-NOT: core.map mul
func.func @scaled(%x: tensor<4x1xf32>) -> tensor<4x3xf32> {
  %w = dv.constant dense<[[1.0, 2.0, 3.0]]> : tensor<1x3xf32>
  %s = dv.constant dense<[10.0, 20.0, 30.0]> : tensor<3xf32>
  %0 = core.dot %x, %w : tensor<4x1xf32>, tensor<1x3xf32> -> tensor<4x3xf32>
  %1 = core.broadcast %s : tensor<3xf32> -> tensor<4x3xf32>
  %2 = core.map mul %0, %1 : tensor<4x3xf32>, tensor<4x3xf32> -> tensor<4x3xf32>
  return %2 : tensor<4x3xf32>
}

// An infinite scale would turn a zero weight into NaN, so it stays outside.
// CHECK-LABEL: func.func @infinite
// CHECK: core.map mul
func.func @infinite(%x: tensor<4x1xf32>) -> tensor<4x2xf32> {
  %w = dv.constant dense<[[0.0, 2.0]]> : tensor<1x2xf32>
  %s = dv.constant dense<0x7F800000> : tensor<f32>
  %0 = core.dot %x, %w : tensor<4x1xf32>, tensor<1x2xf32> -> tensor<4x2xf32>
  %1 = core.broadcast %s : tensor<f32> -> tensor<4x2xf32>
  %2 = core.map mul %0, %1 : tensor<4x2xf32>, tensor<4x2xf32> -> tensor<4x2xf32>
  return %2 : tensor<4x2xf32>
}
