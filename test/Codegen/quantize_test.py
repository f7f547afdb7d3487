"""--quantize=int8, and models whose weights are already bytes, against TensorFlow."""

import json
import re

import numpy as np
import pytest
import tensorflow as tf
from support import CPUS, answer, dv, tool

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype("f")


def weights(*shape):
    return normal(*shape) / np.float32(np.prod(shape[:-1]) ** 0.5)


class Model:
    """A saved function, its requests, and TensorFlow's answers."""

    def __init__(self, folder, function, *samples):
        root = tf.Module()
        spec = tf.TensorSpec([None, *samples[0].shape[1:]], samples[0].dtype, "x")
        root.serve = tf.function(function, input_signature=[spec])
        self.folder, self.path = folder, folder / "model"
        tf.saved_model.save(root, str(self.path), root.serve)
        self.requests = [{"inputs": {"x": x.tolist()}} for x in samples]
        self.expected = [root.serve(x) for x in samples]
        self.file = folder / "requests.jsonl"
        self.file.write_text("".join(json.dumps(x) + "\n" for x in self.requests))
        self.calibrated = "--quantize=int8", f"--calibrate={self.file}"

    def compile(self, *flags):
        done = dv("compile", self.path, *flags, "-o", self.folder / "m.dvm")
        return done.stderr, (self.folder / "m.dvm").stat().st_size

    def answer(self):
        return [line["outputs"] for line in answer(self.folder / "m.dvm", self.requests)]

    def find_errors(self):
        """Each output's largest error, and its largest magnitude."""
        got = self.answer()
        return {
            name: (
                max(np.abs(a[name] - b[name].numpy()).max() for a, b in zip(got, self.expected)),
                max(np.abs(b[name]).max() for b in self.expected),
            )
            for name in got[0]
        }


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    first, second, odd = weights(5, 5, 3, 24), weights(3, 3, 24, 40), weights(3, 3, 3, 41)
    dense, table, square = weights(40, 700), normal(3000, 40), weights(40, 40)

    def serve(x):
        image = tf.nn.conv2d(tf.nn.relu(tf.nn.conv2d(x, first, 2, "SAME")), second, 1, "SAME")
        rows = tf.reshape(image, [-1, 40])
        state = rows
        for _ in tf.range(tf.shape(x)[1] // 3):
            state = tf.tanh(state @ square)
        return {
            "image": image,
            "padded": tf.nn.conv2d(x - 3, odd, 1, "SAME", dilations=2),
            "dense": rows @ dense,
            "looped": state,
            "rows": tf.gather(table, tf.range(tf.shape(x)[0] * 9) * 7),
        }

    return Model(tmp_path_factory.mktemp("layers"), serve, normal(1, 9, 7, 3), normal(3, 9, 7, 3))


def test_weights_alone_need_no_data(layers):
    _, whole = layers.compile()
    _, size = layers.compile("--quantize=int8")
    assert size < whole / 2
    for name, (error, largest) in layers.find_errors().items():
        assert 1e-4 < error / largest < 0.03, name


def test_the_reported_errors_are_the_real_ones(layers):
    report, _ = layers.compile(*layers.calibrated)
    reported = dict(re.findall(r"output '(\w+)' of .* at most (\S+),", report))
    for name, (error, largest) in layers.find_errors().items():
        assert error == pytest.approx(float(reported[name]), rel=0.02), name
        assert error / largest < 0.06, name
    dv("compile", layers.path, *layers.calibrated, "--emit=plan", "-o", layers.folder / "plan.mlir")
    assert (
        len(re.findall(r"core.(conv|dot).*xi32>$", (layers.folder / "plan.mlir").read_text(), re.M))
        == 5
    )


@pytest.mark.parametrize("inputs", ["ui8", "i8"])
def test_each_type_of_activations_gives_the_evaluators_sums(layers, inputs, tmp_path):
    """Plain code stands in for a dot-product instruction that this processor lacks."""
    layers.compile(*layers.calibrated, "--cpu=sse2")
    wanted = layers.answer()
    dv("compile", layers.path, *layers.calibrated, "--emit=core", "-o", tmp_path / "core.mlirbc")
    passes = [f"--dv-quantize=byte-inputs={inputs}", f"--dv-pack-weights=byte-inputs={inputs}"]
    tool("dv-opt", tmp_path / "core.mlirbc", *passes, "-o", tmp_path / "packed.mlir")
    assert f"x{inputs}>, tensor<40x700xi8>" in (tmp_path / "packed.mlir").read_text()
    for target in ("cpu", "reference"):
        got = answer(tmp_path / "packed.mlir", layers.requests, f"--target={target}")
        for a, b in zip(got, wanted):
            np.testing.assert_allclose(a["outputs"]["padded"], b["padded"], 1e-5, 1e-5)
            # A rounding error before it may move an activation by one level.
            np.testing.assert_allclose(a["outputs"]["dense"], b["dense"], atol=0.01)


@pytest.mark.parametrize("cpu", CPUS[1:])
def test_every_instruction_set_gives_the_same_sums(layers, cpu):
    layers.compile(*layers.calibrated, f"--cpu={CPUS[0]}")
    wanted = layers.answer()
    layers.compile(*layers.calibrated, f"--cpu={cpu}")
    for a, b in zip(layers.answer(), wanted, strict=True):
        np.testing.assert_allclose(a["padded"], b["padded"], 1e-5, 1e-5)
        np.testing.assert_allclose(a["dense"], b["dense"], atol=0.01)


def test_a_few_large_channels_leave_the_others_their_precision(tmp_path):
    sizes = np.where(np.arange(128) < 2, 200, 1).astype("f")
    w = weights(128, 64) / sizes[:, None]
    model = Model(tmp_path, lambda x: {"y": x @ w}, normal(64, 128) * sizes)
    model.compile(*model.calibrated)
    error, largest = model.find_errors()["y"]
    assert error / largest < 0.03


def test_what_calibration_never_reaches_keeps_its_activations(tmp_path):
    w = weights(64, 64)
    model = Model(
        tmp_path, lambda x: {"y": x @ w if len(x) > 2 else x}, normal(1, 64), normal(4, 64) * 99
    )
    model.file.write_text(json.dumps(model.requests[0]))
    model.compile(*model.calibrated)
    error, largest = model.find_errors()["y"]
    assert error / largest < 0.02


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "has no requests"), ('{"inputs": {"z": 1}}', "cannot calibrate on request 1 of")],
)
def test_bad_requests_are_refused(layers, text, message, tmp_path):
    (tmp_path / "bad.jsonl").write_text(text)
    flags = "--quantize=int8", f"--calibrate={tmp_path / 'bad.jsonl'}"
    assert (
        message in dv("compile", layers.path, *flags, "-o", tmp_path / "m.dvm", status=[1]).stderr
    )
    assert not (tmp_path / "m.dvm").exists()


def test_a_quantised_model_keeps_its_bytes(tmp_path):
    def draw(dtype, *shape):
        return tf.constant(RANDOM.integers(-128, 256, shape).astype(dtype))

    signed, unsigned, table = draw("i1", 600, 512), draw("u1", 512, 600), draw("i1", 900, 512)
    kernel = draw("u1", 3, 3, 64, 512)
    columns, rows = normal(600) / 999, normal(900, 1) / 99

    def serve(x):
        def widen(q):
            return tf.cast(q, tf.float32)

        return {
            "turned": tf.matmul(x, widen(signed) * 0.001, transpose_b=True),
            "shifted": x @ (columns * widen(tf.cast(unsigned, tf.int32) - 101)),
            "image": tf.nn.conv2d(
                tf.reshape(x, [-1, 2, 4, 64]), widen(kernel) / 999 - 0.1, 1, "SAME"
            ),
            "rows": tf.gather(widen(table) * rows + 0.5, tf.range(len(x)) * 5),
        }

    model = Model(tmp_path, serve, normal(3, 512))
    _, size = model.compile()
    assert size < 1.2 * sum(np.size(q) for q in (signed, unsigned, table, kernel))
    for name, (error, largest) in model.find_errors().items():
        assert error / largest < 1e-5, name
