// The core dialect.

include "core/CoreInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Core_Dialect : Dialect {
  let name = "core";
  let cppNamespace = "::dv::core";
  let summary = "The few tensor ops that every target implements";
  let description = [{
    Every tensor is ranked, and nothing broadcasts unless `core.broadcast` says
    so. An op's last operands are the dynamic extents of its result, so a shape
    never depends on a tensor that fusion might remove. Whatever an op assumes
    about extents, an earlier `core.require` has checked.
  }];
}

// Numbers the cases in order, and spells them in lower case.
class Core_Enum<string name, list<string> cases>
    : I32EnumAttr<name, name, !foreach(i, !range(cases),
          I32EnumAttrCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = "::dv::core";
}

def Core_ExtentFn : Core_Enum<"ExtentFn",
    ["Add", "Sub", "Mul", "FloorDiv", "Min", "Max", "Eq", "Lt"]>;

// Bytecode stores the numbers, so new cases go at the end.
def Core_ScalarFn : Core_Enum<"ScalarFn", [
    "Cast", "Neg", "Abs", "Exp", "Expm1", "Log", "Log1p", "Sqrt", "Tanh", "Erf",
    "Erfc", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh",
    "Acosh", "Atanh", "Imag", "Floor", "Ceil", "Round",
    "Add", "Sub", "Mul", "Div", "Rem", "Pow", "Atan2", "Complex", "Min", "Max",
    "And", "Or", "Xor", "Shl", "Shr",
    "Eq", "Ne", "Lt", "Le", "Select"]>;

//===----------------------------------------------------------------------===//
// Extents
//===----------------------------------------------------------------------===//

def Core_DimOp : Op<Core_Dialect, "dim", [Pure]> {
  let summary = "A tensor's extent along an axis";
  let description = [{
    The axis may be static or dynamic.

    ```mlir
    %n = core.dim %batch[0] : tensor<?xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$input, I64Attr:$axis);
  let results = (outs Index:$result);
  let assemblyFormat = "$input `[` $axis `]` attr-dict `:` type($input)";
}

def Core_ExtractOp : Op<Core_Dialect, "extract", [Pure]> {
  let summary = "An integer tensor's element, counted in row-major order";
  let description = [{
    It turns an element of a shape tensor into an extent.

    ```mlir
    %first = core.extract %indices[0] : tensor<2xi32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$input, I64Attr:$position);
  let results = (outs Index:$result);
  let assemblyFormat = "$input `[` $position `]` attr-dict `:` type($input)";
}

def Core_ExtentOp : Op<Core_Dialect, "extent", [NoMemoryEffect]> {
  let summary = "Arithmetic on extents";
  let description = [{
    Unlike `arith`, it fails on overflow, divides by zero to give zero, and
    compares to give 0 or 1.

    ```mlir
    %sum = core.extent add %n, %first
    ```
  }];
  let arguments = (ins Core_ExtentFn:$fn, Index:$lhs, Index:$rhs);
  let results = (outs Index:$result);
  let assemblyFormat = "$fn $lhs `,` $rhs attr-dict";
}

def Core_RequireOp : Op<Core_Dialect, "require", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the request if the condition is 0";
  let description = [{
    Each `{}` in the message is replaced by the next value.

    ```mlir
    core.require %n, "a batch of {} rows is empty"(%n)
    ```
  }];
  let arguments = (ins Index:$condition, StrAttr:$message,
                       Variadic<Index>:$values);
  let assemblyFormat = "$condition `,` $message (`(` $values^ `)`)? attr-dict";
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

// `reads` is the C++ for TensorOpInterface's getReads.
class Core_TensorOp<string mnemonic, dag own, string syntax, string types,
                    string reads, list<Trait> traits = [], code members = "">
    : Op<Core_Dialect, mnemonic,
         traits # [NoMemoryEffect, Core_TensorOpInterface]> {
  let extraClassDeclaration =
      "Reads getReads(unsigned operand) { return " # reads # "; }\n" # members;
  let arguments = !con(own, (ins Variadic<Index>:$extents));
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = syntax # " (`extents` `(` $extents^ `)`)? attr-dict `:` "
      # types # " type($result)";
  let hasVerifier = 1;
}

defvar oneInput = "type($input) `->`";
defvar withInitial = "type($input) `,` type($initial) `->`";
defvar segments = [AttrSizedOperandSegments];
defvar view = [Core_View];
defvar moves = [Core_MovesElements];
defvar updates = [Core_EndsKernel, Core_UpdatesInput];
defvar reduction = [Core_ReductionOpInterface];
defvar window = reduction # [Core_WindowOpInterface];

defvar mayFault = "::llvm::StringRef getFault();";
defvar combines = [{
  ::llvm::SmallVector<int64_t> getReducedShape();
  ScalarFn getCombiner() { return getFn(); }
}];
defvar sums = [{
  ::llvm::SmallVector<int64_t> getReducedShape();
  ScalarFn getCombiner() { return ScalarFn::Add; }
}];

def Core_PackOp : Core_TensorOp<"pack", (ins Variadic<Index>:$elements),
    "`[` $elements `]`", "",
    "Reads::Once", segments # view> {
  let summary = "An integer tensor made of extents";
  let description = [{
    The inverse of `core.extract`.

    ```mlir
    %shape = core.pack[%n, %sum] : tensor<2xi32>
    ```
  }];
}

def Core_IotaOp : Core_TensorOp<"iota", (ins), "", "",
    "Reads::Once", view> {
  let summary = "The vector 0, 1, 2, ...";
  let description = [{
    As for every tensor op, `extents` gives the result's dynamic extents.

    ```mlir
    %range = core.iota extents(%n) : tensor<?xi32>
    ```
  }];
}

def Core_MapOp : Core_TensorOp<"map",
    (ins Core_ScalarFn:$fn, Variadic<AnyRankedTensor>:$inputs),
    "$fn $inputs", "type($inputs) `->`",
    "Reads::InPlace", segments, mayFault> {
  let summary = "A function of each element of tensors of one shape";
  let description = [{
    Integer `div` and `rem` truncate, and fail on a zero divisor. `min` and
    `max` pass a NaN on. `round` takes ties to even. `cast` saturates from
    floats to integers, wraps between integers, and drops an imaginary part.
    `imag` and `complex` take and give complex numbers: the first moves the
    imaginary part to the real one, and the second pairs two real parts. A
    shift's count is below the type's width.

    ```mlir
    %squares = core.map mul %v, %v : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
    ```
  }];
}

def Core_BroadcastOp : Core_TensorOp<"broadcast", (ins AnyRankedTensor:$input),
    "$input", oneInput,
    "Reads::Repeatedly", view # moves> {
  let summary = "Adds leading axes, and repeats along those of extent 1";
  let description = [{
    It is the only op that broadcasts.

    ```mlir
    %filled = core.broadcast %s : tensor<f32> -> tensor<4xf32>
    ```
  }];
}

def Core_ReshapeOp : Core_TensorOp<"reshape", (ins AnyRankedTensor:$input),
    "$input", oneInput,
    "Reads::Once", view> {
  let summary = "The same elements under another shape";
  let description = [{
    Elements are in row-major order.

    ```mlir
    %matrix = core.reshape %v : tensor<4xf32> -> tensor<2x2xf32>
    ```
  }];
}

def Core_TransposeOp : Core_TensorOp<"transpose",
    (ins AnyRankedTensor:$input, DenseI64ArrayAttr:$permutation),
    "$input $permutation", oneInput,
    "Reads::Once", view # moves> {
  let summary = "Axis i of the result is axis `permutation[i]` of the input";
  let description = [{
    Every axis must appear once.

    ```mlir
    %flipped = core.transpose %matrix [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
    ```
  }];
}

def Core_SliceOp : Core_TensorOp<"slice",
    (ins AnyRankedTensor:$input, Variadic<Index>:$starts,
         Variadic<Index>:$steps),
    "$input `from` `[` $starts `]` `by` `[` $steps `]`", oneInput,
    "Reads::AtMostOnce", segments # view # moves> {
  let summary = "Every `step`-th element from `start`; a step may be negative";
  let description = [{
    The result's type says how many elements are taken.

    ```mlir
    %tail = core.slice %v from[%one] by[%one] : tensor<4xf32> -> tensor<3xf32>
    ```
  }];
}

def Core_UpdateSliceOp : Core_TensorOp<"update_slice",
    (ins AnyRankedTensor:$input, AnyRankedTensor:$update,
         Variadic<Index>:$starts, Variadic<Index>:$steps),
    "$input `,` $update `from` `[` $starts `]` `by` `[` $steps `]`",
    "type($input) `,` type($update) `->`",
    "Reads::AtMostOnce", segments # updates> {
  let summary = "The input with a slice replaced";
  let description = [{
    The slice is the one that `core.slice` would take.

    ```mlir
    %updated = core.update_slice %v, %tail from[%one] by[%one] : tensor<4xf32>, tensor<3xf32> -> tensor<4xf32>
    ```
  }];
}

def Core_PadOp : Core_TensorOp<"pad",
    (ins AnyRankedTensor:$input, AnyRankedTensor:$value, Variadic<Index>:$lows),
    "$input `,` $value `lows` `[` $lows `]`",
    "type($input) `,` type($value) `->`",
    "Reads::Once", segments # moves> {
  let summary = "The input at the offset `lows`, surrounded by a scalar";
  let description = [{
    The result's type says how much padding follows.

    ```mlir
    %padded = core.pad %v, %s lows[%one] : tensor<4xf32>, tensor<f32> -> tensor<6xf32>
    ```
  }];
}

def Core_ConcatOp : Core_TensorOp<"concat",
    (ins Variadic<AnyRankedTensor>:$inputs, I64Attr:$axis),
    "$inputs `axis` $axis", "type($inputs) `->`",
    "Reads::Once", segments # moves> {
  let summary = "Tensors joined along an axis";
  let description = [{
    The other extents must agree.

    ```mlir
    %both = core.concat %v, %v axis 0 : tensor<4xf32>, tensor<4xf32> -> tensor<8xf32>
    ```
  }];
}

def Core_UnpanelOp : Core_TensorOp<"unpanel",
    (ins AnyRankedTensor:$input, I64Attr:$axis), "$input `axis` $axis",
    oneInput,
    "Reads::Once", view, [{
  bool isInterleaved();
  /// The columns of a panel, and the neighbouring rows that lie together.
  int64_t getWidth();
  int64_t getInterleave();
}]> {
  let summary = "A matrix or a filter that is stored in panels of columns";
  let description = [{
    Column c of the result is column c % W of panel c / W, where W is the
    input's last extent and `axis` counts the panels. A GEMM kernel reads
    the panels directly.

    With one more axis, [..., K / G, W, G], each column has G neighbouring rows
    together, as dot-product instructions take them.

    ```mlir
    %weights = core.unpanel %panels axis 0 : tensor<2x3x4xf32> -> tensor<3x8xf32>
    ```
  }];
}

def Core_GatherOp : Core_TensorOp<"gather",
    (ins AnyRankedTensor:$input, AnyRankedTensor:$indices, I64Attr:$axis,
         I64Attr:$batch_rank),
    "$input `at` $indices", "type($input) `,` type($indices) `->`",
    "Reads::Repeatedly", moves, mayFault> {
  let summary = "The slices along an axis that `indices` name";
  let description = [{
    The first `batch_rank` axes of both operands correspond. An index out of
    range fails the request.

    ```mlir
    %taken = core.gather %v at %indices {axis = 0 : i64, batch_rank = 0 : i64} : tensor<4xf32>, tensor<2xi32> -> tensor<2xf32>
    ```
  }];
}

def Core_ScatterOp : Core_TensorOp<"scatter",
    (ins AnyRankedTensor:$input, AnyRankedTensor:$indices,
         AnyRankedTensor:$updates, OptionalAttr<Core_ScalarFn>:$fn),
    "($fn^)? $input `at` $indices `,` $updates",
    "type($input) `,` type($indices) `,` type($updates) `->`",
    "operand == 1 ? Reads::Repeatedly : Reads::Once", updates, mayFault> {
  let summary = "Combines rows with updates in order, or replaces them";
  let description = [{
    Without a function, the last update of a row wins. With `in_bounds` the
    indices have been checked, and any that is out of range is passed over.

    ```mlir
    %scattered = core.scatter add %v at %indices, %taken : tensor<4xf32>, tensor<2xi32>, tensor<2xf32> -> tensor<4xf32>
    ```
  }];
}

def Core_SortOp : Core_TensorOp<"sort",
    (ins AnyRankedTensor:$input, BoolAttr:$descending), "$input", oneInput,
    "Reads::Repeatedly", [Core_EndsKernel]> {
  let summary = "The first positions along the last axis, in sorted order";
  let description = [{
    The order is stable, and a NaN is the largest value.

    ```mlir
    %top = core.sort %v {descending = true} : tensor<4xf32> -> tensor<2xi32>
    ```
  }];
}

def Core_ReduceOp : Core_TensorOp<"reduce",
    (ins Core_ScalarFn:$fn, AnyRankedTensor:$input, AnyRankedTensor:$initial,
         DenseI64ArrayAttr:$axes),
    "$fn $input `,` $initial `axes` $axes", withInitial,
    "Reads::Once", reduction, combines> {
  let summary = "Combines along ascending axes, in any order, and drops them";
  let description = [{
    `initial` is the function's identity.

    ```mlir
    %total = core.reduce add %v, %s axes [0] : tensor<4xf32>, tensor<f32> -> tensor<f32>
    ```
  }];
}

def Core_ScanOp : Core_TensorOp<"scan",
    (ins Core_ScalarFn:$fn, AnyRankedTensor:$input, AnyRankedTensor:$initial,
         I64Attr:$axis, BoolAttr:$exclusive, BoolAttr:$reverse),
    "$fn $input `,` $initial", withInitial,
    "Reads::Once", [Core_EndsKernel]> {
  let summary = "The running combination along an axis";
  let description = [{
    An exclusive scan leaves each position's own element out.

    ```mlir
    %running = core.scan add %v, %s {axis = 0 : i64, exclusive = false, reverse = false} : tensor<4xf32>, tensor<f32> -> tensor<4xf32>
    ```
  }];
}

def Core_DotOp : Core_TensorOp<"dot",
    (ins AnyRankedTensor:$lhs, AnyRankedTensor:$rhs), "$lhs `,` $rhs",
    "type($lhs) `,` type($rhs) `->`",
    "Reads::Repeatedly", reduction # [Core_Contraction], sums> {
  let summary = "Matrix products: [B..., M, K] by [B..., K, N]";
  let description = [{
    The batch axes B must agree. The result's element type is the accumulator's,
    and may be wider than an operand's, as in i8 by i8 to i32. Float32 also
    holds weights of i8.

    ```mlir
    %product = core.dot %matrix, %flipped : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
    ```
  }];
}

def Core_ConvOp : Core_TensorOp<"conv",
    (ins AnyRankedTensor:$input, AnyRankedTensor:$filter, Variadic<Index>:$lows,
         DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
         I64Attr:$groups),
    "$input `,` $filter `lows` `[` $lows `]`",
    "type($input) `,` type($filter) `->`",
    "Reads::Repeatedly", segments # window # [Core_Contraction],
    sums # "int64_t getDilation(size_t axis) { return getDilations()[axis]; }"> {
  let summary = "Convolution of [N, S..., C] with [W..., C / groups, F]";
  let description = [{
    Zeros pad each spatial axis, `lows` of them in front. As in `core.dot`, the
    result's element type may be wider than an operand's.

    ```mlir
    %features = core.conv %image, %filter lows[%one, %one] {dilations = array<i64: 1, 1>, groups = 1 : i64, strides = array<i64: 1, 1>} : tensor<1x4x4x2xf32>, tensor<3x3x2x2xf32> -> tensor<1x4x4x2xf32>
    ```
  }];
}

def Core_PoolOp : Core_TensorOp<"pool",
    (ins Core_ScalarFn:$fn, AnyRankedTensor:$input, AnyRankedTensor:$initial,
         Variadic<Index>:$lows, DenseI64ArrayAttr:$window,
         DenseI64ArrayAttr:$strides),
    "$fn $input `,` $initial `lows` `[` $lows `]`", withInitial,
    "Reads::Repeatedly", segments # window, combines> {
  let summary = "Combines windows of [N, S..., C], leaving the padding out";
  let description = [{
    `lows` positions of padding come before each spatial axis.

    ```mlir
    %pooled = core.pool max %image, %s lows[%one, %one] {strides = array<i64: 1, 1>, window = array<i64: 3, 3>} : tensor<1x4x4x2xf32>, tensor<f32> -> tensor<1x4x4x2xf32>
    ```
  }];
}

//===----------------------------------------------------------------------===//
// Composites
//===----------------------------------------------------------------------===//

def Core_CompositeKind : I32EnumAttr<"CompositeKind", "CompositeKind", [
    I32EnumAttrCase<"Softmax", 0, "softmax">,
    I32EnumAttrCase<"LayerNorm", 1, "layer_norm">,
    I32EnumAttrCase<"Attention", 2, "attention">,
    I32EnumAttrCase<"RecurrentCell", 3, "recurrent_cell">]> {
  let cppNamespace = "::dv::core";
}

def Core_CompositeOp : Op<Core_Dialect, "composite",
    [NoMemoryEffect, IsolatedFromAbove, SingleBlock]> {
  let summary = "A well-known group of ops, with its decomposition";
  let description = [{
    The region is its meaning, so any target may inline it. The kind promises a
    structure on which a kernel may rely, and the verifier checks that:

    - `softmax` is exactly `exp(x - max) / sum` over rows.
    - `layer_norm` is two sums over rows, of which the second needs the first,
      with elementwise ops and a square root.
    - `attention` is a `core.dot`, views and elementwise ops such as a scale and a
      mask, a `softmax`, and a second `core.dot`.
    - `recurrent_cell` is elementwise ops, among them `tanh`, on three or more
      slices of one tensor of gates.

    ```mlir
    %normal = core.composite softmax(%v, %s, %s) : (tensor<4xf32>, tensor<f32>, tensor<f32>) -> tensor<4xf32> {
    ^bb0(%x: tensor<4xf32>, %lowest: tensor<f32>, %zero: tensor<f32>):
      %max = core.reduce max %x, %lowest axes [0] : tensor<4xf32>, tensor<f32> -> tensor<f32>
      %maxes = core.broadcast %max : tensor<f32> -> tensor<4xf32>
      %shifted = core.map sub %x, %maxes : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
      %exp = core.map exp %shifted : tensor<4xf32> -> tensor<4xf32>
      %norm = core.reduce add %exp, %zero axes [0] : tensor<4xf32>, tensor<f32> -> tensor<f32>
      %norms = core.broadcast %norm : tensor<f32> -> tensor<4xf32>
      %y = core.map div %exp, %norms : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
      core.yield %y : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins Core_CompositeKind:$kind,
                       Variadic<AnyTypeOf<[AnyRankedTensor, Index]>>:$inputs);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $kind `(` $inputs `)` attr-dict `:` functional-type($inputs, $results) $region
  }];
  let hasRegionVerifier = 1;
}

def Core_YieldOp : Op<Core_Dialect, "yield",
    [Pure, Terminator, HasParent<"CompositeOp">]> {
  let summary = "A composite's results";
  let description = [{
    It ends the decomposition.

    ```mlir
    core.yield %y : tensor<4xf32>
    ```
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}
