// What passes and back ends may ask of a `core` op, so that none lists ops.

#ifndef DV_CORE_INTERFACES_TD
#define DV_CORE_INTERFACES_TD

include "mlir/IR/OpBase.td"

class Core_Interface<string name, list<Interface> bases = []>
    : OpInterface<name, bases> {
  let cppNamespace = "::dv::core";
}

def Core_TensorOpInterface : Core_Interface<"TensorOpInterface"> {
  let description = [{
    An op with one tensor result, whose dynamic extents are its last operands.
  }];
  let methods = [
    InterfaceMethod<"The dynamic extents of the result.",
      "::mlir::OperandRange", "getExtents">,
    InterfaceMethod<"How often it reads the elements of a tensor operand.",
      "::dv::core::Reads", "getReads", (ins "unsigned":$operand)>,
    InterfaceMethod<"What it reports on bad data; empty if any data will do.",
      "::llvm::StringRef", "getFault", (ins), "", "return {};">,
  ];
  let verify = [{ return ::dv::core::verifyExtents($_op); }];
}

def Core_ReductionOpInterface : Core_Interface<"ReductionOpInterface"> {
  let description = [{
    Each element of its result combines many. The result's element type is also
    the narrowest in which they may be accumulated.
  }];
  let methods = [
    InterfaceMethod<"The extents of what is combined for each element.",
      "::llvm::SmallVector<int64_t>", "getReducedShape">,
    InterfaceMethod<"The function that combines them.",
      "::dv::core::ScalarFn", "getCombiner">,
  ];
}

def Core_WindowOpInterface : Core_Interface<"WindowOpInterface"> {
  let description = [{
    A reduction that slides a window over the spatial axes of `[N, S..., C]`.
  }];
  let methods = [
    InterfaceMethod<"The padding before each spatial axis.",
      "::mlir::OperandRange", "getLows">,
    InterfaceMethod<"The distance between windows along each.",
      "::llvm::ArrayRef<int64_t>", "getStrides">,
    InterfaceMethod<"The distance between a window's taps along one.",
      "int64_t", "getDilation", (ins "size_t":$axis), "", "return 1;">,
  ];
}

class Core_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::dv::core";
}

// Core.h says what each of these means.
def Core_View : Core_Trait<"View">;
def Core_MovesElements : Core_Trait<"MovesElements">;
def Core_Contraction : Core_Trait<"Contraction">;
def Core_EndsKernel : Core_Trait<"EndsKernel">;
def Core_UpdatesInput : Core_Trait<"UpdatesInput">;

#endif // DV_CORE_INTERFACES_TD
