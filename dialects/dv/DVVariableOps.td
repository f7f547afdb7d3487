// Distributed variables, and the ops that read and write them.

include "dv/DVBase.td"
include "dv/DVInterfaces.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def DV_VariableOp : DV_Op<"variable", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "State with one component for each replica";
  let description = [{
    The initial value is what a checkpoint would hold. Expansion shares it out
    as a restore does.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<AnyTensor>:$type,
    OptionalAttr<TypedAttrInterface>:$initial,
    DefaultValuedAttr<DV_Synchronization,
                      "Synchronization::OnWrite">:$synchronization,
    DefaultValuedAttr<DV_Aggregation, "Aggregation::None">:$aggregation,
    UnitAttr:$trainable);
  let assemblyFormat = [{
    $sym_name (`trainable` $trainable^)?
    `` custom<Policy>($synchronization, $aggregation)
    `` custom<Contents>($type, $initial) attr-dict-with-keyword
  }];
  let extraClassDeclaration = [{
    bool isOnRead() { return getSynchronization() == Synchronization::OnRead; }
    ::mlir::FlatSymbolRefAttr getRef() {
      return ::mlir::FlatSymbolRefAttr::get(getSymNameAttr());
    }
  }];
  let hasVerifier = 1;
}

class DV_AccessOp<string mnemonic, list<OpVariableDecorator> effects,
                  dag operands>
    : DV_Op<mnemonic, [DV_AccessOpInterface,
                       DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = !con((ins Arg<FlatSymbolRefAttr, "", effects>:$variable),
                       operands, (ins OptionalAttr<I64Attr>:$component));
  let extraClassDefinition = [{
    ::llvm::LogicalResult
    $cppClass::verifySymbolUses(::mlir::SymbolTableCollection &symbols) {
      return verifyAccess(*this, symbols);
    }
  }];
}

def DV_ReadOp : DV_AccessOp<"read", [MemRead], (ins)> {
  let summary = "A variable's value in the current context";
  let results = (outs AnyTensor:$result);
  let builders = [OpBuilder<(ins "VariableOp":$variable), [{
    build($_builder, $_state, variable.getType(), variable.getRef(), nullptr);
  }]>];
  let assemblyFormat = [{
    $variable `` custom<Component>($component) attr-dict `:` type($result)
  }];
}

class DV_DenseWriteOp<string mnemonic, list<OpVariableDecorator> effects>
    : DV_AccessOp<mnemonic, effects, (ins DV_Value:$value)> {
  let builders = [OpBuilder<(ins "VariableOp":$variable,
                                 "::mlir::Value":$value), [{
    build($_builder, $_state, variable.getRef(), value, nullptr);
  }]>];
  let assemblyFormat = [{
    $variable `` custom<Component>($component) `,` $value attr-dict
    `:` type($value)
  }];
}

def DV_AssignOp : DV_DenseWriteOp<"assign", [MemWrite]> {
  let summary = "Replaces a variable's value";
}

def DV_AssignAddOp : DV_DenseWriteOp<"assign_add", [MemRead, MemWrite]> {
  let summary = "Adds a tensor of the same shape to a variable";
}

def DV_AssignSubOp : DV_DenseWriteOp<"assign_sub", [MemRead, MemWrite]> {
  let summary = "Subtracts a tensor of the same shape from a variable";
}

def DV_ScatterOp : DV_AccessOp<"scatter", [MemRead, MemWrite],
    (ins DV_ScatterKind:$kind, DV_Value:$value, DV_Value:$indices)> {
  let summary = "Applies each row of `value` to a row of a variable, in order";
  let assemblyFormat = [{
    $kind $variable `` custom<Component>($component) `,` $value `at` $indices
    attr-dict `:` type($value) `,` type($indices)
  }];
}

def DV_AssignSliceOp : DV_AccessOp<"assign_slice", [MemRead, MemWrite],
    (ins AnyTensor:$value, AnyTensor:$begin, AnyTensor:$end, AnyTensor:$strides,
         DefaultValuedAttr<DictionaryAttr, "{}">:$masks)> {
  let summary = "Replaces the part of a variable that StridedSlice would take";
  let assemblyFormat = [{
    $variable `` custom<Component>($component) `,` $value
    `from` $begin `to` $end `by` $strides (`masks` $masks^)?
    attr-dict-with-keyword `:` type(operands)
  }];
}

def DV_ShareOp : DV_Op<"share", [Pure, SameOperandsAndResultType]> {
  let summary = "Splits a stored value into components that combine to it";
  let description = [{
    Under `mean` each result is the value. Under `sum` the first is the value
    and the others are zero, the one split that is exact for every number.
  }];
  let arguments = (ins DV_Reduction:$reduction, AnyTensor:$value);
  let results = (outs Variadic<AnyTensor>:$components);
  let assemblyFormat = "$reduction $value attr-dict `:` type($value) `->` type($components)";
}

def DV_CombineOp : DV_Op<"combine", [Pure, SameOperandsAndResultType]> {
  let summary = "The sum or the mean of a variable's components";
  let arguments = (ins DV_Reduction:$reduction, Variadic<AnyTensor>:$components);
  let results = (outs AnyTensor:$result);
  let assemblyFormat = "$reduction $components attr-dict `:` type($result)";
}
