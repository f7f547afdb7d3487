// The passes work in stock mlir-opt, around arithmetic that dv has never heard of.
// A stock tool cannot load a sanitized library.
// UNSUPPORTED: sanitized
// RUN: mlir-opt %s --load-dialect-plugin=%plugin --load-pass-plugin=%plugin \
// RUN:   --allow-unregistered-dialect --split-input-file \
// RUN:   --pass-pipeline='builtin.module(dv-pipeline{replicas=2})' \
// RUN:   | FileCheck %s --implicit-check-not=graph.

// The unwritten weight is frozen, and the metric gets two components.
// CHECK-NOT: dv.variable @w
// CHECK: dv.variable @seen
// CHECK: dv.variable @"seen/replica_1"
// CHECK-LABEL: func.func @with_stablehlo
// CHECK: %[[W:.*]] = dv.constant dense<2.0
// CHECK: %[[A:.*]] = "stablehlo.multiply"(%arg0, %[[W]])
// CHECK: %[[B:.*]] = "stablehlo.multiply"(%arg1,
// CHECK: dv.assign_add @seen, %[[A]]
// CHECK: dv.assign_add @"seen/replica_1", %[[B]]
// CHECK: %[[TOTAL:.*]] = "stablehlo.add"
// CHECK: return %[[TOTAL]]
dv.variable @w trainable on_write mean = dense<2.0> : tensor<f32>
dv.variable @seen on_read sum = dense<0.0> : tensor<f32>
func.func @with_stablehlo(%a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {
  %total = dv.scope -> (tensor<f32>) {
    %xs = dv.distribute %a, %b : tensor<f32>, tensor<f32> -> !dv.per_replica<tensor<f32>>
    dv.run(%x = %xs : !dv.per_replica<tensor<f32>>) {
      %w = dv.read @w : tensor<f32>
      %y = "stablehlo.multiply"(%x, %w) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      dv.assign_add @seen, %y : tensor<f32>
    }
    %total = dv.read @seen : tensor<f32>
    dv.yield %total : tensor<f32>
  }
  return %total : tensor<f32>
}
dv.entry "f" = @with_stablehlo ["a", "b"] -> ["total"]

// -----
// An op with a region is copied whole for each replica, and one that nothing uses goes.
// CHECK-NOT: dv.variable
// CHECK-LABEL: func.func @with_linalg
// CHECK-NOT: linalg.add
// CHECK: %[[A:.*]] = linalg.matmul ins(%arg0,
// CHECK: %[[B:.*]] = linalg.matmul ins(%arg1,
// CHECK: %[[TOTAL:.*]] = arith.addf %[[A]], %[[B]]
// CHECK: return %[[TOTAL]]
!m = tensor<2x2xf32>
dv.variable @w trainable on_write mean = dense<2.0> : !m
func.func @with_linalg(%a: !m, %b: !m, %zero: !m) -> !m {
  %total = dv.scope -> (!m) {
    %xs = dv.distribute %a, %b : !m, !m -> !dv.per_replica<!m>
    %ys = dv.run(%x = %xs : !dv.per_replica<!m>) -> (!dv.per_replica<!m>) {
      %w = dv.read @w : !m
      %unused = linalg.add ins(%x, %w : !m, !m) outs(%zero : !m) -> !m
      %y = linalg.matmul ins(%x, %w : !m, !m) outs(%zero : !m) -> !m
      dv.yield %y : !m
    }
    %total = dv.reduce sum %ys : !dv.per_replica<!m> -> !m
    dv.yield %total : !m
  }
  return %total : !m
}
dv.entry "f" = @with_linalg ["a", "b", "zero"] -> ["total"]

// -----
// Each replica has its own number, and integer arithmetic on it is placed on the host.
// CHECK-LABEL: func.func @with_arith
// CHECK: %[[ONE:.*]] = dv.constant dense<1>
// CHECK: %[[Y:.*]] = arith.muli %arg0, %[[ONE]] {dv.host}
// CHECK: return %[[Y]]
func.func @with_arith(%n: tensor<i32>) -> tensor<i32> {
  %last = dv.scope -> (tensor<i32>) {
    %ys = dv.run -> (!dv.per_replica<tensor<i32>>) {
      %id = dv.replica_id : tensor<i32>
      %y = arith.muli %n, %id : tensor<i32>
      dv.yield %y : tensor<i32>
    }
    %last = dv.component %ys[1] : !dv.per_replica<tensor<i32>> -> tensor<i32>
    dv.yield %last : tensor<i32>
  }
  return %last : tensor<i32>
}
dv.entry "f" = @with_arith ["n"] -> ["last"]

// -----
// A batch is split and a mean is taken in the upstream dialects. A frozen flag
// takes its branch with it, and a helper may hold a collective.
// CHECK-NOT: dv.variable
// CHECK-LABEL: func.func @with_tensor
// CHECK-COUNT-2: tensor.extract_slice
// CHECK-NOT: scf.if
// CHECK: tensor.concat
// CHECK: arith.divf
!t = tensor<?xf32>
dv.variable @training = dense<false> : tensor<i1>
func.func private @average(%x: !t) -> tensor<f32> {
  %mean = dv.all_reduce mean %x axis 0 : !t -> tensor<f32>
  return %mean : tensor<f32>
}
func.func @with_tensor(%batch: !t) -> tensor<f32> {
  %result = dv.scope -> (tensor<f32>) {
    %xs = dv.split %batch : !t -> !dv.per_replica<!t>
    %means = dv.run(%x = %xs : !dv.per_replica<!t>) -> (!dv.per_replica<tensor<f32>>) {
      %stored = dv.read @training : tensor<i1>
      %training = tensor.extract %stored[] : tensor<i1>
      %y = scf.if %training -> !t {
        %noisy = math.sin %x : !t
        scf.yield %noisy : !t
      } else {
        scf.yield %x : !t
      }
      %mean = func.call @average(%y) : (!t) -> tensor<f32>
      dv.yield %mean : tensor<f32>
    }
    %first = dv.component %means[0] : !dv.per_replica<tensor<f32>> -> tensor<f32>
    dv.yield %first : tensor<f32>
  }
  return %result : tensor<f32>
}
dv.entry "f" = @with_tensor ["batch"] -> ["mean"]
