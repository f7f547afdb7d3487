"""Random graphs with many outputs of one shape, which fusion may give to one kernel."""

import random

import numpy as np
import pytest
import replay
import tensorflow as tf
from support import TARGETS, answer, assert_answers

WIDTH, COUNT = 12, 40
WEIGHTS = np.random.RandomState(0).randn(WIDTH, WIDTH).astype("f") / 4
STEPS = [
    lambda a, b: a + b,
    lambda a, b: a * tf.sigmoid(b),
    lambda a, b: tf.tanh(a),
    lambda a, b: tf.maximum(a, b),
    lambda a, b: tf.nn.softmax(a),
    lambda a, b: a - tf.reduce_mean(b, -1, keepdims=True),
    lambda a, b: a - tf.reduce_mean(b, 0, keepdims=True),
    lambda a, b: a @ WEIGHTS + b,
    lambda a, b: tf.nn.softmax(tf.matmul(a, b, transpose_b=True) / 8) @ b,
    lambda a, b: tf.cumsum(a, 1) / 8,
    lambda a, b: a[:, ::-1] + b,
]


def make_entry(seed):
    def entry(x):
        draw, values = random.Random(seed), [x]
        for _ in range(draw.randint(4, 10)):
            values.append(draw.choice(STEPS)(*draw.choices(values[-4:], k=2)))
        return {f"y{i}": y * (i + 2) for i, y in enumerate(draw.choices(values[1:], k=4))}

    rows = None if seed % 2 else 9
    return tf.function(entry, input_signature=[tf.TensorSpec([rows, WIDTH], name="x")])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("siblings")
    entries = {f"f{seed}": make_entry(seed) for seed in range(COUNT)}
    tf.saved_model.save(tf.Module(), str(folder), entries)
    x = np.random.RandomState(1).randn(9, WIDTH).tolist()
    requests = [{"signature_name": name, "inputs": {"x": x}} for name in entries]
    return folder, requests, replay.answers(replay.load(str(folder)), requests)


@pytest.mark.parametrize("target", TARGETS)
def test_every_output_is_right(saved, target):
    model, requests, expected = saved
    assert_answers(answer(model, requests, f"--target={target}"), expected)
