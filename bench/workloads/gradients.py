"""Forward and backward passes of common layers."""

from __future__ import annotations

from functools import partial

import tensorflow as tf

from .layers import attention, conv, depthwise, gru, mlp
from .registry import Function, Shape, add_layer


def add_gradient(
    name: str, layer: Function, shape: Shape, *weight_shapes: Shape, dynamic: tuple[int, ...] = (0,)
) -> None:
    """Adds the gradients of a layer's sum of squares, for its input and weights, as one vector."""

    def differentiate(x: tf.Tensor, *weights: tf.Variable) -> tf.Tensor:
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(tf.square(layer(x, *weights)))
        gradients = tape.gradient(loss, [x, *weights])
        return tf.concat([tf.reshape(tf.convert_to_tensor(each), [-1]) for each in gradients], 0)

    add_layer(name, differentiate, shape, *weight_shapes, dynamic=dynamic)


def max_pool(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.max_pool2d(x, 3, 2, "SAME")


def layer_norm(x: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 1e-5) * scale


def batch_norm(x: tf.Tensor, scale: tf.Tensor, offset: tf.Tensor) -> tf.Tensor:
    normalized, _, _ = tf.compat.v1.nn.fused_batch_norm(x, scale, offset)
    # The sum of squares of the normalized values alone hardly depends on the input.
    return normalized * x


add_gradient("grad_mlp", mlp, (256, 512), (512, 1024), (1024, 512))
add_gradient("grad_conv", conv, (8, 32, 32, 32), (3, 3, 32, 64))
add_gradient("grad_conv_stride_2", partial(conv, stride=2), (8, 32, 32, 32), (3, 3, 32, 64))
add_gradient("grad_depthwise", depthwise, (4, 56, 56, 32), (3, 3, 32, 1))
add_gradient("grad_max_pool", max_pool, (4, 56, 56, 32))
add_gradient("grad_attention", attention, (2, 256, 256), (256, 4, 64), (256, 4, 64), (256, 4, 64))
add_gradient("grad_layer_norm", layer_norm, (1024, 768), (768,))
add_gradient("grad_batch_norm", batch_norm, (8, 32, 32, 64), (64,), (64,))
for length in (100, 400):
    add_gradient(f"grad_gru_{length}", gru, (8, length, 32), (32, 384), (128, 384), dynamic=(0, 1))
