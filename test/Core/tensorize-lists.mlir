// RUN: dv-opt %s --dv-lower-to-core --dv-tensorize-lists | FileCheck %s

!i = tensor<i32>
!list = tensor<!dv.variant>

// CHECK-LABEL: func.func @filled_in_order
// CHECK-NOT: TensorList
// CHECK: scf.while {{.*}} -> (tensor<i32>, tensor<?x?xf32>)
// CHECK: core.require {{.*}} "the list's items must have one shape"
// CHECK: core.update_slice
// With no iteration, the list's own ops answer.
// CHECK: } else {
// CHECK-NEXT: plan.call "TensorListReserve"
// CHECK-NEXT: plan.call "TensorListStack"
func.func @filled_in_order(%n: !i, %at: !i, %x: tensor<?xf32>) -> tensor<?x?xf32> {
  %zero = dv.constant dense<0> : !i
  %one = dv.constant dense<1> : !i
  %any = dv.constant dense<-1> : !i
  %empty = graph.op "TensorListReserve"(%any, %n) {element_dtype = f32} : (!i, !i) -> !list
  %r:2 = scf.while (%i = %zero, %l = %empty) : (!i, !list) -> (!i, !list) {
    %more = graph.op "Less"(%i, %n) : (!i, !i) -> tensor<i1>
    %go = graph.truth %more : tensor<i1>
    scf.condition(%go) %i, %l : !i, !list
  } do {
  ^bb0(%i: !i, %l: !list):
    %set = graph.op "TensorListSetItem"(%l, %i, %x) : (!list, !i, tensor<?xf32>) -> !list
    %next = graph.op "AddV2"(%i, %one) : (!i, !i) -> !i
    scf.yield %next, %set : !i, !list
  }
  %y = graph.op "TensorListStack"(%r#1, %any) {element_dtype = f32} : (!list, !i) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// An item may yet be replaced by one of another shape.
// CHECK-LABEL: func.func @any_position
// CHECK: plan.call "TensorListSetItem"
func.func @any_position(%n: !i, %at: !i, %x: tensor<?xf32>) -> tensor<?x?xf32> {
  %zero = dv.constant dense<0> : !i
  %one = dv.constant dense<1> : !i
  %any = dv.constant dense<-1> : !i
  %empty = graph.op "TensorListReserve"(%any, %n) {element_dtype = f32} : (!i, !i) -> !list
  %r:2 = scf.while (%i = %zero, %l = %empty) : (!i, !list) -> (!i, !list) {
    %more = graph.op "Less"(%i, %n) : (!i, !i) -> tensor<i1>
    %go = graph.truth %more : tensor<i1>
    scf.condition(%go) %i, %l : !i, !list
  } do {
  ^bb0(%i: !i, %l: !list):
    %set = graph.op "TensorListSetItem"(%l, %at, %x) : (!list, !i, tensor<?xf32>) -> !list
    %next = graph.op "AddV2"(%i, %one) : (!i, !i) -> !i
    scf.yield %next, %set : !i, !list
  }
  %y = graph.op "TensorListStack"(%r#1, %any) {element_dtype = f32} : (!list, !i) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// CHECK-LABEL: func.func @one_item_is_read
// CHECK: plan.call "TensorListSetItem"
func.func @one_item_is_read(%n: !i, %at: !i, %x: tensor<?xf32>) -> tensor<?xf32> {
  %zero = dv.constant dense<0> : !i
  %one = dv.constant dense<1> : !i
  %any = dv.constant dense<-1> : !i
  %empty = graph.op "TensorListReserve"(%any, %n) {element_dtype = f32} : (!i, !i) -> !list
  %r:2 = scf.while (%i = %zero, %l = %empty) : (!i, !list) -> (!i, !list) {
    %more = graph.op "Less"(%i, %n) : (!i, !i) -> tensor<i1>
    %go = graph.truth %more : tensor<i1>
    scf.condition(%go) %i, %l : !i, !list
  } do {
  ^bb0(%i: !i, %l: !list):
    %set = graph.op "TensorListSetItem"(%l, %i, %x) : (!list, !i, tensor<?xf32>) -> !list
    %next = graph.op "AddV2"(%i, %one) : (!i, !i) -> !i
    scf.yield %next, %set : !i, !list
  }
  %y = graph.op "TensorListGetItem"(%r#1, %at, %any) {element_dtype = f32} : (!list, !i, !i) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
