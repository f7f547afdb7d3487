"""Sorting, searching, segments, gathers and scatters."""

from __future__ import annotations

from functools import partial

import numpy as np
import tensorflow as tf

from .registry import Case, Source, add_unary, workload


def top_values(x: tf.Tensor, k: int) -> tf.Tensor:
    return tf.math.top_k(x, k).values


def sort_by_index(x: tf.Tensor) -> tf.Tensor:
    # Values repeat, so their indices have more than one right order.
    return tf.gather(x, tf.argsort(x))


def keep_positive(x: tf.Tensor) -> tf.Tensor:
    return tf.boolean_mask(x, x > 0)


def find_buckets(x: tf.Tensor) -> tf.Tensor:
    return tf.searchsorted(tf.linspace(-3.0, 3.0, 10000), x)


add_unary("top_k_1m", partial(top_values, k=100), (1, 1000000))
add_unary("top_k_rows", partial(top_values, k=5), (1000, 1000))
add_unary("argsort_1m", sort_by_index, (1000000,))
add_unary("transpose", partial(tf.transpose, perm=[0, 3, 1, 2]), (4, 64, 64, 64))
add_unary("boolean_mask", keep_positive, (1000000,))
add_unary("searchsorted", find_buckets, (200000,))


@workload()
def segment_sum(source: Source) -> Case:
    return tf.math.segment_sum, [source.normal(20000, 64), np.sort(source.ids(2000, 20000))]


@workload()
def unsorted_segment_sum(source: Source) -> Case:
    reduce = partial(tf.math.unsorted_segment_sum, num_segments=2000)
    return reduce, [source.normal(20000, 64), source.ids(2000, 20000)]


@workload()
def unsorted_segment_max(source: Source) -> Case:
    reduce = partial(tf.math.unsorted_segment_max, num_segments=200)
    return reduce, [source.normal(20000, 64), source.ids(200, 20000)]


@workload()
def unique(source: Source) -> Case:
    def renumber(keys: tf.Tensor) -> tf.Tensor:
        return tf.unique(keys).idx

    return renumber, [source.ids(100000, 500000)]


@workload()
def bincount(source: Source) -> Case:
    return tf.math.bincount, [source.ids(1000, 1000000)]


@workload()
def scatter_nd(source: Source) -> Case:
    def scatter(rows: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
        return tf.scatter_nd(indices, rows, [50000, 32])

    return scatter, [source.normal(20000, 32), source.ids(50000, 20000, 1)]


@workload()
def dynamic_partition(source: Source) -> Case:
    def group(rows: tf.Tensor, partitions: tf.Tensor) -> tf.Tensor:
        return tf.concat(tf.dynamic_partition(rows, partitions, 8), 0)

    return group, [source.normal(20000, 32), source.ids(8, 20000)]


@workload()
def scatter_large_table(source: Source) -> Case:
    table = source.weight(1000000, 32)

    def update(keys: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        # Adding zeros gives every call the same answer.
        table.scatter_add(tf.IndexedSlices(rows * 0, keys))
        return tf.gather(table, keys)

    return update, [source.ids(1000000, 512), source.normal(512, 32)]


@workload()
def sparse_adagrad_large_table(source: Source) -> Case:
    table = source.weight(500000, 32)
    accumulator = source.weight(500000, 32)
    accumulator.assign(tf.abs(accumulator) + 1)

    def update(keys: tf.Tensor, gradients: tf.Tensor) -> tf.Tensor:
        # A learning rate of zero gives every call the same answer.
        tf.raw_ops.ResourceSparseApplyAdagradV2(
            var=table.handle,
            accum=accumulator.handle,
            lr=0.0,
            epsilon=1e-7,
            grad=gradients,
            indices=keys,
        )
        return tf.gather(table, keys)

    distinct_keys = source.random.permutation(500000)[:512].astype(np.int32)
    return update, [distinct_keys, source.normal(512, 32)]


@workload()
def embedding_bag(source: Source) -> Case:
    table = source.weight(100000, 64)

    def pool(keys: tf.Tensor, bags: tf.Tensor) -> tf.Tensor:
        return tf.sparse.segment_mean(table, keys, bags)

    return pool, [source.ids(100000, 50000), np.sort(source.ids(1000, 50000))]
