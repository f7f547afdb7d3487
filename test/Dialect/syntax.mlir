// Every dv and graph op survives printing, the generic form and a trip through
// bytecode. These are also the examples in the ops' descriptions.
// RUN: dv-opt %s -o %t.mlir
// RUN: dv-opt %t.mlir --emit-bytecode | dv-opt | diff - %t.mlir
// RUN: dv-opt %t.mlir --mlir-print-op-generic | dv-opt | diff - %t.mlir
// RUN: FileCheck %s < %t.mlir

// CHECK: dv.variable @w trainable on_write mean = dense<1.{{.*}}> : tensor<2xf32>
dv.variable @w trainable on_write mean = dense<1.000000e+00> : tensor<2xf32>
// CHECK: dv.variable @seen on_read sum : tensor<f32>
dv.variable @seen on_read sum : tensor<f32>
// CHECK: dv.variable @calls shared = dense<0>
dv.variable @calls shared = dense<0> : tensor<i32>
// CHECK: dv.variable @slot on_write only_first_replica identical : tensor<f32>
dv.variable @slot on_write only_first_replica identical : tensor<f32>
// CHECK: dv.variable @"a \22b\22" : tensor<?xf32> = #dv.weights<"file" at 64> : tensor<4xf32>
dv.variable @"a \"b\"" : tensor<?xf32> = #dv.weights<"file" at 64> : tensor<4xf32>
// CHECK: dv.table @words "HashTableV2" {key_dtype = !dv.string, value_dtype = i64}
dv.table @words "HashTableV2" {key_dtype = !dv.string, value_dtype = i64}
// CHECK: dv.asset @vocabulary "assets/words.txt"
dv.asset @vocabulary "assets/words.txt"

// CHECK-LABEL: func.func @step
func.func @step(%x: tensor<?xf32>) -> tensor<f32> {
  // CHECK: dv.scope replicas 2 -> tensor<f32> {
  %result = dv.scope replicas 2 -> tensor<f32> {
    // CHECK: dv.num_replicas : tensor<i32>
    %count = dv.num_replicas : tensor<i32>
    // CHECK: dv.split %{{.*}} : tensor<?xf32> -> !dv.per_replica<tensor<?xf32>>
    %shards = dv.split %x : tensor<?xf32> -> !dv.per_replica<tensor<?xf32>>
    // CHECK: dv.run(%{{.*}} = %{{.*}} : !dv.per_replica<tensor<?xf32>>) -> !dv.per_replica<tensor<?xf32>> {
    %outputs = dv.run(%own = %shards : !dv.per_replica<tensor<?xf32>>) -> !dv.per_replica<tensor<?xf32>> {
      // CHECK: dv.replica_id : tensor<i32>
      %id = dv.replica_id : tensor<i32>
      // CHECK: dv.all_reduce mean %{{.*}} axis 0 : tensor<?xf32> -> tensor<f32>
      %mean = dv.all_reduce mean %own axis 0 : tensor<?xf32> -> tensor<f32>
      // CHECK: dv.all_gather %{{.*}} axis 0 : tensor<?xf32> -> tensor<?xf32>
      %all = dv.all_gather %own axis 0 : tensor<?xf32> -> tensor<?xf32>
      // CHECK: dv.assign_add @seen[own], %
      dv.assign_add @seen[own], %mean : tensor<f32>
      %step = dv.read @w : tensor<2xf32>
      // CHECK: dv.assign_sub @w, %
      dv.assign_sub @w, %step : tensor<2xf32>
      %indices = dv.constant dense<[1, 1]> : tensor<2xi32>
      // CHECK: dv.scatter add @w, %{{.*}} at %{{.*}} : tensor<2xf32>, tensor<2xi32>
      dv.scatter add @w, %step at %indices : tensor<2xf32>, tensor<2xi32>
      // CHECK: dv.merge_call(%{{.*}} = %{{.*}} : tensor<f32>) -> tensor<f32> {
      %first = dv.merge_call(%means = %mean : tensor<f32>) -> tensor<f32> {
        // CHECK: dv.component %{{.*}}[0] : !dv.per_replica<tensor<f32>> -> tensor<f32>
        %part = dv.component %means[0] : !dv.per_replica<tensor<f32>> -> tensor<f32>
        // CHECK: dv.yield %{{.*}} : tensor<f32>
        dv.yield %part : tensor<f32>
      }
      dv.yield %own : tensor<?xf32>
    }
    // CHECK: dv.reduce sum %{{.*}} axis 0 : !dv.per_replica<tensor<?xf32>> -> tensor<f32>
    %loss = dv.reduce sum %outputs axis 0 : !dv.per_replica<tensor<?xf32>> -> tensor<f32>
    // CHECK: dv.gather %{{.*}} axis 0 : !dv.per_replica<tensor<?xf32>> -> tensor<?xf32>
    %batch = dv.gather %outputs axis 0 : !dv.per_replica<tensor<?xf32>> -> tensor<?xf32>
    // CHECK: dv.read @seen : tensor<f32>
    %total = dv.read @seen : tensor<f32>
    // CHECK: dv.read @seen[1] : tensor<f32>
    %second = dv.read @seen[1] : tensor<f32>
    // CHECK: dv.assign @seen, %
    dv.assign @seen, %total : tensor<f32>
    // CHECK: dv.distribute %{{.*}}, %{{.*}} : tensor<f32>, tensor<f32> -> !dv.per_replica<tensor<f32>>
    %pair = dv.distribute %total, %second : tensor<f32>, tensor<f32> -> !dv.per_replica<tensor<f32>>
    // CHECK: dv.update(%{{.*}} = %{{.*}} : !dv.per_replica<tensor<f32>>) {
    dv.update(%change = %pair : !dv.per_replica<tensor<f32>>) {
      dv.assign_add @seen, %change : tensor<f32>
    }
    %i = dv.constant dense<1> : tensor<1xi32>
    // CHECK: dv.assign_slice @w, %{{.*}} masks {shrink_axis_mask = 1 : i64}
    dv.assign_slice @w, %total from %i to %i by %i masks {shrink_axis_mask = 1 : i64} : tensor<f32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>
    // CHECK: dv.handle @w[1] : tensor<!dv.resource>
    %mirror = dv.handle @w[1] : tensor<!dv.resource>
    %sum = dv.read @seen : tensor<f32>
    dv.yield %sum : tensor<f32>
  }
  return %result : tensor<f32>
}
// CHECK: dv.entry "train" = @step ["x"] -> ["total"] method "custom"
dv.entry "train" = @step ["x"] -> ["total"] method "custom"

// CHECK-LABEL: func.func @fill
func.func @fill() {
  // CHECK: dv.handle @words : tensor<!dv.resource>
  %table = dv.handle @words : tensor<!dv.resource>
  // CHECK: dv.constant dense<0> : tensor<i32>
  %zero = dv.constant dense<0> : tensor<i32>
  // CHECK: dv.constant #dv.weights<"file" at 64> : tensor<4xf32>
  %weights = dv.constant #dv.weights<"file" at 64> : tensor<4xf32>
  return
}
// CHECK: dv.initializer @fill
dv.initializer @fill

// What an import records, for --dv-recover-replicas.
// CHECK-LABEL: func.func @imported
func.func @imported(%x: tensor<f32>) {
  // CHECK: capture = #dv.capture<1 of 2>, traced = #dv.traced<replica 1>
  dv.assign @seen, %x {capture = #dv.capture<1 of 2>, traced = #dv.traced<replica 1>} : tensor<f32>
  // CHECK: #dv.traced<update 1>
  %a = dv.handle @seen {traced = #dv.traced<update 1>} : tensor<!dv.resource>
  // CHECK: #dv.traced<across unsure>
  %b = dv.read @seen {traced = #dv.traced<across unsure>} : tensor<f32>
  // CHECK: #dv.traced<device 1>
  %c = dv.read @seen {traced = #dv.traced<device 1>} : tensor<f32>
  // CHECK: #dv.traced<expanded>
  %d = dv.read @seen {traced = #dv.traced<expanded>} : tensor<f32>
  return
}

// CHECK-LABEL: func.func @arithmetic
func.func @arithmetic(%a: tensor<2xf32>, %b: tensor<2xf32>, %row: tensor<i32>) {
  // CHECK-NEXT: dv.share sum %arg0 : tensor<2xf32> -> tensor<2xf32>, tensor<2xf32>
  %parts:2 = dv.share sum %a : tensor<2xf32> -> tensor<2xf32>, tensor<2xf32>
  // CHECK-NEXT: dv.combine mean %arg0, %arg1 : tensor<2xf32>
  %average = dv.combine mean %a, %b : tensor<2xf32>
  // CHECK-NEXT: dv.divide %arg0 by 3 : tensor<2xf32>
  %third = dv.divide %a by 3 : tensor<2xf32>
  // CHECK-NEXT: dv.convert %arg2 : tensor<i32> -> tensor<f64>
  %wide = dv.convert %row : tensor<i32> -> tensor<f64>
  // CHECK-NEXT: dv.concat %arg0, %arg1 axis 0
  %joined = dv.concat %a, %b axis 0 : tensor<2xf32>, tensor<2xf32> -> tensor<4xf32>
  // CHECK-NEXT: dv.stack %arg0, %arg1
  %rows = dv.stack %a, %b : tensor<2xf32>, tensor<2xf32> -> tensor<2x2xf32>
  // CHECK-NEXT: dv.pick %{{.*}}[%arg2]
  %picked = dv.pick %rows[%row] : tensor<2x2xf32>, tensor<i32> -> tensor<2xf32>
  // CHECK-NEXT: dv.reduce_axis mean %{{.*}} axis 0
  %scalar = dv.reduce_axis mean %joined axis 0 : tensor<4xf32> -> tensor<f32>
  // CHECK-NEXT: dv.shard %{{.*}}[1 of 2]
  %half = dv.shard %joined[1 of 2] : tensor<4xf32> -> tensor<2xf32>
  // CHECK-NEXT: dv.peer_id : tensor<i32>
  %me = dv.peer_id : tensor<i32>
  // CHECK-NEXT: dv.peer_sum %arg0 of 4
  %summed = dv.peer_sum %a of 4 : tensor<2xf32>
  // CHECK-NEXT: dv.peer_gather %arg0 axis 0 of 4
  %gathered = dv.peer_gather %a axis 0 of 4 : tensor<2xf32> -> tensor<8xf32>
  // CHECK-NEXT: dv.peer_shard %{{.*}} of 4
  %mine = dv.peer_shard %gathered of 4 : tensor<8xf32> -> tensor<2xf32>

  // CHECK-NEXT: graph.op "MatMul"(%{{.*}}) {transpose_a = true}
  %product = graph.op "MatMul"(%rows, %rows) {transpose_a = true} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<*xf32>
  // CHECK-NEXT: graph.op "Vendor>Op"(%arg0) {a = #graph.shape<*>, b = #graph.shape<[-1]>} outputs ["y"]
  %foreign = graph.op "Vendor>Op"(%a) {a = #graph.shape<*>, b = #graph.shape<[-1]>} outputs ["y"]
      : (tensor<2xf32>) -> tensor<*x!dv.foreign<11>>
  // CHECK-NEXT: graph.truth %arg2 : tensor<i32>
  %condition = graph.truth %row : tensor<i32>
  return
}
