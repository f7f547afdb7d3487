// RUN: toyc %s | FileCheck %s

// The weight is frozen, each replica has its own copy of the ops, and the one op
// that asks for the host is marked.
// CHECK-NOT: dv.variable
// CHECK: dv.constant dense<3.0
// CHECK-COUNT-2: "toy.square"(%{{[a-z0-9_]+}}) : (
// CHECK-COUNT-2: "toy.median"({{.*}}) {dv.host}
// The mean is in the upstream dialects, which are the ones that the program uses.
// CHECK: arith.addf
// CHECK: arith.divf
// CHECK-NOT: graph.op

dv.variable @scale trainable on_write mean = dense<3.0> : tensor<4xf32>

func.func @step(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<f32> {
  %mean = dv.scope -> (tensor<f32>) {
    %shares = dv.distribute %a, %b : tensor<4xf32>, tensor<4xf32> -> !dv.per_replica<tensor<4xf32>>
    %medians = dv.run(%x = %shares : !dv.per_replica<tensor<4xf32>>) -> (!dv.per_replica<tensor<f32>>) {
      %scale = dv.read @scale : tensor<4xf32>
      %scaled = arith.mulf %x, %scale : tensor<4xf32>
      %squares = "toy.square"(%scaled) : (tensor<4xf32>) -> tensor<4xf32>
      %median = "toy.median"(%squares) : (tensor<4xf32>) -> tensor<f32>
      dv.yield %median : tensor<f32>
    }
    %mean = dv.reduce mean %medians : !dv.per_replica<tensor<f32>> -> tensor<f32>
    dv.yield %mean : tensor<f32>
  }
  return %mean : tensor<f32>
}
dv.entry "step" = @step ["a", "b"] -> ["mean"]
