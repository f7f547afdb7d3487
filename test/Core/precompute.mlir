// RUN: dv-opt %s --dv-precompute | FileCheck %s

// CHECK-LABEL: func.func @computed
// CHECK-NEXT: %[[C:.*]] = dv.constant dense<[2.0{{.*}}, 6.0{{.*}}]>
// CHECK-NEXT: return %[[C]]
func.func @computed() -> tensor<2xf32> {
  %w = dv.constant dense<[1.0, 3.0]> : tensor<2xf32>
  %two = dv.constant dense<2.0> : tensor<f32>
  %0 = core.broadcast %two : tensor<f32> -> tensor<2xf32>
  %1 = core.map mul %w, %0 : tensor<2xf32>, tensor<2xf32> -> tensor<2xf32>
  return %1 : tensor<2xf32>
}

// A broadcast stays, though its operand is computed. So does an op that fails.
// CHECK-LABEL: func.func @declined
// CHECK: dv.constant dense<-2.0
// CHECK: core.broadcast
// CHECK: core.map div
func.func @declined() -> (tensor<9x9xf32>, tensor<i32>) {
  %two = dv.constant dense<2.0> : tensor<f32>
  %minus = core.map neg %two : tensor<f32> -> tensor<f32>
  %0 = core.broadcast %minus : tensor<f32> -> tensor<9x9xf32>
  %zero = dv.constant dense<0> : tensor<i32>
  %1 = core.map div %zero, %zero : tensor<i32>, tensor<i32> -> tensor<i32>
  return %0, %1 : tensor<9x9xf32>, tensor<i32>
}
