// The pass that gives parts of a graph to XLA.

include "mlir/Pass/PassBase.td"

def OutlineXlaPass : Pass<"dv-outline-xla", "::mlir::ModuleOp"> {
  let summary = "Gather each entry's numeric nodes into XlaCallModule nodes";
  let description = [{
    Pure nodes move so that the clusters are few. Host ops, variables, and loops
    and branches with dynamic shapes stay, and the pass goes on inside those. An
    Assert after a cluster raises the errors that XLA would pass over.

    With `--dv-outline-xla`,

    ```mlir
    func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = graph.op "Exp"(%x) : (tensor<4xf32>) -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    dv.entry "f" = @f ["x"] -> ["y"]
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<4xf32>) -> tensor<4xf32> {
      %0:2 = graph.op "XlaCallModule"(%arg0) ...
      return %0#0 : tensor<4xf32>
    }
    ...
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::dv::core::CoreDialect",
    "::dv::graph::GraphDialect", "::dv::plan::PlanDialect",
    "::mlir::arith::ArithDialect", "::mlir::tensor::TensorDialect"];
}
