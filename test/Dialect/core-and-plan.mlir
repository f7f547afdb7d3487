// Every core and plan op survives printing, and a trip through bytecode. These
// are also the examples in the ops' descriptions.
// RUN: dv-opt %s | dv-opt --emit-bytecode | dv-opt | FileCheck %s

// CHECK: plan.kernel @negate {
// CHECK: plan.yield
plan.kernel @negate {
^bb0(%x: tensor<4xf32>):
  %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
  plan.yield %y : tensor<4xf32>
}

// CHECK-LABEL: func.func @ops
func.func @ops(%batch: tensor<?xf32>, %indices: tensor<2xi32>, %s: tensor<f32>, %v: tensor<4xf32>,
               %panels: tensor<2x3x4xf32>, %image: tensor<1x4x4x2xf32>, %filter: tensor<3x3x2x2xf32>) {
  %one = arith.constant 1 : index
  // CHECK: core.dim %{{.*}}[0] : tensor<?xf32>
  %n = core.dim %batch[0] : tensor<?xf32>
  // CHECK: core.extract %{{.*}}[0] : tensor<2xi32>
  %first = core.extract %indices[0] : tensor<2xi32>
  // CHECK: core.extent add %{{.*}}, %{{.*}}
  %sum = core.extent add %n, %first
  // CHECK: core.require %{{.*}}, "a batch of {} rows is empty"(%{{.*}})
  core.require %n, "a batch of {} rows is empty"(%n)
  // CHECK: core.pack[{{.*}}] : tensor<2xi32>
  %shape = core.pack[%n, %sum] : tensor<2xi32>
  // CHECK: core.iota extents(%{{.*}}) : tensor<?xi32>
  %range = core.iota extents(%n) : tensor<?xi32>
  // CHECK: core.map mul %{{.*}}, %{{.*}} : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  %squares = core.map mul %v, %v : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  // CHECK: core.broadcast %{{.*}} : tensor<f32> -> tensor<4xf32>
  %filled = core.broadcast %s : tensor<f32> -> tensor<4xf32>
  // CHECK: core.reshape %{{.*}} : tensor<4xf32> -> tensor<2x2xf32>
  %matrix = core.reshape %v : tensor<4xf32> -> tensor<2x2xf32>
  // CHECK: core.transpose %{{.*}} [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  %flipped = core.transpose %matrix [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  // CHECK: core.slice %{{.*}} from[%{{.*}}] by[%{{.*}}] : tensor<4xf32> -> tensor<3xf32>
  %tail = core.slice %v from[%one] by[%one] : tensor<4xf32> -> tensor<3xf32>
  // CHECK: core.update_slice %{{.*}}, %{{.*}} from[%{{.*}}] by[%{{.*}}] : tensor<4xf32>, tensor<3xf32> -> tensor<4xf32>
  %updated = core.update_slice %v, %tail from[%one] by[%one] : tensor<4xf32>, tensor<3xf32> -> tensor<4xf32>
  // CHECK: core.pad %{{.*}}, %{{.*}} lows[%{{.*}}] : tensor<4xf32>, tensor<f32> -> tensor<6xf32>
  %padded = core.pad %v, %s lows[%one] : tensor<4xf32>, tensor<f32> -> tensor<6xf32>
  // CHECK: core.concat %{{.*}}, %{{.*}} axis 0 : tensor<4xf32>, tensor<4xf32> -> tensor<8xf32>
  %both = core.concat %v, %v axis 0 : tensor<4xf32>, tensor<4xf32> -> tensor<8xf32>
  // CHECK: core.unpanel %{{.*}} axis 0 : tensor<2x3x4xf32> -> tensor<3x8xf32>
  %weights = core.unpanel %panels axis 0 : tensor<2x3x4xf32> -> tensor<3x8xf32>
  // CHECK: core.gather %{{.*}} at %{{.*}} {axis = 0 : i64, batch_rank = 0 : i64} : tensor<4xf32>, tensor<2xi32> -> tensor<2xf32>
  %taken = core.gather %v at %indices {axis = 0 : i64, batch_rank = 0 : i64} : tensor<4xf32>, tensor<2xi32> -> tensor<2xf32>
  // CHECK: core.scatter add %{{.*}} at %{{.*}}, %{{.*}} : tensor<4xf32>, tensor<2xi32>, tensor<2xf32> -> tensor<4xf32>
  %scattered = core.scatter add %v at %indices, %taken : tensor<4xf32>, tensor<2xi32>, tensor<2xf32> -> tensor<4xf32>
  // CHECK: core.sort %{{.*}} {descending = true} : tensor<4xf32> -> tensor<2xi32>
  %top = core.sort %v {descending = true} : tensor<4xf32> -> tensor<2xi32>
  // CHECK: core.reduce add %{{.*}}, %{{.*}} axes [0] : tensor<4xf32>, tensor<f32> -> tensor<f32>
  %total = core.reduce add %v, %s axes [0] : tensor<4xf32>, tensor<f32> -> tensor<f32>
  // CHECK: core.scan add %{{.*}}, %{{.*}} {axis = 0 : i64, exclusive = false, reverse = false} : tensor<4xf32>, tensor<f32> -> tensor<4xf32>
  %running = core.scan add %v, %s {axis = 0 : i64, exclusive = false, reverse = false} : tensor<4xf32>, tensor<f32> -> tensor<4xf32>
  // CHECK: core.dot %{{.*}}, %{{.*}} : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
  %product = core.dot %matrix, %flipped : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
  // CHECK: core.conv %{{.*}}, %{{.*}} lows[{{.*}}] {dilations = array<i64: 1, 1>, groups = 1 : i64, strides = array<i64: 1, 1>} : tensor<1x4x4x2xf32>, tensor<3x3x2x2xf32> -> tensor<1x4x4x2xf32>
  %features = core.conv %image, %filter lows[%one, %one] {dilations = array<i64: 1, 1>, groups = 1 : i64, strides = array<i64: 1, 1>} : tensor<1x4x4x2xf32>, tensor<3x3x2x2xf32> -> tensor<1x4x4x2xf32>
  // CHECK: core.pool max %{{.*}}, %{{.*}} lows[{{.*}}] {strides = array<i64: 1, 1>, window = array<i64: 3, 3>} : tensor<1x4x4x2xf32>, tensor<f32> -> tensor<1x4x4x2xf32>
  %pooled = core.pool max %image, %s lows[%one, %one] {strides = array<i64: 1, 1>, window = array<i64: 3, 3>} : tensor<1x4x4x2xf32>, tensor<f32> -> tensor<1x4x4x2xf32>
  // CHECK: core.composite softmax(
  // CHECK: core.yield
  %normal = core.composite softmax(%v, %s, %s) : (tensor<4xf32>, tensor<f32>, tensor<f32>) -> tensor<4xf32> {
  ^bb0(%x: tensor<4xf32>, %lowest: tensor<f32>, %zero: tensor<f32>):
    %max = core.reduce max %x, %lowest axes [0] : tensor<4xf32>, tensor<f32> -> tensor<f32>
    %maxes = core.broadcast %max : tensor<f32> -> tensor<4xf32>
    %shifted = core.map sub %x, %maxes : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
    %exp = core.map exp %shifted : tensor<4xf32> -> tensor<4xf32>
    %norm = core.reduce add %exp, %zero axes [0] : tensor<4xf32>, tensor<f32> -> tensor<f32>
    %norms = core.broadcast %norm : tensor<f32> -> tensor<4xf32>
    %y = core.map div %exp, %norms : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
    core.yield %y : tensor<4xf32>
  }
  // CHECK: plan.transfer %{{.*}} : tensor<4xf32> -> tensor<4xf32, #plan.device>
  %there = plan.transfer %v : tensor<4xf32> -> tensor<4xf32, #plan.device>
  // CHECK: plan.launch @negate(%{{.*}}) : (tensor<4xf32, #plan.device>) -> tensor<4xf32, #plan.device>
  %negated = plan.launch @negate(%there) : (tensor<4xf32, #plan.device>) -> tensor<4xf32, #plan.device>
  // CHECK: plan.launch @negate(%{{.*}}) slots [0] :
  %slotted = plan.launch @negate(%there) slots [0] : (tensor<4xf32, #plan.device>) -> tensor<4xf32, #plan.device>
  // CHECK: plan.library_call "matmul" {{.*}} or @square(
  %squared = plan.library_call "matmul" {lhs = 0 : i64, rhs = 0 : i64, transpose_lhs = false, transpose_rhs = false} or @square(%matrix) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  // CHECK: plan.call "AsString"(%{{.*}}) : (tensor<4xf32>) -> tensor<4x!dv.string>
  %text = plan.call "AsString"(%v) : (tensor<4xf32>) -> tensor<4x!dv.string>
  return
}

// CHECK: plan.kernel @scheduled attributes {schedules = [#plan.schedule<flat>]}
plan.kernel @scheduled attributes {schedules = [#plan.schedule<flat>]} {
^bb0(%x: tensor<4xf32>):
  %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
  plan.yield %y : tensor<4xf32>
}

plan.kernel @square attributes {library} {
^bb0(%x: tensor<2x2xf32>):
  %y = core.dot %x, %x : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
  plan.yield %y : tensor<2x2xf32>
}
