// The arithmetic that is left when the replica contexts have gone. The replica
// passes know no client's ops, so they leave these for --dv-spell-arithmetic.

include "dv/DVBase.td"
include "dv/DVInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class DV_ArithmeticOp<string mnemonic, list<Trait> traits = [Pure]>
    : DV_Op<mnemonic, traits # [DV_ArithmeticOpInterface]> {
  let results = (outs AnyTensor:$result);
}

defvar DV_Axis = ConfinedAttr<I64Attr, [IntNonNegative]>;
defvar DV_Count = ConfinedAttr<I64Attr, [IntPositive]>;

def DV_ShareOp : DV_ArithmeticOp<"share", [Pure, SameOperandsAndResultType]> {
  let summary = "Splits a stored value into components that combine to it";
  let description = [{
    Under `mean` each result is the value. Under `sum` the first is the value
    and the others are zero, the one split that is exact for every number.

    ```mlir
    %parts:2 = dv.share sum %a : tensor<2xf32> -> tensor<2xf32>, tensor<2xf32>
    ```
  }];
  let arguments = (ins DV_Reduction:$reduction, AnyTensor:$value);
  let results = (outs Variadic<AnyTensor>:$components);
  let assemblyFormat = "$reduction $value attr-dict `:` type($value) `->` type($components)";
}

def DV_CombineOp : DV_ArithmeticOp<"combine", [Pure, SameOperandsAndResultType]> {
  let summary = "The elementwise sum or mean of its operands";
  let description = [{
    What `dv.reduce` becomes. The operands must have one shape when it runs.

    ```mlir
    %average = dv.combine mean %a, %b : tensor<2xf32>
    ```
  }];
  let arguments = (ins DV_Reduction:$reduction, Variadic<AnyTensor>:$components);
  let assemblyFormat = "$reduction $components attr-dict `:` type($result)";
}

def DV_DivideOp : DV_ArithmeticOp<"divide", [Pure, SameOperandsAndResultType]> {
  let summary = "Divides each element by a number of replicas";
  let description = [{
    Integers truncate toward zero.

    ```mlir
    %third = dv.divide %a by 3 : tensor<2xf32>
    ```
  }];
  let arguments = (ins AnyTensor:$value, DV_Count:$count);
  let assemblyFormat = "$value `by` $count attr-dict `:` type($result)";
}

def DV_ConvertOp : DV_ArithmeticOp<"convert", [Pure, SameOperandsAndResultShape]> {
  let summary = "Integers as `f64`";
  let description = [{
    It comes before a mean of integers.

    ```mlir
    %wide = dv.convert %row : tensor<i32> -> tensor<f64>
    ```
  }];
  let arguments = (ins TensorOf<[AnyInteger]>:$value);
  let results = (outs TensorOf<[F64]>:$result);
  let assemblyFormat = "$value attr-dict `:` type($value) `->` type($result)";
}

def DV_ConcatOp : DV_ArithmeticOp<"concat"> {
  let summary = "Joins tensors along an axis";
  let description = [{
    What `dv.gather` becomes.

    ```mlir
    %joined = dv.concat %a, %b axis 0 : tensor<2xf32>, tensor<2xf32> -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Variadic<AnyTensor>:$values, DV_Axis:$axis);
  let assemblyFormat = "$values `axis` $axis attr-dict `:` type($values) `->` type($result)";
  let hasVerifier = 1;
}

def DV_StackOp : DV_ArithmeticOp<"stack"> {
  let summary = "Joins tensors of one shape along a new first axis";
  let description = [{
    With one operand it adds an axis of extent 1.

    ```mlir
    %rows = dv.stack %a, %b : tensor<2xf32>, tensor<2xf32> -> tensor<2x2xf32>
    ```
  }];
  let arguments = (ins Variadic<AnyTensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values) `->` type($result)";
  let hasVerifier = 1;
}

def DV_PickOp : DV_ArithmeticOp<"pick"> {
  let summary = "One row of a tensor";
  let description = [{
    The row is a replica's number, and must exist.

    ```mlir
    %picked = dv.pick %rows[%row] : tensor<2x2xf32>, tensor<i32> -> tensor<2xf32>
    ```
  }];
  let arguments = (ins AnyTensor:$value, 0DTensorOf<[I32]>:$row);
  let assemblyFormat = [{
    $value `[` $row `]` attr-dict `:` type(operands) `->` type($result)
  }];
  let hasVerifier = 1;
}

def DV_ReduceAxisOp : DV_ArithmeticOp<"reduce_axis"> {
  let summary = "The sum or the mean along an axis";
  let description = [{
    The axis is dropped. A `dv.reduce` with an axis is this, after a `dv.concat`.

    ```mlir
    %scalar = dv.reduce_axis mean %joined axis 0 : tensor<4xf32> -> tensor<f32>
    ```
  }];
  let arguments = (ins DV_Reduction:$reduction, AnyTensor:$value, DV_Axis:$axis);
  let assemblyFormat = [{
    $reduction $value `axis` $axis attr-dict `:` type($value) `->` type($result)
  }];
  let hasVerifier = 1;
}

def DV_ShardOp : DV_ArithmeticOp<"shard"> {
  let summary = "The rows that `dv.split` gives to one replica";
  let description = [{
    With n = ceil(rows / count), replica k has the rows from k n up to (k + 1) n,
    as far as they exist.

    ```mlir
    %half = dv.shard %joined[1 of 2] : tensor<4xf32> -> tensor<2xf32>
    ```
  }];
  let arguments = (ins AnyTensor:$value, DV_Axis:$replica, DV_Count:$count);
  let assemblyFormat = [{
    $value `[` $replica `of` $count `]` attr-dict `:` type($value) `->` type($result)
  }];
  let hasVerifier = 1;
}

// For a program that each replica runs by itself. The read effect keeps these
// from being folded or moved, yet lets them die when unused.
class DV_PeerOp<string mnemonic, list<Trait> traits = []>
    : DV_ArithmeticOp<mnemonic, traits # [MemoryEffects<[MemRead]>]>;

def DV_PeerIdOp : DV_PeerOp<"peer_id"> {
  let summary = "The number of the replica that runs this program";
  let description = [{
    `--dv-keep-one-replica` leaves it for `dv.replica_id`.

    ```mlir
    %me = dv.peer_id : tensor<i32>
    ```
  }];
  let results = (outs 0DTensorOf<[I32]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def DV_PeerSumOp : DV_PeerOp<"peer_sum", [SameOperandsAndResultType]> {
  let summary = "The sum over the replicas that run this program";
  let description = [{
    Every one of `count` replicas must reach it, and gets the result.

    ```mlir
    %summed = dv.peer_sum %a of 4 : tensor<2xf32>
    ```
  }];
  let arguments = (ins AnyTensor:$value, DV_Count:$count);
  let assemblyFormat = "$value `of` $count attr-dict `:` type($result)";
}

def DV_PeerGatherOp : DV_PeerOp<"peer_gather"> {
  let summary = "Joins the values of the replicas that run this program";
  let description = [{
    Every one of `count` replicas must reach it, with a value of the same shape.

    ```mlir
    %gathered = dv.peer_gather %a axis 0 of 4 : tensor<2xf32> -> tensor<8xf32>
    ```
  }];
  let arguments = (ins AnyTensor:$value, DV_Axis:$axis, DV_Count:$count);
  let assemblyFormat = [{
    $value `axis` $axis `of` $count attr-dict `:` type($value) `->` type($result)
  }];
  let hasVerifier = 1;
}

def DV_PeerShardOp : DV_PeerOp<"peer_shard"> {
  let summary = "This replica's rows of a batch that every replica holds";
  let description = [{
    `count` must divide the number of rows.

    ```mlir
    %mine = dv.peer_shard %gathered of 4 : tensor<8xf32> -> tensor<2xf32>
    ```
  }];
  let arguments = (ins AnyTensor:$value, DV_Count:$count);
  let assemblyFormat = "$value `of` $count attr-dict `:` type($value) `->` type($result)";
  let hasVerifier = 1;
}
