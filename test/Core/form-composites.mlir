// RUN: dv-opt %s --dv-lower-to-core --dv-form-composites | FileCheck %s

!t = tensor<*xf32>
!x = tensor<?x8xf32>

// CHECK-LABEL: func.func @softmax_by_hand
// CHECK: core.composite softmax(%arg0
func.func @softmax_by_hand(%x: !x) -> !t {
  %axis = dv.constant dense<1> : tensor<i32>
  %max = graph.op "Max"(%x, %axis) {keep_dims = true} : (!x, tensor<i32>) -> !t
  %off = graph.op "Sub"(%x, %max) : (!x, !t) -> !t
  %exp = graph.op "Exp"(%off) : (!t) -> !t
  %sum = graph.op "Sum"(%exp, %axis) {keep_dims = true} : (!t, tensor<i32>) -> !t
  %y = graph.op "RealDiv"(%exp, %sum) : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: func.func @centred_and_scaled
// CHECK: core.composite layer_norm(%arg0
func.func @centred_and_scaled(%x: !x) -> !t {
  %axis = dv.constant dense<1> : tensor<i32>
  %mean = graph.op "Mean"(%x, %axis) {keep_dims = true} : (!x, tensor<i32>) -> !t
  %off = graph.op "Sub"(%x, %mean) : (!x, !t) -> !t
  %square = graph.op "Square"(%off) : (!t) -> !t
  %variance = graph.op "Mean"(%square, %axis) {keep_dims = true} : (!t, tensor<i32>) -> !t
  %scale = graph.op "Rsqrt"(%variance) : (!t) -> !t
  %y = graph.op "Mul"(%off, %scale) : (!t, !t) -> !t
  return %y : !t
}

// As tf.nn.batch_normalization spells it.
// CHECK-LABEL: func.func @scaled_and_shifted
// CHECK: core.composite layer_norm(%arg0
func.func @scaled_and_shifted(%x: !x) -> !t {
  %axis = dv.constant dense<1> : tensor<i32>
  %mean = graph.op "Mean"(%x, %axis) {keep_dims = true} : (!x, tensor<i32>) -> !t
  %off = graph.op "Sub"(%x, %mean) : (!x, !t) -> !t
  %square = graph.op "Square"(%off) : (!t) -> !t
  %variance = graph.op "Mean"(%square, %axis) {keep_dims = true} : (!t, tensor<i32>) -> !t
  %scale = graph.op "Rsqrt"(%variance) : (!t) -> !t
  %scaled = graph.op "Mul"(%x, %scale) : (!x, !t) -> !t
  %shift = graph.op "Mul"(%mean, %scale) : (!t, !t) -> !t
  %y = graph.op "Sub"(%scaled, %shift) : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: func.func @attention
// CHECK: core.composite attention(
// CHECK: core.dot
// CHECK: core.map add
// CHECK: core.composite softmax(
// CHECK: core.dot
// CHECK-NEXT: core.yield
func.func @attention(%x: tensor<4x8xf32>, %mask: tensor<4xf32>) -> !t {
  %scores = graph.op "MatMul"(%x, %x) {transpose_b = true} : (tensor<4x8xf32>, tensor<4x8xf32>) -> !t
  %masked = graph.op "AddV2"(%scores, %mask) : (!t, tensor<4xf32>) -> !t
  %weights = graph.op "Softmax"(%masked) : (!t) -> !t
  %y = graph.op "MatMul"(%weights, %x) : (!t, tensor<4x8xf32>) -> !t
  return %y : !t
}

// CHECK-LABEL: func.func @cell
// CHECK: :2 = core.composite recurrent_cell(
func.func @cell(%z: tensor<2x6xf32>, %old: tensor<2x2xf32>) -> (!t, !t) {
  %axis = dv.constant dense<1> : tensor<i32>
  %gate:3 = graph.op "Split"(%axis, %z) {num_split = 3} : (tensor<i32>, tensor<2x6xf32>) -> (!t, !t, !t)
  %kept = graph.op "Mul"(%gate#0, %old) : (!t, tensor<2x2xf32>) -> !t
  %c = graph.op "AddV2"(%kept, %gate#1) : (!t, !t) -> !t
  %bounded = graph.op "Tanh"(%c) : (!t) -> !t
  %h = graph.op "Mul"(%gate#2, %bounded) : (!t, !t) -> !t
  return %h, %c : !t, !t
}

// CHECK-LABEL: func.func @over_the_batch
// CHECK-NOT: core.composite
func.func @over_the_batch(%x: !x) -> !t {
  %axis = dv.constant dense<0> : tensor<i32>
  %mean = graph.op "Mean"(%x, %axis) {keep_dims = true} : (!x, tensor<i32>) -> !t
  %off = graph.op "Sub"(%x, %mean) : (!x, !t) -> !t
  %square = graph.op "Square"(%off) : (!t) -> !t
  %variance = graph.op "Mean"(%square, %axis) {keep_dims = true} : (!t, tensor<i32>) -> !t
  %scale = graph.op "Rsqrt"(%variance) : (!t) -> !t
  %y = graph.op "Mul"(%off, %scale) : (!t, !t) -> !t
  return %y : !t
}

// CHECK-LABEL: func.func @mean_is_needed_too
// CHECK-NOT: core.composite
func.func @mean_is_needed_too(%x: !x) -> (!t, !t) {
  %axis = dv.constant dense<1> : tensor<i32>
  %mean = graph.op "Mean"(%x, %axis) {keep_dims = true} : (!x, tensor<i32>) -> !t
  %off = graph.op "Sub"(%x, %mean) : (!x, !t) -> !t
  %square = graph.op "Square"(%off) : (!t) -> !t
  %variance = graph.op "Mean"(%square, %axis) {keep_dims = true} : (!t, tensor<i32>) -> !t
  %scale = graph.op "Rsqrt"(%variance) : (!t) -> !t
  %y = graph.op "Mul"(%off, %scale) : (!t, !t) -> !t
  return %y, %mean : !t, !t
}

// CHECK-LABEL: func.func @log_softmax
// CHECK-NOT: core.composite
func.func @log_softmax(%x: !x) -> !t {
  %y = graph.op "LogSoftmax"(%x) : (!x) -> !t
  return %y : !t
}
