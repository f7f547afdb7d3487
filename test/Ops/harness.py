"""Runs single TensorFlow ops in TensorFlow, and saves them as one model for dv to run."""

import dataclasses
import zlib

import numpy as np
import replay
import tensorflow as tf

v1 = tf.compat.v1


@dataclasses.dataclass
class Case:
    """Arrays among the arguments become inputs of the model; anything else is constant."""

    op: str
    arguments: dict
    fails: bool = False

    def __str__(self):
        def show(value):
            if isinstance(value, np.ndarray):
                return f"{value.dtype}{list(value.shape)}"
            return str([show(item) for item in value] if isinstance(value, list) else value)

        return f"{self.op}({', '.join(f'{k}={show(v)}' for k, v in self.arguments.items())})"


class Constant(np.ndarray):
    """An array that is part of the model, as weights are."""


def case(op, /, **arguments):
    return Case(op, arguments)


def failing(op, /, **arguments):
    return Case(op, arguments, fails=True)


RANDOM = np.random.RandomState(0)


def seed(name):
    RANDOM.seed(zlib.crc32(name.encode()))


def normal(*shape, dtype="float32"):
    return np.array(RANDOM.standard_normal(shape), dtype)


def integers(low, high, *shape, dtype="int32"):
    return np.array(RANDOM.randint(low, high, shape), dtype)


def sample(dtype, *shape):
    """Values of any type, with none of them zero."""
    if dtype == "bool":
        return integers(0, 2, *shape, dtype=dtype)
    if dtype == "string":
        return integers(0, 4, *shape).astype(bytes).astype(object)
    if "complex" in dtype:
        return np.array(normal(*shape) + 1j * normal(*shape), dtype)
    if "float" in dtype:
        return normal(*shape, dtype=dtype)
    signs = 1 if dtype.startswith("u") else 2 * integers(0, 2, *shape) - 1
    return np.array(signs * integers(1, 100, *shape), dtype)


def i32(value):
    return np.array(value, "int32")


def i64(value):
    return np.array(value, "int64")


def f32(value):
    return np.array(value, "float32")


def text(value):
    return np.array(value, object)


def encode(value):
    if isinstance(value, np.ndarray) and value.dtype.kind == "c":
        value = value.tolist()
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, complex | np.complexfloating):
        return {"real": float(value.real), "imag": float(value.imag)}
    return replay.encode(value)


def decode(value, info):
    def numbers(item):
        if isinstance(item, list):
            return [numbers(part) for part in item]
        return complex(item["real"], item["imag"])

    dtype = tf.as_dtype(info.dtype)
    value = numbers(value) if dtype.is_complex else value
    return replay.decode(value, dtype, tf.TensorShape(info.tensor_shape))


def plain_session():
    """With no graph rewrites, so that the op's own kernel is what runs."""
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    return v1.Session(config=config)


def ask(session, signature, request):
    feeds = {
        info.name: decode(request["inputs"][key], info) for key, info in signature.inputs.items()
    }
    try:
        answers = session.run({key: info.name for key, info in signature.outputs.items()}, feeds)
        return {"outputs": {key: encode(value) for key, value in answers.items()}}
    except tf.errors.OpError as error:
        return {"error": error.message[:200]}


def answer_in_tensorflow(folder, requests):
    with tf.Graph().as_default(), plain_session() as session:
        signatures = v1.saved_model.load(session, ["serve"], str(folder)).signature_def
        return [ask(session, signatures[line["signature_name"]], line) for line in requests]


def add_to_graph(item, dynamic):
    """Returns the placeholders with their values, and the results."""
    feeds = {}

    def bind(value):
        if isinstance(value, list) and any(isinstance(part, np.ndarray) for part in value):
            return [bind(part) for part in value]
        if type(value) is not np.ndarray:
            return value
        # A small integer vector is often a shape, whose length gives a rank. JSON cannot show
        # the extents inside an empty axis.
        is_shape = value.dtype.kind == "i" and value.ndim <= 2 and 0 < value.size <= 8
        hidden = value.shape.index(0) + 1 if value.size == 0 else value.ndim
        shape = [
            None if dynamic and not is_shape and axis < hidden else extent
            for axis, extent in enumerate(value.shape)
        ]
        placeholder = v1.placeholder(tf.as_dtype(value.dtype), shape)
        feeds[placeholder] = value
        return placeholder

    arguments = {name: bind(value) for name, value in item.arguments.items()}
    results = (
        item.op(**arguments) if callable(item.op) else getattr(tf.raw_ops, item.op)(**arguments)
    )
    if isinstance(results, tf.Operation):
        with tf.control_dependencies([results]):
            results = tf.identity(True)
    results = tf.nest.flatten(results)
    # The later results of batch normalisation are scratch space with no defined contents.
    return feeds, results[:3] if "FusedBatchNorm" in str(item.op) else results


def save(cases, folder):
    """Saves each case twice, with static and with dynamic shapes.

    Returns labels, requests and TensorFlow's answers.
    """
    labels, requests, expected, signatures, runs = [], [], [], {}, []
    with tf.Graph().as_default():
        for item in cases:
            for dynamic in [True] if item.fails else [False, True]:
                runs.append((item, dynamic, *add_to_graph(item, dynamic)))
        with plain_session() as session:
            session.run(v1.tables_initializer())
            for item, dynamic, feeds, results in runs:
                name = f"case_{len(labels)}"
                labels.append(f"{item}{' dynamic' * dynamic}")
                inputs = {f"x{i}": placeholder for i, placeholder in enumerate(feeds)}
                outputs = {f"y{i}": result for i, result in enumerate(results)}
                signatures[name] = v1.saved_model.build_signature_def(
                    *(
                        {k: v1.saved_model.build_tensor_info(t) for k, t in ports.items()}
                        for ports in (inputs, outputs)
                    ),
                    method_name="test",
                )
                values = {key: encode(feeds[placeholder]) for key, placeholder in inputs.items()}
                requests.append({"signature_name": name, "inputs": values})
                expected.append(ask(session, signatures[name], requests[-1]))
                assert ("error" in expected[-1]) == item.fails, f"{labels[-1]}: {expected[-1]}"
            builder = v1.saved_model.Builder(str(folder))
            builder.add_meta_graph_and_variables(
                session, ["serve"], signatures, main_op=v1.tables_initializer()
            )
            builder.save()
    return labels, requests, expected
