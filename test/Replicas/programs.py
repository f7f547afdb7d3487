"""Random tf.distribute programs, saved beside the answers that the live model gives.

    programs.py FOLDER FIRST LAST

A program is drawn while TensorFlow traces it. Every block of statements has a seed of its own, so
each replica, each retrace and the save see the same code. Values are float32 vectors of three.
"""

import contextlib
import json
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras

sys.path.append(str(Path(__file__).resolve().parents[1] / "data/make"))
import replay  # noqa: E402

MAX_REPLICAS = 4
SIGNATURE = [tf.TensorSpec([None, 3], name="x"), tf.TensorSpec([], tf.int32, name="n")]
POLICIES = [
    *(("ON_WRITE", how) for how in ("NONE", "SUM", "MEAN", "ONLY_FIRST_REPLICA")),
    *(("ON_READ", how) for how in ("SUM", "SUM", "MEAN", "ONLY_FIRST_REPLICA")),
]
READS = [
    lambda v: v.read_value(),
    lambda v: v.value(),
    lambda v: v * 1,
    tf.identity,
    tf.convert_to_tensor,
    lambda v: tf.add_n([v, v]),
]


def keras3():
    import keras

    return keras


OPTIMIZERS = [
    lambda: tf_keras.optimizers.legacy.SGD(0.1, momentum=0.5),
    lambda: tf_keras.optimizers.legacy.Adam(0.1, epsilon=0.1),
    lambda: tf_keras.optimizers.legacy.Adagrad(0.1),
    lambda: tf_keras.optimizers.SGD(0.1, momentum=0.5, jit_compile=False),
    lambda: tf_keras.optimizers.Adam(0.1, epsilon=0.1, jit_compile=False),
    lambda: tf_keras.optimizers.RMSprop(0.1, epsilon=0.1, jit_compile=False),
    lambda: keras3().optimizers.Adam(0.1, epsilon=0.1),
]
METRICS = [tf_keras.metrics.Mean, tf_keras.metrics.Sum, lambda: keras3().metrics.Mean()]


def on_read(variable):
    return variable.synchronization == tf.VariableSynchronization.ON_READ


def unwrap(variable):
    """Keras 3 keeps TensorFlow's variable inside one of its own."""
    return variable if isinstance(variable, tf.Variable) else variable.value


class Program:
    """The state of one program, and its entries."""

    def __init__(self, seed, reduction):
        self.seed, chance = seed, random.Random(seed)
        self.count = chance.randint(2, MAX_REPLICAS)
        self.devices = [f"CPU:{k}" for k in range(self.count)]
        self.strategy = tf.distribute.MirroredStrategy(self.devices, reduction)
        self.used = set()
        self.plain = tf.Variable([1.0, -1.0, 2.0], name="plain")
        with self.strategy.scope():
            self.variables = [self.make_variable(chance, i) for i in range(chance.randint(2, 4))]
            self.metric = chance.choice(METRICS)() if chance.random() < 0.4 else None
            self.optimizer = chance.choice(OPTIMIZERS)() if chance.random() < 0.25 else None
            self.weight = tf.Variable([0.5, -0.25, 1.0], name="weight")
            self.state = [self.plain, self.weight, *self.variables]
            if self.metric:
                self.state += map(unwrap, self.metric.variables)
            if self.optimizer:
                self.state += self.build_optimizer()

    def make_variable(self, chance, index):
        when, how = chance.choice(POLICIES)
        dtype = tf.int64 if how != "MEAN" and chance.random() < 0.2 else tf.float32
        variable = tf.Variable(
            chance.choices(range(-5, 6), k=3),
            name=f"v{index}",
            dtype=dtype,
            trainable=False,
            synchronization=tf.VariableSynchronization[when],
            aggregation=tf.VariableAggregation[how],
        )
        # A file holds only the sum, so the live model starts as a loaded one does.
        if (when, how) == ("ON_READ", "SUM"):
            for component in variable.values[1:]:
                component.assign(tf.zeros(3, dtype))
        return variable

    def build_optimizer(self):
        if hasattr(self.optimizer, "build"):
            self.optimizer.build([self.weight])
        else:
            self.optimizer._create_all_weights([self.weight])
        listed = self.optimizer.variables
        state = [*(listed() if callable(listed) else listed)]
        state += getattr(self.optimizer, "_hyper", {}).values()
        state.append(getattr(self.optimizer, "_learning_rate", state[0]))
        return [unwrap(variable) for variable in state]

    def entries(self):
        def make(name):
            def entry(x, n):
                block = Across(self, f"{self.seed} {name}", [tf.reduce_sum(x, 0)], n, depth=0)
                block.batch = x
                block.emit(3, 6)
                return {f"y{i}": tf.identity(y) for i, y in enumerate(block.values[1:] or [x])}

            return entry

        def read(x, n):
            state = [self.plain, self.weight, *self.variables]
            return {f"y{i}": variable.read_value() for i, variable in enumerate(state)}

        functions = {name: make(name) for name in "abc"[: 1 + self.seed % 3]} | {"read": read}
        return {
            name: tf.function(function, input_signature=SIGNATURE, autograph=False)
            for name, function in functions.items()
        }


class Block:
    """A run of statements. Each is a method, and appends what it computes to `values`."""

    statements = nesting = ()

    def __init__(self, program, seed, values, n, depth):
        self.program, self.strategy = program, program.strategy
        self.chance, self.values, self.n, self.depth = random.Random(seed), list(values), n, depth

    def choices(self):
        return [*self.statements, *(self.nesting if self.depth < 2 else ())]

    def emit(self, least=1, most=3):
        for _ in range(self.chance.randint(least, most)):
            name = self.chance.choice(self.choices())
            self.program.used.add(f"{type(self).__name__}.{name}")
            getattr(self, name)()
        return self.values[-1]

    def inner(self, kind=None, **fields):
        """A function from values to a nested block, which is the same on every call."""
        seed = self.chance.random()

        def make(*values):
            block = (kind or type(self))(self.program, seed, values, self.n, self.depth + 1)
            vars(block).update(fields)
            return block

        return make

    def body(self):
        """The code of a branch, a loop or a function."""
        make = self.inner()
        return lambda *values: tf.identity(make(*self.values, *values).emit())

    def value(self):
        return self.chance.choice(self.values[-4:])

    def variable(self, suits=lambda variable: True):
        return self.chance.choice([*filter(suits, self.program.variables)] or [self.program.weight])

    def compute(self):
        x, y, kind = self.value(), self.value(), self.chance.randrange(3)
        self.values.append(x + y if kind == 0 else x - 0.5 * y if kind == 1 else tf.tanh(x) * y)

    def append_read(self, variable):
        self.values.append(tf.cast(self.chance.choice(READS)(variable), tf.float32))

    def read(self):
        self.append_read(self.variable())

    def apply(self, variable, kinds):
        kind = self.chance.choice(kinds)
        if variable.dtype.is_integer:
            # No float is rounded to an integer, where the last bit would show.
            operand = tf.cast(self.integer(), variable.dtype) + self.chance.choices(range(9), k=3)
        else:
            operand = 2 * tf.tanh(0.25 * self.value())
        if kind.startswith("scatter"):
            rows = tf.constant(self.chance.choices(range(3), k=3))
            if kind == "scatter_update":
                rows = tf.constant(self.chance.sample(range(3), 3))
            operand = tf.IndexedSlices(operand, rows)
        result = getattr(variable, kind)(operand)
        if self.chance.random() < 0.25:
            self.values.append(tf.cast(tf.identity(result), tf.float32))

    def integer(self):
        return self.n

    def writes(self, variable):
        kinds = ["assign", "assign_add", "assign_add", "assign_sub"]
        if not on_read(variable):
            kinds += ["scatter_add", "scatter_sub"]
            if variable.aggregation.name in ("NONE", "ONLY_FIRST_REPLICA"):
                kinds += ["scatter_update", "scatter_max"]
        return kinds

    def branch(self):
        condition = self.integer() % 2 == self.chance.randrange(2)
        self.values.append(tf.cond(condition, self.body(), self.body()))

    def loop(self):
        body, turns = self.body(), self.integer() % 3
        self.values.append(
            tf.while_loop(
                lambda i, x: i < turns,
                lambda i, x: (i + 1, tf.tanh(body(x))),
                (0, self.value()),
                parallel_iterations=1,
            )[1]
        )

    def function(self):
        self.values.append(tf.function(self.body(), autograph=False)(self.value()))

    def device(self):
        name = self.chance.choice(["/", "", "/device:"]) + self.chance.choice(self.program.devices)
        with tf.device(name):
            self.depth += 1
            self.emit(1, 2)
            self.depth -= 1


class Across(Block):
    """Code outside strategy.run, or in a merge call."""

    statements = ("read", "read", "write", "write", "compute", "metric", "components", "plain")
    nesting = ("run",) * 7 + ("update", "branch", "loop", "function", "device")
    batch = None

    def write(self):
        variable = self.variable()
        is_sum = on_read(variable) and variable.aggregation.name == "SUM"
        self.apply(variable, ["assign"] if is_sum else self.writes(variable))

    def plain(self):
        self.apply(self.program.plain, ["assign_add", "assign"])

    def metric(self):
        metric = self.program.metric
        if metric and self.chance.random() < 0.3:
            metric.reset_state()
        elif metric:
            self.values.append(tf.fill([3], metric.result()))

    def components(self):
        parts = [part.read_value() for part in self.variable().values]
        self.values.append(tf.cast(self.chance.choice(parts[1:]) - parts[0], tf.float32))

    def spread(self):
        """A value that may differ between the replicas."""
        x, batch, kind = self.value(), self.batch, self.chance.randrange(3)
        if kind == 0:
            return x

        def deal(context):
            k = context.replica_id_in_sync_group
            if kind == 1 and batch is not None:
                return tf.reduce_sum(batch[k :: self.program.count], 0)
            return x * 0.5 + float(k)

        return self.strategy.experimental_distribute_values_from_function(deal)

    def collect(self, parts):
        kind = self.chance.randrange(5)
        if kind < 2:
            self.values.append(self.strategy.reduce(("SUM", "MEAN")[kind], parts, None))
        elif kind == 2:
            self.values.append(self.strategy.reduce("MEAN", parts, 0) + self.value())
        elif kind == 3:
            self.values.append(self.strategy.gather(parts, 0)[2:5])
        else:
            local = self.strategy.experimental_local_results(parts)
            self.values.append(self.chance.choice(local))

    def run(self):
        make, outer = self.inner(Replica, may_meet=True), self.value()
        returned = self.variable() if self.chance.random() < 0.2 else None

        def step(x):
            # This read has no device and no user in its replica.
            first = returned.value() if returned is not None else None
            last = tf.identity(make(outer, x).emit(1, 4))
            return last if first is None or first.dtype.is_integer else first

        self.collect(self.strategy.run(step, args=(self.spread(),)))

    def update(self):
        make, variable = self.inner(Update), self.variable()

        def step(component, x):
            block = make(x)
            block.component = component
            block.write()
            block.emit(0, 2)

        self.strategy.extended.update(variable, step, args=(self.value(),))


class Replica(Block):
    statements = ("read", "read", "write", "write", "write", "compute", "number", "metric", "plain")
    nesting = ("branch", "loop", "function", "device", "unlike")
    may_meet = False

    def choices(self):
        meetings = ["all_reduce", "all_gather", "merge_call"]
        meetings += ["train"] * 4 if self.program.optimizer else []
        return super().choices() + (meetings if self.may_meet else [])

    def integer(self):
        if self.chance.random() < 0.5:
            return self.n
        return self.n + tf.distribute.get_replica_context().replica_id_in_sync_group

    def write(self):
        variable = self.variable(lambda v: self.may_meet or on_read(v) or not v.aggregation.value)
        self.apply(variable, self.writes(variable))

    def plain(self):
        self.program.plain.assign_add(tf.tanh(self.value()))

    def number(self):
        number = tf.distribute.get_replica_context().replica_id_in_sync_group
        self.values.append(self.value() + tf.cast(number, tf.float32))

    def unlike(self):
        """Python code that only one replica runs."""
        body, chosen = self.body(), self.chance.randrange(self.program.count)
        number = tf.get_static_value(tf.distribute.get_replica_context().replica_id_in_sync_group)
        self.values.append(body() if number == chosen else self.values[-1])

    def metric(self):
        if self.program.metric:
            self.program.metric.update_state(self.value())

    def all_reduce(self):
        how, x = self.chance.choice(["SUM", "MEAN"]), tf.identity(self.value())
        self.values.append(tf.distribute.get_replica_context().all_reduce(how, x))

    def all_gather(self):
        context = tf.distribute.get_replica_context()
        self.values.append(context.all_gather(tf.identity(self.value()), 0)[2:5])

    def merge_call(self):
        make = self.inner(Across)

        def merge(strategy, parts):
            block = make(strategy.reduce("MEAN", parts, None))
            block.depth -= 1
            return block.emit(1, 2)

        context = tf.distribute.get_replica_context()
        self.values.append(context.merge_call(merge, args=(tf.identity(self.value()),)))

    def train(self):
        weight, x, is_sparse = self.program.weight, self.value(), self.chance.random() < 0.3
        with tf.GradientTape() as tape:
            seen = tf.gather(weight, [0, 2, 0]) if is_sparse else weight
            loss = tf.reduce_sum(tf.square(seen - tf.tanh(x)))
        self.program.optimizer.apply_gradients([(tape.gradient(loss, weight), weight)])
        self.append_read(weight)


class Update(Block):
    """The function of extended.update, which may also use other variables, as slots are used."""

    statements = ("read", "write", "compute", "slot")
    component = None

    def write(self):
        self.apply(self.component, ["assign", "assign_add", "assign_sub", "scatter_add"])

    def slot(self):
        self.apply(self.variable(), ["assign", "assign_add"])


def save(program, folder, style):
    root = tf.Module()
    root.state = program.state
    options = tf.saved_model.SaveOptions(
        experimental_variable_policy="expand_distributed_variables" * (style == "expanded") or None,
        experimental_custom_gradients=False,
    )
    with program.strategy.scope() if style == "in scope" else contextlib.nullcontext():
        tf.saved_model.save(root, str(folder / "model"), program.entries(), options)
    if style == "saved again":
        (folder / "model").rename(folder / "first")
        loaded = tf.saved_model.load(str(folder / "first"))
        tf.saved_model.save(loaded, str(folder / "model"), dict(loaded.signatures), options)
        shutil.rmtree(folder / "first")


def write_case(seed, folder):
    chance = random.Random(f"case {seed}")
    style = chance.choice(["default", "in scope", "expanded"] * 3 + ["saved again"])
    # NCCL has no CPU kernel, so the live twin of such a program sums on one device.
    uses_nccl = chance.random() < 0.1
    live = Program(seed, tf.distribute.ReductionToOneDevice())
    folder.mkdir(parents=True)
    save(Program(seed, tf.distribute.NcclAllReduce()) if uses_nccl else live, folder, style)

    entries, requests, expected = live.entries(), [], []
    for name in [*chance.choices(list(entries), k=6), "read"]:
        rows = [chance.choices(range(-3, 4), k=3) for _ in range(chance.randint(1, 6))]
        inputs = {"x": np.array(rows, "float32"), "n": np.int32(chance.randrange(6))}
        with live.strategy.scope() if style == "in scope" else contextlib.nullcontext():
            outputs = entries[name](**inputs)
        encoded = {key: replay.encode(value) for key, value in inputs.items()}
        requests.append({"signature_name": name, "inputs": encoded})
        expected.append({"outputs": {k: replay.encode(v.numpy()) for k, v in outputs.items()}})
    replay.write_lines(folder / "requests.jsonl", requests)
    replay.write_lines(folder / "expected.jsonl", expected)
    about = {"style": style, "replicas": live.count, "statements": sorted(live.used)}
    (folder / "case.json").write_text(json.dumps(about))


def main():
    cpu = tf.config.list_physical_devices("CPU")[0]
    logical = [tf.config.LogicalDeviceConfiguration()] * MAX_REPLICAS
    tf.config.set_logical_device_configuration(cpu, logical)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    tf.autograph.set_verbosity(0)
    for seed in range(int(sys.argv[2]), int(sys.argv[3])):
        write_case(seed, Path(sys.argv[1]) / str(seed))


if __name__ == "__main__":
    main()
