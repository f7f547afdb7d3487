// How the dv passes see ops.

#ifndef DV_INTERFACES_TD
#define DV_INTERFACES_TD

include "mlir/IR/OpBase.td"

def DV_AccessOpInterface : OpInterface<"AccessOpInterface"> {
  let cppNamespace = "::dv";
  let description = "A read or a write of one variable.";
  let methods = [
    InterfaceMethod<"The variable's symbol.",
      "::mlir::FlatSymbolRefAttr", "getVariableAttr">,
    InterfaceMethod<"Points the access at another variable.",
      "void", "setVariableAttr", (ins "::mlir::FlatSymbolRefAttr":$variable)>,
    InterfaceMethod<"A component's number, kOwnComponent, or null for all.",
      "::mlir::IntegerAttr", "getComponentAttr">,
    InterfaceMethod<"Sets or clears the component.",
      "void", "setComponentAttr", (ins "::mlir::IntegerAttr":$component)>,
  ];
}

def DV_ArithmeticOpInterface : OpInterface<"ArithmeticOpInterface"> {
  let cppNamespace = "::dv";
  let description = "Marks the ops that `--dv-spell-arithmetic` replaces.";
}

def DV_PlacementOpInterface : OpInterface<"PlacementOpInterface"> {
  let cppNamespace = "::dv";
  let description = [{
    Implement this for an op that must run on the host although all of its
    types could be on a device.
  }];
  let methods = [
    InterfaceMethod<"Why the op needs the host; empty if it does not.",
      "::llvm::StringRef", "getHostReason">,
  ];
}

#endif // DV_INTERFACES_TD
