// RUN: dv-opt %s --split-input-file --dv-emit-gpu-kernels --verify-diagnostics | FileCheck %s
// RUN: dv-opt %s --split-input-file --dv-generate-cuda --verify-diagnostics | FileCheck %s --check-prefix=NVVM

// A warp joins its totals by shuffles alone. A block needs shared memory too.
// CHECK-LABEL: gpu.func @sums(
// CHECK-SAME: plan.grid = array<i64: 256, 0, 8, 0>
// CHECK-COUNT-5: gpu.shuffle
// CHECK-NOT: gpu.barrier
// CHECK-LABEL: gpu.func @sums_variant1(
// CHECK-SAME: plan.grid = array<i64: 256, 32, 1, 0>
// CHECK-COUNT-2: gpu.barrier
// NVVM: llvm.func @sums_variant1({{.*}}nvvm.kernel
// NVVM: nvvm.shfl.sync
plan.kernel @sums attributes {schedules = [
    #plan.schedule<reduce, threads = 256, lanes = 32, when = <arguments = [0], axes = [1], at_most = 99>>,
    #plan.schedule<reduce, threads = 256, lanes = 256>]} {
^bb0(%x: tensor<4x?xi32>):
  %zero = dv.constant dense<0> : tensor<i32>
  %y = core.reduce add %x, %zero axes [1] : tensor<4x?xi32>, tensor<i32> -> tensor<4xi32>
  plan.yield %y : tensor<4xi32>
}

// -----
// expected-error @below {{was scheduled for another target}}
plan.kernel @for_a_cpu attributes {schedules = [#plan.schedule<flat>]} {
^bb0(%x: tensor<4xf32>):
  %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
  plan.yield %y : tensor<4xf32>
}
