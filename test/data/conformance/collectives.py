"""The rows of collectives.jsonl: one reduction, gather or merge_call.

A row names the `op` and its options. `inputs` has each replica's batch, and
`results` each replica's result, or the one result of a cross-replica call.
"""

from __future__ import annotations

import itertools
from typing import Any, Iterator, Sequence

import numpy as np
import tensorflow as tf

from recording import DTYPES, Row, attempt, both_modes, call, mirrored, plain, spread, typed

# The leading dimension on each replica; the trailing one is always 2.
BATCHES = {"even": (2, 2, 2, 2), "uneven": (3, 1, 2, 1), "empty": (2, 0, 1, 0)}


def batch(replica: int, rows: int, dtype: str) -> np.ndarray:
    numbers = [(7 * i + 11 * replica) % 23 - 9 for i in range(2 * rows)]
    return np.array(typed(numbers, dtype, 0.5), dtype).reshape(rows, 2)


def collective_body(
    strategy: tf.distribute.Strategy, op: str, options: Row, value: Any
) -> Sequence[Any]:
    """The program of one row: a result per replica, or one for all."""
    context = tf.distribute.get_replica_context
    kind, axis = options.get("reduce_op"), options.get("axis")

    def merge(x: tf.Tensor) -> tf.Tensor:
        merge_fn = {
            "identity": lambda _, v: v,
            "sum": lambda s, v: s.reduce("SUM", v, axis=None),
            "first": lambda s, v: s.experimental_local_results(v)[0],
            "reverse": lambda s, v: spread(s, s.experimental_local_results(v)[::-1]),
            "nested_run": lambda s, v: s.run(lambda y: y + y, args=(v,)),
        }[options["merge_fn"]]
        return context().merge_call(merge_fn, args=(x,))

    def merge_on_first_only(x: tf.Tensor) -> tf.Tensor:
        if x is strategy.experimental_local_results(value)[0]:
            return context().merge_call(lambda _: x)
        return x

    if op == "reduce":
        return (strategy.reduce(kind, value, axis=axis),)
    if op == "gather":
        return (strategy.gather(value, axis=axis),)
    replica_fn = {
        "all_reduce": lambda x: context().all_reduce(kind, x),
        "all_gather": lambda x: context().all_gather(x, axis=axis),
        "replica_id": lambda _: context().replica_id_in_sync_group,
        "num_replicas": lambda _: context().num_replicas_in_sync,
        "merge_call": merge,
        "merge_call_on_first_only": merge_on_first_only,
        "reduce_in_replica": lambda x: strategy.reduce("SUM", x, axis=None),
        "gather_in_replica": lambda x: strategy.gather(x, axis=0),
        "run_in_replica": lambda x: strategy.run(tf.identity, args=(x,)),
    }[op]
    results = strategy.run(lambda x: tf.identity(replica_fn(x)), args=(value,))
    return strategy.experimental_local_results(results)


def collective_row(replicas: int, dtype: str, op: str, layout: str, options: Row) -> Row:
    strategy = mirrored(replicas)
    if layout == "uniform":
        inputs = [batch(0, 2, dtype)]
    else:
        inputs = [batch(r, BATCHES[layout][r], dtype) for r in range(replicas)]

    def body() -> Sequence[tf.Tensor]:
        placed = []
        for device, array in zip(strategy.extended.worker_devices, inputs):
            with tf.device(device):
                placed.append(tf.identity(array))
        value = placed[0] if layout == "uniform" else spread(strategy, placed)
        return collective_body(strategy, op, options, value)

    def run(traced: bool) -> Row:
        with strategy.scope():
            results = call(body, traced)
        return {
            "results": [plain(r) for r in results],
            "result_dtype": results[0].dtype.name,
        }

    key = {"replicas": replicas, "dtype": dtype, "op": op, "layout": layout, **options}
    return {
        "id": ".".join(str(part).lower() for part in key.values()),
        **key,
        "shapes": [list(array.shape) for array in inputs],
        "inputs": [plain(array) for array in inputs],
        **both_modes(lambda traced: attempt(lambda: run(traced))),
    }


def collective_cases() -> Iterator[tuple[str, str, Row]]:
    layouts = (*BATCHES, "uniform")
    for kind, layout in itertools.product(("SUM", "MEAN"), layouts):
        for axis in (None, 0):
            yield "reduce", layout, {"reduce_op": kind, "axis": axis}
        if layout in ("even", "uniform"):
            yield "all_reduce", layout, {"reduce_op": kind}
    for op, layout in itertools.product(("gather", "all_gather"), layouts):
        yield op, layout, {"axis": 0}
        if layout == "even":
            yield op, layout, {"axis": 1}
    for merge_fn in ("identity", "sum", "first", "reverse", "nested_run"):
        yield "merge_call", "even", {"merge_fn": merge_fn}
    for op in (
        "replica_id",
        "num_replicas",
        "merge_call_on_first_only",
        "reduce_in_replica",
        "gather_in_replica",
        "run_in_replica",
    ):
        yield op, "even", {}


def collective_rows(replicas: int) -> Iterator[Row]:
    for dtype, case in itertools.product(DTYPES, collective_cases()):
        yield collective_row(replicas, dtype, *case)
