// The passes from `core` to a plan for one target.

include "mlir/Pass/PassBase.td"

def FoldPaddingPass : Pass<"dv-fold-padding", "::mlir::ModuleOp"> {
  let summary = "Choose between a convolution's own padding and a padded copy";
  let description = [{
    A convolution takes over the zero padding of its input, which saves a copy.
    With only a few channels it is the other way round: a padded copy lets the
    CPU's micro-kernel read each row of the window as one run.

    With `--dv-fold-padding`,

    ```mlir
    func.func @f(%x: tensor<1x4x4x3xf32>, %w: tensor<3x3x3x2xf32>) -> tensor<1x4x4x2xf32> {
      %one = arith.constant 1 : index
      %y = core.conv %x, %w lows [%one, %one] {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1}
          : tensor<1x4x4x3xf32>, tensor<3x3x3x2xf32> -> tensor<1x4x4x2xf32>
      return %y : tensor<1x4x4x2xf32>
    }
    ```

    becomes

    ```mlir
    ...
      %1 = core.pad %arg0, %0 lows[%c0, %c0, %c1_0, %c0] : tensor<1x4x4x3xf32>, tensor<f32> -> tensor<1x4x6x3xf32>
      %2 = core.conv %1, %arg1 lows[%c1, %c0] {dilations = array<i64: 1, 1>, groups = 1 : i64, strides = array<i64: 1, 1>} : tensor<1x4x6x3xf32>, tensor<3x3x3x2xf32> -> tensor<1x4x4x2xf32>
      ...
    ```
  }];
  let options = [
    Option<"device", "device", "bool", "false",
           "For a GPU, on which the convolution always does the padding">,
  ];
  let dependentDialects = ["::dv::DVDialect", "::mlir::arith::ArithDialect"];
}

def WidenProductsPass : Pass<"dv-widen-products", "::mlir::ModuleOp"> {
  let summary = "Compute 16-bit products and convolutions in float32";
  let description = [{
    The sums are rounded once, as they are without this pass. Constant weights
    are then stored at twice their size. Other types are left alone.

    With `--dv-widen-products`,

    ```mlir
    func.func @f(%x: tensor<4x4xf16>, %w: tensor<4x4xf16>) -> tensor<4x4xf16> {
      %y = core.dot %x, %w : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf16>
      return %y : tensor<4x4xf16>
    }
    ```

    becomes

    ```mlir
    ...
      %2 = core.dot %0, %1 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
      %3 = core.map cast %2 : tensor<4x4xf32> -> tensor<4x4xf16>
      ...
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::mlir::arith::ArithDialect"];
}

def WinogradPass : Pass<"dv-winograd", "::mlir::ModuleOp"> {
  let summary = "Do large 3 by 3 convolutions with a quarter of the products";
  let description = [{
    Needs float32, constant finite weights, strides of 1 and an image of static
    size. The weights grow fourfold, and rounding errors by a few times. An
    input with a NaN, an infinity or a huge value takes the plain convolution,
    and so does one with a pixel whose norm is over 32 times another's.

    With `--dv-winograd=min-channels=2`,

    ```mlir
    func.func @f(%x: tensor<1x14x14x2xf32>) -> tensor<1x14x14x2xf32> {
      %one = arith.constant 1 : index
      %w = dv.constant dense<0.5> : tensor<3x3x2x2xf32>
      %y = core.conv %x, %w lows [%one, %one] {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1}
          : tensor<1x14x14x2xf32>, tensor<3x3x2x2xf32> -> tensor<1x14x14x2xf32>
      return %y : tensor<1x14x14x2xf32>
    }
    ```

    becomes

    ```mlir
    ...
      ... = scf.if ... -> (tensor<1x16x16x2xf32>) {
        ...
        ... = core.dot ... : tensor<36x16x2xf32>, tensor<36x2x2xf32> -> tensor<36x16x2xf32>
        ...
      } else {
        ...
        ... = core.conv %arg0, %0 ... : tensor<1x14x14x2xf32>, tensor<3x3x2x2xf32> -> tensor<1x16x16x2xf32>
        ...
    ```
  }];
  let options = [
    Option<"minChannels", "min-channels", "int64_t", "128",
           "The fewest channels, in and out, for which it pays">,
  ];
  let dependentDialects = ["::dv::DVDialect", "::mlir::arith::ArithDialect",
    "::mlir::scf::SCFDialect"];
}

def QuantizePass : Pass<"dv-quantize", "::mlir::ModuleOp"> {
  let summary = "Store float32 weights in 8 bits";
  let description = [{
    Constant weights of a product or a convolution get a scale for each column, and
    a table that rows are gathered from gets one for each row. If the op has an
    `input_range`, which holds the least and the greatest value of each input
    channel, its input is rounded to 256 levels too, and it sums in int32.

    It leaves alone small weights, those that are not finite, and grouped
    convolutions.

    With `--dv-quantize=min-elements=1`,

    ```mlir
    func.func @f(%x: tensor<1x2xf32>) -> tensor<1x1xf32> {
      %w = dv.constant dense<[[254.0], [-64.0]]> : tensor<2x1xf32>
      %y = core.dot %x, %w : tensor<1x2xf32>, tensor<2x1xf32> -> tensor<1x1xf32>
      return %y : tensor<1x1xf32>
    }
    ```

    becomes

    ```mlir
    ...
      %0 = dv.constant dense<[[127], [-32]]> : tensor<2x1xi8>
      %1 = core.dot %arg0, %0 : tensor<1x2xf32>, tensor<2x1xi8> -> tensor<1x1xf32>
      ...
      ... = core.map mul %1, ...
      ...
    ```
  }];
  let options = [
    Option<"byteInputs", "byte-inputs", "std::string", "",
           "The inputs of the processor's dot-product instruction: ui8 or i8">,
    Option<"minElements", "min-elements", "int64_t", "1024",
           "The size of the smallest weights that are worth it">,
  ];
  let dependentDialects = ["::dv::DVDialect", "::mlir::arith::ArithDialect"];
}

def KeepBytesPass : Pass<"dv-keep-bytes", "::mlir::ModuleOp"> {
  let summary = "Keep weights that a model stores in 8 bits as they are";
  let description = [{
    A quantised model turns its weights into float32 by a cast, a scale and perhaps
    an offset, which `--dv-precompute` would store. This pass moves those steps to
    after the product, the convolution or the gather that reads the weights. A
    product whose scales vary within a column is left alone.

    With `--dv-keep-bytes`,

    ```mlir
    func.func @f(%x: tensor<1x2xf32>) -> tensor<1x1xf32> {
      %q = dv.constant dense<[[127], [-32]]> : tensor<2x1xi8>
      %w = core.map cast %q : tensor<2x1xi8> -> tensor<2x1xf32>
      %y = core.dot %x, %w : tensor<1x2xf32>, tensor<2x1xf32> -> tensor<1x1xf32>
      return %y : tensor<1x1xf32>
    }
    ```

    becomes

    ```mlir
    ...
      ... = core.dot %arg0, %0 : tensor<1x2xf32>, tensor<2x1xi8> -> tensor<1x1xf32>
      ...
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::mlir::arith::ArithDialect"];
}

def PackWeightsPass : Pass<"dv-pack-weights", "::mlir::ModuleOp"> {
  let summary = "Prepare products and convolutions for the CPU's micro-kernel";
  let description = [{
    Stores each right operand in panels one register tile wide. The rearranging
    is ordinary `core` ops, which `--dv-precompute` runs if the weights are
    constant. Grouped ops are left alone, and so are those on integers unless their
    weights are i8 and their sums i32. Inputs of 8 bits are widened to 16 unless
    the processor has an instruction for them.

    With `--dv-pack-weights --dv-precompute`,

    ```mlir
    func.func @f(%x: tensor<1x2xf32>) -> tensor<1x32xf32> {
      %w = dv.constant dense<1.0> : tensor<2x32xf32>
      %y = core.dot %x, %w : tensor<1x2xf32>, tensor<2x32xf32> -> tensor<1x32xf32>
      return %y : tensor<1x32xf32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<1x2xf32>) -> tensor<1x32xf32> {
      %0 = dv.constant dense<1.000000e+00> : tensor<2x2x16xf32>
      %1 = core.unpanel %0 axis 0 : tensor<2x2x16xf32> -> tensor<2x32xf32>
      %2 = core.dot %arg0, %1 : tensor<1x2xf32>, tensor<2x32xf32> -> tensor<1x32xf32>
      return %2 : tensor<1x32xf32>
    }
    ```
  }];
  let options = [
    Option<"vectorBytes", "vector-bytes", "unsigned", "32",
           "The size of a vector register">,
    Option<"tileVectors", "tile-vectors", "unsigned", "2",
           "The most vectors across a register tile">,
    Option<"byteInputs", "byte-inputs", "std::string", "",
           "The inputs of the processor's dot-product instruction: ui8 or i8">,
  ];
  let dependentDialects = ["::dv::DVDialect", "::mlir::arith::ArithDialect"];
}

def FitToDevicePass : Pass<"dv-fit-to-device", "::mlir::ModuleOp"> {
  let summary = "Split the ops that one CUDA kernel could not do, or not well";
  let description = [{
    A concatenation of many parts becomes a tree, since a kernel's parameters
    are limited. A sort that keeps many positions sorts whole rows and slices
    them. A long reduction to few results is done in two steps, so that it has
    work for every multiprocessor. A scatter into a variable has its indices
    checked first, so that it can work in place. Ops marked `dv.host` are left alone, except that
    a loop's slices of an earlier tensor move to the kernels that use them.

    With `--dv-fit-to-device`,

    ```mlir
    func.func @f(%x: tensor<1048576xf32>, %zero: tensor<f32>) -> tensor<f32> {
      %y = core.reduce add %x, %zero axes [0] : tensor<1048576xf32>, tensor<f32> -> tensor<f32>
      return %y : tensor<f32>
    }
    ```

    becomes

    ```mlir
    ...
      %2 = core.reduce add %0, %1 axes [1] : tensor<1024x1024xf32>, tensor<f32> -> tensor<1024xf32>
      ...
      %4 = core.reduce add %2, %3 axes [0] : tensor<1024xf32>, tensor<f32> -> tensor<f32>
      ...
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::mlir::arith::ArithDialect"];
}

def MergeProjectionsPass : Pass<"dv-merge-projections", "::mlir::ModuleOp"> {
  let summary = "Make an attention's queries, keys and values in one product";
  let description = [{
    Those of the three products that have one input and constant weights become
    slices of one. Products that feed no attention are left alone.

    With `--dv-merge-projections`,

    ```mlir
    func.func @f(%x: tensor<8x2xf32>, %lowest: tensor<f32>, %zero: tensor<f32>) -> tensor<8x2xf32> {
      %w = dv.constant dense<0.5> : tensor<2x2xf32>
      %q = core.dot %x, %w : tensor<8x2xf32>, tensor<2x2xf32> -> tensor<8x2xf32>
      %v = core.dot %x, %w : tensor<8x2xf32>, tensor<2x2xf32> -> tensor<8x2xf32>
      %k = core.transpose %x [1, 0] : tensor<8x2xf32> -> tensor<2x8xf32>
      %s = core.dot %q, %k : tensor<8x2xf32>, tensor<2x8xf32> -> tensor<8x8xf32>
      %max = core.reduce max %s, %lowest axes [1] : tensor<8x8xf32>, tensor<f32> -> tensor<8xf32>
      %top = core.reshape %max : tensor<8xf32> -> tensor<8x1xf32>
      %tops = core.broadcast %top : tensor<8x1xf32> -> tensor<8x8xf32>
      %shifted = core.map sub %s, %tops : tensor<8x8xf32>, tensor<8x8xf32> -> tensor<8x8xf32>
      %exp = core.map exp %shifted : tensor<8x8xf32> -> tensor<8x8xf32>
      %sum = core.reduce add %exp, %zero axes [1] : tensor<8x8xf32>, tensor<f32> -> tensor<8xf32>
      %norm = core.reshape %sum : tensor<8xf32> -> tensor<8x1xf32>
      %norms = core.broadcast %norm : tensor<8x1xf32> -> tensor<8x8xf32>
      %p = core.map div %exp, %norms : tensor<8x8xf32>, tensor<8x8xf32> -> tensor<8x8xf32>
      %y = core.dot %p, %v : tensor<8x8xf32>, tensor<8x2xf32> -> tensor<8x2xf32>
      return %y : tensor<8x2xf32>
    }
    ```

    becomes

    ```mlir
    ...
      ... = core.dot %arg0, ... : tensor<8x2xf32>, tensor<2x4xf32> -> tensor<8x4xf32>
      ...
      ... = core.slice ... : tensor<8x4xf32> -> tensor<8x2xf32>
      ...
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::mlir::arith::ArithDialect"];
}

def JoinBiasesPass : Pass<"dv-join-biases", "::mlir::ModuleOp"> {
  let summary = "Add a product's bias before the reshape that follows it";
  let description = [{
    A library can then add it. A reshape that changes the last axis is left alone,
    and so is a product that something else uses.

    With `--dv-join-biases`,

    ```mlir
    func.func @f(%x: tensor<6x4xf32>, %w: tensor<4x4xf32>, %b: tensor<4xf32>) -> tensor<2x3x4xf32> {
      %z = core.dot %x, %w : tensor<6x4xf32>, tensor<4x4xf32> -> tensor<6x4xf32>
      %rows = core.reshape %z : tensor<6x4xf32> -> tensor<2x3x4xf32>
      %bias = core.broadcast %b : tensor<4xf32> -> tensor<2x3x4xf32>
      %y = core.map add %rows, %bias : tensor<2x3x4xf32>, tensor<2x3x4xf32> -> tensor<2x3x4xf32>
      return %y : tensor<2x3x4xf32>
    }
    ```

    becomes

    ```mlir
    ...
      %2 = core.map add %0, %1 : tensor<6x4xf32>, tensor<6x4xf32> -> tensor<6x4xf32>
      %3 = core.reshape %2 : tensor<6x4xf32> -> tensor<2x3x4xf32>
      ...
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::mlir::arith::ArithDialect"];
}

def NarrowProductsPass : Pass<"dv-narrow-products", "::mlir::ModuleOp"> {
  let summary = "Give float32 products and convolutions 16-bit operands";
  let description = [{
    Their sums and results stay float32, as do the products of an attention. A
    constant weight that is too large for float16 is refused.

    With `--dv-narrow-products=precision=float16`,

    ```mlir
    func.func @f(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
      %y = core.dot %x, %x : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
      return %y : tensor<4x4xf32>
    }
    ```

    becomes

    ```mlir
    ...
      %0 = core.map cast %arg0 : tensor<4x4xf32> -> tensor<4x4xf16>
      %1 = core.dot %0, %0 : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf32>
      ...
    ```
  }];
  let options = [
    Option<"precision", "precision", "std::string", [{"float16"}],
           "float16 or bfloat16">,
  ];
  let dependentDialects = ["::dv::DVDialect", "::mlir::arith::ArithDialect"];
}

def PackForTensorCoresPass : Pass<"dv-pack-for-tensor-cores", "::mlir::ModuleOp"> {
  let summary = "Lay both operands of products and convolutions along K";
  let description = [{
    The weights become panels one column wide, and zeros widen both operands to
    whole chunks of 16 bytes. It leaves alone a thin product, a dynamic K, a grouped
    convolution, an attention, and varying weights that meet few rows.

    With `--dv-pack-for-tensor-cores --dv-precompute`,

    ```mlir
    func.func @f(%x: tensor<8x4xf32>) -> tensor<8x32xf32> {
      %w = dv.constant dense<1.0> : tensor<4x32xf32>
      %y = core.dot %x, %w : tensor<8x4xf32>, tensor<4x32xf32> -> tensor<8x32xf32>
      return %y : tensor<8x32xf32>
    }
    ```

    becomes

    ```mlir
    ...
      %0 = dv.constant dense<1.000000e+00> : tensor<32x4x1xf32>
      %1 = core.unpanel %0 axis 0 : tensor<32x4x1xf32> -> tensor<4x32xf32>
      ...
    ```
  }];
  let dependentDialects = ["::dv::DVDialect", "::mlir::arith::ArithDialect"];
}

def FormKernelsPass : Pass<"dv-form-kernels", "::mlir::ModuleOp"> {
  let summary = "Fuse `core` ops into kernels";
  let description = [{
    A kernel has at most one reduction, product or window, with the elementwise
    ops after it as its epilogue. Or it has several reductions of whole rows: any
    on a GPU, and on a CPU those of a softmax or a layer normalisation. On a GPU
    it may also be a whole attention. An elementwise op that is needed later too
    becomes a further result, as does one that shares such a source. An update
    gets its input as a destination. Identical kernels are made once. Ops and
    types that have no generated code stay for the evaluator.

    With `--dv-form-kernels`,

    ```mlir
    func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = core.map exp %x : tensor<4xf32> -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<4xf32>) -> tensor<4xf32> {
      %0 = plan.launch @dv_map_1(%arg0) : (tensor<4xf32>) -> tensor<4xf32>
      return %0 : tensor<4xf32>
    }
    plan.kernel @dv_map_1 {
    ^bb0(%arg0: tensor<4xf32>):
      %0 = core.map exp %arg0 : tensor<4xf32> -> tensor<4xf32>
      plan.yield %0 : tensor<4xf32>
    }
    ```
  }];
  let options = [
    Option<"device", "device", "bool", "false",
           "The kernels are for a GPU, so ops marked `dv.host` stay out">,
    Option<"library", "library", "bool", "false",
           "Keep each large product alone in a kernel that cuBLASLt can replace">,
    Option<"keepFloat32", "keep-float32", "bool", "false",
           "Give the library no float32 product">,
  ];
  let dependentDialects = ["::dv::plan::PlanDialect"];
}

def InsertTransfersPass : Pass<"dv-insert-transfers", "::mlir::ModuleOp"> {
  let summary = "Put kernels' tensors on the device, with explicit copies";
  let description = [{
    Launches take and give device tensors, a reshape keeps its operand's place,
    loops, branches and variables hold on the device what kernels give them,
    and every other op works on the host. A value is copied once for all the uses that the
    copy dominates, and never inside a loop that does not define it.

    With `--dv-form-kernels=device --dv-insert-transfers`,

    ```mlir
    func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = core.map exp %x : tensor<4xf32> -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    ...
      %0 = plan.transfer %arg0 : tensor<4xf32> -> tensor<4xf32, #plan.device>
      %1 = plan.launch @dv_map_1(%0) : (tensor<4xf32, #plan.device>) -> tensor<4xf32, #plan.device>
      %2 = plan.transfer %1 : tensor<4xf32, #plan.device> -> tensor<4xf32>
      ...
    ```
  }];
  let dependentDialects = ["::dv::plan::PlanDialect"];
}

def CallLibrariesPass : Pass<"dv-call-libraries", "::mlir::ModuleOp"> {
  let summary = "Give the kernels marked `library` to a vendor's routines";
  let description = [{
    Each launch of such a kernel becomes a `plan.library_call`. The kernel stays,
    for machines that lack the library.

    With `--dv-form-kernels=library --dv-call-libraries`,

    ```mlir
    func.func @f(%x: tensor<512x512xf32>) -> tensor<512x512xf32> {
      %y = core.dot %x, %x : tensor<512x512xf32>, tensor<512x512xf32> -> tensor<512x512xf32>
      return %y : tensor<512x512xf32>
    }
    ```

    becomes

    ```mlir
    ...
      %0 = plan.library_call "matmul" {lhs = 0 : i64, rhs = 0 : i64, transpose_lhs = false, transpose_rhs = false} or @dv_dot_1(%arg0) ...
      ...
    ```
  }];
}

def ChooseSchedulesPass : Pass<"dv-choose-schedules", "::mlir::ModuleOp"> {
  let summary = "Choose the loops of each kernel";
  let description = [{
    Where the best loops depend on a dynamic extent, a kernel gets several
    schedules with guards, and each launch picks one. A kernel that has schedules
    keeps them. One that no loops can compute is refused.

    With `--dv-form-kernels --dv-choose-schedules`,

    ```mlir
    func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = core.map exp %x : tensor<4xf32> -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    ...
    plan.kernel @dv_map_1 attributes {schedules = [#plan.schedule<flat>]} {
    ...
    ```
  }];
  let options = [
    Option<"device", "device", "bool", "false", "The kernels are for a GPU">,
    Option<"vectorBytes", "vector-bytes", "unsigned", "32",
           "The size of a CPU's vector register">,
    Option<"vectorRegisters", "vector-registers", "unsigned", "16",
           "How many of those it has">,
    Option<"tf32", "tf32", "bool", "false",
           "Tensor cores may round float32 operands">,
    Option<"tile", "tile", "std::string", [{""}],
           "The only tile for tensor cores, such as 64x64">,
    Option<"splits", "splits", "unsigned", "0",
           "The parts of K on tensor cores, or 0 for each launch to choose">,
  ];
}

def PlanMemoryPass : Pass<"dv-plan-memory", "::mlir::ModuleOp"> {
  let summary = "Give each kernel's result a slot in the call's arena";
  let description = [{
    Results whose lives do not overlap use one slot. A result gets none if it may
    outlive its block: one that is returned, stored, carried by a loop, given to a
    host op or updated in place.

    With `--dv-form-kernels --dv-plan-memory`,

    ```mlir
    func.func @f(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
      %y = core.dot %x, %x : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
      %z = core.dot %y, %x : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
      return %z : tensor<2x2xf32>
    }
    ```

    becomes

    ```mlir
    func.func @f(%arg0: tensor<2x2xf32>) -> tensor<2x2xf32> {
      %0 = plan.launch @dv_dot_2(%arg0) slots [0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
      %1 = plan.launch @dv_dot_1(%0, %arg0) : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
      ...
    ```
  }];
}

def CheckPhasePass : Pass<"dv-check-phase", "::mlir::ModuleOp"> {
  let summary = "Check what a phase promises, and record that it is done";
  let description = [{
    | Phase | Promises |
    |---|---|
    | `lowered` | Only `core` ops, host calls, plain reads and assignments, branches and loops, on ranked tensors |
    | `core` | The same, and composites |
    | `scheduled` | No composites. Every kernel has schedules for the target, and its tensors are in the target's memory |
    | `plan` | No slot holds two values at once |

    The record is how `dv compile` knows where to go on from a dump.

    With `--dv-check-phase=phase=lowered`,

    ```mlir
    func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = core.map exp %x : tensor<4xf32> -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    module attributes {plan.phase = "lowered"} {
    ...
    ```
  }];
  let options = [
    Option<"phase", "phase", "std::string", [{""}],
           "lowered, core, scheduled or plan">,
    Option<"target", "target", "std::string", [{""}],
           "The target to record: cpu, cuda or reference">,
    Option<"features", "features", "std::string", [{""}],
           "The CPU's features to record">,
  ];
  let dependentDialects = ["::dv::plan::PlanDialect"];
}
