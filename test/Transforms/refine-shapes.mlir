// RUN: dv-opt %s --split-input-file --dv-refine-shapes | FileCheck %s

// Shapes are followed through partly known vectors.
// CHECK-LABEL: func.func @shapes
// CHECK-SAME: -> (tensor<?x12xf32>, tensor<i32>)
// CHECK: graph.op "Unpack"{{.*}} -> (tensor<i32>, tensor<i32>, tensor<i32>)
func.func @shapes(%x: tensor<?x3x4xf32>) -> (tensor<*xf32>, tensor<*xi32>) {
  %shape = graph.op "Shape"(%x) : (tensor<?x3x4xf32>) -> tensor<*xi32>
  %parts:3 = graph.op "Unpack"(%shape) : (tensor<*xi32>) -> (tensor<*xi32>, tensor<*xi32>, tensor<*xi32>)
  %open = dv.constant dense<-1> : tensor<i32>
  %flat = graph.op "Pack"(%parts#0, %open) : (tensor<*xi32>, tensor<i32>) -> tensor<*xi32>
  %y = graph.op "Reshape"(%x, %flat) : (tensor<?x3x4xf32>, tensor<*xi32>) -> tensor<*xf32>
  return %y, %parts#2 : tensor<*xf32>, tensor<*xi32>
}

// -----
// A called function keeps its type, and an unknown op its results'.
// CHECK-LABEL: func.func private @callee
// CHECK-SAME: -> tensor<*xf32>
// CHECK: graph.op "Neg"{{.*}} -> tensor<2xf32>
// CHECK: graph.op "Vendor>Op"{{.*}} -> tensor<*xf32>
func.func private @callee(%x: tensor<2xf32>) -> tensor<*xf32> {
  %y = graph.op "Neg"(%x) : (tensor<2xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
func.func @caller(%x: tensor<2xf32>) -> tensor<*xf32> {
  %y = func.call @callee(%x) : (tensor<2xf32>) -> tensor<*xf32>
  %z = graph.op "Vendor>Op"(%y) outputs ["z"] : (tensor<*xf32>) -> tensor<*xf32>
  return %z : tensor<*xf32>
}
