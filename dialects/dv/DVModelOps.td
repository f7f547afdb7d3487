// What a model has besides variables: entries, tables and constants.

include "dv/DVBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def DV_EntryOp : DV_Op<"entry", [HasParent<"::mlir::ModuleOp">,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Offers a function to clients, and names its tensors";
  let description = [{
    A SavedModel's signature. The key is what a request asks for, and the two lists
    name the function's arguments and results.

    ```mlir
    dv.entry "train" = @step ["x"] -> ["total"] method "custom"
    ```
  }];
  let arguments = (ins StrAttr:$key, FlatSymbolRefAttr:$function,
    StrArrayAttr:$inputs, StrArrayAttr:$outputs,
    DefaultValuedStrAttr<StrAttr, "tensorflow/serving/predict">:$method);
  let assemblyFormat = [{
    $key `=` $function $inputs `->` $outputs (`method` $method^)? attr-dict
  }];
}

def DV_InitializerOp : DV_Op<"initializer", [HasParent<"::mlir::ModuleOp">,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a function once, when the model is loaded";
  let description = [{
    Initializers run in the order in which they stand, before any entry. They fill
    tables, and set variables that have no initial value.

    ```mlir
    dv.initializer @fill
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$function);
  let assemblyFormat = "$function attr-dict";
}

def DV_TableOp : DV_Op<"table", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A lookup table, as the TensorFlow op `kind` would make it";
  let description = [{
    The options are that op's attributes. Other ops reach the table through
    `dv.handle`.

    ```mlir
    dv.table @words "HashTableV2" {key_dtype = !dv.string, value_dtype = i64}
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, StrAttr:$kind,
    DictionaryAttr:$options);
  let assemblyFormat = "$sym_name $kind $options attr-dict-with-keyword";
}

def DV_AssetOp : DV_Op<"asset", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A file that travels with the model; its handle is its path";
  let description = [{
    A written SavedModel gets a copy of the file, and a compiled model its bytes.

    ```mlir
    dv.asset @vocabulary "assets/words.txt"
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, StrAttr:$path);
  let assemblyFormat = "$sym_name $path attr-dict";
}

def DV_HandleOp : DV_VersionedOp<"handle", [Pure,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A table, a variable or an asset as a value, for other dialects";
  let description = [{
    dv cannot see what is done through a handle, so a variable that has one is never
    frozen. If the variable has several components, the handle must name one.

    ```mlir
    %table = dv.handle @words : tensor<!dv.resource>
    %mirror = dv.handle @w[1] : tensor<!dv.resource>
    ```
  }];
  let arguments = !con(
      (ins FlatSymbolRefAttr:$resource, DV_Added<I64Attr>:$component),
      DV_Evidence);
  let results = (outs Type<And<[AnyRankedTensor.predicate,
      TensorOf<[DV_ResourceType, DV_StringType]>.predicate]>, "handle">:$result);
  let builders = [OpBuilder<(ins "::mlir::Operation *":$symbol)>] #
      DV_BuildersByName<(ins "::mlir::Type":$result), (ins), "">.all;
  let assemblyFormat = [{
    $resource `` custom<Component>($component) attr-dict `:` type($result)
  }];
}

def DV_ConstantOp : DV_Op<"constant",
    [Pure, ConstantLike, AllTypesMatch<["value", "result"]>]> {
  let summary = "A tensor: dense elements, a dense resource or `#dv.weights`";
  let description = [{
    Unlike `arith.constant` it can hold strings, and weights that stay in their
    file.

    ```mlir
    %zero = dv.constant dense<0> : tensor<i32>
    %weights = dv.constant #dv.weights<"file" at 64> : tensor<4xf32>
    ```
  }];
  let arguments = (ins TypedAttrInterface:$value);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "attr-dict $value";
  let hasFolder = 1;
  let hasVerifier = 1;
}
