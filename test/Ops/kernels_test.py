"""Shapes large enough to reach each way in which the CPU's kernels divide their work."""

import harness
import numpy as np
import pytest
import tensorflow as tf
from harness import Constant, case, normal
from support import FLOAT_CPUS, answer, assert_answers, dv


def weights(*shape):
    """Scaled as a layer's are, so that results are near 1."""
    return np.array(normal(*shape) / np.sqrt(np.prod(shape[:-1])), "float32").view(Constant)


def convolve_fixed(x, w):
    return tf.nn.conv2d(tf.ensure_shape(x, [None, 13, 12, 128]), w, 1, "SAME")[..., ::50]


def convolve_padded(x, w):
    x = tf.pad(tf.ensure_shape(x, [None, 5, 5, w.shape[2]]), [[0, 0], [0, 1], [2, 1], [0, 0]])
    return tf.nn.conv2d(x, w, 2, "VALID"), tf.nn.depthwise_conv2d(
        x + 1, w[..., :1], [1] * 4, "SAME"
    )


def make_cases():
    # Several groups of panels, a last panel that is not full, and every height of tile.
    for rows in range(1, 10):
        yield case("MatMul", a=normal(rows, 301), b=weights(301, 21))
    yield case("MatMul", a=normal(13, 700), b=weights(700, 300))
    yield case(
        lambda a, b: tf.matmul(tf.tile(a, [30, 1]), b)[::29],
        a=normal(3, 4000),
        b=weights(4000, 130),
    )
    yield case(convolve_fixed, x=normal(2, 13, 12, 128), w=weights(3, 3, 128, 130))
    for depth in [3, 9]:
        yield case(convolve_padded, x=normal(2, 5, 5, depth), w=weights(3, 3, depth, 4))
    yield case("Pack", values=[normal(2, 3) for _ in range(30)], axis=1)
    x = np.linspace(-9, 9, 999, dtype="float32")
    yield case("Erf", x=x)
    # The logarithm holds the tail to a relative error.
    yield case(lambda x: tf.math.log(tf.math.erfc(x)), x=x)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    harness.seed("kernels")
    folder = tmp_path_factory.mktemp("kernels") / "model"
    return folder, *harness.save(list(make_cases()), folder)


@pytest.mark.parametrize(
    "flag", ["--threads=1", "--threads=3", *(f"--cpu={x}" for x in FLOAT_CPUS)]
)
def test_answers(saved, flag):
    model, labels, requests, expected = saved
    assert_answers(answer(model, requests, flag), expected, labels)


@pytest.mark.parametrize(("name", "machine"), [("avx512", 62), ("neon", 183)])
def test_other_processors_compile(saved, name, machine, tmp_path):
    dv("compile", saved[0], "--entry=case_23", f"--cpu={name}", "-o", tmp_path / "model.dvm")
    data = (tmp_path / "model.dvm").read_bytes()
    assert f"+{name}".encode() in data
    # The ELF header's number for the instruction set.
    assert data[data.index(b"\x7fELF") + 18] == machine
