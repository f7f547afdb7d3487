// The graph dialect.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::dv::graph";
  let summary = "TensorFlow nodes, known or not";
  let useDefaultAttributePrinterParser = 1;
}

def Graph_ShapeAttr : AttrDef<Graph_Dialect, "Shape"> {
  let mnemonic = "shape";
  let summary = "A shape attribute: `<[-1, 3]>`, or `<*>` for an unknown rank";
  let parameters = (ins "bool":$ranked, ArrayRefParameter<"int64_t">:$extents);
  let hasCustomAssemblyFormat = 1;
}

def Graph_NodeOp : Op<Graph_Dialect, "op"> {
  let summary = "One TensorFlow node";
  let description = [{
    Attributes that only repeat the types and counts of the operands and
    results, such as `T` and `N`, are left out. The node's name is in the
    location. Order is block order: an op that is stateful, or that dv does not
    know, is taken to read and write everything.

    One of TensorFlow's own ops must have the operands, results and attribute
    names of its schema. Any other has `outputs`, which names each result as a
    function body refers to it.

    ```mlir
    %product = graph.op "MatMul"(%rows, %rows) {transpose_a = true} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<*xf32>
    ```
  }];
  let arguments = (ins StrAttr:$kind, Variadic<AnyTensor>:$inputs,
    DefaultValuedAttr<DictionaryAttr, "{}">:$options,
    OptionalAttr<StrArrayAttr>:$outputs);
  let results = (outs Variadic<AnyTensor>:$results);
  let assemblyFormat = [{
    $kind `(` $inputs `)` ($options^)? (`outputs` $outputs^)?
    attr-dict-with-keyword `:` functional-type($inputs, $results)
  }];
  let hasVerifier = 1;
}

def Graph_TruthOp : Op<Graph_Dialect, "truth", [Pure]> {
  let summary = "A tensor as a condition";
  let description = [{
    A scalar is true if it is not zero or the empty string, and any other
    tensor if it has elements, as in TensorFlow's If and While.

    ```mlir
    %condition = graph.truth %row : tensor<i32>
    ```
  }];
  let arguments = (ins AnyTensor:$value);
  let results = (outs I1:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}
