"""The fused ops that older tools wrote, and rarer ops of today."""

import numpy as np
import tensorflow as tf
from harness import (
    Case,
    Constant,
    case,
    composite,
    f32,
    failing,
    i32,
    integers,
    normal,
    sample,
    uniform,
)

raw = tf.raw_ops


def run_block(op):
    @composite(op)
    def block(x, unused_steps, **arguments):
        length = tf.maximum(tf.shape(x, tf.int64)[0] - unused_steps, 0)
        results = getattr(raw, op)(seq_len_max=length, x=x, **arguments)
        # Past the length, TensorFlow writes only the two states.
        return [results.cs, results.h, *(result[:length] for result in results)]

    return block


def fused():
    weights = {"w": normal(7, 16), "b": normal(16), "cs_prev": 2 * normal(2, 4)}
    weights |= {"h_prev": normal(2, 4), "wci": normal(4), "wcf": normal(4), "wco": normal(4)}
    for options in [{}, {"use_peephole": True, "cell_clip": 0.7}]:
        yield case(
            run_block("BlockLSTMV2"), x=normal(5, 2, 3), unused_steps=0, **weights, **options
        )
        options |= {"forget_bias": 0.3} if options else {}
        yield case(run_block("BlockLSTM"), x=normal(5, 2, 3), unused_steps=2, **weights, **options)
        yield case("LSTMBlockCell", x=normal(2, 3), **weights, **options)
    yield failing("LSTMBlockCell", x=normal(2, 4), **weights)
    gru = {"w_ru": normal(7, 8), "w_c": normal(7, 4), "b_ru": normal(8), "b_c": normal(4)}
    yield case("GRUBlockCell", x=normal(2, 3), h_prev=normal(2, 4), **gru)

    # With more than one image, TensorFlow reads rows of the first that it has cached.
    for mode, padding in [("REFLECT", "VALID"), ("SYMMETRIC", "SAME")]:
        options = {"input": normal(1, 4, 5, 2), "filter": normal(3, 2, 2, 3), "mode": mode}
        options |= {"paddings": [[0, 0], [1, 2], [3, 0], [0, 0]], "padding": padding}
        yield case("FusedPadConv2D", **options, strides=[1, 2, 1, 1])
        options |= {"size": [7, 4], "resize_align_corners": mode == "REFLECT"}
        yield case("FusedResizeAndPadConv2D", **options, strides=[1, 1, 2, 1])


def under_xla(op):
    @composite(op)
    def compiled(**arguments):
        return tf.function(lambda: getattr(raw, op)(**arguments), jit_compile=True)()

    return compiled


def approximate_top(jit_compile):
    @composite("ApproxTopK")
    def top(x, shape, **options):
        # TensorFlow wants the extents of the axis in the graph.
        x = tf.reshape(x, shape)
        return tf.function(lambda: raw.ApproxTopK(input=x, **options), jit_compile=jit_compile)()

    return top


def rarities():
    plain, compiled = approximate_top(False), approximate_top(True)
    yield case(plain, x=normal(4, 9), shape=[-1, 9], k=2)
    yield case(plain, x=normal(1, 600), shape=[-1, 600], k=3, aggregate_to_topk=False)
    smallest = {"k": 4, "reduction_dimension": 1, "is_max_k": False}
    yield Case(compiled, {"x": normal(4, 27), "shape": [4, 9, 3], **smallest}, varies=False)
    for options in [
        {"k": 1},
        {"k": 20},
        {"k": 20, "recall_target": 0.99},
        {"k": 20, "reduction_input_size_override": 9000},
    ]:
        options |= {"x": normal(2000), "shape": [1, 2000], "aggregate_to_topk": False}
        yield Case(compiled, options, varies=False)
    for name in ["Sum", "Prod", "Max", "Min"]:
        ids = {"segment_ids": [0, 0, 2, 5], "num_segments": 4}
        yield case(under_xla(f"Segment{name}V2"), data=normal(4, 2), **ids)
    for op in ["InplaceAdd", "InplaceSub", "InplaceUpdate"]:
        # TensorFlow changes the first input's own buffer.
        yield case(
            composite(op)(lambda x, op=op, **rest: getattr(raw, op)(x=raw.DeepCopy(x=x), **rest)),
            x=normal(5, 2),
            i=i32([3, -1, 5]),
            v=normal(3, 2),
        )
    for dtype in ["float32", "float64"]:
        yield case(
            composite("NextAfter")(lambda x, y: (raw.NextAfter(x1=x, x2=y) - x) * 2.0**60),
            x=normal(4, 3, dtype=dtype),
            y=normal(3, dtype=dtype),
        )
    for name in ["J0", "J1", "K0", "K0e", "K1", "K1e", "Y0", "Y1"]:
        yield case(f"Bessel{name}", x=uniform(0.1, 9, 7))
    for source, to in [
        ("float32", tf.bfloat16),
        ("float32", tf.float16),
        ("float64", tf.float16),
        ("float64", tf.bfloat16),
        ("complex64", tf.float16),
    ]:
        yield case("Cast", x=sample(source, 9), DstT=to, Truncate=True)
    yield case("DataFormatDimMap", x=integers(-4, 4, 3, 3))
    yield case("DataFormatDimMap", x=i32([1, -1]), src_format="NDHWC", dst_format="NCDHW")
    for shape in [(4,), (4, 2), (2,)]:
        yield case("DataFormatVecPermute", x=integers(0, 99, *shape), dst_format="WNCH")

    across = {"ksize": [1, 1, 1, 3], "strides": [1, 1, 1, 3], "padding": "VALID"}
    for op in ["MaxPool", "MaxPoolV2"]:
        yield case(op, input=normal(2, 3, 2, 6), **across)
    yield failing("MaxPool", input=normal(2, 3, 2, 4), **across)
    for spatial, batch in [([5, 6], [2, 3]), ([4, 3, 4], [2])]:
        yield case(
            "Conv",
            input=normal(*batch, *spatial, 2),
            filter=normal(*[2] * len(spatial), 2, 3),
            strides=[1, 2] + [1] * len(spatial),
            padding="SAME" if len(batch) == 1 else "VALID",
            batch_dims=len(batch),
        )


@composite("Qr", "Svd", "SelfAdjointEigV2")
def rebuild_complex(x):
    """The phases of the vectors are free, but their products are not."""
    q, r = tf.linalg.qr(x)
    s, u, v = raw.Svd(input=x)
    e, w = raw.SelfAdjointEigV2(input=tf.matmul(x, x, adjoint_a=True))
    whole = tf.matmul(u * s[:, None], v, adjoint_b=True)
    return q @ r, abs(r), s, whole, e, tf.matmul(w * e[:, None], w, adjoint_b=True)


def more_algebra():
    yield case(rebuild_complex, x=sample("complex128", 2, 4, 3))
    for dtype in ["float32", "complex128"]:
        yield case("Lu", input=sample(dtype, 2, 4, 4), output_idx_type="int64")
        for rows, fast in [(5, True), (2, True), (5, False), (2, False)]:
            sides = {"matrix": sample(dtype, 3, rows, 3), "rhs": sample(dtype, 3, rows, 2)}
            yield case("MatrixSolveLs", **sides, l2_regularizer=0.2, fast=fast)
        bands, rhs = sample(dtype, 2, 3, 5), sample(dtype, 2, 5, 2)
        yield case("TridiagonalSolve", diagonals=bands, rhs=rhs)
        heavy = bands + np.array([[0], [5], [0]], dtype)
        yield case("TridiagonalSolve", diagonals=heavy, rhs=rhs, partial_pivoting=False)
        above, on, below = np.split(bands, 3, 1)
        yield case("TridiagonalMatMul", superdiag=above, maindiag=on, subdiag=below, rhs=rhs)
    singular = f32([[1, 2], [2, 4]])
    yield failing("Lu", input=singular)
    sides = {"matrix": singular, "rhs": f32([[1], [3]]), "l2_regularizer": 0}
    yield case("MatrixSolveLs", **sides, fast=False)
    yield failing("MatrixSolveLs", **sides)


def sampling():
    seeds, seed = {"seed": 11, "seed2": -5}, {"seed": i32([-3, 8])}
    place = {"key": np.array([2**63 + 5], "uint64"), "counter": np.array([9, 7], "uint64")}
    for dtype in ["float32", "float64"]:
        alpha = np.array([[0.2, 1, 1.1], [30, 0.9, 4]], dtype).view(Constant)
        yield case("RandomGamma", shape=i32([7]), alpha=alpha, **seeds)
        yield case("StatelessRandomGammaV2", shape=i32([7, 2, 3]), alpha=alpha, **seed)
        yield case("StatelessRandomGammaV3", shape=[7, 2, 3], alpha=alpha, **place, alg=1)
    for dtype in ["float32", "int32", "int64"]:
        rate = f32([0, 0.4, 9.9, 10, 35, 4000]).view(Constant)
        yield case("RandomPoissonV2", shape=i32([9]), rate=rate, dtype=dtype, **seeds)
        yield case("StatelessRandomPoisson", shape=i32([9, 6]), lam=rate, dtype=dtype, **seed)
    yield failing("StatelessRandomGammaV2", shape=i32([7, 2]), alpha=f32([1, 2, 3]), **seed)


FAMILIES = [fused, rarities, more_algebra, sampling]
