"""Reductions, elementwise functions and random numbers."""

from __future__ import annotations

from functools import partial

import tensorflow as tf

from .registry import add_unary

SEED = [1, 2]


def sin_cos(x: tf.Tensor) -> tf.Tensor:
    return tf.sin(x) + tf.cos(x * 3)


def decode_gamma(x: tf.Tensor) -> tf.Tensor:
    return tf.abs(x) ** 2.2


def mish(x: tf.Tensor) -> tf.Tensor:
    return x * tf.tanh(tf.nn.softplus(x))


def dropout(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.experimental.stateless_dropout(x, 0.2, SEED)


def add_noise(x: tf.Tensor) -> tf.Tensor:
    return x + tf.random.stateless_normal(tf.shape(x), SEED)


def sample_token(logits: tf.Tensor) -> tf.Tensor:
    return tf.random.stateless_categorical(logits, 1, SEED)


add_unary("argmax_rows", partial(tf.argmax, axis=1), (32, 32000))
add_unary("argmax_classes", partial(tf.argmax, axis=-1), (1, 224, 224, 21))
add_unary("softmax_vocabulary", tf.nn.softmax, (32, 32000))
add_unary("softmax_classes", tf.nn.softmax, (300000, 3))
add_unary("cumsum_1m", tf.cumsum, (1000000,))
add_unary("cumsum_rows", partial(tf.cumsum, axis=1), (32, 32000))
add_unary("sum_columns", partial(tf.reduce_sum, axis=0), (1000, 1000), dynamic=(0, 1))
add_unary("gelu_erf", tf.nn.gelu, (1000, 1000))
add_unary("sin_cos", sin_cos, (1000, 1000))
add_unary("pow", decode_gamma, (1000, 1000))
add_unary("softplus_mish", mish, (1000, 1000))
add_unary("random_dropout", dropout, (1000, 1000))
add_unary("random_normal", add_noise, (1000, 1000))
add_unary("sample_token", sample_token, (16, 32000))
