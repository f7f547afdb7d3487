// RUN: dv-opt %s --dv-fold-casts | FileCheck %s

// CHECK-LABEL: func.func @widened
// CHECK-NEXT: core.dot %arg0, %arg1 : tensor<2x2xi8>, tensor<2x2xui8> -> tensor<2x2xi32>
func.func @widened(%a: tensor<2x2xi8>, %b: tensor<2x2xui8>) -> tensor<2x2xi32> {
  %0 = core.map cast %a : tensor<2x2xi8> -> tensor<2x2xi32>
  %1 = core.map cast %b : tensor<2x2xui8> -> tensor<2x2xi32>
  %2 = core.dot %0, %1 : tensor<2x2xi32>, tensor<2x2xi32> -> tensor<2x2xi32>
  return %2 : tensor<2x2xi32>
}

// One cast wraps negative numbers, and the other truncates.
// CHECK-LABEL: func.func @changed_values
// CHECK-COUNT-2: core.map cast
func.func @changed_values(%a: tensor<2x2xi8>, %b: tensor<2x2xf16>) -> tensor<2x2xui32> {
  %0 = core.map cast %a : tensor<2x2xi8> -> tensor<2x2xui32>
  %1 = core.map cast %b : tensor<2x2xf16> -> tensor<2x2xui32>
  %2 = core.dot %0, %1 : tensor<2x2xui32>, tensor<2x2xui32> -> tensor<2x2xui32>
  return %2 : tensor<2x2xui32>
}
