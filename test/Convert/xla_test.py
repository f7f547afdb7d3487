"""Functions with jit_compile, XLA's own ops, and other people's ops."""

import json

import numpy as np
import pytest
import tensorflow as tf
from conversion import (
    all_nodes,
    ask,
    check_converted,
    check_everywhere,
    convert,
    edit_meta,
    read_meta,
    signature,
    tensorflow_answers,
)
from support import answer, dv
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.python.framework import op_def_registry

ROWS = np.float32([[1, 2], [3, 4], [5, 6]])


def computed(index):
    """XLA refuses a bad index that it knows when it compiles."""
    return index * tf.cast(tf.random.uniform([]) + 1, tf.int32)


def as_list():
    return tf.TensorArray(tf.float32, 3).unstack(ROWS)


def checked(index):
    tf.debugging.assert_less(index, 3)
    return tf.debugging.check_numerics(tf.math.log(tf.cast(index, tf.float32)), "bad")


def index_badly(i, state):
    pairs, nines = tf.stack([[i, 1], [1, i]]), tf.constant([9.0, 90.0])
    state.scatter_add(tf.IndexedSlices([nines], [i]))
    state.scatter_update(tf.IndexedSlices([nines], [i + 1]))
    return {
        "gather": tf.gather(ROWS, [i]),
        "columns": tf.gather(ROWS, [i], axis=1),
        "gather_nd": tf.gather_nd(ROWS, pairs),
        "scatter_nd": tf.scatter_nd([[i], [0]], nines, [3]),
        "add": tf.tensor_scatter_nd_add(ROWS, pairs, nines),
        "max": tf.tensor_scatter_nd_max(ROWS, pairs, nines),
        "update": tf.tensor_scatter_nd_update(ROWS, [[i]], [nines]),
        "segments": tf.math.unsorted_segment_sum(ROWS, [0, i, 1], 3),
        "row": tf.constant(ROWS)[computed(i)],
        "slice": tf.slice(ROWS, [computed(i), 0], [2, 2]),
        "read": as_list().read(i),
        "write": as_list().write(i, nines).write(0, nines * 2).read(i),
        "loss": tf.nn.sparse_softmax_cross_entropy_with_logits([0, i, 1], ROWS),
        "checked": checked(i),
        "state": state.read_value(),
        "lookup": state.sparse_read([i]),
    }


def test_bad_indices_mean_what_they_do_in_xla(tmp_path):
    root = tf.Module()
    root.state = tf.Variable(ROWS)
    compiled = tf.function(lambda i: index_badly(i, root.state), jit_compile=True)
    entries = {
        "serving_default": signature(i=(tf.int32, []))(lambda i: compiled(i)),
        "plain": signature(i=(tf.int32, []))(lambda i: tf.gather(ROWS, i) + compiled(i)["row"]),
    }
    model = tmp_path / "model"
    tf.saved_model.save(root, model, entries)
    requests = ask(*({"i": i} for i in (0, 2, 3, 7, -1, -9))) + ask({"i": 7}, name="plain")
    expected = tensorflow_answers(model, requests)
    assert ["error" in line for line in expected] == [False] * 6 + [True]
    check_everywhere(model, requests, expected)
    assert "error" in answer(model, ask({"i": 7}), "--no-jit-compile")[0]


def test_a_compiled_function_stays_one(tmp_path):
    """Only XLA has a CPU kernel for this convolution, and only TensorFlow one for the strings."""
    root = tf.Module()
    root.kernel = tf.Variable(np.random.RandomState(0).randn(1, 2, 2, 20, 4).astype("float32"))

    @tf.function(jit_compile=True)
    def convolve(x):
        images = tf.ones((1, 1, 2, 2, 40)) * x
        steps = tf.map_fn(lambda k: k * images, tf.range(2.0))
        return tf.nn.conv3d(tf.reduce_sum(steps, 0), root.kernel, [1] * 5, "VALID")

    @signature(x=(tf.string, []))
    def serve(x):
        first = convolve(tf.strings.to_number(x))
        return {"y": convolve(tf.strings.to_number(tf.as_string(tf.round(first[0, 0, 0, 0, 0]))))}

    model, requests = tmp_path / "model", ask({"x": "0.5"})
    tf.saved_model.save(root, model, serve)
    clean = check_everywhere(model, requests, tensorflow_answers(model, requests))
    assert sum(node.attr["_XlaMustCompile"].b for node in all_nodes(read_meta(clean))) == 2
    assert "--xla_cpu_compilation_enabled" in dv("check", clean).stdout
    assert dv("check", convert(model, "--no-jit-compile")[0]).stdout == "no findings\n"


def test_xla_ops_in_a_loop(tmp_path):
    @signature(x=(tf.float32, [3]))
    def fill(x):
        for i in tf.range(3):
            x = tf.reshape(xla.dynamic_update_slice(x, [tf.reduce_sum(x)], [i]), [3])
        return {"y": x}

    model, requests = tmp_path / "model", ask({"x": [1.0, 2.0, 3.0]})
    tf.saved_model.save(tf.Module(), model, fill)
    check_converted(model, requests, tensorflow_answers(model, requests))


@pytest.mark.parametrize("is_declared", [False, True])
def test_a_third_partys_op_in_a_loop(is_declared, tmp_path):
    """TensorFlow's own ops, under other names, stand in for it."""

    def body(x):
        values, _, counts = tf.unique_with_counts(x)
        _, second, third = tf.split(tf.tile(values, [3]), 3)
        return tf.reduce_sum(second) * tf.size(counts) + tf.reduce_max(tf.unique(third).y)

    model, requests = tmp_path / "model", ask({"x": [[1, 2, 2], [5, 5, 5]]})
    total = signature(x=(tf.int32, [None, 3]))(lambda x: {"y": tf.map_fn(body, x)})
    tf.saved_model.save(tf.Module(), model, total)
    expected = tensorflow_answers(model, requests)
    borrowed = {"UniqueWithCounts", "Split", "Unique"}

    def disguise(meta):
        for node in all_nodes(meta):
            node.op = "Vendor>" * (node.op in borrowed) + node.op
        for name in sorted(borrowed) * is_declared:
            declared = meta.meta_info_def.stripped_op_list.op.add()
            declared.CopyFrom(op_def_registry.get(name))
            declared.name = "Vendor>" + name

    def reveal(meta):
        for node in all_nodes(meta):
            node.op = node.op.removeprefix("Vendor>")

    edit_meta(model, disguise)
    findings = json.loads(dv("check", model, "--json").stdout)["findings"]
    assert sorted(finding["kind"] for finding in findings) == ["compile"] + ["library"] * 3
    dv("check", model, "--target=cpu", status=(1,))
    clean, _ = convert(model)
    edit_meta(clean, reveal)
    assert tensorflow_answers(clean, requests) == expected
