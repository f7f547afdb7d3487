// test/Xla/spelling_test.py runs what this pass writes, and compares numbers.
// RUN: split-file %s %t
// RUN: dv-opt %t/all.mlir --dv-spell-arithmetic | FileCheck %s --check-prefix=GRAPH
// RUN: dv-opt %t/all.mlir --dv-spell-arithmetic=dialect=upstream \
// RUN:   | FileCheck %s --check-prefix=UPSTREAM --implicit-check-not=dv. --implicit-check-not=graph.
// RUN: dv-opt %t/all.mlir --allow-unregistered-dialect --dv-spell-arithmetic=dialect=stablehlo \
// RUN:   | FileCheck %s --check-prefix=HLO --implicit-check-not=dv. --implicit-check-not=graph.

// GRAPH: "AddN"
// GRAPH: "RealDiv"
// GRAPH: "ZerosLike"
// GRAPH: "TruncateDiv"
// GRAPH: "Cast"
// GRAPH: "ConcatV2"
// GRAPH: "Pack"
// GRAPH: "GatherV2"
// GRAPH: "Mean"
// GRAPH: "StridedSlice"

// UPSTREAM: arith.addf
// UPSTREAM: arith.divf
// UPSTREAM: tensor.splat
// UPSTREAM: arith.divsi
// UPSTREAM: arith.sitofp
// UPSTREAM: tensor.concat
// UPSTREAM: tensor.insert_slice
// UPSTREAM: tensor.extract_slice
// UPSTREAM: scf.for
// UPSTREAM: arith.ceildivui

// HLO: "stablehlo.add"
// HLO: "stablehlo.dynamic_broadcast_in_dim"
// HLO: "stablehlo.divide"
// HLO: "stablehlo.convert"
// HLO: "stablehlo.concatenate"
// HLO: "stablehlo.dynamic_reshape"
// HLO: "stablehlo.real_dynamic_slice"
// HLO: "stablehlo.reduce"
// HLO: "stablehlo.minimum"

// RUN: dv-opt %t/peers.mlir --dv-spell-arithmetic | FileCheck %s --check-prefix=PEERS
// PEERS: "dv.ReplicaId"
// PEERS: "dv.AllSum"(%arg0) {replicas = 2 : i64}
// PEERS: "dv.AllGather"(%arg0) {axis = 0 : i64, replicas = 2 : i64}
// PEERS: "dv.TakeShare"
// RUN: dv-opt %t/peers.mlir --allow-unregistered-dialect --dv-spell-arithmetic=dialect=stablehlo \
// RUN:   | FileCheck %s --check-prefix=HLO-PEERS
// HLO-PEERS: "stablehlo.replica_id"
// HLO-PEERS: "stablehlo.all_reduce"
// HLO-PEERS: replica_groups = dense<{{\[\[}}0, 1]]>
// HLO-PEERS: "stablehlo.all_gather"
// HLO-PEERS: "stablehlo.dynamic_slice"

// By default it writes what the module has.
// RUN: dv-opt %t/own.mlir --split-input-file --allow-unregistered-dialect --verify-diagnostics \
// RUN:   --dv-spell-arithmetic | FileCheck %s --check-prefix=OWN
// OWN-LABEL: func.func @arith
// OWN: arith.addf
// OWN-LABEL: func.func @stablehlo
// OWN: "stablehlo.add"
// OWN-LABEL: func.func @mixed
// OWN: graph.op "AddN"

// RUN: not dv-opt %t/all.mlir --dv-spell-arithmetic=dialect=tosa 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: choose graph, upstream or stablehlo
// RUN: not dv-opt %t/all.mlir --dv-spell-arithmetic=dialect=stablehlo 2>&1 | FileCheck %s --check-prefix=ABSENT
// ABSENT: the stablehlo dialect is not loaded
// RUN: not dv-opt %t/peers.mlir --dv-spell-arithmetic=dialect=upstream 2>&1 | FileCheck %s --check-prefix=ALONE
// ALONE: the upstream dialects have no collectives

//--- all.mlir
!t = tensor<?xf32>
func.func @all(%a: !t, %b: !t, %i: tensor<i32>) -> (!t, !t, tensor<f64>, !t, tensor<f32>, !t) {
  %mean = dv.combine mean %a, %b : !t
  %parts:2 = dv.share sum %a : !t -> !t, !t
  %half = dv.divide %i by 2 : tensor<i32>
  %wide = dv.convert %half : tensor<i32> -> tensor<f64>
  %joined = dv.concat %a, %b axis 0 : !t, !t -> !t
  %rows = dv.stack %a, %b : !t, !t -> tensor<2x?xf32>
  %picked = dv.pick %rows[%i] : tensor<2x?xf32>, tensor<i32> -> !t
  %scalar = dv.reduce_axis mean %joined axis 0 : !t -> tensor<f32>
  %shard = dv.shard %joined[1 of 3] : !t -> !t
  return %mean, %parts#1, %wide, %picked, %scalar, %shard : !t, !t, tensor<f64>, !t, tensor<f32>, !t
}

//--- peers.mlir
func.func @peers(%x: tensor<4xf32>) {
  %id = dv.peer_id : tensor<i32>
  %sum = dv.peer_sum %x of 2 : tensor<4xf32>
  %all = dv.peer_gather %x axis 0 of 2 : tensor<4xf32> -> tensor<8xf32>
  %own = dv.peer_shard %x of 2 : tensor<4xf32> -> tensor<2xf32>
  return
}

//--- own.mlir
!t = tensor<f32>
func.func @arith(%x: !t) -> !t {
  %y = arith.negf %x : !t
  %z = dv.combine sum %x, %y : !t
  return %z : !t
}

// -----
!t = tensor<f32>
func.func @stablehlo(%x: !t) -> !t {
  %y = "stablehlo.negate"(%x) : (!t) -> !t
  %z = dv.combine sum %x, %y : !t
  return %z : !t
}

// -----
!t = tensor<f32>
func.func @mixed(%x: !t) -> !t {
  %y = arith.negf %x : !t
  %w = graph.op "Exp"(%x) : (!t) -> !t
  %z = dv.combine sum %w, %y : !t
  return %z : !t
}

// -----
func.func @unranked(%x: tensor<*xf32>) {
  %y = arith.negf %x : tensor<*xf32>
  // expected-error @below {{the upstream dialects need ranks}}
  %z = dv.divide %y by 2 : tensor<*xf32>
  return
}

// -----
func.func @unsigned(%x: tensor<ui8>) {
  %c = arith.constant true
  // expected-error @below {{arith has only floats and signless integers}}
  %z = dv.divide %x by 2 : tensor<ui8>
  return
}
