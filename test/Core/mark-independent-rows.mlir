// RUN: dv-opt %s --dv-lower-to-core --dv-mark-independent-rows | FileCheck %s

!t = tensor<*xf32>
!x = tensor<?x8xf32>

// CHECK: func.func @dense{{.*}} attributes {plan.independent_rows}
func.func @dense(%x: !x, %other: !x) -> !t {
  %w = dv.constant dense<0.5> : tensor<8x8xf32>
  %product = graph.op "MatMul"(%x, %w) : (!x, tensor<8x8xf32>) -> !t
  %sum = graph.op "AddV2"(%product, %other) : (!t, !x) -> !t
  %y = graph.op "Softmax"(%sum) : (!t) -> !t
  return %y : !t
}

// CHECK: func.func @centred({{.*}} -> tensor<?x8xf32> {
func.func @centred(%x: !x) -> !t {
  %axis = dv.constant dense<0> : tensor<i32>
  %mean = graph.op "Mean"(%x, %axis) : (!x, tensor<i32>) -> !t
  %y = graph.op "Sub"(%x, %mean) : (!x, !t) -> !t
  return %y : !t
}

// CHECK: func.func @running({{.*}} -> tensor<?x8xf32> {
func.func @running(%x: !x) -> !t {
  %axis = dv.constant dense<0> : tensor<i32>
  %y = graph.op "Cumsum"(%x, %axis) : (!x, tensor<i32>) -> !t
  return %y : !t
}

// CHECK: func.func @remembers({{.*}} -> tensor<?x8xf32> {
dv.variable @last : !x
func.func @remembers(%x: !x) -> !t {
  dv.assign @last, %x : !x
  %y = graph.op "Neg"(%x) : (!x) -> !t
  return %y : !t
}

// CHECK: func.func @fixed_batch({{.*}} -> tensor<2x8xf32> {
func.func @fixed_batch(%x: tensor<2x8xf32>) -> !t {
  %y = graph.op "Neg"(%x) : (tensor<2x8xf32>) -> !t
  return %y : !t
}
