"""Runs calls on a model in TensorFlow, for `dv verify`, which holds a copy of this file.

It works in its own folder. `model` and `call.N` are there at the start, and it adds `version`
and each `answer.N`, or `failure` if the model does not load. The model, the calls and the answers
are NameAttrList messages: a call has its entry as its name, and an answer has its error. If the
model's `objects` is set, it is loaded by `tf.saved_model.load`, and otherwise as Serving loads it.
"""

from __future__ import annotations

import importlib
import importlib.util
import math
import os
import re
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import text_format

FOLDER = Path(__file__).parent
OP_LIBRARIES = ["tensorflow_text", "tensorflow_decision_forests", "tensorflow_io"]
INIT_SIGNATURE = "__saved_model_init_op"

v1 = tf.compat.v1
Arrays = dict[str, Any]
Model = Callable[[str, Arrays], Arrays]


def name_ragged_parts(key: str, parts: list[Any]) -> Iterator[tuple[str, Any]]:
    names = ["values", "row_splits", *(f"row_splits_{i}" for i in range(1, len(parts)))]
    return ((f"{key}.{name}", part) for name, part in zip(names, parts))


def list_tensors(ports: Any) -> Iterator[tuple[str, str]]:
    """A signature's tensors, with each part of a sparse or a ragged one named as dv names it."""
    for key, info in ports.items():
        parts = [part.name for part in info.composite_tensor.components]
        spec = info.composite_tensor.type_spec
        if info.HasField("coo_sparse"):
            for part in ("indices", "values", "dense_shape"):
                yield f"{key}.{part}", getattr(info.coo_sparse, f"{part}_tensor_name")
        elif spec.type_spec_class == spec.RAGGED_TENSOR_SPEC:
            yield from name_ragged_parts(key, parts)
        elif parts:
            yield from ((f"{key}.{i}", part) for i, part in enumerate(parts))
        else:
            yield key, info.name


def with_number(tensor: str) -> str:
    return tensor if ":" in tensor else f"{tensor}:0"


def fill_tables(session: Any) -> None:
    """What the user of a graph with no main op does by hand."""
    for op in session.graph.get_operations():
        fills = op.type.startswith(("InitializeTable", "LookupTableImport"))
        if fills and op.inputs[0].op.type in ("HashTable", "HashTableV2"):
            session.run(op)


def make_session() -> Any:
    return v1.Session(graph=tf.Graph(), config=v1.ConfigProto(allow_soft_placement=True))


def load_graph_def(path: str, outputs: list[str]) -> Model:
    graph, data = v1.GraphDef(), Path(path).read_bytes()
    if path.lower().endswith(".pbtxt"):
        text_format.Parse(data, graph)
    else:
        graph.ParseFromString(data)
    session = make_session()
    with session.graph.as_default():
        tf.import_graph_def(graph, name="")
    ops = {op.name: op for op in session.graph.get_operations()}
    tensors = [name for name in outputs if ops[name.split(":")[0]].outputs]
    if len(tensors) == len(outputs):
        fill_tables(session)
    session.run([name for name in outputs if name not in tensors])

    def call(_: str, inputs: Arrays) -> Arrays:
        feeds = {with_number(k): value for k, value in inputs.items() if k.split(":")[0] in ops}
        return dict(session.run({name: with_number(name) for name in tensors}, feeds))

    return call


def load_signatures(path: str, tags: list[str], entries: set[str]) -> Model | None:
    """Loads as TensorFlow Serving does. Gives None if an entry is a saved function."""
    session = make_session()
    with session.graph.as_default():
        meta = v1.saved_model.load(session, tags, path, clear_devices=True)
    if meta.HasField("object_graph_def") and not entries <= set(meta.signature_def):
        return None
    main_ops = {INIT_SIGNATURE, "saved_model_main_op", "legacy_init_op"}
    if not main_ops & {*meta.signature_def, *meta.collection_def}:
        fill_tables(session)

    def call(entry: str, inputs: Arrays) -> Arrays:
        if entry not in meta.signature_def:
            raise LookupError(f"there is no signature '{entry}'")
        signature = meta.signature_def[entry]
        ports = list_tensors(signature.inputs)
        feeds = {with_number(tensor): inputs[key] for key, tensor in ports if key in inputs}
        fetches = {key: with_number(tensor) for key, tensor in list_tensors(signature.outputs)}
        return dict(session.run(fetches, feeds))

    return call


def call_signature(function: Any, inputs: Arrays) -> Iterator[tuple[str, Any]]:
    specs = function.structured_input_signature[1]
    given = {key: tf.constant(inputs[key], spec.dtype) for key, spec in specs.items()}
    for key, value in function(**given).items():
        if isinstance(value, tf.RaggedTensor):
            yield from name_ragged_parts(key, [value.flat_values, *value.nested_row_splits])
        elif isinstance(value, tf.SparseTensor):
            for part in ("indices", "values", "dense_shape"):
                yield f"{key}.{part}", getattr(value, part)
        else:
            yield key, value


def call_function(function: Any, inputs: Arrays) -> Iterator[tuple[str, Any]]:
    """An argument has its spec's name, unless it has none or some argument is composite."""
    signature = function.structured_input_signature
    leaves = tf.nest.flatten(signature, expand_composites=True)
    is_plain = len(leaves) == len(tf.nest.flatten(signature))
    arguments, used = iter(function.inputs), set()
    for position, leaf in enumerate(leaves):
        if isinstance(leaf, tf.TensorSpec):
            argument = next(arguments)
            key = leaf.name if is_plain and leaf.name else argument.op.name
            while key in used:
                key += "_1"
            used.add(key)
            leaves[position] = tf.constant(inputs[key], leaf.dtype)
    positional, keywords = tf.nest.pack_sequence_as(signature, leaves, expand_composites=True)
    results = tf.nest.flatten(function(*positional, **keywords), expand_composites=True)
    return ((f"output_{i}", x) for i, x in enumerate(filter(tf.is_tensor, results)))


def load_objects(path: str, tags: list[str]) -> Model:
    root = tf.saved_model.load(path, tags)

    def find_function(entry: str) -> Any:
        found = root
        if entry != "serving_default" or not callable(root):
            for name in entry.split("."):
                found = found[int(name)] if name.isdigit() else getattr(found, name)
        return getattr(found, "concrete_functions", [found])[0]

    def call(entry: str, inputs: Arrays) -> Arrays:
        if entry in root.signatures:
            results = call_signature(root.signatures[entry], inputs)
        else:
            results = call_function(find_function(entry), inputs)
        return {key: tensor.numpy() for key, tensor in results}

    return call


def load(about: Any, entries: set[str]) -> Model:
    path = os.fsdecode(about["path"].s)
    tags, outputs = ([text.decode() for text in about[key].list.s] for key in ("tags", "outputs"))
    if outputs:
        return load_graph_def(path, outputs)
    if about["objects"].b:
        return load_objects(path, tags)
    return load_signatures(path, tags, entries) or load_objects(path, tags)


def load_with_libraries(about: Any, entries: set[str]) -> Model:
    """The libraries are slow to import, so only a model with an unknown op gets them."""
    try:
        return load(about, entries)
    except (tf.errors.NotFoundError, FileNotFoundError):
        for library in filter(importlib.util.find_spec, OP_LIBRARIES):
            importlib.import_module(library)
        return load(about, entries)


def describe(error: Exception) -> str:
    """The cause alone, without TensorFlow's stack traces and references to nodes."""
    text = re.sub(r"\[*\{\{.*?\}\}\]*", "", getattr(error, "message", str(error)))
    noise = ("Graph execution error", "Detected at node", "Node: ", "File ", "<stack traces", "[[")
    lines = (line.strip() for line in text.splitlines() if not line.startswith("  "))
    cause = next((line for line in lines if line and not line.startswith(noise)), "")
    return cause.encode(errors="replace").decode()[:300] or type(error).__name__


def answer(model: Model, call: Any) -> Any:
    message = v1.NameAttrList()
    try:
        inputs = {key: tf.make_ndarray(value.tensor) for key, value in call.attr.items()}
        for key, array in model(call.name, inputs).items():
            message.attr[key].tensor.CopyFrom(tf.make_tensor_proto(array))
    except Exception as error:  # TensorFlow raises Python's own errors as well as OpError.
        return v1.NameAttrList(name=describe(error))
    return message


def read(name: str) -> Any:
    return v1.NameAttrList.FromString((FOLDER / name).read_bytes())


def main() -> None:
    (FOLDER / "version").write_text(tf.__version__)
    about = read("model").attr
    calls = [read(f"call.{number}") for number in range(len(list(FOLDER.glob("call.*"))))]
    try:
        model = load_with_libraries(about, {call.name for call in calls})
    except Exception as error:
        cause = f"TensorFlow cannot load the model: {describe(error)}"
        (FOLDER / "failure").write_bytes(cause.encode())
        return
    for number, call in enumerate(calls):
        # A collective waits for ever, and the alarm ends the process.
        signal.alarm(math.ceil(min(about["timeout"].f, 1e9)))
        (FOLDER / f"answer.{number}").write_bytes(answer(model, call).SerializeToString())


if __name__ == "__main__":
    main()
