// RUN: dv-opt %s --dv-lower-to-core --dv-fold-padding | FileCheck %s
// RUN: dv-opt %s --dv-lower-to-core --dv-fold-padding=device | FileCheck %s --check-prefix=GPU

// CHECK-LABEL: func.func @deep
// CHECK-NOT: core.pad
// CHECK: core.conv %arg0
func.func @deep(%x: tensor<1x4x4x8xf32>, %w: tensor<3x3x8x2xf32>) -> tensor<*xf32> {
  %p = dv.constant dense<[[0, 0], [1, 0], [0, 2], [0, 0]]> : tensor<4x2xi32>
  %0 = graph.op "Pad"(%x, %p) : (tensor<1x4x4x8xf32>, tensor<4x2xi32>) -> tensor<*xf32>
  %1 = graph.op "Conv2D"(%0, %w) {padding = "VALID"} : (tensor<*xf32>, tensor<3x3x8x2xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// CHECK-LABEL: func.func @shallow
// CHECK: %[[WIDER:.*]] = core.pad %arg0{{.*}} -> tensor<1x4x6x3xf32>
// CHECK: core.conv %[[WIDER]]
// GPU-LABEL: func.func @shallow
// GPU-NOT: core.pad
// GPU: core.conv %arg0
func.func @shallow(%x: tensor<1x4x4x3xf32>, %w: tensor<3x3x3x2xf32>) -> tensor<*xf32> {
  %0 = graph.op "Conv2D"(%x, %w) {padding = "SAME"} : (tensor<1x4x4x3xf32>, tensor<3x3x3x2xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}

// Only zeros are a convolution's padding.
// CHECK-LABEL: func.func @ones
// CHECK: core.pad
func.func @ones(%x: tensor<1x4x4x8xf32>, %w: tensor<3x3x8x2xf32>) -> tensor<*xf32> {
  %p = dv.constant dense<[[0, 0], [1, 0], [0, 2], [0, 0]]> : tensor<4x2xi32>
  %one = dv.constant dense<1.0> : tensor<f32>
  %0 = graph.op "PadV2"(%x, %p, %one) : (tensor<1x4x4x8xf32>, tensor<4x2xi32>, tensor<f32>) -> tensor<*xf32>
  %1 = graph.op "Conv2D"(%0, %w) {padding = "VALID"} : (tensor<*xf32>, tensor<3x3x8x2xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}
