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
// A known extent is a constant too. Types are left to --dv-refine-shapes.
// CHECK-LABEL: func.func @shapes
// CHECK-SAME: -> (tensor<*xf32>, tensor<*xi32>)
// KEPT-LABEL: func.func @shapes
// KEPT-SAME: -> (tensor<?x12xf32>, tensor<i32>)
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

// -----
// Other dialects' ops fold by their own folders, and so do their branches.
// CHECK-NOT: dv.variable
// CHECK-LABEL: func.func @upstream
// CHECK-NEXT: %[[Y:.*]] = arith.negf %arg0
// CHECK-NEXT: %[[Z:.*]] = arith.mulf %[[Y]], %[[Y]]
// CHECK-NEXT: return %[[Z]]
dv.variable @training = dense<0> : tensor<i32>
dv.variable @steps = dense<0.0> : tensor<f32>
func.func @upstream(%x: tensor<f32>, %wanted: i1) -> tensor<f32> {
  %stored = dv.read @training : tensor<i32>
  %number = tensor.extract %stored[] : tensor<i32>
  %zero = arith.constant 0 : i32
  %flag = arith.cmpi ne, %number, %zero : i32
  %both = arith.andi %wanted, %flag : i1
  %y = scf.if %both -> tensor<f32> {
    scf.yield %x : tensor<f32>
  } else {
    %negated = arith.negf %x : tensor<f32>
    scf.yield %negated : tensor<f32>
  }
  scf.if %flag {
    dv.assign_add @steps, %x : tensor<f32>
  }
  %case = arith.index_cast %number : i32 to index
  %z = scf.index_switch %case -> tensor<f32>
  case 0 {
    %square = arith.mulf %y, %y : tensor<f32>
    scf.yield %square : tensor<f32>
  }
  default {
    %steps = dv.read @steps : tensor<f32>
    scf.yield %steps : tensor<f32>
  }
  return %z : tensor<f32>
}

// -----
// A constant that is assigned at load is an initial value, unless something has
// read the variable before. One constant serves every turn of a loop.
// CHECK-NOT: dv.variable @set
// CHECK: dv.variable @late
// CHECK-LABEL: func.func @loop
// CHECK-NEXT: dv.constant dense<true>
// CHECK-NEXT: scf.while
dv.variable @set : tensor<i1>
dv.variable @late = dense<false> : tensor<i1>
func.func @initialize() {
  %yes = dv.constant dense<true> : tensor<i1>
  dv.assign @set, %yes : tensor<i1>
  %old = dv.read @late : tensor<i1>
  graph.op "Vendor>Log"(%old) outputs [] : (tensor<i1>) -> ()
  dv.assign @late, %yes : tensor<i1>
  return
}
dv.initializer @initialize
func.func @loop(%x: tensor<i1>) -> tensor<i1> {
  %r = scf.while (%go = %x) : (tensor<i1>) -> tensor<i1> {
    %c = graph.truth %go : tensor<i1>
    scf.condition(%c) %go : tensor<i1>
  } do {
  ^bb0(%go: tensor<i1>):
    %set = dv.read @set : tensor<i1>
    %next = graph.op "NotEqual"(%go, %set) : (tensor<i1>, tensor<i1>) -> tensor<i1>
    scf.yield %next : tensor<i1>
  }
  return %r : tensor<i1>
}

// -----
// In a context or a saved replica, a read need not give the stored value.
// CHECK-LABEL: func.func @not_plain
// CHECK: dv.read @sum
// CHECK: dv.read @saved
dv.variable @sum on_read sum = dense<8.0> : tensor<f32>
dv.variable @saved on_read sum = dense<8.0> : tensor<f32>
dv.variable @out : tensor<f32>
func.func @not_plain() -> tensor<f32> {
  dv.scope { dv.run {
    %own = dv.read @sum : tensor<f32>
    dv.assign @out, %own : tensor<f32>
  } }
  %second = dv.read @saved {capture = #dv.capture<1 of 2>} : tensor<f32>
  return %second : tensor<f32>
}
