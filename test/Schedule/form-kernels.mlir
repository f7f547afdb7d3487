// RUN: dv-opt %s --split-input-file --dv-lower-to-core --dv-form-kernels | FileCheck %s

// A product takes its bias and activation with it, and equal kernels are one.
// CHECK-LABEL: func.func @layers
// CHECK-COUNT-2: plan.launch @dv_dot_1(
// CHECK-NEXT: return
// CHECK: plan.kernel @dv_dot_1
// CHECK:   core.dot
// CHECK:   core.map add
// CHECK:   core.map tanh
// CHECK-NOT: plan.kernel
func.func @layers(%x: tensor<8x4xf32>, %w: tensor<4x4xf32>, %b: tensor<4xf32>) -> tensor<*xf32> {
  %0 = graph.op "MatMul"(%x, %w) : (tensor<8x4xf32>, tensor<4x4xf32>) -> tensor<*xf32>
  %1 = graph.op "BiasAdd"(%0, %b) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  %2 = graph.op "Tanh"(%1) : (tensor<*xf32>) -> tensor<*xf32>
  %3 = graph.op "MatMul"(%2, %w) : (tensor<*xf32>, tensor<4x4xf32>) -> tensor<*xf32>
  %4 = graph.op "BiasAdd"(%3, %b) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  %5 = graph.op "Tanh"(%4) : (tensor<*xf32>) -> tensor<*xf32>
  return %5 : tensor<*xf32>
}

// -----
// Work is never repeated: not under a broadcast, nor for a second user.
// CHECK-LABEL: func.func @once
// CHECK-NEXT: plan.launch
// CHECK-NEXT: :2 = plan.launch
// CHECK-NEXT: return
func.func @once(%x: tensor<8x4xf32>, %b: tensor<4xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %0 = graph.op "Exp"(%b) : (tensor<4xf32>) -> tensor<*xf32>
  %1 = graph.op "Mul"(%x, %0) : (tensor<8x4xf32>, tensor<*xf32>) -> tensor<*xf32>
  %2 = graph.op "Neg"(%1) : (tensor<*xf32>) -> tensor<*xf32>
  return %1, %2 : tensor<*xf32>, tensor<*xf32>
}

// -----
// A slice does not absorb a gather, since it would skip the check of some ids.
// CHECK-LABEL: func.func @checked
// CHECK: plan.launch @dv_gather{{.*}}faults = ["node 'lookup': an index is out of range"]
// CHECK: plan.launch @dv_slice
func.func @checked(%x: tensor<8xf32>, %ids: tensor<4xi32>) -> tensor<*xf32> {
  %one = dv.constant dense<1> : tensor<1xi32>
  %0 = graph.op "Gather"(%x, %ids) : (tensor<8xf32>, tensor<4xi32>) -> tensor<*xf32> loc("lookup")
  %1 = graph.op "Slice"(%0, %one, %one) : (tensor<*xf32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// -----
// CHECK-LABEL: func.func @evaluated
// CHECK-NOT: plan.launch
func.func @evaluated(%x: tensor<2x!dv.string>) -> tensor<*xi1> {
  %0 = graph.op "Equal"(%x, %x) : (tensor<2x!dv.string>, tensor<2x!dv.string>) -> tensor<*xi1>
  return %0 : tensor<*xi1>
}
