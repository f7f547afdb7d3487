// RUN: dv-opt %s --split-input-file --dv-check-phase='phase=plan target=cpu' --verify-diagnostics | FileCheck %s

// CHECK: module attributes {plan.phase = "plan", plan.target = #plan.target<"cpu">}
func.func @passes(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// -----
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{cannot be left after the phase plan; run --dv-lower first}}
  %y = graph.op "Exp"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----
// expected-error @below {{must have one block, and ranked arguments}}
func.func @f(%x: tensor<*xf32>) {
  return
}

// -----
!v = tensor<4xf32>
// expected-error @below {{needs schedules for the target}}
plan.kernel @k attributes {schedules = [#plan.schedule<flat, threads = 256>]} {
^bb0(%x: !v):
  %y = core.map neg %x : !v -> !v
  plan.yield %y : !v
}

// -----
!v = tensor<4xf32>
plan.kernel @k attributes {schedules = [#plan.schedule<flat>]} {
^bb0(%x: !v):
  %y = core.map neg %x : !v -> !v
  plan.yield %y : !v
}
func.func @f(%x: !v) {
  %a = plan.launch @k(%x) slots [0] : (!v) -> !v
  // expected-error @below {{takes slot 0, which is in use}}
  %b = plan.launch @k(%a) slots [0] : (!v) -> !v
  return
}

// -----
!v = tensor<4xf32>
plan.kernel @k attributes {schedules = [#plan.schedule<flat>]} {
^bb0(%x: !v):
  %y = core.map neg %x : !v -> !v
  plan.yield %y : !v
}
func.func @f(%x: !v) -> !v {
  // expected-error @below {{has a slot for a result that outlives its block}}
  %a = plan.launch @k(%x) slots [0] : (!v) -> !v
  return %a : !v
}
