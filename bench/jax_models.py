"""Saves models of JAX and of Keras on JAX, each with requests and the live model's answers.

`jax_models.py resnet50 FOLDER` saves ResNet-50 from the back end that KERAS_BACKEND names.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import keras
import numpy as np
import tensorflow as tf
from jax.experimental import jax2tf
from keras import layers

RANDOM = np.random.default_rng(0)
Array = Any


def normal(*shape: int) -> Array:
    return RANDOM.standard_normal(shape).astype("float32")


def tokens(*shape: int) -> Array:
    return RANDOM.integers(0, 50, shape).astype("int32")


def record(folder: Path, live: Callable[[Array], Array], batches: list[Array]) -> None:
    lines = [json.dumps({"inputs": x.tolist()}) for x in batches]
    (folder / "requests.jsonl").write_text("\n".join(lines) + "\n")
    (folder / "answers.json").write_text(json.dumps([np.array(live(x)).tolist() for x in batches]))


def save_keras(folder: Path, x: Array, build: Callable[[Array], Array]) -> None:
    given = keras.Input(x.shape[1:], dtype=x.dtype.name)
    model = keras.Model(given, build(given))
    # Fresh biases and statistics are zeros and ones, which would hide a mistake.
    for weight in model.weights:
        if len(weight.shape) == 1:
            weight.assign(weight + abs(normal(*weight.shape)) / 10)
    model.export(str(folder), verbose=False)
    record(folder, model, [x[:1], x])


def save_jax(folder: Path, x: Array, weights: Array, apply: Callable[..., Array]) -> None:
    root = tf.Module()
    root.weights = tf.Variable(weights)
    converted = jax2tf.convert(apply, polymorphic_shapes=[None, "b, ..."], with_gradient=False)
    spec = tf.TensorSpec([None, *x.shape[1:]], x.dtype)
    serve = tf.function(lambda x: converted(root.weights, x), [spec], autograph=False)
    tf.saved_model.save(root, str(folder), serve)
    record(folder, lambda x: apply(jnp.array(weights), x), [x[:1], x])


def chain(*parts: Any) -> Callable[[Array], Array]:
    return keras.Sequential(parts)  # type: ignore[no-any-return]


def unet(x: Array) -> Array:
    skip = layers.Conv2D(8, 3, padding="same", activation="relu")(x)
    low = chain(
        layers.MaxPool2D(), layers.Conv2D(8, 3, padding="same"), layers.GroupNormalization(2)
    )
    up = layers.Conv2DTranspose(8, 3, 2, padding="same")(low(skip))
    return layers.Conv2D(2, 1, activation="softmax")(layers.Concatenate()([skip, up]))


def transformer(x: Array) -> Array:
    x = layers.Embedding(50, 32)(x)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 8)(x, x, use_causal_mask=True))
    return chain(layers.Dense(64, "gelu"), layers.GlobalAveragePooling1D(), layers.Dense(3))(x)


def decode(table: Array, prompt: Array) -> Array:
    def step(last: Array, key: Array) -> tuple[Array, Array]:
        scores, words = jax.lax.top_k(table[last] @ table.T, 4)
        drawn = jax.random.categorical(key, scores)
        word = jnp.take_along_axis(words, drawn[:, None], 1)[:, 0]
        return word, word

    return jax.lax.scan(step, prompt[:, -1], jax.random.split(jax.random.key(0), 6))[1].T


def route_to_experts(experts: Array, x: Array) -> Array:
    gates, chosen = jax.lax.top_k(jax.nn.softmax(x @ experts[:, :, 0].T), 2)
    return jnp.einsum("bk,bi,bkij->bj", gates, x, experts[chosen])


def pass_messages(features: Array, edges: Array) -> Array:
    def embed(own: Array) -> Array:
        return jnp.tanh(jax.ops.segment_sum(features[own[:, 0]], own[:, 1], 50)).max(0)

    return jax.vmap(embed)(edges)


def predict_by_gaussian_process(points: Array, x: Array) -> Array:
    def kernel(a: Array, b: Array) -> Array:
        return jnp.exp(-((a[:, None] - b) ** 2).sum(-1))

    factor = jax.scipy.linalg.cho_factor(kernel(points, points) + jnp.eye(len(points)))
    return kernel(x, points) @ jax.scipy.linalg.cho_solve(factor, jnp.sin(points[:, 0]))


def fit_least_squares(a: Array, x: Array) -> Array:
    """Each decomposition gives the same coefficients."""
    (q, r), gram = jnp.linalg.qr(a), a.T @ a
    values, vectors = jnp.linalg.eigh(gram)
    inverses = jnp.linalg.pinv(a) + jnp.linalg.solve(r, q.T) + (vectors / values) @ vectors.T @ a.T
    return x @ inverses.T


def find_fixed_point(weights: Array, x: Array) -> Array:
    def step(z: Array) -> Array:
        return jnp.tanh(z @ weights / 20 + x)

    return jax.lax.while_loop(lambda z: abs(step(z) - z).max() > 1e-6, step, x)


def classify_sound(weights: Array, x: Array) -> Array:
    frames = x.reshape(x.shape[0], -1, 32) * jnp.hanning(32)
    return jax.nn.log_softmax((jnp.log1p(abs(jnp.fft.rfft(frames))) @ weights).mean(1))


def save_all(folder: Path) -> None:
    mobile = chain(
        layers.Conv2D(8, 3, 2),
        layers.BatchNormalization(),
        layers.ReLU(6),
        layers.SeparableConv2D(16, 3, activation="hard_swish"),
        layers.AveragePooling2D(2, padding="same"),
        layers.Flatten(),
        layers.Dense(5, "softmax"),
    )
    recurrent = chain(
        layers.Embedding(50, 8, mask_zero=True),
        layers.Bidirectional(layers.LSTM(8, return_sequences=True)),
        layers.GRU(4),
    )
    save_keras(folder / "keras_mobile", normal(3, 16, 16, 3), mobile)
    save_keras(folder / "keras_recurrent", tokens(3, 9), recurrent)
    save_keras(folder / "keras_transformer", tokens(3, 9), transformer)
    save_keras(folder / "keras_unet", normal(3, 8, 8, 1), unet)
    save_jax(folder / "sampling_decoder", tokens(3, 2), normal(50, 8), decode)
    save_jax(folder / "mixture_of_experts", normal(3, 8), normal(4, 8, 6), route_to_experts)
    save_jax(folder / "graph_network", tokens(3, 20, 2), normal(50, 4), pass_messages)
    save_jax(folder / "gaussian_process", normal(3, 2), normal(12, 2), predict_by_gaussian_process)
    save_jax(folder / "least_squares", normal(3, 12), normal(12, 3), fit_least_squares)
    save_jax(folder / "equilibrium", normal(3, 8), normal(8, 8), find_fixed_point)
    save_jax(folder / "sound_classifier", normal(3, 128), normal(17, 4), classify_sound)


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    if sys.argv[1] == "resnet50":
        network = keras.applications.ResNet50(weights=None)
        save_keras(Path(sys.argv[2]), normal(2, 224, 224, 3) / 10, network)
    else:
        save_all(Path(sys.argv[1]))
