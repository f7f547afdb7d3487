// The plan dialect.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Plan_Dialect : Dialect {
  let name = "plan";
  let cppNamespace = "::dv::plan";
  let summary = "The host program that the runtime interprets";
  let description = [{
    A plan is a function of launches, calls and transfers, with `scf` for
    control flow and plain `dv.read` and `dv.assign` for state. A `core` op left
    outside a kernel is run by the evaluator.
  }];
  let useDefaultAttributePrinterParser = 1;
}

def Plan_DeviceAttr : AttrDef<Plan_Dialect, "Device"> {
  let mnemonic = "device";
  let summary = "The encoding of a tensor in a GPU's memory";
}

def Plan_KernelOp : Op<Plan_Dialect, "kernel",
    [Symbol, IsolatedFromAbove, SingleBlock, HasParent<"::mlir::ModuleOp">]> {
  let summary = "Fused `core` ops that become one generated function";
  let description = [{
    Its arguments are tensors and then indices. One marked `library` is a
    product of two arguments, either of which may be transposed.

    ```mlir
    plan.kernel @negate {
    ^bb0(%x: tensor<4xf32>):
      %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
      plan.yield %y : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, UnitAttr:$library);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$sym_name attr-dict-with-keyword $region";
  let extraClassDeclaration = [{
    ::mlir::Value getResult() {
      return getBody()->getTerminator()->getOperand(0);
    }
  }];
}

def Plan_YieldOp : Op<Plan_Dialect, "yield",
    [Pure, Terminator, HasParent<"KernelOp">]> {
  let summary = "A kernel's result";
  let description = [{
    It ends the kernel.

    ```mlir
    plan.yield %y : tensor<4xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Plan_LaunchOp : Op<Plan_Dialect, "launch", [NoMemoryEffect,
    AttrSizedOperandSegments, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a kernel";
  let description = [{
    `faults` has a message for each op in the kernel that can fail. They are
    here because nodes with different names may share one kernel.

    ```mlir
    %negated = plan.launch @negate(%there) : (tensor<4xf32, #plan.device>) -> tensor<4xf32, #plan.device>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel,
    Variadic<AnyRankedTensor>:$inputs, Variadic<Index>:$indices,
    Variadic<Index>:$extents, DefaultValuedAttr<StrArrayAttr, "{}">:$faults);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $kernel `(` $inputs `)` (`[` $indices^ `]`)? (`extents` `(` $extents^ `)`)?
    attr-dict `:` functional-type($inputs, $result)
  }];
}

def Plan_CallOp : Op<Plan_Dialect, "call",
    [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Runs a host op that is built into the runtime";
  let description = [{
    It has effects only if it is marked `stateful`.

    ```mlir
    %text = plan.call "AsString"(%v) : (tensor<4xf32>) -> tensor<4x!dv.string>
    ```
  }];
  let arguments = (ins StrAttr:$builtin, Variadic<AnyRankedTensor>:$inputs,
    DefaultValuedAttr<DictionaryAttr, "{}">:$options, UnitAttr:$stateful);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = [{
    (`stateful` $stateful^)? $builtin `(` $inputs `)` ($options^)?
    attr-dict-with-keyword `:` functional-type($inputs, $results)
  }];
  let hasVerifier = 1;
}

def Plan_TransferOp : Op<Plan_Dialect, "transfer", [Pure]> {
  let summary = "Copies numbers between the host and the device";
  let description = [{
    The types say which way.

    ```mlir
    %there = plan.transfer %v : tensor<4xf32> -> tensor<4xf32, #plan.device>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$input);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}
