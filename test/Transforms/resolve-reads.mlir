// RUN: dv-opt %s --split-input-file --dv-resolve-reads | FileCheck %s

// CHECK-NOT: @part
// CHECK-LABEL: func.func @read
// CHECK-NEXT: %[[V:.*]] = dv.read @total
// CHECK-NEXT: return %[[V]]
dv.variable @total on_read sum = dense<10.0> : tensor<f32>
dv.variable @part : tensor<f32> attributes {dv.scratch}
func.func @read() -> tensor<f32> {
  %v = dv.read @total : tensor<f32>
  %s:2 = dv.share sum %v : tensor<f32> -> tensor<f32>, tensor<f32>
  dv.assign @part, %s#1 : tensor<f32>
  %p = dv.read @part : tensor<f32>
  %c = dv.combine sum %s#0, %p : tensor<f32>
  return %c : tensor<f32>
}

// -----
// Components that really differ are really averaged.
// CHECK-LABEL: func.func @differ
// CHECK: %[[SUM:.*]] = graph.op "AddN"(%arg0, %arg1)
// CHECK: graph.op "RealDiv"(%[[SUM]]
func.func @differ(%a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {
  %c = dv.combine mean %a, %b : tensor<f32>
  return %c : tensor<f32>
}

// -----
// A component that a branch may write stays, and so does a write to real state.
// CHECK-LABEL: func.func @branch
// CHECK: dv.assign @part, %arg1
// CHECK: scf.if
// CHECK: dv.read @part
// CHECK: dv.assign @state
dv.variable @part : tensor<f32> attributes {dv.scratch}
dv.variable @state = dense<0.0> : tensor<f32>
func.func @branch(%c: i1, %x: tensor<f32>) {
  dv.assign @part, %x : tensor<f32>
  scf.if %c {
    dv.assign_add @part, %x : tensor<f32>
  }
  %p = dv.read @part : tensor<f32>
  dv.assign @state, %p : tensor<f32>
  return
}
