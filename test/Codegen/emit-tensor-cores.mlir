// RUN: dv-opt %s --dv-emit-gpu-kernels | FileCheck %s
// RUN: dv-opt %s --dv-emit-gpu-kernels=tensor-cores=false | FileCheck %s --check-prefix=OLD

// A warp has 16 by 16 sums, so each of a K tile's four steps takes two instructions
// in TF32, and six at float32's accuracy.
// CHECK-NOT: gpu.func @product(
// CHECK-LABEL: gpu.func @product_variant1(
// CHECK: nvvm.cp.async.shared.global
// CHECK: nvvm.cp.async.wait.group 2
// CHECK-NEXT: gpu.barrier
// CHECK: nvvm.ldmatrix
// CHECK-COUNT-8: nvvm.mma.sync
// CHECK-NOT: nvvm.mma.sync
// CHECK-LABEL: gpu.func @product_variant2(
// CHECK-COUNT-24: nvvm.mma.sync
// CHECK-NOT: nvvm.mma.sync

// OLD: gpu.func @product(
// OLD-NOT: nvvm.mma.sync
// OLD-NOT: gpu.func
plan.kernel @product attributes {schedules = [
    #plan.schedule<gemm, threads = 64, tile = [32, 4, 16]>,
    #plan.schedule<mma, threads = 128, tile = [32, 32, 4], tf32 = true>,
    #plan.schedule<mma, threads = 128, tile = [32, 32, 4]>]} {
^bb0(%x: tensor<40x64xf32>, %panels: tensor<48x64x1xf32>):
  %w = core.unpanel %panels axis 0 : tensor<48x64x1xf32> -> tensor<64x48xf32>
  %y = core.dot %x, %w : tensor<40x64xf32>, tensor<64x48xf32> -> tensor<40x48xf32>
  plan.yield %y : tensor<40x48xf32>
}
