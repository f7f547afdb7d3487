"""`dv verify`: what it runs, what it excuses, and what it does not."""

import json
import os

import numpy as np
import pytest
import tensorflow as tf
from conversion import ask, convert, signature
from support import DATA, ROOT, dv
from warmup import classify, predict, write_warmup

SCORER = ROOT / "examples/scorer"
NO_TENSORFLOW = os.environ | {"DV_PYTHON": "no-such-python"}


def verify(*arguments, status=0, **options):
    report = json.loads(dv("verify", *arguments, "--json", status=(status,), **options).stdout)
    assert report["agree"] == (status == 0)
    return report


def verdicts(report):
    return {output["name"]: output["verdict"] for output in report["outputs"]}


def save(folder, function, **specs):
    tf.saved_model.save(tf.Module(), folder, signature(**(specs or {"x": tf.float32}))(function))
    return folder


def test_a_repair_accounts_for_a_difference():
    said = dv("verify", SCORER).stdout
    assert f"first:  TensorFlow {tf.__version__} on" in said and "second: dv's cpu target" in said
    assert "on 3 made-up requests" in said and "score: same, largest error" in said
    assert "trained_rows: repaired, largest error 64\n    in request 1, 128 against 64" in said
    assert "once for each replica" in said and "fails in TensorFlow Serving's loader" in said
    assert said.endswith("the answers agree, apart from what dv repairs\n")


def test_a_repair_excuses_nothing_else(tmp_path):
    dv("convert", SCORER, "-o", tmp_path / "right")
    assert verdicts(verify(SCORER, tmp_path / "right"))["trained_rows"] == "repaired"
    (name,) = [
        variable["name"]
        for variable in json.loads(dv("inspect", SCORER, "--json").stdout)["variables"]
        if variable["aggregation"] == "sum" and not variable["state"]
    ]
    dv("compile", SCORER, f"--bind={name}=63", "-o", tmp_path / "wrong.dvm")
    assert verdicts(verify(SCORER, tmp_path / "wrong.dvm", status=1)) == {
        "earlier_calls": "repaired",
        "score": "same",
        "trained_rows": "different",
    }


def test_a_model_that_tensorflow_cannot_run():
    report = verify(DATA / "cases/repair_cudnn_lstm/model")
    assert "cannot run" in report["notes"][0] and "no CPU kernel" in report["notes"][0]
    assert report["first"].startswith("dv's reference target")


@pytest.mark.parametrize(
    ("change", "example"),
    [
        (lambda x: x * 1.001, "at ["),
        (lambda x: x * np.nan, "against nan"),
        (lambda x: x[:, None], "float32[2] against float32[2, 1]"),
        (lambda x: tf.cast(x, tf.float64), "against float64"),
        (lambda x: tf.gather(x, [5]), "only the second failed"),
        (lambda x: {"other": x}, "no such output"),
    ],
)
def test_any_other_difference_fails(change, example, tmp_path):
    """Without TensorFlow, dv runs both."""
    models = save(tmp_path / "a", lambda x: x + 0), save(tmp_path / "b", lambda x: change(x))
    report = verify(*models, status=1, env=NO_TENSORFLOW)
    assert example in report["outputs"][0]["example"]
    assert "TensorFlow was not used" in report["notes"][0] and "cpu target" in report["first"]


def test_tolerance_strings_and_integers(tmp_path):
    def make(name, scale, suffix):
        big = tf.constant(2**60 + len(suffix), tf.int64)
        return save(tmp_path / name, lambda x: {"x": x * scale, "text": "a" + suffix, "big": big})

    models = make("a", 1.0, ""), make("b", 1.001, "\n")
    report = verify(*models, "--tolerance=0.01", status=1, env=NO_TENSORFLOW)
    assert verdicts(report) == {"x": "same", "text": "different", "big": "different"}
    assert report["outputs"][1]["example"].endswith('"a" against "a\\u000a"')
    assert 0 < report["outputs"][2]["largest_error"] < 0.001


def test_requests_run_in_order_on_one_state(tmp_path):
    def make(name, step):
        root = tf.Module()
        root.total = tf.Variable(0.0)
        add = signature(x=(tf.float32, []))(lambda x: root.total.assign(step(root.total, x)))
        tf.saved_model.save(root, tmp_path / name, add)
        return tmp_path / name

    models = make("sum", tf.add), make("most", tf.maximum)
    text = "".join(json.dumps(line) + "\n" for line in ask({"x": 1.0}, {"x": 2.0}))
    report = verify(*models, "--requests=-", "--target=reference", stdin=text, status=1)
    assert report["outputs"][0]["example"] == "in request 2, 3 against 2"
    assert report["first"].startswith("TensorFlow") and "reference target" in report["second"]
    said = dv("verify", *models, "--requests=-", stdin=text + "{}", status=(1,)).stderr
    assert "request 3 of '-'" in said


def test_warmup_requests_come_before_made_up_ones(tmp_path):
    model = save(tmp_path / "model", lambda inputs: tf.ensure_shape(inputs, [3]), inputs=tf.string)
    said = dv("verify", model, status=(1,), env=NO_TENSORFLOW).stderr
    assert "nothing was compared; give --requests" in said
    write_warmup(model, [predict("", inputs=[b"\xff", b"", b"c"]), classify("", b"", b"", b"")])
    assert verify(model)["requests"] == "2 warmup requests"


def test_made_up_requests_suit_the_model(tmp_path):
    root = tf.Module()
    words = tf.lookup.KeyValueTensorInitializer(["rare", "words"], [1, 2])
    root.table = tf.lookup.StaticHashTable(words, 0)
    features = {
        "pair": tf.io.FixedLenFeature([2], tf.float32),
        "id": tf.io.FixedLenFeature([], tf.int64),
        "tags": tf.io.VarLenFeature(tf.string),
    }

    def find(x):
        ids = root.table[tf.strings.split(x).values]
        tf.debugging.assert_positive(tf.reduce_sum(ids))
        return ids

    functions = {
        "examples": lambda x: tf.io.parse_example(x, features),
        "image": lambda x: tf.io.decode_jpeg(x[0], 3),
        "number": lambda x: tf.strings.to_number(x),
        "words": find,
    }
    entries = {key: signature(x=tf.string)(function) for key, function in functions.items()}
    ragged = tf.RaggedTensorSpec([None, None], tf.float32)
    entries["ragged"] = tf.function(lambda x: tf.reduce_sum(x, 1), input_signature=[ragged])
    tf.saved_model.save(root, tmp_path / "model", entries)
    report = verify(tmp_path / "model")
    assert {output["entry"] for output in report["outputs"]} == set(entries)
    assert report["notes"] == []


def test_bound_inputs_and_randomness(tmp_path):
    def drop(x, training):
        return tf.cond(training, lambda: x + tf.random.uniform([]), lambda: x)

    model = save(tmp_path / "model", drop, x=tf.float32, training=(tf.bool, []))
    clean, _ = convert(model, "--bind=training=false")
    verify(model, clean, "--bind=training=false")
    report = verify(model, "--bind=training=true", status=1, env=NO_TENSORFLOW)
    assert "random numbers" in report["outputs"][0]["cause"]


def test_saved_functions(tmp_path):
    root = tf.Module()
    root.inner = tf.Module()
    root.inner.mix = signature(b=tf.float32, a=tf.float32)(lambda b, a: (b - a, {"z": a}))
    tf.saved_model.save(root, tmp_path / "model", {})
    report = verify(tmp_path / "model", convert(tmp_path / "model")[0])
    assert verdicts(report) == {"output_0": "same", "output_1": "same"}


def test_one_side_is_not_enough(tmp_path):
    dv("compile", SCORER, "-o", tmp_path / "model.dvm")
    assert "give a second model" in dv("verify", tmp_path / "model.dvm", status=(1,)).stderr
    said = dv("verify", SCORER, "--target=reference", status=(1,), env=NO_TENSORFLOW).stderr
    assert "TensorFlow was not used" in said and "give a second model" in said
    assert "nowhere" in dv("verify", SCORER, tmp_path / "nowhere", status=(1,)).stderr
