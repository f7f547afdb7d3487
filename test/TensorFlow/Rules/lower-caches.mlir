// RUN: dv-opt %s --split-input-file --dv-lower-to-core | FileCheck %s

// A cache that is joined with a key and cut off again is itself what is updated.
// CHECK-LABEL: func.func @cache
// CHECK-NOT: core.slice
// CHECK:     %[[SAME:.*]] = core.reshape %arg0
// CHECK-NOT: core.slice
// CHECK:     core.update_slice %[[SAME]]
func.func @cache(%cache: tensor<2x?x4xf32>, %key: tensor<1x4xf32>, %value: tensor<1x4xf32>, %at: tensor<3xi32>) -> tensor<*xf32> {
  %axis = dv.constant dense<0> : tensor<i32>
  %last = dv.constant dense<[0, -1]> : tensor<2xi32>
  %ones = dv.constant dense<1> : tensor<2xi32>
  %old:2 = graph.op "Unpack"(%cache) : (tensor<2x?x4xf32>) -> (tensor<*xf32>, tensor<*xf32>)
  %keys = graph.op "ConcatV2"(%old#0, %key, %axis) : (tensor<*xf32>, tensor<1x4xf32>, tensor<i32>) -> tensor<*xf32>
  %values = graph.op "ConcatV2"(%old#1, %value, %axis) : (tensor<*xf32>, tensor<1x4xf32>, tensor<i32>) -> tensor<*xf32>
  %all = graph.op "Pack"(%keys, %values) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %head = graph.op "StridedSlice"(%all, %last, %last, %ones) {begin_mask = 3, end_mask = 1} : (tensor<*xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<*xf32>
  %tail = graph.op "StridedSlice"(%all, %last, %last, %ones) {begin_mask = 1, end_mask = 3} : (tensor<*xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<*xf32>
  %next = graph.op "XlaDynamicUpdateSlice"(%head, %tail, %at) : (tensor<*xf32>, tensor<*xf32>, tensor<3xi32>) -> tensor<*xf32>
  return %next : tensor<*xf32>
}

// -----
// With a length that varies, the last row is the second part but the first row
// need not be in the first.
// CHECK-LABEL: func.func @ends
// CHECK: %[[ALL:.*]] = core.concat
// CHECK: core.slice %[[ALL]]
// CHECK-NOT: core.slice
func.func @ends(%x: tensor<?xf32>, %y: tensor<1xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %axis = dv.constant dense<0> : tensor<i32>
  %last = dv.constant dense<-1> : tensor<1xi32>
  %one = dv.constant dense<1> : tensor<1xi32>
  %all = graph.op "ConcatV2"(%x, %y, %axis) : (tensor<?xf32>, tensor<1xf32>, tensor<i32>) -> tensor<*xf32>
  %head = graph.op "StridedSlice"(%all, %one, %one, %one) {begin_mask = 1} : (tensor<*xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
  %tail = graph.op "StridedSlice"(%all, %last, %last, %one) {end_mask = 1} : (tensor<*xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
  return %head, %tail : tensor<*xf32>, tensor<*xf32>
}

// -----
// Pieces in another order are not the whole.
// CHECK-LABEL: func.func @swapped
// CHECK: core.concat
func.func @swapped(%x: tensor<4xf32>) -> tensor<*xf32> {
  %axis = dv.constant dense<0> : tensor<i32>
  %half:2 = graph.op "Split"(%axis, %x) : (tensor<i32>, tensor<4xf32>) -> (tensor<*xf32>, tensor<*xf32>)
  %y = graph.op "ConcatV2"(%half#1, %half#0, %axis) : (tensor<*xf32>, tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----
// Updates of the slices become updates of the whole.
// CHECK-LABEL: func.func @layers
// CHECK-NOT: core.slice
// CHECK:     %[[FIRST:.*]] = core.update_slice %arg0
// CHECK:     %[[SECOND:.*]] = core.update_slice %[[FIRST]]
// CHECK-NEXT: return %[[SECOND]]
func.func @layers(%cache: tensor<?x2x8xf32>, %new: tensor<?x1xf32>, %at: tensor<2xi32>) -> tensor<*xf32> {
  %old:2 = graph.op "Unpack"(%cache) {axis = 1} : (tensor<?x2x8xf32>) -> (tensor<*xf32>, tensor<*xf32>)
  %keys = graph.op "XlaDynamicUpdateSlice"(%old#0, %new, %at) : (tensor<*xf32>, tensor<?x1xf32>, tensor<2xi32>) -> tensor<*xf32>
  %values = graph.op "XlaDynamicUpdateSlice"(%old#1, %new, %at) : (tensor<*xf32>, tensor<?x1xf32>, tensor<2xi32>) -> tensor<*xf32>
  %next = graph.op "Pack"(%keys, %values) {axis = 1} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %next : tensor<*xf32>
}
