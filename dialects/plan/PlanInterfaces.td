// What a launch and a library call have in common.

#ifndef DV_PLAN_INTERFACES_TD
#define DV_PLAN_INTERFACES_TD

include "mlir/IR/OpBase.td"

def Plan_DispatchOpInterface : OpInterface<"DispatchOpInterface"> {
  let cppNamespace = "::dv::plan";
  let description = [{ An op that does the work of a `plan.kernel`. }];
  let methods = [
    InterfaceMethod<"The kernel.", "::mlir::FlatSymbolRefAttr", "getKernelAttr">,
    InterfaceMethod<"Its tensor arguments.", "::mlir::OperandRange", "getInputs">,
    InterfaceMethod<"Its index arguments.", "::mlir::OperandRange", "getIndices">,
    InterfaceMethod<"The dynamic extents that all results have.",
      "::mlir::OperandRange", "getExtents">,
    InterfaceMethod<"The arena's slot for each result, or -1. It may be null.",
      "::mlir::DenseI32ArrayAttr", "getSlotsAttr">,
    InterfaceMethod<"Sets them.", "void", "setSlotsAttr",
      (ins "::mlir::DenseI32ArrayAttr":$slots)>,
  ];
}

#endif // DV_PLAN_INTERFACES_TD
