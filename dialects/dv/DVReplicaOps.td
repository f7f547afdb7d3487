// Replica contexts, and the values that pass between them.

include "dv/DVBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Where such an op may stand can depend on who calls its function, so that is
// checked with the symbols.
class DV_PlacedOp<string mnemonic, list<Trait> traits, code definitions = "">
    : DV_Op<mnemonic, traits # [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let extraClassDefinition = definitions # [{
    ::llvm::LogicalResult
    $cppClass::verifySymbolUses(::mlir::SymbolTableCollection &symbols) {
      return verifyPlace(*this, symbols);
    }
  }];
}

class DV_ContextOp<string mnemonic, dag inputs = (ins Variadic<DV_Value>:$inputs)>
    : DV_PlacedOp<mnemonic,
          [RecursiveMemoryEffects, SingleBlockImplicitTerminator<"YieldOp">], [{
        ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser,
                                             ::mlir::OperationState &state) {
          return parseContext(parser, state);
        }
        void $cppClass::print(::mlir::OpAsmPrinter &printer) {
          printContext(printer, *this);
        }
        ::llvm::LogicalResult $cppClass::verifyRegions() {
          return verifyContext(*this);
        }
      }]> {
  let arguments = inputs;
  let results = (outs Variadic<DV_Value>:$results);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def DV_ScopeOp : DV_ContextOp<"scope",
    (ins OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$replicas)> {
  let summary = "The cross-replica context of a strategy";
  let description = [{
    Its body runs once, and its results are what it yields. The number of replicas
    is left open, unless `replicas` fixes it, as it does for a step that TensorFlow
    saved.

    ```mlir
    %result = dv.scope replicas 2 -> tensor<f32> {
      %sum = dv.read @seen : tensor<f32>
      dv.yield %sum : tensor<f32>
    }
    ```
  }];
  let builders = [OpBuilder<(ins "::mlir::TypeRange":$results), [{
    build($_builder, $_state, results, ::mlir::IntegerAttr());
  }]>];
}

def DV_RunOp : DV_ContextOp<"run"> {
  let summary = "Runs its body on every replica, in lockstep";
  let description = [{
    TensorFlow's `strategy.run`. Each replica gets its part of the operands, and
    what the replicas yield becomes per-replica results. The body may use plain
    values from outside directly.

    ```mlir
    %outputs = dv.run(%own = %shards : !dv.per_replica<tensor<?xf32>>) -> !dv.per_replica<tensor<?xf32>> {
      dv.yield %own : tensor<?xf32>
    }
    ```
  }];
}

def DV_UpdateOp : DV_ContextOp<"update"> {
  let summary = "Runs its body on every component, with no aggregation";
  let description = [{
    TensorFlow's `extended.update`. It is like `dv.run`, but each access touches
    only the current component, and the copies of the body cannot meet.

    ```mlir
    dv.update(%change = %pair : !dv.per_replica<tensor<f32>>) {
      dv.assign_add @seen, %change : tensor<f32>
    }
    ```
  }];
}

def DV_MergeCallOp : DV_ContextOp<"merge_call"> {
  let summary = "Pauses the replicas and runs its body once across them";
  let description = [{
    The body gets the replicas' operands as per-replica values. A per-replica result
    is dealt out to the replicas, and a plain one goes to them all.

    ```mlir
    %first = dv.merge_call(%means = %mean : tensor<f32>) -> tensor<f32> {
      %part = dv.component %means[0] : !dv.per_replica<tensor<f32>> -> tensor<f32>
      dv.yield %part : tensor<f32>
    }
    ```
  }];
}

def DV_YieldOp : DV_Op<"yield", [AlwaysSpeculatable, Terminator,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    ParentOneOf<["ScopeOp", "RunOp", "UpdateOp", "MergeCallOp"]>]> {
  let summary = "Ends a context and gives its results";
  let description = [{
    It may be left out if it has no operands.

    ```mlir
    dv.yield %sum : tensor<f32>
    ```
  }];
  let arguments = (ins Variadic<DV_Value>:$values);
  let builders = [OpBuilder<(ins), [{ build($_builder, $_state, ::mlir::ValueRange()); }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

// A read effect keeps these in their context, yet lets them die when unused.
class DV_ContextualOp<string mnemonic>
    : DV_PlacedOp<mnemonic, [MemoryEffects<[MemRead]>]> {
  let hasVerifier = 1;
}

def DV_DistributeOp : DV_ContextualOp<"distribute"> {
  let summary = "Gives one operand to each replica";
  let description = [{
    Operand k goes to replica k, so there must be as many as there are replicas.

    ```mlir
    %pair = dv.distribute %total, %second : tensor<f32>, tensor<f32> -> !dv.per_replica<tensor<f32>>
    ```
  }];
  let arguments = (ins Variadic<AnyTensor>:$values);
  let results = (outs DV_PerReplicaType:$result);
  let assemblyFormat = "$values attr-dict `:` type($values) `->` qualified(type($result))";
}

def DV_SplitOp : DV_ContextualOp<"split"> {
  let summary = "Deals a batch out in runs of ceil(rows / N) rows";
  let description = [{
    The rows stay in order, and the last replicas may get fewer or none. Seven rows
    over three replicas are 3, 3 and 1.

    ```mlir
    %shards = dv.split %x : tensor<?xf32> -> !dv.per_replica<tensor<?xf32>>
    ```
  }];
  let arguments = (ins AnyTensor:$value);
  let results = (outs DV_PerReplicaType:$result);
  let assemblyFormat = "$value attr-dict `:` type($value) `->` qualified(type($result))";
}

def DV_ComponentOp : DV_ContextualOp<"component"> {
  let summary = "One replica's part of a per-replica value";
  let description = [{
    One item of TensorFlow's `experimental_local_results`.

    ```mlir
    %part = dv.component %means[0] : !dv.per_replica<tensor<f32>> -> tensor<f32>
    ```
  }];
  let arguments = (ins DV_PerReplicaType:$value,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$replica);
  let results = (outs AnyTensor:$result);
  let assemblyFormat = [{
    $value `[` $replica `]` attr-dict `:` qualified(type($value)) `->` type($result)
  }];
}

class DV_ReduceLikeOp<string mnemonic, Type input> : DV_ContextualOp<mnemonic> {
  let arguments = (ins DV_Reduction:$reduction, input:$value,
                       OptionalAttr<I64Attr>:$axis);
  let results = (outs AnyTensor:$result);
  let assemblyFormat = [{
    $reduction $value (`axis` $axis^)? attr-dict
    `:` type($value) `->` type($result)
  }];
}

class DV_GatherLikeOp<string mnemonic, Type input> : DV_ContextualOp<mnemonic> {
  let arguments = (ins input:$value, I64Attr:$axis);
  let results = (outs AnyTensor:$result);
  let assemblyFormat = [{
    $value `axis` $axis attr-dict `:` type($value) `->` type($result)
  }];
}

def DV_ReduceOp : DV_ReduceLikeOp<"reduce", DV_Value> {
  let summary = "The sum or the mean over the replicas, and over an axis";
  let description = [{
    Without an axis the parts must have one shape. With one, a mean divides by the
    total extent, so uneven parts weigh correctly. The mean of integers is `f64`.

    ```mlir
    %loss = dv.reduce sum %outputs axis 0 : !dv.per_replica<tensor<?xf32>> -> tensor<f32>
    ```
  }];
}

def DV_AllReduceOp : DV_ReduceLikeOp<"all_reduce", AnyTensor> {
  let summary = "`dv.reduce` from inside the replicas, which all get the result";
  let description = [{
    The replicas meet here, so it cannot stand under a branch or a loop of theirs.

    ```mlir
    %mean = dv.all_reduce mean %own axis 0 : tensor<?xf32> -> tensor<f32>
    ```
  }];
}

def DV_GatherOp : DV_GatherLikeOp<"gather", DV_Value> {
  let summary = "The replicas' values joined along an axis, in order";
  let description = [{
    The parts may differ in their extent along that axis.

    ```mlir
    %batch = dv.gather %outputs axis 0 : !dv.per_replica<tensor<?xf32>> -> tensor<?xf32>
    ```
  }];
}

def DV_AllGatherOp : DV_GatherLikeOp<"all_gather", AnyTensor> {
  let summary = "`dv.gather` from inside the replicas, which all get the result";
  let description = [{
    The replicas meet here, as they do at `dv.all_reduce`.

    ```mlir
    %all = dv.all_gather %own axis 0 : tensor<?xf32> -> tensor<?xf32>
    ```
  }];
}

class DV_NumberOp<string mnemonic> : DV_ContextualOp<mnemonic> {
  let results = (outs 0DTensorOf<[I32]>:$result);
  let hasVerifier = 0;
  let assemblyFormat = "attr-dict `:` type($result)";
}

def DV_ReplicaIdOp : DV_NumberOp<"replica_id"> {
  let summary = "The number of the current replica, from 0";
  let description = [{
    In an update it is the number of the current component.

    ```mlir
    %id = dv.replica_id : tensor<i32>
    ```
  }];
}

def DV_NumReplicasOp : DV_NumberOp<"num_replicas"> {
  let summary = "N, the number of replicas";
  let description = [{
    Expansion turns it into a constant.

    ```mlir
    %count = dv.num_replicas : tensor<i32>
    ```
  }];
}
