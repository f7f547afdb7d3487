// One case for each constraint of docs/dialect.md. The conformance test covers
// V3 to V8 for every policy.
// RUN: dv-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<f32>) { return }
// expected-error @below {{needs a distinct name for each of the 1 inputs (M1)}}
dv.entry "f" = @f [] -> []

// -----
func.func @f() { return }
// expected-error @below {{repeats the key "f" (M2)}}
dv.entry "f" = @f [] -> []
dv.entry "f" = @f [] -> []

// -----
func.func @f(%x: tensor<f32>) { return }
// expected-error @below {{(M3)}}
dv.initializer @f

// -----
func.func @f() {
  // expected-error @below {{@f is not a variable, a table or an asset (M4)}}
  %h = dv.handle @f : tensor<!dv.resource>
  return
}

// -----
// expected-error @below {{(V1)}}
dv.variable @v : tensor<3xf32> = dense<0.0> : tensor<2xf32>

// -----
dv.variable @v : tensor<3xf32>
func.func @f(%x: tensor<3xi32>) {
  // expected-error @below {{does not fit @v, which is 'tensor<3xf32>' (V1)}}
  dv.assign @v, %x : tensor<3xi32>
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @f() {
  // expected-error @below {{(V2)}}
  %0 = dv.read @v[own] : tensor<f32>
  return
}

// -----
dv.variable @v on_read mean : tensor<i32>
func.func @f() {
  // expected-error @below {{use sum or only_first_replica (V3)}}
  dv.scope { %0 = dv.read @v : tensor<i32> }
  return
}

// -----
dv.variable @v on_read sum : tensor<2xf32>
func.func @f(%x: tensor<f32>, %i: tensor<i32>) {
  // expected-error @below {{make it on_write (V4)}}
  dv.scope { dv.scatter add @v, %x at %i : tensor<f32>, tensor<i32> }
  return
}

// -----
dv.variable @v on_read sum : tensor<f32>
func.func @f(%x: tensor<f32>) {
  // Outside a scope it is an ordinary variable.
  dv.assign_add @v, %x : tensor<f32>
  // expected-error @below {{once per replica; do it in dv.run, or use dv.assign (V5)}}
  dv.scope { dv.assign_add @v, %x : tensor<f32> }
  return
}

// -----
dv.variable @v on_read mean : tensor<f32>
func.func @f(%x: tensor<f32>) {
  dv.scope {
    %xs = dv.distribute %x : tensor<f32> -> !dv.per_replica<tensor<f32>>
    // expected-error @below {{write it in dv.run (V6)}}
    dv.assign @v, %xs : !dv.per_replica<tensor<f32>>
  }
  return
}

// -----
dv.variable @v on_read none : tensor<f32>
func.func @f() {
  // expected-error @below {{give it an aggregation, or read it in dv.run (V7)}}
  dv.scope { %0 = dv.read @v : tensor<f32> }
  return
}

// -----
dv.variable @v on_write sum : tensor<2xf32>
func.func @f(%x: tensor<f32>, %i: tensor<i32>) {
  // expected-error @below {{max cannot be aggregated by sum}}
  dv.scope { dv.scatter max @v, %x at %i : tensor<f32>, tensor<i32> }
  return
}

// -----
dv.variable @v on_write sum : tensor<2xf32>
func.func @f(%x: tensor<f32>, %i: tensor<1xi32>) {
  dv.scope { dv.run {
    // expected-error @below {{(V9)}}
    dv.assign_slice @v, %x from %i to %i by %i : tensor<f32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>
  } }
  return
}

// -----
func.func @f() {
  // expected-error @below {{needs a cross-replica context; move it into dv.scope}}
  dv.run {}
  return
}

// -----
func.func @f() {
  // expected-error @below {{needs a replica context; move it into dv.run (R2)}}
  dv.scope { %0 = dv.replica_id : tensor<i32> }
  return
}

// -----
func.func @f() {
  dv.scope { dv.run {
    %id = dv.replica_id : tensor<i32>
    // expected-error @below {{pass it as an operand (R3)}}
    dv.merge_call { %0 = graph.op "Neg"(%id) : (tensor<i32>) -> tensor<i32> }
  } }
  return
}

// -----
dv.variable @v on_write sum : tensor<f32>
func.func @f(%c: i1, %x: tensor<f32>) {
  dv.scope { dv.run { scf.if %c {
    // expected-error @below {{under 'scf.if' some may never arrive}}
    dv.assign_add @v, %x : tensor<f32>
  } } }
  return
}

// -----
func.func @f(%x: tensor<2xi32>) {
  // expected-error @below {{gives 'tensor<2xf64>' (R5)}}
  dv.scope { %0 = dv.reduce mean %x : tensor<2xi32> -> tensor<2xi32> }
  return
}

// -----
func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{has no axis 1 (R6)}}
  dv.scope { %0 = dv.gather %x axis 1 : tensor<2xf32> -> tensor<?xf32> }
  return
}
