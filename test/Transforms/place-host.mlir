// RUN: dv-opt %s --dv-place-host=explain --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @f
func.func @f(%text: tensor<?x!dv.string>, %x: tensor<?xf32>) -> tensor<1xf32> {
  // CHECK: "StringLower"{{.*}}dv.host
  // expected-remark @below {{a device cannot hold strings}}
  %0 = graph.op "StringLower"(%text) : (tensor<?x!dv.string>) -> tensor<?x!dv.string>
  // expected-remark @below {{it reads a shape}}
  %1 = graph.op "Shape"(%x) : (tensor<?xf32>) -> tensor<1xi32>
  // CHECK: arith.muli {{.*}}dv.host
  // expected-remark @below {{integer arithmetic on values that the host has}}
  %2 = arith.muli %1, %1 : tensor<1xi32>
  // CHECK-NOT: dv.host
  %3 = graph.op "Cast"(%2) : (tensor<1xi32>) -> tensor<1xf32>
  %4 = graph.op "Exp"(%3) : (tensor<1xf32>) -> tensor<1xf32>
  return %4 : tensor<1xf32>
}

// A counter stays on the host around a loop. A value that data reaches in a
// later turn does not, and a list is on the host whatever it holds.
// CHECK-LABEL: func.func @loop
func.func @loop(%n: tensor<i32>, %x: tensor<?xf32>, %list: tensor<!dv.variant>) {
  %r:2 = scf.while (%i = %n, %best = %n) : (tensor<i32>, tensor<i32>) -> (tensor<i32>, tensor<i32>) {
    // CHECK: graph.truth {{.*}}dv.host
    // expected-remark @below {{integer arithmetic}}
    %c = graph.truth %i : tensor<i32>
    scf.condition(%c) %i, %best : tensor<i32>, tensor<i32>
  } do {
  ^bb0(%i: tensor<i32>, %best: tensor<i32>):
    // CHECK: arith.subi {{.*}}dv.host
    // expected-remark @below {{integer arithmetic}}
    %less = arith.subi %i, %n : tensor<i32>
    // CHECK: "TensorListPushBack"{{.*}}dv.host
    // expected-remark @below {{a device cannot hold strings, resources or variants}}
    %longer = graph.op "TensorListPushBack"(%list, %x) : (tensor<!dv.variant>, tensor<?xf32>) -> tensor<!dv.variant>
    // CHECK-NOT: dv.host
    %twice = arith.addi %best, %best : tensor<i32>
    %found = graph.op "ArgMax"(%x, %twice) : (tensor<?xf32>, tensor<i32>) -> tensor<i32>
    scf.yield %less, %found : tensor<i32>, tensor<i32>
  }
  return
}

// Scalar state counts as the host's, and any other as data.
// CHECK-LABEL: func.func @state
dv.variable @step : tensor<i32>
dv.variable @ids : tensor<4xi32>
func.func @state() {
  %step = dv.read @step : tensor<i32>
  // CHECK: arith.addi {{.*}}dv.host
  // expected-remark @below {{integer arithmetic}}
  %next = arith.addi %step, %step : tensor<i32>
  // CHECK-NOT: dv.host
  %ids = dv.read @ids : tensor<4xi32>
  %twice = arith.addi %ids, %ids : tensor<4xi32>
  return
}
