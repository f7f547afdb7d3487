// Replica contexts, and the values that pass between them.

include "dv/DVBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class DV_ContextOp<string mnemonic, dag inputs = (ins Variadic<DV_Value>:$inputs)>
    : DV_Op<mnemonic, [RecursiveMemoryEffects,
                       SingleBlockImplicitTerminator<"YieldOp">]> {
  let arguments = inputs;
  let results = (outs Variadic<DV_Value>:$results);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let extraClassDefinition = [{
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
  }];
}

def DV_ScopeOp : DV_ContextOp<"scope", (ins)> {
  let summary = "The cross-replica context of a strategy";
}

def DV_RunOp : DV_ContextOp<"run"> {
  let summary = "Runs its body on every replica, in lockstep";
}

def DV_UpdateOp : DV_ContextOp<"update"> {
  let summary = "Runs its body on every component, with no aggregation";
}

def DV_MergeCallOp : DV_ContextOp<"merge_call"> {
  let summary = "Pauses the replicas and runs its body once across them";
}

def DV_YieldOp : DV_Op<"yield", [Pure, Terminator,
    ParentOneOf<["ScopeOp", "RunOp", "UpdateOp", "MergeCallOp"]>]> {
  let summary = "Ends a context and gives its results";
  let arguments = (ins Variadic<DV_Value>:$values);
  let builders = [OpBuilder<(ins), [{ build($_builder, $_state, ::mlir::ValueRange()); }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

// A read effect keeps these in their context, yet lets them die when unused.
class DV_ContextualOp<string mnemonic>
    : DV_Op<mnemonic, [MemoryEffects<[MemRead]>]> {
  let hasVerifier = 1;
}

def DV_DistributeOp : DV_ContextualOp<"distribute"> {
  let summary = "Gives one operand to each replica";
  let arguments = (ins Variadic<AnyTensor>:$values);
  let results = (outs DV_PerReplicaType:$result);
  let assemblyFormat = "$values attr-dict `:` type($values) `->` qualified(type($result))";
}

def DV_SplitOp : DV_ContextualOp<"split"> {
  let summary = "Deals a batch out in runs of ceil(rows / N) rows";
  let arguments = (ins AnyTensor:$value);
  let results = (outs DV_PerReplicaType:$result);
  let assemblyFormat = "$value attr-dict `:` type($value) `->` qualified(type($result))";
}

def DV_ComponentOp : DV_ContextualOp<"component"> {
  let summary = "One replica's part of a per-replica value";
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
}

def DV_AllReduceOp : DV_ReduceLikeOp<"all_reduce", AnyTensor> {
  let summary = "`dv.reduce` from inside the replicas, which all get the result";
}

def DV_GatherOp : DV_GatherLikeOp<"gather", DV_Value> {
  let summary = "The replicas' values joined along an axis, in order";
}

def DV_AllGatherOp : DV_GatherLikeOp<"all_gather", AnyTensor> {
  let summary = "`dv.gather` from inside the replicas, which all get the result";
}

class DV_NumberOp<string mnemonic> : DV_ContextualOp<mnemonic> {
  let results = (outs 0DTensorOf<[I32]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def DV_ReplicaIdOp : DV_NumberOp<"replica_id"> {
  let summary = "The number of the current replica, from 0";
}

def DV_NumReplicasOp : DV_NumberOp<"num_replicas"> {
  let summary = "N, the number of replicas";
}
