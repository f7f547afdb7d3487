// RUN: dv-opt %s --split-input-file --dv-join-partitions --verify-diagnostics | FileCheck %s

// CHECK: dv.variable @v = dense<[1, 2, 3]> : tensor<3xi32>
// CHECK-NOT: dv.variable
// CHECK: %[[WHOLE:.*]] = dv.read @v
// CHECK-NEXT: return %[[WHOLE]]
// expected-remark @unknown {{joined the 2 parts of 'v'}}
dv.variable @b = dense<3> : tensor<1xi32> attributes {dv.part_of = "v", dv.offsets = array<i64: 2>}
dv.variable @a = dense<[1, 2]> : tensor<2xi32> attributes {dv.part_of = "v", dv.offsets = array<i64: 0>}
func.func @concatenated() -> tensor<3xi32> {
  %a = dv.read @a : tensor<2xi32>
  %b = dv.read @b : tensor<1xi32>
  %axis = dv.constant dense<0> : tensor<i32>
  %0 = graph.op "ConcatV2"(%a, %b, %axis) : (tensor<2xi32>, tensor<1xi32>, tensor<i32>) -> tensor<3xi32>
  return %0 : tensor<3xi32>
}

// -----
// In another order the concatenation is not the variable.
// CHECK-LABEL: func.func @swapped
// CHECK: graph.op "ConcatV2"
dv.variable @a = dense<[1, 2]> : tensor<2xi32> attributes {dv.part_of = "v", dv.offsets = array<i64: 0>}
dv.variable @b = dense<3> : tensor<1xi32> attributes {dv.part_of = "v", dv.offsets = array<i64: 2>}
func.func @swapped() -> tensor<3xi32> {
  %a = dv.read @a : tensor<2xi32>
  %b = dv.read @b : tensor<1xi32>
  %axis = dv.constant dense<0> : tensor<i32>
  %0 = graph.op "ConcatV2"(%b, %a, %axis) : (tensor<1xi32>, tensor<2xi32>, tensor<i32>) -> tensor<3xi32>
  return %0 : tensor<3xi32>
}
