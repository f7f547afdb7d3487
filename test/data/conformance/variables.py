"""The rows of variables.jsonl: one operation on one distributed variable.

A row names the variable's kind, the `context` and the `op`. `initial` and `final`
have each component's value, and `results` what each replica's call returned.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import os
import tempfile
from typing import Any, Iterable, Iterator, Sequence

import tensorflow as tf

from recording import (
    DTYPES,
    REPLICAS,
    Row,
    attempt,
    both_modes,
    call,
    mirrored,
    plain,
    spread,
    typed,
)

SYNCHRONIZATIONS = ("ON_WRITE", "ON_READ")
AGGREGATIONS = ("NONE", "SUM", "MEAN", "ONLY_FIRST_REPLICA")
DENSE = ("assign", "assign_add", "assign_sub")
SCATTER = tuple(
    f"scatter_{name}" for name in ("add", "sub", "mul", "div", "min", "max", "update")
)
OPS = ("read",) + DENSE + SCATTER

# One line per replica. Signs are mixed and sums leave remainders, so rounding
# shows. Every replica scatters to index 0, so collisions show.
INITIAL = ([29, -17, 8], [-11, 6, 41], [14, -23, 3], [7, 19, -31])
DENSE_OPERANDS = ([7, -7, 10], [3, 12, -5], [-2, 4, 9], [11, -6, 1])
SCATTER_INDICES = ([0, 1], [0, 2], [0, 1], [0, 2])
SCATTER_VALUES = ([2, -3], [5, 4], [-7, 2], [3, -5])


@dataclasses.dataclass(frozen=True)
class Config:
    replicas: int
    synchronization: str
    aggregation: str
    dtype: str

    def create(self, value: Any) -> tf.Variable:
        """A variable of this kind, in whatever scope is current."""
        return tf.Variable(
            value,
            dtype=self.dtype,
            trainable=False,
            synchronization=tf.VariableSynchronization[self.synchronization],
            aggregation=tf.VariableAggregation[self.aggregation],
        )

    def distributed(self, initial: Sequence[Any]) -> tf.Variable:
        with mirrored(self.replicas).scope():
            variable = self.create(initial[0])
        overwrite(variable, initial)
        return variable

    def initial(self) -> list[Any]:
        distinct = self.synchronization == "ON_READ"
        return [
            typed(INITIAL[r if distinct else 0], self.dtype, 0.5)
            for r in range(self.replicas)
        ]

    def operand(self, op: str, replica: int) -> Any:
        if op in DENSE:
            return typed(DENSE_OPERANDS[replica], self.dtype, 0.25)
        return {
            "indices": SCATTER_INDICES[replica],
            "values": typed(SCATTER_VALUES[replica], self.dtype, 0.25),
        }


@dataclasses.dataclass(frozen=True)
class Case:
    """One operation on one variable; the operands are in their JSON form."""

    config: Config
    context: str
    op: str
    initial: list[Any]
    operands: list[Any]
    variant: str = ""

    @classmethod
    def standard(cls, config: Config, context: str, op: str, variant: str = "") -> Case:
        single = context in ("cross_replica", "saving", "loaded_cross_replica")
        single = variant == "uniform" or (single and variant != "per_replica")
        count = 0 if op == "read" else 1 if single else config.replicas
        operands = [config.operand(op, r) for r in range(count)]
        return cls(config, context, op, config.initial(), operands, variant)

    def row(self, outcome: Row) -> Row:
        key = {**dataclasses.asdict(self.config), "context": self.context, "op": self.op}
        if self.variant:
            key["variant"] = self.variant
        name = ".".join(str(part).lower() for part in key.values())
        inputs = {"initial": self.initial, "operands": self.operands}
        return {"id": name, **key, **inputs, **outcome}

    def tensors(self, index: int) -> tuple[tf.Tensor, ...]:
        """One operand, flattened: (), (value,) or (values, indices)."""
        if not self.operands:
            return ()
        operand = self.operands[index]
        if self.op in DENSE:
            return (tf.constant(operand, self.config.dtype),)
        values = tf.constant(operand["values"], self.config.dtype)
        return (values, tf.constant(operand["indices"]))

    def spread_tensors(self) -> tuple[Any, ...]:
        strategy = mirrored(self.config.replicas)
        columns = zip(*(self.tensors(r) for r in range(self.config.replicas)))
        return tuple(spread(strategy, column) for column in columns)


def components(variable: tf.Variable) -> Sequence[tf.Variable]:
    return getattr(variable, "values", (variable,))


def contents(variable: tf.Variable) -> list[Any]:
    return [plain(part.read_value()) for part in components(variable)]


def overwrite(variable: tf.Variable, values: Sequence[Any]) -> None:
    for part, value in zip(components(variable), values):
        part.assign(value)


def state(variable: tf.Variable) -> Row:
    read = attempt(lambda: {"value": plain(variable.read_value())})
    return {"final": contents(variable), "read_after": read.get("value", read)}


def pack(tensors: Sequence[tf.Tensor]) -> tuple[Any, ...]:
    """Turns a flattened operand into the arguments of a variable's method."""
    return (tf.IndexedSlices(*tensors),) if len(tensors) == 2 else tuple(tensors)


def invoke(variable: tf.Variable, op: str, arguments: Sequence[Any]) -> tf.Tensor:
    """Applies the operation and reads what it returns."""
    method = variable.read_value if op == "read" else getattr(variable, op)
    return tf.identity(tf.convert_to_tensor(method(*arguments)))


def live_body(case: Case, variable: tf.Variable) -> Sequence[tf.Tensor]:
    """The program of a cross_replica, replica or update row."""
    strategy, op = mirrored(case.config.replicas), case.op

    def on_variable(*tensors: tf.Tensor) -> tf.Tensor:
        return invoke(variable, op, pack(tensors))

    if case.context == "cross_replica":
        if case.variant == "no_result":
            getattr(variable, op)(*case.tensors(0), read_value=False)
            return ()
        if case.variant == "per_replica":
            return (on_variable(*case.spread_tensors()),)
        return (on_variable(*case.tensors(0)),)

    if case.context == "update":

        def on_component(component: tf.Variable, *tensors: tf.Tensor) -> tf.Tensor:
            target = component if case.variant == "component" else variable
            return invoke(target, op, pack(tensors))

        return strategy.extended.update(
            variable, on_component, args=case.spread_tensors(), group=False
        )

    if case.variant == "uniform":
        shared = pack(case.tensors(0))
        results = strategy.run(lambda: invoke(variable, op, shared))
    else:
        results = strategy.run(on_variable, args=case.spread_tensors())
    return strategy.experimental_local_results(results)


def live_row(case: Case, variable: tf.Variable) -> Row:
    def succeed(traced: bool) -> Row:
        with mirrored(case.config.replicas).scope():
            results = call(lambda: live_body(case, variable), traced)
        return {"results": [plain(r) for r in results], **state(variable)}

    def run(traced: bool) -> Row:
        overwrite(variable, case.initial)
        outcome = attempt(lambda: succeed(traced))
        if "error" in outcome and contents(variable) != case.initial:
            outcome["final"] = contents(variable)
        return outcome

    return case.row(both_modes(run))


def saved_function(case: Case, variable: tf.Variable) -> Any:
    """A tf.function for the case, left for the save to trace."""
    strategy = mirrored(case.config.replicas)

    def direct(*tensors: tf.Tensor) -> tf.Tensor:
        return invoke(variable, case.op, pack(tensors))

    def replicated() -> Sequence[tf.Tensor]:
        results = strategy.run(direct, args=case.spread_tensors())
        # Once loaded, the replicas race on one variable: only what is left by
        # writes that commute is repeatable, and what a write returns is not.
        return strategy.experimental_local_results(results) if case.op == "read" else ()

    if case.context == "saving_run":
        return tf.function(replicated, input_signature=[], autograph=False)
    signature = [tf.TensorSpec.from_tensor(t) for t in case.tensors(0)]
    return tf.function(direct, input_signature=signature, autograph=False)


def function_name(case: Case) -> str:
    return f"run_{case.op}" if case.context == "saving_run" else f"do_{case.op}"


def loaded_body(case: Case, model: Any) -> Sequence[tf.Tensor]:
    strategy = mirrored(case.config.replicas)
    function = getattr(model, function_name(case))
    if case.context == "saving":
        return (function(*case.tensors(0)),)
    if case.context == "saving_run":
        return function()
    with strategy.scope():
        if case.context == "loaded_cross_replica":
            return (function(*case.tensors(0)),)
        # Handed over directly, the function would see whole per-replica values.
        results = strategy.run(lambda *a: function(*a), args=case.spread_tensors())
    return strategy.experimental_local_results(results)


def saved_rows(cases: Sequence[Case]) -> Iterator[Row]:
    """Rows that go through one SavedModel; the cases share config and initial."""
    strategy = mirrored(cases[0].config.replicas)
    module = tf.Module()
    module.v = cases[0].config.distributed(cases[0].initial)
    for case in cases:
        setattr(module, function_name(case), saved_function(case, module.v))

    def round_trip() -> Row:
        with tempfile.TemporaryDirectory() as directory:
            with strategy.scope():
                tf.saved_model.save(module, directory)
                inside = tf.saved_model.load(directory)
            return {"inside": inside, "outside": tf.saved_model.load(directory)}

    def run(case: Case, model: Any) -> Row:
        results = loaded_body(case, model)
        return {"results": [plain(r) for r in results], **state(model.v)}

    models = attempt(round_trip)
    if "error" in models:
        yield from (case.row({**models, "stage": "save"}) for case in cases)
        return
    loaded = {where: contents(model.v) for where, model in models.items()}
    for case in cases:
        where = "inside" if case.context.startswith("loaded") else "outside"
        overwrite(models[where].v, loaded[where])
        outcome = attempt(functools.partial(run, case, models[where]))
        yield case.row({"loaded": loaded[where], **outcome})


def checkpoint_rows(config: Config) -> Iterator[Row]:
    """Saves once, then restores onto each replica count (0: no strategy)."""
    initial = config.initial()
    zeros = [0] * len(initial[0])

    def save(prefix: str) -> Row:
        tf.train.Checkpoint(v=config.distributed(initial)).write(prefix)
        key = "v/.ATTRIBUTES/VARIABLE_VALUE"
        return {"saved": plain(tf.train.load_variable(prefix, key))}

    def restore(prefix: str, count: int) -> Row:
        target = dataclasses.replace(config, replicas=count)
        variable = target.distributed([zeros]) if count else config.create(zeros)
        tf.train.Checkpoint(v=variable).read(prefix).assert_consumed()
        return state(variable)

    with tempfile.TemporaryDirectory() as directory:
        prefix = os.path.join(directory, "checkpoint")
        saved = attempt(lambda: save(prefix))
        yield Case(config, "checkpoint", "save", initial, []).row(saved)
        if "error" in saved:
            # Such a variable cannot be saved, but it can still be restored.
            tf.train.Checkpoint(v=config.create(initial[0])).write(prefix)
            saved = {"saved": initial[0], "saved_from_plain": True}
        for count in (0,) + REPLICAS:
            case = Case(config, "checkpoint", "restore", initial, [], f"onto_{count}")
            outcome = attempt(functools.partial(restore, prefix, count))
            yield case.row({"restore_replicas": count, **saved, **outcome})


def config_rows(config: Config) -> Iterator[Row]:
    created = attempt(lambda: {"variable": config.distributed(config.initial())})
    creation = Case(config, "cross_replica", "create", config.initial(), [])
    if "error" in created:
        yield creation.row(created)
        return
    yield creation.row(state(created["variable"]))

    live = (
        ("cross_replica", OPS, ""),
        ("cross_replica", DENSE, "no_result"),
        ("cross_replica", DENSE, "per_replica"),
        ("replica", OPS, ""),
        ("replica", DENSE + SCATTER, "uniform"),
        ("update", OPS, ""),
        ("update", OPS, "component"),
    )
    # Racing additions to an inexact mean would round by their order of arrival.
    inexact = config == Config(3, "ON_READ", "MEAN", "float32")
    racing = () if inexact else ("assign_add", "assign_sub")
    saved = (
        ("saving", OPS, ""),
        ("saving_run", ("read",) + racing, ""),
        ("loaded_replica", OPS, ""),
        ("loaded_cross_replica", ("read", "assign_add"), ""),
    )

    def cases(groups: Iterable[tuple[str, Sequence[str], str]]) -> list[Case]:
        return [
            Case.standard(config, context, op, variant)
            for context, ops, variant in groups
            for op in ops
        ]

    yield from (live_row(case, created["variable"]) for case in cases(live))
    yield from saved_rows(cases(saved))
    yield from checkpoint_rows(config)


def example_rows() -> Iterator[Row]:
    """Scalar cases with the figures TensorFlow's own SavedModel tests expect."""
    total = Config(2, "ON_READ", "SUM", "float32")
    mean = Config(2, "ON_WRITE", "MEAN", "float32")
    examples = (
        (total, "saving", "read", [3.0, 7.0], [], [10.0]),
        (total, "loaded_replica", "read", [3.0, 7.0], [], [5.0, 5.0]),
        (total, "loaded_replica", "assign_add", [3.0, 7.0], [3.0, 7.0], [8.0, 12.0]),
        (mean, "loaded_replica", "assign_add", [1.0, 1.0], [1.0, 2.0], [2.0, 3.0]),
        (mean, "replica", "assign_add", [1.0, 1.0], [1.0, 2.0], [2.5, 2.5]),
    )
    for config, context, op, initial, operands, expected in examples:
        case = Case(config, context, op, initial, operands, "example")
        if context == "replica":
            row = live_row(case, config.distributed(initial))
        else:
            (row,) = saved_rows([case])
        if not row.get("results") == row.get("final") == expected:
            raise AssertionError(f"expected {expected}: {row}")
        yield row


def variable_rows(replicas: int) -> Iterator[Row]:
    for fields in itertools.product(SYNCHRONIZATIONS, AGGREGATIONS, DTYPES):
        yield from config_rows(Config(replicas, *fields))
    if replicas == 2:
        yield from example_rows()
