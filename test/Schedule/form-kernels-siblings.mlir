// RUN: dv-opt %s --dv-form-kernels | FileCheck %s

// CHECK-LABEL: func.func @shared_source
// CHECK-NEXT: %{{.*}}:2 = plan.launch
// CHECK-NEXT: return
func.func @shared_source(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %c = core.map exp %x : tensor<8xf32> -> tensor<8xf32>
  %t = core.map tanh %c : tensor<8xf32> -> tensor<8xf32>
  %h = core.map neg %t : tensor<8xf32> -> tensor<8xf32>
  %kept = core.map abs %c : tensor<8xf32> -> tensor<8xf32>
  return %h, %kept : tensor<8xf32>, tensor<8xf32>
}

// The sort needs %h before %kept is computed.
// CHECK-LABEL: func.func @needed_between
// CHECK-NEXT: plan.launch
// CHECK-NEXT: core.sort
// CHECK-NEXT: plan.launch
func.func @needed_between(%x: tensor<8xf32>) -> (tensor<8xi32>, tensor<8xf32>) {
  %c = core.map exp %x : tensor<8xf32> -> tensor<8xf32>
  %h = core.map neg %c : tensor<8xf32> -> tensor<8xf32>
  %order = core.sort %h {descending = true} : tensor<8xf32> -> tensor<8xi32>
  %kept = core.map abs %c : tensor<8xf32> -> tensor<8xf32>
  return %order, %kept : tensor<8xi32>, tensor<8xf32>
}
