// How the N copies of a saved step become contexts and collectives.
// RUN: dv-opt %s --dv-recover-replicas 2>/dev/null | FileCheck %s

!t = tensor<2xf32>
#c0 = #dv.capture<0 of 2>
#c1 = #dv.capture<1 of 2>
#r0 = #dv.traced<replica 0>
#r1 = #dv.traced<replica 1>
#u0 = #dv.traced<update 0>
#u1 = #dv.traced<update 1>

dv.variable @w on_write mean : !t
dv.variable @own on_read sum : !t

// Inputs that differ are distributed, and the constants 0 and 1 are the replica's
// number. Equal constants are one value.
// CHECK-LABEL: func.func @inputs
// CHECK:      %[[TWO:.*]] = dv.constant dense<2.0
// CHECK-NEXT: %[[XS:.*]] = dv.distribute %arg0, %arg1
// CHECK-NEXT: %[[YS:.*]] = dv.run(%[[X:.*]] = %[[XS]]
// CHECK-NEXT:   %[[W:.*]] = dv.read @w
// CHECK-NEXT:   %[[ID:.*]] = dv.replica_id
// CHECK-NEXT:   graph.op "Vendor>Op"(%[[X]], %[[W]], %[[ID]], %[[TWO]])
// CHECK:      dv.gather %[[YS]] axis 0
func.func @inputs(%a: !t, %b: !t) -> tensor<4xf32> {
  %w0 = dv.read @w {capture = #c0, traced = #r0} : !t
  %id0 = dv.constant dense<0> : tensor<i32>
  %k0 = dv.constant dense<2.0> : !t
  %y0 = graph.op "Vendor>Op"(%a, %w0, %id0, %k0) outputs ["y"] attributes {dv.device = "CPU:0"} : (!t, !t, tensor<i32>, !t) -> !t
  %w1 = dv.read @w {capture = #c1, traced = #r1} : !t
  %id1 = dv.constant dense<1> : tensor<i32>
  %k1 = dv.constant dense<2.0> : !t
  %y1 = graph.op "Vendor>Op"(%b, %w1, %id1, %k1) outputs ["y"] attributes {dv.device = "CPU:1"} : (!t, !t, tensor<i32>, !t) -> !t
  %all = graph.op "ConcatV2"(%y0, %y1, %id0) : (!t, !t, tensor<i32>) -> tensor<4xf32>
  return %all : tensor<4xf32>
}

// Where the replicas go on after a sum, it is an all-reduce.
// CHECK-LABEL: func.func @all_reduce
// CHECK:      dv.run {
// CHECK:        %[[X:.*]] = graph.op "Neg"
// CHECK-NEXT:   %[[SUM:.*]] = dv.all_reduce sum %[[X]]
// CHECK-NEXT:   dv.assign @w[own], %[[SUM]]
// CHECK-NEXT: }
func.func @all_reduce() {
  %x0 = dv.read @own {capture = #c0, traced = #r0} : !t
  %y0 = graph.op "Neg"(%x0) attributes {dv.device = "CPU:0"} : (!t) -> !t
  %x1 = dv.read @own {capture = #c1, traced = #r1} : !t
  %y1 = graph.op "Neg"(%x1) attributes {dv.device = "CPU:1"} : (!t) -> !t
  %sum = graph.op "AddN"(%y0, %y1) attributes {dv.device = "CPU:0"} : (!t, !t) -> !t
  dv.assign @w, %sum {capture = #c0, traced = #r0} : !t
  dv.assign @w, %sum {capture = #c1, traced = #r1} : !t
  return
}

// Anything else between two stretches of the replicas is a merge call.
// CHECK-LABEL: func.func @merge_call
// CHECK:      dv.run ->
// CHECK:        %[[Y:.*]] = graph.op "Neg"
// CHECK-NEXT:   dv.merge_call(%[[YS:.*]] = %[[Y]]
// CHECK-NEXT:     %[[MEAN:.*]] = dv.reduce mean %[[YS]]
// CHECK-NEXT:     dv.update {
// CHECK-NEXT:       dv.assign_sub @w, %[[MEAN]]
// CHECK:        %[[W:.*]] = dv.read @w
// CHECK-NEXT:   graph.op "Mul"(%[[W]], %[[Y]])
func.func @merge_call() -> !t {
  %x0 = dv.read @own {capture = #c0, traced = #r0} : !t
  %y0 = graph.op "Neg"(%x0) attributes {dv.device = "CPU:0"} : (!t) -> !t
  %x1 = dv.read @own {capture = #c1, traced = #r1} : !t
  %y1 = graph.op "Neg"(%x1) attributes {dv.device = "CPU:1"} : (!t) -> !t
  %sum = graph.op "AddN"(%y0, %y1) : (!t, !t) -> !t
  %two = dv.constant dense<2.0> : tensor<f32>
  %mean = graph.op "RealDiv"(%sum, %two) : (!t, tensor<f32>) -> !t
  dv.assign_sub @w, %mean {capture = #c0, traced = #u0} : !t
  dv.assign_sub @w, %mean {capture = #c1, traced = #u1} : !t
  %w0 = dv.read @w {capture = #c0, traced = #r0} : !t
  %z0 = graph.op "Mul"(%w0, %y0) attributes {dv.device = "CPU:0"} : (!t, !t) -> !t
  %w1 = dv.read @w {capture = #c1, traced = #r1} : !t
  %z1 = graph.op "Mul"(%w1, %y1) attributes {dv.device = "CPU:1"} : (!t, !t) -> !t
  %z = graph.op "Sub"(%z0, %z1) : (!t, !t) -> !t
  return %z : !t
}

// Replicas that are not alike keep their own ops, on explicit components.
// CHECK-LABEL: func.func @unlike
// CHECK:      dv.assign_add @own[0], %arg0
// CHECK-NEXT: dv.assign_sub @own[1], %arg0
// CHECK-NOT:  dv.run
// CHECK:      return
func.func @unlike(%x: !t) {
  dv.assign_add @own, %x {capture = #c0, traced = #r0} : !t
  dv.assign_sub @own, %x {capture = #c1, traced = #r1} : !t
  return
}

// Twins cannot run together if one needs the other.
// CHECK-LABEL: func.func @chained
// CHECK:      %[[A:.*]] = graph.op "Neg"(%arg0)
// CHECK-NEXT: %[[B:.*]] = graph.op "Neg"(%[[A]])
// CHECK-NEXT: dv.distribute %[[A]], %[[B]]
func.func @chained(%x: !t) {
  %a = graph.op "Neg"(%x) attributes {dv.device = "CPU:0"} : (!t) -> !t
  dv.assign @own, %a {capture = #c0, traced = #r0, dv.device = "CPU:0"} : !t
  %b = graph.op "Neg"(%a) attributes {dv.device = "CPU:1"} : (!t) -> !t
  dv.assign @own, %b {capture = #c1, traced = #r1, dv.device = "CPU:1"} : !t
  return
}

// The replicas' branches are twins too, and a branch across them gets a run.
// CHECK-LABEL: func.func @branches
// CHECK:      scf.if %arg2 {
// CHECK-NEXT:   dv.run {
// CHECK-NEXT:     %[[C:.*]] = graph.truth %arg1
// CHECK-NEXT:     scf.if %[[C]] {
// CHECK-NEXT:       dv.assign @own, %arg0
// CHECK-NOT:  dv.assign
func.func @branches(%x: !t, %flag: tensor<i1>, %outer: i1) {
  scf.if %outer {
    %c = graph.truth %flag : tensor<i1>
    scf.if %c {
      dv.assign @own, %x {capture = #c0, traced = #r0, dv.device = "CPU:0"} : !t
    } {dv.device = "CPU:0"}
    scf.if %c {
      dv.assign @own, %x {capture = #c1, traced = #r1, dv.device = "CPU:1"} : !t
    } {dv.device = "CPU:1"}
  }
  return
}
