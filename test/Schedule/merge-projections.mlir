// RUN: dv-opt %s --dv-lower-to-core --dv-merge-projections --dv-precompute | FileCheck %s
// RUN: dv-opt %s --dv-lower-to-core --dv-merge-projections --dv-precompute --dv-form-kernels=device \
// RUN:   --dv-choose-schedules=device | FileCheck %s --check-prefix=FUSED

// FUSED: #plan.schedule<attention, threads = 128
// FUSED: core.dot
// FUSED-NOT: plan.yield
// FUSED: core.map exp
// FUSED-NOT: plan.yield
// FUSED: core.dot

// CHECK-LABEL: func.func @self_attention
// CHECK: %[[ALL:.*]] = core.dot %arg0, {{.*}} -> tensor<8x12xf32>
// CHECK-COUNT-3: core.slice %[[ALL]]
func.func @self_attention(%x: tensor<8x2xf32>) -> tensor<*xf32> {
  %wq = dv.constant dense<0.5> : tensor<2x4xf32>
  %wk = dv.constant dense<1.5> : tensor<2x4xf32>
  %wv = dv.constant dense<2.5> : tensor<2x4xf32>
  %q = graph.op "MatMul"(%x, %wq) : (tensor<8x2xf32>, tensor<2x4xf32>) -> tensor<*xf32>
  %k = graph.op "MatMul"(%x, %wk) : (tensor<8x2xf32>, tensor<2x4xf32>) -> tensor<*xf32>
  %v = graph.op "MatMul"(%x, %wv) : (tensor<8x2xf32>, tensor<2x4xf32>) -> tensor<*xf32>
  %s = graph.op "MatMul"(%q, %k) {transpose_b = true} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %p = graph.op "Softmax"(%s) : (tensor<*xf32>) -> tensor<*xf32>
  %y = graph.op "MatMul"(%p, %v) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// The queries have another input.
// CHECK-LABEL: func.func @cross_attention
// CHECK: core.dot %arg0, {{.*}} -> tensor<8x4xf32>
// CHECK: core.dot %arg1, {{.*}} -> tensor<8x8xf32>
func.func @cross_attention(%x: tensor<8x2xf32>, %memory: tensor<8x2xf32>) -> tensor<*xf32> {
  %wq = dv.constant dense<0.5> : tensor<2x4xf32>
  %wk = dv.constant dense<1.5> : tensor<2x4xf32>
  %wv = dv.constant dense<2.5> : tensor<2x4xf32>
  %q = graph.op "MatMul"(%x, %wq) : (tensor<8x2xf32>, tensor<2x4xf32>) -> tensor<*xf32>
  %k = graph.op "MatMul"(%memory, %wk) : (tensor<8x2xf32>, tensor<2x4xf32>) -> tensor<*xf32>
  %v = graph.op "MatMul"(%memory, %wv) : (tensor<8x2xf32>, tensor<2x4xf32>) -> tensor<*xf32>
  %s = graph.op "MatMul"(%q, %k) {transpose_b = true} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %p = graph.op "Softmax"(%s) : (tensor<*xf32>) -> tensor<*xf32>
  %y = graph.op "MatMul"(%p, %v) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// CHECK-LABEL: func.func @no_attention
// CHECK-NOT: core.slice
func.func @no_attention(%x: tensor<8x2xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %w = dv.constant dense<0.5> : tensor<2x4xf32>
  %u = dv.constant dense<1.5> : tensor<2x4xf32>
  %0 = graph.op "MatMul"(%x, %w) : (tensor<8x2xf32>, tensor<2x4xf32>) -> tensor<*xf32>
  %1 = graph.op "MatMul"(%x, %u) : (tensor<8x2xf32>, tensor<2x4xf32>) -> tensor<*xf32>
  return %0, %1 : tensor<*xf32>, tensor<*xf32>
}
