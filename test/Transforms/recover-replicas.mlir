// RUN: dv-opt %s --split-input-file --dv-recover-replicas --verify-diagnostics | FileCheck %s

// A sum is shared on entry, and TensorFlow's aggregating read is recognised.
// CHECK: dv.variable @"total/replica_0" : tensor<f32> attributes {dv.scratch}
// CHECK-LABEL: func.func @read
// CHECK:   %[[STORED:.*]] = dv.read @total
// CHECK:   %[[SHARES:.*]]:2 = dv.share sum %[[STORED]]
// CHECK:   dv.assign @"total/replica_1", %[[SHARES]]#1
// CHECK:   %[[SUM:.*]] = dv.combine sum
// CHECK-NOT: dv.assign
// CHECK:   return %[[SUM]]
// expected-remark @unknown {{repaired 'total' in 'read'}}
dv.variable @total on_read sum = dense<10.0> : tensor<f32>
func.func @read() -> tensor<f32> {
  %0 = dv.read @total {dv.capture = #dv.capture<0 of 2>} : tensor<f32>
  %1 = dv.read @total {dv.capture = #dv.capture<1 of 2>} : tensor<f32>
  %2 = graph.op "AddN"(%0, %1) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %2 : tensor<f32>
}

// -----
// An honest v + v is left alone.
// CHECK-LABEL: func.func @twice
// CHECK-NOT: replica
// CHECK: graph.op "AddN"
dv.variable @total on_read sum = dense<10.0> : tensor<f32>
func.func @twice() -> tensor<f32> {
  %0 = dv.read @total : tensor<f32>
  %1 = dv.read @total : tensor<f32>
  %2 = graph.op "AddN"(%0, %1) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %2 : tensor<f32>
}

// -----
// One capture that is written from a scope and a device per replica is a slot.
// Scopes of the same names on one device are the user's own.
// CHECK-LABEL: func.func @slots
// CHECK: dv.assign_add @slot, %
// CHECK: dv.assign_add @"slot/replica_1", %
// CHECK-COUNT-2: dv.assign_add @own, %
// expected-remark @unknown {{repaired 'slot'}}
dv.variable @slot = dense<0.0> : tensor<f32>
dv.variable @own = dense<0.0> : tensor<f32>
func.func @slots(%x: tensor<f32>) {
  dv.assign_add @slot, %x {dv.update_scope = 0, dv.device = "CPU:0"} : tensor<f32>
  dv.assign_add @slot, %x {dv.update_scope = 1, dv.device = "CPU:1"} : tensor<f32>
  dv.assign_add @own, %x {dv.update_scope = 0} : tensor<f32>
  dv.assign_add @own, %x {dv.update_scope = 1} : tensor<f32>
  return
}

// -----
dv.variable @slot = dense<0.0> : tensor<f32>
func.func @ambiguous(%x: tensor<f32>) {
  dv.assign_add @slot, %x {dv.update_scope = 0, dv.device = "CPU:0"} : tensor<f32>
  dv.assign_add @slot, %x {dv.update_scope = 1, dv.device = "CPU:1"} : tensor<f32>
  // expected-error @below {{this use belongs to none of them}}
  dv.assign @slot, %x : tensor<f32>
  return
}
