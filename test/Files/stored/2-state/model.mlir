module {
  dv.table @MutableHashTable "MutableHashTableV2" {key_dtype = !dv.string, value_dtype = i64}
  dv.variable @total on_read sum = dense<0.000000e+00> : tensor<f32>
  dv.variable @w trainable on_write mean = dense<[3.500000e-01, 0.819999992, 3.300000e-01]> : tensor<3xf32>
  func.func @restore_tables() {
    %0 = dv.handle @MutableHashTable : tensor<!dv.resource>
    %1 = dv.constant dense<> : tensor<0x!dv.string>
    %2 = dv.constant dense<> : tensor<0xi64>
    graph.op "LookupTableImportV2"(%0, %1, %2) : (tensor<!dv.resource>, tensor<0x!dv.string>, tensor<0xi64>) -> ()
    return
  }
  dv.initializer @restore_tables
  func.func @step(%arg0: tensor<!dv.string> {dv.tensor = "step_word:0"}, %arg1: tensor<2x3xf32> {dv.tensor = "step_x:0"}) -> (tensor<*xi64> {dv.declared = tensor<i64>, dv.tensor = "StatefulPartitionedCall:0"}, tensor<*xf32> {dv.declared = tensor<f32>, dv.tensor = "StatefulPartitionedCall:1"}, tensor<*xf32> {dv.declared = tensor<f32>, dv.tensor = "StatefulPartitionedCall:2"}, tensor<*xf32> {dv.declared = tensor<3xf32>, dv.tensor = "StatefulPartitionedCall:3"}) {
    %0 = dv.constant dense<0> : tensor<i64>
    %1 = dv.handle @MutableHashTable : tensor<!dv.resource>
    %2 = dv.constant dense<0> : tensor<i32>
    %3 = dv.constant dense<1> : tensor<i32>
    %4 = graph.op "AddV2"(%2, %3) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<i32>, tensor<i32>) -> tensor<*xi32>
    %5 = graph.op "Pack"(%2) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<i32>) -> tensor<*xi32>
    %6 = graph.op "Pack"(%4) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xi32>) -> tensor<*xi32>
    %7 = dv.constant dense<1> : tensor<1xi32>
    %8 = graph.op "StridedSlice"(%arg1, %5, %6, %7) {shrink_axis_mask = 1 : i64} attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<2x3xf32>, tensor<*xi32>, tensor<*xi32>, tensor<1xi32>) -> tensor<*xf32>
    %9 = dv.constant dense<1> : tensor<i32>
    %10 = dv.constant dense<1> : tensor<i32>
    %11 = graph.op "AddV2"(%9, %10) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<i32>, tensor<i32>) -> tensor<*xi32>
    %12 = graph.op "Pack"(%9) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<i32>) -> tensor<*xi32>
    %13 = graph.op "Pack"(%11) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xi32>) -> tensor<*xi32>
    %14 = dv.constant dense<1> : tensor<1xi32>
    %15 = graph.op "StridedSlice"(%arg1, %12, %13, %14) {shrink_axis_mask = 1 : i64} attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<2x3xf32>, tensor<*xi32>, tensor<*xi32>, tensor<1xi32>) -> tensor<*xf32>
    %16 = graph.op "AddN"(%8, %15) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %17 = dv.constant dense<2.000000e+00> : tensor<f32>
    %18 = graph.op "RealDiv"(%16, %17) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    dv.assign_add @w, %18 {capture = #dv.capture<0 of 2>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:0", traced = #dv.traced<update 0>} : tensor<*xf32>
    dv.assign_add @w, %18 {capture = #dv.capture<1 of 2>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:1", traced = #dv.traced<update 1>} : tensor<*xf32>
    %19 = dv.read @w {capture = #dv.capture<0 of 2>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:0", traced = #dv.traced<replica 0 unsure>} : tensor<3xf32>
    %20 = dv.read @w {capture = #dv.capture<1 of 2>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:1", traced = #dv.traced<replica 0 unsure>} : tensor<3xf32>
    %21 = dv.read @w {capture = #dv.capture<0 of 2>, traced = #dv.traced<replica 0>} : tensor<3xf32>
    %22 = graph.op "Mul"(%8, %21) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
    %23 = dv.constant dense<0> : tensor<1xi32>
    %24 = graph.op "Sum"(%22, %23) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    dv.assign_add @total, %24 {capture = #dv.capture<0 of 2>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:0", traced = #dv.traced<replica 0>} : tensor<*xf32>
    %25 = dv.read @w {capture = #dv.capture<1 of 2>, traced = #dv.traced<replica 1>} : tensor<3xf32>
    %26 = graph.op "Mul"(%15, %25) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
    %27 = dv.constant dense<0> : tensor<1xi32>
    %28 = graph.op "Sum"(%26, %27) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    dv.assign_add @total, %28 {capture = #dv.capture<1 of 2>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:1", traced = #dv.traced<replica 1>} : tensor<*xf32>
    %29 = graph.op "LookupTableFindV2"(%1, %arg0, %0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<!dv.resource>, tensor<!dv.string>, tensor<i64>) -> tensor<*xi64>
    %30 = dv.constant dense<1> : tensor<i64>
    %31 = graph.op "AddV2"(%29, %30) : (tensor<*xi64>, tensor<i64>) -> tensor<*xi64>
    graph.op "LookupTableInsertV2"(%1, %arg0, %31) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<!dv.resource>, tensor<!dv.string>, tensor<*xi64>) -> ()
    %32 = dv.read @total {capture = #dv.capture<1 of 2>, traced = #dv.traced<across>} : tensor<f32>
    %33 = dv.constant dense<0.000000e+00> : tensor<f32>
    %34 = graph.op "AddV2"(%32, %33) : (tensor<f32>, tensor<f32>) -> tensor<*xf32>
    %35 = dv.read @total {capture = #dv.capture<0 of 2>, traced = #dv.traced<across>} : tensor<f32>
    %36 = dv.constant dense<0.000000e+00> : tensor<f32>
    %37 = graph.op "AddV2"(%35, %36) : (tensor<f32>, tensor<f32>) -> tensor<*xf32>
    %38 = dv.read @w {capture = #dv.capture<0 of 2>, traced = #dv.traced<across>} : tensor<3xf32>
    %39 = dv.constant dense<0.000000e+00> : tensor<f32>
    %40 = graph.op "AddV2"(%38, %39) : (tensor<3xf32>, tensor<f32>) -> tensor<*xf32>
    return %31, %34, %37, %40 : tensor<*xi64>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
  }
  dv.entry "step" = @step ["word", "x"] -> ["count", "second", "total", "w"]
  func.func @initialize() {
    %0 = dv.constant dense<1> : tensor<i32>
    return
  }
  dv.initializer @initialize
}

