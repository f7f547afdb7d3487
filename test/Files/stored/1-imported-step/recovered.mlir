module {
  dv.variable @"m/logits/bias" = dense<[0.0310726967, 0.00825759303, -0.039330285]> : tensor<3xf32>
  dv.variable @"m/logits/bias/replica_1" : tensor<3xf32> attributes {dv.scratch}
  dv.variable @"m/logits/bias/replica_2" : tensor<3xf32> attributes {dv.scratch}
  dv.variable @"m/logits/bias/replica_3" : tensor<3xf32> attributes {dv.scratch}
  dv.variable @"m/logits/kernel" = dense<[[0.0610387586, 0.0178016517, -0.0788403972], [0.0305373203, 0.013291127, -0.043828439], [0.00231553824, -0.0217322987, 0.0194167588], [0.0181918442, -0.0558323152, 0.0376404785]]> : tensor<4x3xf32>
  dv.variable @"m/logits/kernel/replica_1" : tensor<4x3xf32> attributes {dv.scratch}
  dv.variable @"m/logits/kernel/replica_2" : tensor<4x3xf32> attributes {dv.scratch}
  dv.variable @"m/logits/kernel/replica_3" : tensor<4x3xf32> attributes {dv.scratch}
  dv.variable @iteration = dense<1> : tensor<i64>
  dv.variable @count on_read sum = dense<1.200000e+01> : tensor<f32>
  dv.variable @"count/replica_0" : tensor<f32> attributes {dv.scratch}
  dv.variable @"count/replica_1" : tensor<f32> attributes {dv.scratch}
  dv.variable @"count/replica_2" : tensor<f32> attributes {dv.scratch}
  dv.variable @"count/replica_3" : tensor<f32> attributes {dv.scratch}
  dv.variable @total on_read sum = dense<18.6839085> : tensor<f32>
  dv.variable @"total/replica_0" : tensor<f32> attributes {dv.scratch}
  dv.variable @"total/replica_1" : tensor<f32> attributes {dv.scratch}
  dv.variable @"total/replica_2" : tensor<f32> attributes {dv.scratch}
  dv.variable @"total/replica_3" : tensor<f32> attributes {dv.scratch}
  dv.variable @"logits/bias" trainable = dense<[0.0310726967, 0.00825759303, -0.039330285]> : tensor<3xf32>
  dv.variable @"logits/bias/replica_1" : tensor<3xf32> attributes {dv.scratch}
  dv.variable @"logits/bias/replica_2" : tensor<3xf32> attributes {dv.scratch}
  dv.variable @"logits/bias/replica_3" : tensor<3xf32> attributes {dv.scratch}
  dv.variable @"logits/kernel" trainable = dense<[[-0.277035445, 0.443438768, 0.761648058], [-0.285104513, -0.19459939, -0.012709748], [-0.377236575, 0.264695555, 0.160559013], [8.460010e-01, 0.770618975, -0.112777799]]> : tensor<4x3xf32>
  dv.variable @"logits/kernel/replica_1" : tensor<4x3xf32> attributes {dv.scratch}
  dv.variable @"logits/kernel/replica_2" : tensor<4x3xf32> attributes {dv.scratch}
  dv.variable @"logits/kernel/replica_3" : tensor<4x3xf32> attributes {dv.scratch}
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
    %0 = dv.read @count : tensor<f32>
    %1:4 = dv.share sum %0 : tensor<f32> -> tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
    dv.assign @"count/replica_0", %1#0 : tensor<f32>
    dv.assign @"count/replica_1", %1#1 : tensor<f32>
    dv.assign @"count/replica_2", %1#2 : tensor<f32>
    dv.assign @"count/replica_3", %1#3 : tensor<f32>
    %2 = dv.read @total : tensor<f32>
    %3:4 = dv.share sum %2 : tensor<f32> -> tensor<f32>, tensor<f32>, tensor<f32>, tensor<f32>
    dv.assign @"total/replica_0", %3#0 : tensor<f32>
    dv.assign @"total/replica_1", %3#1 : tensor<f32>
    dv.assign @"total/replica_2", %3#2 : tensor<f32>
    dv.assign @"total/replica_3", %3#3 : tensor<f32>
    %4 = dv.read @"m/logits/bias" : tensor<3xf32>
    dv.assign @"m/logits/bias/replica_1", %4 : tensor<3xf32>
    dv.assign @"m/logits/bias/replica_2", %4 : tensor<3xf32>
    dv.assign @"m/logits/bias/replica_3", %4 : tensor<3xf32>
    %5 = dv.read @"m/logits/kernel" : tensor<4x3xf32>
    dv.assign @"m/logits/kernel/replica_1", %5 : tensor<4x3xf32>
    dv.assign @"m/logits/kernel/replica_2", %5 : tensor<4x3xf32>
    dv.assign @"m/logits/kernel/replica_3", %5 : tensor<4x3xf32>
    %6 = dv.read @"logits/bias" : tensor<3xf32>
    dv.assign @"logits/bias/replica_1", %6 : tensor<3xf32>
    dv.assign @"logits/bias/replica_2", %6 : tensor<3xf32>
    dv.assign @"logits/bias/replica_3", %6 : tensor<3xf32>
    %7 = dv.read @"logits/kernel" : tensor<4x3xf32>
    dv.assign @"logits/kernel/replica_1", %7 : tensor<4x3xf32>
    dv.assign @"logits/kernel/replica_2", %7 : tensor<4x3xf32>
    dv.assign @"logits/kernel/replica_3", %7 : tensor<4x3xf32>
    %8 = graph.op "Size"(%arg0) : (tensor<?xi32>) -> tensor<*xi32>
    %9 = graph.op "Cast"(%8) : (tensor<*xi32>) -> tensor<*xf32>
    %10 = dv.constant dense<0> : tensor<1xi32>
    %11 = dv.constant dense<0> : tensor<1xi32>
    %12 = dv.constant dense<4> : tensor<1xi32>
    %13 = graph.op "StridedSlice"(%arg1, %10, %11, %12) {end_mask = 1 : i64} : (tensor<?x4xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
    %14 = dv.constant dense<1> : tensor<1xi32>
    %15 = dv.constant dense<0> : tensor<1xi32>
    %16 = dv.constant dense<4> : tensor<1xi32>
    %17 = graph.op "StridedSlice"(%arg1, %14, %15, %16) {end_mask = 1 : i64} : (tensor<?x4xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
    %18 = dv.constant dense<2> : tensor<1xi32>
    %19 = dv.constant dense<0> : tensor<1xi32>
    %20 = dv.constant dense<4> : tensor<1xi32>
    %21 = graph.op "StridedSlice"(%arg1, %18, %19, %20) {end_mask = 1 : i64} : (tensor<?x4xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
    %22 = dv.constant dense<3> : tensor<1xi32>
    %23 = dv.constant dense<0> : tensor<1xi32>
    %24 = dv.constant dense<4> : tensor<1xi32>
    %25 = graph.op "StridedSlice"(%arg1, %22, %23, %24) {end_mask = 1 : i64} : (tensor<?x4xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xf32>
    %26 = dv.constant dense<0> : tensor<1xi32>
    %27 = dv.constant dense<0> : tensor<1xi32>
    %28 = dv.constant dense<4> : tensor<1xi32>
    %29 = graph.op "StridedSlice"(%arg0, %26, %27, %28) {end_mask = 1 : i64} : (tensor<?xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xi32>
    %30 = dv.constant dense<1> : tensor<1xi32>
    %31 = dv.constant dense<0> : tensor<1xi32>
    %32 = dv.constant dense<4> : tensor<1xi32>
    %33 = graph.op "StridedSlice"(%arg0, %30, %31, %32) {end_mask = 1 : i64} : (tensor<?xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xi32>
    %34 = dv.constant dense<2> : tensor<1xi32>
    %35 = dv.constant dense<0> : tensor<1xi32>
    %36 = dv.constant dense<4> : tensor<1xi32>
    %37 = graph.op "StridedSlice"(%arg0, %34, %35, %36) {end_mask = 1 : i64} : (tensor<?xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xi32>
    %38 = dv.constant dense<3> : tensor<1xi32>
    %39 = dv.constant dense<0> : tensor<1xi32>
    %40 = dv.constant dense<4> : tensor<1xi32>
    %41 = graph.op "StridedSlice"(%arg0, %38, %39, %40) {end_mask = 1 : i64} : (tensor<?xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xi32>
    %42 = dv.read @"logits/kernel" : tensor<4x3xf32>
    %43 = graph.op "MatMul"(%13, %42) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<4x3xf32>) -> tensor<*xf32>
    %44 = dv.read @"logits/bias" : tensor<3xf32>
    %45 = graph.op "BiasAdd"(%43, %44) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
    %46:2 = graph.op "SparseSoftmaxCrossEntropyWithLogits"(%45, %29) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>, tensor<*xf32>)
    %47 = dv.constant dense<0> : tensor<1xi32>
    %48 = graph.op "Sum"(%46#0, %47) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %49 = graph.op "RealDiv"(%48, %9) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %50 = dv.constant dense<1.000000e+00> : tensor<f32>
    %51 = graph.op "RealDiv"(%50, %9) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
    %52 = dv.constant dense<1> : tensor<1xi32>
    %53 = graph.op "Reshape"(%51, %52) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %54 = graph.op "Shape"(%46#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>) -> tensor<*xi32>
    %55 = graph.op "Tile"(%53, %54) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xi32>) -> tensor<*xf32>
    %56 = dv.constant dense<-1> : tensor<i32>
    %57 = graph.op "ExpandDims"(%55, %56) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
    %58 = graph.op "Mul"(%57, %46#1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %59 = graph.op "BiasAddGrad"(%58) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>) -> tensor<*xf32>
    %60 = graph.op "MatMul"(%13, %58) {grad_b = true, transpose_a = true} attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %61 = dv.read @"logits/kernel/replica_1" : tensor<4x3xf32>
    %62 = graph.op "MatMul"(%17, %61) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<4x3xf32>) -> tensor<*xf32>
    %63 = dv.read @"logits/bias/replica_1" : tensor<3xf32>
    %64 = graph.op "BiasAdd"(%62, %63) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
    %65:2 = graph.op "SparseSoftmaxCrossEntropyWithLogits"(%64, %33) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>, tensor<*xf32>)
    %66 = dv.constant dense<0> : tensor<1xi32>
    %67 = graph.op "Sum"(%65#0, %66) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %68 = graph.op "RealDiv"(%67, %9) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %69 = dv.constant dense<1.000000e+00> : tensor<f32>
    %70 = graph.op "RealDiv"(%69, %9) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
    %71 = dv.constant dense<1> : tensor<1xi32>
    %72 = graph.op "Reshape"(%70, %71) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %73 = graph.op "Shape"(%65#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>) -> tensor<*xi32>
    %74 = graph.op "Tile"(%72, %73) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xi32>) -> tensor<*xf32>
    %75 = dv.constant dense<-1> : tensor<i32>
    %76 = graph.op "ExpandDims"(%74, %75) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
    %77 = graph.op "Mul"(%76, %65#1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %78 = graph.op "BiasAddGrad"(%77) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>) -> tensor<*xf32>
    %79 = graph.op "MatMul"(%17, %77) {grad_b = true, transpose_a = true} attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %80 = dv.read @"logits/kernel/replica_2" : tensor<4x3xf32>
    %81 = graph.op "MatMul"(%21, %80) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<4x3xf32>) -> tensor<*xf32>
    %82 = dv.read @"logits/bias/replica_2" : tensor<3xf32>
    %83 = graph.op "BiasAdd"(%81, %82) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
    %84:2 = graph.op "SparseSoftmaxCrossEntropyWithLogits"(%83, %37) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>, tensor<*xf32>)
    %85 = dv.constant dense<0> : tensor<1xi32>
    %86 = graph.op "Sum"(%84#0, %85) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %87 = graph.op "RealDiv"(%86, %9) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %88 = dv.constant dense<1.000000e+00> : tensor<f32>
    %89 = graph.op "RealDiv"(%88, %9) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
    %90 = dv.constant dense<1> : tensor<1xi32>
    %91 = graph.op "Reshape"(%89, %90) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %92 = graph.op "Shape"(%84#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>) -> tensor<*xi32>
    %93 = graph.op "Tile"(%91, %92) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xi32>) -> tensor<*xf32>
    %94 = dv.constant dense<-1> : tensor<i32>
    %95 = graph.op "ExpandDims"(%93, %94) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
    %96 = graph.op "Mul"(%95, %84#1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %97 = graph.op "BiasAddGrad"(%96) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>) -> tensor<*xf32>
    %98 = graph.op "MatMul"(%21, %96) {grad_b = true, transpose_a = true} attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %99 = dv.read @"logits/kernel/replica_3" : tensor<4x3xf32>
    %100 = graph.op "MatMul"(%25, %99) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<4x3xf32>) -> tensor<*xf32>
    %101 = dv.read @"logits/bias/replica_3" : tensor<3xf32>
    %102 = graph.op "BiasAdd"(%100, %101) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
    %103:2 = graph.op "SparseSoftmaxCrossEntropyWithLogits"(%102, %41) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xi32>) -> (tensor<*xf32>, tensor<*xf32>)
    %104 = dv.constant dense<0> : tensor<1xi32>
    %105 = graph.op "Sum"(%103#0, %104) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %106 = graph.op "RealDiv"(%105, %9) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %107 = dv.constant dense<1.000000e+00> : tensor<f32>
    %108 = graph.op "RealDiv"(%107, %9) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
    %109 = dv.constant dense<1> : tensor<1xi32>
    %110 = graph.op "Reshape"(%108, %109) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    %111 = graph.op "Shape"(%103#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>) -> tensor<*xi32>
    %112 = graph.op "Tile"(%110, %111) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xi32>) -> tensor<*xf32>
    %113 = dv.constant dense<-1> : tensor<i32>
    %114 = graph.op "ExpandDims"(%112, %113) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
    %115 = graph.op "Mul"(%114, %103#1) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %116 = graph.op "BiasAddGrad"(%115) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>) -> tensor<*xf32>
    %117 = graph.op "MatMul"(%25, %115) {grad_b = true, transpose_a = true} attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %118 = graph.op "AddN"(%60, %79, %98, %117) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %119 = graph.op "AddN"(%59, %78, %97, %116) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %120 = dv.read @learning_rate : tensor<f32>
    %121 = dv.constant dense<8.000000e-01> : tensor<f32>
    %122 = graph.op "Neg"(%118) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>) -> tensor<*xf32>
    %123 = graph.op "Mul"(%122, %120) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %124 = dv.read @"m/logits/kernel" : tensor<4x3xf32>
    %125 = graph.op "Mul"(%124, %121) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<4x3xf32>, tensor<f32>) -> tensor<*xf32>
    %126 = graph.op "AddV2"(%123, %125) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/kernel", %126 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : tensor<*xf32>
    %127 = dv.read @"m/logits/kernel" : tensor<4x3xf32>
    dv.assign_add @"logits/kernel", %127 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : tensor<4x3xf32>
    %128 = dv.read @learning_rate : tensor<f32>
    %129 = dv.constant dense<8.000000e-01> : tensor<f32>
    %130 = graph.op "Neg"(%118) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>) -> tensor<*xf32>
    %131 = graph.op "Mul"(%130, %128) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %132 = dv.read @"m/logits/kernel/replica_1" : tensor<4x3xf32>
    %133 = graph.op "Mul"(%132, %129) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<4x3xf32>, tensor<f32>) -> tensor<*xf32>
    %134 = graph.op "AddV2"(%131, %133) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/kernel/replica_1", %134 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : tensor<*xf32>
    %135 = dv.read @"m/logits/kernel/replica_1" : tensor<4x3xf32>
    dv.assign_add @"logits/kernel/replica_1", %135 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : tensor<4x3xf32>
    %136 = dv.read @learning_rate : tensor<f32>
    %137 = dv.constant dense<8.000000e-01> : tensor<f32>
    %138 = graph.op "Neg"(%118) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>) -> tensor<*xf32>
    %139 = graph.op "Mul"(%138, %136) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %140 = dv.read @"m/logits/kernel/replica_2" : tensor<4x3xf32>
    %141 = graph.op "Mul"(%140, %137) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<4x3xf32>, tensor<f32>) -> tensor<*xf32>
    %142 = graph.op "AddV2"(%139, %141) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/kernel/replica_2", %142 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : tensor<*xf32>
    %143 = dv.read @"m/logits/kernel/replica_2" : tensor<4x3xf32>
    dv.assign_add @"logits/kernel/replica_2", %143 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : tensor<4x3xf32>
    %144 = dv.read @learning_rate : tensor<f32>
    %145 = dv.constant dense<8.000000e-01> : tensor<f32>
    %146 = graph.op "Neg"(%118) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>) -> tensor<*xf32>
    %147 = graph.op "Mul"(%146, %144) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %148 = dv.read @"m/logits/kernel/replica_3" : tensor<4x3xf32>
    %149 = graph.op "Mul"(%148, %145) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<4x3xf32>, tensor<f32>) -> tensor<*xf32>
    %150 = graph.op "AddV2"(%147, %149) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/kernel/replica_3", %150 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : tensor<*xf32>
    %151 = dv.read @"m/logits/kernel/replica_3" : tensor<4x3xf32>
    dv.assign_add @"logits/kernel/replica_3", %151 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : tensor<4x3xf32>
    %152 = dv.read @learning_rate : tensor<f32>
    %153 = dv.constant dense<8.000000e-01> : tensor<f32>
    %154 = graph.op "Neg"(%119) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>) -> tensor<*xf32>
    %155 = graph.op "Mul"(%154, %152) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %156 = dv.read @"m/logits/bias" : tensor<3xf32>
    %157 = graph.op "Mul"(%156, %153) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<3xf32>, tensor<f32>) -> tensor<*xf32>
    %158 = graph.op "AddV2"(%155, %157) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/bias", %158 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : tensor<*xf32>
    %159 = dv.read @"m/logits/bias" : tensor<3xf32>
    dv.assign_add @"logits/bias", %159 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : tensor<3xf32>
    %160 = dv.read @learning_rate : tensor<f32>
    %161 = dv.constant dense<8.000000e-01> : tensor<f32>
    %162 = graph.op "Neg"(%119) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>) -> tensor<*xf32>
    %163 = graph.op "Mul"(%162, %160) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %164 = dv.read @"m/logits/bias/replica_1" : tensor<3xf32>
    %165 = graph.op "Mul"(%164, %161) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<3xf32>, tensor<f32>) -> tensor<*xf32>
    %166 = graph.op "AddV2"(%163, %165) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/bias/replica_1", %166 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : tensor<*xf32>
    %167 = dv.read @"m/logits/bias/replica_1" : tensor<3xf32>
    dv.assign_add @"logits/bias/replica_1", %167 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : tensor<3xf32>
    %168 = dv.read @learning_rate : tensor<f32>
    %169 = dv.constant dense<8.000000e-01> : tensor<f32>
    %170 = graph.op "Neg"(%119) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>) -> tensor<*xf32>
    %171 = graph.op "Mul"(%170, %168) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %172 = dv.read @"m/logits/bias/replica_2" : tensor<3xf32>
    %173 = graph.op "Mul"(%172, %169) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<3xf32>, tensor<f32>) -> tensor<*xf32>
    %174 = graph.op "AddV2"(%171, %173) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/bias/replica_2", %174 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : tensor<*xf32>
    %175 = dv.read @"m/logits/bias/replica_2" : tensor<3xf32>
    dv.assign_add @"logits/bias/replica_2", %175 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : tensor<3xf32>
    %176 = dv.read @learning_rate : tensor<f32>
    %177 = dv.constant dense<8.000000e-01> : tensor<f32>
    %178 = graph.op "Neg"(%119) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>) -> tensor<*xf32>
    %179 = graph.op "Mul"(%178, %176) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
    %180 = dv.read @"m/logits/bias/replica_3" : tensor<3xf32>
    %181 = graph.op "Mul"(%180, %177) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<3xf32>, tensor<f32>) -> tensor<*xf32>
    %182 = graph.op "AddV2"(%179, %181) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    dv.assign @"m/logits/bias/replica_3", %182 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : tensor<*xf32>
    %183 = dv.read @"m/logits/bias/replica_3" : tensor<3xf32>
    dv.assign_add @"logits/bias/replica_3", %183 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : tensor<3xf32>
    %184 = dv.constant dense<1> : tensor<i64>
    dv.assign_add @iteration, %184 : tensor<i64>
    %185 = dv.constant dense<0> : tensor<1xi32>
    %186 = graph.op "Sum"(%46#0, %185) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    dv.assign_add @"total/replica_0", %186 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : tensor<*xf32>
    %187 = graph.op "Size"(%46#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>) -> tensor<*xi32>
    %188 = graph.op "Cast"(%187) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xi32>) -> tensor<*xf32>
    dv.assign_add @"count/replica_0", %188 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : tensor<*xf32>
    %189 = dv.constant dense<0> : tensor<1xi32>
    %190 = graph.op "Sum"(%65#0, %189) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    dv.assign_add @"total/replica_1", %190 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : tensor<*xf32>
    %191 = graph.op "Size"(%65#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xf32>) -> tensor<*xi32>
    %192 = graph.op "Cast"(%191) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : (tensor<*xi32>) -> tensor<*xf32>
    dv.assign_add @"count/replica_1", %192 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:1"} : tensor<*xf32>
    %193 = dv.constant dense<0> : tensor<1xi32>
    %194 = graph.op "Sum"(%84#0, %193) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    dv.assign_add @"total/replica_2", %194 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : tensor<*xf32>
    %195 = graph.op "Size"(%84#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xf32>) -> tensor<*xi32>
    %196 = graph.op "Cast"(%195) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : (tensor<*xi32>) -> tensor<*xf32>
    dv.assign_add @"count/replica_2", %196 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:2"} : tensor<*xf32>
    %197 = dv.constant dense<0> : tensor<1xi32>
    %198 = graph.op "Sum"(%103#0, %197) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>, tensor<1xi32>) -> tensor<*xf32>
    dv.assign_add @"total/replica_3", %198 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : tensor<*xf32>
    %199 = graph.op "Size"(%103#0) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xf32>) -> tensor<*xi32>
    %200 = graph.op "Cast"(%199) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : (tensor<*xi32>) -> tensor<*xf32>
    dv.assign_add @"count/replica_3", %200 {dv.device = "/job:localhost/replica:0/task:0/device:CPU:3"} : tensor<*xf32>
    %201 = graph.op "AddN"(%49, %68, %87, %106) attributes {dv.device = "/job:localhost/replica:0/task:0/device:CPU:0"} : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
    %202 = dv.read @"total/replica_0" : tensor<f32>
    %203 = dv.read @"total/replica_1" : tensor<f32>
    %204 = dv.read @"total/replica_2" : tensor<f32>
    %205 = dv.read @"total/replica_3" : tensor<f32>
    %206 = dv.combine sum %202, %203, %204, %205 : tensor<f32>
    dv.assign @total, %206 : tensor<f32>
    %207 = dv.read @"count/replica_0" : tensor<f32>
    %208 = dv.read @"count/replica_1" : tensor<f32>
    %209 = dv.read @"count/replica_2" : tensor<f32>
    %210 = dv.read @"count/replica_3" : tensor<f32>
    %211 = dv.combine sum %207, %208, %209, %210 : tensor<f32>
    dv.assign @count, %211 : tensor<f32>
    return %201 : tensor<*xf32>
  }
  dv.entry "train" = @train ["labels", "x"] -> ["loss"]
}

