// The plan dialect.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "plan/PlanInterfaces.td"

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
  let hasOperationAttrVerify = 1;
}

def Plan_DeviceAttr : AttrDef<Plan_Dialect, "Device"> {
  let mnemonic = "device";
  let summary = "The encoding of a tensor in a GPU's memory";
}

def Plan_TargetAttr : AttrDef<Plan_Dialect, "Target"> {
  let mnemonic = "target";
  let summary = "What a module was scheduled for";
  let description = [{
    The name is `cpu`, `cuda` or `reference`. A CPU has its features as LLVM
    names them.
  }];
  let parameters = (ins StringRefParameter<>:$name,
                        StringRefParameter<"", [{""}]>:$features);
  let assemblyFormat = "`<` $name (`,` $features^)? `>`";
}

def Plan_GuardAttr : AttrDef<Plan_Dialect, "Guard"> {
  let mnemonic = "guard";
  let summary = "A bound on a product of extents, which is tested at launch";
  let description = [{
    Each factor is one of the kernel's arguments: a tensor's extent along the
    axis, or an index itself, whose axis is 0.
  }];
  let parameters = (ins "::mlir::DenseI64ArrayAttr":$arguments,
                        "::mlir::DenseI64ArrayAttr":$axes, "int64_t":$at_most);
  let assemblyFormat = "`<` struct(params) `>`";
}

defvar loopKinds = ["Flat", "Nest", "Concat", "Transpose", "Reduce", "Columns",
                    "Rows", "Window", "Gemm", "Update", "Scatter", "Scan", "Sort",
                    "Mma", "Attention", "Band"];
def Plan_Loops : I32Enum<"Loops", "the kind of a kernel's loops",
    !foreach(i, !range(loopKinds),
             I32EnumCase<loopKinds[i], i, !tolower(loopKinds[i])>)> {
  let cppNamespace = "::dv::plan";
}

def Plan_ScheduleAttr : AttrDef<Plan_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "The loops that compute a kernel";
  let description = [{
    A schedule with `threads`, the size of a block, is for a GPU. `vector` is how
    many neighbouring elements a thread or a register takes at once, and `lanes`
    how many threads work on one reduction. With `tf32`, tensor cores do a float32
    product as one of TF32, and not as three.

    | Loops | For | Parameters |
    |---|---|---|
    | `flat` | Elementwise ops that need no coordinates | `vector` on a GPU |
    | `nest` | Any kernel, an element at a time | `vector` on a GPU |
    | `concat` | CPU: a loop nest for each part | |
    | `transpose` | Tiles that pass through the stack, or through shared memory | |
    | `reduce` | GPU: a group of lanes for each result | `lanes` |
    | `columns` | Reductions whose neighbouring results read neighbours | CPU: `tile`, the columns at once. GPU: `lanes` |
    | `rows` | A row's reductions in turn, and then the row, as in a softmax | `lanes` on a GPU |
    | `window` | CPU: a small window, unrolled. The input must not be empty | `lanes`, the pixels at once |
    | `gemm` | Tiled products and convolutions | CPU: `tile`, the rows and columns in registers, which divide a panel, and `vector`. GPU: `tile`, a block's side, a thread's side and the K tile |
    | `mma` | GPU: products and convolutions on tensor cores, with both operands along K | `tile`, a block's rows and columns and its stages of shared memory. `splits`, the parts of K, or 0 for the launch to choose. `tf32` |
    | `attention` | Two products and the softmax between them | CPU: `tile`, the rows in registers and each product's columns, and `vector`. GPU: `tile`, a block's queries and keys, and `tf32` |
    | `band` | CPU: a convolution and a small window after it, with only a band of lines between them | `tile` and `vector` as for `gemm`, and `lanes` as for `window` |
    | `update` | A slice of the destination | |
    | `scatter` | Its updates, in order | |
    | `scan`, `sort` | GPU: those ops | `lanes` for a scan |
  }];
  let parameters = (ins
    EnumParameter<Plan_Loops>:$loops,
    DefaultValuedParameter<"int64_t", "0">:$threads,
    DefaultValuedParameter<"int64_t", "1">:$lanes,
    DefaultValuedParameter<"int64_t", "1">:$vector,
    OptionalParameter<"::mlir::DenseI64ArrayAttr">:$tile,
    DefaultValuedParameter<"int64_t", "0">:$splits,
    DefaultValuedParameter<"bool", "false">:$tf32,
    OptionalParameter<"GuardAttr">:$when);
  let assemblyFormat = [{
    `<` $loops (`,` struct($threads, $lanes, $vector, $tile, $splits, $tf32, $when)^)? `>`
  }];
  let extraClassDeclaration = [{
    bool isForGpu() const { return getThreads() != 0; }
  }];
}

def Plan_KernelOp : Op<Plan_Dialect, "kernel",
    [Symbol, IsolatedFromAbove, SingleBlock, HasParent<"::mlir::ModuleOp">]> {
  let summary = "Fused `core` ops that become generated code";
  let description = [{
    Its arguments are tensors and then indices, and its results have one shape.

    Each of its `schedules` becomes a function. A launch takes the first whose
    guard holds, so the last has none. After that may come `mma` schedules, which
    replace the others on a chip that has tensor cores. A launch chooses among
    them by the number of blocks that each would make.

    A kernel with a `destination` ends in an update of that argument, which
    nothing else in it reads. It writes only what changes, into that argument's
    memory or, if that is still needed, into a copy.

    One marked `library` is a product of two arguments, either of which may be
    transposed, and perhaps a third as its bias.

    ```mlir
    plan.kernel @scheduled attributes {schedules = [#plan.schedule<flat>]} {
    ^bb0(%x: tensor<4xf32>):
      %y = core.map neg %x : tensor<4xf32> -> tensor<4xf32>
      plan.yield %y : tensor<4xf32>
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, UnitAttr:$library,
    OptionalAttr<I64Attr>:$destination,
    OptionalAttr<TypedArrayAttrBase<Plan_ScheduleAttr, "schedules">>:$schedules);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$sym_name attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
  let useCustomPropertiesEncoding = 1;
  let extraClassDeclaration = [{
    ::mlir::OperandRange getResults() { return getBody()->back().getOperands(); }
    /// The op that gives the first result. It needs all the others.
    ::mlir::Operation *getRoot() { return getResults()[0].getDefiningOp(); }
    /// Of the function for the schedule at `position`.
    std::string getVariantName(size_t position);
  }];
}

def Plan_YieldOp : Op<Plan_Dialect, "yield",
    [Pure, Terminator, HasParent<"KernelOp">]> {
  let summary = "A kernel's results";
  let description = [{
    It ends the kernel.

    ```mlir
    plan.yield %y : tensor<4xf32>
    ```
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

class Plan_DispatchOp<string mnemonic, dag own, string name>
    : Op<Plan_Dialect, mnemonic, [NoMemoryEffect, AttrSizedOperandSegments,
         Plan_DispatchOpInterface,
         DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = !con((ins FlatSymbolRefAttr:$kernel,
    Variadic<AnyRankedTensor>:$inputs, Variadic<Index>:$indices,
    Variadic<Index>:$extents, OptionalAttr<DenseI32ArrayAttr>:$slots), own);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let assemblyFormat = name # [{
    `(` $inputs `)` (`[` $indices^ `]`)? (`extents` `(` $extents^ `)`)?
    (`slots` $slots^)? attr-dict `:` functional-type($inputs, $results)
  }];
}

def Plan_LaunchOp : Plan_DispatchOp<"launch",
    (ins DefaultValuedAttr<StrArrayAttr, "{}">:$faults), "$kernel"> {
  let summary = "Runs a kernel";
  let description = [{
    `slots` says where in the call's arena each result goes; -1 is for one that
    may outlive its block.

    `faults` has a message for each op in the kernel that can fail. They are
    here because nodes with different names may use one kernel.

    ```mlir
    %slotted = plan.launch @negate(%there) slots [0] : (tensor<4xf32, #plan.device>) -> tensor<4xf32, #plan.device>
    ```
  }];
  let useCustomPropertiesEncoding = 1;
}

def Plan_LibraryCallOp : Plan_DispatchOp<"library_call",
    (ins StrAttr:$routine, DictionaryAttr:$options),
    "$routine $options `or` $kernel"> {
  let summary = "Runs a vendor's routine, or else a kernel that does the same";
  let description = [{
    The kernel runs where the library is missing or declines. The one routine is
    `matmul`, whose options say which inputs it multiplies, how they lie, and
    which is the bias.

    ```mlir
    %squared = plan.library_call "matmul" {lhs = 0 : i64, rhs = 0 : i64, transpose_lhs = false, transpose_rhs = false} or @square(%matrix) : (tensor<2x2xf32>) -> tensor<2x2xf32>
    ```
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
