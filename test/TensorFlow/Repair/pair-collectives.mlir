// RUN: dv-opt %s --split-input-file --dv-recover-replicas --verify-diagnostics | FileCheck %s

// Replica 0 uses the result before replica 1 has its input, so it moves down.
// CHECK-LABEL: func.func @mean
// CHECK: %[[B:.*]] = graph.op "Exp"
// CHECK: %[[PARTS:.*]] = dv.distribute %arg0, %[[B]]
// CHECK: dv.reduce mean %[[PARTS]]
// CHECK: graph.op "Neg"
// CHECK-NOT: Collective
// expected-remark @unknown {{the 2 members of a CollectiveReduce became plain arithmetic}}
func.func @mean(%a: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %0 = graph.op "CollectiveReduce"(%a) {group_size = 2, group_key = 1, instance_key = 5, merge_op = "Add", final_op = "Div"}
      attributes {dv.device = "CPU:0"} : (tensor<2xf32>) -> tensor<2xf32>
  %n = graph.op "Neg"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  %b = graph.op "Exp"(%a) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = graph.op "CollectiveReduce"(%b) {group_size = 2, group_key = 1, instance_key = 5, merge_op = "Add", final_op = "Div"}
      attributes {dv.device = "CPU:1"} : (tensor<2xf32>) -> tensor<2xf32>
  return %n, %1 : tensor<2xf32>, tensor<2xf32>
}

// -----
// A gather is in the order of the devices, not of the nodes.
// CHECK-LABEL: func.func @gather
// CHECK: %[[PARTS:.*]] = dv.distribute %arg1, %arg0
// CHECK: dv.gather %[[PARTS]] axis 0
// expected-remark @unknown {{CollectiveGatherV2}}
func.func @gather(%a: tensor<2xf32>, %b: tensor<2xf32>, %key: tensor<i32>) -> tensor<4xf32> {
  %two = dv.constant dense<2> : tensor<i32>
  %0 = graph.op "CollectiveGatherV2"(%a, %two, %two, %key) attributes {dv.device = "CPU:10"}
      : (tensor<2xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<4xf32>
  %1 = graph.op "CollectiveGatherV2"(%b, %two, %two, %key) attributes {dv.device = "CPU:9"}
      : (tensor<2xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----
// CHECK-LABEL: func.func @communicator
// CHECK-NOT: Collective
// CHECK: graph.op "Maximum"(%arg0, %arg1)
// expected-remark @unknown {{CollectiveReduceV3}}
func.func @communicator(%a: tensor<f32>, %b: tensor<f32>, %k: tensor<i32>) -> tensor<f32> {
  %two = dv.constant dense<2> : tensor<i32>
  %h = graph.op "CollectiveInitializeCommunicator"(%two, %k, %two)
      : (tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<!dv.resource>
  %all = dv.constant dense<> : tensor<0xi32>
  %0 = graph.op "CollectiveReduceV3"(%a, %h, %all) {reduction = "Max"} attributes {dv.device = "CPU:0"}
      : (tensor<f32>, tensor<!dv.resource>, tensor<0xi32>) -> tensor<f32>
  %1 = graph.op "CollectiveReduceV3"(%b, %h, %all) {reduction = "Max"} attributes {dv.device = "CPU:1"}
      : (tensor<f32>, tensor<!dv.resource>, tensor<0xi32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----
// A part of the replicas has no collective of its own.
// CHECK-LABEL: func.func @groups
// CHECK: dv.combine sum %arg0, %arg2
// CHECK: dv.combine sum %arg1, %arg3
// expected-remark @unknown {{CrossReplicaSum}}
func.func @groups(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<f32>, %d: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %g = dv.constant dense<[[0, 2], [1, 3]]> : tensor<2x2xi32>
  %0 = graph.op "CrossReplicaSum"(%a, %g) attributes {dv.device = "TPU:0"} : (tensor<f32>, tensor<2x2xi32>) -> tensor<f32>
  %1 = graph.op "CrossReplicaSum"(%b, %g) attributes {dv.device = "TPU:1"} : (tensor<f32>, tensor<2x2xi32>) -> tensor<f32>
  %2 = graph.op "CrossReplicaSum"(%c, %g) attributes {dv.device = "TPU:2"} : (tensor<f32>, tensor<2x2xi32>) -> tensor<f32>
  %3 = graph.op "CrossReplicaSum"(%d, %g) attributes {dv.device = "TPU:3"} : (tensor<f32>, tensor<2x2xi32>) -> tensor<f32>
  return %0, %3 : tensor<f32>, tensor<f32>
}

// -----
func.func @absent_peer(%a: tensor<f32>) -> tensor<f32> {
  // expected-error @below {{needs 2 members, and the entry holds 1; it would wait for a peer}}
  %0 = graph.op "NcclAllReduce"(%a) {num_devices = 2, reduction = "sum", shared_name = "c"} : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----
func.func @unknown_form(%a: tensor<f32>) -> tensor<f32> {
  // expected-error @below {{dv cannot repair this form of CollectiveBcastSend}}
  %0 = graph.op "CollectiveBcastSend"(%a) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----
// expected-remark @unknown {{NcclAllReduce}}
func.func @deadlock(%x: tensor<f32>) {
  %0 = graph.op "NcclAllReduce"(%x) {num_devices = 2, reduction = "sum", shared_name = "a"} attributes {dv.device = "GPU:0"} : (tensor<f32>) -> tensor<f32>
  // expected-error @below {{would wait for each other}}
  %1 = graph.op "NcclAllReduce"(%0) {num_devices = 2, reduction = "sum", shared_name = "b"} attributes {dv.device = "GPU:0"} : (tensor<f32>) -> tensor<f32>
  %2 = graph.op "NcclAllReduce"(%x) {num_devices = 2, reduction = "sum", shared_name = "b"} attributes {dv.device = "GPU:1"} : (tensor<f32>) -> tensor<f32>
  %3 = graph.op "NcclAllReduce"(%2) {num_devices = 2, reduction = "sum", shared_name = "a"} attributes {dv.device = "GPU:1"} : (tensor<f32>) -> tensor<f32>
  return
}

// -----
func.func @disagree(%x: tensor<f32>) {
  %0 = graph.op "NcclAllReduce"(%x) {num_devices = 2, reduction = "sum", shared_name = "a"} : (tensor<f32>) -> tensor<f32>
  // expected-error @below {{disagree about what they compute}}
  %1 = graph.op "NcclAllReduce"(%x) {num_devices = 2, reduction = "max", shared_name = "a"} : (tensor<f32>) -> tensor<f32>
  return
}

// -----
func.func @twice_listed(%x: tensor<f32>) {
  %g = dv.constant dense<[[0, 0]]> : tensor<1x2xi32>
  %0 = graph.op "CrossReplicaSum"(%x, %g) attributes {dv.device = "TPU:0"} : (tensor<f32>, tensor<1x2xi32>) -> tensor<f32>
  // expected-error @below {{do not list each replica once}}
  %1 = graph.op "CrossReplicaSum"(%x, %g) attributes {dv.device = "TPU:1"} : (tensor<f32>, tensor<1x2xi32>) -> tensor<f32>
  return
}
