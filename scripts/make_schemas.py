#!/usr/bin/env python3
"""Writes the schemas in lib/Dialect/Graph from the installed TensorFlow and TensorFlow Text."""

from __future__ import annotations

import importlib
import re
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework import kernels, test_ops

HEADER = """\
// The arguments of every op of TensorFlow {version}. scripts/make_schemas.py wrote this.
//
// OP(name, inputs, outputs, attributes, stateful, has a CPU kernel, retired at graph version).
// An argument is a type attribute or a type number, `N*T` for N of them, or `*L` for a list of
// types; `&` marks a reference. An attribute has its default after `=` if it types an argument.
"""
TEXT_HEADER = """\
// The ops that TensorFlow Text {version} adds, in the form of Schemas.def.
// scripts/make_schemas.py wrote this.
"""
FOLDER = Path(__file__).parents[1] / "lib/Dialect/Graph"
# These exist only inside a running TensorFlow, or never had a kernel.
INTERNAL = re.compile(r"_(?!Fused)|Risc|Namespace>|None$")


def describe(argument: Any) -> str:
    if argument.type_list_attr:
        return f"*{argument.type_list_attr}"
    count = f"{argument.number_attr}*" if argument.number_attr else ""
    return f"{'&' if argument.is_ref else ''}{count}{argument.type_attr or argument.type}"


def row(op: Any, has_kernel: bool) -> str:
    inputs = " ".join(describe(argument) for argument in op.input_arg)
    outputs = " ".join(f"{argument.name}:{describe(argument)}" for argument in op.output_arg)
    used = {argument.type_attr for argument in [*op.input_arg, *op.output_arg]}
    used |= {argument.number_attr for argument in op.output_arg}
    attributes = " ".join(
        f"{attr.name}={attr.default_value.type or attr.default_value.i}"
        if attr.name in used and attr.HasField("default_value")
        else attr.name
        for attr in op.attr
    )
    facts = f"{op.is_stateful}, {has_kernel}, {op.deprecation.version}".lower()
    return f'OP("{op.name}", "{inputs}", "{outputs}", "{attributes}", {facts})\n'


def list_rows() -> list[str]:
    """Of the ops that are registered so far."""
    registry = op_def_pb2.OpList()
    registry.ParseFromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    for_tests = set(dir(test_ops)) - set(dir(tf.raw_ops))
    ops = [op for op in registry.op if not INTERNAL.match(op.name) and op.name not in for_tests]
    on_cpu = {
        kernel.op
        for kernel in kernels.get_all_registered_kernels().kernel
        if kernel.device_type in ("CPU", "DEFAULT")
    }
    return [row(op, op.name in on_cpu) for op in sorted(ops, key=lambda op: op.name)]


def main() -> None:
    own = list_rows()
    (FOLDER / "Schemas.def").write_text(HEADER.format(version=tf.__version__) + "".join(own))
    header = TEXT_HEADER.format(version=importlib.import_module("tensorflow_text").__version__)
    added = [line for line in list_rows() if line not in own]
    (FOLDER / "TextSchemas.def").write_text(header + "".join(added))


if __name__ == "__main__":
    main()
