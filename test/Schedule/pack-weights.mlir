// RUN: dv-opt %s --dv-pack-weights='vector-bytes=8 tile-vectors=1' --dv-precompute | FileCheck %s

// The weights are stored in panels two columns wide.
// CHECK-LABEL: func.func @floats
// CHECK: %[[W:.*]] = dv.constant dense<{{\[\[\[}}1.{{0*}}e+00, 2.{{0*}}e+00]], {{\[\[}}3.{{0*}}e+00, 0.{{0*}}e+00]]]>
// CHECK: %[[COLUMNS:.*]] = core.unpanel %[[W]] axis 0 : tensor<2x1x2xf32> -> tensor<1x3xf32>
// CHECK: core.dot %arg0, %[[COLUMNS]]
func.func @floats(%x: tensor<4x1xf32>) -> tensor<4x3xf32> {
  %w = dv.constant dense<[[1.0, 2.0, 3.0]]> : tensor<1x3xf32>
  %0 = core.dot %x, %w : tensor<4x1xf32>, tensor<1x3xf32> -> tensor<4x3xf32>
  return %0 : tensor<4x3xf32>
}

// CHECK-LABEL: func.func @integers
// CHECK-NOT: core.unpanel
func.func @integers(%x: tensor<2x2xi32>) -> tensor<2x2xi32> {
  %0 = core.dot %x, %x : tensor<2x2xi32>, tensor<2x2xi32> -> tensor<2x2xi32>
  return %0 : tensor<2x2xi32>
}
