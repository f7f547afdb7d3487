// A private function has the context of its call, so it may hold collectives.
// RUN: dv-opt %s --split-input-file --verify-diagnostics --inline | FileCheck %s

// CHECK-LABEL: func.func @step
// CHECK:      dv.run
// CHECK-NEXT:   dv.all_reduce mean
// CHECK-NEXT:   dv.assign @v[own]
// CHECK-NOT: func.func
dv.variable @v : tensor<f32>
func.func @step(%x: tensor<f32>) {
  dv.scope { func.call @on_every_replica(%x) : (tensor<f32>) -> () }
  return
}
func.func private @on_every_replica(%x: tensor<f32>) {
  dv.run { func.call @store_mean(%x) : (tensor<f32>) -> () }
  return
}
func.func private @store_mean(%x: tensor<f32>) {
  %mean = func.call @average(%x) : (tensor<f32>) -> tensor<f32>
  dv.assign @v[own], %mean : tensor<f32>
  return
}
func.func private @average(%x: tensor<f32>) -> tensor<f32> {
  %mean = dv.all_reduce mean %x : tensor<f32> -> tensor<f32>
  return %mean : tensor<f32>
}

// -----
// What inlining would make invalid is invalid already.
func.func private @meet() {
  // expected-error @below {{under 'scf.if' some may never arrive}}
  dv.merge_call {}
  return
}
func.func @under_a_branch(%c: i1) {
  dv.scope { dv.run { scf.if %c { func.call @meet() : () -> () } } }
  return
}

// -----
func.func private @meet() {
  // expected-error @below {{needs a replica context; move it into dv.run (R2)}}
  dv.merge_call {}
  return
}
func.func @also_from_outside() {
  dv.scope { dv.run { func.call @meet() : () -> () } }
  func.call @meet() : () -> ()
  return
}

// -----
func.func private @meet() {
  // expected-error @below {{needs a replica context; move it into dv.run (R2)}}
  dv.merge_call {}
  return
}
dv.entry "meet" = @meet [] -> []

// -----
func.func @open() {
  // expected-error @below {{cannot be inside another context (R1)}}
  dv.scope {}
  return
}
func.func @nested() {
  dv.scope { func.call @open() : () -> () }
  return
}

// -----
dv.variable @total on_read sum : tensor<f32>
func.func @count(%x: tensor<f32>) {
  // expected-error @below {{(V5)}}
  dv.assign_add @total, %x : tensor<f32>
  return
}
func.func @across(%x: tensor<f32>) {
  dv.scope { func.call @count(%x) : (tensor<f32>) -> () }
  return
}
