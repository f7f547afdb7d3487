// A saved sum of 10 becomes [5, 5]. Adding [3, 7] gives [8, 12], which saves as 20.
// RUN: split-file %s %t
// RUN: dv run %t/sum.mlir --replicas=2 --requests=%t/requests | FileCheck %s --check-prefix=RUN2
// RUN2:      "own": [5.0, 5.0]
// RUN2-NEXT: "doubled": [6.0, 14.0], "own": [8.0, 12.0]

// RUN: dv-opt %t/sum.mlir --dv-distribute-entries -o %t/distributed.mlir
// RUN: FileCheck %s < %t/distributed.mlir
// CHECK: dv.split %arg0
// CHECK: dv.assign_add @total[own]
// CHECK-COUNT-2: dv.gather

// A module that already has a scope is left alone.
// RUN: dv-opt %t/distributed.mlir --dv-distribute-entries | diff - %t/distributed.mlir

// RUN: grep -v '^}' %t/distributed.mlir > %t/open.mlir
// RUN: cat %t/open.mlir %t/save > %t/saving.mlir
// RUN: cat %t/requests %t/save-request | dv run %t/saving.mlir --replicas=2 --requests=- \
// RUN:   | FileCheck %s --check-prefix=SAVED
// SAVED: "saved": 20.0

// RUN: dv run %cases/repair_run_batch_norm/model --replicas=3 --requests=- 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REFUSED
// REFUSED: this entry was saved with its own replicas; leave --replicas out

//--- sum.mlir
dv.variable @total on_read sum = dense<10.0> : tensor<f32>
func.func @add(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<f32>) {
  %axis = dv.constant dense<0> : tensor<i32>
  %sum = graph.op "Sum"(%x, %axis) : (tensor<?xf32>, tensor<i32>) -> tensor<f32>
  dv.assign_add @total, %sum : tensor<f32>
  %own = dv.read @total : tensor<f32>
  %doubled = graph.op "AddV2"(%x, %x) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %doubled, %own : tensor<?xf32>, tensor<f32>
}
dv.entry "serving_default" = @add ["x"] -> ["doubled", "own"]

//--- save
func.func @save() -> tensor<f32> {
  %0 = dv.read @total : tensor<f32>
  return %0 : tensor<f32>
}
dv.entry "save" = @save [] -> ["saved"]
}

//--- save-request
{"signature_name": "save"}

//--- requests
{"inputs": []}
{"inputs": [3, 7]}
