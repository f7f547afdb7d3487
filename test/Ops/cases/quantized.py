"""Quantised tensors. Requests and answers have the integers that hold them."""

import itertools

import numpy as np
import tensorflow as tf
from harness import Case, composite, f32, i32, integers, normal, uniform
from tensorflow.core.util.quantization import uniform_quant_ops_attr_pb2

HOLDERS = {
    tf.quint8: tf.uint8,
    tf.qint8: tf.int8,
    tf.quint16: tf.uint16,
    tf.qint16: tf.int16,
    tf.qint32: tf.int32,
}
QUANTIZED = {holder: dtype for dtype, holder in HOLDERS.items()}


def quantized(op, names, /, fails=False, **arguments):
    """A case whose arguments `names` are quantised."""

    def cast(x, types):
        if isinstance(x, list):
            return [cast(part, types) for part in x]
        x = tf.convert_to_tensor(x)
        return tf.bitcast(x, types[x.dtype]) if x.dtype in types else x

    @composite(op)
    def run(**given):
        given |= {name: cast(given[name], QUANTIZED) for name in names.split()}
        return cast(tf.nest.flatten(getattr(tf.raw_ops, op)(**given)), HOLDERS)

    run.__name__ = op
    return Case(run, arguments, fails=fails)


def levels(dtype, *shape):
    info = np.iinfo(dtype)
    return integers(info.min, info.max, *shape, dtype="int64").astype(dtype)


def bounds(low_name, high_name, low, high):
    return {low_name: f32(low), high_name: f32(high)}


def quantizing():
    x, given = 2 * normal(4, 3, 5), bounds("min_range", "max_range", -1.3, 2.9)
    by_axis = bounds("min_range", "max_range", [-1, 0.2, -3], [2, 1.5, -1])
    for mode in ["MIN_COMBINED", "MIN_FIRST", "SCALED"]:
        for dtype, holder in HOLDERS.items():
            stored = levels(holder.name, 4, 3, 5)
            yield quantized("Dequantize", "input", input=stored, **given, mode=mode)
            # TensorFlow's float overflows an int32 at the top of the range.
            inside = x if dtype != tf.qint32 else x / 9
            yield quantized("QuantizeV2", "", input=inside, **given, T=dtype, mode=mode)
        if mode != "MIN_FIRST":
            options = {"mode": mode, "axis": 1, "narrow_range": True, **by_axis}
            yield quantized("QuantizeV2", "", input=x, T=tf.qint8, **options)
            yield quantized("Dequantize", "input", input=levels("int8", 2, 3, 2), **options)
    ties = {"input": f32([-2.5, -0.5, 0.5, 1.5, 2.5]), "min_range": -128.0, "max_range": 127.0}
    for rounding in ["HALF_TO_EVEN", "HALF_AWAY_FROM_ZERO"]:
        yield quantized("QuantizeV2", "", **ties, T=tf.qint8, mode="SCALED", round_mode=rounding)
    empty = bounds("min_range", "max_range", 0, 0)
    yield quantized("QuantizeV2", "", input=x, **empty, T=tf.quint8, ensure_minimum_range=0.5)
    yield quantized("Dequantize", "input", input=levels("uint8", 3), **empty, mode="MIN_FIRST")
    yield quantized("Dequantize", "input", input=levels("uint8", 3), **given, dtype=tf.bfloat16)
    backward = bounds("min_range", "max_range", 1, 0)
    yield quantized("QuantizeV2", "", fails=True, input=x, **backward, T=tf.quint8)

    sums = {"input": integers(-(2**24), 2**25, 5, 9), **bounds("input_min", "input_max", -900, 900)}
    yield quantized("RequantizationRange", "input", **sums)
    yield quantized("QuantizeDownAndShrinkRange", "input", **sums, out_type=tf.quint8)
    for low, high in [(-3.1, 9.7), (0, 0), (1, 2)]:
        wanted = bounds("requested_output_min", "requested_output_max", low, high)
        yield quantized("Requantize", "input", fails=low > 0, **sums, **wanted, out_type=tf.quint8)


def quantized_layers():
    def ranges(*names):
        pairs = zip(names, [(-1.1, 2.7), (-0.6, 0.3)])
        return {k: v for n, pair in pairs for k, v in bounds(f"min_{n}", f"max_{n}", *pair).items()}

    for flip in [False, True]:
        a, b = levels("uint8", 6, 6), levels("uint8", 6, 6)
        flips = {"transpose_a": flip, "transpose_b": not flip}
        yield quantized("QuantizedMatMul", "a b", a=a, b=b, **ranges("a", "b"), **flips)
    shifted = {"min_a": 1.0, "max_a": 3.0, "min_b": -5.0, "max_b": -2.0}
    yield quantized("QuantizedMatMul", "a b", a=a[:4], b=b[:, :3], **shifted)
    image = levels("uint8", 2, 6, 7, 3)
    for padding, step in [("SAME", 1), ("SAME", 2), ("VALID", 2)]:
        window = {"input": image, "strides": [1, step, step, 1], "padding": padding}
        weights = {"filter": levels("uint8", 3, 2, 3, 5), **ranges("input", "filter")}
        yield quantized("QuantizedConv2D", "input filter", **window, **weights)
        for op in ["QuantizedAvgPool", "QuantizedMaxPool"]:
            yield quantized(op, "input", **window, **ranges("input"), ksize=[1, 3, 2, 1])
    for op, shape in itertools.product(["QuantizedAdd", "QuantizedMul"], [(4, 5), (5,), ()]):
        x, y = levels("uint8", 4, 5), levels("uint8", *shape)
        yield quantized(op, "x y", x=x, y=y, **ranges("x", "y"))
    for dtype in ["uint8", "int8"]:
        operands = {"input": levels(dtype, 4, 5), "bias": levels(dtype, 5), "out_type": tf.qint32}
        yield quantized("QuantizedBiasAdd", "input bias", **operands, **ranges("input", "bias"))
    for dtype, holder in [(tf.quint8, "uint8"), (tf.qint32, "int32")]:
        wide = bounds("min_features", "max_features", -4, 9)
        for op in ["QuantizedRelu", "QuantizedRelu6"]:
            yield quantized(op, "features", features=levels(holder, 4, 5), **wide, out_type=dtype)
        yield quantized(
            "QuantizedConcat",
            "values",
            concat_dim=1,
            values=[levels(holder, 4, 2), levels(holder, 4, 3)],
            input_mins=[f32(-2), f32(-0.5)],
            input_maxes=[f32(2), f32(1.3)],
        )
    for x, options in [
        (image, {}),
        (image, {"half_pixel_centers": True}),
        (levels("int32", 2, 3, 5, 2), {"align_corners": True}),
        (normal(2, 4, 3, 2), {}),
    ]:
        yield quantized(
            "QuantizedResizeBilinear", "images", images=x, size=[5, 9], min=0.0, max=1.0, **options
        )
    own = bounds("input_min", "input_max", -1, 2)
    yield quantized("QuantizedReshape", "tensor", tensor=image, shape=[-1, 21], **own)
    own = {"x": image, **bounds("x_min", "x_max", -1, 2)}
    yield quantized("QuantizedInstanceNorm", "x", **own)
    fixed = {"output_range_given": True, "given_y_min": -1.0, "given_y_max": 1.2}
    yield quantized("QuantizedInstanceNorm", "x", **own, **fixed)
    statistics = {"t": image} | {name: levels("uint8", 3) for name in ["m", "v", "beta", "gamma"]}
    for name in list(statistics):
        statistics |= bounds(f"{name}_min", f"{name}_max", 0 if name == "v" else -1.5, 2.2)
    for scales in [False, True]:
        yield quantized(
            "QuantizedBatchNormWithGlobalNormalization",
            "t m v beta gamma",
            **statistics,
            out_type=tf.qint32,
            variance_epsilon=0.01,
            scale_after_normalization=scales,
        )


def affine(prefix, axis=-1, count=None, bits=8):
    """The scales, zeros and attributes of one uniformly quantised tensor."""
    shape = [] if axis == -1 else [count]
    return {
        f"{prefix}scales": uniform(0.01, 0.05, *shape),
        f"{prefix}zero_points": integers(-9, 9, *shape),
        f"{prefix}quantization_axis": axis,
        f"{prefix}quantization_min_val": -(2 ** (bits - 1)),
        f"{prefix}quantization_max_val": 2 ** (bits - 1) - 1,
    }


def uniform_quantization():
    small, large = levels("int8", 4, 3), integers(-999, 999, 4, 3)
    for axis in [-1, 1]:
        own = affine("", axis, 3)
        yield quantized("UniformQuantize", "", input=3 * normal(4, 3), Tout=tf.qint8, **own)
        yield quantized("UniformDequantize", "input", input=small, Tout=tf.float32, **own)
        both = affine("input_", bits=32) | affine("output_", axis, 3)
        yield quantized("UniformRequantize", "input", input=large // 5, Tout=tf.qint8, **both)
        own, limit = affine("", axis, 3, 32), i32(300 if axis == -1 else [5, 300, 900])
        clip = {"operand": large, "min": np.array(-limit), "max": limit}
        yield quantized("UniformQuantizedClipByValue", "operand min max", **clip, **own)
        own = affine("lhs_", axis, 3, 32) | affine("rhs_", bits=32) | affine("output_", axis, 3, 32)
        yield quantized("UniformQuantizedAdd", "lhs rhs", lhs=large, rhs=large[::-1], **own)

        weights = {"rhs": levels("int8", 3, 5), **affine("rhs_", axis, 5)}
        rows = f32([*normal(2, 3), [0, 0, 0], [1, 2, 7]])
        yield quantized("UniformQuantizedDotHybrid", "rhs", lhs=rows, **weights, Tout=tf.float32)
        own = affine("lhs_") | affine("output_", axis, 5, 32)
        yield quantized(
            "UniformQuantizedDot", "lhs rhs", lhs=small, **weights, **own, Tout=tf.qint32
        )
    bad = affine("", 0, 2)
    yield quantized("UniformQuantize", "", fails=True, input=normal(9), Tout=tf.qint8, **bad)

    channels_last = uniform_quant_ops_attr_pb2.UniformQuantizedConvolutionDimensionNumbersAttr(
        input_feature_dimension=3,
        input_spatial_dimensions=[1, 2],
        kernel_input_feature_dimension=2,
        kernel_output_feature_dimension=3,
        kernel_spatial_dimensions=[0, 1],
        output_feature_dimension=3,
        output_spatial_dimensions=[1, 2],
    ).SerializeToString()
    strided = {"padding": "SAME", "window_strides": [2, 1], "dimension_numbers": channels_last}
    dilated = {"padding": "VALID", "lhs_dilation": [2, 1], "rhs_dilation": [1, 2]}
    grouped = {"padding": "EXPLICIT", "explicit_padding": [2, 0, 1, 1], "feature_group_count": 2}
    for shape, axis, options in [
        ((3, 2, 4, 6), 3, strided),
        ((6, 4, 3, 2), -1, dilated),
        ((6, 2, 3, 2), 0, grouped),
    ]:
        options = options | {"rhs": levels("int8", *shape), **affine("rhs_", axis, 6)}
        x = normal(2, 4, 5, 4)
        yield quantized(
            "UniformQuantizedConvolutionHybrid", "rhs", lhs=x, **options, Tout=tf.float32
        )
        options |= affine("lhs_") | affine("output_", bits=32)
        x = levels("int8", 2, 4, 5, 4)
        yield quantized("UniformQuantizedConvolution", "lhs rhs", lhs=x, **options, Tout=tf.qint32)


FAMILIES = [quantizing, quantized_layers, uniform_quantization]
