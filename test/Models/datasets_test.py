"""tf.data pipelines and BatchFunction inside a signature, held against TensorFlow."""

import pytest
import replay
import tensorflow as tf
from support import TARGETS, answer, assert_answers, dv, tensorflow_loaders

Dataset = tf.data.Dataset
SPECS = [tf.TensorSpec((None, 2), name="x"), tf.TensorSpec((), tf.int64, "n")]


def join(dataset):
    """All the elements in order, with a mark after each so that their sizes show."""
    return dataset.reduce(
        tf.zeros([0]),
        lambda seen, item: tf.concat([seen, tf.reshape(tf.cast(item, tf.float32), [-1]), [-9]], 0),
    )


class Model(tf.Module):
    def __init__(self):
        self.scale, self.calls = tf.Variable([2.0, -1.0]), tf.Variable(0)
        self.batched = tf.Variable(0)
        words = tf.lookup.KeyValueTensorInitializer(["1", "3"], [10, 30])
        self.table = tf.lookup.StaticHashTable(words, -1)

    def count(self, item):
        self.calls.assign_add(1)
        return item

    def batches(self, x, n):
        rows = Dataset.from_tensor_slices(x).map(lambda row: row * self.scale, tf.data.AUTOTUNE)
        return join(rows.batch(n).prefetch(1).with_options(tf.data.Options()))

    def whole_batches(self, x, n):
        rows = Dataset.from_tensor_slices(x)
        return join(rows.batch(2, drop_remainder=True).batch(n, num_parallel_calls=2))

    def single(self, x, n):
        return Dataset.from_tensor_slices(x).map(tf.square).batch(n).get_single_element()

    def ranges(self, x, n):
        down = Dataset.range(5, -2, -n, output_type=tf.float32)
        pairs = Dataset.zip(down, down.skip(1), Dataset.range(n + 2))
        return join(pairs.map(lambda a, b, c: a * b + tf.cast(c, tf.float32)))

    def filtered(self, x, n):
        rows = Dataset.from_tensor_slices(x).filter(lambda row: row[1] > row[0]).enumerate()
        return join(rows.map(lambda i, row: row + tf.cast(i, tf.float32)).take(n))

    def skipped(self, x, n):
        return join(Dataset.from_tensor_slices(x).skip(n))

    def only_what_is_taken(self, x, n):
        total = Dataset.range(6).map(self.count).take(n).batch(4).reduce(0, lambda a, b: a + 1)
        return tf.stack([total, self.calls.read_value()])

    def uneven_rows(self, x, n):
        return join(Dataset.from_tensor_slices((x, tf.range(n))).map(lambda row, i: row))

    def uneven_items(self, x, n):
        return join(Dataset.range(n).map(tf.range).batch(2))

    def looked_up(self, x, n):
        words = Dataset.from_tensor_slices(tf.strings.as_string(tf.cast(x, tf.int32)))
        return join(words.batch(2).map(self.table.lookup))

    def for_loop(self, x, n):
        total = tf.zeros([2])
        for row in Dataset.from_tensor_slices(x):
            if total[0] > tf.cast(n, tf.float32):
                break
            for whole in Dataset.from_tensors(row):
                total += whole * self.scale
        return total

    def batched_call(self, x, n):
        @tf.nondifferentiable_batch_function(1, 8, 100, allowed_batch_sizes=[4, 8])
        def scale(rows):
            return rows * self.scale

        return scale(tf.concat([x, [[1.0, 1.0]]], 0))

    def batched_branch(self, x, n):
        @tf.nondifferentiable_batch_function(1, 8, 100)
        def scale(rows):
            shift = tf.cast(self.table.lookup(tf.constant("3")), tf.float32)
            pick = tf.function(lambda: rows * tf.gather(self.scale, 1) + shift)
            return tf.cond(n > 1, pick, lambda: rows - self.scale)

        return scale(tf.concat([x, [[1.0, 1.0]]], 0))

    def batched_write(self, x, n):
        @tf.nondifferentiable_batch_function(1, 8, 100)
        def count(rows):
            return rows * self.scale + tf.cast(self.batched.assign_add(1), tf.float32)

        return count(tf.concat([x, [[1.0, 1.0]]], 0))

    def shuffled(self, x, n):
        rows = Dataset.from_tensor_slices(x).map(lambda row: row * self.scale).shuffle(4)
        return rows.reduce(tf.zeros([2]), tf.add)


LOOPS = [
    "batches",
    "whole_batches",
    "single",
    "ranges",
    "filtered",
    "skipped",
    "only_what_is_taken",
    "uneven_rows",
    "uneven_items",
    "looked_up",
    "for_loop",
    "batched_call",
    "batched_branch",
    "batched_write",
]
ROWS = [[1.0, 2.0], [3.0, 1.0], [0.0, 5.0], [2.0, 4.0], [7.0, 3.0]]


def make_requests(names):
    return [
        {"signature_name": name, "inputs": {"x": ROWS[:rows], "n": n}}
        for name in names
        for rows, n in [(5, 2), (3, 3), (1, 1), (0, 2), (4, 0), (2, -1)]
    ]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("datasets") / "model", Model()
    entries = {
        name: tf.function(getattr(model, name), input_signature=SPECS)
        for name in [*LOOPS, "shuffled"]
    }
    tf.saved_model.save(model, folder, entries)
    return folder, replay.answers(replay.load(str(folder)), make_requests([*LOOPS, "shuffled"]))


@pytest.mark.parametrize("target", TARGETS)
def test_compiled(saved, target):
    model, expected = saved
    requests, entries = make_requests(LOOPS), [f"--entry={name}" for name in LOOPS]
    got = answer(model, requests, f"--target={target}", *entries)
    assert_answers(got, expected[: len(requests)], requests)


def test_another_stage_is_refused(saved, tmp_path):
    done = dv("compile", saved[0], "--entry=shuffled", "-o", tmp_path / "m.dvm", status=(1,))
    assert "ShuffleDataset" in done.stderr and "A tf.data pipeline compiles if" in done.stderr
    assert "ReadVariableOp" not in done.stderr


def test_converted_keeps_the_nodes(saved, tmp_path):
    model, expected = saved
    dv("convert", model, "-o", tmp_path / "clean")
    written = (tmp_path / "clean/saved_model.pb").read_bytes()
    assert b"max_batch_size" in written and b"PrefetchDataset" in written
    for loaded in tensorflow_loaders(tmp_path / "clean"):
        assert_answers(replay.answers(loaded, make_requests([*LOOPS, "shuffled"])), expected)


@pytest.mark.parametrize("name", ["batched_call", "batched_branch"])
def test_a_batched_call_that_only_reads_is_frozen(saved, name, tmp_path):
    import reachable

    model, expected = saved
    dv("convert", model, f"--entry={name}", "-o", tmp_path / "clean")
    ops = {node.op for node in reachable.nodes(reachable.meta_graph(tmp_path / "clean"), [name])}
    assert "BatchFunction" in ops and not ops & {"ReadVariableOp", "ResourceGather"}
    requests = make_requests([name])
    first = LOOPS.index(name) * len(requests)
    for loaded in tensorflow_loaders(tmp_path / "clean"):
        assert_answers(replay.answers(loaded, requests), expected[first : first + len(requests)])


def test_xla_reaches_into_them(saved, tmp_path):
    model, expected = saved
    dv("convert", model, "--xla", *(f"--entry={name}" for name in LOOPS), "-o", tmp_path / "clean")
    written = (tmp_path / "clean/saved_model.pb").read_bytes()
    assert b"max_batch_size" not in written and b"PrefetchDataset" not in written
    requests = make_requests(LOOPS)
    loaded = tensorflow_loaders(tmp_path / "clean")[0]
    assert_answers(replay.answers(loaded, requests), expected[: len(requests)], requests)


@pytest.mark.parametrize("name", ["batches", "filtered", "single", "batched_call"])
def test_a_frozen_graph_has_the_loops(saved, name, tmp_path):
    model, expected = saved
    dv("convert", model, f"--entry={name}", "-o", tmp_path / "frozen.pb")
    graph = tf.compat.v1.GraphDef.FromString((tmp_path / "frozen.pb").read_bytes())
    assert not any("Dataset" in node.op or node.op == "BatchFunction" for node in graph.node)

    def call(_, inputs):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(graph, name="")
            feeds = {f"{s.name}:0": replay.decode(inputs[s.name], s.dtype, s.shape) for s in SPECS}
            return session.run({"output_0": "output_0:0"}, feeds)

    requests = make_requests([name])
    first = LOOPS.index(name) * len(requests)
    assert_answers(replay.answers(call, requests), expected[first : first + len(requests)])
