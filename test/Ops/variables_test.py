"""The ops that the importer spells out, each run three times against TensorFlow's kernel."""

import inspect

import harness
import pytest
import replay
import tensorflow as tf
from harness import i32, normal, uniform
from support import TARGETS, answer, assert_answers, dv, tensorflow_loaders

SLOTS = [
    "var",
    "accum",
    "accum_update",
    "linear",
    "m",
    "v",
    "vhat",
    "mg",
    "ms",
    "mom",
    "gradient_accumulator",
    "gradient_squared_accumulator",
]
SETTINGS = {"lr": 0.3, "l1": 0.2, "lr_power": -0.6, "global_step": 3, "epsilon": 0.01}
FLAGS = ["use_nesterov", "multiply_linear_by_lr"]
OPTIMIZERS = [
    op for op in dir(tf.raw_ops) if op.startswith(("ResourceApply", "ResourceSparseApply"))
]


def make_optimizer(op, flag, distinct):
    names = [
        name for name in inspect.signature(getattr(tf.raw_ops, op)).parameters if name != "name"
    ]
    slots = {
        name: tf.Variable(uniform(0.5, 1, 3, 2) / (9 if name == "mg" else 1))
        for name in names
        if name in SLOTS
    }

    def step(x, rows):
        rows = tf.unique(rows).y if distinct else rows
        gradient = x[: tf.size(rows)] if "indices" in names else x
        given = {"grad": gradient, "delta": gradient, "indices": rows, "use_locking": False}
        given |= {"update_slots": True, **dict.fromkeys(FLAGS, flag), **SETTINGS}
        given |= {name: slot.handle for name, slot in slots.items()}
        getattr(tf.raw_ops, op)(**{name: given.get(name, 0.7) for name in names})
        return {name: slot.read_value() for name, slot in slots.items()}

    return slots, step


def make_scatter(name, policy=""):
    variable = tf.Variable(normal(3, 2))

    def step(x, rows):
        # Only the policy lets the last row's index lie outside.
        indices = tf.stack([rows, rows if policy else rows // 2], 1)
        getattr(tf.raw_ops, f"ResourceScatterNd{name}")(
            ref=variable.handle, indices=indices, updates=x[:, 0], bad_indices_policy=policy
        )
        return {"y": variable.read_value()}

    return variable, step


def make_generator():
    # The counter's low word is about to carry.
    generator = tf.random.Generator.from_state([-2000, 5, 9], "philox")
    return generator, lambda x, rows: {
        "y": x + generator.normal((3, 2)),
        "state": generator.state + 0,
    }


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    harness.seed("variables")
    made = {"generator": make_generator()}
    made |= {name: make_scatter(name) for name in ["Update", "Add", "Sub", "Min", "Max"]}
    made |= {f"{name}_ignoring": make_scatter(name, "IGNORE") for name in ["Update", "Add"]}
    for op in OPTIMIZERS:
        for flag in (
            [False, True] if "Sparse" in op or "Mom" in op or "Ftrl" in op else ["Adam" in op]
        ):
            made[f"{op}_{flag}"] = make_optimizer(op, flag, distinct=flag)
    model, folder = tf.Module(), tmp_path_factory.mktemp("variables") / "model"
    model.state = [state for state, _ in made.values()]
    specs = [tf.TensorSpec((3, 2), name="x"), tf.TensorSpec((3,), tf.int32, "rows")]
    entries = {
        name: tf.function(step, input_signature=specs, autograph=False)
        for name, (_, step) in made.items()
    }
    tf.saved_model.save(model, str(folder), entries)
    requests = [
        {
            "signature_name": name,
            "inputs": {"x": replay.encode(normal(3, 2)), "rows": replay.encode(i32(rows))},
        }
        for name in entries
        for rows in [[2, 0, 1], [1, 2, 1], [0, 0, 0]]
    ]
    expected = replay.answers(replay.load(str(folder)), requests)
    assert not any("error" in line for line in expected)
    return folder, requests, expected, [line["signature_name"] for line in requests]


@pytest.mark.parametrize("target", TARGETS)
def test_compiled(saved, target):
    model, requests, expected, labels = saved
    assert_answers(answer(model, requests, f"--target={target}"), expected, labels)


def test_converted(saved, tmp_path):
    model, requests, expected, labels = saved
    dv("convert", model, "-o", tmp_path / "clean")
    for loaded in tensorflow_loaders(tmp_path / "clean"):
        assert_answers(replay.answers(loaded, requests), expected, labels)
