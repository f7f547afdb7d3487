// RUN: dv-opt %s --dv-expand-math | FileCheck %s
// RUN: dv-opt %s --dv-expand-math=converts-halves=false | FileCheck %s --check-prefix=OLD

// CHECK-LABEL: func.func @polynomials
// CHECK-NOT: {{math.(exp|erf|tanh|sin|log1p) |call}}
// CHECK: return
func.func @polynomials(%x: f32) -> f32 {
  %0 = math.exp %x : f32
  %1 = math.erf %0 : f32
  %2 = math.tanh %1 : f32
  %3 = math.sin %2 : f32
  %4 = math.log1p %3 : f32
  return %4 : f32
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

// CHECK-LABEL: func.func @halves
// CHECK-NEXT: arith.extf
// OLD-LABEL: func.func @halves
// OLD-NOT: {{arith.(extf|truncf)}}
func.func @halves(%x: f16) -> f16 {
  %0 = arith.extf %x : f16 to f32
  %1 = arith.addf %0, %0 : f32
  %2 = arith.truncf %1 : f32 to f16
  return %2 : f16
}
