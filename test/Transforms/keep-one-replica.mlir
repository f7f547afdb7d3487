// RUN: dv-opt %s --split-input-file --verify-diagnostics --dv-keep-one-replica=replicas=4 \
// RUN:   | FileCheck %s

// Each replica holds its portion of a sum, and a variable that no context uses
// stays as it is.
// CHECK: dv.variable @rows = dense<2.0{{.*}}>
// CHECK: dv.variable @plain on_read sum = dense<8.0{{.*}}>
dv.variable @rows on_read sum = dense<8.0> : tensor<f32>
dv.variable @plain on_read sum = dense<8.0> : tensor<f32>

// CHECK: func.func @step(%[[X:.*]]: tensor<?xf32> {dv.share})
// CHECK-NEXT: %[[LOSS:.*]] = graph.op "L2Loss"(%[[X]])
// CHECK-NEXT: dv.assign_add @rows, %[[LOSS]]
// CHECK-NEXT: %[[OWN:.*]] = dv.read @rows
// CHECK-NEXT: dv.peer_sum %[[OWN]] of 4
func.func @step(%x: tensor<?xf32>) -> tensor<f32> {
  %r = dv.scope -> (tensor<f32>) {
    %xs = dv.split %x : tensor<?xf32> -> !dv.per_replica<tensor<?xf32>>
    dv.run(%own = %xs : !dv.per_replica<tensor<?xf32>>) {
      %loss = graph.op "L2Loss"(%own) : (tensor<?xf32>) -> tensor<f32>
      dv.assign_add @rows, %loss : tensor<f32>
      dv.yield
    }
    %all = dv.read @rows : tensor<f32>
    dv.yield %all : tensor<f32>
  }
  return %r : tensor<f32>
}

// -----

func.func @too_few(%x: tensor<f32>) {
  dv.scope {
    // expected-error @+1 {{has values for 2 replicas, not 4}}
    %xs = dv.distribute %x, %x : tensor<f32>, tensor<f32> -> !dv.per_replica<tensor<f32>>
    dv.yield
  }
  return
}

// -----
!t = tensor<2xf32>
!p = !dv.per_replica<!t>
dv.variable @w on_write mean : !t
dv.variable @own : !t

// Mirrors that stay equal are read with no collective.
// CHECK-LABEL: func.func @collectives
// CHECK-NEXT: %[[X:.*]] = dv.peer_shard %arg0 of 4
// CHECK-NEXT: dv.peer_id
// CHECK-NEXT: %[[SUM:.*]] = dv.peer_sum %[[X]] of 4
// CHECK-NEXT: %[[MEAN:.*]] = dv.divide %[[SUM]] by 4
// CHECK-NEXT: dv.assign_sub @w, %[[MEAN]]
// CHECK-NEXT: dv.peer_gather %[[X]] axis 0 of 4 : tensor<2xf32> -> tensor<8xf32>
// CHECK-NEXT: dv.constant dense<4>
// CHECK-NEXT: %[[ALL:.*]] = dv.peer_gather %[[X]]
// CHECK-NEXT: dv.reduce_axis mean %[[ALL]] axis 0
// CHECK-NEXT: dv.read @w
// CHECK-NEXT: return
func.func @collectives(%batch: tensor<8xf32>) {
  dv.scope {
    %xs = dv.split %batch : tensor<8xf32> -> !p
    dv.run(%x = %xs : !p) {
      %id = dv.replica_id : tensor<i32>
      dv.assign_sub @w, %x : !t
      %all = dv.all_gather %x axis 0 : !t -> tensor<8xf32>
    }
    %n = dv.num_replicas : tensor<i32>
    %mean = dv.reduce mean %xs axis 0 : !p -> tensor<f32>
    %w = dv.read @w : !t
  }
  return
}

// Every replica writes, and keeps the result only if it is the one named.
// CHECK-LABEL: func.func @components
// CHECK-NEXT: %[[OLD:.*]] = dv.read @own
// CHECK-NEXT: dv.assign_add @own, %arg0
// CHECK-NEXT: %[[NEW:.*]] = dv.read @own
// CHECK-DAG:  %[[ROWS:.*]] = dv.stack %[[OLD]], %[[OLD]], %[[NEW]], %[[OLD]]
// CHECK-DAG:  %[[ID:.*]] = dv.peer_id
// CHECK-NEXT: %[[KEPT:.*]] = dv.pick %[[ROWS]][%[[ID]]]
// CHECK-NEXT: dv.assign @own, %[[KEPT]]
// CHECK:      %[[EVERY:.*]] = dv.peer_gather
// CHECK-NEXT: %[[ONE:.*]] = dv.constant dense<1>
// CHECK-NEXT: dv.pick %[[EVERY]][%[[ONE]]]
func.func @components(%x: !t) {
  dv.scope {
    dv.assign_add @own[2], %x : !t
    %y = dv.read @own[1] : !t
  }
  return
}

// -----
// Every replica loads the same state, so a saved sum waits for the first call.
// CHECK: dv.variable @count = dense<0>
// CHECK: dv.variable @"count/stored" = dense<7>
// CHECK-LABEL: func.func @saved
// CHECK-NEXT: %[[STORED:.*]] = dv.read @"count/stored"
// CHECK:      dv.assign_add @count, %[[STORED]]
// CHECK:      dv.assign @"count/stored"
dv.variable @count on_read sum = dense<7> : tensor<i32>
func.func @saved() {
  dv.scope replicas 4 { %n = dv.read @count : tensor<i32> }
  return
}

// -----
dv.variable @v shared : tensor<f32>
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{every replica writes the one copy of 'v'}}
  dv.scope { dv.run { dv.assign_add @v, %x : tensor<f32> } }
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @f() {
  // expected-error @below {{hides its variable from the replicas}}
  dv.scope { %0 = dv.handle @v[1] : tensor<!dv.resource> }
  return
}
