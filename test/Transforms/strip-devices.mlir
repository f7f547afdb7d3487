// RUN: dv-opt %s --split-input-file --dv-strip-devices --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=dv.device --implicit-check-not=dv.colocation

dv.variable @v : tensor<f32> attributes {dv.device = "/job:ps"}
// CHECK: arith.negf %{{.*}} {other.note}
func.func @f(%x: tensor<f32>) -> tensor<f32> {
  %0 = graph.op "Exp"(%x) attributes {dv.device = "GPU:1", dv.colocation = ["loc:@v"]}
      : (tensor<f32>) -> tensor<f32>
  %1 = arith.negf %0 {dv.device = "GPU:1", other.note} : tensor<f32>
  return %1 : tensor<f32>
}

// -----
dv.variable @v : tensor<f32>
func.func @too_early() {
  // expected-error @below {{run --dv-recover-replicas first}}
  %0 = dv.read @v {dv.capture = #dv.capture<1 of 2>} : tensor<f32>
  return
}

// -----
dv.variable @v : tensor<f32>
func.func @too_early(%x: tensor<f32>) {
  // expected-error @below {{run --dv-recover-replicas first}}
  dv.assign @v, %x {traced = #dv.traced<update 1>} : tensor<f32>
  return
}
