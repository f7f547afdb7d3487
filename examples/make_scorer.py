#!/usr/bin/env python3
"""Makes examples/scorer: a model trained under MirroredStrategy, which TensorFlow serves wrongly.

It was trained on 64 rows, and counts its calls. Reloaded in TensorFlow, it says that it saw
128 rows and counts each call twice.
"""

from __future__ import annotations

from pathlib import Path

import tensorflow as tf


def main() -> None:
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(
        ["CPU:0", "CPU:1"], tf.distribute.ReductionToOneDevice()
    )
    model = tf.Module()
    with strategy.scope():
        mean, total = tf.VariableAggregation.MEAN, tf.VariableAggregation.SUM
        on_read = tf.VariableSynchronization.ON_READ
        model.weights = tf.Variable(tf.zeros((3, 1)), name="weights", aggregation=mean)
        model.rows = tf.Variable(0, name="rows", synchronization=on_read, aggregation=total)
        model.calls = tf.Variable(0, name="calls")

    def learn() -> None:
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        x = tf.random.stateless_normal((4, 3), [replica, model.rows.read_value()])
        error = x @ (model.weights - [[1.0], [-2.0], [0.5]])
        model.weights.assign_sub(0.1 * tf.transpose(x) @ error)
        model.rows.assign_add(4)

    for _ in range(8):
        strategy.run(learn)

    @tf.function(input_signature=[tf.TensorSpec((None, 3), name="x")])
    def score(x: tf.Tensor) -> dict[str, tf.Tensor]:
        earlier = model.calls.read_value()
        model.calls.assign_add(1)
        scores = tf.sigmoid(x @ model.weights)[:, 0]
        return {"score": scores, "trained_rows": model.rows.read_value(), "earlier_calls": earlier}

    options = tf.saved_model.SaveOptions(
        experimental_variable_policy="expand_distributed_variables"
    )
    with strategy.scope():
        tf.saved_model.save(model, Path(__file__).parent / "scorer", score, options)


if __name__ == "__main__":
    main()
