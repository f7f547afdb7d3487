// RUN: dv-opt %s --dv-expand-math | FileCheck %s

// CHECK-LABEL: func.func @polynomials
// CHECK-NOT: {{math.(exp|erf|tanh) |call}}
// CHECK: return
func.func @polynomials(%x: f32) -> f32 {
  %0 = math.exp %x : f32
  %1 = math.erf %0 : f32
  %2 = math.tanh %1 : f32
  return %2 : f32
}

// LLVM has exact intrinsics for the first two.
// CHECK-LABEL: func.func @doubles
// CHECK-NEXT: math.exp
// CHECK-NEXT: math.sqrt
// CHECK-NEXT: call @erf(
func.func @doubles(%x: f64) -> f64 {
  %0 = math.exp %x : f64
  %1 = math.sqrt %0 : f64
  %2 = math.erf %1 : f64
  return %2 : f64
}
