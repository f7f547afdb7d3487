"""The table of workloads, and the source of their data."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import tensorflow as tf

Array: TypeAlias = npt.NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Function: TypeAlias = Callable[..., tf.Tensor]
# A function with one result, and its inputs.
Case: TypeAlias = tuple[Function, list[Array]]
Builder: TypeAlias = Callable[["Source"], Case]

# Inputs have so few decimals that a request in JSON is both short and exact.
DECIMALS = 3
TOLERANCE = 1e-3
HALF_TOLERANCES = {tf.float16: 1e-2, tf.bfloat16: 5e-2}


class Source:
    """Makes one row's data from a seed of its own, so that no other row affects it."""

    def __init__(self, name: str) -> None:
        self.random = np.random.default_rng(zlib.crc32(name.encode()))
        # The variables and tables that the SavedModel must hold.
        self.state: list[Any] = []

    def normal(self, *shape: int) -> Array:
        return self.random.standard_normal(shape).round(DECIMALS).astype(np.float32)

    def ids(self, limit: int, *shape: int) -> Array:
        return self.random.integers(limit, size=shape).astype(np.int32)

    def bytes(self, *shape: int) -> Array:
        return self.ids(256, *shape).astype(np.uint8)

    def variable(self, value: Array | tf.Tensor) -> tf.Variable:
        variable = tf.Variable(value)
        self.state.append(variable)
        return variable

    def weight(self, *shape: int, dtype: tf.DType = tf.float32) -> tf.Variable:
        """Scaled by its fan-in, so that a product keeps the variance of its input."""
        scale = np.float32(math.prod(shape[:-1]) ** -0.5)
        return self.variable(tf.cast(self.random.standard_normal(shape, np.float32) * scale, dtype))


@dataclass(frozen=True)
class Workload:
    name: str
    build: Builder
    # The axes that the signature leaves unknown, in every input.
    dynamic: tuple[int, ...]
    tolerance: float


WORKLOADS: dict[str, Workload] = {}


def add(
    name: str, build: Builder, dynamic: tuple[int, ...] = (0,), tolerance: float = TOLERANCE
) -> None:
    if name in WORKLOADS:
        raise ValueError(f"two workloads are named {name}")
    WORKLOADS[name] = Workload(name, build, dynamic, tolerance)


def workload(dynamic: tuple[int, ...] = (0,)) -> Callable[[Builder], Builder]:
    """Adds a builder under its own name."""

    def register(build: Builder) -> Builder:
        add(build.__name__, build, dynamic)
        return build

    return register


def add_unary(name: str, function: Function, shape: Shape, dynamic: tuple[int, ...] = (0,)) -> None:
    """Adds a function of one normally distributed input."""

    def build(source: Source) -> Case:
        return function, [source.normal(*shape)]

    add(name, build, dynamic)


def add_layer(
    name: str,
    function: Function,
    shape: Shape,
    *weight_shapes: Shape,
    dynamic: tuple[int, ...] = (0,),
    dtype: tf.DType = tf.float32,
) -> None:
    """Adds a function of one input and of weights. It computes in `dtype`, from and to float32."""

    def build(source: Source) -> Case:
        weights = [source.weight(*each, dtype=dtype) for each in weight_shapes]

        def layer(x: tf.Tensor) -> tf.Tensor:
            return tf.cast(function(tf.cast(x, dtype), *weights), tf.float32)

        return layer, [source.normal(*shape)]

    add(name, build, dynamic, HALF_TOLERANCES.get(dtype, TOLERANCE))
