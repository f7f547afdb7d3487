"""Writes the inputs that the fuzzers start from. scripts/fuzz shows how to run it."""

import gzip
import io
import json
import sys
from pathlib import Path

import numpy as np
from support import DATA, HAS_SERVER, ROOT, dv


def model(scratch):
    import harness
    import tensorflow as tf
    from cases import FAMILIES
    from tensorflow.core.protobuf import saved_model_pb2

    v1 = tf.compat.v1
    for number, case in enumerate(sorted((DATA / "cases").iterdir())):
        saved = saved_model_pb2.SavedModel.FromString((case / "model/saved_model.pb").read_bytes())
        saved.saved_model_schema_version = number
        if saved.ByteSize() < 100_000:
            yield saved.SerializeToString()
    # One small graph for each op.
    seen = set()
    for family in FAMILIES:
        harness.seed(family.__name__)
        for item in family():
            if item.fails or seen >= set(item.ops):
                continue
            seen |= set(item.ops)
            with tf.Graph().as_default() as graph:
                feeds, _, results = harness.add_to_graph(item, dynamic=len(seen) % 3 == 0)
                saved = saved_model_pb2.SavedModel()
                meta = saved.meta_graphs.add(graph_def=graph.as_graph_def())
                signature = meta.signature_def["serving_default"]
                for ports, tensors in ((signature.inputs, feeds), (signature.outputs, results)):
                    for i, tensor in enumerate(tensors):
                        ports[str(i)].CopyFrom(v1.saved_model.build_tensor_info(tensor))
            yield saved.SerializeToString()


def artifact(scratch):
    import jax
    from Xla.jax_cases import FAMILIES

    unchecked = [jax.export.DisabledSafetyCheck.custom_call("ApproxTopK")]
    for family in FAMILIES:
        for function, *arguments in list(family())[::4]:
            exported = jax.export.export(jax.jit(function), disabled_checks=unchecked)(*arguments)
            yield exported.mlir_module_serialized
        yield exported.mlir_module().encode()


def checkpoint(scratch):
    import tensorflow as tf
    from tensorflow.core.protobuf import tensor_bundle_pb2

    grid = np.arange(6, dtype="int8").reshape(2, 3)
    prefix = str(scratch / "v")
    tf.raw_ops.SaveV2(
        prefix=prefix,
        tensor_names=["grid", "grid", "words"],
        shape_and_slices=["2 3 0,1:-", "2 3 1,1:-", ""],
        tensors=[grid[:1], grid[1:], ["", "two"]],
    )
    index = Path(prefix + ".index").read_bytes()
    start = [Path(prefix + ".data-00000-of-00001").read_bytes(), b"2 3 -:1,2"]
    yield b"<|>".join([*start, index])
    # The index's one block is rows of three lengths, the end of a key, and a value.
    rows, key, at = [], b"", 0
    while key != b"words":
        shared, own, size = index[at : at + 3]
        key, at = key[:shared] + index[at + 3 : at + 3 + own], at + 3 + own + size
        rows += [key, index[at - size : at]]
    assert tensor_bundle_pb2.BundleEntryProto.FromString(rows[-1]).dtype == tf.string
    yield b"<|>".join([*start, *rows])


def dvm(scratch):
    for source in (ROOT / "examples/scorer", DATA / "cases/text_vocabulary_asset/model"):
        dv("compile", source, "--target=reference", "-o", scratch / "m.dvm")
        yield (scratch / "m.dvm").read_bytes()
    # Version 1 has a reader of its own.
    yield (ROOT / "test/Files/stored/1-replicas/reference.dvm").read_bytes()


def example(scratch):
    import tensorflow as tf

    both = tf.train.SequenceExample()
    for steps in (
        both.context.feature,
        {k: both.feature_lists.feature_list[k].feature.add() for k in "sfi"},
    ):
        steps["s"].bytes_list.value.extend([b"a", b""])
        steps["f"].float_list.value.extend([1, 2])
        steps["i"].int64_list.value.extend([-1, 300])
    yield both.SerializeToString()


def image(scratch):
    import tensorflow as tf
    from cases.codecs import make_gifs, pixels
    from image_files import bmp, cmyk_jpeg

    files = [*make_gifs(), bmp(pixels(3, 5, 3)), bmp(pixels(2, 2, 1)), cmyk_jpeg(pixels(2, 2, 4))]
    files.append(tf.io.encode_png(pixels(5, 4, 3)).numpy())
    for progressive in (False, True):
        files.append(tf.io.encode_jpeg(pixels(18, 18, 3), progressive=progressive).numpy())
    # The last byte has the options: none, recovery, and a crop with recovery.
    for file in files:
        yield from (file + bytes([options]) for options in (0, 16, 17))


def serialized(scratch):
    import harness
    import tensorflow as tf

    for dtype in ("bool", "string", "int8", "int64", "float16", "float32", "complex128"):
        values = harness.sample(dtype, 2, 3)
        yield tf.io.serialize_tensor(values).numpy()
        yield tf.make_tensor_proto(values.flat[0], dtype, [4]).SerializeToString()
    sparse = tf.sparse.from_dense([["a", ""], ["", "bc"]])
    yield b"<|>".join(tf.io.serialize_many_sparse(sparse).numpy().flat)
    yield gzip.compress(b"abc" * 99, mtime=0)


def npy(scratch):
    for dtype in ("?", "<f4", ">f8", "<c8", "i1", ">u2", "S3", ">U2"):
        for order in "CF":
            np.save(file := io.BytesIO(), np.arange(6).reshape(2, 3).astype(dtype, order))
            yield file.getvalue()


def request(scratch):
    yield rb'{"instances": [{"x": [1, -2.5e3, NaN], "s": {"b64": "/w=="}}]}'
    yield json.dumps({"inputs": {"x": [], "s": ["é😀\n"]}}, indent=1).encode()
    values = {"bool": True, "complex64": {"real": 1, "imag": 2}, "string": "a", "uint64": 2**63}
    for name in ("bfloat16", "float16", "float64", "int8", "int64", *values):
        yield json.dumps({"signature_name": name, "inputs": [[values.get(name, 1.0)] * 2]}).encode()


def server(scratch):
    import tensorflow as tf

    yield rb'p{"instances": [{"x": [1, -2.5e3, NaN], "s_bytes": {"b64": "/w=="}}]}'
    yield rb'p{"inputs": {"x": [], "s_bytes": ["\u00e9\n"]}}'
    for name, value in {"bool": "true", "int8": "-3", "uint64": "7", "float64": "1e-9"}.items():
        yield f'p{{"signature_name": "{name}", "inputs": [[{value}]]}}'.encode()
    yield b'e{"context": {"a": [1, true]}, "examples": [{"b": 1.5, "c": [{"b64": "YQ"}, "d"]}]}'
    x = {"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [1, 2, 3]}
    s = {"name": "s_bytes", "datatype": "BYTES", "shape": [1]}
    s["parameters"] = {"binary_data_size": 5}
    outputs = [{"name": "x", "parameters": {"binary_data": True}}, {"name": "s_bytes"}]
    yield b"i" + json.dumps({"inputs": [x, s], "outputs": outputs}).encode() + b"\0\1\0\0\0a"
    for value in (1.5, [1, 2], [b"a", b""], [True], 1j, np.float16(1)):
        yield b"t" + tf.make_tensor_proto(value, shape=[2]).SerializeToString()
    yield b"z" + gzip.compress(b"a" * 100, mtime=0)
    yield b"g/v1/models/a%20b/versions/12/metadata"
    yield b"o/v2/models/m/labels/new/infer"


def tokenizer(scratch):
    from cases import tokenizers

    yield b"b" + tokenizers.make_bert_normalizer(False)
    for alone in (False, True):
        options = {"no_pretokenization": alone, "support_detokenization": True}
        yield b"w" + tokenizers.make_fast_wordpiece(**options).numpy().tobytes()
    for kind in ("bpe", "char", "word", "unigram"):
        pieces = tokenizers.train(kind, tokenizers.RULES, user_defined_symbols="ab,##")
        yield b"s" + pieces
    fast = tokenizers.tft.FastSentencepieceTokenizer(pieces)
    yield b"e" + fast._converted_model.numpy().tobytes()
    yield b"d" + fast._converted_model_detokenizer.numpy().tobytes()


TARGETS = {
    make.__name__: make
    for make in (
        model,
        artifact,
        checkpoint,
        dvm,
        example,
        image,
        npy,
        request,
        serialized,
        tokenizer,
    )
}
if HAS_SERVER:
    TARGETS["server"] = server


def write(name, folder):
    (folder / name).mkdir(parents=True, exist_ok=True)
    for i, seed in enumerate(TARGETS[name](folder)):
        (folder / name / f"seed-{i}").write_bytes(seed)
    return folder / name


if __name__ == "__main__":
    for name in TARGETS:
        write(name, Path(sys.argv[1]))
