// RUN: dv-opt %s --split-input-file --dv-lower --dv-optimize --dv-schedule=cpu=avx2 | FileCheck %s --check-prefix=CPU
// RUN: dv-opt %s --split-input-file --dv-lower --dv-optimize --dv-schedule='target=cuda cublas=false' \
// RUN:   | FileCheck %s --check-prefix=GPU

// -----
// CPU: schedules = [#plan.schedule<flat>]
// GPU: schedules = [#plan.schedule<flat, threads = 256, vector = 4>]
!t = tensor<*xf32>
func.func @f(%a0: tensor<?x8xf32>) -> !t {
  %y = graph.op "Exp"(%a0) : (tensor<?x8xf32>) -> !t
  return %y : !t
}

// -----
// The tile grows with the batch.
// CPU: schedules = [#plan.schedule<gemm, vector = 8, tile = [6, 16]>]
// GPU: schedules = [#plan.schedule<gemm, threads = 64, tile = [32, 4, 16], when = <{{.*}}, at_most = 1023>>, #plan.schedule<gemm, threads = 256, tile = [64, 4, 16], when = <{{.*}}, at_most = 4095>>, #plan.schedule<gemm, threads = 256, tile = [128, 8, 8]>]
!t = tensor<*xf32>
func.func @f(%a0: tensor<?x512xf32>, %a1: tensor<512x512xf32>) -> !t {
  %y = graph.op "MatMul"(%a0, %a1) : (tensor<?x512xf32>, tensor<512x512xf32>) -> !t
  return %y : !t
}

// -----
// CPU: schedules = [#plan.schedule<gemm, vector = 8, tile = [6, 16]>]
// GPU: schedules = [#plan.schedule<gemm, threads = 256, tile = [64, 4, 16]>,
// GPU-SAME: #plan.schedule<mma, threads = 128, tile = [32, 32, 4]>,
// GPU-SAME: #plan.schedule<mma, threads = 128, tile = [64, 64, 3]>,
// GPU-SAME: #plan.schedule<mma, threads = 128, tile = [128, 64, 3]>]
!t = tensor<*xf32>
func.func @f(%a0: tensor<1024x512xf32>, %a1: tensor<512x512xf32>) -> !t {
  %y = graph.op "MatMul"(%a0, %a1) : (tensor<1024x512xf32>, tensor<512x512xf32>) -> !t
  return %y : !t
}

// -----
// A warp for a short row, and a block for a long one.
// CPU: schedules = [#plan.schedule<rows>]
// GPU: schedules = [#plan.schedule<rows, threads = 256, lanes = 32, when = <{{.*}}, at_most = 2048>>, #plan.schedule<rows, threads = 256, lanes = 256>]
!t = tensor<*xf32>
func.func @f(%a0: tensor<?x?xf32>) -> !t {
  %y = graph.op "Softmax"(%a0) : (tensor<?x?xf32>) -> !t
  return %y : !t
}

// -----
// CPU: schedules = [#plan.schedule<columns, tile = [64]>]
// GPU: schedules = [#plan.schedule<columns, threads = 256, lanes = 8>]
!t = tensor<*xf32>
func.func @f(%a0: tensor<100x64xf32>) -> !t {
  %axis = dv.constant dense<0> : tensor<i32>
  %y = graph.op "Sum"(%a0, %axis) : (tensor<100x64xf32>, tensor<i32>) -> !t
  return %y : !t
}

// -----
// An image with no pixels has none to stand for the padding.
// CPU: schedules = [#plan.schedule<columns, tile = [8], when = <{{.*}}, at_most = 0>>, #plan.schedule<window, lanes = 4>]
// GPU: schedules = [#plan.schedule<nest, threads = 256, vector = 4>]
!t = tensor<*xf32>
func.func @f(%a0: tensor<1x?x?x8xf32>) -> !t {
  %y = graph.op "MaxPool"(%a0) {ksize = [1, 2, 2, 1], strides = [1, 1, 1, 1], padding = "SAME"} : (tensor<1x?x?x8xf32>) -> !t
  return %y : !t
}
