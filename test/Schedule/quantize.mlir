// RUN: dv-opt %s --dv-quantize=min-elements=2 | FileCheck %s --check-prefixes=CHECK,WIDE
// RUN: dv-opt %s --dv-quantize="min-elements=2 byte-inputs=ui8" | FileCheck %s --check-prefixes=CHECK,BYTES

// CHECK-LABEL: func.func @columns
// CHECK: %[[Q:.*]] = dv.constant dense<{{\[}}[127, 32], [-32, -127]]> : tensor<2x2xi8>
// CHECK: core.dot %arg0, %[[Q]] : tensor<1x2xf32>, tensor<2x2xi8> -> tensor<1x2xf32>
// CHECK: dense<[2.000000e+00, 1.000000e+00]>
func.func @columns(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = dv.constant dense<[[254.0, 32.2], [-64.0, -127.0]]> : tensor<2x2xf32>
  %y = core.dot %x, %w : tensor<1x2xf32>, tensor<2x2xf32> -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

// CHECK-LABEL: func.func @table
// CHECK: dense<{{\[}}[127, 0, 1, 2], [-127, 0, 0, 1]]> : tensor<2x4xi8>
// CHECK: core.gather {{.*}} -> tensor<3x4xi8>
func.func @table(%i: tensor<3xi32>) -> tensor<3x4xf32> {
  %w = dv.constant dense<[[127.0, 0.0, 1.0, 2.0], [-254.0, 0.0, 0.4, 2.0]]> : tensor<2x4xf32>
  %y = core.gather %w at %i {axis = 0, batch_rank = 0} : tensor<2x4xf32>, tensor<3xi32> -> tensor<3x4xf32>
  return %y : tensor<3x4xf32>
}

// Two products round their input once.
// CHECK-LABEL: func.func @ranges
// WIDE: core.dot %[[X:.*]], {{.*}} : tensor<1x2xi16>, tensor<2x2xi8> -> tensor<1x2xi32>
// BYTES: core.dot %[[X:.*]], {{.*}} : tensor<1x2xui8>, tensor<2x2xi8> -> tensor<1x2xi32>
// WIDE-NOT: core.map sub
// BYTES: core.map sub
// CHECK: core.dot %[[X]],
func.func @ranges(%x: tensor<1x2xf32>) -> (tensor<1x2xf32>, tensor<1x2xf32>) {
  %w = dv.constant dense<1.0> : tensor<2x2xf32>
  %y = core.dot %x, %w {input_range = dense<[[-1.0, 0.0], [2.0, 2.0]]> : tensor<2x2xf32>}
      : tensor<1x2xf32>, tensor<2x2xf32> -> tensor<1x2xf32>
  %z = core.dot %x, %w {input_range = dense<[[-1.0, 0.0], [2.0, 2.0]]> : tensor<2x2xf32>}
      : tensor<1x2xf32>, tensor<2x2xf32> -> tensor<1x2xf32>
  return %y, %z : tensor<1x2xf32>, tensor<1x2xf32>
}

// CHECK-LABEL: func.func @left_alone
// CHECK-NOT: i8
func.func @left_alone(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %infinite = dv.constant dense<0x7F800000> : tensor<2x2xf32>
  %y = core.dot %x, %infinite : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
  %z = core.dot %y, %x : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
  return %z : tensor<2x2xf32>
}
