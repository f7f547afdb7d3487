// RUN: dv-opt %s --dv-keep-bytes | FileCheck %s

!w = tensor<2x2xf32>

// CHECK-LABEL: func.func @scaled
// CHECK: %[[Y:.*]] = core.dot {{.*}} : tensor<2x2xf32>, tensor<2x2xi8>
// CHECK-NOT: core.dot
// CHECK: core.map mul %[[Y]]
func.func @scaled(%x: !w) -> !w {
  %q = dv.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
  %s = dv.constant dense<[0.5, 2.0]> : tensor<2xf32>
  %scales = core.broadcast %s : tensor<2xf32> -> !w
  %wide = core.map cast %q : tensor<2x2xi8> -> !w
  %w = core.map mul %wide, %scales : !w, !w -> !w
  %y = core.dot %x, %w : !w, !w -> !w
  return %y : !w
}

// Unsigned bytes are moved by 128, which takes the sums of the input's rows.
// CHECK-LABEL: func.func @unsigned
// CHECK: core.dot {{.*}} : tensor<2x2xf32>, tensor<2x2xi8>
// CHECK: core.dot {{.*}} -> tensor<2x1xf32>
func.func @unsigned(%x: !w) -> !w {
  %q = dv.constant dense<[[1, 2], [3, 250]]> : tensor<2x2xui8>
  %w = core.map cast %q : tensor<2x2xui8> -> !w
  %y = core.dot %x, %w : !w, !w -> !w
  return %y : !w
}

// CHECK-LABEL: func.func @scaled_by_row
// CHECK: core.dot {{.*}} : tensor<2x2xf32>, tensor<2x2xf32>
func.func @scaled_by_row(%x: !w) -> !w {
  %q = dv.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
  %s = dv.constant dense<[[0.5], [2.0]]> : tensor<2x1xf32>
  %scales = core.broadcast %s : tensor<2x1xf32> -> !w
  %wide = core.map cast %q : tensor<2x2xi8> -> !w
  %w = core.map mul %wide, %scales : !w, !w -> !w
  %y = core.dot %x, %w : !w, !w -> !w
  return %y : !w
}
