"""What the tests of `dv convert` share."""

import replay
import tensorflow as tf
from support import answer, assert_answers, dv, tensorflow_loaders
from tensorflow.core.protobuf import saved_model_pb2

v1 = tf.compat.v1


def ask(*inputs, name="serving_default"):
    return [{"signature_name": name, "inputs": line} for line in inputs]


def outputs(*values):
    return [{"outputs": value} for value in values]


def signature(**specs):
    """Makes a function of inputs with these names, each a type or a type and a shape."""
    pairs = {name: s if isinstance(s, tuple) else (s, [None]) for name, s in specs.items()}
    return tf.function(
        input_signature=[
            tf.TensorSpec(shape, dtype, name) for name, (dtype, shape) in pairs.items()
        ]
    )


def read_model(folder):
    return saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())


def read_meta(folder):
    return read_model(folder).meta_graphs[0]


def edit_meta(folder, change):
    model = read_model(folder)
    change(model.meta_graphs[0])
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())


def all_nodes(meta):
    functions = meta.graph_def.library.function
    return [*meta.graph_def.node, *(node for f in functions for node in f.node_def)]


def convert(model, *flags):
    """The output's folder, and what dv said."""
    clean = model.with_name("clean")
    return clean, dv("convert", model, "-o", clean, "--force", *flags).stderr


def check_loaders(folder, requests, expected):
    for loaded in tensorflow_loaders(folder):
        assert_answers(replay.answers(loaded, requests), expected)


def check_converted(model, requests, expected, *flags):
    clean, _ = convert(model, *flags)
    check_loaders(clean, requests, expected)
    return clean


def check_everywhere(model, requests, expected, *flags):
    """Converted and in each of TensorFlow's loaders, and compiled from the input and the output."""
    clean = check_converted(model, requests, expected, *flags)
    assert_answers(answer(model, requests, *flags), expected)
    assert_answers(answer(clean, requests, "--target=reference"), expected)
    return clean


def tensorflow_answers(model, requests):
    return replay.answers(replay.load(str(model)), requests)


def save_graph(session, folder, inputs, results, tags=("serve",), **options):
    """A TensorFlow 1 SavedModel, which unlike simple_save's has no main op of its own."""
    builder = v1.saved_model.Builder(str(folder))
    described = v1.saved_model.predict_signature_def(inputs, results)
    builder.add_meta_graph_and_variables(
        session, list(tags), {"serving_default": described}, **options
    )
    builder.save()
    return folder


def write_graph(graph, path):
    path.write_bytes(graph.SerializeToString())
    return path
