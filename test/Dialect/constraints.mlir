// One case for each constraint of docs/dialect.md. The conformance test covers
// V3 to V8 for every policy, and helpers.mlir has those that depend on a call.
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

// -----
dv.variable @v : tensor<2xf32>
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{needs i32 or i64 indices (V1)}}
  dv.scatter add @v, %x at %x : tensor<f32>, tensor<f32>
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{@f is not a variable}}
  dv.assign @f, %x : tensor<f32>
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{use [own] in a replica (V2)}}
  dv.scope { dv.run { dv.assign @v[1], %x : tensor<f32> } }
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{can name a component only in a dv.scope (V2)}}
  %h = dv.handle @v[1] : tensor<!dv.resource>
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{can name only a variable's component, by number (V2)}}
  dv.scope { dv.run { %h = dv.handle @v[own] : tensor<!dv.resource> } }
  return
}

// -----
dv.variable @v shared : tensor<f32>
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{but it has only one copy (V10)}}
  dv.scope { dv.assign @v[0], %x : tensor<f32> }
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  dv.scope {
    // expected-error @below {{cannot be inside another context (R1)}}
    dv.scope {}
  }
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{needs a strategy; move it into dv.scope (R1)}}
  %n = dv.num_replicas : tensor<i32>
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{or from a replica into dv.merge_call (R1)}}
  dv.scope { dv.run { %y = dv.reduce sum %x : tensor<f32> -> tensor<f32> } }
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{needs a replica context; move it into dv.run (R2)}}
  dv.scope { dv.update { %y = dv.all_reduce sum %x : tensor<f32> -> tensor<f32> } }
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @f(%x: tensor<f32>) {
  dv.scope {
    %xs = dv.distribute %x : tensor<f32> -> !dv.per_replica<tensor<f32>>
    // expected-error @below {{pass it as an operand (R3)}}
    dv.run { dv.assign @v, %xs : !dv.per_replica<tensor<f32>> }
  }
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @f(%xs: !dv.per_replica<tensor<f32>>) {
  // expected-error @below {{takes a per-replica value only across replicas (R3)}}
  dv.assign @v, %xs : !dv.per_replica<tensor<f32>>
  return
}

// -----
func.func @f(%c: i1) {
  // expected-error @below {{under 'scf.if' some may never arrive}}
  dv.scope { dv.run { scf.if %c { dv.merge_call {} } } }
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{do not match its operands and results (R5)}}
  %y = dv.scope -> tensor<i32> { dv.yield %x : tensor<f32> }
  return
}

// -----
func.func @f(%x: tensor<i1>) {
  // expected-error @below {{needs numbers (R5)}}
  dv.scope { %y = dv.reduce sum %x : tensor<i1> -> tensor<i1> }
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{gives 'tensor<2xf32>' (R5)}}
  %y = dv.stack %x, %x : tensor<f32>, tensor<f32> -> tensor<3xf32>
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{has no axis 0 (R6)}}
  %y = dv.concat %x, %x axis 0 : tensor<f32>, tensor<f32> -> tensor<2xf32>
  return
}

// -----
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{there is no replica 2 of 2}}
  %y = dv.shard %x[2 of 2] : tensor<4xf32> -> tensor<?xf32>
  return
}

// -----
func.func @f(%x: tensor<3xf32>) {
  // expected-error @below {{cannot give equal parts of 3 rows to 2 replicas}}
  %y = dv.peer_shard %x of 2 : tensor<3xf32> -> tensor<?xf32>
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{attribute 'replicas' failed to satisfy constraint}}
  dv.scope replicas 0 {}
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{there is no capture 2 of 2}}
  dv.assign @v, %x {capture = #dv.capture<2 of 2>} : tensor<f32>
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{has the attribute "dv.captur", which dv does not define}}
  dv.assign @v, %x {dv.captur = #dv.capture<0 of 2>} : tensor<f32>
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{cannot have "dv.device" = 1}}
  dv.assign @v, %x {dv.device = 1} : tensor<f32>
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{cannot have "dv.scratch"}}
  dv.assign @v, %x {dv.scratch} : tensor<f32>
  return
}

// -----
// expected-error @below {{has a default that does not fit argument 0}}
func.func @f(%x: tensor<2xf32> {dv.default = dense<1> : tensor<2xi32>}) {
  return
}

// -----
// expected-error @below {{cannot have "dv.tags" = "serve"}}
module attributes {dv.tags = "serve"} {}
