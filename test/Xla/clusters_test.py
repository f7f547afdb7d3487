"""`dv convert --xla`, in TensorFlow."""

import re

import pytest
from Models.corpus_test import CASES, Case
from support import dv, tensorflow_loaders


def list_ops(model, entries):
    import reachable

    return [node.op for node in reachable.nodes(reachable.meta_graph(model), entries)]


@pytest.mark.parametrize("name", CASES)
def test_answers_and_errors_stay(name, tmp_path):
    import replay

    case = Case(name)
    dv("convert", *case.source, "--xla", "-o", tmp_path / "clean")
    assert not re.search(
        r"\b(Batch)?MatMul|Conv2D|Einsum", " ".join(list_ops(tmp_path / "clean", case.entries))
    )
    # Each loader has XLA compile anew, so the cases take turns.
    loaded = tensorflow_loaders(tmp_path / "clean")[CASES.index(name) % 2]
    case.check(replay.answers(loaded, case.requests))


@pytest.mark.parametrize("name", ["vision_resnet", "sequence_transformer", "text_vocabulary_asset"])
def test_the_numeric_part_is_one_cluster(name, tmp_path):
    case = Case(name)
    dv("convert", *case.source, "--xla", "-o", tmp_path / "clean")
    assert list_ops(tmp_path / "clean", case.entries).count("XlaCallModule") == len(case.entries)


def test_a_models_own_module_is_written_for_the_oldest_tensorflow(tmp_path):
    import replay
    import tensorflow as tf
    from jaxlib.mlir.dialects import stablehlo
    from tensorflow.compiler.tf2xla.ops import gen_xla_ops

    text = b"""func.func public @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %y = stablehlo.multiply %x, %x : tensor<2xf32>
      return %y : tensor<2xf32>
    }"""
    module = stablehlo.serialize_portable_artifact_str(text, "1.0.0")

    @tf.function(input_signature=[tf.TensorSpec([2], name="x")])
    def serve(x):
        [y] = gen_xla_ops.xla_call_module([x], 9, module, [[2]], [tf.float32], platforms=["CPU"])
        return {"y": y + 1}

    tf.saved_model.save(tf.Module(), tmp_path / "model", serve)
    dv("convert", tmp_path / "model", "--xla", "-o", tmp_path / "clean")
    written = (tmp_path / "clean/saved_model.pb").read_bytes()
    assert re.findall(rb"StableHLO_v([0-9.]+)", written) == [b"0.14.0"]
    request = {"signature_name": "serving_default", "inputs": {"x": [2, 3]}}
    loaded = tensorflow_loaders(tmp_path / "clean")[0]
    assert replay.answers(loaded, [request]) == [{"outputs": {"y": [5, 10]}}]
