"""The ops that are spared one of the harness's extra requests, each for a reason."""


def names(text):
    return set(text.split())


BATCH_IS_FIXED = {
    # docs/ops.md lists this difference: the rank would depend on the request.
    "Squeeze",
    # TensorFlow does not check that the other inputs still fit, and reads past their ends.
    *names("AvgPoolGrad RaggedCross RaggedTensorToTensor RaggedTensorToSparse"),
}

NOT_EMPTY = {
    # TensorFlow crashes.
    *names("FindSourceOffsets WhitespaceTokenizeWithOffsets"),
    # TensorFlow returns memory that it never wrote.
    *names("""DepthwiseConv2dNativeBackpropFilter SparseSegmentSumGrad SparseSegmentMeanGrad
        SparseSegmentSqrtNGrad QuantizedMatMul MatrixSolveLs"""),
    # TensorFlow aborts.
    "EncodePng",
    # TensorFlow replaces even the statistics that it only passes on with NaN.
    *names("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"),
}

ONLY_FINITE = {
    # TensorFlow leaves a float that does not fit an integer undefined.
    *names("""Cast QuantizeV2 UniformQuantize UniformQuantizedDotHybrid
        UniformQuantizedConvolutionHybrid"""),
    # TensorFlow takes a matrix with a NaN to have rank 0.
    "MatrixSolveLs",
    # TensorFlow returns memory that it never wrote.
    "Cholesky",
    # XLA returns the last step of an iteration that did not converge.
    "XlaSelfAdjointEig",
    # Whether TensorFlow's comparisons pick a NaN depends on where it stands.
    *names("""MaxPool MaxPool3D MaxPoolV2 MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad MaxPoolWithArgmax
        Dilation2D NthElement SparseReduceMax SparseReduceMaxSparse LogMatrixDeterminant RGBToHSV
        HSVToRGB AdjustHue AdjustSaturation NonMaxSuppression NonMaxSuppressionV2
        NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5 SegmentMax SegmentMin
        UnsortedSegmentMax UnsortedSegmentMin SegmentMaxV2 SegmentMinV2 CumulativeLogsumexp"""),
    # Which results become NaN depends on the terms of weight zero that a method happens to add.
    *names("""ResizeBicubic ScaleAndTranslate ScaleAndTranslateGrad Conv3DBackpropFilterV2 LRN
        LRNGrad AudioSpectrogram"""),
}
