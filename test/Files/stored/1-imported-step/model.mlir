module {
  dv.variable @"m/logits/bias" = dense<[0.0310726967, 0.00825759303, -0.039330285]> : tensor<3xf32>
  dv.variable @"m/logits/kernel" = dense<[[0.0610387586, 0.0178016517, -0.0788403972], [0.0305373203, 0.013291127, -0.043828439], [0.00231553824, -0.0217322987, 0.0194167588], [0.0181918442, -0.0558323152, 0.0376404785]]> : tensor<4x3xf32>
  dv.variable @iteration = dense<1> : tensor<i64>
  dv.variable @count on_read sum = dense<1.200000e+01> : tensor<f32>
  dv.variable @total on_read sum = dense<18.6839085> : tensor<f32>
  dv.variable @"logits/bias" trainable = dense<[0.0310726967, 0.00825759303, -0.039330285]> : tensor<3xf32>
  dv.variable @"logits/kernel" trainable = dense<[[-0.277035445, 0.443438768, 0.761648058], [-0.285104513, -0.19459939, -0.012709748], [-0.377236575, 0.264695555, 0.160559013], [8.460010e-01, 0.770618975, -0.112777799]]> : tensor<4x3xf32>
  dv.variable @learning_rate = dense<2.000000e-01> : tensor<f32>
  func.func @read() -> (tensor<f32> {dv.declared = tensor<f32>}, tensor<i64> {dv.declared = tensor<i64>}, tensor<3xf32> {dv.declared = tensor<3xf32>}, tensor<4x3xf32> {dv.declared = tensor<4x3xf32>}, tensor<3xf32> {dv.declared = tensor<3xf32>}, tensor<4x3xf32> {dv.declared = tensor<4x3xf32>}, tensor<f32> {dv.declared = tensor<f32>}) {
    %0 = dv.read @"logits/kernel" : tensor<4x3xf32>
    %1 = dv.read @"logits/bias" : tensor<3xf32>
    %2 = dv.read @total : tensor<f32>
    %3 = dv.read @count : tensor<f32>
    %4 = dv.read @iteration : tensor<i64>
    %5 = dv.read @"m/logits/kernel" : tensor<4x3xf32>
    %6 = dv.read @"m/logits/bias" : tensor<3xf32>
    return %3, %4, %1, %0, %6, %5, %2 : tensor<f32>, tensor<i64>, tensor<3xf32>, tensor<4x3xf32>, tensor<3xf32>, tensor<4x3xf32>, tensor<f32>
  }
  dv.entry "read" = @read [] -> ["count", "iteration", "logits_bias", "logits_kernel", "m_logits_bias", "m_logits_kernel", "total"]
  func.func @serving_default(%arg0: tensor<?x4xf32>) -> (tensor<*xf32> {dv.declared = tensor<?x3xf32>}) {
    %0 = dv.read @"logits/kernel" : tensor<4x3xf32>
    %1 = graph.op "MatMul"(%arg0, %0) : (tensor<?x4xf32>, tensor<4x3xf32>) -> tensor<*xf32>
    %2 = dv.read @"logits/bias" : tensor<3xf32>
    %3 = graph.op "BiasAdd"(%1, %2) : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
    return %3 : tensor<*xf32>
  }
  dv.entry "serving_default" = @serving_default ["x"] -> ["logits"]
  func.func @train(%arg0: tensor<?xi32>, %arg1: tensor<?x4xf32>) -> (tensor<*xf32> {dv.declared = tensor<f32>}) {
    %0 = graph.op "Size"(%arg0) : (tensor<?xi32>) -> tensor<*xi32>
    %1 = graph.op "Cast"(%0) : (tensor<*xi32>) -> tensor<*xf32>
    %2 = dv.constant dense<0> : tensor<1xi32>
    %3 = dv.constant dense<0> : tensor<1xi32>
    %4 = dv.constant dense<4> : tensor<1xi32>
    %5 = graph.op "StridedSlice"(%arg1, %2, %3, %4) {end_mask = 1 : i64} : (tensor<?x4xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
    %6 = dv.constant dense<1> : tensor<1xi32>
    %7 = dv.constant dense<0> : tensor<1xi32>
    %8 = dv.constant dense<4> : tensor<1xi32>
    %9 = graph.op "StridedSlice"(%arg1, %6, %7, %8) {end_mask = 1 : i64} : (tensor<?x4xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
    %10 = dv.constant dense<2> : tensor<1xi32>
    %11 = dv.constant dense<0> : tensor<1xi32>
    %12 = dv.constant dense<4> : tensor<1xi32>
    %13 = graph.op "StridedSlice"(%arg1, %10, %11, %12) {end_mask = 1 : i64} : (tensor<?x4xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
    %14 = dv.constant dense<3> : tensor<1xi32>
    %15 = dv.constant dense<0> : tensor<1xi32>
    %16 = dv.constant dense<4> : tensor<1xi32>
    %17 = graph.op "StridedSlice"(%arg1, %14, %15, %16) {end_mask = 1 : i64} : (tensor<?x4xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
    %18 = dv.constant dense<0> : tensor<1xi32>
    %19 = dv.constant dense<0> : tensor<1xi32>
    %20 = dv.constant dense<4> : tensor<1xi32>
    %21 = graph.op "StridedSlice"(%arg0, %18, %19, %20) {end_mask = 1 : i64} : (tensor<?xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xi32>
    %22 = dv.constant dense<1> : tensor<1xi32>
    %23 = dv.constant dense<0> : tensor<1xi32>
    %24 = dv.constant dense<4> : tensor<1xi32>
    %25 = graph.op "StridedSlice"(%arg0, %22, %23, %24) {end_mask = 1 : i64} : (tensor<?xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xi32>
    %26 = dv.constant dense<2> : tensor<1xi32>
    %27 = dv.constant dense<0> : tensor<1xi32>
    %28 = dv.constant dense<4> : tensor<1xi32>
    %29 = graph.op "StridedSlice"(%arg0, %26, %27, %28) {end_mask = 1 : i64} : (tensor<?xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xi32>
    %30 = dv.constant dense<3> : tensor<1xi32>
    %31 = dv.constant dense<0> : tensor<1xi32>
    %32 = dv.constant dense<4> : tensor<1xi32>
    %33 = graph.op "StridedSlice"(%arg0, %30, %31, %32) {end_mask = 1 : i64} : (tensor<?xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xi32>
    %34 = dv.read @"logits/kernel" {dv.capture = #dv.capture<0 of 4>} : tensor<4x3xf32>
    %35 = graph.op "MatMul"(%5, %34) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<4x3xf32>) -> tensor<*xf32>
    %36 = dv.read @"logits/bias" {dv.capture = #dv.capture<0 of 4>} : tensor<3xf32>
    %37 = graph.op "BiasAdd"(%35, %36) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
    %38:2 = graph.op "SparseSoftmaxCrossEntropyWithLogits"(%37, %21) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>, tensor<*xf32>)
    %39 = dv.constant dense<0> : tensor<1xi32>
    %40 = graph.op "Sum"(%38#0, %39) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %41 = graph.op "RealDiv"(%40, %1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %42 = dv.constant dense<1.000000e+00> : tensor<f32>
    %43 = graph.op "RealDiv"(%42, %1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
    %44 = dv.constant dense<1> : tensor<1xi32>
    %45 = graph.op "Reshape"(%43, %44) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %46 = graph.op "Shape"(%38#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>) -> tensor<*xi32>
    %47 = graph.op "Tile"(%45, %46) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xi32>) -> tensor<*xf32>
    %48 = dv.constant dense<-1> : tensor<i32>
    %49 = graph.op "ExpandDims"(%47, %48) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
    %50 = graph.op "Mul"(%49, %38#1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %51 = graph.op "BiasAddGrad"(%50) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>) -> tensor<*xf32>
    %52 = graph.op "MatMul"(%5, %50) {grad_b = true, transpose_a = true} attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %53 = dv.read @"logits/kernel" {dv.capture = #dv.capture<1 of 4>} : tensor<4x3xf32>
    %54 = graph.op "MatMul"(%9, %53) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<4x3xf32>) -> tensor<*xf32>
    %55 = dv.read @"logits/bias" {dv.capture = #dv.capture<1 of 4>} : tensor<3xf32>
    %56 = graph.op "BiasAdd"(%54, %55) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
    %57:2 = graph.op "SparseSoftmaxCrossEntropyWithLogits"(%56, %25) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>, tensor<*xf32>)
    %58 = dv.constant dense<0> : tensor<1xi32>
    %59 = graph.op "Sum"(%57#0, %58) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %60 = graph.op "RealDiv"(%59, %1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %61 = dv.constant dense<1.000000e+00> : tensor<f32>
    %62 = graph.op "RealDiv"(%61, %1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
    %63 = dv.constant dense<1> : tensor<1xi32>
    %64 = graph.op "Reshape"(%62, %63) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %65 = graph.op "Shape"(%57#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>) -> tensor<*xi32>
    %66 = graph.op "Tile"(%64, %65) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xi32>) -> tensor<*xf32>
    %67 = dv.constant dense<-1> : tensor<i32>
    %68 = graph.op "ExpandDims"(%66, %67) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
    %69 = graph.op "Mul"(%68, %57#1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %70 = graph.op "BiasAddGrad"(%69) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>) -> tensor<*xf32>
    %71 = graph.op "MatMul"(%9, %69) {grad_b = true, transpose_a = true} attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %72 = dv.read @"logits/kernel" {dv.capture = #dv.capture<2 of 4>} : tensor<4x3xf32>
    %73 = graph.op "MatMul"(%13, %72) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<4x3xf32>) -> tensor<*xf32>
    %74 = dv.read @"logits/bias" {dv.capture = #dv.capture<2 of 4>} : tensor<3xf32>
    %75 = graph.op "BiasAdd"(%73, %74) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
    %76:2 = graph.op "SparseSoftmaxCrossEntropyWithLogits"(%75, %29) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>, tensor<*xf32>)
    %77 = dv.constant dense<0> : tensor<1xi32>
    %78 = graph.op "Sum"(%76#0, %77) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %79 = graph.op "RealDiv"(%78, %1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %80 = dv.constant dense<1.000000e+00> : tensor<f32>
    %81 = graph.op "RealDiv"(%80, %1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
    %82 = dv.constant dense<1> : tensor<1xi32>
    %83 = graph.op "Reshape"(%81, %82) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %84 = graph.op "Shape"(%76#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>) -> tensor<*xi32>
    %85 = graph.op "Tile"(%83, %84) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xi32>) -> tensor<*xf32>
    %86 = dv.constant dense<-1> : tensor<i32>
    %87 = graph.op "ExpandDims"(%85, %86) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
    %88 = graph.op "Mul"(%87, %76#1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %89 = graph.op "BiasAddGrad"(%88) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>) -> tensor<*xf32>
    %90 = graph.op "MatMul"(%13, %88) {grad_b = true, transpose_a = true} attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %91 = dv.read @"logits/kernel" {dv.capture = #dv.capture<3 of 4>} : tensor<4x3xf32>
    %92 = graph.op "MatMul"(%17, %91) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<4x3xf32>) -> tensor<*xf32>
    %93 = dv.read @"logits/bias" {dv.capture = #dv.capture<3 of 4>} : tensor<3xf32>
    %94 = graph.op "BiasAdd"(%92, %93) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
    %95:2 = graph.op "SparseSoftmaxCrossEntropyWithLogits"(%94, %33) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>, tensor<*xf32>)
    %96 = dv.constant dense<0> : tensor<1xi32>
    %97 = graph.op "Sum"(%95#0, %96) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %98 = graph.op "RealDiv"(%97, %1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %99 = dv.constant dense<1.000000e+00> : tensor<f32>
    %100 = graph.op "RealDiv"(%99, %1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
    %101 = dv.constant dense<1> : tensor<1xi32>
    %102 = graph.op "Reshape"(%100, %101) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %103 = graph.op "Shape"(%95#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>) -> tensor<*xi32>
    %104 = graph.op "Tile"(%102, %103) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xi32>) -> tensor<*xf32>
    %105 = dv.constant dense<-1> : tensor<i32>
    %106 = graph.op "ExpandDims"(%104, %105) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
    %107 = graph.op "Mul"(%106, %95#1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %108 = graph.op "BiasAddGrad"(%107) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>) -> tensor<*xf32>
    %109 = graph.op "MatMul"(%17, %107) {grad_b = true, transpose_a = true} attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %110 = graph.op "AddN"(%52, %71, %90, %109) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %111 = graph.op "AddN"(%51, %70, %89, %108) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %112 = dv.read @learning_rate {dv.update_scope = 0 : i64} : tensor<f32>
    %113 = dv.constant dense<8.000000e-01> : tensor<f32>
    %114 = graph.op "Neg"(%110) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>) -> tensor<*xf32>
    %115 = graph.op "Mul"(%114, %112) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %116 = dv.read @"m/logits/kernel" {dv.update_scope = 0 : i64} : tensor<4x3xf32>
    %117 = graph.op "Mul"(%116, %113) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<4x3xf32>, tensor<f32>) -> tensor<*xf32>
    %118 = graph.op "AddV2"(%115, %117) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/kernel", %118 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0", dv.update_scope = 0 : i64} : tensor<*xf32>
    %119 = dv.read @"m/logits/kernel" {dv.update_scope = 0 : i64} : tensor<4x3xf32>
    dv.assign_add @"logits/kernel", %119 {dv.capture = #dv.capture<0 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:0", dv.update_scope = 0 : i64} : tensor<4x3xf32>
    %120 = dv.read @learning_rate {dv.update_scope = 1 : i64} : tensor<f32>
    %121 = dv.constant dense<8.000000e-01> : tensor<f32>
    %122 = graph.op "Neg"(%110) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>) -> tensor<*xf32>
    %123 = graph.op "Mul"(%122, %120) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %124 = dv.read @"m/logits/kernel" {dv.update_scope = 1 : i64} : tensor<4x3xf32>
    %125 = graph.op "Mul"(%124, %121) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<4x3xf32>, tensor<f32>) -> tensor<*xf32>
    %126 = graph.op "AddV2"(%123, %125) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/kernel", %126 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1", dv.update_scope = 1 : i64} : tensor<*xf32>
    %127 = dv.read @"m/logits/kernel" {dv.update_scope = 1 : i64} : tensor<4x3xf32>
    dv.assign_add @"logits/kernel", %127 {dv.capture = #dv.capture<1 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:1", dv.update_scope = 1 : i64} : tensor<4x3xf32>
    %128 = dv.read @learning_rate {dv.update_scope = 2 : i64} : tensor<f32>
    %129 = dv.constant dense<8.000000e-01> : tensor<f32>
    %130 = graph.op "Neg"(%110) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>) -> tensor<*xf32>
    %131 = graph.op "Mul"(%130, %128) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %132 = dv.read @"m/logits/kernel" {dv.update_scope = 2 : i64} : tensor<4x3xf32>
    %133 = graph.op "Mul"(%132, %129) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<4x3xf32>, tensor<f32>) -> tensor<*xf32>
    %134 = graph.op "AddV2"(%131, %133) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/kernel", %134 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2", dv.update_scope = 2 : i64} : tensor<*xf32>
    %135 = dv.read @"m/logits/kernel" {dv.update_scope = 2 : i64} : tensor<4x3xf32>
    dv.assign_add @"logits/kernel", %135 {dv.capture = #dv.capture<2 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:2", dv.update_scope = 2 : i64} : tensor<4x3xf32>
    %136 = dv.read @learning_rate {dv.update_scope = 3 : i64} : tensor<f32>
    %137 = dv.constant dense<8.000000e-01> : tensor<f32>
    %138 = graph.op "Neg"(%110) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>) -> tensor<*xf32>
    %139 = graph.op "Mul"(%138, %136) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %140 = dv.read @"m/logits/kernel" {dv.update_scope = 3 : i64} : tensor<4x3xf32>
    %141 = graph.op "Mul"(%140, %137) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<4x3xf32>, tensor<f32>) -> tensor<*xf32>
    %142 = graph.op "AddV2"(%139, %141) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/kernel", %142 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3", dv.update_scope = 3 : i64} : tensor<*xf32>
    %143 = dv.read @"m/logits/kernel" {dv.update_scope = 3 : i64} : tensor<4x3xf32>
    dv.assign_add @"logits/kernel", %143 {dv.capture = #dv.capture<3 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:3", dv.update_scope = 3 : i64} : tensor<4x3xf32>
    %144 = dv.read @learning_rate {dv.update_scope = 0 : i64} : tensor<f32>
    %145 = dv.constant dense<8.000000e-01> : tensor<f32>
    %146 = graph.op "Neg"(%111) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>) -> tensor<*xf32>
    %147 = graph.op "Mul"(%146, %144) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %148 = dv.read @"m/logits/bias" {dv.update_scope = 0 : i64} : tensor<3xf32>
    %149 = graph.op "Mul"(%148, %145) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<3xf32>, tensor<f32>) -> tensor<*xf32>
    %150 = graph.op "AddV2"(%147, %149) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/bias", %150 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0", dv.update_scope = 0 : i64} : tensor<*xf32>
    %151 = dv.read @"m/logits/bias" {dv.update_scope = 0 : i64} : tensor<3xf32>
    dv.assign_add @"logits/bias", %151 {dv.capture = #dv.capture<0 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:0", dv.update_scope = 0 : i64} : tensor<3xf32>
    %152 = dv.read @learning_rate {dv.update_scope = 1 : i64} : tensor<f32>
    %153 = dv.constant dense<8.000000e-01> : tensor<f32>
    %154 = graph.op "Neg"(%111) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>) -> tensor<*xf32>
    %155 = graph.op "Mul"(%154, %152) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %156 = dv.read @"m/logits/bias" {dv.update_scope = 1 : i64} : tensor<3xf32>
    %157 = graph.op "Mul"(%156, %153) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<3xf32>, tensor<f32>) -> tensor<*xf32>
    %158 = graph.op "AddV2"(%155, %157) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/bias", %158 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1", dv.update_scope = 1 : i64} : tensor<*xf32>
    %159 = dv.read @"m/logits/bias" {dv.update_scope = 1 : i64} : tensor<3xf32>
    dv.assign_add @"logits/bias", %159 {dv.capture = #dv.capture<1 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:1", dv.update_scope = 1 : i64} : tensor<3xf32>
    %160 = dv.read @learning_rate {dv.update_scope = 2 : i64} : tensor<f32>
    %161 = dv.constant dense<8.000000e-01> : tensor<f32>
    %162 = graph.op "Neg"(%111) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>) -> tensor<*xf32>
    %163 = graph.op "Mul"(%162, %160) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %164 = dv.read @"m/logits/bias" {dv.update_scope = 2 : i64} : tensor<3xf32>
    %165 = graph.op "Mul"(%164, %161) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<3xf32>, tensor<f32>) -> tensor<*xf32>
    %166 = graph.op "AddV2"(%163, %165) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/bias", %166 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2", dv.update_scope = 2 : i64} : tensor<*xf32>
    %167 = dv.read @"m/logits/bias" {dv.update_scope = 2 : i64} : tensor<3xf32>
    dv.assign_add @"logits/bias", %167 {dv.capture = #dv.capture<2 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:2", dv.update_scope = 2 : i64} : tensor<3xf32>
    %168 = dv.read @learning_rate {dv.update_scope = 3 : i64} : tensor<f32>
    %169 = dv.constant dense<8.000000e-01> : tensor<f32>
    %170 = graph.op "Neg"(%111) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>) -> tensor<*xf32>
    %171 = graph.op "Mul"(%170, %168) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %172 = dv.read @"m/logits/bias" {dv.update_scope = 3 : i64} : tensor<3xf32>
    %173 = graph.op "Mul"(%172, %169) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<3xf32>, tensor<f32>) -> tensor<*xf32>
    %174 = graph.op "AddV2"(%171, %173) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/bias", %174 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3", dv.update_scope = 3 : i64} : tensor<*xf32>
    %175 = dv.read @"m/logits/bias" {dv.update_scope = 3 : i64} : tensor<3xf32>
    dv.assign_add @"logits/bias", %175 {dv.capture = #dv.capture<3 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:3", dv.update_scope = 3 : i64} : tensor<3xf32>
    %176 = dv.constant dense<1> : tensor<i64>
    dv.assign_add @iteration, %176 : tensor<i64>
    %177 = dv.constant dense<0> : tensor<1xi32>
    %178 = graph.op "Sum"(%38#0, %177) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    dv.assign_add @total, %178 {dv.capture = #dv.capture<0 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : tensor<*xf32>
    %179 = graph.op "Size"(%38#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>) -> tensor<*xi32>
    %180 = graph.op "Cast"(%179) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xi32>) -> tensor<*xf32>
    dv.assign_add @count, %180 {dv.capture = #dv.capture<0 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : tensor<*xf32>
    %181 = dv.constant dense<0> : tensor<1xi32>
    %182 = graph.op "Sum"(%57#0, %181) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    dv.assign_add @total, %182 {dv.capture = #dv.capture<1 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : tensor<*xf32>
    %183 = graph.op "Size"(%57#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>) -> tensor<*xi32>
    %184 = graph.op "Cast"(%183) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xi32>) -> tensor<*xf32>
    dv.assign_add @count, %184 {dv.capture = #dv.capture<1 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : tensor<*xf32>
    %185 = dv.constant dense<0> : tensor<1xi32>
    %186 = graph.op "Sum"(%76#0, %185) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    dv.assign_add @total, %186 {dv.capture = #dv.capture<2 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : tensor<*xf32>
    %187 = graph.op "Size"(%76#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>) -> tensor<*xi32>
    %188 = graph.op "Cast"(%187) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xi32>) -> tensor<*xf32>
    dv.assign_add @count, %188 {dv.capture = #dv.capture<2 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : tensor<*xf32>
    %189 = dv.constant dense<0> : tensor<1xi32>
    %190 = graph.op "Sum"(%95#0, %189) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    dv.assign_add @total, %190 {dv.capture = #dv.capture<3 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : tensor<*xf32>
    %191 = graph.op "Size"(%95#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>) -> tensor<*xi32>
    %192 = graph.op "Cast"(%191) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xi32>) -> tensor<*xf32>
    dv.assign_add @count, %192 {dv.capture = #dv.capture<3 of 4>, dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : tensor<*xf32>
    %193 = graph.op "AddN"(%41, %60, %79, %98) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    return %193 : tensor<*xf32>
  }
  dv.entry "train" = @train ["labels", "x"] -> ["loss"]
}
