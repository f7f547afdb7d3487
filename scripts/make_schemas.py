#!/usr/bin/env python3
"""Writes lib/Dialect/Schemas.def from the op registry of the installed TensorFlow."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

HEADER = """\
// The arguments of every op of TensorFlow {version}. scripts/make_schemas.py wrote this.
//
// OP(name, inputs, outputs, attributes, stateful). An argument is a type attribute or a type
// number, `N*T` for N of them, or `*L` for a list of types; `&` marks a reference. An attribute
// has its default after `=` if the outputs depend on it.
"""


def describe(argument: Any) -> str:
    if argument.type_list_attr:
        return f"*{argument.type_list_attr}"
    count = f"{argument.number_attr}*" if argument.number_attr else ""
    return f"{'&' if argument.is_ref else ''}{count}{argument.type_attr or argument.type}"


def row(op: Any) -> str:
    inputs = " ".join(describe(argument) for argument in op.input_arg)
    outputs = " ".join(f"{argument.name}:{describe(argument)}" for argument in op.output_arg)
    used = {
        name for argument in op.output_arg for name in (argument.type_attr, argument.number_attr)
    }
    attributes = " ".join(
        f"{attr.name}={attr.default_value.type or attr.default_value.i}"
        if attr.name in used and attr.HasField("default_value")
        else attr.name
        for attr in op.attr
    )
    stateful = str(op.is_stateful).lower()
    return f'OP("{op.name}", "{inputs}", "{outputs}", "{attributes}", {stateful})\n'


def main() -> None:
    # `dv convert --xla` writes the one that has no public name.
    ops = [op_def_registry.get(name) for name in sorted([*dir(tf.raw_ops), "XlaCallModule"])]
    text = HEADER.format(version=tf.__version__) + "".join(row(op) for op in ops if op)
    (Path(__file__).parents[1] / "lib/Dialect/Schemas.def").write_text(text)


if __name__ == "__main__":
    main()
