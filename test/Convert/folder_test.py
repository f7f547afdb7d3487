"""Signatures, and the files beside the graph: what is carried, rewritten, or dropped aloud."""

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
    check_loaders,
    convert,
    edit_meta,
    outputs,
    read_meta,
    read_model,
    save_graph,
    signature,
    v1,
)
from google.protobuf import text_format
from support import answer, assert_answers, dv
from warmup import classify, multi_inference, predict, read_warmup, write_warmup


def test_a_signature_that_is_wrong_about_its_tensors(tmp_path):
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.string, [None], "x")
        model = save_graph(session, tmp_path / "model", {"x": x}, {"y": tf.strings.length(x)})

    def misdescribe(meta):
        described = meta.signature_def["serving_default"]
        for info in (described.inputs["x"], described.outputs["y"]):
            info.dtype = tf.float32.as_datatype_enum
            info.tensor_shape.dim.add(size=1)

    edit_meta(model, misdescribe)
    check_everywhere(model, ask({"x": ["abc", ""]}), outputs({"y": [3, 0]}))


def test_tensors_keep_their_names(tmp_path):
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.float32, [None], "in/my-x")
        top = tf.math.top_k(x, 1, name="top")
        ends = {"serving_default": {"at": top.indices}, "other": {"y": tf.negative(x, "minus")}}
        builder = v1.saved_model.Builder(str(tmp_path / "model"))
        described = {k: v1.saved_model.predict_signature_def({"x": x}, v) for k, v in ends.items()}
        builder.add_meta_graph_and_variables(session, ["serve"], described)
        builder.save()
    clean, _ = convert(tmp_path / "model")
    assert read_meta(clean).signature_def["other"] == described["other"]
    feeds = {"in/my-x:0": np.float32([1, 5, 2])}
    at, minus = serving_loader.Session(clean).run(["top:1", "minus:0"], feeds)
    assert at.tolist() == [1] and minus.tolist() == [-1, -5, -2]


def test_a_signature_takes_plain_python_values(tmp_path):
    double = signature(x=tf.float32)(lambda x: {"y": x * 2})
    tf.saved_model.save(tf.Module(), tmp_path / "model", double)
    for folder in (tmp_path / "model", convert(tmp_path / "model")[0]):
        function = tf.saved_model.load(str(folder)).signatures["serving_default"]
        assert function(x=[1.0])["y"] == function(x=np.float32([1]))["y"] == [2]


@pytest.fixture
def with_default(tmp_path):
    def scale(x, gain=tf.constant(3.0)):  # noqa: B008
        return {"y": x * gain}

    function = signature(x=tf.float32, gain=(tf.float32, []))(scale)
    tf.saved_model.save(tf.Module(), tmp_path / "model", function)
    assert "gain" in read_meta(tmp_path / "model").signature_def["serving_default"].defaults
    return tmp_path / "model"


def test_defaults(with_default, tmp_path):
    requests = ask({"x": [1.0]}, {"x": [1.0], "gain": 5.0})
    expected = outputs({"y": [3.0]}, {"y": [5.0]})
    clean, _ = convert(with_default)
    stored = read_meta(clean).signature_def["serving_default"].defaults
    assert {key: tf.make_ndarray(value) for key, value in stored.items()} == {"gain": 3.0}
    assert_answers(replay.answers(serving_loader.Session(clean), requests), expected)

    dv("compile", clean, "-o", tmp_path / "model.dvm")
    for model in (with_default, tmp_path / "model.dvm"):
        assert_answers(answer(model, requests), expected)
        assert answer(model, [{"instances": [{"x": 2.0}]}]) == outputs({"y": [6.0]})
        assert "'x': it is missing" in answer(model, ask({"gain": 1.0}))[0]["error"]
    np.save(tmp_path / "x.npy", np.float32([2]))
    dv("run", with_default, f"--input=x={tmp_path / 'x.npy'}", "-o", tmp_path)
    assert np.load(tmp_path / "y.npy") == [6]


def test_all_assets_are_carried_and_saved_again(tmp_path):
    root = tf.Module()
    for name, text in {"done": "", "scale.txt": "2.5"}.items():
        (tmp_path / name).write_text(text)
    root.files = [tf.saved_model.Asset(tmp_path / name) for name in ("done", "scale.txt")]

    @signature(x=tf.float32)
    def scale(x):
        path = tf.strings.regex_replace(root.files[0].asset_path, "done$", "scale.txt")
        return {"y": x * tf.strings.to_number(tf.io.read_file(path))}

    model = tmp_path / "model"
    tf.saved_model.save(root, model, scale)
    (model / "assets/deep/empty").mkdir(parents=True)
    (model / "assets/deep/unlisted").write_text("text")
    (model / "batching_params.pbtxt").write_text("max_batch_size { value: 8 }")
    requests, expected = ask({"x": [2.0]}), outputs({"y": [5.0]})
    clean = check_converted(model, requests, expected)
    assert (clean / "assets/deep/unlisted").read_text() == "text"
    assert (clean / "assets/deep/empty").is_dir()
    assert (clean / "batching_params.pbtxt").read_text() == "max_batch_size { value: 8 }"
    assert "--enable_per_model_batching_parameters" in dv("check", clean).stdout

    loaded = tf.saved_model.load(str(clean))
    tf.saved_model.save(loaded, tmp_path / "again", loaded.signatures)
    check_loaders(tmp_path / "again", requests, expected)


@pytest.mark.parametrize("target", ["../../secret", ".."])
def test_links_that_cannot_be_carried(target, tmp_path):
    model = tmp_path / "model"
    tf.saved_model.save(tf.Module(), model, signature(x=tf.float32)(lambda x: -x))
    (tmp_path / "secret").write_text("text")
    (model / "assets/link").symlink_to(target)
    assert "links to" in dv("convert", model, "-o", tmp_path / "clean", status=(1,)).stderr
    assert not (tmp_path / "clean").exists()


def test_folders_that_link_to_each_other(tmp_path):
    model = tmp_path / "model"
    tf.saved_model.save(tf.Module(), model, signature(x=tf.float32)(lambda x: -x))
    for name, other in ["ab", "ba"]:
        (model / "assets" / name).mkdir()
        (model / "assets" / name / "link").symlink_to(f"../{other}")
    error = dv("convert", model, "-o", tmp_path / "clean", status=(1,)).stderr
    assert "link/link' links to a folder that holds it" in error


def test_text_with_assets_spelled_out(tmp_path):
    (tmp_path / "note.txt").write_text("hello")
    with v1.Session(graph=tf.Graph()) as session:
        x, path = v1.placeholder(tf.string, (), "x"), tf.constant(str(tmp_path / "note.txt"))
        note = v1.Variable("", collections=[v1.GraphKeys.LOCAL_VARIABLES])
        options = {"assets_collection": [path], "main_op": note.assign(tf.io.read_file(path)).op}
        model = save_graph(session, tmp_path / "model", {"x": x}, {"y": note + x}, **options)
    stored = read_model(model)
    stored.meta_graphs[0].collection_def["other"].any_list.value.add().Pack(tf.make_tensor_proto(1))
    text = text_format.MessageToString(stored)
    assert "[type.googleapis.com/tensorflow.AssetFileDef]" in text
    (model / "saved_model.pbtxt").write_text(text)
    for gone in (model / "saved_model.pb", tmp_path / "note.txt"):
        gone.unlink()
    check_everywhere(model, ask({"x": "!"}), outputs({"y": "hello!"}))


def test_a_function_as_the_root(tmp_path):
    function = signature(x=tf.float32)(lambda x: x * 2).get_concrete_function()
    tf.saved_model.save(function, tmp_path / "model")
    edit_meta(tmp_path / "model", lambda meta: meta.signature_def.pop("serving_default", None))
    check_everywhere(tmp_path / "model", ask({"x": [4.0]}), outputs({"output_0": [8.0]}))


def test_what_is_left_out_is_said(tmp_path):
    @tf.custom_gradient
    def passed(x):
        return x + 0, lambda gradient: 2 * gradient

    root, model = tf.Module(), tmp_path / "model"
    root.helper = signature(x=tf.float32)(lambda x: passed(x))
    rows = signature(x=tf.float32)(lambda x: {"rows": tf.RaggedTensor.from_row_starts(x, [0])})
    options = tf.saved_model.SaveOptions(function_aliases={"nickname": root.helper})
    tf.saved_model.save(root, model, rows, options)
    (model / "keras_metadata.pb").write_bytes(b"")
    stored = read_model(model)
    stored.meta_graphs.add().CopyFrom(stored.meta_graphs[0])
    meta = stored.meta_graphs[1]
    meta.meta_info_def.tags.append("gpu")
    meta.meta_info_def.meta_graph_version = "seventh"
    meta.collection_def["thresholds"].float_list.value.append(0.5)
    (model / "saved_model.pb").write_bytes(stored.SerializeToString())

    clean, said = convert(model, "--tags=serve,gpu")
    for loss in [
        "the tag 'serve' in place of 'serve,gpu'",
        "graphs with the tags 'serve'",
        "saved functions 'helper'",
        "collections 'thresholds'",
        "files 'keras_metadata.pb'",
        "aliases 'nickname'",
        "each part of 'rows'",
        "custom gradients",
    ]:
        assert loss in said
    assert read_meta(clean).meta_info_def.meta_graph_version == "seventh"
    findings = json.loads(dv("check", model, "--tags=serve,gpu", "--json").stdout)["findings"]
    assert [f["remedy"].split()[-1] for f in findings] == ["--saved_model_tags=serve,gpu"]
    assert "left out" not in dv("convert", clean, "-o", tmp_path / "twice").stderr


@pytest.fixture
def warmed(tmp_path):
    scale = signature(x=tf.float32, training=(tf.bool, []))
    count = signature(inputs=tf.string)
    entries = {
        "serving_default": scale(lambda x, training: {"y": x * tf.cast(training, tf.float32)}),
        "count": count(lambda inputs: {"scores": tf.strings.length(inputs)}),
        "echo": count(lambda inputs: {"outputs": inputs}),
    }
    tf.saved_model.save(tf.Module(), tmp_path / "model", entries)
    records = [
        predict("", x=np.float32([1, 2]), training=False),
        predict("serving_default", x=np.float32([1, 2, 3]), training=False),
        classify("count"),
        multi_inference("count", "echo"),
        b"",
    ]
    return write_warmup(tmp_path / "model", records), records


def test_warmup_requests_are_refitted(warmed):
    model, records = warmed
    clean, said = convert(model)
    assert read_warmup(clean) == records and "warmup requests" not in said

    clean, said = convert(model, "--bind=training=false", "--input-shape=x=2")
    assert "of the 5 warmup requests, dv rewrote 1 and dropped 1" in said
    assert read_warmup(clean) == [predict("", x=np.float32([1, 2])), *records[2:]]

    clean, said = convert(model, "--entry=echo")
    assert "rewrote 1 and dropped 3" in said
    assert read_warmup(clean) == [multi_inference("echo"), b""]


def test_a_damaged_warmup_file_is_named(warmed):
    path = warmed[0] / "assets.extra/tf_serving_warmup_requests"
    path.write_bytes(path.read_bytes()[:-20])
    assert "warning: record 4 of" in convert(warmed[0])[1]
