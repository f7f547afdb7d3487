"""Kinds of model that the recorded cases lack, held against TensorFlow through `dv convert`."""

import numpy as np
import pytest
import replay
import tensorflow as tf
from support import answer, assert_answers, dv, tensorflow_loaders

v1 = tf.compat.v1


def ask(*inputs, name="serving_default"):
    return [{"signature_name": name, "inputs": line} for line in inputs]


def check_converted(folder, requests, expected, *flags, model="model"):
    dv("convert", folder / model, "-o", folder / "clean", "--force", *flags)
    for loaded in tensorflow_loaders(folder / "clean"):
        assert_answers(replay.answers(loaded, requests), expected)


def check_unchanged(folder, requests):
    expected = replay.answers(replay.load(str(folder / "model")), requests)
    assert all("outputs" in line for line in expected)
    check_converted(folder, requests, expected)
    return expected


def build_nested(n, flag, total):
    def inner(j, x):
        return j + 1, tf.cond(
            j % 2 > 0, lambda: x * 2, lambda: tf.cond(flag, lambda: x + n, lambda: x)
        )

    def outer(i, x):
        _, x = tf.while_loop(lambda j, _: j < i, inner, (0, x))
        with tf.control_dependencies(
            [tf.cond(flag, lambda: total.assign_add(x), total.read_value)]
        ):
            return i + 1, tf.identity(x)

    first = tf.cond(flag, lambda: tf.while_loop(lambda i, _: i < n, outer, (0, 1))[1], lambda: -n)
    with tf.control_dependencies([first]):
        return {
            "y": tf.cond(flag, lambda: first + 1, lambda: first * 3),
            "total": total.read_value(),
        }


@pytest.mark.parametrize("resource", [False, True])
def test_nested_switch_and_merge(old_graph, resource, tmp_path):
    inputs = {"n": v1.placeholder(tf.int32, ()), "flag": v1.placeholder(tf.bool, ())}
    total = v1.get_variable("total", initializer=5, use_resource=resource)
    outputs = build_nested(**inputs, total=total)
    requests = ask(*({"n": n, "flag": flag} for n in (0, 1, 4) for flag in (False, True)))
    with v1.Session() as session:
        session.run(total.initializer)
        v1.saved_model.simple_save(session, str(tmp_path / "model"), inputs, outputs)
    expected = replay.answers(replay.load_graph(str(tmp_path / "model")), requests)
    dv("convert", tmp_path / "model", "-o", tmp_path / "clean")
    assert_answers(replay.answers(replay.load_graph(str(tmp_path / "clean")), requests), expected)
    assert_answers(answer(tmp_path / "model", requests), expected)


@pytest.mark.parametrize("name", ["graph.pb", "graph.pbtxt"])
def test_bare_graph(name, tmp_path):
    with tf.Graph().as_default() as graph:
        scale = v1.placeholder_with_default(2.0, ())
        weights = tf.raw_ops.Dequantize(
            input=tf.constant(np.array([0, 255], "uint8"), tf.quint8), min_range=0.0, max_range=3.0
        )
        tf.identity(v1.placeholder(tf.float32, (None,), "x") * scale * weights, "y")
    tf.io.write_graph(graph, str(tmp_path), name, as_text=name.endswith("txt"))
    check_converted(
        tmp_path,
        ask({"x": [1.0, 1.0]}),
        [{"outputs": {"y": [0.0, 6.0]}}],
        "--outputs=y",
        model=name,
    )
    assert "--outputs" in dv("convert", tmp_path / name, "-o", tmp_path / "x", status=(1,)).stderr


def test_mutable_table_and_assets(tmp_path):
    (tmp_path / "note.txt").write_text("hello")
    root = tf.Module()
    root.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    root.table.insert(["a", "b"], tf.constant([1, 2], tf.int64))
    root.note = tf.saved_model.Asset(tmp_path / "note.txt")

    @tf.function(input_signature=[tf.TensorSpec((None,), tf.string, "keys")])
    def count(keys):
        counts = root.table.lookup(keys)
        root.table.insert(keys, counts + 1)
        return {"counts": counts, "note": tf.io.read_file(root.note)}

    tf.saved_model.save(root, tmp_path / "model", count)
    (tmp_path / "model/assets.extra/deep").mkdir(parents=True)
    (tmp_path / "model/assets.extra/deep/warmup").write_text("requests")
    check_unchanged(tmp_path, ask({"keys": ["b", "c"]}, {"keys": ["a", "b", "c"]}))
    assert (tmp_path / "clean/assets.extra/deep/warmup").read_text() == "requests"

    (tmp_path / "model/assets/note.txt").unlink()
    assert "note.txt" in dv("convert", tmp_path / "model", "-o", tmp_path / "x", status=(1,)).stderr


def test_ops_that_take_functions_pass_through(tmp_path):
    root = tf.Module()
    root.scale = tf.Variable(3.0)

    @tf.function(input_signature=[tf.TensorSpec((None,), name="x")])
    def total(x):
        scaled = tf.data.Dataset.from_tensor_slices(x).map(lambda item: item * root.scale)
        return {"y": scaled.reduce(0.0, lambda a, b: a + b)}

    tf.saved_model.save(root, tmp_path / "model", total)
    assert check_unchanged(tmp_path, ask({"x": [1.0, 2.0]})) == [{"outputs": {"y": 9.0}}]
    meta = replay.reachable.meta_graph(tmp_path / "clean")
    assert not meta.signature_def["serving_default"].outputs["y"].tensor_shape.unknown_rank


def test_bind(tmp_path):
    root = tf.Module()
    root.gain = tf.Variable(2.0, name="gain")

    @tf.function(
        input_signature=[tf.TensorSpec((), name="x"), tf.TensorSpec((), tf.bool, "training")]
    )
    def call(x, training):
        if training:
            root.gain.assign_add(tf.random.normal(()))
        return {"y": x * root.gain}

    tf.saved_model.save(root, tmp_path / "model", call)
    check_converted(tmp_path, ask({"x": 3.0}), [{"outputs": {"y": 6.0}}], "--bind=training=false")
    assert dv("check", tmp_path / "clean").stdout == "no findings\n"
    check_converted(
        tmp_path, ask({"x": 3.0, "training": True}), [{"outputs": {"y": 15.0}}], "--bind=gain=5"
    )
    for wrong in ["training=2", "nobody=1", "gain=[1]"]:
        said = dv(
            "convert", tmp_path / "model", "-o", tmp_path / "x", f"--bind={wrong}", status=(1,)
        )
        assert f"--bind={wrong}" in said.stderr


def pack_for_cudnn(layers, gru):
    """All the matrices, transposed, and then all the biases. cuDNN has a GRU's r before its z."""

    def reorder(array):
        if not gru:
            return array
        z, r, h = np.split(array, 3, -1)
        return np.concatenate([r, z, h], -1)

    weights = [[reorder(array) for array in layer.get_weights()] for layer in layers]
    matrices = [matrix.T.ravel() for own in weights for matrix in own[:2]]
    biases = [own[2].ravel() if gru else np.concatenate([own[2] / 2] * 2) for own in weights]
    return np.concatenate(matrices + biases)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("mode", ["lstm", "gru"])
def test_stacked_bidirectional_cudnn(mode, masked, tmp_path):
    """Keras's CPU layers are the yardstick; the cuDNN op itself is never run."""
    random, layers = np.random.RandomState(3), tf.keras.layers
    x, lengths = random.randn(3, 5, 2).astype("float32"), np.array([5, 2, 3] if masked else [5] * 3)
    mask, y, cells, states = tf.sequence_mask(lengths, 5), x, [], []
    for _ in range(2):
        both = layers.Bidirectional(
            getattr(layers, mode.upper())(4, return_sequences=True, return_state=True)
        )
        both(y)
        both.set_weights([0.5 * random.randn(*array.shape) for array in both.get_weights()])
        y, *last = both(y, mask=mask)
        cells += [both.forward_layer, both.backward_layer]
        states += last[:: len(last) // 2]

    params = pack_for_cudnn(cells, mode == "gru")

    @tf.function(input_signature=[tf.TensorSpec((None, None, 2), name="x")])
    def call(x):
        start = tf.zeros((4, tf.shape(x)[0], 4))
        op = tf.raw_ops.CudnnRNNV3 if masked else tf.raw_ops.CudnnRNNV2
        result = op(
            input=tf.transpose(x, (1, 0, 2)),
            input_h=start,
            input_c=start,
            params=params,
            rnn_mode=mode,
            direction="bidirectional",
            **({"sequence_lengths": lengths} if masked else {}),
        )
        return {"y": tf.transpose(result.output, (1, 0, 2)), "h": result.output_h}

    tf.saved_model.save(tf.Module(), tmp_path / "model", call)
    expected = {"y": replay.encode(y.numpy()), "h": replay.encode(np.stack(states))}
    check_converted(tmp_path, ask({"x": replay.encode(x)}), [{"outputs": expected}])
