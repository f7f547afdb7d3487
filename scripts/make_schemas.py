#!/usr/bin/env python3
"""Writes lib/Dialect/Graph/Schemas.def from the op registry of the installed TensorFlow."""

from __future__ import annotations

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


def main() -> None:
    registry = op_def_pb2.OpList()
    registry.ParseFromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    for_tests = set(dir(test_ops)) - set(dir(tf.raw_ops))
    ops = [op for op in registry.op if not INTERNAL.match(op.name) and op.name not in for_tests]
    on_cpu = {
        kernel.op
        for kernel in kernels.get_all_registered_kernels().kernel
        if kernel.device_type in ("CPU", "DEFAULT")
    }
    rows = [row(op, op.name in on_cpu) for op in sorted(ops, key=lambda op: op.name)]
    text = HEADER.format(version=tf.__version__) + "".join(rows)
    (Path(__file__).parents[1] / "lib/Dialect/Graph/Schemas.def").write_text(text)


if __name__ == "__main__":
    main()
