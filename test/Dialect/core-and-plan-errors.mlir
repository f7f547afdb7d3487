// RUN: dv-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<?xf32>) {
  // expected-error @below {{needs one extent for each dynamic axis}}
  %0 = core.map neg %x : tensor<?xf32> -> tensor<?xf32>
  return
}

// -----
func.func @f(%x: tensor<2xf32>, %y: tensor<1xf32>) {
  // expected-error @below {{broadcast them first}}
  %0 = core.map add %x, %y : tensor<2xf32>, tensor<1xf32> -> tensor<2xf32>
  return
}

// -----
func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @below {{needs a permutation}}
  %0 = core.transpose %x [1, 1] : tensor<2x3xf32> -> tensor<3x3xf32>
  return
}

// -----
func.func @f(%x: tensor<2x!dv.string>) {
  // expected-error @below {{cannot put '!dv.string' on a device}}
  %0 = plan.transfer %x : tensor<2x!dv.string> -> tensor<2x!dv.string, #plan.device>
  return
}

// -----
func.func @f(%x: tensor<2xf32, #plan.device>) {
  // expected-error @below {{runs on the host; add a plan.transfer}}
  %0 = plan.call "AsString"(%x) : (tensor<2xf32, #plan.device>) -> tensor<2x!dv.string>
  return
}

// -----
plan.kernel @k {
^bb0(%x: tensor<2xf32>):
  %y = core.map neg %x : tensor<2xf32> -> tensor<2xf32>
  plan.yield %y : tensor<2xf32>
}
func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{mixes host and device memory}}
  %0 = plan.launch @k(%x) : (tensor<2xf32>) -> tensor<2xf32, #plan.device>
  return
}

// -----
func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @below {{needs operands of one K}}
  %y = core.dot %x, %x : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<2x3xf32>
  return
}

// -----
func.func @f(%x: tensor<2x2xi32>) {
  // expected-error @below {{needs a result type that holds every value}}
  %y = core.dot %x, %x : tensor<2x2xi32>, tensor<2x2xi32> -> tensor<2x2xi8>
  return
}

// -----
func.func @f(%x: tensor<2x2xi8>) {
  // expected-error @below {{needs a result type that holds every value}}
  %y = core.dot %x, %x : tensor<2x2xi8>, tensor<2x2xi8> -> tensor<2x2xui32>
  return
}

// -----
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{needs operands of the result's element type}}
  %y = core.map neg %x : tensor<4xf32> -> tensor<4xf64>
  return
}

// -----
func.func @f(%x: tensor<4xi32>) {
  // expected-error @below {{cannot apply 'exp'}}
  %y = core.map exp %x : tensor<4xi32> -> tensor<4xi32>
  return
}

// -----
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{gives booleans}}
  %y = core.map lt %x, %x : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{needs a boolean condition}}
  %y = core.map select %x, %x, %x : tensor<4xf32>, tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{needs operands of the result's element type}}
  %y = core.reshape %x : tensor<4xf32> -> tensor<4xi32>
  return
}

// -----
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{can repeat only along an axis of extent 1}}
  %y = core.broadcast %x : tensor<4xf32> -> tensor<8xf32>
  return
}

// -----
func.func @f(%x: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @below {{associative and commutative}}
  %y = core.reduce exp %x, %s axes [0] : tensor<4xf32>, tensor<f32> -> tensor<f32>
  return
}

// -----
func.func @f(%x: tensor<2x3xf32>, %s: tensor<f32>) {
  // expected-error @below {{gives a result of another shape}}
  %y = core.reduce add %x, %s axes [0] : tensor<2x3xf32>, tensor<f32> -> tensor<2xf32>
  return
}

// -----
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{gives a result of another shape}}
  %y = core.concat %x, %x axis 0 : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----
func.func @f(%x: tensor<4xf32>) {
  // expected-error @below {{needs indices that are integers}}
  %y = core.gather %x at %x {axis = 0, batch_rank = 0} : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x3xf32>, %w: tensor<1x2x5xf32>, %i: index) {
  // expected-error @below {{needs a filter with the input's channels}}
  %y = core.conv %x, %w lows[%i] {dilations = array<i64: 1>, groups = 1, strides = array<i64: 1>} : tensor<1x4x3xf32>, tensor<1x2x5xf32> -> tensor<1x4x5xf32>
  return
}

// -----
func.func @f(%v: tensor<4xf32>) {
  // expected-error @below {{does not have the structure of softmax}}
  %r = core.composite softmax(%v) : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%x: tensor<4xf32>):
    %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
    core.yield %y : tensor<4xf32>
  }
  return
}

// -----
// expected-error @below {{is marked library, but is no product}}
plan.kernel @k attributes {library} {
^bb0(%x: tensor<4xf32>):
  %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
  plan.yield %y : tensor<4xf32>
}

// -----
// expected-error @below {{must yield the results of its tensor ops}}
plan.kernel @k {
^bb0(%y: tensor<4xf32>):
  plan.yield %y : tensor<4xf32>
}

// -----
// expected-error @below {{can hold only tensor ops}}
plan.kernel @k {
^bb0(%x: tensor<4xf32>):
  %n = core.dim %x[0] : tensor<4xf32>
  %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
  plan.yield %y : tensor<4xf32>
}

// -----
// expected-error @below {{needs a first result that is an elementwise function}}
plan.kernel @k {
^bb0(%x: tensor<?xf32>, %w: tensor<?xf32>, %m: index, %n: index):
  %y = core.map neg %x extents(%m) : tensor<?xf32> -> tensor<?xf32>
  %z = core.map exp %w extents(%n) : tensor<?xf32> -> tensor<?xf32>
  plan.yield %y, %z : tensor<?xf32>, tensor<?xf32>
}

// -----
// expected-error @below {{must end in an update of its destination}}
plan.kernel @k attributes {destination = 0} {
^bb0(%x: tensor<4xf32>, %i: index):
  %y = core.update_slice %x, %x from[%i] by[%i] : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  plan.yield %y : tensor<4xf32>
}

// -----
// expected-error @below {{cannot be computed by}}
plan.kernel @k attributes {schedules = [#plan.schedule<rows>]} {
^bb0(%x: tensor<4xf32>):
  %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
  plan.yield %y : tensor<4xf32>
}

// -----
// expected-error @below {{does not fit the parameters}}
plan.kernel @k attributes {schedules = [#plan.schedule<nest, threads = 100>]} {
^bb0(%x: tensor<4xf32>):
  %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
  plan.yield %y : tensor<4xf32>
}

// -----
// expected-error @below {{needs a last schedule with no guard}}
plan.kernel @k attributes {schedules = [#plan.schedule<flat, when = <arguments = [0], axes = [0], at_most = 1>>]} {
^bb0(%x: tensor<4xf32>):
  %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
  plan.yield %y : tensor<4xf32>
}

// -----
// expected-error @below {{has no such extents}}
plan.kernel @k attributes {schedules = [#plan.schedule<flat, when = <arguments = [0], axes = [1], at_most = 1>>, #plan.schedule<flat>]} {
^bb0(%x: tensor<4xf32>):
  %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
  plan.yield %y : tensor<4xf32>
}
