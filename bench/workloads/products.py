"""Matrix products, convolutions and factorizations."""

from __future__ import annotations

from functools import partial

import tensorflow as tf

from .layers import attention, conv, depthwise, mlp
from .registry import Case, Source, add_layer, add_unary, workload

TYPES = {"f32": tf.float32, "f16": tf.float16, "bf16": tf.bfloat16, "f64": tf.float64}


def conv_dilated(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    # This sets the op's own dilations, where tf.nn.convolution may use SpaceToBatchND.
    return tf.nn.conv2d(x, kernel, 1, "SAME", dilations=4)


def conv_transposed(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    return tf.nn.conv2d_transpose(x, kernel, [tf.shape(x)[0], 64, 64, 64], 2)


def conv1d_transposed(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    return tf.nn.conv1d_transpose(x, kernel, [tf.shape(x)[0], 4000, 64], 8)


def conv3d_transposed(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    return tf.nn.conv3d_transpose(x, kernel, [tf.shape(x)[0], 32, 32, 32, 16], 2)


def retrieve(query: tf.Tensor, candidates: tf.Tensor) -> tf.Tensor:
    return tf.math.top_k(query @ candidates, 100).values


def find_nearest(points: tf.Tensor, centroids: tf.Tensor) -> tf.Tensor:
    return tf.argmin(tf.reduce_sum(tf.square(points[:, None] - centroids), -1), 1)


def solve(x: tf.Tensor) -> tf.Tensor:
    # The diagonal keeps the system well conditioned.
    return tf.linalg.solve(x + 60 * tf.eye(512), x)


def cholesky(x: tf.Tensor) -> tf.Tensor:
    # The diagonal makes the matrix positive definite.
    return tf.linalg.cholesky(x + tf.transpose(x) + 100 * tf.eye(512))


def square_matrix(x: tf.Tensor) -> tf.Tensor:
    return tf.matmul(x, x)


for label, dtype in TYPES.items():
    add_layer(f"mlp_{label}", mlp, (128, 512), (512, 1024), (1024, 512), dtype=dtype)
    add_layer(f"conv_{label}", conv, (2, 32, 32, 64), (3, 3, 64, 64), dtype=dtype)

add_layer("conv1d", conv, (4, 2000, 64), (5, 64, 64), dynamic=(0, 1))
add_layer("conv1d_audio", partial(conv, stride=5), (2, 160000, 1), (10, 1, 128), dynamic=(0, 1))
add_layer("conv1d_dilated", partial(conv, dilation=16), (2, 4000, 64), (3, 64, 64))
add_layer("conv3d", conv, (1, 16, 32, 32, 16), (3, 3, 3, 16, 32))
add_layer("conv_dynamic_size", conv, (1, 96, 96, 64), (3, 3, 64, 64), dynamic=(0, 1, 2))
add_layer("conv_dilated", conv_dilated, (1, 64, 64, 64), (3, 3, 64, 64))
add_layer("conv_grouped_32", conv, (2, 56, 56, 128), (3, 3, 4, 128))
add_layer("conv_to_3_channels", conv, (1, 128, 128, 32), (9, 9, 32, 3))
add_layer("conv_transposed", conv_transposed, (2, 32, 32, 128), (4, 4, 64, 128))
add_layer("conv1d_transposed_8", conv1d_transposed, (1, 500, 128), (16, 64, 128))
add_layer("conv3d_transposed", conv3d_transposed, (1, 16, 16, 16, 32), (2, 2, 2, 16, 32))
add_layer("depthwise_7x7", depthwise, (2, 56, 56, 96), (7, 7, 96, 1))
add_layer("depthwise_multiplier", depthwise, (2, 56, 56, 32), (3, 3, 32, 2))

PROJECTIONS = [(256, 4, 64)] * 3
for length in (512, 2048):
    add_layer(f"attention_{length}", attention, (1, length, 256), *PROJECTIONS, dynamic=(0, 1))

add_layer("retrieval_1m", retrieve, (1, 32), (32, 1000000))
add_layer("matvec_transposed", partial(tf.matmul, transpose_b=True), (1, 512), (32000, 512))
add_layer("pairwise_distance", find_nearest, (512, 64), (512, 64))
add_unary("solve_512", solve, (512, 512), dynamic=())
add_unary("cholesky_512", cholesky, (512, 512), dynamic=())
add_unary("svd_256", partial(tf.linalg.svd, compute_uv=False), (256, 256), dynamic=())
add_unary("small_batch_matmul", square_matrix, (50000, 4, 4))


@workload(dynamic=())
def int_matmul(source: Source) -> Case:
    return square_matrix, [source.ids(9, 384, 384)]


@workload()
def sparse_dense_matmul(source: Source) -> Case:
    dense = source.weight(20000, 64)

    def multiply(indices: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        sparse = tf.SparseTensor(tf.cast(indices, tf.int64), values, [20000, 20000])
        return tf.sparse.sparse_dense_matmul(sparse, dense)

    return multiply, [source.ids(20000, 100000, 2), source.normal(100000)]
