// RUN: dv-opt %s --split-input-file --dv-fold-captures | FileCheck %s
// RUN: dv-opt %s --split-input-file --dv-fold-captures=freeze=false | FileCheck %s --check-prefix=KEPT

// The flag takes its branch with it. The write that is left stores the mean's
// own value, so that freezes too.
// CHECK-NOT: dv.variable
// CHECK-LABEL: func.func @flag
// CHECK-NEXT: %[[MEAN:.*]] = dv.constant dense<3.0
// CHECK-NEXT: graph.op "Sub"(%arg0, %[[MEAN]])
// KEPT: dv.variable @trainable
// KEPT: scf.if
dv.variable @trainable = dense<false> : tensor<i1>
dv.variable @mean = dense<3.0> : tensor<f32>
func.func @flag(%x: tensor<f32>) -> tensor<f32> {
  %flag = dv.read @trainable : tensor<i1>
  %c = graph.truth %flag : tensor<i1>
  %m = scf.if %c -> tensor<f32> {
    scf.yield %x : tensor<f32>
  } else {
    %old = dv.read @mean : tensor<f32>
    scf.yield %old : tensor<f32>
  }
  dv.assign @mean, %m : tensor<f32>
  %y = graph.op "Sub"(%x, %m) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %y : tensor<f32>
}

// -----
// What is written, or has a handle, stays state. A stale value is a real write.
// CHECK-LABEL: func.func @state
// CHECK: dv.read @written
// CHECK: dv.assign_add @written
// CHECK: dv.assign @written
// CHECK: dv.read @escapes
dv.variable @written = dense<1.0> : tensor<f32>
dv.variable @escapes = dense<1.0> : tensor<f32>
func.func @state() -> tensor<f32> {
  %old = dv.read @written : tensor<f32>
  dv.assign_add @written, %old : tensor<f32>
  dv.assign @written, %old : tensor<f32>
  %h = dv.handle @escapes : tensor<!dv.resource>
  graph.op "Vendor>Update"(%h) outputs [] : (tensor<!dv.resource>) -> ()
  %e = dv.read @escapes : tensor<f32>
  return %e : tensor<f32>
}

// -----
// Shapes are followed through partly known vectors.
// CHECK-LABEL: func.func @shapes
// CHECK-SAME: -> (tensor<?x12xf32>, tensor<i32>)
// CHECK: dv.constant dense<4> : tensor<i32>
func.func @shapes(%x: tensor<?x3x4xf32>) -> (tensor<*xf32>, tensor<*xi32>) {
  %shape = graph.op "Shape"(%x) : (tensor<?x3x4xf32>) -> tensor<*xi32>
  %parts:3 = graph.op "Unpack"(%shape) : (tensor<*xi32>) -> (tensor<*xi32>, tensor<*xi32>, tensor<*xi32>)
  %open = dv.constant dense<-1> : tensor<i32>
  %flat = graph.op "Pack"(%parts#0, %open) : (tensor<*xi32>, tensor<i32>) -> tensor<*xi32>
  %y = graph.op "Reshape"(%x, %flat) : (tensor<?x3x4xf32>, tensor<*xi32>) -> tensor<*xf32>
  return %y, %parts#2 : tensor<*xf32>, tensor<*xi32>
}

// -----
// An op that would fail, or whose result is large, is not folded.
// CHECK-LABEL: func.func @declined
// CHECK: graph.op "FloorDiv"
// CHECK: graph.op "Fill"
func.func @declined() -> (tensor<i32>, tensor<*xi32>) {
  %zero = dv.constant dense<0> : tensor<i32>
  %large = dv.constant dense<1000> : tensor<2xi32>
  %0 = graph.op "FloorDiv"(%zero, %zero) : (tensor<i32>, tensor<i32>) -> tensor<i32>
  %1 = graph.op "Fill"(%large, %zero) : (tensor<2xi32>, tensor<i32>) -> tensor<*xi32>
  return %0, %1 : tensor<i32>, tensor<*xi32>
}
