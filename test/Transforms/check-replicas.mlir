// RUN: dv-opt %s --dv-check-replicas --verify-diagnostics

dv.variable @w = dense<0.0> : tensor<f32>
dv.variable @summed on_write sum = dense<0.0> : tensor<f32>
dv.variable @count on_read sum = dense<0> : tensor<i32>

func.func @f(%x: tensor<f32>, %n: tensor<i32>) {
  dv.scope {
    %xs = dv.distribute %x, %x : tensor<f32>, tensor<f32> -> !dv.per_replica<tensor<f32>>
    dv.run(%own = %xs : !dv.per_replica<tensor<f32>>) {
      %mine = arith.negf %own : tensor<f32>
      // expected-warning @below {{the mirrors of 'w' can diverge here}}
      dv.assign @w, %mine : tensor<f32>

      // Aggregated, reduced or uniform, the mirrors stay equal.
      dv.assign @summed, %mine : tensor<f32>
      %all = dv.all_reduce sum %mine : tensor<f32> -> tensor<f32>
      dv.assign @w, %all : tensor<f32>
      dv.assign @w, %x : tensor<f32>
    }
    // expected-warning @below {{the mirrors of 'summed' can diverge here}}
    dv.assign @summed, %xs : !dv.per_replica<tensor<f32>>

    // expected-warning @below {{the integer sum 'count' loses the remainder}}
    dv.assign @count, %n : tensor<i32>
    %zero = dv.constant dense<0> : tensor<i32>
    dv.assign @count, %zero : tensor<i32>
  }
  return
}

// A saved step gets one warning for a variable, and none if it is proven right.
dv.variable @drifts = dense<0.0> : tensor<f32>
dv.variable @stays = dense<0.0> : tensor<f32>
func.func @saved(%x: tensor<f32>) {
  dv.scope replicas 2 {
    // expected-warning @below {{the mirrors of 'drifts' can diverge here}}
    dv.assign @drifts[1], %x : tensor<f32>
    dv.assign_add @drifts[0], %x : tensor<f32>
    dv.update { dv.assign_add @stays, %x : tensor<f32> }
  }
  return
}
