// Every op survives printing, and a trip through bytecode.
// RUN: dv-opt %s | dv-opt --emit-bytecode | dv-opt | FileCheck %s

// CHECK: dv.variable @w trainable on_write mean = dense<1.{{.*}}> : tensor<2xf32>
dv.variable @w trainable on_write mean = dense<1.0> : tensor<2xf32>
// CHECK: dv.variable @seen on_read sum : tensor<f32>
dv.variable @seen on_read sum : tensor<f32>
// CHECK: dv.variable @"a \22b\22" : tensor<?xf32> = #dv.weights<"file" at 64> : tensor<4xf32>
dv.variable @"a \"b\"" : tensor<?xf32> = #dv.weights<"file" at 64> : tensor<4xf32>
// CHECK: dv.table @words "HashTableV2" {key_dtype = !dv.string, value_dtype = i64}
dv.table @words "HashTableV2" {key_dtype = !dv.string, value_dtype = i64}

// CHECK-LABEL: func.func @step
func.func @step(%x: tensor<?xf32>, %i: tensor<1xi32>) -> tensor<f32> {
  // CHECK: dv.scope -> tensor<f32> {
  %r = dv.scope -> tensor<f32> {
    // CHECK: dv.split %{{.*}} : tensor<?xf32> -> !dv.per_replica<tensor<?xf32>>
    %xs = dv.split %x : tensor<?xf32> -> !dv.per_replica<tensor<?xf32>>
    // CHECK: dv.run(%{{.*}} = %{{.*}} : !dv.per_replica<tensor<?xf32>>) -> !dv.per_replica<tensor<?xf32>> {
    %ys = dv.run(%a = %xs : !dv.per_replica<tensor<?xf32>>) -> !dv.per_replica<tensor<?xf32>> {
      // CHECK: dv.all_reduce mean %{{.*}} axis 0 : tensor<?xf32> -> tensor<f32>
      %m = dv.all_reduce mean %a axis 0 : tensor<?xf32> -> tensor<f32>
      // CHECK: dv.assign_add @seen[own], %
      dv.assign_add @seen[own], %m : tensor<f32>
      // CHECK: dv.merge_call(%{{.*}} = %{{.*}} : tensor<?xf32>) {
      dv.merge_call(%b = %a : tensor<?xf32>) {
        // CHECK: dv.scatter add @w, %{{.*}} at %
        dv.scatter add @w, %b at %i : !dv.per_replica<tensor<?xf32>>, tensor<1xi32>
      }
      dv.yield %a : tensor<?xf32>
    }
    // CHECK: dv.read @seen[1] : tensor<f32>
    %one = dv.read @seen[1] : tensor<f32>
    // CHECK: dv.assign_slice @w, %{{.*}} masks {shrink_axis_mask = 1 : i64}
    dv.assign_slice @w, %one from %i to %i by %i masks {shrink_axis_mask = 1}
        : tensor<f32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>
    // CHECK: dv.reduce sum %{{.*}} axis 0
    %s = dv.reduce sum %ys axis 0 : !dv.per_replica<tensor<?xf32>> -> tensor<f32>
    dv.yield %s : tensor<f32>
  }
  // CHECK: graph.op "EnsureShape"(%{{.*}}) {a = #graph.shape<*>, shape = #graph.shape<[-1]>}
  %e = graph.op "EnsureShape"(%x) {a = #graph.shape<*>, shape = #graph.shape<[-1]>}
      : (tensor<?xf32>) -> tensor<*xf32>
  return %r : tensor<f32>
}
// CHECK: dv.entry "train" = @step ["x", "i"] -> ["total"] method "custom"
dv.entry "train" = @step ["x", "i"] -> ["total"] method "custom"
