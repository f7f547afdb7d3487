// RUN: dv-opt %s --split-input-file --dv-choose-schedules --verify-diagnostics | FileCheck %s

// CHECK: schedules = [#plan.schedule<nest>]
plan.kernel @chosen attributes {schedules = [#plan.schedule<nest>]} {
^bb0(%x: tensor<4xf32>):
  %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
  plan.yield %y : tensor<4xf32>
}

// -----
!m = tensor<2x2xf32>
// expected-error @below {{has ops that no one schedule can compute together}}
plan.kernel @two_products {
^bb0(%x: !m):
  %y = core.dot %x, %x : !m, !m -> !m
  %z = core.dot %y, %x : !m, !m -> !m
  plan.yield %z : !m
}
