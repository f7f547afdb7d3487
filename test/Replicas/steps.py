"""Saves training steps that contain strategy.run, with the live model's answers."""

import sys
from pathlib import Path

# The optimizer as tf_keras names it, its options, the loss, and the number of replicas.
STEPS = {
    "sgd": ("legacy.SGD", {}, "mse", 2),
    "nesterov": ("legacy.SGD", {"momentum": 0.8, "nesterov": True}, "mae", 3),
    "adagrad": ("legacy.Adagrad", {}, "categorical_crossentropy", 2),
    "adadelta": ("legacy.Adadelta", {"learning_rate": 5.0}, "huber", 2),
    "adam": ("legacy.Adam", {}, "binary_crossentropy", 2),
    "amsgrad": ("legacy.Adam", {"amsgrad": True}, "mse", 2),
    "adamax": ("legacy.Adamax", {}, "mse", 2),
    "rmsprop": ("legacy.RMSprop", {"momentum": 0.5}, "mse", 2),
    "centred_rmsprop": ("legacy.RMSprop", {"momentum": 0.5, "centered": True}, "mse", 2),
    "new_adam": ("Adam", {"jit_compile": False}, "log_cosh", 3),
    "new_rmsprop": ("RMSprop", {"jit_compile": False, "global_clipnorm": 0.5}, "mse", 2),
    "new_adamw": ("AdamW", {"weight_decay": 0.1}, "mse", 2),
}


def save(name, folder):
    import functools

    import numpy as np
    import replay
    import tensorflow as tf

    kind, options, loss, count = STEPS[name]
    keras, layers = tf.keras, tf.keras.layers
    keras.utils.set_random_seed(1)
    devices = [f"CPU:{k}" for k in range(count)]
    strategy = tf.distribute.MirroredStrategy(devices, tf.distribute.ReductionToOneDevice())
    with strategy.scope():
        stack = [
            layers.Dense(5, "tanh"),
            layers.BatchNormalization(momentum=0.5),
            layers.Dense(3, "sigmoid"),
        ]
        model = keras.Sequential([keras.Input((4,)), *stack])
        optimizer = functools.reduce(getattr, kind.split("."), keras.optimizers)(
            **{"learning_rate": 0.05} | options
        )
        mean = keras.metrics.Mean()

    def learn(x, y):
        with tf.GradientTape() as tape:
            losses = keras.losses.get(loss)(y, model(x, training=True))
            total = tf.reduce_sum(losses) / 12
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(total, weights), weights))
        mean.update_state(losses)
        return total

    def make_functions():
        def train(x, y):
            shares = [
                strategy.experimental_distribute_values_from_function(
                    lambda context, batch=batch: batch[context.replica_id_in_sync_group :: count]
                )
                for batch in (x, y)
            ]
            return {"loss": strategy.reduce("SUM", strategy.run(learn, shares), None)}

        x, y = tf.TensorSpec((None, 4), name="x"), tf.TensorSpec((None, 3), name="y")
        return {
            "train": tf.function(train, input_signature=[x, y]),
            "predict": tf.function(
                lambda x: {"y": model(x), "mean": mean.result()}, input_signature=[x]
            ),
        }

    random = np.random.RandomState(2)

    def batch(rows):
        return {
            "x": random.randn(rows, 4).astype("float32"),
            "y": random.rand(rows, 3).astype("float32"),
        }

    live = make_functions()
    live["train"](**batch(12))
    root = tf.Module()
    root.state = [list(model.variables), optimizer, list(mean.variables)]
    tf.saved_model.save(root, str(folder), make_functions())

    probe = ("predict", {"x": batch(3)["x"]})
    calls = [probe, ("train", batch(12)), ("train", batch(13)), probe]
    requests = [
        {"signature_name": entry, "inputs": {k: replay.encode(v) for k, v in inputs.items()}}
        for entry, inputs in calls
    ]
    expected = [
        {"outputs": {k: replay.encode(v.numpy()) for k, v in live[entry](**inputs).items()}}
        for entry, inputs in calls
    ]
    replay.write_lines(folder / "requests.jsonl", requests)
    replay.write_lines(folder / "expected.jsonl", expected)


def main():
    sys.path.append(str(Path(__file__).resolve().parents[1] / "data/make"))
    import tensorflow as tf

    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 3)
    for name in STEPS:
        save(name, Path(sys.argv[1]) / name)


if __name__ == "__main__":
    main()
