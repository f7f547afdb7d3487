"""Products, convolutions and attention on tensor cores, with each choice forced in turn."""

import harness
import numpy as np
import pytest
import tensorflow as tf
from cuda_kernels_test import large, weights
from harness import case, normal
from support import answer, assert_answers, dv, needs_cuda

pytestmark = needs_cuda

# Each of these keeps so few bits of an operand that float32's tolerance cannot hold.
ROUNDINGS = {"--tf32": 2**-10, "--precision=float16": 2**-10, "--precision=bfloat16": 2**-7}


def products():
    for rows, depth, columns in [(1, 64, 40), (33, 37, 45), (130, 200, 70), (9, 900, 8)]:
        w, b = weights(depth, columns), weights(columns)
        yield large(lambda x, w=w, b=b: tf.nn.relu(x @ w + b), rows, depth)
    yield large(lambda x: tf.matmul(x, x[::-1], transpose_b=True) / 6, 3, 20, 36)
    yield large(lambda x: x @ x[:, :40] / 6, 2, 130, 40)
    yield case("MatMul", a=normal(9, 40), b=weights(40, 33))
    yield case("Conv2D", input=normal(2, 6, 5, 4), filter=weights(3, 3, 4, 9), **window(1, "SAME"))
    for depth, size, stride, padding, dilation in [
        (3, 5, 2, "SAME", 1),
        (8, 3, 1, "SAME", 2),
        (20, 3, 2, "VALID", 1),
        (40, 1, 1, "SAME", 1),
    ]:
        w = weights(size, size, depth, 20)
        how = {"strides": stride, "padding": padding, "dilations": dilation}
        yield large(lambda x, w=w, how=how: tf.nn.conv2d(x, w, **how), 2, 11, 9, depth)
    w = weights(2, 3, 3, 8, 12)
    yield large(lambda x: tf.nn.conv3d(x, w, [1, 1, 2, 1, 1], "SAME"), 2, 4, 5, 6, 8)


def window(stride, padding):
    return {"strides": [1, stride, stride, 1], "padding": padding}


def attend(q, k, v, mask=None):
    scores = tf.matmul(q, k, transpose_b=True) * q.shape[-1] ** -0.5
    if mask is not None:
        scores = mask(scores)
    return tf.nn.softmax(scores) @ v


def attention():
    def causal(scores):
        return tf.where(tf.range(70)[:, None] >= tf.range(70), scores, -np.inf)

    def hides_the_first_keys(scores):
        return scores + np.where(np.arange(70) < 66, -np.inf, 0).astype("float32")

    for mask in (None, causal, hides_the_first_keys):
        yield large(lambda x, mask=mask: attend(x, x[::-1], x[..., :5], mask), 2, 70, 12)
    yield large(lambda x: attend(x[:, :5], x, x), 1, 40, 128)
    for heads, width in [(2, 8), (3, 20)]:
        wq, wk, wv = (weights(24, heads * width) for _ in range(3))

        def layer(x, ws=(wq, wk, wv), heads=heads, width=width):
            q, k, v = (
                tf.transpose(tf.reshape(x @ w, [2, -1, heads, width]), [0, 2, 1, 3]) for w in ws
            )
            return tf.reshape(tf.transpose(attend(q, k, v), [0, 2, 1, 3]), [2, -1, heads * width])

        yield large(layer, 2, 19, 24)

    def open_lengths(q, k):
        q, k = (tf.ensure_shape(x, [None, None, 8]) for x in (q, k))
        return attend(q, k, k)

    yield case(open_lengths, q=normal(2, 5, 8), k=normal(2, 9, 8))


FAMILIES = [products, attention]


def save(family, folders):
    harness.seed(family.__name__)
    folder = folders.mktemp("tensor_cores") / "model"
    return folder, *harness.save(list(family()), folder)


@pytest.fixture(scope="module")
def saved_products(tmp_path_factory):
    return save(products, tmp_path_factory)


@pytest.fixture(scope="module")
def saved_attention(tmp_path_factory):
    return save(attention, tmp_path_factory)


def check(saved, *flags, **tolerance):
    model, labels, requests, expected = saved
    answers = answer(model, requests, "--target=cuda-sim", *flags)
    assert_answers(answers, expected, labels, **tolerance)
    return answers


def count_schedules(saved, kind, tmp_path):
    dv("compile", saved[0], "--target=cuda-sim", "--emit=plan", "-o", tmp_path / "plan.mlir")
    return sum(f"schedule<{kind}" in line for line in (tmp_path / "plan.mlir").open())


def test_the_cases_reach_tensor_cores(saved_products, saved_attention, tmp_path):
    assert count_schedules(saved_products, "mma", tmp_path) >= 13
    assert count_schedules(saved_attention, "attention", tmp_path) >= 7


@pytest.mark.parametrize(
    "flags",
    [
        "--arch=sm_80",
        "--arch=sm_75",
        "--arch=sm_80 --tile=32x32 --splits=2",
        "--arch=sm_80 --tile=64x64 --splits=1",
        "--arch=sm_80 --tile=64x64 --splits=16",
        "--arch=sm_80 --tile=128x64 --splits=3",
    ],
)
def test_products_keep_float32s_accuracy(saved_products, flags):
    check(saved_products, *flags.split())


@pytest.mark.parametrize("chip", ["sm_75", "sm_80"])
def test_attention_keeps_float32s_accuracy(saved_attention, chip):
    check(saved_attention, f"--arch={chip}")


@pytest.mark.parametrize("flag", ROUNDINGS)
@pytest.mark.parametrize("family", ["saved_products", "saved_attention"])
def test_lower_precisions_are_as_near_as_their_rounding(family, flag, request):
    saved, bound = request.getfixturevalue(family), 8 * ROUNDINGS[flag]
    answers = check(saved, "--arch=sm_80", flag, rtol=bound, atol=bound)
    with pytest.raises(AssertionError, match="wrong answers"):
        assert_answers(answers, saved[-1])
