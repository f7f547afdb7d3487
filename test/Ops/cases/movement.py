"""Ops that change shapes and move elements."""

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
    sample,
    text,
)
from tensorflow.compiler.tf2xla.ops import gen_xla_ops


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


def indexing():
    x = normal(4, 3, 2)
    yield case("GatherNd", params=x, indices=integers(0, 2, 2, 0).view(Constant))
    for depth in [1, 3]:
        yield case("GatherNd", params=x, indices=integers(0, 2, 2, depth))
    for policy, make in [("", failing), ("IGNORE", case)]:
        bad = {"indices": i64([[1, 2], [0, 3]]), "bad_indices_policy": policy}
        yield make("GatherNd", params=x, **bad)
        yield make("TensorScatterAdd", tensor=x, updates=normal(2, 2), **bad)
    twice = {"indices": i32([[0, 1], [0, 2], [0, 1]]), "updates": normal(3, 2)}
    for name in ["Update", "Add", "Sub", "Min", "Max"]:
        yield case(f"TensorScatter{name}", tensor=x, **twice)
    yield case("ScatterNd", **twice, shape=i32([2, 3, 2]))
    yield failing("ScatterNd", **twice, shape=i32([2, 2, 2]))
    for mode in ["REFLECT", "SYMMETRIC"]:
        yield case("MirrorPad", input=x, paddings=i32([[0, 0], [2, 1], [0, 1]]), mode=mode)
        yield case("MirrorPadGrad", input=normal(2, 7), paddings=[[0, 0], [1, 2]], mode=mode)
    yield failing("MirrorPad", input=normal(2), paddings=i32([[2, 0]]), mode="REFLECT")
    yield case("Roll", input=x, shift=i32([-5, 7, 1]), axis=[0, -2, 0])
    yield case("ReverseSequence", input=normal(9, 3), seq_lengths=integers(0, 4, 9), seq_dim=1)
    yield case("ReverseSequence", input=x, seq_lengths=i64([4, 2]), seq_dim=0, batch_dim=2)
    yield failing("ReverseSequence", input=x, seq_lengths=i32([4] * 4), seq_dim=1)
    yield case("Reverse", tensor=x, dims=[True, False, True])
    yield case("InvertPermutation", x=i32([2, 0, 3, 1]))
    yield failing("InvertPermutation", x=i32([0, 0]))
    yield case("UnravelIndex", indices=integers(0, 24, 9), dims=i32([2, 3, 4]))
    yield case("Concat", concat_dim=1, values=[x, -x])
    yield case("ConcatOffset", concat_dim=-1, shape=[i32([2, 3]), i32([2, 5]), i32([2, 1])])
    yield case("BroadcastArgs", s0=i32([3, 1]), s1=i32([2, 1, 4]))
    yield case("DeepCopy", x=x)
    yield case("GuaranteeConst", input=x)
    yield case("Empty", shape=i32([2, 3]), dtype="float32", init=True)
    for count in [1, 5]:
        yield case("LinSpace", start=f32(-1), stop=f32(0.3), num=i32(count))
    for source, target, shape in [("float32", "uint8", [3]), ("uint8", "int32", [3, 4])]:
        yield case("Bitcast", input=sample(source, *shape), type=target)


def blocks():
    yield case("SpaceToDepth", input=normal(2, 4, 6, 3), block_size=2)
    yield case("DepthToSpace", input=normal(2, 2, 3, 18), block_size=3)
    yield failing("SpaceToDepth", input=normal(1, 3, 2, 1), block_size=2)
    margins = i32([[1, 0], [0, 2]])
    yield case("SpaceToBatch", input=normal(2, 3, 4, 2), paddings=margins, block_size=2)
    yield case("BatchToSpace", input=normal(8, 3, 2, 2), crops=margins, block_size=2)
    yield case(
        "SpaceToBatchND", input=normal(2, 5, 4, 2), block_shape=i32([2, 3]), paddings=margins
    )
    yield case("BatchToSpaceND", input=normal(6, 2, 3), block_shape=[3], crops=i32([[1, 2]]))


def diagonals():
    x = normal(2, 3, 4)
    yield case("Diag", diagonal=normal(2, 3))
    yield case("DiagPart", input=normal(2, 3, 2, 3))
    yield case("MatrixDiag", diagonal=normal(2, 3))
    yield case("MatrixDiagPart", input=x)
    yield case("MatrixSetDiag", input=x, diagonal=normal(2, 3))
    for below, above in [(-1, 0), (0, -1), (1, 2)]:
        yield case("MatrixBandPart", input=x, num_lower=i32(below), num_upper=i32(above))
    for version, k, packed, options in [
        ("V2", 2, [2], {}),
        ("V2", [-1, 2], [4, 3], {}),
        ("V3", [-2, -1], [2, 2], {"align": "LEFT_RIGHT"}),
        ("V3", [-1, 2], [4, 3], {}),
        ("V3", [-2, 3], [6, 3], {"align": "RIGHT_RIGHT"}),
    ]:
        band, filler = (
            {"diagonal": normal(2, *packed).view(Constant), "k": k, **options},
            {"padding_value": f32(9)},
        )
        yield case(f"MatrixDiagPart{version}", input=x, k=k, **filler, **options)
        # TensorFlow's shape function is wrong for a band and an input of dynamic shape.
        yield case(
            f"MatrixSetDiag{version}",
            input=x.view(Constant),
            **band | {"diagonal": normal(2, *packed)},
        )
        yield case(f"MatrixDiag{version}", **band, **filler, num_rows=i32(3), num_cols=i32(4))
    yield case(
        "MatrixDiagV3", diagonal=normal(3), k=-1, num_rows=-1, num_cols=-1, padding_value=0.0
    )


def xla_slices():
    @composite("XlaDynamicSlice")
    def dynamic_slice(x, starts, sizes):
        return gen_xla_ops.xla_dynamic_slice(x, starts, sizes)

    @composite("XlaDynamicUpdateSlice")
    def dynamic_update_slice(x, update, starts):
        return gen_xla_ops.xla_dynamic_update_slice(x, update, starts)

    def update_layers(cache, new, starts):
        def update(layer):
            pair = [dynamic_update_slice(layer[:, j], new + j, starts) for j in range(2)]
            return tf.stack(pair, 1)

        return tf.stack([update(cache[:, 0]), cache[:, 1], update(cache[:, 2])], 1)

    def append_and_cut(cache, new, starts):
        joined = tf.stack([tf.concat([cache[:, j], new + j], 1) for j in range(2)], 1)
        return dynamic_update_slice(joined[:, :, :-1], joined[:, :, -1:], starts), joined[:, :, :1]

    new = normal(2, 1, 3).view(Constant)
    yield case(
        update_layers, cache=normal(2, 3, 2, 5, 3), new=normal(2, 1, 3), starts=i32([0, 2, 0])
    )
    yield case(append_and_cut, cache=normal(2, 2, 5, 3), new=new, starts=i32([0, 0, 2, 0]))
    for starts in [[0, 1, 2], [9, -2, 4]]:
        yield case(dynamic_slice, x=normal(3, 4, 5), starts=i32(starts), sizes=[1, 2, 3])
        yield case(
            dynamic_update_slice, x=normal(3, 4, 5), update=normal(3, 1, 2), starts=i32(starts)
        )
    yield case(dynamic_slice, x=sample("int32", 3, 4), starts=[-1, 7], sizes=[1, 2])
    yield case(
        dynamic_update_slice,
        x=sample("bool", 3, 4),
        update=sample("bool", 2, 2),
        starts=i64([2**40, 1]),
    )
    yield failing(dynamic_slice, x=normal(3, 4), starts=i32([0, 0]), sizes=[1, 5])
    yield failing(dynamic_update_slice, x=normal(3, 4), update=normal(3, 5), starts=i32([0, 0]))


FAMILIES = [shapes, strided_slices, slicing, indexing, blocks, diagonals, xla_slices]
