"""Branches and loops with state in them, held against TensorFlow."""

import pytest
import replay
import tensorflow as tf
from support import TARGETS, answer, assert_answers, dv, tensorflow_loaders


class Model(tf.Module):
    def __init__(self):
        self.scale, self.steps = tf.Variable([2.0, -1.0]), tf.Variable(0)
        self.history = tf.Variable([0.0], shape=[None])

    def loop(self, x, n):
        tf.debugging.assert_non_negative(n)
        rows = x[:1]
        for i in tf.range(n):
            tf.autograph.experimental.set_loop_options(
                shape_invariants=[(rows, tf.TensorShape([None, 2]))]
            )
            if i % 2 == 0:
                self.steps.assign_add(1)
                x = x * self.scale
            rows = tf.concat([rows, x], 0)
        return {"rows": rows, "steps": self.steps.read_value()}

    def switch(self, x, n):
        self.history.assign(tf.concat([self.history, x[:, 0]], 0))
        y = tf.switch_case(n, [lambda: x[:1], lambda: x + self.scale, lambda: tf.zeros((3, 2))])
        return {"y": y, "history": self.history.read_value()}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("control") / "model", Model()
    specs = [tf.TensorSpec((None, 2), name="x"), tf.TensorSpec((), tf.int32, "n")]
    entries = {
        name: tf.function(getattr(model, name), input_signature=specs)
        for name in ("loop", "switch")
    }
    tf.saved_model.save(model, folder, entries)
    requests = [
        {"signature_name": name, "inputs": {"x": [[1.0, 2.0], [3.0, n]], "n": n}}
        for n in (0, 3, -1, 1, 2)
        for name in entries
    ]
    return folder, requests, replay.answers(replay.load(str(folder)), requests)


@pytest.mark.parametrize("target", TARGETS)
def test_compiled(saved, target):
    model, requests, expected = saved
    assert_answers(answer(model, requests, f"--target={target}"), expected)


@pytest.mark.parametrize("flags", [[], ["--no-freeze"]])
def test_converted(saved, flags, tmp_path):
    model, requests, expected = saved
    dv("convert", model, "-o", tmp_path / "clean", *flags)
    for loaded in tensorflow_loaders(tmp_path / "clean"):
        assert_answers(replay.answers(loaded, requests), expected)
