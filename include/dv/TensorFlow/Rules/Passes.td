// The pass from TensorFlow's nodes to `core`.

include "mlir/Pass/PassBase.td"

def LowerToCorePass : Pass<"dv-lower-to-core", "::mlir::ModuleOp"> {
  let summary = "Replace each TensorFlow node by what its rule emits";
  let description = [{
    Needs expanded replicas and ranked inputs. Afterwards there are only `core`
    ops, host calls, plain reads and assignments, and control flow. One error
    lists every op that has no rule.

    With `--dv-lower-to-core`,

    ```mlir
    func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = graph.op "Exp"(%x) : (tensor<4xf32>) -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<4xf32>) -> tensor<4xf32> {
      %0 = core.map exp %arg0 : tensor<4xf32> -> tensor<4xf32>
      return %0 : tensor<4xf32>
    }
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::dv::core::CoreDialect",
    "::dv::plan::PlanDialect", "::mlir::arith::ArithDialect"];
}
