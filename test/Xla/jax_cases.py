"""JAX functions that between them use StableHLO's ops, with each attribute.

A case is a function and its arguments. An extent of BATCH is also tried as a symbol.
"""

import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

BATCH = 7
RANDOM = np.random.RandomState(0)
SPECIAL = np.array([0.0, -0.0, 2.5, -1.5, np.inf, -np.inf, np.nan], "float32")


def normal(*shape, dtype="float32"):
    values = RANDOM.standard_normal(shape)
    if "complex" in dtype:
        values = values + 1j * RANDOM.standard_normal(shape)
    return np.asarray(values, dtype)


def uniform(low, high, *shape):
    return RANDOM.uniform(low, high, shape).astype("float32")


def integers(low, high, *shape, dtype="int32"):
    return RANDOM.randint(low, high, shape).astype(dtype)


def flags(*shape):
    return RANDOM.rand(*shape) < 0.5


def floats():
    total = "abs cbrt ceil cos exp expm1 floor is_finite logistic neg sign sin tan tanh erf erfc"
    for name in [*total.split(), "asinh", "atan", "sinh", "cosh", "square"]:
        yield getattr(lax, name), normal(BATCH, 3)
        yield getattr(lax, name), SPECIAL
    for name in ["log", "log1p", "sqrt", "rsqrt", "lgamma", "digamma", "acosh", "bessel_i1e"]:
        yield getattr(lax, name), uniform(1, 5, BATCH)
    for name in ["acos", "asin", "atanh", "erf_inv"]:
        yield getattr(lax, name), uniform(-0.9, 0.9, BATCH)
    for name in [
        "add",
        "sub",
        "mul",
        "div",
        "rem",
        "max",
        "min",
        "atan2",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
    ]:
        yield getattr(lax, name), normal(BATCH, 2), normal(BATCH, 2)
        yield getattr(lax, name), SPECIAL, np.roll(SPECIAL, 3)
    yield lax.pow, uniform(0, 3, BATCH), normal(BATCH)
    yield lax.zeta, uniform(2, 4, BATCH), uniform(1, 3, BATCH)
    yield lax.polygamma, np.float32([1, 2, 3]), uniform(1, 3, 3)
    yield lax.clamp, np.float32(-0.5), normal(BATCH), uniform(0, 1, BATCH)
    for method in lax.RoundingMethod:
        yield partial(lax.round, rounding_method=method), np.arange(-12, 12, dtype="float32") / 4
    wide = normal(40) * np.float32(10) ** integers(-7, 7, 40).astype("float32")
    for exponent, mantissa in [(5, 10), (8, 7), (4, 3), (8, 0)]:
        rounded = partial(lax.reduce_precision, exponent_bits=exponent, mantissa_bits=mantissa)
        yield rounded, np.concatenate([wide, SPECIAL])
    yield (lambda x: lax.exp(x) + x), normal(BATCH, dtype="float64")
    yield (lambda x: lax.optimization_barrier(x * 2)), normal(BATCH)


def whole_numbers():
    for dtype in ["int8", "uint16", "int32", "uint64"]:
        x, y = (integers(-99, 99, BATCH, 4, dtype=dtype) for _ in "xy")
        y[0], x[1], y[1] = 0, np.iinfo(dtype).min, np.int8(-1).astype(dtype)
        for name in [
            "add",
            "sub",
            "mul",
            "div",
            "rem",
            "max",
            "min",
            "lt",
            "ge",
            "bitwise_and",
            "bitwise_or",
            "bitwise_xor",
        ]:
            yield getattr(lax, name), x, y
        for name in ["bitwise_not", "clz", "population_count", "neg", "sign"]:
            yield getattr(lax, name), y
        for name in ["shift_left", "shift_right_arithmetic", "shift_right_logical"]:
            yield getattr(lax, name), x, integers(-2, 70, BATCH, 4, dtype=dtype)
    for name in ["bitwise_and", "bitwise_or", "bitwise_xor", "max", "min", "lt", "ge", "eq"]:
        yield getattr(lax, name), flags(BATCH, 2), flags(BATCH, 2)
    yield lax.bitwise_not, flags(BATCH)
    yield lax.select, flags(BATCH), normal(BATCH), normal(BATCH)
    yield lax.select, np.bool_(True), normal(BATCH), normal(BATCH)


def conversions():
    for dtype in ["bool", "int8", "uint8", "int64", "float16", "float64", "complex64"]:
        yield partial(lax.convert_element_type, new_dtype=dtype), SPECIAL * 70
        yield partial(lax.convert_element_type, new_dtype=dtype), integers(-300, 300, BATCH)
    yield (lambda x: lax.optimization_barrier(x.astype("bfloat16")).astype("float32")), normal(9)
    yield partial(lax.bitcast_convert_type, new_dtype="int32"), normal(BATCH)
    yield partial(lax.bitcast_convert_type, new_dtype="uint8"), normal(BATCH)
    yield (
        partial(lax.bitcast_convert_type, new_dtype="uint32"),
        integers(0, 99, 3, 2, dtype="int16"),
    )
    z = normal(BATCH, dtype="complex64")
    for name in ["real", "imag", "abs", "conj", "sign", "exp", "log", "sqrt", "neg"]:
        yield getattr(lax, name), z
    yield lax.complex, normal(BATCH), normal(BATCH)
    yield (lambda a, b: a * b / (a - b)), z, z[::-1] + 1


def movement():
    x = normal(BATCH, 3, 4)
    yield (lambda x: x.transpose(2, 0, 1)), x
    yield (lambda x: x.reshape(-1, 2, 2)), x
    yield (lambda x: x[::-1, :, ::-1]), x
    yield (lambda x: x[1:, ::2, 1:4:2]), x
    yield (lambda x: lax.slice(x, (0, 1, 0), (x.shape[0], 3, 4), (2, 1, 3))), x
    yield (lambda x: jnp.concatenate([x, x * 2, x[:1]])), x
    yield (lambda x: lax.broadcast_in_dim(x, (2, x.shape[0], 5, 4), (1, 2, 3))), x[:, :1]
    yield (lambda x: lax.broadcasted_iota("float32", x.shape, 0) * x.shape[0]), x
    yield (lambda x: jnp.tril(x) + jnp.eye(3, 4)), x
    for padding in [[(1, 2, 0), (0, 0, 2), (-1, 1, 0)], [(-1, -2, 1), (2, 0, 0), (0, -3, 3)]]:
        yield partial(lax.pad, padding_config=padding), x, np.float32(9)
    unchecked = {"allow_negative_indices": False}
    for start in [-9, 1, 99]:
        at = np.int32(start)
        yield (lambda x, i: lax.dynamic_slice(x, (i, i, i), (2, 2, 3), **unchecked)), x, at
        yield (lambda x, i: lax.dynamic_update_slice(x, -x[:2, :1], (i, i, i), **unchecked)), x, at


def indexing():
    x, at = normal(BATCH, 5, 3), integers(-2, 9, 4, 2)
    for mode in ["clip", "fill"]:
        yield partial(jnp.take, axis=0, mode=mode), x, at
        yield partial(jnp.take, axis=1, mode=mode), x, at
        yield partial(jnp.take_along_axis, axis=1, mode=mode), x, integers(-1, 7, BATCH, 2, 3)
    yield (lambda x, i: x[i[:, 0], :, i[:, 1]]), x, at
    yield (lambda x, i: x[i]), x, at.astype("uint8")
    window = jax.vmap(lambda x, i: lax.dynamic_slice(x, (i, i), (2, 2)))
    yield window, x, integers(-1, 6, BATCH)
    yield (
        jax.vmap(lambda x, i: lax.dynamic_update_slice(x, -x[:2], (i, i))),
        x,
        integers(0, 6, BATCH),
    )
    for how in ["add", "multiply", "min", "max"]:
        yield (lambda x, i, u, how=how: getattr(x.at[i], how)(u)), x, at, normal(4, 2, 5, 3)
    yield (lambda x, i: x.at[:, i, 1:].set(8.0)), x, np.int32([4, 0, 6])
    yield (lambda x, i: x.at[i[:, 0], i[:, 1]].add(1.0)), x, at
    yield jax.vmap(lambda x, i: x.at[i].add(2.0)), x, integers(-1, 7, BATCH, 4)
    yield (lambda x, i: x.at[i].apply(jnp.sin)), x, np.int32([1, 1, 3])
    yield partial(jax.ops.segment_sum, num_segments=3), x, integers(0, 4, BATCH)
    yield partial(jnp.bincount, length=5), integers(0, 7, BATCH)


def products():
    for equation in [
        "ij,jk->ik",
        "bij,bjk->kbi",
        "bhqd,bhkd->bhqk",
        "ijk,lkj->il",
        "i,j->ij",
        "i,i->",
    ]:
        sizes = {"b": BATCH, "i": 3, "j": 4, "k": 5, "l": 2, "h": 2, "q": 3, "d": 6}
        shapes = [[sizes[axis] for axis in term] for term in equation.split("->")[0].split(",")]
        yield partial(jnp.einsum, equation), *(normal(*shape) for shape in shapes)
    narrow = integers(-128, 128, BATCH, 40, dtype="int8")
    yield partial(jnp.dot, preferred_element_type="int32"), narrow, narrow[:3].T
    yield partial(jnp.dot, precision="highest"), normal(BATCH, 3, dtype="complex64"), normal(3, 2)
    q, k, v = (normal(BATCH, 5, 2, 8) for _ in "qkv")
    yield partial(jax.nn.dot_product_attention, is_causal=True), q, k, v
    convolve = partial(lax.conv_general_dilated, window_strides=(1, 1), padding="SAME")
    usual = partial(convolve, dimension_numbers=("NHWC", "HWIO", "NHWC"))
    image = normal(BATCH, 6, 5, 4)
    yield usual, image, normal(3, 3, 4, 5)
    yield partial(usual, window_strides=(2, 2)), normal(2, BATCH, 5, 4), normal(3, 3, 4, 5)
    yield (
        partial(usual, window_strides=(2, 1), padding=[(2, -1), (0, 3)]),
        image,
        normal(2, 3, 4, 5),
    )
    yield partial(usual, rhs_dilation=(2, 1), feature_group_count=2), image, normal(3, 2, 2, 6)
    yield partial(usual, feature_group_count=4), image, normal(3, 3, 1, 8)
    yield partial(usual, lhs_dilation=(2, 3), padding=[(2, 1), (1, 1)]), image, normal(3, 2, 4, 2)
    yield partial(usual, batch_group_count=2), image[:4], normal(3, 3, 4, 6)
    yield partial(convolve, dimension_numbers=("NCWH", "OHIW", "CHNW")), image, normal(2, 3, 6, 2)
    yield partial(convolve, window_strides=[2]), normal(BATCH, 2, 9), normal(3, 2, 4)
    yield (
        partial(convolve, window_strides=[1, 2, 1]),
        normal(BATCH, 2, 3, 4, 3),
        normal(3, 2, 2, 2, 2),
    )
    yield partial(lax.conv_transpose, strides=(2, 2), padding="SAME"), image, normal(3, 3, 4, 2)


def reductions():
    x = normal(BATCH, 5, 6)
    for name, axis in itertools.product(["sum", "prod", "max", "min", "argmax", "argmin"], [0, 2]):
        yield partial(getattr(jnp, name), axis=axis), x
    yield jnp.argmax, SPECIAL
    yield partial(jnp.argmin, axis=1), integers(0, 3, BATCH, 9)
    yield partial(jnp.any, axis=1), flags(BATCH, 2)
    yield partial(jnp.all, axis=(0, 1)), flags(BATCH, 2, 3)
    yield (lambda x: lax.reduce(x, np.int32(0), lax.bitwise_xor, [0])), integers(0, 99, BATCH, 3)
    yield (lambda x: lax.reduce(x, np.float32(0), jnp.hypot, [0, 2])), x
    yield partial(jnp.sum, axis=1), x[:, :0]
    for function in [jax.nn.softmax, jax.nn.log_softmax, jax.nn.standardize, jax.nn.logsumexp]:
        yield partial(function, axis=-1), x
    for function in [lax.cumsum, lax.cumprod, lax.cummax, lax.cumlogsumexp]:
        yield partial(function, axis=1), x
        yield partial(function, axis=0, reverse=True), x

    def pool(start, combine, *window, **dilations):
        return lambda x: lax.reduce_window(x, np.float32(start), combine, *window, **dilations)

    largest = pool(-np.inf, lax.max, (1, 3, 2), (1, 2, 2), "SAME")
    yield largest, x
    yield pool(0, lax.add, (2, 2, 3), (1, 1, 2), [(0, 0), (1, 2), (0, 1)]), x
    dilated = {"base_dilation": (1, 2, 1), "window_dilation": (1, 1, 2)}
    yield pool(np.inf, lax.min, (1, 2, 2), (1, 1, 1), "VALID", **dilated), x
    yield pool(0, jnp.hypot, (1, 2, 2), (1, 1, 2), "SAME"), x
    yield pool(-np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME"), normal(BATCH, 6, 5, 3)
    yield jax.grad(lambda x: (largest(x) ** 2).sum()), x


def sorting():
    x, ties = normal(BATCH, 9), integers(0, 3, BATCH, 9)
    yield partial(jnp.sort, axis=0), x
    yield jnp.sort, SPECIAL
    yield jnp.argsort, ties
    yield partial(jnp.argsort, descending=True), ties
    yield (lambda a, b: lax.sort((a, b), num_keys=2)), ties, x
    yield partial(lax.top_k, k=3), x
    yield partial(lax.top_k, k=4), ties
    yield (lambda x: lax.top_k(x.T, x.shape[0] - 1)), x
    yield partial(lax.approx_max_k, k=2), x
    yield partial(lax.approx_min_k, k=2, reduction_dimension=0), x
    yield partial(jnp.median, axis=1), x
    yield jnp.searchsorted, np.sort(x[0]), x


def control_flow():
    x = normal(BATCH, 3)
    for flag in [False, True]:
        yield (lambda p, x: lax.cond(p, jnp.sin, jnp.cos, x)), np.bool_(flag), x
    for index in [-1, 1, 8]:
        yield (lambda i, x: lax.switch(i, [jnp.sin, jnp.abs, jnp.exp], x)), np.int32(index), x
    yield (lambda x: lax.while_loop(lambda x: abs(x).sum() < 99, lambda x: x * 2, x)), x
    yield (lambda x, n: lax.fori_loop(0, n, lambda i, y: y * x + i, x)), x, np.int32(3)
    yield (lambda x: lax.scan(lambda h, row: (jnp.tanh(h + row),) * 2, x[0], x, reverse=True)), x
    yield (lambda x: lax.map(lambda row: lax.cond(row[0] > 0, jnp.sin, jnp.cumsum, row), x)), x
    yield jax.jit(lambda x: jax.jit(jnp.sin)(x) + jax.checkpoint(jnp.cos)(x)), x


def random_bits():
    def draw(kind, sample):
        return lambda seed, x: sample(jax.random.key(seed, impl=kind), x)

    for kind in ["threefry2x32", "rbg"]:
        for sample in [
            lambda key, x: jax.random.bits(key, x.shape, "uint32"),
            lambda key, x: jax.random.normal(jax.random.split(key)[1], x.shape, "float32"),
            lambda key, x: jax.random.categorical(key, x),
        ]:
            yield draw(kind, sample), np.uint32(5), normal(BATCH, 3)
    state = integers(0, 2**31, 4, dtype="uint32")
    for algorithm, dtype in itertools.product(lax.RandomAlgorithm, ["uint32", "uint64"]):
        for shape in [(5, 3), (3, 4), ()]:
            yield (
                partial(lax.rng_bit_generator, shape=shape, dtype=dtype, algorithm=algorithm),
                state,
            )


def matrices():
    x = normal(BATCH, 4, 4) + 3 * np.eye(4, dtype="float32")
    tall, square = normal(BATCH, 5, 3), x @ x.transpose(0, 2, 1)
    for function in [jnp.linalg.inv, jnp.linalg.det, lax.linalg.lu]:
        yield function, x
    yield jnp.linalg.cholesky, square
    yield jnp.linalg.cholesky, -square[0]
    yield jnp.linalg.solve, x, normal(BATCH, 4, 2)
    yield jnp.linalg.qr, tall
    yield partial(jnp.linalg.qr, mode="complete"), tall
    yield jnp.linalg.eigvalsh, square
    yield jnp.linalg.eigvalsh, square[0] * np.nan
    yield partial(jnp.linalg.svd, compute_uv=False), tall
    # A vector's sign is free.
    yield (lambda x: abs(jnp.linalg.eigh(x)[1])), square.astype("float64")
    yield jnp.linalg.pinv, tall
    for left, lower, turned, unit in itertools.product([False, True], repeat=4):
        form = {"left_side": left, "lower": lower, "transpose_a": turned, "unit_diagonal": unit}
        yield partial(lax.linalg.triangular_solve, **form), x[0], x[1]
    signal = normal(BATCH, 4, 6)
    for name in ["fft", "ifft", "rfft", "fft2", "rfft2"]:
        yield getattr(jnp.fft, name), signal
    yield (lambda x: jnp.fft.irfft2(jnp.fft.rfft2(x) ** 2)), signal


FAMILIES = [
    floats,
    whole_numbers,
    conversions,
    movement,
    indexing,
    products,
    reductions,
    sorting,
    control_flow,
    random_bits,
    matrices,
]
