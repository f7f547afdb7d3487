// RUN: dv-opt %s --split-input-file --dv-make-portable --verify-diagnostics | FileCheck %s

!t = tensor<2x2xf32>
// CHECK-LABEL: func.func @successors
// CHECK: %[[K:.*]] = dv.constant dense<1> : tensor<i32>
// CHECK: "TopKV2"(%arg0, %[[K]])
// CHECK: "Cholesky"(%arg0)
// CHECK: "AddN"(%arg0, %arg0)
// expected-remark @unknown {{rewrote AccumulateNV2, BatchCholesky, TopK in today's ops}}
func.func @successors(%x: !t) -> (tensor<2x1xf32>, !t, !t) {
  %top:2 = graph.op "TopK"(%x) {k = 1} : (!t) -> (tensor<2x1xf32>, tensor<2x1xi32>)
  %factor = graph.op "BatchCholesky"(%x) : (!t) -> !t
  %sum = graph.op "AccumulateNV2"(%x, %x) : (!t, !t) -> !t
  return %top#0, %factor, %sum : tensor<2x1xf32>, !t, !t
}

// -----
!t = tensor<2x2xf32>
// The first has no successor, and the second was never retired.
// CHECK-LABEL: func.func @left_alone
// CHECK-NEXT: "MatrixExponential"
// CHECK-NEXT: "BatchMatMul"
func.func @left_alone(%x: !t) -> !t {
  %0 = graph.op "MatrixExponential"(%x) : (!t) -> !t
  %1 = graph.op "BatchMatMul"(%0, %x) : (!t, !t) -> !t
  return %1 : !t
}
