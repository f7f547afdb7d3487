// RUN: dv-opt %s --dv-place-host=explain --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @f
func.func @f(%text: tensor<?x!dv.string>, %x: tensor<?xf32>) -> tensor<1xf32> {
  // CHECK: "StringLower"{{.*}}dv.host
  // expected-remark @below {{a device cannot hold strings}}
  %0 = graph.op "StringLower"(%text) : (tensor<?x!dv.string>) -> tensor<?x!dv.string>
  // expected-remark @below {{it reads a shape}}
  %1 = graph.op "Shape"(%x) : (tensor<?xf32>) -> tensor<1xi32>
  // CHECK: arith.muli {{.*}}dv.host
  // expected-remark @below {{integer arithmetic on values that the host has}}
  %2 = arith.muli %1, %1 : tensor<1xi32>
  // CHECK-NOT: dv.host
  %3 = graph.op "Cast"(%2) : (tensor<1xi32>) -> tensor<1xf32>
  %4 = graph.op "Exp"(%3) : (tensor<1xf32>) -> tensor<1xf32>
  return %4 : tensor<1xf32>
}
