"""Convolutions, pooling, normalisation and their gradients."""

import itertools

import tensorflow as tf
from harness import (
    RANDOM,
    Constant,
    case,
    composite,
    f32,
    failing,
    i32,
    i64,
    integers,
    normal,
)


def convolutions():
    for _ in range(14):
        size = RANDOM.randint(1, 4, 2)
        depth, filters = RANDOM.choice([1, 3, 8]), RANDOM.choice([1, 5, 32, 70])
        steps = [1, *RANDOM.randint(1, 3, 2).tolist(), 1]
        options = (
            {"strides": steps} if RANDOM.rand() < 0.6 else {"strides": [1] * 4, "dilations": steps}
        )
        options["padding"] = str(RANDOM.choice(["SAME", "VALID", "EXPLICIT"]))
        if options["padding"] == "EXPLICIT":
            options["explicit_paddings"] = [0, 0, *RANDOM.randint(0, 3, 4).tolist(), 0, 0]
        weights = normal(*size, depth, filters)
        weights = weights.view(Constant) if RANDOM.rand() < 0.7 else weights
        yield case(
            "Conv2D", input=normal(RANDOM.randint(1, 3), 7, 6, depth), filter=weights, **options
        )
    plain = {"strides": [1] * 4, "padding": "SAME"}
    yield case("Conv2D", input=normal(0, 4, 4, 2), filter=normal(3, 3, 2, 4), **plain)
    yield failing("Conv2D", input=normal(1, 4, 4, 3), filter=normal(3, 3, 2, 4), **plain)
    yield case(
        "Conv3D",
        input=normal(1, 4, 5, 3, 2),
        filter=normal(2, 3, 2, 2, 5),
        strides=[1, 1, 2, 1, 1],
        padding="SAME",
    )
    for multiplier, stride in [(1, 1), (2, 2)]:
        weights = normal(3, 3, 5, multiplier).view(Constant)
        yield case(
            "DepthwiseConv2dNative",
            input=normal(2, 6, 7, 5),
            filter=weights,
            strides=[1, stride, stride, 1],
            padding="SAME",
        )
    for op, padding in itertools.product(["MaxPool", "AvgPool"], ["SAME", "VALID"]):
        x = {"input" if op == "MaxPool" else "value": normal(2, 7, 6, 3)}
        yield case(op, **x, ksize=[1, 3, 2, 1], strides=[1, 2, 1, 1], padding=padding)
        yield case(
            f"{op}3D",
            input=normal(1, 4, 3, 5, 2),
            ksize=[1, 2, 2, 3, 1],
            strides=[1, 2, 1, 2, 1],
            padding=padding,
        )


def neural():
    for layout in ["NHWC", "NCHW"]:
        x = normal(2, 3, 3, 3)
        yield case("BiasAdd", value=x, bias=normal(3), data_format=layout)
        yield case("BiasAddGrad", out_backprop=x, data_format=layout)
    yield failing("BiasAdd", value=x, bias=normal(1))
    for version, training in itertools.product(["", "V2", "V3"], [False, True]):
        stats = {"scale": normal(3), "is_training": training}
        moving = {"mean": normal(3), "variance": abs(normal(3)), "exponential_avg_factor": 0.25}
        yield case(f"FusedBatchNorm{version}", x=x, offset=normal(3), **stats, **moving)
        saved = {"reserve_space_1": x.mean((0, 1, 2)), "reserve_space_2": x.var((0, 1, 2))}
        saved |= {"reserve_space_3": f32(0)} if version == "V3" else {}
        yield case(
            f"FusedBatchNormGrad{version}", y_backprop=normal(*x.shape), x=x, **stats, **saved
        )
    for op in ["Softmax", "LogSoftmax"]:
        yield case(op, logits=50 * normal(2, 3, 9))
        yield case(op, logits=normal(0, 3))
    yield case("SoftmaxCrossEntropyWithLogits", features=normal(3, 4), labels=abs(normal(3, 4)))
    yield case("SparseSoftmaxCrossEntropyWithLogits", features=normal(3, 4), labels=i64([3, 0, 1]))
    yield failing("SparseSoftmaxCrossEntropyWithLogits", features=normal(1, 4), labels=i32([4]))


def get_result_shape(op, x, weights, **options):
    with tf.Graph().as_default():
        return getattr(tf.raw_ops, op)(input=x, filter=weights, **options).shape


def convolution_gradients():
    explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 3, 0, 0]}
    for op, image, weights, options in [
        ("Conv2D", [2, 5, 6, 3], [3, 2, 3, 4], {"strides": [1] * 4, "padding": "SAME"}),
        ("Conv2D", [2, 7, 6, 3], [3, 3, 3, 2], {"strides": [1, 2, 3, 1], "padding": "SAME"}),
        ("Conv2D", [2, 8, 5, 1], [3, 1, 1, 2], {"strides": [1, 2, 2, 1], "padding": "VALID"}),
        ("Conv2D", [2, 5, 5, 2], [2, 3, 2, 2], {"strides": [1, 2, 1, 1], **explicit}),
        (
            "Conv3D",
            [2, 3, 4, 5, 2],
            [2, 2, 3, 2, 3],
            {"strides": [1, 1, 2, 2, 1], "padding": "SAME"},
        ),
        (
            "DepthwiseConv2dNative",
            [2, 5, 6, 3],
            [3, 2, 3, 2],
            {"strides": [1, 2, 2, 1], "padding": "SAME"},
        ),
    ]:
        x, weights = normal(*image), normal(*weights).view(Constant)
        options["out_backprop"] = normal(*get_result_shape(op, x, weights, **options))
        suffix = "V2" if op == "Conv3D" else ""
        yield case(f"{op}BackpropInput{suffix}", input_sizes=i32(image), filter=weights, **options)
        yield case(f"{op}BackpropFilter{suffix}", input=x, filter_sizes=weights.shape, **options)
    for image, window, strides, padding in [
        ((2, 7, 8, 3), (4, 4), (2, 2), "SAME"),
        ((1, 9, 6, 2), (6, 3), (3, 1), "VALID"),
        ((2, 5, 7, 2), (2, 2), (2, 2), "VALID"),
        ((1, 4, 5, 6, 2), (2, 4, 3), (2, 2, 3), "SAME"),
    ]:
        op, suffix = ("Conv2D", "") if len(window) == 2 else ("Conv3D", "V2")
        weights = normal(*window, image[-1], 3).view(Constant)
        options = {"padding": padding, "strides": [1, *strides, 1]}
        options["out_backprop"] = normal(*get_result_shape(op, normal(*image), weights, **options))
        yield case(f"{op}BackpropInput{suffix}", input_sizes=i32(image), filter=weights, **options)
    plain = {"strides": [1] * 4, "padding": "SAME", "filter": normal(3, 3, 2, 4).view(Constant)}
    yield case("Conv2DBackpropInput", input_sizes=[4, 5], out_backprop=normal(2, 4, 5, 4), **plain)
    yield failing(
        "Conv2DBackpropInput",
        input_sizes=i32([1, 4, 4, 2]),
        out_backprop=normal(1, 3, 4, 4),
        **plain,
    )
    yield case("Conv2D", input=normal(2, 4, 4, 4).view(Constant), **plain)


def pooling():
    x = f32(integers(0, 4, 2, 5, 6, 2))
    for padding, pooled in [("SAME", (2, 3, 6, 2)), ("VALID", (2, 2, 5, 2))]:
        window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": padding}
        gradient = normal(*pooled)
        yield case("MaxPoolV2", input=x, **window)
        yield case("AvgPoolGrad", orig_input_shape=i32(x.shape), grad=gradient, **window)
        for op in ["MaxPoolGrad", "MaxPoolGradV2"]:
            yield case(op, orig_input=x, orig_output=gradient, grad=gradient, **window)
        yield case(unpool, x=x, include_batch_in_index=padding == "SAME", **window)
        steps = {"strides": [1, 2, 1, 1], "rates": [1, 1, 2, 1], "padding": padding}
        yield case("ExtractImagePatches", images=x, ksizes=[1, 3, 2, 1], **steps)
        yield case("Dilation2D", input=x, filter=normal(3, 2, 2).view(Constant), **steps)
    volume = f32(integers(0, 4, 2, 3, 4, 4, 2))
    window = {"strides": [1, 1, 2, 2, 1], "padding": "SAME"}
    yield case("ExtractVolumePatches", input=volume, ksizes=[1, 2, 3, 1, 1], **window)
    window["ksize"] = [1, 2, 2, 3, 1]
    yield case(
        "AvgPool3DGrad", orig_input_shape=i32(volume.shape), grad=normal(2, 3, 2, 2, 2), **window
    )
    yield case(unpool_volume, x=volume, **window)
    near = {"depth_radius": 2, "bias": 1.5, "alpha": 0.5, "beta": 0.75}
    image = normal(2, 2, 1, 7)
    yield case("LRN", input=image, **near)
    yield case("LRNGrad", input_grads=-image + 1, input_image=image, output_image=image / 2, **near)
    yield case("BiasAddV1", value=image, bias=normal(7))


@composite("MaxPoolWithArgmax", "MaxPoolGradWithArgmax")
def unpool(x, **window):
    best, places = tf.raw_ops.MaxPoolWithArgmax(input=x, **window)
    return (
        best,
        places,
        tf.raw_ops.MaxPoolGradWithArgmax(input=x, grad=best, argmax=places, **window),
    )


@composite("MaxPool3DGrad")
def unpool_volume(x, **window):
    best = tf.raw_ops.MaxPool3D(input=x, **window)
    return tf.raw_ops.MaxPool3DGrad(orig_input=x, orig_output=best, grad=best + 1, **window)


def quantization():
    x = 2 * normal(6, 3)
    for form, bounds in [
        ("Args", {"min": -1.1, "max": 2.3, "num_bits": 4}),
        ("Vars", {"min": f32(0.2), "max": f32(1.7), "narrow_range": True}),
        ("Vars", {"min": f32(0), "max": f32(0)}),
        ("VarsPerChannel", {"min": f32([-3, -1, -2]), "max": f32([-0.5, 1.2, 4])}),
    ]:
        yield case(f"FakeQuantWithMinMax{form}", inputs=x, **bounds)
        yield case(f"FakeQuantWithMinMax{form}Gradient", gradients=normal(6, 3), inputs=x, **bounds)
    given = {"input": x, "input_min": -1.0, "input_max": 1.5}
    yield case(
        "QuantizeAndDequantizeV2",
        **given,
        num_bits=4,
        narrow_range=True,
        round_mode="HALF_UP",
        range_given=True,
    )
    yield case("QuantizeAndDequantizeV4", **given)
    yield case("QuantizeAndDequantizeV3", **given, num_bits=5, signed_input=False)
    yield case(
        "QuantizeAndDequantizeV3",
        input=x,
        input_min=[-1.0, -2, -3],
        input_max=[3.0, 2, 1],
        axis=1,
        num_bits=3,
    )


FAMILIES = [convolutions, convolution_gradients, pooling, neural, quantization]
