"""The rules of docs/dialect.md, interpreted directly. It shares no code with dv."""

import numpy as np

SCATTERS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "update": lambda old, new: new,
}


def apply(op, old, operand):
    """One component's value after a write. A scatter's operand is (indices, values)."""
    if op.startswith("scatter_"):
        new = old.copy()
        for index, value in zip(*operand):
            new[index] = SCATTERS[op.removeprefix("scatter_")](new[index], value)
        return new
    return {"assign": operand, "assign_add": old + operand, "assign_sub": old - operand}[op]


def divide(x, count):
    return np.trunc(x / count).astype(x.dtype) if x.dtype.kind == "i" else x / count


def combine(aggregation, values):
    if aggregation == "only_first_replica":
        return values[0]
    count = len(values) if aggregation == "mean" else 1
    if isinstance(values[0], tuple):
        indices, rows = (np.concatenate(parts) for parts in zip(*values))
        return indices, divide(rows, count)
    return divide(sum(values), count)


class Variable:
    def __init__(self, synchronization, aggregation, saved, replicas):
        self.on_read, self.aggregation = synchronization == "on_read", aggregation
        self.components = [self.share(saved, replicas)] * replicas

    def share(self, value, replicas):
        return divide(value, replicas) if self.on_read and self.aggregation == "sum" else value

    def value(self):
        return combine(self.aggregation, self.components) if self.on_read else self.components[0]

    def write_each(self, op, operands):
        self.components = [apply(op, c, x) for c, x in zip(self.components, operands, strict=True)]

    def write_across(self, op, operand):
        count = len(self.components)
        self.write_each(op, [self.share(operand, count) if op == "assign" else operand] * count)

    def write_in_replicas(self, op, operands):
        if not self.on_read and self.aggregation != "none":
            operands = [combine(self.aggregation, operands)] * len(operands)
        self.write_each(op, operands)
