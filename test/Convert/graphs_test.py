"""GraphDefs in and out, and the ops of old graphs."""

import json

import numpy as np
import pytest
import replay
import serving_loader
import tensorflow as tf
from conversion import (
    ask,
    check_converted,
    check_everywhere,
    convert,
    outputs,
    read_meta,
    save_graph,
    signature,
    tensorflow_answers,
    v1,
    write_graph,
)
from support import answer, assert_answers, dv

raw = tf.raw_ops


def run_graph(graph, fetches, feeds, initializers=()):
    with v1.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(graph, name="")
        session.run(list(initializers))
        results = session.run([f"{name}:0" for name in fetches], feeds)
    return {name: replay.encode(value) for name, value in zip(fetches, results)}


def from_queue():
    return tf.queue.FIFOQueue(8, tf.float32, [2]).dequeue_many(4)


def from_iterator():
    return v1.data.Iterator.from_structure((tf.int32, tf.float32), ([], [4, 2])).get_next()[1]


@pytest.mark.parametrize("source", [from_queue, from_iterator])
@pytest.mark.parametrize("is_named", [False, True])
def test_an_input_pipeline_is_cut_off(source, is_named, tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.identity(source(), "input") if is_named else source()
        tf.matmul(x, [[1.0], [10.0]], name="y")
    name = x.name.removesuffix(":0")
    model = write_graph(graph.as_graph_def(), tmp_path / "graph.pb")
    said = dv("convert", model, "--outputs=y", "-o", tmp_path / "clean", status=(1,)).stderr
    assert said.endswith(f"--inputs={name}\n")
    flags = "--outputs=y", f"--inputs={name}"
    check_everywhere(model, ask({name: [[1.0, 2.0]]}), outputs({"y": [[21.0]]}), *flags)
    dv("compile", model, *flags, "-o", tmp_path / "model.dvm")


def test_any_tensor_can_be_fed(tmp_path):
    with tf.Graph().as_default() as graph:
        image = tf.cast(tf.io.decode_jpeg(v1.placeholder(tf.string, (), "file"), 3), tf.float32)
        batch = tf.multiply(tf.image.resize(image[None], (1, 2)), 2.0, "scaled")
        gain = v1.placeholder_with_default(10.0, (), "gain")
        tf.add(tf.reduce_sum(batch, (1, 2, 3)) * gain, tf.constant([0.5], name="bias"), "y")
    model = write_graph(graph.as_graph_def(), tmp_path / "graph.pb")
    flags = "--outputs=y", "--inputs=scaled:0,gain,bias"
    about = json.loads(dv("inspect", model, *flags, "--json").stdout)["entries"][0]["inputs"]
    assert about == {"scaled:0": "float32[?, 1, 2, 3]", "gain": "float32[]", "bias": "float32[?]"}
    inputs = {"scaled:0": np.ones((2, 1, 2, 3)).tolist(), "bias": [1.0, 2.0]}
    check_everywhere(model, ask({**inputs, "gain": 2.0}), outputs({"y": [13.0, 14.0]}), *flags)
    assert answer(model, ask(inputs), *flags) == outputs({"y": [61.0, 62.0]})
    for wrong, cause in [("nothing", "no node 'nothing' for --inputs"), ("y:3", "no result 'y:3'")]:
        assert cause in dv("inspect", model, "--outputs=y", f"--inputs={wrong}", status=(1,)).stderr
    assert "needs --outputs" in dv("inspect", model, "--inputs=y", status=(2,)).stderr


def test_a_frozen_moving_average(old_graph, tmp_path):
    x, training = v1.placeholder(tf.float32, (), "x"), v1.placeholder(tf.bool, (), "training")
    mean = v1.get_variable("mean", initializer=4.0, use_resource=False)
    updated = tf.cond(training, lambda: tf.identity(mean.assign_sub((mean - x) / 2)), mean.value)
    tf.subtract(x, updated, "y")
    with v1.Session() as session:
        session.run(mean.initializer)
        frozen = v1.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    model = write_graph(frozen, tmp_path / "graph.pb")
    assert "the update does not last" in convert(model, "--outputs=y")[1]
    requests = ask({"x": 10.0, "training": True}, {"x": 10.0, "training": False})
    assert_answers(answer(model, requests, "--outputs=y"), outputs({"y": 3.0}, {"y": 6.0}))


def test_deep_scopes(old_graph, tmp_path):
    def nest(x, depth):
        if depth == 0:
            return x + 1
        return tf.while_loop(lambda y: y < 1, lambda y: nest(y, depth - 1), [x])[0]

    tf.identity(nest(v1.placeholder(tf.int32, (), "x"), 105), "y")
    model = write_graph(old_graph.as_graph_def(), tmp_path / "graph.pb")
    answers = answer(model, ask({"x": -2}), "--outputs=y", "--target=reference")
    assert answers == outputs({"y": 1})


def make_old(build, version):
    """`build` makes the node `y` of the placeholder `x`, in a graph of that version."""
    graph = tf.Graph()
    graph._graph_def_versions = None
    with graph.as_default():
        tf.import_graph_def(v1.GraphDef(versions={"producer": version}), name="")
        tf.identity(build(v1.placeholder(tf.float32, (1, 2, 2), "x")), "y")
    stored = graph.as_graph_def()
    stored.versions.producer = version
    return stored


def normalize(x, scales):
    m, v, beta, gamma = [1.0, 2.0], [0.5, 3.0], [0.1, 0.2], [2.0, 3.0]
    return raw.BatchNormWithGlobalNormalization(
        t=x[None], m=m, v=v, beta=beta, gamma=gamma,
        variance_epsilon=0.01, scale_after_normalization=scales,
    )  # fmt: skip


def differentiate(op, x):
    image, kernel = tf.reshape(x, (1, 1, 2, 2, 1)), tf.ones((1, 1, 2, 1, 1))
    return op(input=image, filter=kernel, out_backprop=image, strides=[1] * 5, padding="SAME")


RETIRED = {
    "BatchNormWithGlobalNormalization": lambda x: normalize(x, True) + normalize(x, False),
    "TopK": lambda x: raw.TopK(input=x, k=1).values,
    "AdjustContrast": lambda x: raw.AdjustContrast(
        images=x[..., None], contrast_factor=2.0, min_value=0.0, max_value=4.5
    ),
    "QuantizeAndDequantize": lambda x: raw.QuantizeAndDequantize(
        input=x, num_bits=3, range_given=True, input_min=-1.0, input_max=3.3
    ),
    "Conv3DBackpropInput": lambda x: differentiate(raw.Conv3DBackpropInput, x),
    "Conv3DBackpropFilter": lambda x: differentiate(raw.Conv3DBackpropFilter, x),
    "BatchMatrixInverse": lambda x: raw.BatchMatrixInverse(input=x, adjoint=True),
    "BatchMatrixDiagPart": lambda x: raw.BatchMatrixDiagPart(input=x),
    "BatchCholesky": lambda x: raw.BatchCholesky(input=x),
}
X = [[[4.0, 1.0], [1.0, 3.0]]]


@pytest.mark.parametrize("kind", RETIRED)
def test_retired_ops_are_rewritten(kind, tmp_path):
    graph = make_old(RETIRED[kind], 1)
    if kind == "TopK":  # TensorFlow no longer runs it in any graph.
        expected = outputs({"y": np.max(X, -1, keepdims=True).tolist()})
    else:
        expected = outputs(run_graph(graph, ["y"], {"x:0": X}))
    model = write_graph(graph, tmp_path / "graph.pb")
    assert f"TensorFlow has retired {kind}" in dv("check", model, "--outputs=y", status=(1,)).stdout
    clean = check_converted(model, ask({"x": X}), expected, "--outputs=y")
    assert "retired" not in dv("check", clean).stdout


def test_buckets_of_boosted_trees(tmp_path):
    """TensorFlow has no kernel left. It took the first boundary not below a value, or the last."""
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None], "x")
        boundaries = [tf.constant([-1.0, 0.0, 2.0]), tf.zeros([0])]
        tf.stack(
            raw.BoostedTreesBucketize(float_values=[x, x], bucket_boundaries=boundaries), name="y"
        )
    model = write_graph(graph.as_graph_def(), tmp_path / "graph.pb")
    assert "no longer runs it" in dv("check", model, "--outputs=y", status=(1,)).stdout
    expected = outputs({"y": [[0, 0, 1, 2, 2], [0] * 5]})
    check_everywhere(model, ask({"x": [-3.0, -1.0, -0.5, 2.0, 9.0]}), expected, "--outputs=y")


@pytest.mark.parametrize("source", ["constant", "request", "random"])
def test_stateless_numbers_vary_only_with_their_seed(source, tmp_path):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.int32, [2], "x")
        seeds = {"constant": [1, 2], "request": x, "random": tf.random.uniform([2], 0, 9, tf.int32)}
        tf.identity(tf.random.stateless_gamma(x, seeds[source], 2.0), "y")
    model = write_graph(graph.as_graph_def(), tmp_path / "graph.pb")
    said = dv("check", model, "--outputs=y", status=(0, 1)).stdout
    assert ("runs StatelessRandomGamma" in said) == (source == "random")


def test_an_op_with_no_successor_keeps_an_old_version(tmp_path):
    graph = make_old(lambda x: raw.MatrixExponential(input=x), 26)
    expected = outputs(run_graph(graph, ["y"], {"x:0": X}))
    clean, _ = convert(write_graph(graph, tmp_path / "graph.pb"), "--outputs=y")
    assert read_meta(clean).graph_def.versions.producer == 26
    for loaded in (replay.load_graph(str(clean)), serving_loader.Session(clean)):
        assert_answers(replay.answers(loaded, ask({"x": X})), expected)
    assert "export the model again with a newer TensorFlow" in dv("check", clean).stdout


def test_ops_for_the_top_level_of_a_graph(tmp_path):
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.float32, [2], "x")
        total = raw.AccumulateNV2(inputs=[x, x * x], shape=[2])
        model = save_graph(
            session, tmp_path / "model", {"x": x}, {"y": tf.parallel_stack([x, total])}
        )
    check_everywhere(model, ask({"x": [1.0, 2.0]}), outputs({"y": [[1.0, 2.0], [2.0, 6.0]]}))


def test_an_op_that_tensorflow_has_dropped(tmp_path):
    @signature(x=tf.float32)
    def summarize(x):
        op = raw.BoostedTreesMakeQuantileSummaries
        return op(float_values=[x], example_weights=x, epsilon=0.1)[0]

    tf.saved_model.save(tf.Module(), tmp_path / "model", summarize)
    said = dv("check", tmp_path / "model", status=(1,)).stdout
    assert "has no CPU kernel for BoostedTreesMakeQuantileSummaries" in said


@pytest.fixture
def classifier(tmp_path):
    root = tf.Module()
    root.rows = tf.Variable(np.random.RandomState(0).randn(3, 300).astype("float32"))
    root.calls = tf.Variable(0)
    words = tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2])
    root.table = tf.lookup.StaticHashTable(words, 0)

    @signature(words=tf.string)
    def classify(words):
        rows = tf.gather(root.rows, root.table[words])
        rows = tf.cond(tf.size(words) > 1, lambda: rows + root.rows[0], lambda: -rows)
        top = tf.math.top_k(rows, 2)
        return {"scores": top.values, "top classes": top.indices, "words": words}

    count = signature(x=tf.int32)(lambda x: {"calls": root.calls.assign_add(1) + x})
    tf.saved_model.save(root, tmp_path / "model", {"serving_default": classify, "count": count})
    return tmp_path / "model"


def test_a_frozen_graph_is_written(classifier, tmp_path):
    frozen = tmp_path / "frozen.pb"
    assert "top_classes" in dv("convert", classifier, "-o", frozen).stderr
    graph = v1.GraphDef.FromString(frozen.read_bytes())
    kinds = {node.op for node in graph.node}
    assert "TopKV2" in kinds and not any("Call" in kind or "Var" in kind for kind in kinds)
    names = {"scores": "scores", "top_classes": "top classes", "words_1": "words"}
    for words in (["b"], ["a", "z"]):
        got = run_graph(graph, names, {"words:0": words}, ["init_all_tables"])
        expected = tensorflow_answers(classifier, ask({"words": words}))
        assert_answers(outputs({names[name]: value for name, value in got.items()}), expected)
    assert "the answers agree" in dv("verify", classifier, frozen, "--target=cpu").stdout


def test_a_frozen_graph_is_refused(classifier, tmp_path):
    frozen = tmp_path / "frozen.pb"
    frozen.write_text("old")

    def refuse(*flags, output=frozen):
        return dv("convert", classifier, "-o", output, *flags, status=(1,)).stderr

    assert "pass --force" in refuse()
    assert "cannot hold the variable" in refuse("--force", "--entry=count")
    assert "one entry" in refuse("--force", "--entry=count", "--entry=serving_default")
    assert "taken for a SavedModel" in refuse(output=tmp_path / "saved_model.pb")
    assert frozen.read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"model", "frozen.pb"}
