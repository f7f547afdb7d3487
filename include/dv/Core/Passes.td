// The passes that optimise `core` for any target.

include "mlir/Pass/PassBase.td"

def PrecomputePass : Pass<"dv-precompute", "::mlir::ModuleOp"> {
  let summary = "Evaluate what depends only on constants";
  let description = [{
    Unlike folding it has no size budget, since its results go into the compiled
    file. It leaves broadcasts and other ops that would grow the file, and ops
    that fail.

    With `--dv-precompute`,

    ```mlir
    func.func @f() -> tensor<2xf32> {
      %w = dv.constant dense<[1.0, 3.0]> : tensor<2xf32>
      %y = core.map neg %w : tensor<2xf32> -> tensor<2xf32>
      return %y : tensor<2xf32>
    }
    ```

    becomes

    ```mlir
    func.func @f() -> tensor<2xf32> {
      %0 = dv.constant dense<[-1.000000e+00, -3.000000e+00]> : tensor<2xf32>
      return %0 : tensor<2xf32>
    }
    ```
  }];
  let dependentDialects = ["::dv::DVDialect"];
}

def HoistLoopsPass : Pass<"dv-hoist-loops", "::mlir::ModuleOp"> {
  let summary = "Move constants, extents and input products out of loops";
  let description = [{
    A product of fixed weights with one step of a sequence, as in a recurrent
    layer, becomes one product before the loop and a slice inside it. Other
    tensor ops stay, since they rely on the checks before them.

    With `--dv-hoist-loops`,

    ```mlir
    func.func @f(%x: tensor<f32>, %go: i1) -> tensor<f32> {
      %r = scf.while (%y = %x) : (tensor<f32>) -> tensor<f32> {
        scf.condition(%go) %y : tensor<f32>
      } do {
      ^bb0(%y: tensor<f32>):
        %two = dv.constant dense<2.0> : tensor<f32>
        %next = core.map mul %y, %two : tensor<f32>, tensor<f32> -> tensor<f32>
        scf.yield %next : tensor<f32>
      }
      return %r : tensor<f32>
    }
    ```

    becomes

    ```mlir
    ...
      %0 = dv.constant dense<2.000000e+00> : tensor<f32>
      %1 = scf.while (%arg2 = %arg0) : (tensor<f32>) -> tensor<f32> {
        ...
    ```
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def FoldScalesPass : Pass<"dv-fold-scales", "::mlir::ModuleOp"> {
  let summary = "Move a per-column scale into constant weights";
  let description = [{
    Batch normalisation after a product or a convolution becomes a bias. A scale
    that is not finite stays, since it would turn a zero weight into NaN.

    With `--dv-fold-scales --dv-precompute`,

    ```mlir
    func.func @f(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
      %w = dv.constant dense<1.0> : tensor<2x2xf32>
      %scale = dv.constant dense<[2.0, 3.0]> : tensor<2xf32>
      %y = core.dot %x, %w : tensor<1x2xf32>, tensor<2x2xf32> -> tensor<1x2xf32>
      %wide = core.broadcast %scale : tensor<2xf32> -> tensor<1x2xf32>
      %z = core.map mul %y, %wide : tensor<1x2xf32>, tensor<1x2xf32> -> tensor<1x2xf32>
      return %z : tensor<1x2xf32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<1x2xf32>) -> tensor<1x2xf32> {
      %0 = dv.constant dense<0.000000e+00> : tensor<2xf32>
      %1 = dv.constant dense<[[2.000000e+00, 3.000000e+00], [2.000000e+00, 3.000000e+00]]> : tensor<2x2xf32>
      %2 = core.dot %arg0, %1 : tensor<1x2xf32>, tensor<2x2xf32> -> tensor<1x2xf32>
      %3 = core.broadcast %0 : tensor<2xf32> -> tensor<1x2xf32>
      %4 = core.map add %2, %3 : tensor<1x2xf32>, tensor<1x2xf32> -> tensor<1x2xf32>
      return %4 : tensor<1x2xf32>
    }
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::mlir::arith::ArithDialect"];
}
