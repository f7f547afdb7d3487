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
func.func @f() {
  // expected-error @below {{run --inline first}}
  dv.scope { func.call @f() : () -> () }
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
