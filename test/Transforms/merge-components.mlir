// RUN: dv-opt %s --split-input-file --dv-merge-components | FileCheck %s

!t = tensor<f32>
!p = !dv.per_replica<!t>

// A weight and its slot depend on each other, and both get a reduced gradient.
// CHECK: dv.variable @w identical
// CHECK: dv.variable @slot identical
dv.variable @w : !t
dv.variable @slot : !t
// What a replica writes of its own differs, and so does what is made from that.
// CHECK: dv.variable @own :
// CHECK: dv.variable @follows :
// CHECK: dv.variable @named :
// CHECK: dv.variable @beside_own :
dv.variable @own : !t
dv.variable @follows : !t
dv.variable @named : !t
dv.variable @beside_own : !t

// CHECK-LABEL: func.func @mirrors
// CHECK: dv.read @w :
func.func @mirrors(%a: !t, %b: !t, %c: i1) {
  dv.scope replicas 2 {
    %xs = dv.distribute %a, %b : !t, !t -> !p
    %second = dv.read @w[1] : !t
    %gradients = dv.run(%x = %xs : !p) -> !p {
      %gradient = dv.all_reduce sum %x : !t -> !t
      dv.assign @own, %x : !t
      %mine = dv.read @own : !t
      dv.assign @follows, %mine : !t
      // This branch cannot run just once.
      scf.if %c {
        dv.assign @own, %x : !t
        dv.assign @beside_own, %a : !t
      }
      dv.yield %gradient : !t
    }
    dv.update(%gradient = %gradients : !p) {
      %w = dv.read @w : !t
      dv.assign_add @slot, %w : !t
      scf.if %c {
        %slot = dv.read @slot : !t
        %step = arith.addf %slot, %gradient : !t
        dv.assign_sub @w, %step : !t
      }
    }
    dv.assign @named[1], %a : !t
  }
  return
}

// -----
!t = tensor<i32>
// Increments add up in any order. An assignment still loses its remainder.
// CHECK: dv.variable @count on_read sum shared
// CHECK: dv.assign_add @count, %arg0
// CHECK: dv.assign_add @count, %arg0
// CHECK: %[[SHARE:.*]] = dv.divide %arg0 by 2
// CHECK: %[[EVEN:.*]] = dv.combine sum %[[SHARE]], %[[SHARE]]
// CHECK: dv.assign @count, %[[EVEN]]
dv.variable @count on_read sum : !t
func.func @metric(%x: !t, %c: i1) {
  dv.scope replicas 2 {
    dv.run { scf.if %c { dv.assign_add @count, %x : !t } }
    dv.assign_add @count[1], %x : !t
    dv.assign @count, %x : !t
  }
  return
}

// -----
!t = tensor<f32>
// Where every replica writes, one write of the aggregate does the same.
// CHECK: dv.variable @mean on_read mean identical
// CHECK: dv.variable @sum on_read sum identical
// CHECK: %[[MEAN:.*]] = dv.all_reduce mean
// CHECK-NEXT: dv.assign @mean, %[[MEAN]]
// CHECK: %[[TWICE:.*]] = dv.combine sum %arg0, %arg0
// CHECK-NEXT: dv.assign @sum, %[[TWICE]]
dv.variable @mean on_read mean : !t
dv.variable @sum on_read sum : !t
func.func @aggregates(%a: !t, %b: !t) {
  dv.scope replicas 2 {
    %xs = dv.distribute %a, %b : !t, !t -> !dv.per_replica<!t>
    dv.run(%x = %xs : !dv.per_replica<!t>) { dv.assign @mean, %x : !t }
    dv.update { dv.assign @sum, %a : !t }
  }
  return
}

// -----
!t = tensor<f32>
// A later call can tell these components apart, or dv cannot see that none can.
// The user who asks for N replicas of an open scope gets N components.
// CHECK-NOT: {{shared|identical}}
// CHECK: func.func @kept
dv.variable @read_by_replicas on_read sum : !t
dv.variable @set_by_some on_read sum : !t
dv.variable @has_handle : !t
dv.variable @open on_read sum : !t
func.func @kept(%x: !t, %c: i1) {
  dv.scope replicas 2 {
    dv.run {
      %own = dv.read @read_by_replicas : !t
      scf.if %c { dv.assign @set_by_some, %own : !t }
    }
    %handle = dv.handle @has_handle[0] : tensor<!dv.resource>
  }
  dv.scope { dv.run { dv.assign_add @open, %x : !t } }
  return
}
