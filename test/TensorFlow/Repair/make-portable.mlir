// RUN: dv-opt %s --split-input-file --dv-make-portable --verify-diagnostics | FileCheck %s

// The transposes between the layers cancel, across the activation too.
// CHECK-LABEL: func.func @channels_first
// CHECK: "Transpose"(%arg0
// CHECK-NEXT: "Conv2D"{{.*}}data_format = "NHWC", padding = "SAME", strides = [1, 2, 3, 1]
// CHECK-NEXT: "Relu"
// CHECK-NEXT: "MaxPool"{{.*}}data_format = "NHWC", ksize = [1, 4, 5, 1]
// CHECK-NEXT: dv.constant dense<[0, 3, 1, 2]>
// CHECK-NEXT: "Transpose"
// CHECK-NEXT: return
// expected-remark @unknown {{moved the channels of 2 ops last}}
func.func @channels_first(%x: tensor<*xf32>, %w: tensor<*xf32>) -> tensor<*xf32> {
  %0 = graph.op "Conv2D"(%x, %w) {data_format = "NCHW", padding = "SAME", strides = [1, 1, 2, 3]}
      : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %1 = graph.op "Relu"(%0) : (tensor<*xf32>) -> tensor<*xf32>
  %2 = graph.op "MaxPool"(%1) {data_format = "NCHW", ksize = [1, 1, 4, 5], padding = "SAME", strides = [1, 1, 1, 1]}
      : (tensor<*xf32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}

// -----
// CHECK-LABEL: func.func @channels_last
// CHECK-NOT: Transpose
func.func @channels_last(%x: tensor<*xf32>, %w: tensor<*xf32>) -> tensor<*xf32> {
  %0 = graph.op "Conv2D"(%x, %w) {padding = "SAME", strides = [1, 1, 1, 1]} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}

// -----
func.func @unknown_depth(%x: tensor<*xf32>) {
  // expected-error @below {{its number of layers is not known}}
  %0:4 = graph.op "CudnnRNN"(%x, %x, %x, %x)
      : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>)
  return
}
