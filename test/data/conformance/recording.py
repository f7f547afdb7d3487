"""Runs a program under MirroredStrategy, and turns its outcome into part of a row.

An outcome is the program's results, or the `error` and the `cause` of what it
raised. It is the one under tf.function, with the `eager` one where that differs.
"""

from __future__ import annotations

import functools
import re
from typing import Any, Callable, Dict, Sequence

import numpy as np
import tensorflow as tf

Row = Dict[str, Any]

REPLICAS = (1, 2, 3, 4)
DTYPES = ("float32", "int32")

# (slug, pattern searched for in the exception's text); the first match wins.
CAUSES = (
    ("mean_needs_float", r"MEAN and a non-floating"),
    ("read_needs_aggregation", r"Could not convert from .*VariableAggregation"),
    ("on_read_sum_increment", r"SyncOnReadVariable does not support"),
    ("on_read_scatter", r"ON_READ` doesn't support"),
    ("scatter_needs_none_or_first", r"only supported for mirrored"),
    ("sum_of_uniform", r"non-DistributedValues value"),
    ("on_read_per_replica_operand", r"'PerReplica' (object has no|and 'int')"),
    ("loaded_call_needs_replica", r"generated from the cross-replica context"),
    ("needs_cross_replica", r"requires (being in )?cross-replica context"),
    ("unmatched_merge_call", r"different number of replica_context"),
    ("shape_mismatch", r"merging shape.*AddN|AddN must have the same size"),
)


@functools.lru_cache(maxsize=None)
def mirrored(replicas: int) -> tf.distribute.Strategy:
    return tf.distribute.MirroredStrategy([f"/cpu:{i}" for i in range(replicas)])


def spread(strategy: tf.distribute.Strategy, values: Sequence[Any]) -> Any:
    """Wraps one value per replica as a per-replica value."""
    return strategy.experimental_distribute_values_from_function(
        lambda context: values[context.replica_id_in_sync_group]
    )


def plain(tensor: Any) -> Any:
    """Nested lists; floats in the shortest form that reads back exactly."""
    array = np.asarray(tensor)
    if array.ndim:
        return [plain(item) for item in array]
    return float(str(array)) if array.dtype.kind == "f" else int(array)


def typed(numbers: Sequence[int], dtype: str, fraction: float) -> list[Any]:
    return [n + fraction if dtype == "float32" else n for n in numbers]


def attempt(action: Callable[[], Row]) -> Row:
    """The action's outcome, or the class and cause of what it raised."""
    try:
        return action()
    except Exception as error:
        for cause, pattern in CAUSES:
            if re.search(pattern, f"{type(error).__name__}: {error}", re.DOTALL):
                # tf.function re-raises some errors as a generated subclass.
                kind = next(
                    c for c in type(error).__mro__ if "autograph" not in c.__module__
                )
                return {"error": kind.__name__, "cause": cause}
        raise


def both_modes(run: Callable[[bool], Row]) -> Row:
    """The outcome under tf.function, with the eager one where that differs."""
    traced, eager = run(True), run(False)
    return traced if traced == eager else {**traced, "eager": eager}


def call(body: Callable[[], Any], traced: bool) -> Any:
    return tf.function(body, autograph=False)() if traced else body()
