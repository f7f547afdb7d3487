"""Saves the odd files that random programs do not reach, with the live model's answers."""

import sys
from pathlib import Path


def make_total(tf, strategy):
    with strategy.scope():
        total = tf.Variable(
            0.0,
            name="total",
            synchronization=tf.VariableSynchronization.ON_READ,
            aggregation=tf.VariableAggregation.SUM,
        )
    total.values[0].assign(10.0)
    return total


def sharded(tf, strategy):
    from tensorflow.python.distribute.sharded_variable import ShardedVariable

    shards = [tf.Variable(tf.range(k, k + rows, dtype=tf.float32)) for k, rows in ((0, 3), (3, 2))]
    table = ShardedVariable(shards, name="table")

    def step(x):
        table.scatter_add(tf.IndexedSlices([x, 2 * x], tf.constant([4, 0])))
        table.assign_sub(tf.fill([5], x))
        shards[1][0].assign(x)
        return tf.concat([shard.read_value() for shard in shards], 0)

    return table, step


def passed_twice(tf, strategy):
    """An honest sum, through a function that was traced for two variables."""
    total = make_total(tf, strategy)
    plain = tf.Variable(
        3.0, synchronization=total.synchronization, aggregation=total.aggregation, name="plain"
    )
    add = tf.function(lambda a, b: tf.add_n([a, b])).get_concrete_function(plain, tf.Variable(0.0))
    return [total, plain], lambda x: add(plain, plain) + x


def module_scope(tf, strategy):
    """A tf.Module's own name scope hides the replica's."""
    total, module = make_total(tf, strategy), tf.Module(name="layer")

    def replica(x):
        with module.name_scope:
            seen = total.value()
            total.assign_add(seen + x)
        return seen * 2

    return total, lambda x: strategy.reduce("SUM", strategy.run(replica, (x,)), None) + total


def scopes_like_a_strategy(tf, strategy):
    total = make_total(tf, strategy)

    def step(x):
        for name in ("replica_1", "update_0", "update_1"):
            with tf.name_scope(name):
                total.assign(total + x)
        return total.read_value()

    return total, step


def reversed_devices(tf, strategy):
    strategy = tf.distribute.MirroredStrategy(
        ["CPU:1", "CPU:0"], tf.distribute.ReductionToOneDevice()
    )
    total = make_total(tf, strategy)

    def replica(x):
        number = tf.distribute.get_replica_context().replica_id_in_sync_group
        return total.assign_add(x + tf.cast(number, tf.float32))[None]

    return total, lambda x: strategy.gather(strategy.run(replica, (x,)), 0)


def second_replica_first(tf, strategy):
    """The captures are in order of first use, so replica 1's comes first."""
    total = make_total(tf, strategy)

    def replica(x):
        if tf.get_static_value(tf.distribute.get_replica_context().replica_id_in_sync_group) == 1:
            total.assign_add(x)

    def step(x):
        strategy.run(replica, (x,))
        return strategy.gather(strategy.run(lambda: total.read_value()[None]), 0)

    return total, step


def full_device_name(tf, strategy):
    """The file is the same as if replica 0 alone had assigned."""
    total = make_total(tf, strategy)

    def step(x):
        strategy.run(lambda: total.assign_add(x))
        with tf.device(total.device):
            total.assign(x)
        return total.read_value()

    return total, step


CASES = [
    sharded,
    passed_twice,
    module_scope,
    scopes_like_a_strategy,
    reversed_devices,
    second_replica_first,
    full_device_name,
]


def main():
    sys.path.append(str(Path(__file__).resolve().parents[1] / "data/make"))
    import replay
    import tensorflow as tf

    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    reduction = tf.distribute.ReductionToOneDevice()
    for case in CASES:
        folder, root = Path(sys.argv[1]) / case.__name__, tf.Module()
        root.state, step = case(tf, tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"], reduction))

        def trace(step=step):
            signature = [tf.TensorSpec([], name="x")]
            return tf.function(lambda x: {"y": step(x)}, input_signature=signature, autograph=False)

        root.step = trace()
        tf.saved_model.save(root, str(folder), root.step)
        live = trace()
        expected = [{"outputs": {"y": replay.encode(live(v)["y"].numpy())}} for v in (1.0, 4.0)]
        replay.write_lines(folder / "expected.jsonl", expected)


if __name__ == "__main__":
    main()
