// RUN: dv-opt %s --dv-winograd=min-channels=2 | FileCheck %s

// Sixteen tiles cover 14 by 14, and an input that is not tame goes the plain way.
// CHECK-LABEL: func.func @tiled
// CHECK: %[[WHOLE:.*]] = scf.if {{.*}} -> (tensor<1x16x16x2xf32>)
// CHECK: core.dot {{.*}} : tensor<36x16x2xf32>, tensor<36x2x2xf32>
// CHECK: } else {
// CHECK: core.conv %arg0
// CHECK: core.slice %[[WHOLE]]
func.func @tiled(%x: tensor<1x14x14x2xf32>) -> tensor<1x14x14x2xf32> {
  %one = arith.constant 1 : index
  %w = dv.constant dense<0.5> : tensor<3x3x2x2xf32>
  %0 = core.conv %x, %w lows [%one, %one] {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1}
      : tensor<1x14x14x2xf32>, tensor<3x3x2x2xf32> -> tensor<1x14x14x2xf32>
  return %0 : tensor<1x14x14x2xf32>
}

// Strides, a small image and weights that are not constant are left alone.
// CHECK-LABEL: func.func @plain
// CHECK-NOT: scf.if
// CHECK: return
func.func @plain(%x: tensor<1x28x28x2xf32>, %small: tensor<1x7x7x2xf32>, %given: tensor<3x3x2x2xf32>)
    -> (tensor<1x14x14x2xf32>, tensor<1x7x7x2xf32>, tensor<1x28x28x2xf32>) {
  %one = arith.constant 1 : index
  %w = dv.constant dense<0.5> : tensor<3x3x2x2xf32>
  %0 = core.conv %x, %w lows [%one, %one] {strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>, groups = 1}
      : tensor<1x28x28x2xf32>, tensor<3x3x2x2xf32> -> tensor<1x14x14x2xf32>
  %1 = core.conv %small, %w lows [%one, %one] {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1}
      : tensor<1x7x7x2xf32>, tensor<3x3x2x2xf32> -> tensor<1x7x7x2xf32>
  %2 = core.conv %x, %given lows [%one, %one] {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1}
      : tensor<1x28x28x2xf32>, tensor<3x3x2x2xf32> -> tensor<1x28x28x2xf32>
  return %0, %1, %2 : tensor<1x14x14x2xf32>, tensor<1x7x7x2xf32>, tensor<1x28x28x2xf32>
}
