"""Layers that several workloads share."""

from __future__ import annotations

import tensorflow as tf


def mlp(x: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.nn.relu(x @ first) @ second


def conv(x: tf.Tensor, kernel: tf.Tensor, stride: int = 1, dilation: int = 1) -> tf.Tensor:
    return tf.nn.convolution(x, kernel, strides=stride, padding="SAME", dilations=dilation)


def depthwise(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    return tf.nn.depthwise_conv2d(x, kernel, [1, 1, 1, 1], "SAME")


def attention(x: tf.Tensor, *projections: tf.Tensor) -> tf.Tensor:
    """Causal self-attention, with heads of 64 channels."""
    queries, keys, values = [tf.einsum("btd,dhe->bthe", x, each) for each in projections]
    length = tf.shape(x)[1]
    future = 1 - tf.linalg.band_part(tf.ones((length, length)), -1, 0)
    scores = tf.einsum("bthe,bshe->bhts", queries, keys) / 8 + tf.cast(future, x.dtype) * -1e4
    return tf.einsum("bhts,bshe->bthe", tf.nn.softmax(scores), values)


def gru_cell(x: tf.Tensor, state: tf.Tensor, kernel: tf.Tensor, recurrent: tf.Tensor) -> tf.Tensor:
    x_update, x_reset, x_candidate = tf.split(x @ kernel, 3, 1)
    h_update, h_reset, h_candidate = tf.split(state @ recurrent, 3, 1)
    update = tf.sigmoid(x_update + h_update)
    candidate = tf.tanh(x_candidate + tf.sigmoid(x_reset + h_reset) * h_candidate)
    return update * state + (1 - update) * candidate


def gru(x: tf.Tensor, kernel: tf.Tensor, recurrent: tf.Tensor) -> tf.Tensor:
    def step(state: tf.Tensor, item: tf.Tensor) -> tf.Tensor:
        return gru_cell(item, state, kernel, recurrent)

    initial = tf.zeros((tf.shape(x)[0], recurrent.shape[0]))
    return tf.scan(step, tf.transpose(x, [1, 0, 2]), initial)
