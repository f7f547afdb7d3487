// RUN: dv-opt %s --dv-resolve-reads | FileCheck %s

!t = tensor<f32>
dv.variable @sum on_read sum : !t
dv.variable @mean on_read mean : !t
dv.variable @first on_read only_first_replica : !t
dv.variable @mirror on_write sum : !t
dv.variable @merged on_read sum shared : !t

// The number of replicas stays open.
// CHECK-LABEL: func.func @across
// CHECK:      %[[PARTS:.*]] = dv.update -> !dv.per_replica<tensor<f32>> {
// CHECK-NEXT:   %[[OWN:.*]] = dv.read @sum[own]
// CHECK-NEXT:   dv.yield %[[OWN]]
// CHECK-NEXT: }
// CHECK-NEXT: %[[SUM:.*]] = dv.reduce sum %[[PARTS]]
// CHECK:      %[[FIRST:.*]] = dv.read @first[0]
// CHECK-NEXT: dv.yield %[[SUM]], %[[FIRST]]
func.func @across() -> (!t, !t) {
  %r:2 = dv.scope -> (!t, !t) {
    %sum = dv.read @sum : !t
    %first = dv.read @first : !t
    dv.yield %sum, %first : !t, !t
  }
  return %r#0, %r#1 : !t, !t
}

// CHECK-LABEL: func.func @in_a_merge_call
// CHECK: dv.read @mean[own]
// CHECK: dv.reduce mean
func.func @in_a_merge_call() {
  dv.scope { dv.run { dv.merge_call { %mean = dv.read @mean : !t } } }
  return
}

// These aggregate nothing: a mirror, one copy, a named component, a replica's
// own, and a variable outside every scope.
// CHECK-LABEL: func.func @left_alone
// CHECK-NOT: dv.update
// CHECK-NOT: [own]
// CHECK: return
func.func @left_alone() {
  dv.scope {
    %a = dv.read @mirror : !t
    %b = dv.read @merged : !t
    %c = dv.read @sum[1] : !t
    dv.run { %d = dv.read @sum : !t }
  }
  %e = dv.read @sum : !t
  return
}
