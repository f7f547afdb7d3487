"""Random dv programs must mean the same before and after each pass.

Each statement is generated as text together with a function that interprets it, by the rules in
rules.py. In a replica, a value is a list with one array per replica.
"""

import random

import numpy as np
import pytest
import rules
from support import answer, assert_answers, tool
from text import Function, dense, outputs, per_replica, request, tensor

VECTOR, BATCH, NUMBER = tensor("float32", 3), tensor("float32", "?", 3), tensor("int32")
PASSES = [
    "recover-replicas",
    "prune",
    "expand-replicas",
    "resolve-reads",
    "strip-devices",
    "fold-captures",
    "place-host",
]


class Generator:
    """Adds random statements to one entry."""

    def __init__(self, name, chance, variables, count):
        self.chance, self.variables, self.count = chance, variables, count
        self.f, self.steps, self.values = Function(name, [VECTOR, BATCH]), [], {}

    def define(self, value, compute):
        self.steps.append(lambda: self.values.__setitem__(value, compute()))
        return value

    def constant(self, array):
        return self.define(self.f.constant(array), lambda: array)

    def each(self, value):
        """What each replica sees of a value."""
        found = self.values[value]
        return found if isinstance(found, list) else [found] * self.count

    def pick_variable(self, suits=lambda variable: True):
        names = [name for name, variable in self.variables.items() if suits(variable)]
        name = self.chance.choice(names)
        return name, self.variables[name]

    def pick_write(self, variable, value, unchecked=False):
        """A write that the variable allows: its op, its operands, and each replica's operand."""
        ops = ["assign", "assign_add", "assign_sub"]
        if unchecked or not variable.on_read:
            ops += ["scatter_add", "scatter_sub"]
        if unchecked or (not variable.on_read and variable.aggregation not in ("sum", "mean")):
            ops += ["scatter_min", "scatter_max", "scatter_update"]
        op = self.chance.choice(ops)
        if not op.startswith("scatter"):
            return op, [value], lambda: self.each(value)
        indices = np.array(self.chance.choices(range(3), k=3), "int32")
        return op, [value, self.constant(indices)], lambda: [(indices, x) for x in self.each(value)]

    def sum_rows(self, batch, rows):
        total = self.f.node("Sum", VECTOR, batch, self.constant(np.array(0, "int32")))
        return self.define(total, rows)

    def across(self, plain, spread, depth):
        """One cross-replica statement. `plain` and `spread` are the values in reach."""
        f, kind = (
            self.f,
            self.chance.choice(
                ["read", "write", "reduce", "component", "distribute", "run", "run", "update"]
            ),
        )
        x, xs = self.chance.choice(plain), self.chance.choice(spread)
        name, variable = self.pick_variable(lambda v: not v.on_read or v.aggregation != "none")
        if kind == "read":
            plain.append(self.define(f.read(name, VECTOR), variable.value))
        elif kind == "write":
            op, operands, each = self.pick_write(variable, x)
            op = "assign" if variable.on_read and variable.aggregation == "sum" else op
            f.write(op, name, *operands)
            self.steps.append(lambda: variable.write_across(op, each()[0]))
        elif kind == "reduce":
            how = self.chance.choice(["sum", "mean"])
            plain.append(
                self.define(
                    f.convert(f"reduce {how}", xs, VECTOR),
                    lambda: rules.combine(how, self.each(xs)),
                )
            )
        elif kind == "component":
            k = self.chance.randrange(self.count)
            plain.append(self.define(f.component(xs, k), lambda: self.each(xs)[k]))
        elif kind == "distribute":
            parts = self.chance.choices(plain, k=self.count)
            spread.append(self.define(f.distribute(parts), lambda: [self.values[p] for p in parts]))
        elif depth < 3:
            with f.context(kind, xs, x) as (local, results):
                self.define(local[0], lambda: self.each(xs))
                self.define(local[1], lambda: self.each(x))
                for _ in range(self.chance.randint(1, 5)):
                    self.inside(kind, local, plain, depth + 1)
                results.append(local[-1])
            spread.append(self.define(results[0], lambda: self.each(local[-1])))

    def inside(self, context, local, plain, depth):
        """One statement in a replica or an update."""
        f, kinds = self.f, ["read", "write", "write", "subtract", "scale"]
        kind = self.chance.choice(
            kinds + (["all_reduce", "merge_call", "branch"] if context == "run" else [])
        )
        x, y = self.chance.choice(local), self.chance.choice(local + plain)
        name, variable = self.pick_variable()
        if kind == "read":
            local.append(self.define(f.read(name, VECTOR), lambda: list(variable.components)))
        elif kind == "write":
            own = self.chance.random() < 0.2
            op, operands, each = self.pick_write(variable, y, unchecked=own)
            f.write(op, name + "[own]" * own, *operands)
            write = (
                variable.write_each if own or context == "update" else variable.write_in_replicas
            )
            self.steps.append(lambda: write(op, each()))
        elif kind == "subtract":
            local.append(
                self.define(
                    f.node("Sub", VECTOR, x, y),
                    lambda: [a - b for a, b in zip(self.each(x), self.each(y))],
                )
            )
        elif kind == "scale":
            number = f.node("Cast", "tensor<f32>", f.emit(f"dv.replica_id : {NUMBER}", NUMBER))
            local.append(
                self.define(
                    f.node("AddV2", VECTOR, x, number),
                    lambda: [a + k for k, a in enumerate(self.each(x))],
                )
            )
        elif kind == "all_reduce":
            how = self.chance.choice(["sum", "mean"])
            local.append(
                self.define(
                    f.convert(f"all_reduce {how}", x, VECTOR),
                    lambda: rules.combine(how, self.each(x)),
                )
            )
        elif kind == "branch":
            # Only the replicas other than the first take it.
            number = f.emit(f"dv.replica_id : {NUMBER}", NUMBER)
            f.lines.append(f"scf.if {f.emit(f'graph.truth {number[0]} : {NUMBER}', 'i1')[0]} {{")
            f.write("assign_add", f"{name}[own]", x)
            f.lines.append("}")
            self.steps.append(
                lambda: variable.write_each(
                    "assign_add", [a * (k > 0) for k, a in enumerate(self.each(x))]
                )
            )
        else:
            with f.context("merge_call", x) as (spread, results):
                self.define(spread[0], lambda: self.each(x))
                inner = list(plain)
                for _ in range(self.chance.randint(1, 3)):
                    self.across(inner, spread, depth)
                results.append(yielded := self.chance.choice([inner[-1], spread[-1]]))
            local.append(self.define(results[0], lambda: self.each(yielded)))

    def distributed_entry(self):
        f, (vector, batch) = self.f, self.f.inputs

        def sum_shares():
            size = -(-len(self.values[batch]) // self.count)
            return [self.values[batch][k * size : (k + 1) * size].sum(0) for k in range(self.count)]

        with f.context("scope") as (_, results):
            with f.context("run", f.convert("split", batch, per_replica(BATCH))) as ([share], sums):
                sums.append(self.sum_rows(share, sum_shares))
            plain, spread = [vector], [self.define(sums[0], sum_shares)]
            for _ in range(10):
                self.across(plain, spread, 0)
            last = spread[-1]
            gathered = f.convert("gather", last, tensor("float32", "?"), " axis 0")
            results += (
                shown := [*plain, self.define(gathered, lambda: np.concatenate(self.each(last)))]
            )
        return f.finish(results), shown

    def saved_entry(self):
        """N replicas bound to one variable, as TensorFlow saves them."""
        f, copies = self.f, self.chance.randint(2, 4)
        name, variable = self.pick_variable(lambda v: v.aggregation != "none")
        live = rules.Variable("on_write", "none", np.zeros(3), copies)
        live.on_read, live.aggregation = variable.on_read, variable.aggregation
        self.steps.append(lambda: live.write_across("assign", variable.value()))
        for k in range(copies):
            change = self.constant(np.array(self.chance.choices(range(-4, 5), k=3), "float32"))
            f.write(
                "assign_add",
                name,
                change,
                attributes=f"{{dv.capture = #dv.capture<{k} of {copies}>}}",
            )
            self.steps.append(
                lambda k=k, x=change: live.components.__setitem__(
                    k, live.components[k] + self.values[x]
                )
            )
        if variable.on_read and variable.aggregation != "only_first_replica":
            self.steps.append(lambda: variable.write_across("assign", live.value()))
        else:
            self.steps.append(lambda: variable.write_across("assign", live.components[0]))
        return f.finish([]), []

    def interpret(self, inputs, shown):
        self.values = dict(zip(self.f.inputs, inputs))
        for step in self.steps:
            step()
        return outputs([self.values[value] for value in shown])


def generate(seed, count):
    """A module, some requests, and the answers that the rules give."""
    chance, text, variables = random.Random(f"{seed} {count}"), "", {}

    def numbers(*shape):
        return np.array(chance.choices(range(-8, 9), k=int(np.prod(shape))), "float32").reshape(
            shape
        )

    for synchronization in ("on_write", "on_read"):
        for aggregation in ("none", "sum", "mean", "only_first_replica"):
            name, saved = f"@{synchronization}_{aggregation}", numbers(3)
            variables[name] = rules.Variable(
                synchronization, aggregation, saved.astype(float), count
            )
            text += f"dv.variable {name} {synchronization} {aggregation} = {dense(saved)}\n"
    entries = []
    for index in range(4):
        generator = Generator(f"entry{index}", chance, variables, count)
        source, shown = generator.saved_entry() if index == 3 else generator.distributed_entry()
        text += source
        entries.append((generator, shown))
    requests, expected = [], []
    for generator, shown in chance.choices(entries, k=8):
        inputs = [numbers(3), numbers(chance.randrange(12), 3)]
        requests.append(request(generator.f.name, [x.tolist() for x in inputs]))
        expected.append(generator.interpret([x.astype(float) for x in inputs], shown))
    return text, requests, expected


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("count", range(1, 9))
def test_each_pass_keeps_the_meaning(count, seed, tmp_path):
    text, requests, expected = generate(seed, count)
    largest = max(np.abs(y).max(initial=1) for line in expected for y in line["outputs"].values())
    dump, replicas = tmp_path / "dump.mlir", count
    for name in [None, *PASSES]:
        if name:
            option = f"=replicas={count}" if name == "expand-replicas" else ""
            text = tool("dv-opt", f"--dv-{name}{option}", stdin=text).stdout
            replicas = 1 if option else replicas
        dump.write_text(text)
        target = "cpu" if name == PASSES[-1] else "reference"
        answers = answer(dump, requests, f"--replicas={replicas}", f"--target={target}")
        # The rules run in double precision, and differences cancel.
        assert_answers(
            answers, expected, [f"after {name}"] * len(expected), rtol=1e-5, atol=1e-5 * largest
        )
