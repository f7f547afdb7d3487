// The pass from `core` to StableHLO.

include "mlir/Pass/PassBase.td"

def ConvertToStableHloPass : Pass<"dv-convert-to-stablehlo", "::mlir::ModuleOp"> {
  let summary = "Replace a module by its one entry in StableHLO";
  let description = [{
    Needs `core` ops. Variables become arguments and results, and lists of fixed
    length become tensors. It refuses host calls, and shapes that depend on data.

    With `--dv-convert-to-stablehlo`,

    ```mlir
    func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = core.map exp %x : tensor<4xf32> -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    dv.entry "f" = @f ["x"] -> ["y"]
    ```

    becomes

    ```mlir
    ...
        %0 = "stablehlo.exponential"(%arg0) : (tensor<4xf32>) -> tensor<4xf32>
        return %0 : tensor<4xf32>
      ...
    ```
  }];
  let options = [
    Option<"status", "status", "bool", "false",
           "Add a result that tells which check failed">,
    Option<"replicas", "replicas", "unsigned", "1",
           "How many replicas the collectives are among">,
  ];
}
