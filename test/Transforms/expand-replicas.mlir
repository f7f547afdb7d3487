// RUN: dv-opt %s --dv-expand-replicas=replicas=2 | FileCheck %s --check-prefix=TWO \
// RUN:   --implicit-check-not=dv.run --implicit-check-not=per_replica --implicit-check-not=weights/
// RUN: dv-opt %s --dv-expand-replicas --verify-diagnostics | FileCheck %s --check-prefix=ONE \
// RUN:   --implicit-check-not=replica --implicit-check-not=graph.op

// TWO: dv.variable @total = dense<5.0
// TWO: dv.variable @"total/replica_1" = dense<5.0
// ONE: dv.variable @total on_read sum = dense<1.0{{0*}}e+01>
dv.variable @total on_read sum = dense<10.0> : tensor<f32>
dv.variable @average on_read mean = dense<0.0> : tensor<f32>
dv.variable @w on_write mean = dense<1.0> : tensor<f32>
// Nothing writes it, so one copy serves every replica.
dv.variable @weights = dense<1.0> : tensor<f32>

// TWO-LABEL: func.func @step
// TWO:      dv.assign_add @total,
// TWO-NEXT: dv.assign_add @"total/replica_1",
// TWO:      %[[SUM:.*]] = graph.op "AddN"
// TWO:      %[[MEAN:.*]] = graph.op "RealDiv"(%[[SUM]]
// TWO-NEXT: dv.assign_sub @w, %[[MEAN]]
// TWO-NEXT: dv.assign_sub @"w/replica_1", %[[MEAN]]
// TWO:      dv.combine sum

// ONE-LABEL: func.func @step
// ONE:      dv.assign_add @total,
// ONE-NEXT: dv.assign_sub @w,
// ONE:      %[[TOTAL:.*]] = dv.read @total
// ONE-NEXT: return %[[TOTAL]]
func.func @step() -> tensor<f32> {
  %r = dv.scope -> tensor<f32> {
    dv.run {
      %x = dv.read @weights : tensor<f32>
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
