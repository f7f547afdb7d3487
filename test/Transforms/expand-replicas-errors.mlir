// RUN: dv-opt %s --split-input-file --dv-expand-replicas=replicas=2 --verify-diagnostics

func.func @f(%x: tensor<f32>) {
  // expected-error @below {{has values for 1 replicas, not 2}}
  dv.scope { %0 = dv.distribute %x : tensor<f32> -> !dv.per_replica<tensor<f32>> }
  return
}

// -----
dv.variable @v = dense<0.0> : tensor<f32>
func.func @f() {
  // expected-error @below {{there is no component 2 of 2}}
  dv.scope { %0 = dv.read @v[2] : tensor<f32> }
  return
}

// -----
func.func private @g()
func.func @f() {
  // expected-error @below {{run --inline first}}
  dv.scope { func.call @g() : () -> () }
  return
}

// -----
dv.variable @v = dense<0.0> : tensor<f32>
func.func @f() {
  // expected-error @below {{so it cannot have several components}}
  dv.scope { %0 = dv.handle @v : tensor<!dv.resource> }
  return
}

// -----
// expected-warning @below {{loses the remainder when it is divided among 2 replicas (W2)}}
dv.variable @v on_read sum = dense<7> : tensor<i32>
func.func @f() {
  dv.scope { %0 = dv.read @v : tensor<i32> }
  return
}

// -----
func.func private @helper() {
  // expected-error @below {{takes its context from a call; run --inline first}}
  %id = dv.replica_id : tensor<i32>
  return
}

// -----
func.func @f(%x: tensor<2xf32>) {
  dv.scope {
    %xs = dv.split %x : tensor<2xf32> -> !dv.per_replica<tensor<?xf32>>
    // expected-error @below {{there is no replica 2 of 2}}
    %0 = dv.component %xs[2] : !dv.per_replica<tensor<?xf32>> -> tensor<?xf32>
  }
  return
}

// -----
func.func @f(%c: i1, %x: tensor<2xf32>) {
  dv.scope {
    %xs = dv.split %x : tensor<2xf32> -> !dv.per_replica<tensor<?xf32>>
    // expected-error @below {{cannot carry a per-replica value}}
    %0 = arith.select %c, %xs, %xs : !dv.per_replica<tensor<?xf32>>
  }
  return
}

// -----
func.func @f() {
  // expected-error @below {{leave --replicas out, or give their number, 3}}
  dv.scope replicas 3 {}
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @f(%x: tensor<f32>) {
  dv.scope { dv.assign @v, %x : tensor<f32> }
  // expected-error @below {{'v' has 2 components elsewhere}}
  dv.scope replicas 3 { dv.assign @v, %x : tensor<f32> }
  return
}

// -----
dv.variable @v on_read none : tensor<f32>
func.func @f(%x: tensor<f32>) {
  dv.scope { dv.run { dv.assign @v, %x : tensor<f32> } }
  // expected-error @below {{(V7)}}
  %0 = dv.read @v : tensor<f32>
  return
}

// -----
dv.variable @v on_write sum : tensor<2xf32>
func.func @f(%x: tensor<f32>, %i: tensor<i32>) {
  // expected-error @below {{give this one a vector of indices}}
  dv.scope { dv.run { dv.scatter add @v, %x at %i : tensor<f32>, tensor<i32> } }
  return
}

// -----
// expected-error @below {{cannot read the initial value of 'v'}}
dv.variable @v on_read sum = #dv.weights<"no such file" at 0> : tensor<2xf32>
func.func @f() {
  dv.scope { %0 = dv.read @v : tensor<2xf32> }
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @f() {
  // expected-error @below {{run --dv-recover-replicas first}}
  %0 = dv.read @v {capture = #dv.capture<1 of 2>} : tensor<f32>
  return
}
