// RUN: dv-opt %s --split-input-file --dv-lower-to-core --verify-diagnostics | FileCheck %s

// The batch stays one value, so nothing needs checking or broadcasting twice.
// CHECK-LABEL: func.func @dense
// CHECK:     %[[N:.*]] = core.dim %arg0[0]
// CHECK-NOT: core.require
// CHECK:     core.dot %arg0, %arg1 extents(%[[N]])
// CHECK:     core.broadcast %arg2 extents(%[[N]])
// CHECK:     core.map add {{.*}} extents(%[[N]])
func.func @dense(%x: tensor<?x4xf32>, %w: tensor<4x2xf32>, %b: tensor<2xf32>) -> tensor<*xf32> {
  %0 = graph.op "MatMul"(%x, %w) : (tensor<?x4xf32>, tensor<4x2xf32>) -> tensor<*xf32>
  %1 = graph.op "BiasAdd"(%0, %b) : (tensor<*xf32>, tensor<2xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// -----
// CHECK-LABEL: func.func @unrelated
// CHECK: core.require %{{.*}}, "the extents {} and {} cannot be broadcast together"
// CHECK-COUNT-2: core.broadcast
func.func @unrelated(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %0 = graph.op "Mul"(%x, %y) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----
// A value that grows in a loop widens to a dynamic extent.
// CHECK-LABEL: func.func @grows
// CHECK: scf.while {{.*}} (tensor<?xf32>) -> tensor<?xf32>
// CHECK-NOT: scf.while
func.func @grows(%x: tensor<2xf32>, %go: tensor<i1>) -> tensor<*xf32> {
  %start = tensor.cast %x : tensor<2xf32> to tensor<*xf32>
  %r = scf.while (%v = %start) : (tensor<*xf32>) -> tensor<*xf32> {
    %c = graph.truth %go : tensor<i1>
    scf.condition(%c) %v : tensor<*xf32>
  } do {
  ^bb0(%v: tensor<*xf32>):
    %axis = dv.constant dense<0> : tensor<i32>
    %next = graph.op "ConcatV2"(%v, %v, %axis) : (tensor<*xf32>, tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
    scf.yield %next : tensor<*xf32>
  }
  return %r : tensor<*xf32>
}

// -----
func.func @mismatch(%x: tensor<2x3xf32>) -> tensor<*xf32> {
  // expected-error @below {{cannot compile MatMul: the inner extents of a product must be equal, but are 3 and 2}}
  %0 = graph.op "MatMul"(%x, %x) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}

// -----
func.func @wide(%x: tensor<1x2x2x4xf32>) -> tensor<*xf32> {
  // expected-error @below {{the attribute 'block_size' is out of range for an int32}}
  %0 = graph.op "DepthToSpace"(%x) {block_size = 4294967298} : (tensor<1x2x2x4xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}

// -----
// expected-error @unknown {{the input 'x' of 'unranked' has no rank; give it one, as in --input-shape=x=1,?,3}}
func.func @unranked(%x: tensor<*xf32> loc("x")) {
  return
}
