"""Sparse and ragged tensors."""

import itertools

import numpy as np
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


def entries(*shape, dtype="float32", prefix="", names=("indices", "values", "shape")):
    """About half of a tensor's elements, in order, as an op's three arguments."""
    indices = i64(np.argwhere(RANDOM.rand(*shape) < 0.6))
    parts = indices, sample(dtype, len(indices)), i64(shape)
    return {prefix + name: part for name, part in zip(names, parts)}


def shuffled(parts):
    indices, values, shape = parts.values()
    order = RANDOM.permutation(len(values))
    return dict(zip(parts, [indices[order], values[order], shape]))


def several(*tensors):
    return dict(
        zip(["indices", "values", "shapes"], map(list, zip(*(x.values() for x in tensors))))
    )


def sparse_structure():
    x = entries(3, 4, 2, prefix="input_")
    yield case("SparseReorder", **shuffled(x))
    for shape, make in [([4, -1], case), ([24], case), ([5, -1], failing)]:
        yield make(
            "SparseReshape",
            input_indices=x["input_indices"],
            input_shape=x["input_shape"],
            new_shape=i64(shape),
        )
    rows = shuffled(entries(4, 4, dtype="string", names=("indices", "values", "dense_shape")))
    yield case("SparseFillEmptyRows", **rows | {"dense_shape": i64([6, 4])}, default_value="?")
    yield failing("SparseFillEmptyRows", **rows | {"dense_shape": i64([2, 4])}, default_value="?")
    for op in ["SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad"]:
        yield case(op, reverse_index_map=i64([3, 0]), grad_values=normal(5))
    for axis in [0, -1]:
        yield case("SparseConcat", **several(entries(4, 4), entries(4, 4)), concat_dim=axis)
    yield case("SparseSlice", **entries(4, 5), start=i64([1, 2]), size=i64([2, 9]))
    yield failing("SparseSlice", **entries(4, 5), start=i64([1, 2]), size=i64([-1, 2]))
    yield case("SparseSplit", split_dim=1, **entries(3, 5), num_split=3)
    dense = entries(4, 4, names=("sparse_indices", "sparse_values", "output_shape"))
    yield case("SparseToDense", **dense, default_value=f32(9))
    yield case("SparseToDense", **shuffled(dense), default_value=0.0, validate_indices=False)
    yield failing("SparseToDense", **shuffled(dense), default_value=0.0)
    yield failing("SparseToDense", **dense | {"output_shape": i64([4, 2])}, default_value=0.0)
    yield case(
        "SparseToDense",
        sparse_indices=i32([1, 3]),
        output_shape=[5],
        sparse_values="x",
        default_value="",
    )


def sparse_arithmetic():
    a, b = entries(4, 4, prefix="a_"), entries(4, 4, prefix="b_")
    for adjoint in [False, True]:
        yield case(
            "SparseTensorDenseMatMul", **a, b=normal(4, 4), adjoint_a=adjoint, adjoint_b=adjoint
        )
    yield failing("SparseTensorDenseMatMul", **a | {"a_shape": i64([2, 4])}, b=normal(4, 2))
    yield case("SparseTensorDenseAdd", **a, b=normal(4, 4))
    yield case("SparseAdd", **a, **b, thresh=f32(0.7))
    for op in ["SparseSparseMaximum", "SparseSparseMinimum"]:
        yield case(op, **a, **b)
    x = entries(3, 2, 4, prefix="sp_")
    for name, shape in [("Add", [4]), ("Mul", [3, 1, 4]), ("Div", [2, 1])]:
        yield case(f"SparseDenseCwise{name}", **x, dense=normal(*shape))
    yield case("SparseSoftmax", **x)
    for name, (axes, keep) in itertools.product(
        ["Sum", "Max", "SumSparse", "MaxSparse"], [([1], False), ([-1, 0], True)]
    ):
        yield case(
            f"SparseReduce{name}",
            **entries(3, 2, 4, prefix="input_"),
            reduction_axes=axes,
            keep_dims=keep,
        )


def crosses():
    columns = several(entries(4, 4, dtype="string"), entries(4, 5, dtype="int64"))
    columns["dense_inputs"] = [sample("string", 4, 2), sample("int64", 4, 1)]
    for hashed, buckets in [(False, 0), (True, 0), (True, 1000)]:
        output = {"hashed_output": hashed, "num_buckets": buckets, "hash_key": 0xDECAFCAFFE}
        dtype = tf.int64 if hashed else tf.string
        alike = {name: parts[hashed : hashed + 1] * 2 for name, parts in columns.items()}
        yield case("SparseCross", **alike, **output, out_type=dtype, internal_type=dtype)
        yield case(
            "RaggedCross",
            ragged_values=[sample("int64", 5)],
            ragged_row_splits=[i64([0, 2, 2, 3, 5])],
            sparse_indices=columns["indices"],
            sparse_values=columns["values"],
            sparse_shape=columns["shapes"],
            dense_inputs=columns["dense_inputs"],
            input_order="SDRSD",
            **output,
            out_values_type=dtype,
            out_row_splits_type=tf.int64,
        )
    yield case("SparseCrossV2", **columns, sep=text(b"+"))
    for strong in [False, True]:
        # TensorFlow crashes on a strong hash of dense integers.
        columns["dense_inputs"] = columns["dense_inputs"][: 2 - strong]
        yield case(
            "SparseCrossHashed",
            **columns,
            num_buckets=i64(997),
            strong_hash=strong,
            salt=i64([3, 5]),
        )


def sets():
    a, b = (entries(4, 5, dtype="string", prefix=f"set{i}_") for i in (1, 2))
    for operation in ["a-b", "b-a", "intersection", "union"]:
        yield case(
            "DenseToDenseSetOperation",
            set1=integers(-2, 4, 3, 2, 4),
            set2=integers(-2, 4, 3, 2, 3),
            set_operation=operation,
        )
    yield case("DenseToSparseSetOperation", set1=sample("string", 4, 2), **b, set_operation="union")
    yield case("SparseToSparseSetOperation", **a, **b, set_operation="a-b")
    yield case("SetSize", **entries(4, 5, dtype="string", prefix="set_"))
    for normalize in [False, True]:
        yield case(
            "EditDistance",
            **entries(5, 4, dtype="string", prefix="hypothesis_"),
            **entries(4, 5, dtype="string", prefix="truth_"),
            normalize=normalize,
        )
    for width, paths in [(1, 1), (4, 3), (50, 2)]:
        yield case(
            "CTCBeamSearchDecoder",
            inputs=2 * normal(9, 2, 4),
            sequence_length=i32([9, 4]),
            beam_width=width,
            top_paths=paths,
            merge_repeated=width == 4,
        )
    for merge, blank in [(False, -1), (True, 0)]:
        yield case(
            "CTCGreedyDecoder",
            inputs=normal(9, 2, 3),
            sequence_length=i32([9, 4]),
            merge_repeated=merge,
            blank_index=blank,
        )


@composite("RaggedTensorToVariant", "RaggedTensorFromVariant")
def through_variants(splits, values, batched):
    encoded = tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=splits, rt_dense_values=values, batched_input=batched
    )
    return tf.raw_ops.RaggedTensorFromVariant(
        encoded_ragged=encoded[::-1] if batched else encoded,
        input_ragged_rank=-1,
        output_ragged_rank=len(splits),
        Tvalues=values.dtype,
    )


def ragged():
    # A double would round the first distance down to a multiple of the step.
    ends, steps = i64([0, 2**62 + 1]), i64([2**61, -(2**61)])
    yield case("RaggedRange", starts=ends, limits=ends[::-1], deltas=steps)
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
    nested = {"params_nested_splits": [splits, inner], "params_dense_values": normal(5, 2)}
    for indices in [i32(0), i32([2, 0, 1, 0]), integers(0, 3, 5, 2)]:
        yield case("RaggedGather", **nested, indices=indices, OUTPUT_RAGGED_RANK=1 + indices.ndim)
    yield failing("RaggedGather", **nested, indices=i32([3]), OUTPUT_RAGGED_RANK=2)
    yield case(
        "RaggedRange",
        starts=integers(-3, 3, 9),
        limits=i32(2),
        deltas=sample("int32", 9) // 50 * 2 + 1,
    )
    yield case(
        "RaggedRange", starts=f32([0, 0.5]), limits=f32([1, 0]), deltas=f32(0.1), Tsplits="int32"
    )
    yield failing("RaggedRange", starts=0, limits=1, deltas=i32(0))
    yield case(
        "RaggedTensorToSparse", rt_nested_splits=[splits, inner], rt_dense_values=normal(5, 2)
    )
    yield case(
        "RaggedFillEmptyRows",
        value_rowids=ids,
        values=normal(5),
        nrows=i64(4),
        default_value=f32(9),
    )
    for levels, batched in itertools.product([[], [inner], [splits, inner]], [False, True]):
        yield case(
            through_variants,
            splits=levels,
            values=normal(5, 2).view(Constant) if levels else normal(5, 2),
            batched=batched,
        )


FAMILIES = [sparse_structure, sparse_arithmetic, crosses, sets, ragged]
