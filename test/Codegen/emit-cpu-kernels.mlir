// RUN: dv-opt %s --split-input-file --dv-emit-cpu-kernels --verify-diagnostics --mlir-print-debuginfo \
// RUN:   --mlir-print-local-scope | FileCheck %s

// The function that two results have in common is computed once, under its node's name.
// CHECK-LABEL: llvm.func @both(
// CHECK: scf.for
// CHECK: %[[C:.*]] = math.exp {{.*}} loc("cell")
// CHECK-NOT: math.exp
// CHECK: %[[H:.*]] = math.tanh %[[C]]
// CHECK: llvm.store %[[H]]
// CHECK: llvm.store %[[C]]
!v = tensor<4xf32>
plan.kernel @both attributes {schedules = [#plan.schedule<flat>]} {
^bb0(%x: !v):
  %c = core.map exp %x : !v -> !v loc("cell")
  %h = core.map tanh %c : !v -> !v
  plan.yield %h, %c : !v, !v
}

// -----
// The micro-kernel has the schedule's tile.
// CHECK-LABEL: llvm.func @dv_tile_3x16xf32_of_16(
// CHECK-COUNT-6: llvm.intr.fmuladd{{.*}} -> vector<8xf32>
// CHECK-LABEL: llvm.func @product(
// CHECK: llvm.call @dv_tile_3x16xf32_of_16(
plan.kernel @product attributes {schedules = [#plan.schedule<gemm, vector = 8, tile = [3, 16]>]} {
^bb0(%x: tensor<9x4xf32>, %panels: tensor<2x4x16xf32>):
  %w = core.unpanel %panels axis 0 : tensor<2x4x16xf32> -> tensor<4x32xf32>
  %y = core.dot %x, %w : tensor<9x4xf32>, tensor<4x32xf32> -> tensor<9x32xf32>
  plan.yield %y : tensor<9x32xf32>
}

// -----
// Only the update is read and written.
// CHECK-LABEL: llvm.func @update(
// CHECK-NOT: getelementptr %arg0
// CHECK: getelementptr %arg2
// CHECK-NOT: getelementptr %arg0
plan.kernel @update attributes {destination = 0, schedules = [#plan.schedule<update>]} {
^bb0(%x: tensor<9xf32>, %part: tensor<2xf32>, %i: index):
  %y = core.update_slice %x, %part from[%i] by[%i] : tensor<9xf32>, tensor<2xf32> -> tensor<9xf32>
  plan.yield %y : tensor<9xf32>
}

// -----
// expected-error @below {{needs --dv-choose-schedules first}}
plan.kernel @unscheduled {
^bb0(%x: tensor<4xf32>):
  %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
  plan.yield %y : tensor<4xf32>
}
