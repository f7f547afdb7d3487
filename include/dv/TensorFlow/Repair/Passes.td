// The passes that know TensorFlow's nodes.

include "mlir/Pass/PassBase.td"

def RecoverReplicasPass : Pass<"dv-recover-replicas", "::mlir::ModuleOp"> {
  let summary = "Turn a saved N-replica step back into replica contexts";
  let description = [{
    TensorFlow saves a step of N replicas as N copies of its code, and binds all
    the components of a variable to one when it loads. This pass puts such a
    function into a `dv.scope` of N replicas and gives each access its context.
    What the replicas do alike becomes `dv.run`, `dv.update`, `dv.merge_call` and
    collectives. The rest stays across the replicas, on components such as `@v[1]`.

    It needs the evidence and the devices that the importer recorded, so it runs
    first. It leaves alone a function that has no replicas and writes no
    distributed variable. It warns where the file allows two readings, and refuses
    a collective whose peers are not in the function.

    With `--dv-recover-replicas`,

    ```mlir
    dv.variable @total on_read sum = dense<10.0> : tensor<f32>
    func.func @f(%a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {
      dv.assign_add @total, %a {capture = #dv.capture<0 of 2>, traced = #dv.traced<replica 0>} : tensor<f32>
      dv.assign_add @total, %b {capture = #dv.capture<1 of 2>, traced = #dv.traced<replica 1>} : tensor<f32>
      %y = dv.read @total {capture = #dv.capture<0 of 2>, traced = #dv.traced<across>} : tensor<f32>
      return %y : tensor<f32>
    }
    ```

    becomes

    ```mlir
    dv.variable @total on_read sum = dense<1.000000e+01> : tensor<f32>
    func.func @f(%arg0: tensor<f32>, %arg1: tensor<f32>) -> tensor<f32> {
      %0 = dv.scope replicas 2 -> tensor<f32> {
        %1 = dv.distribute %arg0, %arg1 : tensor<f32>, tensor<f32> -> !dv.per_replica<tensor<f32>>
        dv.run(%arg2 = %1 : !dv.per_replica<tensor<f32>>) {
          dv.assign_add @total, %arg2 : tensor<f32>
        }
        %2 = dv.read @total : tensor<f32>
        dv.yield %2 : tensor<f32>
      }
      return %0 : tensor<f32>
    }
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::dv::graph::GraphDialect",
                           "::mlir::tensor::TensorDialect"];
}

def JoinPartitionsPass : Pass<"dv-join-partitions", "::mlir::ModuleOp"> {
  let summary = "Make one variable of the parts of a partitioned one";
  let description = [{
    A concatenation of the parts becomes a read of the whole, and a partitioned
    embedding lookup becomes one gather that refuses the same ids. Parts that
    are written, or used in any other way, are left as they are. A checkpoint
    that is sliced although its graph is not is joined when it is read.

    With `--dv-join-partitions`,

    ```mlir
    dv.variable @a = dense<[1, 2]> : tensor<2xi32> attributes {dv.part_of = "v", dv.offsets = array<i64: 0>}
    dv.variable @b = dense<3> : tensor<1xi32> attributes {dv.part_of = "v", dv.offsets = array<i64: 2>}
    func.func @f() -> tensor<3xi32> {
      %a = dv.read @a : tensor<2xi32>
      %b = dv.read @b : tensor<1xi32>
      %axis = dv.constant dense<0> : tensor<i32>
      %v = graph.op "ConcatV2"(%a, %b, %axis) : (tensor<2xi32>, tensor<1xi32>, tensor<i32>) -> tensor<3xi32>
      return %v : tensor<3xi32>
    }
    ```

    becomes

    ```mlir
    dv.variable @v = dense<[1, 2, 3]> : tensor<3xi32>
    func.func @f() -> tensor<3xi32> {
      %0 = dv.read @v : tensor<3xi32>
      return %0 : tensor<3xi32>
    }
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::dv::graph::GraphDialect",
                           "::mlir::tensor::TensorDialect"];
}

def MakePortablePass : Pass<"dv-make-portable", "::mlir::ModuleOp"> {
  let summary = "Replace the ops that TensorFlow runs only on a GPU, or only in old graphs";
  let description = [{
    A CudnnRNN becomes a loop. Channels-first convolution, pooling and batch
    normalisation become channels-last between transposes, which cancel across
    activations and sums. It refines shapes first if it has work to do, and refuses
    cuDNN's gradient ops, projections and dropout between layers.

    A retired op, such as BatchNormWithGlobalNormalization, TopK or BatchCholesky,
    becomes its successors. So do ParallelConcat and AccumulateNV2, which TensorFlow
    runs only at a graph's top level.

    With `--dv-make-portable`,

    ```mlir
    func.func @f(%x: tensor<1x3x4x4xf32>, %b: tensor<3xf32>) -> tensor<1x3x4x4xf32> {
      %y = graph.op "BiasAdd"(%x, %b) {data_format = "NCHW"} : (tensor<1x3x4x4xf32>, tensor<3xf32>) -> tensor<1x3x4x4xf32>
      return %y : tensor<1x3x4x4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<1x3x4x4xf32>, %arg1: tensor<3xf32>) -> tensor<1x3x4x4xf32> {
      %0 = dv.constant dense<[0, 2, 3, 1]> : tensor<4xi32>
      %1 = graph.op "Transpose"(%arg0, %0) : (tensor<1x3x4x4xf32>, tensor<4xi32>) -> tensor<*xf32>
      %2 = graph.op "BiasAdd"(%1, %arg1) {data_format = "NHWC"} : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
      %3 = dv.constant dense<[0, 3, 1, 2]> : tensor<4xi32>
      %4 = graph.op "Transpose"(%2, %3) : (tensor<*xf32>, tensor<4xi32>) -> tensor<1x3x4x4xf32>
      return %4 : tensor<1x3x4x4xf32>
    }
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::mlir::scf::SCFDialect",
                           "::mlir::tensor::TensorDialect"];
}
