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

def MarkIndependentRowsPass : Pass<"dv-mark-independent-rows", "::mlir::ModuleOp"> {
  let summary = "Mark the functions whose requests may be joined into one batch";
  let description = [{
    Needs `core` ops as lowering leaves them. A function gets
    `plan.independent_rows` if it has no effects, and each row of each result
    provably depends only on the same row of the arguments. A dynamic first extent
    is not enough: a mean over the batch has one too.

    With `--dv-mark-independent-rows`,

    ```mlir
    func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
      %n = core.dim %x[0] : tensor<?xf32>
      %y = core.map exp %x extents(%n) : tensor<?xf32> -> tensor<?xf32>
      return %y : tensor<?xf32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<?xf32>) -> tensor<?xf32> attributes {plan.independent_rows} {
      ...
    ```
  }];
  let dependentDialects = ["::dv::plan::PlanDialect"];
}

def FoldCastsPass : Pass<"dv-fold-casts", "::mlir::ModuleOp"> {
  let summary = "Let products and convolutions read narrow integers";
  let description = [{
    A cast that only widens an integer operand goes, since the result's type says
    how wide the sums are. Other casts stay.

    With `--dv-fold-casts`,

    ```mlir
    func.func @f(%x: tensor<2x2xi8>) -> tensor<2x2xi32> {
      %wide = core.map cast %x : tensor<2x2xi8> -> tensor<2x2xi32>
      %y = core.dot %wide, %wide : tensor<2x2xi32>, tensor<2x2xi32> -> tensor<2x2xi32>
      return %y : tensor<2x2xi32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<2x2xi8>) -> tensor<2x2xi32> {
      %0 = core.dot %arg0, %arg0 : tensor<2x2xi8>, tensor<2x2xi8> -> tensor<2x2xi32>
      return %0 : tensor<2x2xi32>
    }
    ```
  }];
}

def TensorizeListsPass : Pass<"dv-tensorize-lists", "::mlir::ModuleOp"> {
  let summary = "Turn a list that a loop fills into a tensor that is updated in place";
  let description = [{
    The list must be reserved before the loop, set once in each iteration, and
    stacked after it, as a recurrent layer's outputs are. It can then stay on a
    device. Lists that grow, that are read in the loop, or that hold strings stay
    lists.

    With `--dv-lower-to-core --dv-tensorize-lists`,

    ```mlir
    !list = tensor<!dv.variant>
    func.func @f(%n: tensor<i32>, %x: tensor<2xf32>) -> tensor<?x2xf32> {
      %zero = dv.constant dense<0> : tensor<i32>
      %any = dv.constant dense<-1> : tensor<i32>
      %empty = graph.op "TensorListReserve"(%any, %n) {element_dtype = f32} : (tensor<i32>, tensor<i32>) -> !list
      %r:2 = scf.while (%i = %zero, %l = %empty) : (tensor<i32>, !list) -> (tensor<i32>, !list) {
        %more = graph.op "Less"(%i, %n) : (tensor<i32>, tensor<i32>) -> tensor<i1>
        %go = graph.truth %more : tensor<i1>
        scf.condition(%go) %i, %l : tensor<i32>, !list
      } do {
      ^bb0(%i: tensor<i32>, %l: !list):
        %set = graph.op "TensorListSetItem"(%l, %i, %x) : (!list, tensor<i32>, tensor<2xf32>) -> !list
        %next = graph.op "Sub"(%i, %any) : (tensor<i32>, tensor<i32>) -> tensor<i32>
        scf.yield %next, %set : tensor<i32>, !list
      }
      %y = graph.op "TensorListStack"(%r#1, %any) {element_dtype = f32} : (!list, tensor<i32>) -> tensor<?x2xf32>
      return %y : tensor<?x2xf32>
    }
    ```

    becomes

    ```mlir
    ...
        ... = core.update_slice ... : tensor<?x2xf32>, tensor<1x2xf32> -> tensor<?x2xf32>
        ...
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::mlir::arith::ArithDialect"];
}

def FormCompositesPass : Pass<"dv-form-composites", "::mlir::ModuleOp"> {
  let summary = "Find softmaxes, layer normalisations, attentions and recurrent cells";
  let description = [{
    It matches `core` ops, so it finds each however the model spelled it. The ops
    move into a `core.composite`, and compute what they did. A group whose inner
    values are needed before its end is left alone.

    With `--dv-lower-to-core --dv-form-composites`,

    ```mlir
    func.func @f(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
      %y = graph.op "Softmax"(%x) : (tensor<2x4xf32>) -> tensor<2x4xf32>
      return %y : tensor<2x4xf32>
    }
    ```

    becomes

    ```mlir
    ...
      %2 = core.composite softmax(%arg0, %0, %1) : (tensor<2x4xf32>, tensor<f32>, tensor<f32>) -> tensor<2x4xf32> {
      ^bb0(%arg1: tensor<2x4xf32>, %arg2: tensor<f32>, %arg3: tensor<f32>):
        %3 = core.reduce max %arg1, %arg2 axes [1] : tensor<2x4xf32>, tensor<f32> -> tensor<2xf32>
        ...
    ```
  }];
}

def InlineCompositesPass : Pass<"dv-inline-composites", "::mlir::ModuleOp"> {
  let summary = "Replace composites by their decompositions";
  let description = [{
    A target keeps the kinds for which it has a kernel.

    With `--dv-lower-to-core --dv-form-composites --dv-inline-composites`,

    ```mlir
    func.func @f(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
      %y = graph.op "Softmax"(%x) : (tensor<2x4xf32>) -> tensor<2x4xf32>
      return %y : tensor<2x4xf32>
    }
    ```

    becomes

    ```mlir
    ...
      %2 = core.reduce max %arg0, %0 axes [1] : tensor<2x4xf32>, tensor<f32> -> tensor<2xf32>
      ...
    ```
  }];
  let options = [
    ListOption<"keep", "keep", "std::string", "The kinds to leave as they are">,
  ];
}
