// RUN: dv-opt %s --dv-widen-products --dv-precompute | FileCheck %s

// CHECK-LABEL: func.func @weights_are_widened_once
// CHECK-DAG: %[[W:.*]] = dv.constant dense<1.500000e+00> : tensor<4x2xf32>
// CHECK-DAG: %[[X:.*]] = core.map cast %arg0 : tensor<3x4xbf16> -> tensor<3x4xf32>
// CHECK: %[[Y:.*]] = core.dot %[[X]], %[[W]]
// CHECK-NEXT: core.map cast %[[Y]] : tensor<3x2xf32> -> tensor<3x2xbf16>
func.func @weights_are_widened_once(%x: tensor<3x4xbf16>) -> tensor<3x2xbf16> {
  %w = dv.constant dense<1.5> : tensor<4x2xbf16>
  %y = core.dot %x, %w : tensor<3x4xbf16>, tensor<4x2xbf16> -> tensor<3x2xbf16>
  return %y : tensor<3x2xbf16>
}

// CHECK-LABEL: func.func @left_alone
// CHECK-NOT: cast
func.func @left_alone(%k: tensor<4x4xi16>, %h: tensor<4x4xf16>) -> (tensor<4x4xi16>, tensor<4x4xf64>) {
  %0 = core.dot %k, %k : tensor<4x4xi16>, tensor<4x4xi16> -> tensor<4x4xi16>
  %1 = core.dot %h, %h : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf64>
  return %0, %1 : tensor<4x4xi16>, tensor<4x4xf64>
}
