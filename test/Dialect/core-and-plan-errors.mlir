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
  plan.yield %x : tensor<2xf32>
}
func.func @f(%x: tensor<2xf32>) {
  // expected-error @below {{mixes host and device memory}}
  %0 = plan.launch @k(%x) : (tensor<2xf32>) -> tensor<2xf32, #plan.device>
  return
}
