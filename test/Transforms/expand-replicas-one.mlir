// With one replica, expansion removes distribution and keeps each policy.
// RUN: dv-opt %s --dv-expand-replicas --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=replica --implicit-check-not=dv.combine

// CHECK: dv.variable @total on_read sum = dense<1.0{{0*}}e+01>
dv.variable @total on_read sum = dense<10.0> : tensor<f32>
dv.variable @average on_read mean = dense<0.0> : tensor<f32>
dv.variable @w on_write mean = dense<1.0> : tensor<f32>

// CHECK-LABEL: func.func @step
// CHECK:      dv.assign_add @total, %arg0
// CHECK-NEXT: dv.assign_sub @w, %arg0
// CHECK:      %[[TOTAL:.*]] = dv.read @total
// CHECK-NEXT: return %[[TOTAL]]
func.func @step(%x: tensor<f32>) -> tensor<f32> {
  %r = dv.scope -> tensor<f32> {
    dv.run {
      dv.assign_add @total, %x : tensor<f32>
      dv.assign_sub @w, %x : tensor<f32>
      // expected-warning @below {{with one replica this is always 0}}
      %id = dv.replica_id : tensor<i32>
      %own = arith.sitofp %id : tensor<i32> to tensor<f32>
      // expected-warning @below {{'average' held a statistic of each replica's share}}
      dv.assign @average, %own : tensor<f32>
    }
    %t = dv.read @total : tensor<f32>
    dv.yield %t : tensor<f32>
  }
  return %r : tensor<f32>
}
