// What a model has besides variables: entries, tables and constants.

include "dv/DVBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def DV_EntryOp : DV_Op<"entry", [HasParent<"::mlir::ModuleOp">,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Offers a function to clients, and names its tensors";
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
  let arguments = (ins FlatSymbolRefAttr:$function);
  let assemblyFormat = "$function attr-dict";
}

def DV_TableOp : DV_Op<"table", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A lookup table, as the TensorFlow op `kind` would make it";
  let arguments = (ins SymbolNameAttr:$sym_name, StrAttr:$kind,
    DictionaryAttr:$options);
  let assemblyFormat = "$sym_name $kind $options attr-dict-with-keyword";
}

def DV_AssetOp : DV_Op<"asset", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A file that travels with the model; its handle is its path";
  let arguments = (ins SymbolNameAttr:$sym_name, StrAttr:$path);
  let assemblyFormat = "$sym_name $path attr-dict";
}

def DV_HandleOp : DV_Op<"handle", [Pure,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "A table, a variable or an asset as a value, for other dialects";
  let description = "A variable with a handle is never frozen.";
  let arguments = (ins FlatSymbolRefAttr:$resource);
  let results = (outs Type<And<[AnyRankedTensor.predicate,
      TensorOf<[DV_ResourceType, DV_StringType]>.predicate]>, "handle">:$result);
  let builders = [OpBuilder<(ins "::mlir::Operation *":$symbol)>];
  let assemblyFormat = "$resource attr-dict `:` type($result)";
}

def DV_ConstantOp : DV_Op<"constant",
    [Pure, ConstantLike, AllTypesMatch<["value", "result"]>]> {
  let summary = "A tensor: dense elements, a dense resource or `#dv.weights`";
  let arguments = (ins TypedAttrInterface:$value);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "attr-dict $value";
  let hasFolder = 1;
  let hasVerifier = 1;
}
