// Every cell of the access table in docs/dialect.md, with two replicas. The
// cells that are errors are in test/Dialect/constraints.mlir.
// RUN: dv-opt %s --dv-expand-replicas=replicas=2 | FileCheck %s

!t = tensor<2xf32>
!i = tensor<2xi32>
!p = !dv.per_replica<!t>

dv.variable @mirror : !t
dv.variable @mirror_sum on_write sum : !t
dv.variable @mirror_mean on_write mean : !t
dv.variable @mirror_first on_write only_first_replica : !t
dv.variable @local on_read none : !t
dv.variable @sum on_read sum : !t
dv.variable @mean on_read mean : !t
dv.variable @first on_read only_first_replica : !t

// Across replicas, a read gives the variable's value.
// CHECK-LABEL: func.func @read_across
// CHECK-NEXT: %[[MIRROR:.*]] = dv.read @mirror :
// CHECK-NEXT: %[[S0:.*]] = dv.read @sum :
// CHECK-NEXT: %[[S1:.*]] = dv.read @"sum/replica_1"
// CHECK-NEXT: %[[SUM:.*]] = dv.combine sum %[[S0]], %[[S1]]
// CHECK-NEXT: %[[M0:.*]] = dv.read @mean :
// CHECK-NEXT: %[[M1:.*]] = dv.read @"mean/replica_1"
// CHECK-NEXT: %[[MEAN:.*]] = dv.combine mean %[[M0]], %[[M1]]
// CHECK-NEXT: %[[FIRST:.*]] = dv.read @first :
// CHECK-NEXT: return %[[MIRROR]], %[[SUM]], %[[MEAN]], %[[FIRST]]
func.func @read_across() -> (!t, !t, !t, !t) {
  %r:4 = dv.scope -> (!t, !t, !t, !t) {
    %mirror = dv.read @mirror : !t
    %sum = dv.read @sum : !t
    %mean = dv.read @mean : !t
    %first = dv.read @first : !t
    dv.yield %mirror, %sum, %mean, %first : !t, !t, !t, !t
  }
  return %r#0, %r#1, %r#2, %r#3 : !t, !t, !t, !t
}

// Each mirror applies its part of the operands, whatever the aggregation.
// CHECK-LABEL: func.func @write_mirrors_across
// CHECK-NEXT: dv.assign @mirror_sum, %arg0
// CHECK-NEXT: dv.assign @"mirror_sum/replica_1", %arg0
// CHECK-NEXT: dv.assign_sub @mirror, %arg0
// CHECK-NEXT: dv.assign_sub @"mirror/replica_1", %arg1
// CHECK-NEXT: dv.scatter mul @mirror_mean, %arg0 at %arg2
// CHECK-NEXT: dv.scatter mul @"mirror_mean/replica_1", %arg1 at %arg2
// CHECK-NEXT: dv.assign_slice @mirror_first, %arg0
// CHECK-NEXT: dv.assign_slice @"mirror_first/replica_1", %arg0
func.func @write_mirrors_across(%a: !t, %b: !t, %i: !i) {
  dv.scope {
    %x = dv.distribute %a, %b : !t, !t -> !p
    dv.assign @mirror_sum, %a : !t
    dv.assign_sub @mirror, %x : !p
    dv.scatter mul @mirror_mean, %x at %i : !p, !i
    dv.assign_slice @mirror_first, %a from %i to %i by %i : !t, !i, !i, !i
  }
  return
}

// Each component is assigned its portion, and only a sum's is less than the whole.
// CHECK-LABEL: func.func @write_on_read_across
// CHECK-NEXT: %[[HALF:.*]] = dv.divide %arg0 by 2
// CHECK-NEXT: dv.assign @sum, %[[HALF]]
// CHECK-NEXT: dv.assign @"sum/replica_1", %[[HALF]]
// CHECK-NEXT: dv.assign @mean, %arg0
// CHECK-NEXT: dv.assign @"mean/replica_1", %arg0
// CHECK-NEXT: dv.assign @local, %arg0
// CHECK-NEXT: dv.assign @"local/replica_1", %arg0
// CHECK-NEXT: dv.assign_add @first, %arg0
// CHECK-NEXT: dv.assign_add @"first/replica_1", %arg0
func.func @write_on_read_across(%x: !t) {
  dv.scope {
    dv.assign @sum, %x : !t
    dv.assign @mean, %x : !t
    dv.assign @local, %x : !t
    dv.assign_add @first, %x : !t
  }
  return
}

// A replica reads its own component, and writes it unless mirrors aggregate.
// CHECK-LABEL: func.func @in_a_replica
// CHECK-NEXT: %[[X0:.*]] = dv.read @sum :
// CHECK-NEXT: %[[X1:.*]] = dv.read @"sum/replica_1"
// CHECK-NEXT: %[[Y0:.*]] = dv.read @mirror_mean :
// CHECK-NEXT: %[[Y1:.*]] = dv.read @"mirror_mean/replica_1"
// CHECK-NEXT: dv.assign @mirror, %[[X0]]
// CHECK-NEXT: dv.assign @"mirror/replica_1", %[[X1]]
// CHECK-NEXT: dv.assign_add @mean, %[[Y0]]
// CHECK-NEXT: dv.assign_add @"mean/replica_1", %[[Y1]]
// CHECK-NEXT: dv.assign @mirror_sum, %[[X0]]
// CHECK-NEXT: dv.assign @"mirror_sum/replica_1", %[[X1]]
func.func @in_a_replica() {
  dv.scope { dv.run {
    %x = dv.read @sum : !t
    %y = dv.read @mirror_mean : !t
    dv.assign @mirror, %x : !t
    dv.assign_add @mean, %y : !t
    dv.assign @mirror_sum[own], %x : !t
  } }
  return
}

// CHECK-LABEL: func.func @aggregated_dense
// CHECK-NEXT: %[[SUM:.*]] = dv.combine sum %arg0, %arg1
// CHECK-NEXT: dv.assign @mirror_sum, %[[SUM]]
// CHECK-NEXT: dv.assign @"mirror_sum/replica_1", %[[SUM]]
// CHECK-NEXT: %[[MEAN:.*]] = dv.combine mean %arg0, %arg1
// CHECK-NEXT: dv.assign_sub @mirror_mean, %[[MEAN]]
// CHECK-NEXT: dv.assign_sub @"mirror_mean/replica_1", %[[MEAN]]
// CHECK-NEXT: dv.assign_add @mirror_first, %arg0
// CHECK-NEXT: dv.assign_add @"mirror_first/replica_1", %arg0
func.func @aggregated_dense(%a: !t, %b: !t) {
  dv.scope {
    %xs = dv.distribute %a, %b : !t, !t -> !p
    dv.run(%x = %xs : !p) {
      dv.assign @mirror_sum, %x : !t
      dv.assign_sub @mirror_mean, %x : !t
      dv.assign_add @mirror_first, %x : !t
    }
  }
  return
}

// CHECK-LABEL: func.func @aggregated_scatters
// CHECK-NEXT: %[[ROWS:.*]] = dv.concat %arg0, %arg1 axis 0
// CHECK-NEXT: %[[AT:.*]] = dv.concat %arg2, %arg2 axis 0
// CHECK-NEXT: dv.scatter add @mirror_sum, %[[ROWS]] at %[[AT]]
// CHECK-NEXT: dv.scatter add @"mirror_sum/replica_1", %[[ROWS]] at %[[AT]]
// CHECK-NEXT: %[[ROWS:.*]] = dv.concat %arg0, %arg1 axis 0
// CHECK:      %[[HALVES:.*]] = dv.divide %[[ROWS]] by 2
// CHECK:      dv.scatter sub @mirror_mean, %[[HALVES]]
// CHECK-NEXT: dv.scatter sub @"mirror_mean/replica_1"
// CHECK-NEXT: dv.scatter max @mirror_first, %arg0 at %arg2
// CHECK-NEXT: dv.scatter max @"mirror_first/replica_1", %arg0 at %arg2
func.func @aggregated_scatters(%a: !t, %b: !t, %i: !i) {
  dv.scope {
    %xs = dv.distribute %a, %b : !t, !t -> !p
    dv.run(%x = %xs : !p) {
      dv.scatter add @mirror_sum, %x at %i : !t, !i
      dv.scatter sub @mirror_mean, %x at %i : !t, !i
      dv.scatter max @mirror_first, %x at %i : !t, !i
    }
  }
  return
}

// An update aggregates nothing.
// CHECK-LABEL: func.func @in_an_update
// CHECK-NEXT: %[[X0:.*]] = dv.read @mean :
// CHECK-NEXT: %[[X1:.*]] = dv.read @"mean/replica_1"
// CHECK-NEXT: dv.assign_add @mirror_sum, %[[X0]]
// CHECK-NEXT: dv.assign_add @"mirror_sum/replica_1", %[[X1]]
// CHECK-NEXT: dv.assign @sum, %[[X0]]
// CHECK-NEXT: dv.assign @"sum/replica_1", %[[X1]]
func.func @in_an_update() {
  dv.scope { dv.update {
    %x = dv.read @mean : !t
    dv.assign_add @mirror_sum, %x : !t
    dv.assign @sum, %x : !t
  } }
  return
}

// CHECK-LABEL: func.func @one_component
// CHECK-NEXT: %[[X:.*]] = dv.read @"local/replica_1"
// CHECK-NEXT: dv.assign_add @sum, %[[X]]
// CHECK-NEXT: return
func.func @one_component() {
  dv.scope {
    %x = dv.read @local[1] : !t
    dv.assign_add @sum[0], %x : !t
  }
  return
}

// With no scope, an access acts on the value, and each component then gets its portion.
// CHECK-LABEL: func.func @plain
// CHECK:      %[[TOTAL:.*]] = dv.combine sum
// CHECK-NEXT: dv.assign @mirror, %[[TOTAL]]
// CHECK-NEXT: dv.assign @"mirror/replica_1", %[[TOTAL]]
// CHECK-NEXT: dv.assign_add @sum, %arg0
// CHECK-NEXT: dv.read @mean
// CHECK:      %[[MEAN:.*]] = dv.combine mean
// CHECK-NEXT: dv.assign @mean, %[[MEAN]]
// CHECK-NEXT: dv.scatter max @mean, %arg0
// CHECK-NEXT: %[[NEW:.*]] = dv.read @mean
// CHECK-NEXT: dv.assign @mean, %[[NEW]]
// CHECK-NEXT: dv.assign @"mean/replica_1", %[[NEW]]
func.func @plain(%x: !t, %i: !i) {
  %total = dv.read @sum : !t
  dv.assign @mirror, %total : !t
  dv.assign_add @sum, %x : !t
  dv.scatter max @mean, %x at %i : !t, !i
  return
}

// One copy takes every replica's write, or else replica 0's alone.
// CHECK-LABEL: func.func @one_copy
// CHECK-NEXT: dv.assign_add @shared, %arg0
// CHECK-NEXT: dv.assign_add @shared, %arg0
// CHECK-NEXT: dv.assign_add @identical, %arg0
// CHECK-NEXT: dv.assign @shared, %arg0
// CHECK-NEXT: dv.read @shared
// CHECK-NEXT: return
dv.variable @shared on_read sum shared : !t
dv.variable @identical identical : !t
func.func @one_copy(%x: !t) {
  dv.scope {
    dv.run {
      dv.assign_add @shared, %x : !t
      dv.assign_add @identical, %x : !t
    }
    dv.assign @shared, %x : !t
    %y = dv.read @shared : !t
  }
  return
}
