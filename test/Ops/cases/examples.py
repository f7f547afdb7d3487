"""Parsing tf.Example and tf.SequenceExample."""

import numpy as np
import tensorflow as tf
from harness import Constant, case, composite, failing, i64, text

Fixed, Sequence, Ragged = tf.io.FixedLenFeature, tf.io.FixedLenSequenceFeature, tf.io.RaggedFeature


def feature(values):
    if values is None:
        return tf.train.Feature()
    kind = {"f": "float_list", "i": "int64_list"}.get(np.array(values).dtype.kind, "bytes_list")
    return tf.train.Feature(**{kind: {"value": values}})


def features(values):
    return {"feature": {key: feature(value) for key, value in values.items()}}


def example(**values):
    return tf.train.Example(features=features(values)).SerializeToString()


def sequence(context, **lists):
    lists = {key: tf.train.FeatureList(feature=map(feature, steps)) for key, steps in lists.items()}
    message = tf.train.SequenceExample(
        context=features(context), feature_lists={"feature_list": lists}
    )
    return message.SerializeToString()


SPEC = {
    "id": Fixed([], tf.int64),
    "pair": Fixed([1, 2], tf.float32, [[7, 8]]),
    "tags": tf.io.VarLenFeature(tf.string),
    "weights": Ragged(tf.float32, row_splits_dtype=tf.int32),
}


def flatten(parsed):
    return tf.nest.flatten(parsed, expand_composites=True)


@composite("ParseExampleV2")
def parse(x):
    steps = Sequence([2], tf.int64, allow_missing=True, default_value=-1)
    return flatten(tf.io.parse_example(x, SPEC | {"steps": steps}))


@composite("ParseSequenceExampleV2")
def parse_sequences(x):
    lists = {
        "clicks": Sequence([2], tf.int64),
        "optional": Sequence([], tf.float32, allow_missing=True),
        "words": tf.io.VarLenFeature(tf.string),
        "scores": Ragged(tf.float32),
    }
    return flatten(tf.io.parse_sequence_example(x, SPEC, lists))


def examples():
    full = example(
        id=[-(2**63)], pair=[1.5, 2], steps=[1, 2, 3, 4], tags=[b"a", b"\xff"], weights=[0.5]
    )
    batch = text([full, example(id=[3], pair=None, other=[1]), full + example(id=[4], tags=[b""])])
    yield case(parse, x=batch)
    yield case(parse, x=text(full))
    # Of two joined messages, the later one's feature has no kind.
    yield case(parse, x=text([full + example(pair=None), full + example(id=None, steps=None)]))
    for bad in [
        example(),
        example(id=[1.0]),
        example(id=[1, 2]),
        example(id=[1], steps=[1]),
        full[:-1],
        # An int64_list whose value has the wire type of a float.
        example(id=[2**14]).replace(b"\x0a\x03\x80\x80\x01", b"\x0d\x80\x80\x80\x01"),
    ]:
        yield failing(parse, x=text([bad]))
    old = {
        "sparse_keys": ["tags"],
        "dense_keys": ["id", "pair"],
        "dense_defaults": [i64([]), [7.0, 8.0]],
        "sparse_types": [tf.string],
        "dense_shapes": [[], [2]],
    }
    yield case("ParseExample", serialized=batch, names=text([]).view(Constant), **old)
    yield case("ParseSingleExample", serialized=text(full), num_sparse=1, **old)
    first = sequence(
        {"id": [1]},
        clicks=[[1, 2], [3, 4]],
        optional=[[0.5]],
        words=[[b"a", b"b"], None],
        scores=[[1.0], [2.0, 3.0]],
    )
    yield case(
        parse_sequences, x=text([first, sequence({"id": [2], "tags": [b"t"]}, clicks=[[5, 6]])])
    )
    yield case(parse_sequences, x=text(first))
    for bad in [sequence({"id": [1]}), sequence({"id": [1]}, clicks=[[1]])]:
        yield failing(parse_sequences, x=text([bad]))


def old_sequences():
    layout = {
        "context_sparse_keys": ["tags"],
        "context_sparse_types": [tf.string],
        "context_dense_keys": ["id", "pair"],
        "context_dense_defaults": [i64([]).view(Constant), [7.0, 8.0]],
        "context_dense_shapes": [[], [2]],
        "feature_list_sparse_keys": ["words"],
        "feature_list_sparse_types": [tf.string],
        "feature_list_dense_keys": ["clicks", "optional"],
        "feature_list_dense_types": [tf.int64, tf.float32],
        "feature_list_dense_shapes": [[2], []],
        "feature_list_dense_missing_assumed_empty": ["optional"],
    }
    counts = {
        "Ncontext_sparse": 1,
        "Ncontext_dense": 2,
        "Nfeature_list_sparse": 1,
        "Nfeature_list_dense": 2,
        "debug_name": text([]).view(Constant),
    }
    full = sequence(
        {"id": [1], "tags": [b"t", b"u"], "pair": [0.5, 2.0]},
        clicks=[[1, 2], [3, 4]],
        optional=[[0.5]],
        words=[[b"a", b"b"], [b"c"]],
    )
    least, lacking = sequence({"id": [2]}, clicks=[[5, 6]]), sequence({"id": [2]})
    yield case("ParseSequenceExample", serialized=text([full, least]), **layout, **counts)
    yield failing("ParseSequenceExample", serialized=text([lacking]), **layout, **counts)
    for message in [full, least]:
        yield case("ParseSingleSequenceExample", serialized=text(message), **layout, debug_name="")
    yield failing("ParseSingleSequenceExample", serialized=text(lacking), **layout, debug_name="")


FAMILIES = [examples, old_sequences]
