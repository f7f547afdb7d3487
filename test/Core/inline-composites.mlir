// RUN: dv-opt %S/form-composites.mlir --dv-lower-to-core --dv-form-composites -o %t.mlir
// RUN: dv-opt %t.mlir --dv-inline-composites | FileCheck %s --check-prefix=ALL
// RUN: dv-opt %t.mlir --dv-inline-composites=keep=softmax | FileCheck %s

// ALL-NOT: core.composite
// ALL-NOT: core.yield

// An attention goes, and its softmax stays.
// CHECK-LABEL: func.func @attention
// CHECK-NOT: core.composite
// CHECK: core.dot
// CHECK: core.composite softmax(
// CHECK: core.dot
// CHECK-NOT: core.composite
