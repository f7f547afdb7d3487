// RUN: dv-opt %s --dv-plan-memory --dv-check-phase='phase=plan target=cpu' | FileCheck %s

!v = tensor<4xf32>
plan.kernel @k attributes {schedules = [#plan.schedule<flat>]} {
^bb0(%x: !v):
  %y = core.map neg %x : !v -> !v
  plan.yield %y : !v
}

// CHECK-LABEL: func.func @chain
// CHECK-NEXT: slots [0]
// CHECK-NEXT: slots [1]
// CHECK-NEXT: slots [0]
// CHECK-NEXT: plan.launch @k(%{{[0-9]+}}) :
func.func @chain(%x: !v) -> !v {
  %a = plan.launch @k(%x) : (!v) -> !v
  %b = plan.launch @k(%a) : (!v) -> !v
  %c = plan.launch @k(%b) : (!v) -> !v
  %d = plan.launch @k(%c) : (!v) -> !v
  return %d : !v
}

// %a is read through its reshape in every iteration.
// CHECK-LABEL: func.func @loop
// CHECK-NEXT: slots [0]
// CHECK: } do {
// CHECK: slots [1]
// CHECK-NEXT: slots [2]
// CHECK-NEXT: plan.launch @k(%{{[0-9]+}}) :
func.func @loop(%x: !v, %go: i1) -> !v {
  %a = plan.launch @k(%x) : (!v) -> !v
  %same = core.reshape %a : !v -> !v
  %r = scf.while (%y = %x) : (!v) -> !v {
    scf.condition(%go) %y : !v
  } do {
  ^bb0(%y: !v):
    %b = plan.launch @k(%same) : (!v) -> !v
    %c = plan.launch @k(%b) : (!v) -> !v
    %d = plan.launch @k(%c) : (!v) -> !v
    scf.yield %d : !v
  }
  return %r : !v
}

// CHECK-LABEL: func.func @kept
// CHECK-NOT: slots
dv.variable @v : !v
func.func @kept(%x: !v) {
  %a = plan.launch @k(%x) : (!v) -> !v
  dv.assign @v, %a : !v
  %b = plan.launch @k(%x) : (!v) -> !v
  %list = plan.call "OptionalFromValue"(%b) : (!v) -> tensor<!dv.variant>
  return
}
