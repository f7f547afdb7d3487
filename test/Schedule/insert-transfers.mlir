// RUN: dv-opt %s --dv-place-host --dv-lower-to-core --dv-form-kernels=device --dv-insert-transfers \
// RUN:   | FileCheck %s

// One copy up serves both kernels, and strings never leave the host.
// CHECK-LABEL: func.func @label
// CHECK-NEXT: %[[UP:.*]] = plan.transfer %arg0 : tensor<4xf32> -> tensor<4xf32, #plan.device>
// CHECK-NEXT: %[[EXP:.*]] = plan.launch @{{.*}}(%[[UP]])
// CHECK-NEXT: %[[NEG:.*]] = plan.launch @{{.*}}(%[[UP]])
// CHECK-NEXT: %[[DOWN:.*]] = plan.transfer %[[EXP]]
// CHECK-NEXT: plan.call "AsString"(%[[DOWN]])
// CHECK-NEXT: plan.transfer %[[NEG]]
// CHECK-NEXT: return
func.func @label(%x: tensor<4xf32>) -> (tensor<*x!dv.string>, tensor<*xf32>) {
  %0 = graph.op "Exp"(%x) : (tensor<4xf32>) -> tensor<*xf32>
  %1 = graph.op "Neg"(%x) : (tensor<4xf32>) -> tensor<*xf32>
  %2 = graph.op "AsString"(%0) : (tensor<*xf32>) -> tensor<*x!dv.string>
  return %2, %1 : tensor<*x!dv.string>, tensor<*xf32>
}

// Nothing is copied inside the loop, whose value stays on the device.
// CHECK-LABEL: func.func @loop
// CHECK-DAG: plan.transfer %arg0
// CHECK-DAG: plan.transfer %arg1
// CHECK: %[[LAST:.*]] = scf.while
// CHECK-NOT: plan.transfer
// CHECK: scf.yield {{.*}}#plan.device
// CHECK: plan.transfer %[[LAST]]
func.func @loop(%w: tensor<4xf32>, %x: tensor<4xf32>, %go: tensor<i1>) -> tensor<4xf32> {
  %r = scf.while (%v = %x) : (tensor<4xf32>) -> tensor<4xf32> {
    %c = graph.truth %go : tensor<i1>
    scf.condition(%c) %v : tensor<4xf32>
  } do {
  ^bb0(%v: tensor<4xf32>):
    %next = graph.op "Mul"(%v, %w) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  return %r : tensor<4xf32>
}

// State that only kernels touch never crosses.
// CHECK-LABEL: func.func @accumulate
// CHECK-DAG: %[[OLD:.*]] = dv.read @total : tensor<4xf32, #plan.device>
// CHECK-DAG: %[[X:.*]] = plan.transfer %arg0
// CHECK: %[[NEW:.*]] = plan.launch @{{.*}}(%[[OLD]], %[[X]])
// CHECK-NEXT: dv.assign @total, %[[NEW]]
// CHECK-NEXT: return
dv.variable @total = dense<0.0> : tensor<4xf32>
func.func @accumulate(%x: tensor<4xf32>) {
  dv.assign_add @total, %x : tensor<4xf32>
  return
}
