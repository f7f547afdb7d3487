"""Loops. Those that come in two lengths show whether time grows faster than the length."""

from __future__ import annotations

from functools import partial

import tensorflow as tf

from .layers import gru, gru_cell
from .registry import Case, Source, add, add_layer, add_unary, workload


def build_cache_updates(source: Source, length: int) -> Case:
    def fill(x: tf.Tensor) -> tf.Tensor:
        cache = tf.zeros((length, 256))
        for step in tf.range(tf.shape(x)[0]):
            row = tf.tanh(x[step] + cache[tf.maximum(step - 1, 0)])
            cache = tf.tensor_scatter_nd_update(cache, [[step]], row[None])
        return cache

    return fill, [source.normal(length, 1)]


def sum_squares(row: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(row * row)


for length in (200, 2000):
    add_layer(f"gru_{length}", gru, (4, length, 32), (32, 384), (128, 384), dynamic=(0, 1))
for length in (1000, 4000):
    add(f"cache_update_loop_{length}", partial(build_cache_updates, length=length))
add_unary("map_fn_rows", partial(tf.map_fn, sum_squares), (10000, 16))


@workload()
def gru_decoder(source: Source) -> Case:
    embeddings = source.weight(8000, 128)
    kernel = source.weight(128, 768)
    recurrent = source.weight(256, 768)
    projection = source.weight(256, 8000)

    def decode(state: tf.Tensor) -> tf.Tensor:
        token = tf.zeros(tf.shape(state)[:1], tf.int32)
        tokens = tf.TensorArray(tf.int32, 0, dynamic_size=True)
        for step in tf.range(50):
            state = gru_cell(tf.gather(embeddings, token), state, kernel, recurrent)
            token = tf.argmax(state @ projection, 1, tf.int32)
            tokens = tokens.write(step, token)
        return tokens.stack()

    return decode, [source.normal(1, 256)]
