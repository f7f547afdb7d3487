// RUN: dv-opt %s --split-input-file --verify-diagnostics --allow-unregistered-dialect \
// RUN:   --dv-lower-to-core --dv-convert-to-stablehlo=status | FileCheck %s

// Ports are sorted by name, state is threaded, and the batch stays dynamic.
// CHECK: dv.checks = ["node 'pick': an index is out of range"]
// CHECK: func.func @main(%[[IDS:[a-z0-9]+]]: tensor<?xi32> {dv.kind = "input", dv.name = "ids"},
// CHECK-SAME: %[[ROWS:[a-z0-9]+]]: tensor<4xf32> {dv.kind = "input", dv.name = "rows"},
// CHECK-SAME: tensor<4xf32> {dv.kind = "state", dv.name = "total"})
// CHECK-SAME: -> (tensor<?xf32> {dv.kind = "output", dv.name = "picked"},
// CHECK-SAME: tensor<4xf32> {dv.kind = "state", dv.name = "total"},
// CHECK-SAME: tensor<i32> {dv.kind = "status"
// CHECK: "stablehlo.gather"(%[[ROWS]],
// CHECK-NOT: core.
dv.variable @total = dense<0.0> : tensor<4xf32>
func.func @f(%rows: tensor<4xf32>, %ids: tensor<?xi32>) -> tensor<?xf32> {
  %axis = dv.constant dense<0> : tensor<i32>
  %0 = graph.op "GatherV2"(%rows, %ids, %axis)
      : (tensor<4xf32>, tensor<?xi32>, tensor<i32>) -> tensor<?xf32> loc("pick")
  dv.assign_add @total, %rows : tensor<4xf32>
  return %0 : tensor<?xf32>
}
dv.entry "f" = @f ["rows", "ids"] -> ["picked"]

// -----

func.func @f(%n: tensor<1xi32>, %x: tensor<f32>) -> tensor<?xf32> {
  // expected-error @+1 {{a shape depends on the values of a tensor}}
  %0 = graph.op "Fill"(%n, %x) : (tensor<1xi32>, tensor<f32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
dv.entry "f" = @f ["n", "x"] -> ["y"]

// -----

// expected-error @+1 {{needs exactly one entry}}
module {}
