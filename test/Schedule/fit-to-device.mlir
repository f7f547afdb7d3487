// RUN: dv-opt %s --dv-fit-to-device | FileCheck %s

// CHECK-LABEL: func.func @many_parts
// CHECK: %[[A:.*]] = core.concat {{.*}} -> tensor<11xf32>
// CHECK: %[[B:.*]] = core.concat {{.*}} -> tensor<2xf32>
// CHECK: core.concat %[[A]], %[[B]]
func.func @many_parts(%x: tensor<1xf32>) -> tensor<13xf32> {
  %0 = core.concat %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x, %x axis 0
      : tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>,
        tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>,
        tensor<1xf32> -> tensor<13xf32>
  return %0 : tensor<13xf32>
}

// CHECK-LABEL: func.func @sorts
// CHECK-NEXT: core.sort {{.*}} -> tensor<10xi32>
// CHECK-NEXT: core.sort {{.*}} -> tensor<5000xi32>
// CHECK: core.slice {{.*}} -> tensor<2000xi32>
func.func @sorts(%x: tensor<5000xf32>) -> (tensor<10xi32>, tensor<2000xi32>) {
  %0 = core.sort %x {descending = true} : tensor<5000xf32> -> tensor<10xi32>
  %1 = core.sort %x {descending = true} : tensor<5000xf32> -> tensor<2000xi32>
  return %0, %1 : tensor<10xi32>, tensor<2000xi32>
}

// CHECK-LABEL: func.func @long_sum
// CHECK: core.reshape {{.*}} -> tensor<200x200xf32>
// CHECK: core.reduce {{.*}} -> tensor<200xf32>
// CHECK: core.reduce {{.*}} -> tensor<f32>
func.func @long_sum(%x: tensor<40000xf32>, %zero: tensor<f32>) -> tensor<f32> {
  %0 = core.reduce add %x, %zero axes [0] : tensor<40000xf32>, tensor<f32> -> tensor<f32>
  return %0 : tensor<f32>
}

// One is short, one is on the host, and the third would be rounded twice.
// CHECK-LABEL: func.func @left_alone
// CHECK-NOT: core.reshape
func.func @left_alone(%short: tensor<400xf32>, %long: tensor<40000xf32>, %zero: tensor<f32>,
    %half: tensor<40000xf16>, %none: tensor<f16>) -> (tensor<f32>, tensor<f32>, tensor<f16>) {
  %0 = core.reduce add %short, %zero axes [0] : tensor<400xf32>, tensor<f32> -> tensor<f32>
  %1 = core.reduce add %long, %zero axes [0] {dv.host} : tensor<40000xf32>, tensor<f32> -> tensor<f32>
  %2 = core.reduce add %half, %none axes [0] : tensor<40000xf16>, tensor<f16> -> tensor<f16>
  return %0, %1, %2 : tensor<f32>, tensor<f32>, tensor<f16>
}

// The loop's kernel can take its row of the mask itself.
// CHECK-LABEL: func.func @slices_in_a_loop
// CHECK: core.slice %arg0 from[%{{.*}}] by[%{{.*}}] :
// CHECK: core.slice %{{.*}} {dv.host}
func.func @slices_in_a_loop(%mask: tensor<8xf32>, %x: tensor<1xf32>) -> tensor<1xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %eight = arith.constant 8 : index
  %y = scf.for %i = %zero to %eight step %one iter_args(%sum = %x) -> tensor<1xf32> {
    %step = core.slice %mask from[%i] by[%one] {dv.host} : tensor<8xf32> -> tensor<1xf32>
    %fresh = core.map neg %mask {dv.host} : tensor<8xf32> -> tensor<8xf32>
    %other = core.slice %fresh from[%i] by[%one] {dv.host} : tensor<8xf32> -> tensor<1xf32>
    %both = core.map mul %step, %other : tensor<1xf32>, tensor<1xf32> -> tensor<1xf32>
    %next = core.map add %sum, %both : tensor<1xf32>, tensor<1xf32> -> tensor<1xf32>
    scf.yield %next : tensor<1xf32>
  }
  return %y : tensor<1xf32>
}

dv.variable @table on_write none = dense<0.0> : tensor<8xf32>

// CHECK-LABEL: func.func @scatters
// CHECK: %[[CHECKED:.*]] = core.gather
// CHECK: core.scatter add %{{.*}} at %[[CHECKED]], %arg1 {in_bounds}
// CHECK: core.scatter add %arg2 at %arg0, %arg1 :
func.func @scatters(%at: tensor<2xi32>, %x: tensor<2xf32>, %plain: tensor<8xf32>)
    -> (tensor<8xf32>, tensor<8xf32>) {
  %old = dv.read @table : tensor<8xf32>
  %0 = core.scatter add %old at %at, %x : tensor<8xf32>, tensor<2xi32>, tensor<2xf32> -> tensor<8xf32>
  %1 = core.scatter add %plain at %at, %x : tensor<8xf32>, tensor<2xi32>, tensor<2xf32> -> tensor<8xf32>
  return %0, %1 : tensor<8xf32>, tensor<8xf32>
}
