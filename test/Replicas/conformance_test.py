"""Turns every row that was recorded from MirroredStrategy into a dv program."""

import collections
import dataclasses
import re

import numpy as np
import pytest
import rules
from support import DATA, ROOT, answer, assert_answers, parse_lines, tool
from text import Function, dense, outputs, request, tensor

VARIABLES, COLLECTIVES = (
    parse_lines((DATA / f"conformance/{table}.jsonl").read_text())
    for table in ("variables", "collectives")
)
BY_ID = {row["id"]: row for row in VARIABLES}
CONSTRAINTS = {
    "mean_needs_float": "V3",
    "on_read_scatter": "V4",
    "on_read_sum_increment": "V5",
    "on_read_per_replica_operand": "V6",
    "read_needs_aggregation": "V7",
    "scatter_needs_none_or_first": "V8",
    "needs_cross_replica": "R1",
    "unmatched_merge_call": "R4",
}


@dataclasses.dataclass
class Program:
    """`want` is an answer, or the cause for which the verifier refuses the program."""

    label: str
    replicas: int
    text: str
    request: dict
    want: dict | str


def get_difference(row):
    """The kind of row, if dv deliberately does not do what it records."""
    if row.get("stage") == "save":
        return None
    if row.get("context") in ("saving_run", "loaded_cross_replica"):
        return row["context"]
    if row.get("cause") == "sum_of_uniform":
        return "sum_of_uniform"
    is_uniform_mean = row.get("variant") == "uniform" and row["aggregation"] == "MEAN"
    if is_uniform_mean and row["op"] in ("scatter_mul", "scatter_div") and "cause" not in row:
        return "uniform_counted_once" if row["replicas"] > 1 else None
    if row.get("layout") == "uniform" and row["replicas"] > 1:
        counts_once = row["op"] == "all_reduce" and row["reduce_op"] == "SUM"
        if counts_once or "gather" in row["op"]:
            return "uniform_counted_once"
    if row.get("reduce_op") == "MEAN" and row.get("result_dtype") == "int32":
        return "integer_mean"
    if row["op"] == "merge_call_on_first_only" and row["replicas"] == 1:
        return "lone_merge_call"
    return None


class VariableRow:
    """Builds the programs for one row of variables.jsonl."""

    def __init__(self, row, name):
        self.row, self.name, self.count = row, name, row["replicas"]
        self.policy = row["synchronization"].lower(), row["aggregation"].lower()
        self.initial = [self.array(component) for component in row["initial"]]
        self.type = tensor(row["dtype"], *self.initial[0].shape)
        self.f, self.globals = Function(name), ""

    def array(self, value):
        if isinstance(value, dict):
            return np.array(value["indices"], "int32"), self.array(value["values"])
        return np.array(value, self.row["dtype"])

    def declare(self, suffix="", value=None):
        value = np.zeros_like(self.initial[0]) if value is None else self.array(value)
        self.globals += (
            f"dv.variable @{self.name}_v{suffix} {' '.join(self.policy)} = {dense(value)}\n"
        )
        return f"@{self.name}_v{suffix}"

    def make_live(self):
        variable = self.declare()
        for k, component in enumerate(self.initial):
            self.f.write("assign", f"{variable}[{k}]", self.f.constant(component))
        return variable

    def operands(self):
        """The value and any indices: plain if there is one operand, and else per replica."""
        arrays = [self.array(operand) for operand in self.row["operands"]]
        lists = zip(*(x[::-1] if isinstance(x, tuple) else [x] for x in arrays))
        spread = len(arrays) > 1 or self.row.get("variant") == "per_replica"
        constants = [[self.f.constant(array) for array in each] for each in lists]
        return [self.f.distribute(each) if spread else each[0] for each in constants]

    def operate(self, variable, operands):
        if operands:
            self.f.write(self.row["op"], variable, *operands)
        silent = self.row["op"] == "create" or self.row.get("variant") == "no_result"
        return [] if silent else [self.f.read(variable, self.type)]

    def operate_in(self, context, variable):
        with self.f.context(context, *self.operands()) as (arguments, results):
            results += self.operate(variable, arguments)
        return self.components_of(results[0])

    def components_of(self, value):
        return [self.f.component(value, k) for k in range(self.count)]

    def components(self, variable):
        return [self.f.read(f"{variable}[{k}]", self.type) for k in range(self.count)]

    def program(self, values, want):
        want = want if isinstance(want, str) else outputs(want)
        return Program(
            self.row["id"],
            self.count,
            self.globals + self.f.finish(values),
            request(self.name),
            want,
        )

    def live(self):
        """cross_replica, replica, update and loaded_replica."""
        row, f = self.row, self.f
        readable = not isinstance(row.get("read_after"), dict)
        with f.context("scope") as (_, values):
            variable = self.make_live()
            if row["context"] == "loaded_replica":
                saved, variable = f.read(variable, self.type), self.declare("_loaded")
                f.write("assign", variable, saved)
                values += self.components(variable) + self.operate_in("run", f"{variable}[own]")
            elif row["context"] == "cross_replica":
                values += self.operate(variable, self.operands())
            else:
                own = "[own]" if row.get("variant") == "component" else ""
                values += self.operate_in(
                    "run" if row["context"] == "replica" else "update", variable + own
                )
            values += self.components(variable)
            if readable and row.get("cause", "mean_needs_float") in (
                "mean_needs_float",
                "sum_of_uniform",
            ):
                values.append(f.read(variable, self.type))
        if get_difference(row):
            model = rules.Variable(*self.policy, self.initial[0], self.count)
            model.write_in_replicas(row["op"], [self.array(row["operands"][0])] * self.count)
            return self.program(values, [*model.components * 2, model.value()])
        if "cause" in row:
            return self.program(values, row["cause"])
        want = [*row.get("loaded", []), *row.get("results", []), *row["final"]]
        return self.program(values, want + [row["read_after"]] * readable)

    def save(self, want):
        with self.f.context("scope") as (_, values):
            values.append(self.f.read(self.make_live(), self.type))
        return self.program(values, want)

    def saving(self):
        """What a default save traces: plain operations on the saved value."""
        with self.f.context("scope") as (_, saved):
            saved.append(self.f.read(self.make_live(), self.type))
        variable = self.declare("_loaded")
        self.f.write("assign", variable, saved[0])
        values = [
            *saved,
            *self.operate(variable, self.operands()),
            self.f.read(variable, self.type),
        ]
        return self.program(
            values, [*self.row["loaded"], *self.row["results"], self.row["read_after"]]
        )

    def restore(self):
        row = self.row
        variable = self.declare(value=row["saved"])
        self.count = max(row["restore_replicas"], 1)
        if row["restore_replicas"] == 0:
            with self.f.context("scope"):
                pass
            return self.program([self.f.read(variable, self.type)], row["final"])
        readable = not isinstance(row["read_after"], dict)
        with self.f.context("scope") as (_, values):
            values += self.components(variable)
            values += [self.f.read(variable, self.type)] if readable else []
        return self.program(values, row["final"] + [row["read_after"]] * readable)

    def saving_run(self):
        """The file as TensorFlow saves it. dv must give what the live model gave."""
        row, f = self.row, self.f
        variable = self.declare(value=row["loaded"][0])
        operands = [self.array(operand) for operand in row["operands"]]
        if operands and self.policy[0] == "on_write" and self.policy[1] != "none":
            operands = [rules.combine(self.policy[1], operands)] * self.count
        reads = []
        for k in range(self.count):
            capture = f"{{dv.capture = #dv.capture<{k} of {self.count}>}}"
            if operands:
                f.write(row["op"], variable, f.constant(operands[k]), attributes=capture)
            reads.append(f.read(variable, self.type, capture))
        live = BY_ID[row["id"].replace("saving_run", "replica")]["read_after"]
        if self.policy == ("on_read", "sum"):
            return self.program([f.node("AddN", self.type, *reads)], [live])
        if self.policy == ("on_read", "mean"):
            return self.program(
                [f.node("AddN", self.type, *reads)], [self.array(live) * self.count]
            )
        return self.program(reads[:1], [live])

    def loaded_cross_replica(self):
        """A call takes its caller's context, so it means what the op itself would."""
        live = BY_ID[self.row["id"].replace("loaded_", "")]
        with self.f.context("scope") as (_, values):
            variable, caller = self.make_live(), self.f
            self.f = Function(f"{self.name}_callee")
            callee = self.f.finish(self.operate(variable, self.operands()))
            self.globals += callee[: callee.index("dv.entry")]
            self.f = caller
            values.append(
                caller.emit(f"func.call @{self.name}_callee() : () -> {self.type}", self.type)
            )
        return self.program(values, live.get("cause") or live["results"])

    def programs(self):
        row, context = self.row, self.row["context"]
        again = VariableRow(row, f"{self.name}_again")
        if row.get("stage") == "save" or row["op"] == "save":
            yield self.save(row.get("cause") or [row["saved"]])
        elif context == "checkpoint":
            yield self.restore()
            if not row.get("saved_from_plain"):
                yield again.save([row["saved"]])
        else:
            yield getattr(self, context, self.live)()
        if isinstance(row.get("read_after"), dict):
            yield again.save(row["read_after"]["cause"])


def merge(f, x, row):
    with f.context("merge_call", x) as ([value], results):
        how, count = row.get("merge_fn", "identity"), row["replicas"]
        if how == "sum":
            value = f.convert("reduce sum", value, x[1])
        elif how == "first":
            value = f.component(value, 0)
        elif how == "reverse":
            value = f.distribute([f.component(value, k) for k in reversed(range(count))])
        elif how == "nested_run":
            with f.context("run", value) as ([y], doubled):
                doubled.append(f.node("AddV2", y[1], y, y))
            value = doubled[0]
        results.append(value)
    return results[0]


def collective(f, x, row):
    """The row's op on `x`, in whichever context the caller has opened."""
    op, axis = row["op"].removesuffix("_in_replica"), row.get("axis")
    if "reduce" in op:
        kind = row.get("reduce_op", "SUM").lower()
        dtype = "float64" if kind == "mean" and row["dtype"] == "int32" else row["dtype"]
        if axis is None:
            return f.convert(f"{op} {kind}", x, tensor(dtype, "?", 2))
        return f.convert(f"{op} {kind}", x, tensor(dtype, 2), f" axis {axis}")
    if "gather" in op:
        return f.convert(op, x, tensor(row["dtype"], "?", "?"), f" axis {axis or 0}")
    if op in ("replica_id", "num_replicas"):
        return f.emit(f"dv.{op} : tensor<i32>", "tensor<i32>")
    if op == "merge_call":
        return merge(f, x, row)
    if op == "run":
        with f.context("run"):
            pass
        return x
    number = f.emit("dv.replica_id : tensor<i32>", "tensor<i32>")
    f.lines.append(f"%other = graph.truth {number[0]} : tensor<i32> scf.if %other {{}} else {{")
    merge(f, x, row)
    f.lines.append("}")
    return x


def collective_program(row, name):
    count, type_ = row["replicas"], tensor(row["dtype"], "?", 2)
    f = Function(name, [type_] * len(row["inputs"]))
    with f.context("scope") as (_, values):
        x = f.inputs[0] if row["layout"] == "uniform" else f.distribute(f.inputs)
        if row["op"] in ("reduce", "gather"):
            values.append(collective(f, x, row))
        else:
            with f.context("run", x) as ([share], results):
                results.append(collective(f, share, row))
            values += [f.component(results[0], k) for k in range(count)]

    difference, first = get_difference(row), np.array(row["inputs"][0], row["dtype"])
    if difference in ("sum_of_uniform", "uniform_counted_once"):
        whole = (
            np.concatenate([first] * count, row["axis"]) if "gather" in row["op"] else count * first
        )
        want = outputs([whole] * len(values))
    elif difference == "integer_mean":
        want = outputs(np.array(row["results"], "float64"))
    elif difference == "lone_merge_call":
        want = "unmatched_merge_call"
    elif row.get("cause") == "shape_mismatch":
        want = {"error": "the shapes differ"}
    else:
        want = row.get("cause") or outputs(row["results"])
    return Program(row["id"], count, f.finish(values), request(name, row["inputs"]), want)


@pytest.fixture(scope="module")
def programs():
    found = [p for i, row in enumerate(VARIABLES) for p in VariableRow(row, f"v{i}").programs()]
    found += [collective_program(row, f"c{i}") for i, row in enumerate(COLLECTIVES)]
    assert {program.label for program in found} == {row["id"] for row in VARIABLES + COLLECTIVES}
    return found


@pytest.mark.parametrize("replicas", [1, 2, 3, 4])
def test_values(programs, replicas, tmp_path):
    chosen = [p for p in programs if p.replicas == replicas and not isinstance(p.want, str)]
    (tmp_path / "rows.mlir").write_text("".join(program.text for program in chosen))
    requests = [program.request for program in chosen]
    answers = answer(
        tmp_path / "rows.mlir", requests, f"--replicas={replicas}", "--target=reference"
    )
    # Float32 arithmetic in another order may differ in the last place.
    assert_answers(answers, [p.want for p in chosen], [p.label for p in chosen], rtol=3e-7, atol=0)


def test_causes(programs):
    chunks = [
        f"// {p.label}\n// expected-error @below {{{{({CONSTRAINTS[p.want]})}}}}\n"
        + p.text.replace("\n", " ")
        for p in programs
        if isinstance(p.want, str)
    ]
    assert len(chunks) > 1000
    tool(
        "dv-opt",
        "--inline",
        "--split-input-file",
        "--verify-diagnostics",
        stdin="\n// -----\n".join(chunks),
    )


def test_the_specification_lists_every_difference():
    counts = collections.Counter(filter(None, map(get_difference, VARIABLES + COLLECTIVES)))
    listed = re.findall(r"^\| `(\w+)` \| (\d+) \|", (ROOT / "docs/dialect.md").read_text(), re.M)
    assert {kind: int(count) for kind, count in listed} == counts
