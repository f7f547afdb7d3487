// A node of TensorFlow's own is verified against its schema.
// RUN: dv-opt %s --split-input-file --verify-diagnostics

// Counts and types may be left out or given, and other ops are not checked.
func.func @f(%x: tensor<f32>, %i: tensor<i32>) {
  %a = graph.op "AddN"(%x, %x, %x) : (tensor<f32>, tensor<f32>, tensor<f32>) -> tensor<f32>
  %b = graph.op "AddN"(%x) {N = 1, T = f32, _note = "any"} : (tensor<f32>) -> tensor<f32>
  %c = graph.op "Vendor>Op"(%x) {any = 1} outputs ["y"] : (tensor<f32>) -> tensor<f32>
  %d = graph.op "Neg"(%x) attributes {dv.newer_options = {fast = true}} : (tensor<f32>) -> tensor<f32>
  return
}

// -----
// The first release imported a newer TensorFlow's attributes as options.
func.func @f(%x: tensor<f32>) {
  %y = graph.op "XlaCallModule"(%x) {use_shardy_partitioner = false} : (tensor<f32>) -> tensor<f32>
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{Neg has no attribute 'use_shardy_partitioner'}}
  %y = graph.op "Neg"(%x) {use_shardy_partitioner = false} : (tensor<f32>) -> tensor<f32>
  return
}

// -----
func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @below {{MatMul has no attribute 'transpos_a'; it has transpose_a, transpose_b,}}
  %y = graph.op "MatMul"(%x, %x) {transpos_a = true} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----
func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @below {{MatMul has 2 inputs, not 1}}
  %y = graph.op "MatMul"(%x) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{Neg has 1 outputs, not 2}}
  %y:2 = graph.op "Neg"(%x) : (tensor<f32>) -> (tensor<f32>, tensor<f32>)
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{AddN has 3 inputs, not 1}}
  %y = graph.op "AddN"(%x) {N = 3} : (tensor<f32>) -> tensor<f32>
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{DynamicStitch has 0 + 2n inputs, not 1}}
  %y = graph.op "DynamicStitch"(%x) : (tensor<f32>) -> tensor<f32>
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @below {{needs a name in 'outputs' for each result}}
  %y = graph.op "Vendor>Op"(%x) outputs [] : (tensor<f32>) -> tensor<f32>
  return
}
