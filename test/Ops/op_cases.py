"""The cases on which each op is held against TensorFlow's own kernel, by family."""

import itertools

import numpy as np
import tensorflow as tf
from harness import RANDOM, Constant, case, f32, failing, i32, i64, integers, normal, sample, text

SPECIAL = [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -1.0, 1e-6, 7.0, 30.0, -30.0, 100.0, -120.0]
SPECIAL += [np.inf, -np.inf, np.nan]


def unary():
    floats = """Abs Ceil Cos Elu Erf Erfc Exp Expm1 Floor IsFinite IsInf IsNan Log Log1p Neg
        Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Softplus Softsign Sqrt Square
        Tanh OnesLike ZerosLike LeakyRelu"""
    for op in floats.split():
        name = "features" if "lu" in op.lower() or op.startswith("Soft") else "x"
        yield case(op, **{name: f32([*SPECIAL, *normal(40)])})
    for op in ["Exp", "Log", "Tanh", "Erf", "Sigmoid", "Sqrt", "Expm1", "Log1p", "Round"]:
        yield case(op, x=normal(3, 5, dtype="float64"))
    for op, dtype in itertools.product(
        ["Abs", "Neg", "Sign", "Square", "Invert"], ["int32", "int64"]
    ):
        yield case(op, x=sample(dtype, 3, 4))
    yield case("Invert", x=sample("uint8", 9))
    yield case("LogicalNot", x=sample("bool", 5))
    yield case("Relu", features=normal())
    yield case("Relu", features=normal(0, 3))
    yield case("Relu", features=normal(6, dtype="float16"))
    yield case("Exp", x=sample("complex64", 4))
    yield case("ZerosLike", x=sample("string", 2))
    yield case("LeakyRelu", features=normal(9), alpha=1.5)


def binary():
    floats = """Add AddV2 Sub Mul Div RealDiv DivNoNan MulNoNan FloorDiv FloorMod Mod TruncateMod
        TruncateDiv Maximum Minimum Pow SquaredDifference Equal NotEqual Less LessEqual Greater
        GreaterEqual"""
    some = f32([0.0, 2.0, -3.0, 0.75, np.inf, np.nan])
    for op in floats.split():
        yield case(op, x=some[:, None], y=some)
    whole = """AddV2 Mul FloorDiv FloorMod TruncateDiv TruncateMod Maximum Less BitwiseAnd
        BitwiseOr BitwiseXor"""
    for op, dtype in zip(whole.split() * 2, itertools.cycle(["int32", "int64"])):
        yield case(op, x=sample(dtype, 3, 5), y=sample(dtype, 3, 5))
    for op in ["AddV2", "Mul", "FloorDiv", "Minimum", "GreaterEqual"]:
        yield case(op, x=sample("uint8", 12) * 2, y=sample("uint8", 12))
    for a, b in [
        ((), ()),
        ((3, 1), (1, 4)),
        ((2, 1, 3), (4, 1)),
        ((0, 3), (1, 3)),
        ((1,), (5000,)),
    ]:
        yield case("Sub", x=normal(*a), y=normal(*b))
    for op in ["LogicalAnd", "LogicalOr", "Equal"]:
        yield case(op, x=sample("bool", 9), y=sample("bool", 9))
    yield case("Equal", x=sample("string", 9), y=text(b"1"))
    yield case("Mul", x=sample("complex64", 3), y=sample("complex64", 3))
    yield case("Pow", x=i32([2, -3, 0]), y=i32([10, 3, 0]))
    yield failing("Pow", x=i32([2]), y=i32([-1]))
    yield failing("FloorDiv", x=sample("int32", 3), y=i32([1, 0, 2]))
    yield failing("FloorMod", x=sample("int64", 3), y=i64(0))
    yield failing("AddV2", x=normal(2), y=normal(3))


def other_elementwise():
    for op in ["ReluGrad", "Relu6Grad", "LeakyReluGrad", "SoftplusGrad"]:
        yield case(op, gradients=normal(20), features=4 * normal(20))
    for op in ["EluGrad", "SeluGrad"]:
        yield case(op, gradients=normal(20), outputs=normal(20))
    for op in ["ReciprocalGrad", "RsqrtGrad", "SigmoidGrad", "SqrtGrad", "TanhGrad"]:
        yield case(op, y=normal(20), dy=normal(20))
    types = ["float32", "float64", "float16", "int8", "uint8", "int32", "int64", "bool"]
    for source, target in itertools.permutations(types, 2):
        if RANDOM.rand() < 0.5:
            x = sample(source, 9)
            yield case("Cast", x=abs(x) * 9 if "float" in source else x, DstT=target)
    yield case("Cast", x=f32([-1.9, 1.9, 0]), DstT="int32")
    yield case("AddN", inputs=[normal(2, 3) for _ in range(3)])
    yield failing("AddN", inputs=[normal(2, 3), normal(1, 3)])
    yield case("ClipByValue", t=normal(9), clip_value_min=f32(-0.5), clip_value_max=f32(0.5))
    for condition in [(), (3,), (3, 3)]:
        yield case("Select", condition=sample("bool", *condition), x=normal(3, 3), y=normal(3, 3))
    yield case("SelectV2", condition=sample("bool", 3), t=normal(2, 1), e=normal())
    yield case("SelectV2", condition=sample("bool", 4), t=sample("string", 4), e=text(b""))


def reductions():
    for op in ["Sum", "Mean", "Max", "Min", "Prod"]:
        for axes in [[0], [-1], [0, 2], [0, 1, 2], []]:
            yield case(
                op, input=normal(3, 4, 5), axis=i32(axes).view(Constant), keep_dims=len(axes) == 1
            )
        yield case(op, input=normal(0, 3), axis=0)
        yield case(op, input=sample("int32", 3, 4), axis=1)
        yield case(op, input=f32([[1, np.nan, 2], [np.inf, 1, -np.inf]]), axis=1)
    yield case("Sum", input=normal(2, 300), axis=0)
    yield case("Mean", input=normal(5000) + 3, axis=0)
    for op in ["All", "Any"]:
        yield case(op, input=sample("bool", 9, 2), axis=1)
        yield case(op, input=sample("bool", 0), axis=0)
    for op in ["ArgMax", "ArgMin"]:
        yield case(op, input=normal(4, 5), dimension=0)
        yield case(op, input=integers(0, 2, 4, 5), dimension=-1, output_type="int32")
        yield case(op, input=f32([[1, np.nan, 2, 0], [np.nan] * 4]), dimension=1)
        yield failing(op, input=normal(2, 0), dimension=1)
    for op, exclusive, reverse in itertools.product(["Cumsum", "Cumprod"], *[[False, True]] * 2):
        yield case(op, x=normal(2, 4, 3), axis=-2, exclusive=exclusive, reverse=reverse)
    yield case("L2Loss", t=normal(3, 4))
    yield case(
        "UnsortedSegmentSum", data=normal(4, 2), segment_ids=i32([2, -1, 0, 2]), num_segments=i32(4)
    )
    yield failing("UnsortedSegmentSum", data=normal(1), segment_ids=i32([2]), num_segments=i32(2))


def undo_broadcast(x, y):
    axes = tf.raw_ops.BroadcastGradientArgs(s0=tf.shape(x), s1=tf.shape(y))
    return [tf.reshape(tf.reduce_sum(x * y, a), tf.shape(z)) for a, z in zip(axes, (x, y))]


def gradients():
    for a, b in [((3, 4), (3, 4)), ((3, 1), (1, 4)), ((2, 3, 1), (1,)), ((), (2,)), ((1, 1), (1,))]:
        yield case("BroadcastGradientArgs", s0=i32(a), s1=i32(b))
        yield case(undo_broadcast, x=normal(*a), y=normal(*b))
    yield failing("BroadcastGradientArgs", s0=i32([2]), s1=i32([3]))


def shapes():
    x = normal(2, 1, 6)
    for op in [
        "Identity",
        "PreventGradient",
        "Snapshot",
        "StopGradient",
        "Rank",
        "Size",
        "Shape",
        "ToBool",
    ]:
        yield case(op, input=x)
    yield case("ToBool", input=text(b""))
    yield case("IdentityN", input=[x, sample("int32", 2)])
    yield case("ShapeN", input=[x, normal()], out_type="int64")
    for shape in [[-1], [3, -1], [2, 2, 3], i32([-1, 4]), i64([12])]:
        yield case("Reshape", tensor=x, shape=shape)
    yield case("Reshape", tensor=normal(0, 6), shape=i32([0, -1, 2]))
    yield case("Reshape", tensor=normal(0, 6), shape=[-1, 3])
    yield failing("Reshape", tensor=x, shape=i32([5, -1]))
    yield failing("Reshape", tensor=x, shape=i32([-1, -1]))
    for axis in [0, -1, 2]:
        yield case("ExpandDims", input=x, axis=axis)
        yield case("Pack", values=[x, x + 1], axis=axis)
    yield case("Squeeze", input=x, axis=[-2])
    yield case("Squeeze", input=normal(2, 3))
    yield failing("Squeeze", input=x, axis=[0])
    yield case("BroadcastTo", input=x, shape=i32([2, 2, 3, 6]))
    yield failing("BroadcastTo", input=x, shape=i32([3, 3, 6]))
    yield case("EnsureShape", input=x, shape=[None, 1, 6])
    yield failing("EnsureShape", input=x, shape=[3, 1, 6])
    yield case("Fill", dims=i32([2, 3]), value=normal())
    yield failing("Fill", dims=i32([-2]), value=normal())
    for axis in [-1, 0]:
        yield case(
            "OneHot",
            indices=i32([[0, 3], [-1, 7]]),
            depth=i32(4),
            on_value=f32(2),
            off_value=f32(-1),
            axis=axis,
        )
    for ends in [(0, 7, 2), (5, -3, -3), (2, 2, 1)]:
        yield case("Range", **dict(zip(["start", "limit", "delta"], map(i32, ends))))
    yield case("Range", start=f32(0.5), limit=f32(2), delta=f32(0.25))
    yield failing("Range", start=i32(3), limit=i32(0), delta=i32(1))
    yield case("Tile", input=x, multiples=i32([2, 3, 1]))
    yield case("Tile", input=sample("string", 2), multiples=[0])
    for order in itertools.permutations(range(3)):
        yield case("Transpose", x=normal(2, 3, 4), perm=order)


def strided_slices():
    x = normal(4, 5, 3)
    for _ in range(40):
        count = RANDOM.randint(1, 4)
        begin, end = integers(-7, 7, count), integers(-7, 7, count)
        strides = i32(RANDOM.choice([1, 1, 2, -1, -3], count))
        masks = {f"{name}_mask": int(RANDOM.randint(2**count)) for name in ("begin", "end")}
        for i in range(count):
            kind = RANDOM.choice(["range", "range", "ellipsis", "new_axis", "shrink_axis"])
            if kind == "shrink_axis":
                begin[i], strides[i] = RANDOM.randint(-3, 3), 1
                masks["begin_mask"] &= ~(1 << i)
            if kind != "range" and not (kind == "ellipsis" and "ellipsis_mask" in masks):
                masks[f"{kind}_mask"] = masks.get(f"{kind}_mask", 0) | 1 << i
        bounds = {"begin": begin, "end": end, "strides": strides}
        if RANDOM.rand() < 0.5:
            bounds = {name: value.tolist() for name, value in bounds.items()}
        yield case("StridedSlice", input=x, **bounds, **masks)
    yield failing(
        "StridedSlice", input=x, begin=i32([4]), end=i32([5]), strides=[1], shrink_axis_mask=1
    )
    yield failing("StridedSlice", input=x, begin=[0], end=[1], strides=i32([0]))
    bounds = {"begin": [1, 4], "end": [2, 0], "strides": [1, -2], "shrink_axis_mask": 1}
    yield case("StridedSliceGrad", shape=i32([4, 5, 3]), dy=normal(2, 3), **bounds)
    yield case("TensorStridedSliceUpdate", input=x, value=normal(2, 3), **bounds)


def slicing():
    x = normal(4, 6, 3)
    yield case("Slice", input=x, begin=i32([1, 0, 2]), size=i32([2, -1, 0]))
    yield case("Slice", input=x, begin=[1, 2, 0], size=[-1, 3, 3])
    yield failing("Slice", input=x, begin=i32([3, 0, 0]), size=i32([2, 1, 1]))
    for axis in [0, -2, 2]:
        yield case("ConcatV2", values=[x, x[:0] if axis == 0 else x + 1, -x], axis=axis)
        yield case("Unpack", value=x, num=x.shape[axis], axis=axis)
        yield case("ReverseV2", tensor=x, axis=[axis])
        yield case("GatherV2", params=x, indices=integers(0, 3, 5, 2), axis=axis)
    yield case("ConcatV2", values=[sample("string", 2)] * 15, axis=0)
    yield failing("ConcatV2", values=[x, normal(4, 5, 3)], axis=0)
    yield case("Split", axis=1, value=x, num_split=3)
    yield failing("Split", axis=0, value=x, num_split=3)
    yield case("SplitV", value=x, size_splits=i32([1, -1, 0]), axis=-2, num_split=3)
    yield case("Pad", input=x, paddings=i32([[1, 0], [0, 0], [2, 3]]))
    yield case("Pad", input=normal(0, 2), paddings=[[1, 1], [0, 1]])
    yield case("PadV2", input=x, paddings=[[0, 0], [1, 2], [0, 0]], constant_values=f32(7))
    yield failing("Pad", input=normal(2), paddings=i32([[-1, 0]]))
    yield case("Gather", params=sample("string", 4), indices=i64(2))
    yield case("GatherV2", params=x, indices=integers(0, 3, 4, 5), axis=2, batch_dims=1)
    yield case("GatherV2", params=x, indices=integers(0, 3, 0), axis=0)
    for index in [4, -1]:
        yield failing("GatherV2", params=x, indices=i32([0, index]), axis=0)
    yield failing("GatherV2", params=normal(0, 2), indices=i32([0]), axis=0)


def products():
    for rows, depth, columns in [
        (1, 5, 1),
        (7, 33, 65),
        (13, 1, 16),
        (50, 64, 130),
        (0, 3, 2),
        (2, 0, 3),
    ]:
        yield case("MatMul", a=normal(rows, depth), b=normal(depth, columns))
        yield case("MatMul", a=normal(rows, depth), b=normal(depth, columns).view(Constant))
    for a, b in itertools.product([False, True], repeat=2):
        yield case("MatMul", a=normal(4, 4), b=normal(4, 4), transpose_a=a, transpose_b=b)
    for dtype in ["float64", "int32", "complex64"]:
        yield case("MatMul", a=sample(dtype, 3, 4), b=sample(dtype, 4, 9))
    yield case("MatMul", a=f32([[0, 1], [np.inf, 1]]), b=f32([[np.inf, 1], [1, np.nan]]))
    yield failing("MatMul", a=normal(2, 3), b=normal(4, 2))
    yield case("BatchMatMul", x=normal(2, 3, 7, 4), y=normal(2, 3, 5, 4), adj_y=True)
    yield case("BatchMatMulV2", x=normal(2, 1, 4, 3), y=normal(3, 4, 5), adj_x=True)
    yield case("BatchMatMulV2", x=normal(2, 7, 4), y=normal(4, 20))
    yield case("BatchMatMulV3", x=normal(1, 4), y=normal(3, 4, 2), Tout="float32")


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


def strings():
    words = text([b"  Hello,  WORLD ", b"", "ΟΔΟΣ İÉ Σ".encode(), b"a,b,,c,", b"\t x\ny"])
    for encoding in ["", "utf-8"]:
        yield case("StringLower", input=words, encoding=encoding)
    for separator, limit in itertools.product([b"", b",", b",,"], [-1, 0, 1, 2]):
        yield case("StringSplitV2", input=words, sep=text(separator), maxsplit=limit)
    yield case("StringSplitV2", input=text([]), sep="")
    for everywhere in [False, True]:
        yield case(
            "StaticRegexReplace",
            input=words,
            pattern=r"(\w),",
            rewrite=r"<\1>",
            replace_global=everywhere,
        )
    numbers = f32([0.1, -2.5e7, np.inf, np.nan, 1e-9])
    for options in [
        {},
        {"precision": 2},
        {"scientific": True},
        {"shortest": True},
        {"width": 12, "fill": "0"},
    ]:
        yield case("AsString", input=numbers, **options)
    for dtype in ["int64", "uint8", "bool", "complex64", "string", "float64"]:
        yield case("AsString", input=sample(dtype, 3), width=-1 if dtype == "complex64" else 6)
    yield case("Assert", condition=np.array(True), data=[normal(2)])
    yield failing("Assert", condition=np.array(False), data=[text(b"why"), normal(5)])


def look_up(keys, initialize):
    table = tf.raw_ops.HashTableV2(
        key_dtype=tf.string, value_dtype=tf.int64, use_node_name_sharing=True
    )
    filled = initialize(
        table_handle=table, keys=["0", "2", "2"], values=tf.constant([5, 7, 7], tf.int64)
    )
    tf.compat.v1.add_to_collection(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS, filled)
    found = tf.raw_ops.LookupTableFindV2(
        table_handle=table, keys=keys, default_value=tf.constant(-1, tf.int64)
    )
    return found, tf.raw_ops.LookupTableSizeV2(table_handle=table)


def host_data():
    for initialize in [tf.raw_ops.InitializeTableV2, tf.raw_ops.LookupTableImportV2]:
        yield case(look_up, keys=sample("string", 3, 4), initialize=initialize)
    for binary_output, weights in [(False, normal(3, 5)), (False, f32([])), (True, f32([]))]:
        yield case(
            "DenseBincount",
            input=integers(0, 6, 3, 5),
            size=i32(4),
            weights=weights,
            binary_output=binary_output,
        )
    yield failing("DenseBincount", input=i32([-1]), size=i32(4), weights=f32([]))
    yield case(
        "DynamicPartition", data=normal(9, 2), partitions=integers(0, 2, 9), num_partitions=3
    )
    yield failing("DynamicPartition", data=normal(1), partitions=i32([3]), num_partitions=3)
    for op in ["DynamicStitch", "ParallelDynamicStitch"]:
        yield case(op, indices=[i32([2, 0]), i32(1)], data=[normal(2, 3), normal(3)])
        yield case(op, indices=[(0, 1, 2), (1,)], data=[normal(3, 2), normal(1, 2)])
    splits, inner, ids = i64([0, 2, 2, 3]), i64([0, 1, 4, 5]), i64([0, 0, 0, 2, 2])
    for shape, values, partitions, kinds in [
        (-1, normal(3), [splits], ["ROW_SPLITS"]),
        ([2, 4, -1], normal(3, 2), [splits], ["ROW_SPLITS"]),
        ([5, -1, 2], sample("string", 5), [splits, inner], ["ROW_SPLITS"] * 2),
        ([-1, 2], normal(5), [i64(4), ids], ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]),
        (-1, normal(0), [i64(2), i64([])], ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]),
    ]:
        default = text(b"?") if values.dtype == object else f32(9)
        yield case(
            "RaggedTensorToTensor",
            shape=i64(shape).view(Constant),
            values=values,
            default_value=default,
            row_partition_tensors=partitions,
            row_partition_types=kinds,
        )


FAMILIES = [
    unary,
    binary,
    other_elementwise,
    reductions,
    gradients,
    shapes,
    strided_slices,
    slicing,
    products,
    convolutions,
    neural,
    strings,
    host_data,
]
