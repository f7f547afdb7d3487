"""The CPU's kernels that keep a tensor in the cache, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from support import dv

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype("f")


def check(folder, schedule, function, shape, samples):
    root = tf.Module()
    root.serve = tf.function(lambda x: {"y": function(x)}, input_signature=[tf.TensorSpec(shape)])
    tf.saved_model.save(root, str(folder / "model"), root.serve)
    dv("compile", folder / "model", "--dump", folder, "-o", folder / "m.dvm")
    assert f"schedule<{schedule}" in (folder / "plan.mlir").read_text()
    for x in samples:
        np.save(folder / "x.npy", x)
        for threads in (1, 2, 5):
            given = f"--input=x={folder / 'x.npy'}"
            dv("run", folder / "m.dvm", given, f"--threads={threads}", "-o", folder)
            np.testing.assert_allclose(np.load(folder / "y.npy"), function(x), 1e-4, 1e-4)


@pytest.mark.parametrize(
    ("size", "stride", "dilation", "padding"),
    [
        (3, 1, 1, "SAME"),
        (3, 2, 1, "SAME"),
        (5, 1, 1, "VALID"),
        (1, 3, 1, "SAME"),
        (2, 1, 2, "SAME"),
    ],
)
def test_a_band_of_lines_feeds_a_depthwise_window(size, stride, dilation, padding, tmp_path):
    first, second = normal(3, 3, 5, 100) / 7, normal(size, size, 100, 1)

    def block(x):
        return tf.raw_ops.DepthwiseConv2dNative(
            input=tf.nn.relu6(tf.nn.conv2d(x, first, 1, "SAME") + 0.5),
            filter=second,
            strides=[1, stride, stride, 1],
            padding=padding,
        )

    def pooled(x):
        return tf.nn.max_pool2d(tf.nn.conv2d(x, first, 1, "SAME"), size, stride, padding)

    samples = [normal(batch, 61, 53, 5) for batch in (0, 1, 3)]
    check(tmp_path, "band", block if dilation == 1 else pooled, [None, 61, 53, 5], samples)


@pytest.mark.parametrize("width", [3, 24, 64])
def test_attention_takes_its_keys_in_blocks(width, tmp_path):
    def attend(x):
        places = tf.range(tf.shape(x)[1])
        # The later queries see no key of the first block.
        mask = tf.where(tf.abs(places[:, None] - places) < 40, 0.0, -np.inf)
        scores = tf.einsum("bshd,bthd->bhts", x[::-1], x) / 3 + mask
        return tf.einsum("bhts,bshd->bthd", tf.nn.softmax(scores), x[..., 1:])

    samples = [normal(2, length, 2, width) for length in (1, 7, 257, 600)]
    samples[1][0, 3, 1, 0] = np.nan
    check(tmp_path, "attention", attend, [None, None, 2, width], samples)


@pytest.mark.parametrize("dtype", [tf.bool, tf.int8, tf.float16, tf.float64, tf.complex128])
def test_transpositions_pass_through_tiles(dtype, tmp_path):
    def turn(x):
        return tf.cast(tf.transpose(tf.cast(tf.floor(x), dtype), [2, 0, 1]), tf.float32)

    samples = [normal(*shape) * 2 for shape in [(2, 70, 131), (1, 1, 1), (3, 0, 5), (1, 33, 4)]]
    check(tmp_path, "transpose", turn, [None] * 3, samples)
