"""Where a converted or compiled model holds its weights, and that it holds them once."""

import numpy as np
import pytest
import tensorflow as tf
from conversion import (
    all_nodes,
    ask,
    check_converted,
    check_loaders,
    convert,
    outputs,
    read_meta,
    signature,
    tensorflow_answers,
    v1,
    write_graph,
)
from support import TARGETS, answer, assert_answers, dv

MB = 1 << 20
WIDTH = 512
REQUESTS = [*ask({"ids": [1, 5]}), *ask({"ids": [2]}, name="looped")]


def count_bytes(folder):
    """Of the graph, and of the checkpoint's data."""
    data = folder / "variables/variables.data-00000-of-00001"
    return (folder / "saved_model.pb").stat().st_size, data.stat().st_size


def save_model(folder, rows, hold=tf.Variable):
    """Two entries use one table of rows and one matrix of 1 MB; one does so in a loop."""
    random, root = np.random.RandomState(0), tf.Module()
    root.rows = hold(random.randn(rows, WIDTH).astype("float32"))
    root.matrix = hold(random.randn(WIDTH, WIDTH).astype("float32") / 20)

    @signature(ids=tf.int32)
    def once(ids):
        return {"y": (tf.gather(root.rows, ids) @ root.matrix)[:, :3]}

    @signature(ids=tf.int32)
    def looped(ids):
        x = tf.gather(root.rows, ids)
        for _ in tf.range(ids[0]):
            x = tf.tanh(x @ root.matrix)
        return {"y": x[:, :3]}

    tf.saved_model.save(root, folder, {"serving_default": once, "looped": looped})
    return folder, tensorflow_answers(folder, REQUESTS)


@pytest.mark.parametrize("hold", [tf.Variable, tf.constant])
def test_a_small_model_is_frozen_whole_with_one_copy(hold, tmp_path):
    model, expected = save_model(tmp_path / "model", WIDTH, hold)
    clean = check_converted(model, REQUESTS, expected)
    graph, data = count_bytes(clean)
    assert 2 * MB < graph < 2.1 * MB and data < 1000
    assert "ReadVariableOp" not in {node.op for node in all_nodes(read_meta(clean))}

    loaded = tf.saved_model.load(str(clean))
    tf.saved_model.save(loaded, tmp_path / "again", loaded.signatures)
    check_loaders(tmp_path / "again", REQUESTS, expected)


@pytest.mark.parametrize("flags", [[], ["--xla"]])
def test_large_weights_stay_in_the_checkpoint(flags, tmp_path):
    model, expected = save_model(tmp_path / "model", 16 * WIDTH)
    clean, said = convert(model, *flags)
    assert "--inline-weights" in said
    check_loaders(clean, REQUESTS, expected)
    graph, data = count_bytes(clean)
    assert graph < 1.1 * MB and 17 * MB < graph + data < 17.1 * MB
    variables = [
        n.variable for n in read_meta(clean).object_graph_def.nodes if n.HasField("variable")
    ]
    assert variables and not any(variable.trainable for variable in variables)


def test_weights_can_be_inlined(tmp_path):
    model, expected = save_model(tmp_path / "model", 16 * WIDTH)
    graph, data = count_bytes(check_converted(model, REQUESTS, expected, "--inline-weights"))
    assert 17 * MB < graph < 17.1 * MB and data < 1000


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("hold", [tf.Variable, tf.constant])
def test_a_compiled_model_has_one_copy(hold, target, tmp_path):
    model, expected = save_model(tmp_path / "model", WIDTH, hold)
    dv("compile", model, "-o", tmp_path / "model.dvm", f"--target={target}")
    before_code = (tmp_path / "model.dvm").read_bytes().partition(b"\x7fELF")[0]
    assert 2 * MB < len(before_code) < 2.1 * MB
    assert_answers(answer(tmp_path / "model.dvm", REQUESTS), expected)


def test_a_filled_constant_stays_short(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.gather(tf.constant(0.5, shape=[8 * MB]), v1.placeholder(tf.int32, (), "x"), name="y")
    model = write_graph(graph.as_graph_def(), tmp_path / "graph.pb")
    clean = check_converted(model, ask({"x": 7}), outputs({"y": 0.5}), "--outputs=y")
    assert sum(count_bytes(clean)) < 10_000


def test_a_datasets_function_keeps_its_own_constants(tmp_path):
    root = tf.Module()
    root.large = tf.Variable(np.random.RandomState(0).rand(5 * MB).astype("float32"))

    @signature(ids=tf.int32)
    def total(ids):
        rows = tf.data.Dataset.from_tensor_slices(ids)
        rows = rows.map(lambda i: tf.gather(np.arange(MB, dtype="float32"), i))
        return {"y": rows.reduce(0.0, tf.add) + tf.gather(root.large, ids)}

    tf.saved_model.save(root, tmp_path / "model", total)
    requests = ask({"ids": [3, 4]})
    check_converted(tmp_path / "model", requests, tensorflow_answers(tmp_path / "model", requests))
