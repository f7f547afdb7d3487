// Distributed variables, and the ops that read and write them.

include "dv/DVBase.td"
include "dv/DVInterfaces.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def DV_VariableOp
    : DV_VersionedOp<"variable", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "State with one component for each replica";
  let description = [{
    The synchronization and the aggregation are TensorFlow's, and decide what each
    access means in each context. The initial value is what a checkpoint would
    hold, and the components start as a restore would leave them.

    Two keywords say that there is only one copy. A `shared` variable takes every
    replica's write, as one made outside the strategy does. The components of an
    `identical` one are known to stay equal, so a write is done once.

    ```mlir
    dv.variable @w trainable on_write mean = dense<1.000000e+00> : tensor<2xf32>
    dv.variable @seen on_read sum : tensor<f32>
    dv.variable @calls shared = dense<0> : tensor<i32>
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<AnyTensor>:$type,
    OptionalAttr<TypedAttrInterface>:$initial,
    DefaultValuedAttr<DV_Synchronization,
                      "Synchronization::OnWrite">:$synchronization,
    DefaultValuedAttr<DV_Aggregation, "Aggregation::None">:$aggregation,
    UnitAttr:$trainable,
    DefaultValuedOptionalAttr<DV_Storage, "Storage::Components">:$storage);
  let assemblyFormat = [{
    $sym_name (`trainable` $trainable^)?
    `` custom<Policy>($synchronization, $aggregation)
    `` custom<Storage>($storage)
    `` custom<Contents>($type, $initial) attr-dict-with-keyword
  }];
  let extraClassDeclaration = [{
    bool isOnRead() { return getSynchronization() == Synchronization::OnRead; }
    bool hasComponents() { return getStorage() == Storage::Components; }
    /// How a read across replicas combines the components, if it does.
    std::optional<Reduction> getReadReduction();
    ::mlir::FlatSymbolRefAttr getRef() {
      return ::mlir::FlatSymbolRefAttr::get(getSymNameAttr());
    }
  }];
  let hasVerifier = 1;
}

class DV_AccessOp<string mnemonic, list<OpVariableDecorator> effects,
                  dag operands>
    : DV_VersionedOp<mnemonic, [DV_AccessOpInterface,
          DeclareOpInterfaceMethods<SymbolUserOpInterface>], [{
        ::llvm::LogicalResult
        $cppClass::verifySymbolUses(::mlir::SymbolTableCollection &symbols) {
          return verifyAccess(*this, symbols);
        }
      }]> {
  let arguments = !con((ins Arg<FlatSymbolRefAttr, "", effects>:$variable),
                       operands, (ins OptionalAttr<I64Attr>:$component),
                       DV_Evidence);
}

def DV_ReadOp : DV_AccessOp<"read", [MemRead], (ins)> {
  let summary = "A variable's value in the current context";
  let description = [{
    In a replica or an update this is the current component. Across replicas it is
    the first mirror of an `on_write` variable, and the aggregate of an `on_read`
    one. `[k]` names a component.

    ```mlir
    %total = dv.read @seen : tensor<f32>
    %second = dv.read @seen[1] : tensor<f32>
    ```
  }];
  let results = (outs AnyTensor:$result);
  let builders = [OpBuilder<(ins "VariableOp":$variable), [{
    build($_builder, $_state, variable.getType(), variable.getRef(), nullptr);
  }]>] # DV_BuildersByName<(ins "::mlir::Type":$result),
      (ins "::mlir::IntegerAttr":$component), ", component">.all;
  let assemblyFormat = [{
    $variable `` custom<Component>($component) attr-dict `:` type($result)
  }];
}

class DV_DenseWriteOp<string mnemonic, list<OpVariableDecorator> effects>
    : DV_AccessOp<mnemonic, effects, (ins DV_Value:$value)> {
  let builders = [OpBuilder<(ins "VariableOp":$variable,
                                 "::mlir::Value":$value), [{
    build($_builder, $_state, variable.getRef(), value, nullptr);
  }]>] # DV_BuildersByName<(ins),
      (ins "::mlir::Value":$value, "::mlir::IntegerAttr":$component),
      ", value, component">.all;
  let assemblyFormat = [{
    $variable `` custom<Component>($component) `,` $value attr-dict
    `:` type($value)
  }];
}

def DV_AssignOp : DV_DenseWriteOp<"assign", [MemWrite]> {
  let summary = "Replaces a variable's value";
  let description = [{
    Across replicas every component is set, and those of an `on_read sum` each get
    an N-th. In a replica, an `on_write` variable first aggregates the replicas'
    operands, unless the access is marked `[own]`.

    ```mlir
    dv.assign @seen, %total : tensor<f32>
    ```
  }];
}

def DV_AssignAddOp : DV_DenseWriteOp<"assign_add", [MemRead, MemWrite]> {
  let summary = "Adds a tensor of the same shape to a variable";
  let description = [{
    It reaches the components as `dv.assign` does, and does not broadcast. Across
    replicas it is refused for an `on_read sum`, which would grow N times as much.

    ```mlir
    dv.assign_add @seen[own], %mean : tensor<f32>
    ```
  }];
}

def DV_AssignSubOp : DV_DenseWriteOp<"assign_sub", [MemRead, MemWrite]> {
  let summary = "Subtracts a tensor of the same shape from a variable";
  let description = [{
    The counterpart of `dv.assign_add`. In a replica, the example takes the mean of
    the replicas' steps from every mirror of an `on_write mean` variable.

    ```mlir
    dv.assign_sub @w, %step : tensor<2xf32>
    ```
  }];
}

def DV_ScatterOp : DV_AccessOp<"scatter", [MemRead, MemWrite],
    (ins DV_ScatterKind:$kind, DV_Value:$value, DV_Value:$indices)> {
  let summary = "Applies each row of `value` to a row of a variable, in order";
  let description = [{
    The kind is `update`, `add`, `sub`, `mul`, `div`, `min` or `max`. An index out
    of range fails the request before anything is written. To aggregate scatters is
    to join the replicas' rows and indices.

    ```mlir
    dv.scatter add @w, %step at %indices : tensor<2xf32>, tensor<2xi32>
    ```
  }];
  let builders = DV_BuildersByName<(ins),
      (ins "ScatterKind":$kind, "::mlir::Value":$value, "::mlir::Value":$indices,
           "::mlir::IntegerAttr":$component),
      ", kind, value, indices, component">.all;
  let assemblyFormat = [{
    $kind $variable `` custom<Component>($component) `,` $value `at` $indices
    attr-dict `:` type($value) `,` type($indices)
  }];
}

def DV_AssignSliceOp : DV_AccessOp<"assign_slice", [MemRead, MemWrite],
    (ins AnyTensor:$value, AnyTensor:$begin, AnyTensor:$end, AnyTensor:$strides,
         DefaultValuedAttr<DictionaryAttr, "{}">:$masks)> {
  let summary = "Replaces the part of a variable that StridedSlice would take";
  let description = [{
    The bounds and the masks are those of TensorFlow's StridedSlice. It cannot be
    aggregated.

    ```mlir
    dv.assign_slice @w, %total from %i to %i by %i masks {shrink_axis_mask = 1 : i64} : tensor<f32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>
    ```
  }];
  let builders = DV_BuildersByName<(ins),
      (ins "::mlir::Value":$value, "::mlir::Value":$begin, "::mlir::Value":$end,
           "::mlir::Value":$strides, "::mlir::DictionaryAttr":$masks,
           "::mlir::IntegerAttr":$component),
      ", value, begin, end, strides, masks, component">.all;
  let assemblyFormat = [{
    $variable `` custom<Component>($component) `,` $value
    `from` $begin `to` $end `by` $strides (`masks` $masks^)?
    attr-dict-with-keyword `:` type(operands)
  }];
}
