// RUN: dv-opt %s --dv-lower-to-core --dv-hoist-loops | FileCheck %s

// The input's product leaves the loop, and the state's stays.
// CHECK-LABEL: func.func @recur
// CHECK: core.dot {{.*}} : tensor<10x3xf32>, tensor<3x3xf32>
// CHECK: scf.while
// CHECK: core.require
// CHECK: core.slice {{.*}} : tensor<5x2x3xf32> -> tensor<1x2x3xf32>
// CHECK: core.dot {{.*}} : tensor<2x3xf32>, tensor<3x3xf32>
// CHECK-NOT: core.dot
func.func @recur(%x: tensor<5x2x3xf32>, %w: tensor<3x3xf32>, %h: tensor<2x3xf32>, %n: tensor<i32>)
    -> tensor<2x3xf32> {
  %open = dv.constant dense<-1> : tensor<i32>
  %steps = graph.op "TensorListFromTensor"(%x, %open) : (tensor<5x2x3xf32>, tensor<i32>) -> tensor<!dv.variant>
  %r:2 = scf.while (%i = %n, %state = %h) : (tensor<i32>, tensor<2x3xf32>) -> (tensor<i32>, tensor<2x3xf32>) {
    %c = graph.truth %i : tensor<i32>
    scf.condition(%c) %i, %state : tensor<i32>, tensor<2x3xf32>
  } do {
  ^bb0(%i: tensor<i32>, %state: tensor<2x3xf32>):
    %step = graph.op "TensorListGetItem"(%steps, %i, %open)
        : (tensor<!dv.variant>, tensor<i32>, tensor<i32>) -> tensor<2x3xf32>
    %a = graph.op "MatMul"(%step, %w) : (tensor<2x3xf32>, tensor<3x3xf32>) -> tensor<2x3xf32>
    %b = graph.op "MatMul"(%state, %w) : (tensor<2x3xf32>, tensor<3x3xf32>) -> tensor<2x3xf32>
    %sum = graph.op "AddV2"(%a, %b) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
    %less = graph.op "AddV2"(%i, %open) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    scf.yield %less, %sum : tensor<i32>, tensor<2x3xf32>
  }
  return %r#1 : tensor<2x3xf32>
}
