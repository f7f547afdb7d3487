// RUN: dv-opt %s --split-input-file --dv-form-kernels | FileCheck %s

!v = tensor<4xf32>
// CHECK-LABEL: func.func @needed_later
// CHECK-NEXT: %[[R:.*]]:2 = plan.launch
// CHECK-NEXT: return %[[R]]#1, %[[R]]#0
func.func @needed_later(%x: !v) -> (!v, !v) {
  %c = core.map exp %x : !v -> !v
  %h = core.map tanh %c : !v -> !v
  return %c, %h : !v, !v
}

// -----
!v = tensor<4xf32>
// CHECK-LABEL: func.func @needed_between
// CHECK-NEXT: plan.launch
// CHECK-NEXT: plan.call
// CHECK-NEXT: plan.launch
func.func @needed_between(%x: !v) -> !v {
  %c = core.map exp %x : !v -> !v
  plan.call stateful "PrintV2"(%c) : (!v) -> ()
  %h = core.map tanh %c : !v -> !v
  return %h : !v
}

// -----
!v = tensor<4xf32>
// What is read from the destination has its own kernel, so that the update can
// be in place.
// CHECK-LABEL: func.func @shifted
// CHECK: %[[HEAD:.*]] = plan.launch @{{.*}}(%arg0)
// CHECK: plan.launch @{{.*}}(%arg0, %[[HEAD]])
// CHECK: plan.kernel {{.*}} attributes {destination = 0 : i64}
func.func @shifted(%x: !v) -> !v {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %head = core.slice %x from[%zero] by[%one] : !v -> tensor<3xf32>
  %y = core.update_slice %x, %head from[%one] by[%one] : !v, tensor<3xf32> -> !v
  return %y : !v
}
