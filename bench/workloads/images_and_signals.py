"""Resizing, boxes, patches and Fourier transforms."""

from __future__ import annotations

from functools import partial

import numpy as np
import tensorflow as tf

from .registry import Case, Source, add_unary, workload

FRAME = (1, 480, 640, 3)


def resize(images: tf.Tensor, method: str = "bilinear", antialias: bool = False) -> tf.Tensor:
    return tf.image.resize(images, (224, 224), method, antialias=antialias)


def extract_patches(images: tf.Tensor) -> tf.Tensor:
    return tf.image.extract_patches(images, [1, 16, 16, 1], [1, 16, 16, 1], [1, 1, 1, 1], "VALID")


def spectrogram(audio: tf.Tensor, fft_length: int) -> tf.Tensor:
    return tf.abs(tf.signal.stft(audio, 400, 160, fft_length))


def spectrum_2d(images: tf.Tensor) -> tf.Tensor:
    return tf.abs(tf.signal.fft2d(tf.cast(images, tf.complex64)))


for method in ("bilinear", "bicubic", "area", "nearest", "lanczos3"):
    add_unary(f"resize_{method}", partial(resize, method=method), FRAME, dynamic=(0, 1, 2))
add_unary("resize_antialias", partial(resize, antialias=True), FRAME, dynamic=(0, 1, 2))
add_unary("resize_upsample", partial(tf.image.resize, size=(128, 128)), (1, 32, 32, 128))
add_unary("patches", extract_patches, (4, 224, 224, 3))
add_unary("stft", partial(spectrogram, fft_length=512), (2, 160000), dynamic=(0, 1))
add_unary("stft_400", partial(spectrogram, fft_length=400), (1, 160000), dynamic=(0, 1))
add_unary("fft_2d", spectrum_2d, (2, 512, 512))


@workload()
def crop_and_resize(source: Source) -> Case:
    def crop(features: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        image_indices = tf.zeros(tf.shape(boxes)[:1], tf.int32)
        return tf.image.crop_and_resize(features, tf.sigmoid(boxes), image_indices, (14, 14))

    return crop, [source.normal(1, 50, 50, 128), source.normal(100, 4)]


@workload()
def non_max_suppression(source: Source) -> Case:
    def suppress(corners: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        return tf.image.non_max_suppression(tf.concat([corners, corners + 0.3], 1), scores, 300)

    distinct_scores = source.random.permutation(20000).astype(np.float32)
    return suppress, [source.normal(20000, 2), distinct_scores]
