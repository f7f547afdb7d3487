// Which component each access means. raise-replicas.mlir has the contexts.
// RUN: dv-opt %s --split-input-file --dv-recover-replicas --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=capture --implicit-check-not=traced

!t = tensor<f32>
#first = #dv.capture<0 of 2>
#second = #dv.capture<1 of 2>

// strategy.run(m.update_state); m.result(). Capture 0 serves both replica 0 and
// the whole variable.
// CHECK-LABEL: func.func @metric
// CHECK:      dv.scope replicas 2
// CHECK-NEXT:   dv.run {
// CHECK-NEXT:     dv.assign_add @total, %arg0
// CHECK-NEXT:   }
// CHECK-NEXT:   dv.read @total :
// expected-remark @unknown {{repaired 'total' in 'metric'}}
dv.variable @total on_read sum = dense<10.0> : !t
func.func @metric(%x: !t) -> !t {
  dv.assign_add @total, %x {capture = #first, traced = #dv.traced<replica 0>} : !t
  dv.assign_add @total, %x {capture = #second, traced = #dv.traced<replica 1>} : !t
  %y = dv.read @total {capture = #first, traced = #dv.traced<across>} : !t
  return %y : !t
}

// Components belong to the module, so another entry's write reaches them all.
// An increment that a live sum would refuse goes to one.
// CHECK-LABEL: func.func @reset
// CHECK-NEXT: dv.scope replicas 2
// CHECK-NEXT:   dv.assign @total, %arg0
// CHECK-NEXT:   dv.assign_add @total[0], %arg0
func.func @reset(%x: !t) {
  dv.assign @total, %x : !t
  dv.assign_add @total, %x : !t
  return
}

// An honest add_n([v, v]) stays, and reads need no scope.
// CHECK-LABEL: func.func @twice
// CHECK-NEXT: dv.read @total :
// CHECK-NEXT: dv.read @total :
// CHECK-NEXT: graph.op "AddN"
func.func @twice() -> !t {
  %a = dv.read @total : !t
  %b = dv.read @total : !t
  %sum = graph.op "AddN"(%a, %b) : (!t, !t) -> !t
  return %sum : !t
}

// -----
!t = tensor<f32>
#first = #dv.capture<0 of 2>
#second = #dv.capture<1 of 2>

// Older versions and expanded saves go through the components outside the
// replicas. Their sum or mean becomes one read again.
// CHECK-LABEL: func.func @sweeps
// CHECK:      %[[SUM:.*]] = dv.read @sum :
// CHECK-NEXT: %[[MEAN:.*]] = dv.read @mean :
// CHECK-NEXT: dv.yield %[[SUM]], %[[MEAN]]
// expected-remark @unknown {{their sum was too large}}
dv.variable @sum on_read sum : !t
dv.variable @mean on_read mean : !t
func.func @sweeps() -> (!t, !t) {
  %a = dv.read @sum {capture = #first, traced = #dv.traced<across>} : !t
  %b = dv.read @sum {capture = #second, traced = #dv.traced<across>} : !t
  %sum = graph.op "AddN"(%a, %b) : (!t, !t) -> !t
  %c = dv.read @mean {capture = #first, traced = #dv.traced<expanded>} : !t
  %d = dv.read @mean {capture = #second, traced = #dv.traced<expanded>} : !t
  %both = graph.op "AddN"(%c, %d) : (!t, !t) -> !t
  %two = dv.constant dense<2.0> : !t
  %mean = graph.op "RealDiv"(%both, %two) : (!t, !t) -> !t
  return %sum, %mean : !t, !t
}

// -----
!t = tensor<f32>
#first = #dv.capture<0 of 2>

// An optimizer reaches each component of a slot through capture 0. Under a
// user's device, read_value takes that device's mirror.
// CHECK-LABEL: func.func @slots
// CHECK:      dv.update {
// CHECK-NEXT:   dv.assign_add @slot, %arg0
// CHECK-NEXT: }
// CHECK-NEXT: dv.read @slot[1]
// expected-remark @unknown {{repaired 'slot' in 'slots'}}
dv.variable @slot on_write mean : !t
func.func @slots(%x: !t) -> !t {
  dv.assign_add @slot, %x {capture = #first, traced = #dv.traced<update 0>} : !t
  dv.assign_add @slot, %x {capture = #first, traced = #dv.traced<update 1>} : !t
  %y = dv.read @slot {capture = #first, traced = #dv.traced<device 1>} : !t
  return %y : !t
}

// A scatter that the dialect does not allow across replicas goes to each mirror.
// CHECK-LABEL: func.func @largest
// CHECK:      dv.run {
// CHECK-NEXT:   dv.scatter max @slot[own]
func.func @largest(%x: !t, %i: tensor<i32>) {
  dv.scatter max @slot, %x at %i : !t, tensor<i32>
  return
}

// -----
!t = tensor<f32>
#first = #dv.capture<0 of 2>

// Replicas that use one handle share a variable from outside the strategy.
// CHECK: dv.variable @outside on_read sum shared
// CHECK: dv.variable @plain shared
// CHECK-LABEL: func.func @one_copy
// CHECK-COUNT-2: dv.assign_add @outside, %arg0
// CHECK: dv.assign @v[1], %arg0
// expected-remark @unknown {{repaired 'v'}}
dv.variable @outside on_read sum : !t
dv.variable @plain : !t
dv.variable @v : !t
func.func @one_copy(%x: !t) {
  dv.assign_add @outside, %x {capture = #first, traced = #dv.traced<replica 0>} : !t
  dv.assign_add @outside, %x {capture = #first, traced = #dv.traced<replica 1>} : !t
  dv.assign @v, %x {capture = #dv.capture<1 of 2>, traced = #dv.traced<replica 1>} : !t
  dv.assign @plain, %x : !t
  return
}

// -----
!t = tensor<f32>

// Where the file allows two readings, dv says which it takes.
// CHECK-LABEL: func.func @unsure
// CHECK: dv.assign @v[0], %arg0
// CHECK: dv.read @v :
dv.variable @v on_read mean : !t
func.func @unsure(%x: !t) -> (!t, !t) {
  // expected-warning @below {{dv takes it as the component}}
  dv.assign @v, %x {capture = #dv.capture<0 of 3>, traced = #dv.traced<replica 0 unsure>} : !t
  // expected-warning @below {{whether this is all of 'v' or only its first component, and dv takes it as all}}
  %a = dv.read @v {capture = #dv.capture<0 of 3>, traced = #dv.traced<across>} : !t
  %b = dv.read @v {capture = #dv.capture<1 of 3>, traced = #dv.traced<across>} : !t
  return %a, %b : !t, !t
}

// -----
!t = tensor<f32>

// IR of version 1 has only captures, devices and update scopes.
// CHECK-LABEL: func.func @version_1
// CHECK:      dv.run {
// CHECK-NEXT:   dv.assign_add @total, %arg0
// CHECK:      dv.read @total :
// expected-remark @unknown {{repaired 'total' in 'version_1'}}
dv.variable @total on_read sum : !t
func.func @version_1(%x: !t) -> !t {
  dv.assign_add @total, %x {dv.capture = #dv.capture<0 of 2>, dv.device = "CPU:0"} : !t
  dv.assign_add @total, %x {dv.capture = #dv.capture<1 of 2>, dv.device = "CPU:1"} : !t
  %y = dv.read @total {dv.capture = #dv.capture<0 of 2>} : !t
  return %y : !t
}

// -----
!t = tensor<f32>

// Update scopes with no device each are the user's own.
// CHECK-LABEL: func.func @slots_of_version_1
// CHECK:      dv.update {
// CHECK-NEXT:   dv.assign_add @slot, %
// CHECK-COUNT-2: dv.assign_add @own, %
// expected-remark @unknown {{repaired 'slot' in 'slots_of_version_1'}}
dv.variable @slot : !t
dv.variable @own : !t
func.func @slots_of_version_1(%x: !t) {
  dv.assign_add @slot, %x {dv.update_scope = 0, dv.device = "CPU:0"} : !t
  dv.assign_add @slot, %x {dv.update_scope = 1, dv.device = "CPU:1"} : !t
  dv.assign_add @own, %x {dv.update_scope = 0} : !t
  dv.assign_add @own, %x {dv.update_scope = 1} : !t
  return
}

// -----
!t = tensor<f32>

// A hand-written scope may have any number of replicas, so a saved step works on
// a copy.
// CHECK-LABEL: func.func @saved
// CHECK: %[[VALUE:.*]] = dv.read @total :
// CHECK: dv.assign_add @"total/saved", %[[VALUE]]
// CHECK: dv.assign_add @"total/saved"[1], %arg0
// CHECK: %[[NEW:.*]] = dv.read @"total/saved"
// CHECK: dv.assign @total, %[[NEW]]
// expected-remark @unknown {{repaired 'total' in 'saved'}}
dv.variable @total on_read sum : !t
func.func @saved(%x: !t) {
  dv.assign_add @total, %x {capture = #dv.capture<1 of 2>, traced = #dv.traced<replica 1>} : !t
  return
}
func.func @hand_written() {
  dv.scope { %0 = dv.read @total : !t }
  return
}

// -----
dv.variable @v : tensor<f32>
// expected-error @below {{has no dv.scope of its own}}
func.func @both() {
  %0 = dv.read @v {capture = #dv.capture<1 of 2>} : tensor<f32>
  dv.scope {}
  return
}

// -----
dv.variable @v on_read sum : tensor<2xf32>
func.func @partial(%x: tensor<f32>, %i: tensor<i32>) {
  %0 = dv.read @v {capture = #dv.capture<1 of 2>, traced = #dv.traced<replica 1>} : tensor<2xf32>
  // expected-error @below {{updates part of the sync-on-read variable 'v'}}
  dv.scatter add @v, %x at %i : tensor<f32>, tensor<i32>
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @opaque() {
  %0 = dv.read @v {capture = #dv.capture<1 of 2>, traced = #dv.traced<replica 1>} : tensor<f32>
  // expected-error @below {{takes all the components of 'v' at once}}
  %handle = dv.handle @v : tensor<!dv.resource>
  graph.op "Vendor>Update"(%handle) outputs [] : (tensor<!dv.resource>) -> ()
  return
}
