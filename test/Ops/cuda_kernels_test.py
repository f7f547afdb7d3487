"""Shapes large enough to reach each way in which the CUDA kernels divide their work."""

import json
import re

import harness
import numpy as np
import pytest
import tensorflow as tf
from harness import Constant, case, f32, failing, i32, integers, normal, sample
from support import DATA, answer, assert_answers, dv, needs_cuda, parse_lines

pytestmark = needs_cuda


def weights(*shape):
    return np.array(normal(*shape) / np.sqrt(np.prod(shape[:-1])), "float32").view(Constant)


def grow(x, *shape):
    """A large tensor from a small request."""
    count = int(np.prod(shape))
    picks = (np.arange(count, dtype="int64") ** 2 // 7 % 97).astype("int32")
    return tf.gather(tf.reshape(x, [-1]), picks.reshape(shape))


def thin(x):
    """A few hundred elements from all over a large result."""
    flat = tf.reshape(x, [-1])
    return flat[:: tf.size(flat) // 300 | 1], flat[-3:]


def large(function, *shape, dtype="float32"):
    def build(x):
        return [thin(y) for y in tf.nest.flatten(function(grow(x[0], *shape)))]

    build.__name__ = f"{function.__name__} of {dtype}{list(shape)}"
    # It is not a batch, and stays finite.
    return harness.Case(build, {"x": [sample(dtype, 97)]}, varies=False)


def normalize(x):
    mean, variance = tf.nn.moments(x, -1, keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, 0.5, 2.0, 1e-3)


def products():
    for rows, depth, columns in [(33, 17, 45), (1, 300, 70), (70, 300, 2), (700, 20, 800)]:
        w = weights(depth, columns)
        yield large(lambda x, w=w: tf.tanh(x @ w + 1), rows, depth)
    wide = weights(9, 1500)
    yield large(lambda x: x @ wide, 1500, 9)
    for w in [weights(512, 520), weights(520, 512)]:
        yield large(lambda x, w=w: tf.matmul(x, w, True, len(w) == 520) + 1, 512, 9)
    for a in [False, True]:
        yield large(lambda x, a=a: tf.matmul(x, x[::-1], a, not a), 3, 36, 20)
    yield large(lambda x: x @ x, 40, 40, dtype="float64")
    yield case("MatMul", a=normal(9, 20), b=normal(20, 33))
    for depth, stride, padding in [(3, 2, "SAME"), (8, 1, "SAME"), (8, 1, "VALID")]:
        w = weights(3, 3, depth, 20)
        yield large(lambda x, a=(w, stride, padding): tf.nn.conv2d(x, *a), 2, 11, 9, depth)
    w = weights(3, 3, 16, 1)
    yield large(lambda x: tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME"), 2, 13, 12, 16)
    yield large(lambda x: tf.nn.avg_pool2d(x, 3, 1, "SAME"), 2, 13, 12, 16)


def rows():
    for shape in [(9, 3), (70, 20), (5, 7, 128), (3, 1001), (2, 5000)]:
        yield large(tf.nn.log_softmax, *shape)
        yield large(normalize, *shape)
    for shape, axis in [((300, 70), 0), ((3000, 5, 9), 0), ((9, 200), 1), ((40, 30, 20), None)]:
        yield large(lambda x, a=axis: [tf.reduce_mean(x, a), tf.reduce_max(x, a)], *shape)
    for dtype in ["int8", "int64", "complex128"]:
        yield large(lambda x: [tf.reduce_sum(x, 0), tf.reduce_sum(x, 1)], 70, 90, dtype=dtype)
    yield large(lambda x: tf.reduce_all(x | (tf.range(90) < 88), 1), 70, 90, dtype="bool")
    yield case("Softmax", logits=normal(3, 70))
    for axis in [0, 1]:
        for flag in [False, True]:
            yield large(lambda x, a=(axis, flag, flag): tf.cumsum(x, *a), 50, 77, dtype="int32")
    yield case("Cumsum", x=normal(2, 70), axis=1, exclusive=True)


def movement():
    for dtype in ["float32", "int8", "complex64"]:
        yield large(lambda x: -tf.transpose(x, [2, 0, 1]), 3, 45, 70, dtype=dtype)
    yield large(lambda x: tf.transpose(x), 300, 290)
    yield large(lambda x: x * x[0] + 1, 300, 400)
    yield case("Pack", values=[normal(2, 3) for _ in range(30)], axis=1)
    for length, k in [(100, 100), (5000, 7), (2100, 1024), (1500, 1200)]:
        yield large(lambda x, k=k: list(tf.math.top_k(x, k)), 2, length)
    for count, width in [(7, 1), (3000, 3), (90, 50)]:
        ids = integers(0, count, 500)
        yield large(lambda x, a=(ids, count): tf.math.unsorted_segment_sum(x, *a), 500, width)
    ids = integers(0, 40, 100, 1).view(harness.Constant)
    yield case("TensorScatterUpdate", tensor=normal(40, 2), indices=ids, updates=normal(100, 2))
    yield failing("TensorScatterAdd", tensor=normal(99), indices=i32([[99]]), updates=f32([1]))


FAMILIES = [products, rows, movement]


@pytest.fixture(scope="module", params=FAMILIES, ids=lambda f: f.__name__)
def saved(request, tmp_path_factory):
    harness.seed(request.param.__name__)
    folder = tmp_path_factory.mktemp("cuda") / "model"
    return folder, *harness.save(list(request.param()), folder)


def test_answers(saved):
    model, labels, requests, expected = saved
    answers = answer(model, requests, "--target=cuda-sim", "--arch=sm_100")
    assert_answers(answers, expected, labels)


def count(name, *flags):
    folder = DATA / "cases" / name
    request = (folder / "requests.jsonl").read_text().split("\n")[0]
    command = ["bench", folder / "model", "--target=cuda-sim", "--requests=-", "--json", *flags]
    return json.loads(request), parse_lines(dv(*command, stdin=request).stdout)[0]


@pytest.mark.parametrize("name", ["vision_resnet", "sequence_transformer"])
def test_only_inputs_and_outputs_cross(name):
    request, counts = count(name)
    outputs = parse_lines((DATA / "cases" / name / "expected.jsonl").read_text())[0]["outputs"]
    # The transformer counts its positions on the host, with the other shape arithmetic.
    uploads = len(request["inputs"]) + (name == "sequence_transformer")
    assert (counts["uploads"], counts["downloads"]) == (uploads, len(outputs))
    assert counts["waits"] == 1


def test_state_stays_on_the_device(tmp_path):
    (tmp_path / "model.mlir").write_text("""
        dv.variable @total on_write none = dense<0.0> : tensor<2xf32>
        func.func @add(%x: tensor<2xf32>) -> tensor<2xf32> {
          dv.assign_add @total, %x : tensor<2xf32>
          return %x : tensor<2xf32>
        }
        dv.entry "add" = @add ["x"] -> ["y"]""")
    command = ["bench", tmp_path / "model.mlir", "--target=cuda-sim", "--requests=-", "--json"]
    counts = json.loads(dv(*command, stdin='{"inputs": [1, 2]}').stdout)
    assert (counts["launches"], counts["uploads"], counts["downloads"]) == (1, 1, 0)


def test_a_scatter_changes_a_variable_in_place_or_not_at_all(tmp_path):
    root = tf.Module()
    root.table = tf.Variable(tf.zeros([1 << 14, 64]))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32, "ids")])
    def bump(ids):
        root.table.scatter_add(tf.IndexedSlices(tf.ones([tf.size(ids), 64]), ids))
        return {"y": root.table[5, 0]}

    tf.saved_model.save(root, str(tmp_path / "model"), bump)
    requests = [{"inputs": ids} for ids in ([5, 5], [5, 1 << 14], [5])]
    first, refusal, last = answer(tmp_path / "model", requests, "--target=cuda-sim")
    assert (first["outputs"], last["outputs"]) == ({"y": 2}, {"y": 3})
    assert "out of range" in refusal["error"]
    command = ["bench", tmp_path / "model", "--target=cuda-sim", "--requests=-", "--json"]
    counts = json.loads(dv(*command, stdin='{"inputs": [5]}').stdout)
    assert counts["peak_device_bytes"] < 1.5 * root.table.numpy().nbytes


def test_stages_are_written(tmp_path):
    model, ptx = DATA / "cases/sequence_transformer/model", tmp_path / "kernels.ptx"
    dv("compile", model, "--emit=ptx", "--arch=sm_80", "-o", ptx, f"--dump={tmp_path / 'all'}")
    texts = (path for path in (tmp_path / "all").iterdir() if path.suffix != ".mlirbc")
    stages = {path.stem: path.read_text() for path in texts}
    marks = {"graph": "graph.op", "core": "core.dot", "plan": "plan.launch", "gpu": "gpu.shuffle"}
    marks |= {"lowered": "core.reduce", "scheduled": "#plan.schedule<rows"}
    marks |= {"nvvm": "nvvm.shfl", "llvm": "ptx_kernel", "ptx": "ld.global.nc.v4"}
    assert stages.keys() == marks.keys() and stages["ptx"] == ptx.read_text()
    assert all(mark in stages[stage] for stage, mark in marks.items())
    described = re.findall(r"^// (\w+): \d+ threads", stages["ptx"], re.M)
    assert described == re.findall(r"\.entry (\w+)", stages["ptx"])
