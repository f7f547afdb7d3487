// RUN: dv-opt %s --dv-prune | FileCheck %s --check-prefix=ALL
// RUN: dv-opt %s --dv-prune=entries=score | FileCheck %s --check-prefix=ONE \
// RUN:   --implicit-check-not=@words --implicit-check-not=dv.initializer
// RUN: dv-opt %s --dv-prune='entries=score drop-unread-state' | not grep @calls
// RUN: not dv-opt %s --dv-prune=entries=scor 2>&1 | FileCheck %s --check-prefix=WRONG

// ALL-NOT: @unused
// ALL: dv.table @words
// ALL: LookupTableImportV2
// ALL-LABEL: func.func @score
// ALL-NOT: "Exp"
// ALL: "Vendor>Log"
// ALL: dv.assign_add @calls

// ONE: dv.assign_add @calls
// WRONG: there is no entry 'scor'; the model has: score, size

dv.variable @unused = dense<0.0> : tensor<f32>
dv.variable @calls = dense<0.0> : tensor<f32>
dv.table @words "HashTableV2" {key_dtype = i64, value_dtype = i64}

func.func @fill() {
  %t = dv.handle @words : tensor<!dv.resource>
  %k = dv.constant dense<1> : tensor<1xi64>
  graph.op "LookupTableImportV2"(%t, %k, %k) : (tensor<!dv.resource>, tensor<1xi64>, tensor<1xi64>) -> ()
  return
}
dv.initializer @fill

func.func @score(%x: tensor<f32>) -> tensor<f32> {
  %dead = graph.op "Exp"(%x) : (tensor<f32>) -> tensor<f32>
  %unknown = graph.op "Vendor>Log"(%x) outputs ["y"] : (tensor<f32>) -> tensor<f32>
  dv.assign_add @calls, %x : tensor<f32>
  return %x : tensor<f32>
}
dv.entry "score" = @score ["x"] -> ["y"]

func.func @size() -> tensor<i64> {
  %t = dv.handle @words : tensor<!dv.resource>
  %n = graph.op "LookupTableSizeV2"(%t) : (tensor<!dv.resource>) -> tensor<i64>
  return %n : tensor<i64>
}
dv.entry "size" = @size [] -> ["n"]
