"""Writes dv programs as text."""

import contextlib
import itertools
import json

import numpy as np

ELEMENTS = {"float32": "f32", "float64": "f64", "int32": "i32", "bool": "i1"}


def tensor(dtype, *shape):
    return f"tensor<{''.join(f'{extent}x' for extent in shape)}{ELEMENTS[str(dtype)]}>"


def per_replica(type_):
    return f"!dv.per_replica<{type_}>"


def dense(array):
    return f'dense<"0x{array.tobytes().hex()}"> : {tensor(array.dtype, *array.shape)}'


class Function:
    """An entry whose values are (name, type) pairs."""

    def __init__(self, name, input_types=()):
        self.name, self.lines, self.counter = name, [], itertools.count()
        self.inputs = [self.fresh(type_) for type_ in input_types]

    def fresh(self, type_):
        return f"%v{next(self.counter)}", type_

    def emit(self, text, type_):
        value = self.fresh(type_)
        self.lines.append(f"{value[0]} = {text}")
        return value

    def constant(self, array):
        return self.emit(f"dv.constant {dense(array)}", tensor(array.dtype, *array.shape))

    def node(self, kind, type_, *operands):
        return self.emit(
            f'graph.op "{kind}"({names(operands)}) : ({types(operands)}) -> {type_}', type_
        )

    def convert(self, spelling, value, type_, suffix=""):
        return self.emit(f"dv.{spelling} {value[0]}{suffix} : {value[1]} -> {type_}", type_)

    def distribute(self, values):
        type_ = per_replica(values[0][1])
        return self.emit(f"dv.distribute {names(values)} : {types(values)} -> {type_}", type_)

    def component(self, value, replica):
        return self.convert("component", value, unwrap(value[1]), f"[{replica}]")

    def read(self, variable, type_, attributes=""):
        return self.emit(f"dv.read {variable} {attributes} : {type_}", type_)

    def write(self, op, variable, value, indices=None, attributes=""):
        if indices:
            kind, typed = op.removeprefix("scatter_"), types([value, indices])
            self.lines.append(
                f"dv.scatter {kind} {variable}, {value[0]} at {indices[0]} {attributes} : {typed}"
            )
        else:
            self.lines.append(f"dv.{op} {variable}, {value[0]} {attributes} : {value[1]}")

    @contextlib.contextmanager
    def context(self, kind, *inputs):
        """Gives the arguments, and a list: the body fills it with its yields, and afterwards it
        holds the results."""
        inner = per_replica if kind == "merge_call" else unwrap
        arguments, values, start = [self.fresh(inner(t)) for _, t in inputs], [], len(self.lines)
        yield arguments, values
        if values:
            self.lines.append(f"dv.yield {names(values)} : {types(values)}")
        self.lines.append("}")
        outer = per_replica if kind in ("run", "update") else unwrap
        values[:] = [self.fresh(outer(type_)) for _, type_ in values]
        bound = ", ".join(f"{a[0]} = {x[0]} : {x[1]}" for a, x in zip(arguments, inputs))
        head = f"dv.{kind}({bound})" if inputs else f"dv.{kind}"
        self.lines.insert(
            start, f"{names(values)} = {head} -> ({types(values)}) {{" if values else f"{head} {{"
        )

    def finish(self, results):
        """Inputs are x0, x1, ... and outputs y0, y1, ..."""
        parameters = ", ".join(f"{name}: {type_}" for name, type_ in self.inputs)
        ports = [
            json.dumps([f"{p}{i}" for i in range(len(v))])
            for p, v in (("x", self.inputs), ("y", results))
        ]
        return "\n".join(
            [
                f"func.func @{self.name}({parameters}) -> ({types(results)}) {{",
                *self.lines,
                f"return {names(results)} : {types(results)}" if results else "return",
                "}",
                f'dv.entry "{self.name}" = @{self.name} {ports[0]} -> {ports[1]}\n',
            ]
        )


def unwrap(type_):
    return type_[len("!dv.per_replica<") : -1] if type_.startswith("!") else type_


def names(values):
    return ", ".join(name for name, _ in values)


def types(values):
    return ", ".join(type_ for _, type_ in values)


def request(name, inputs=()):
    return {"signature_name": name, "inputs": {f"x{i}": x for i, x in enumerate(inputs)}}


def outputs(values):
    return {"outputs": {f"y{i}": np.asarray(value).tolist() for i, value in enumerate(values)}}
