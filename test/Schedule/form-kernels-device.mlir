// RUN: dv-opt %s --split-input-file --dv-lower-to-core --dv-form-kernels='device library' \
// RUN:   | FileCheck %s

// Both reductions of a softmax join the kernel that writes its rows.
// CHECK-LABEL: func.func @softmax
// CHECK: plan.launch
// CHECK-NEXT: return
// CHECK: core.reduce max
// CHECK: core.reduce add
func.func @softmax(%x: tensor<?x?xf32>) -> tensor<*xf32> {
  %0 = graph.op "Softmax"(%x) : (tensor<?x?xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}

// -----
// A total of each column is needed by every row, so it has a kernel of its own.
// CHECK-LABEL: func.func @columns
// CHECK-COUNT-2: plan.launch
// CHECK-NEXT: return
func.func @columns(%x: tensor<8x8xf32>) -> tensor<*xf32> {
  %axis = dv.constant dense<0> : tensor<i32>
  %0 = graph.op "Sum"(%x, %axis) : (tensor<8x8xf32>, tensor<i32>) -> tensor<*xf32>
  %1 = graph.op "Sub"(%x, %0) : (tensor<8x8xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// -----
// So has a total of each row that is then spread along the columns.
// CHECK-LABEL: func.func @crossed
// CHECK-COUNT-2: plan.launch
// CHECK-NEXT: return
func.func @crossed(%x: tensor<8x8xf32>) -> tensor<*xf32> {
  %axis = dv.constant dense<1> : tensor<i32>
  %0 = graph.op "Sum"(%x, %axis) : (tensor<8x8xf32>, tensor<i32>) -> tensor<*xf32>
  %1 = graph.op "Sub"(%x, %0) : (tensor<8x8xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// -----
// A large product keeps only its transposition and its bias.
// CHECK-LABEL: func.func @library
// CHECK: plan.launch @dv_map
// CHECK: plan.launch @[[LARGE:[a-z_0-9]+]](
// CHECK: plan.launch @[[SMALL:[a-z_0-9]+]](
// CHECK-NEXT: return
// CHECK: plan.kernel @[[SMALL]] {
// CHECK:   core.dot
// CHECK: plan.kernel @[[LARGE]] attributes {library}
// CHECK-NEXT: ^bb0
// CHECK-NEXT: core.transpose
// CHECK-NEXT: core.dot
// CHECK-NEXT: core.broadcast
// CHECK-NEXT: core.map add
// CHECK-NEXT: plan.yield
func.func @library(%x: tensor<8x512xf32>, %w: tensor<512x512xf32>, %b: tensor<512xf32>,
                   %v: tensor<512x8xf32>) -> tensor<*xf32> {
  %0 = graph.op "Neg"(%x) : (tensor<8x512xf32>) -> tensor<*xf32>
  %1 = graph.op "MatMul"(%0, %w) {transpose_b = true} : (tensor<*xf32>, tensor<512x512xf32>) -> tensor<*xf32>
  %2 = graph.op "BiasAdd"(%1, %b) : (tensor<*xf32>, tensor<512xf32>) -> tensor<*xf32>
  %3 = graph.op "MatMul"(%2, %v) : (tensor<*xf32>, tensor<512x8xf32>) -> tensor<*xf32>
  return %3 : tensor<*xf32>
}

// -----
// A scan takes in what comes before it, in any type, but nothing after.
// CHECK-LABEL: func.func @scan
// CHECK: plan.launch @dv_scan
// CHECK-NEXT: plan.launch @dv_map
// CHECK-NEXT: return
func.func @scan(%x: tensor<8xf16>) -> tensor<*xf16> {
  %axis = dv.constant dense<0> : tensor<i32>
  %0 = graph.op "Neg"(%x) : (tensor<8xf16>) -> tensor<*xf16>
  %1 = graph.op "Cumsum"(%0, %axis) : (tensor<*xf16>, tensor<i32>) -> tensor<*xf16>
  %2 = graph.op "Neg"(%1) : (tensor<*xf16>) -> tensor<*xf16>
  return %2 : tensor<*xf16>
}
