// RUN: dv-opt %s --dv-join-biases | FileCheck %s

// CHECK-LABEL: func.func @dense
// CHECK: %[[Z:.*]] = core.dot
// CHECK: %[[Y:.*]] = core.map add %[[Z]], {{.*}} -> tensor<6x4xf32>
// CHECK: core.reshape %[[Y]]
func.func @dense(%x: tensor<6x4xf32>, %w: tensor<4x4xf32>, %b: tensor<4xf32>) -> tensor<2x3x4xf32> {
  %z = core.dot %x, %w : tensor<6x4xf32>, tensor<4x4xf32> -> tensor<6x4xf32>
  %rows = core.reshape %z : tensor<6x4xf32> -> tensor<2x3x4xf32>
  %bias = core.broadcast %b : tensor<4xf32> -> tensor<2x3x4xf32>
  %y = core.map add %rows, %bias : tensor<2x3x4xf32>, tensor<2x3x4xf32> -> tensor<2x3x4xf32>
  return %y : tensor<2x3x4xf32>
}

// CHECK-LABEL: func.func @other_columns
// CHECK: core.map add {{.*}} -> tensor<6x2x2xf32>
func.func @other_columns(%x: tensor<6x4xf32>, %w: tensor<4x4xf32>, %b: tensor<2xf32>) -> tensor<6x2x2xf32> {
  %z = core.dot %x, %w : tensor<6x4xf32>, tensor<4x4xf32> -> tensor<6x4xf32>
  %heads = core.reshape %z : tensor<6x4xf32> -> tensor<6x2x2xf32>
  %bias = core.broadcast %b : tensor<2xf32> -> tensor<6x2x2xf32>
  %y = core.map add %heads, %bias : tensor<6x2x2xf32>, tensor<6x2x2xf32> -> tensor<6x2x2xf32>
  return %y : tensor<6x2x2xf32>
}

// CHECK-LABEL: func.func @needed_without_bias
// CHECK: core.map add {{.*}} -> tensor<2x3x4xf32>
func.func @needed_without_bias(%x: tensor<6x4xf32>, %w: tensor<4x4xf32>, %b: tensor<4xf32>)
    -> (tensor<2x3x4xf32>, tensor<6x4xf32>) {
  %z = core.dot %x, %w : tensor<6x4xf32>, tensor<4x4xf32> -> tensor<6x4xf32>
  %rows = core.reshape %z : tensor<6x4xf32> -> tensor<2x3x4xf32>
  %bias = core.broadcast %b : tensor<4xf32> -> tensor<2x3x4xf32>
  %y = core.map add %rows, %bias : tensor<2x3x4xf32>, tensor<2x3x4xf32> -> tensor<2x3x4xf32>
  return %y, %z : tensor<2x3x4xf32>, tensor<6x4xf32>
}
