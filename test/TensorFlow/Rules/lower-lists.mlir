// RUN: dv-opt %s --split-input-file --dv-lower-to-core --verify-diagnostics | FileCheck %s

// The loop learns the type of the items from its body.
// CHECK-LABEL: func.func @fill
// CHECK: scf.while {{.*}} -> tensor<!dv.box<tensor<*xf32>, tensor<3xf32>>>
// CHECK: plan.call "TensorListStack"{{.*}} -> tensor<?x3xf32>
func.func @fill(%x: tensor<3xf32>, %n: tensor<i32>, %go: tensor<i1>) -> tensor<*xf32> {
  %open = dv.constant dense<-1> : tensor<i32>
  %empty = graph.op "TensorListReserve"(%open, %n) {element_dtype = f32}
      : (tensor<i32>, tensor<i32>) -> tensor<*x!dv.variant>
  %full = scf.while (%list = %empty) : (tensor<*x!dv.variant>) -> tensor<*x!dv.variant> {
    %c = graph.truth %go : tensor<i1>
    scf.condition(%c) %list : tensor<*x!dv.variant>
  } do {
  ^bb0(%list: tensor<*x!dv.variant>):
    %next = graph.op "TensorListPushBack"(%list, %x)
        : (tensor<*x!dv.variant>, tensor<3xf32>) -> tensor<*x!dv.variant>
    scf.yield %next : tensor<*x!dv.variant>
  }
  %rows = graph.op "TensorListStack"(%full, %open) : (tensor<*x!dv.variant>, tensor<i32>) -> tensor<*xf32>
  return %rows : tensor<*xf32>
}

// CHECK-LABEL: func.func @row
// CHECK-NOT: plan.call
// CHECK: core.slice %arg0
func.func @row(%x: tensor<?x3xf32>, %i: tensor<i32>) -> tensor<*xf32> {
  %open = dv.constant dense<-1> : tensor<i32>
  %list = graph.op "TensorListFromTensor"(%x, %open) : (tensor<?x3xf32>, tensor<i32>) -> tensor<*x!dv.variant>
  %row = graph.op "TensorListGetItem"(%list, %i, %open)
      : (tensor<*x!dv.variant>, tensor<i32>, tensor<i32>) -> tensor<*xf32>
  return %row : tensor<*xf32>
}

// -----

func.func @opaque(%list: tensor<!dv.variant>) -> tensor<*xf32> {
  %open = dv.constant dense<-1> : tensor<i32>
  // expected-error @below {{what this variant holds is not known}}
  %rows = graph.op "TensorListStack"(%list, %open) : (tensor<!dv.variant>, tensor<i32>) -> tensor<*xf32>
  return %rows : tensor<*xf32>
}
