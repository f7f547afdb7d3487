// Contexts and collectives. access-table.mlir has the variables.
// RUN: dv-opt %s --split-input-file --dv-expand-replicas=replicas=2 \
// RUN:   | FileCheck %s --implicit-check-not=dv.run --implicit-check-not=per_replica \
// RUN:     --implicit-check-not=graph.op --implicit-check-not=weights/

!t = tensor<?xf32>
!p = !dv.per_replica<!t>

// CHECK-LABEL: func.func @across
// CHECK-NEXT: %[[A:.*]] = dv.shard %arg0[0 of 2]
// CHECK-NEXT: %[[B:.*]] = dv.shard %arg0[1 of 2]
// CHECK-NEXT: %[[SUM:.*]] = dv.combine sum %[[A]], %[[B]]
// CHECK-NEXT: %[[ROWS:.*]] = dv.concat %[[A]], %[[B]] axis 0
// CHECK-NEXT: %[[MEAN:.*]] = dv.reduce_axis mean %[[ROWS]] axis 0
// CHECK-NEXT: %[[ALL:.*]] = dv.concat %[[A]], %[[B]] axis 0
// CHECK-NEXT: %[[N:.*]] = dv.constant dense<2>
// CHECK-NEXT: %[[WIDE:.*]] = dv.convert %[[N]]
// CHECK:      %[[EXACT:.*]] = dv.combine mean %[[WIDE]], %{{.*}} : tensor<f64>
// CHECK-NEXT: return %[[B]], %[[SUM]], %[[MEAN]], %[[ALL]], %[[EXACT]]
func.func @across(%x: !t) -> (!t, !t, tensor<f32>, !t, tensor<f64>) {
  %r:5 = dv.scope -> (!t, !t, tensor<f32>, !t, tensor<f64>) {
    %xs = dv.split %x : !t -> !p
    %second = dv.component %xs[1] : !p -> !t
    %sum = dv.reduce sum %xs : !p -> !t
    %mean = dv.reduce mean %xs axis 0 : !p -> tensor<f32>
    %all = dv.gather %xs axis 0 : !p -> !t
    %n = dv.num_replicas : tensor<i32>
    %exact = dv.reduce mean %n : tensor<i32> -> tensor<f64>
    dv.yield %second, %sum, %mean, %all, %exact : !t, !t, tensor<f32>, !t, tensor<f64>
  }
  return %r#0, %r#1, %r#2, %r#3, %r#4 : !t, !t, tensor<f32>, !t, tensor<f64>
}

// The replicas run in lockstep. A merge call runs once, and deals out its result.
// CHECK-LABEL: func.func @inside
// CHECK-NEXT: %[[A:.*]] = arith.negf %arg0
// CHECK-NEXT: %[[B:.*]] = arith.negf %arg1
// CHECK-NEXT: %[[SUM:.*]] = dv.combine sum %[[A]], %[[B]]
// CHECK-NEXT: %[[ALL:.*]] = dv.concat %[[A]], %[[B]]
// CHECK-NEXT: arith.addf %[[B]], %[[SUM]]
// CHECK-NEXT: %[[Y:.*]] = arith.addf %[[A]], %[[SUM]]
// CHECK-NEXT: return %[[Y]], %[[ALL]]
func.func @inside(%a: !t, %b: !t) -> (!t, !t) {
  %r:2 = dv.scope -> (!t, !t) {
    %xs = dv.distribute %a, %b : !t, !t -> !p
    %ys:2 = dv.run(%x = %xs : !p) -> (!p, !p) {
      %own = arith.negf %x : !t
      %sum = dv.all_reduce sum %own : !t -> !t
      %all = dv.all_gather %own axis 0 : !t -> !t
      %peer = dv.merge_call(%parts = %own : !t) -> !t {
        %first = dv.component %parts[0] : !p -> !t
        %second = dv.component %parts[1] : !p -> !t
        %swapped = dv.distribute %second, %first : !t, !t -> !p
        dv.yield %swapped : !p
      }
      %y = arith.addf %peer, %sum : !t
      dv.yield %y, %all : !t, !t
    }
    %y = dv.component %ys#0[1] : !p -> !t
    %all = dv.component %ys#1[0] : !p -> !t
    dv.yield %y, %all : !t, !t
  }
  return %r#0, %r#1 : !t, !t
}

// -----
// A restored sum is divided. Mirrors that nothing writes need one copy.
// CHECK: dv.variable @total = dense<5.0
// CHECK: dv.variable @"total/replica_1" = dense<5.0
dv.variable @total on_read sum = dense<10.0> : tensor<f32>
dv.variable @weights = dense<1.0> : tensor<f32>

// A replica's branch is copied whole, and one across the replicas stays one.
// CHECK-LABEL: func.func @branches
// CHECK-NEXT: scf.if %arg0 {
// CHECK-NEXT:   scf.if %arg0 {
// CHECK-NEXT:     dv.constant dense<0>
// CHECK:          dv.assign_add @total,
// CHECK:        scf.if %arg0 {
// CHECK-NEXT:     dv.constant dense<1>
// CHECK:          dv.assign_add @"total/replica_1",
func.func @branches(%c: i1) {
  dv.scope { scf.if %c { dv.run { scf.if %c {
    %id = dv.replica_id : tensor<i32>
    %w = dv.read @weights : tensor<f32>
    dv.assign_add @total, %w : tensor<f32>
  } } } }
  return
}

// -----
// A saved step has its own number of replicas, and its sum starts as the stored
// value and zeros. A mirror that nothing reads goes.
// CHECK: dv.variable @count = dense<7>
// CHECK: dv.variable @"count/replica_1" = dense<0>
// CHECK: dv.variable @"count/replica_2" = dense<0>
// CHECK: dv.variable @mirror
// CHECK-NOT: mirror/
dv.variable @count on_read sum = dense<7> : tensor<i32>
dv.variable @mirror = dense<0> : tensor<i32>
dv.variable @opaque = dense<0> : tensor<i32>
// CHECK-LABEL: func.func @saved
// CHECK: dv.assign @mirror,
// CHECK-NOT: @"mirror/
// CHECK: dv.handle @"opaque/replica_2"
func.func @saved() -> tensor<!dv.resource> {
  %r = dv.scope replicas 3 -> tensor<!dv.resource> {
    dv.run {
      %n = dv.read @count : tensor<i32>
      dv.assign @mirror, %n : tensor<i32>
    }
    %total = dv.read @count : tensor<i32>
    dv.assign_add @opaque[2], %total : tensor<i32>
    %handle = dv.handle @opaque[2] : tensor<!dv.resource>
    dv.yield %handle : tensor<!dv.resource>
  }
  return %r : tensor<!dv.resource>
}
// The requested number is for scopes such as this.
func.func @open() {
  dv.scope {}
  return
}
