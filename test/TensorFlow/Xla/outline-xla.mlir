// RUN: dv-opt %s --split-input-file --verify-diagnostics --dv-place-host --dv-outline-xla \
// RUN:   | FileCheck %s

// Numbers on both sides of a host op that does not depend on them make one
// cluster, and its status keeps the error of a bad index.
// CHECK-LABEL: func.func @mixed
// CHECK: %[[IDS:.*]] = graph.op "StringToHashBucketFast"
// CHECK-NEXT: %[[XLA:.*]]:2 = graph.op "XlaCallModule"(%arg0, %[[IDS]])
// CHECK-SAME: StableHLO_v0.14.0
// CHECK-SAME: exponential_v1
// CHECK-SAME: gather_v1
// CHECK: node 'pick': an index is out of range
// CHECK: graph.op "Equal"(%[[XLA]]#1
// CHECK-NEXT: graph.op "Assert"
// CHECK-NEXT: return %[[XLA]]#0
func.func @mixed(%rows: tensor<4xf32>, %words: tensor<?x!dv.string>) -> tensor<?xf32> {
  %0 = graph.op "Exp"(%rows) : (tensor<4xf32>) -> tensor<4xf32>
  %ids = graph.op "StringToHashBucketFast"(%words) {num_buckets = 9}
      : (tensor<?x!dv.string>) -> tensor<?xi64>
  %axis = dv.constant dense<0> : tensor<i32>
  %1 = graph.op "GatherV2"(%0, %ids, %axis)
      : (tensor<4xf32>, tensor<?xi64>, tensor<i32>) -> tensor<?xf32> loc("pick")
  return %1 : tensor<?xf32>
}
dv.entry "mixed" = @mixed ["rows", "words"] -> ["y"]

// -----

// A reshape alone is not worth a call, and XLA cannot take an unknown rank.
// CHECK-LABEL: func.func @left
// CHECK-NOT: XlaCallModule
// CHECK: return
func.func @left(%x: tensor<4xf32>, %y: tensor<*xf32>) -> (tensor<2x2xf32>, tensor<*xf32>) {
  %shape = dv.constant dense<2> : tensor<2xi32>
  %0 = graph.op "Reshape"(%x, %shape) : (tensor<4xf32>, tensor<2xi32>) -> tensor<2x2xf32>
  // expected-warning @+1 {{this BatchMatMulV2 stays in TensorFlow}}
  %1 = graph.op "BatchMatMulV2"(%y, %y) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %0, %1 : tensor<2x2xf32>, tensor<*xf32>
}
dv.entry "left" = @left ["x", "y"] -> ["a", "b"]
