"""Lists in loops, inputs of unknown rank, and requests that fail."""

import pytest
import replay
import tensorflow as tf
from support import TARGETS, answer, assert_answers


def save(folder, entries, *state):
    model = tf.Module()
    model.state = list(state)
    signatures = {
        name: tf.function(function, input_signature=[spec])
        for name, (function, spec) in entries.items()
    }
    tf.saved_model.save(model, str(folder), signatures)
    return folder


def fill_list(n):
    items = tf.TensorArray(tf.int32, n, element_shape=[])
    for i in tf.range(n):
        if i % 2 == 0:
            items = items.write(i, 1)
    return {"total": tf.reduce_sum(items.stack())}


def test_a_list_is_changed_in_place(tmp_path):
    """Copying the list in each turn would move 10**11 items, and run past the timeout."""
    model = save(tmp_path / "model", {"fill": (fill_list, tf.TensorSpec((), tf.int32, "n"))})
    assert answer(model, [{"inputs": 500_000}], timeout=120) == [{"outputs": {"total": 250_000}}]


def repeat(body, *initial):
    """Three iterations, with no extent promised."""
    return tf.while_loop(
        lambda i, *_: i < 3,
        lambda i, *values: (i + 1, *body(i, *values)),
        (0, *initial),
        (tf.TensorShape([]), *(tf.TensorShape([None] * x.shape.rank) for x in initial)),
    )[1:]


def read_once_grown(i, items, total):
    total += tf.cond(i > 0, lambda: items[tf.size(items) - i] + items[0], lambda: 0.0)
    return tf.concat([items, [total + 1]], 0), total


@pytest.mark.parametrize("target", TARGETS)
def test_extents_that_a_loop_keeps_and_those_that_it_changes(target, tmp_path):
    loops = {
        "keeps": lambda x: repeat(lambda i, a, b: (a * b, a - b), x, x + 1),
        "swaps": lambda x: repeat(lambda i, a, b: (b, a + 1), x, x[:1]),
        "turns": lambda x: repeat(lambda i, a, b: (tf.transpose(a), b + 1), x, x),
        "widens": lambda x: repeat(lambda i, a, b: (a + b, b), x[: tf.shape(x)[0] // 2], x),
        "grows": lambda x: repeat(lambda i, a, b: (tf.concat([a, b], 0), a * 2), x, x),
        "nests": lambda x: repeat(
            lambda i, a, b: repeat(lambda j, c, d: (d, c[:, :-1]), a, b), x, x
        ),
        "starts_empty": lambda x: repeat(read_once_grown, tf.zeros([0]), tf.reduce_sum(x)),
    }

    def make_entry(loop):
        def entry(x):
            a, b = loop(x)
            return {"a": a, "b": b, "sizes": tf.stack([tf.size(a), tf.size(b)])}

        return entry, tf.TensorSpec([None, None], name="x")

    model = save(tmp_path / "model", {name: make_entry(loop) for name, loop in loops.items()})
    x = [[float(7 * row + column) / 8 for column in range(7)] for row in range(3)]
    requests = [{"signature_name": name, "inputs": {"x": x}} for name in loops]
    expected = replay.answers(replay.load(str(model)), requests)
    assert_answers(answer(model, requests, f"--target={target}"), expected, list(loops))


@pytest.mark.parametrize("target", TARGETS)
def test_ranks_come_from_requests_and_share_state(target, tmp_path):
    total = tf.Variable(0.0)

    def add(x):
        return {"total": total.assign_add(tf.reduce_sum(x)), "last": x[..., -1]}

    entries = {
        "add": (add, tf.TensorSpec(None, name="x")),
        "echo": (lambda x: {"y": x + total}, tf.TensorSpec([1], name="x")),
    }
    model = save(tmp_path / "model", entries, total)
    calls = [("add", [1, 2]), ("add", [[3], [4]]), ("echo", [1]), ("add", [5])]
    requests = [{"signature_name": name, "inputs": {"x": x}} for name, x in calls]
    expected = replay.answers(replay.load(str(model)), requests)
    scalar = {"signature_name": "add", "inputs": 1}
    refusal, *answers = answer(model, [scalar, *requests], f"--target={target}")
    assert "strided_slice" in refusal["error"]
    assert_answers(answers, expected)


@pytest.mark.parametrize("target", TARGETS)
def test_a_failure_names_its_node_and_spoils_nothing(target, tmp_path):
    def pick(x):
        tf.Assert(x[0] != 7, ["seven", x], name="no_sevens")
        items = tf.TensorArray(tf.int32, 3, clear_after_read=False).unstack(x)
        return {"y": tf.gather([10, 20], x[1], name="choice") + items.read(x[2], name="item")}

    model = save(tmp_path / "model", {"pick": (pick, tf.TensorSpec([3], tf.int32, "x"))})
    good = {"inputs": [5, 1, 0]}
    for bad, node in [([7, 0, 0], "no_sevens"), ([0, 2, 0], "choice"), ([0, 0, 3], "item")]:
        failed, passed = answer(model, [{"inputs": bad}, good], f"--target={target}")
        assert f"node '{node}" in failed["error"]
        assert passed == {"outputs": {"y": 25}}
