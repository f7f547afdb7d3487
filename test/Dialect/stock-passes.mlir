// MLIR's own passes leave contexts valid, and do not change what they mean.
// RUN: dv-opt %s --cse | FileCheck %s
// RUN: dv-opt %s --canonicalize --cse --inline --dv-expand-replicas=replicas=2 \
// RUN:   | FileCheck %s --check-prefix=EXPANDED

dv.variable @v = dense<0.0> : tensor<f32>

// A value that a replica computes only from outside values is the same in all,
// so a merge call may use it (R3).
// CHECK-LABEL: func.func @uniform
// CHECK: %[[NEG:.*]] = arith.negf
// CHECK: dv.merge_call {
// CHECK-NEXT: dv.assign_add @v, %[[NEG]]
// EXPANDED-LABEL: func.func @uniform
// EXPANDED: %[[NEG:.*]] = arith.negf
// EXPANDED: dv.assign_add @"v/replica_1", %[[NEG]]
func.func @uniform(%x: tensor<f32>) {
  dv.scope { dv.run {
    %a = arith.negf %x : tensor<f32>
    dv.assign @v, %a : tensor<f32>
    dv.merge_call {
      %b = arith.negf %x : tensor<f32>
      dv.assign_add @v, %b : tensor<f32>
    }
  } }
  return
}

// Reads and replica numbers mean something else in each context.
// CHECK-LABEL: func.func @contextual
// CHECK: dv.read @v
// CHECK: dv.run
// CHECK-NEXT: dv.read @v
// CHECK: dv.replica_id
// CHECK: dv.merge_call
// CHECK: dv.run
// CHECK-NEXT: dv.replica_id
func.func @contextual() {
  dv.scope {
    %first = dv.read @v : tensor<f32>
    dv.run {
      %own = dv.read @v : tensor<f32>
      %sum = arith.addf %first, %own : tensor<f32>
      %id = dv.replica_id : tensor<i32>
      %number = arith.sitofp %id : tensor<i32> to tensor<f32>
      dv.assign @v, %sum : tensor<f32>
      dv.assign_add @v, %number : tensor<f32>
      dv.merge_call { dv.run {
        %inner = dv.replica_id : tensor<i32>
        %again = arith.sitofp %inner : tensor<i32> to tensor<f32>
        dv.assign_add @v, %again : tensor<f32>
      } }
    }
  }
  return
}

// A merge call deals its result to its own replicas, so equal ones stay apart.
// CHECK-LABEL: func.func @dealt
// CHECK-COUNT-2: dv.merge_call -> tensor<f32>
func.func @dealt(%a: tensor<f32>, %b: tensor<f32>) {
  dv.scope {
    %pair = dv.distribute %a, %b : tensor<f32>, tensor<f32> -> !dv.per_replica<tensor<f32>>
    dv.run {
      %x = dv.merge_call -> tensor<f32> { dv.yield %pair : !dv.per_replica<tensor<f32>> }
      dv.assign @v, %x : tensor<f32>
      dv.merge_call { dv.run {
        %y = dv.merge_call -> tensor<f32> { dv.yield %pair : !dv.per_replica<tensor<f32>> }
        dv.assign_add @v, %y : tensor<f32>
      } }
    }
  }
  return
}
