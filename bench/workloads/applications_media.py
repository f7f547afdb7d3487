"""Pieces of deployed programs for images, point clouds and audio."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from .registry import Case, Source, workload


@workload()
def app_jpeg_preprocessing(source: Source) -> Case:
    """The front of a classifier that takes encoded images."""

    def decode(file: tf.Tensor) -> tf.Tensor:
        # The default inverse DCT depends on the system.
        image = tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE")
        return tf.image.resize_with_crop_or_pad(image, 224, 224)

    def preprocess(files: tf.Tensor) -> tf.Tensor:
        images = tf.cast(tf.map_fn(decode, files, fn_output_signature=tf.uint8), tf.float32)
        return (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]

    # Smooth images compress about as well as photographs do.
    images = tf.cast(tf.image.resize(source.bytes(4, 60, 80, 3), (480, 640)), tf.uint8)
    return preprocess, [np.array([tf.io.encode_jpeg(image).numpy() for image in images], object)]


@workload(dynamic=(0, 1, 2))
def app_color_correction(source: Source) -> Case:
    def correct(pixels: tf.Tensor) -> tf.Tensor:
        images = tf.image.convert_image_dtype(pixels, tf.float32)
        images = tf.image.adjust_saturation(tf.image.adjust_hue(images, 0.05), 1.2)
        return tf.image.per_image_standardization(tf.image.adjust_contrast(images, 1.1))

    return correct, [source.bytes(1, 480, 640, 3)]


@workload()
def app_structural_similarity(source: Source) -> Case:
    def compare(original: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        images = tf.cast(original, tf.float32)
        return tf.image.ssim(images, images + 20 * noise, 255)

    return compare, [source.bytes(2, 96, 96, 3), source.normal(2, 96, 96, 3)]


@workload()
def app_flow_warp(source: Source) -> Case:
    """Samples a frame bilinearly, at positions that optical flow displaces."""
    size = 256

    def warp(frames: tf.Tensor, flow: tf.Tensor) -> tf.Tensor:
        grid = tf.stack(tf.meshgrid(tf.range(size), tf.range(size), indexing="ij"), -1)
        positions = tf.clip_by_value(tf.cast(grid, tf.float32) + 3 * flow, 0, size - 1)
        floor = tf.minimum(tf.floor(positions), size - 2)
        down, right = tf.split(positions - floor, 2, -1)
        corners = [
            tf.gather_nd(frames, tf.cast(floor, tf.int32) + offset, batch_dims=1)
            for offset in ([0, 0], [0, 1], [1, 0], [1, 1])
        ]
        top = corners[0] + right * (corners[1] - corners[0])
        bottom = corners[2] + right * (corners[3] - corners[2])
        return top + down * (bottom - top)

    return warp, [source.normal(1, size, size, 3), source.normal(1, size, size, 2)]


@workload()
def app_style_upsampling(source: Source) -> Case:
    """A generator's block: reflection padding, instance normalization and a pixel shuffle."""
    kernel, scale, offset = source.weight(3, 3, 16, 64), source.weight(64), source.weight(64)

    def upsample(x: tf.Tensor) -> tf.Tensor:
        x = tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
        x = tf.nn.conv2d(x, kernel, 1, "VALID")
        mean, variance = tf.nn.moments(x, [1, 2], keepdims=True)
        x = tf.nn.batch_normalization(x, mean, variance, offset, scale, 1e-5)
        return tf.nn.depth_to_space(tf.nn.leaky_relu(x), 2)

    return upsample, [source.normal(1, 128, 128, 16)]


@workload(dynamic=(0, 1, 2))
def app_mask_cleanup(source: Source) -> Case:
    """Opens a segmentation mask to remove its specks, then feathers its edge."""

    def clean(logits: tf.Tensor) -> tf.Tensor:
        element, ones = tf.zeros((5, 5, 1)), [1, 1, 1, 1]
        mask = tf.cast(logits > -1.5, tf.float32)
        mask = tf.nn.erosion2d(mask, element, ones, "SAME", "NHWC", ones)
        mask = tf.nn.dilation2d(mask, element, ones, "SAME", "NHWC", ones)
        return tf.nn.avg_pool2d(mask, 3, 1, "SAME")

    return clean, [source.normal(1, 384, 384, 1)]


@workload()
def app_ssd_head(source: Source) -> Case:
    """Decodes boxes against their anchors, and suppresses them class by class."""
    count = 1917
    centers = source.variable(source.random.random((count, 2), np.float32))
    sizes = source.variable(0.1 + 0.4 * source.random.random((count, 2), np.float32))
    regressor, classifier = source.weight(32, 4), source.weight(32, 90)

    def detect(features: tf.Tensor) -> tf.Tensor:
        shift, growth = tf.split(features @ regressor, 2, -1)
        center = centers + 0.1 * shift * sizes
        half = 0.5 * tf.exp(0.2 * growth) * sizes
        boxes = tf.concat([center - half, center + half], -1)[:, :, None]
        scores = tf.sigmoid(features @ classifier - 4)
        boxes, scores, classes, _ = tf.image.combined_non_max_suppression(
            boxes, scores, 100, 100, score_threshold=0.05
        )
        return tf.concat([boxes, scores[..., None], classes[..., None] / 90], -1)

    return detect, [source.normal(2, count, 32)]


@workload()
def app_heatmap_peaks(source: Source) -> Case:
    """CenterNet's decoding: the best local maxima of each class, refined by offsets."""
    size, classes = 128, 20

    def decode(heatmaps: tf.Tensor, offsets: tf.Tensor) -> tf.Tensor:
        batch = tf.shape(heatmaps)[0]
        peaks = tf.where(heatmaps == tf.nn.max_pool2d(heatmaps, 3, 1, "SAME"), heatmaps, -1e4)
        logits, indices = tf.math.top_k(tf.reshape(peaks, [batch, -1]), 100)
        cells = indices // classes
        shift = tf.gather(tf.reshape(offsets, [batch, -1, 2]), cells, batch_dims=1)
        points = tf.cast(tf.stack([cells // size, cells % size], -1), tf.float32) + shift
        labels = tf.cast(indices % classes, tf.float32)
        return tf.concat([points / size, tf.stack([tf.sigmoid(logits), labels / classes], -1)], -1)

    return decode, [source.normal(1, size, size, classes), source.normal(1, size, size, 2)]


@workload()
def app_box_matching(source: Source) -> Case:
    """A tracker's cost matrix: the intersection over union of each track and detection."""

    def match(tracks: tf.Tensor, detections: tf.Tensor) -> tf.Tensor:
        corner, size = tf.split(tracks[:, None], 2, -1)
        other_corner, other_size = tf.split(detections[None], 2, -1)
        low = tf.maximum(corner, other_corner)
        high = tf.minimum(corner + size, other_corner + other_size)
        overlap = tf.reduce_prod(tf.nn.relu(high - low), -1)
        union = tf.reduce_prod(size, -1) + tf.reduce_prod(other_size, -1) - overlap
        return 1 - tf.math.divide_no_nan(overlap, union)

    return match, [np.abs(source.normal(500, 4)), np.abs(source.normal(800, 4))]


@workload()
def app_edge_convolution(source: Source) -> Case:
    """DGCNN's layer, over each point's 16 nearest neighbors."""
    kernel = source.weight(6, 64)

    def convolve(points: tf.Tensor) -> tf.Tensor:
        norms = tf.reduce_sum(tf.square(points), -1)
        products = tf.matmul(points, points, transpose_b=True)
        nearest = tf.math.top_k(2 * products - norms[:, :, None] - norms[:, None], 16).indices
        centers = tf.tile(points[:, :, None], [1, 1, 16, 1])
        edges = tf.concat([centers, tf.gather(points, nearest, batch_dims=1) - centers], -1)
        return tf.reduce_max(tf.nn.relu(edges @ kernel), 2)

    # Whole coordinates make the distances exact, so that rounding cannot change the neighbors.
    return convolve, [source.ids(1000, 1, 1024, 3).astype(np.float32)]


@workload(dynamic=(0, 1))
def app_mfcc(source: Source) -> Case:
    """Cepstral coefficients of a spectrogram, with their deltas, normalized per utterance."""

    def extract(spectrogram: tf.Tensor) -> tf.Tensor:
        filters = tf.signal.linear_to_mel_weight_matrix(40, 257, 16000, 20, 7600)
        log_mel = tf.math.log(tf.tensordot(tf.square(spectrogram), filters, 1) + 1e-6)
        cepstra = tf.signal.mfccs_from_log_mel_spectrograms(log_mel)[..., :13]
        padded = tf.pad(cepstra, [[0, 0], [1, 1], [0, 0]], "SYMMETRIC")
        features = tf.concat([cepstra, (padded[:, 2:] - padded[:, :-2]) / 2], -1)
        mean = tf.reduce_mean(features, 1, keepdims=True)
        return (features - mean) / tf.math.reduce_std(features, 1, keepdims=True)

    return extract, [source.normal(2, 1000, 257)]


@workload(dynamic=(0, 1))
def app_speech_denoising(source: Source) -> Case:
    """Applies a Wiener gain to a spectrum, and makes audio of it again by overlap-add."""

    def denoise(audio: tf.Tensor) -> tf.Tensor:
        spectrum = tf.signal.stft(audio, 512, 128)
        power = tf.square(tf.math.real(spectrum)) + tf.square(tf.math.imag(spectrum))
        gain = power / (power + tf.reduce_mean(power[:, :20], 1, keepdims=True))
        window = tf.signal.inverse_stft_window_fn(128)
        filtered = spectrum * tf.cast(gain, tf.complex64)
        return tf.signal.inverse_stft(filtered, 512, 128, window_fn=window)

    return denoise, [source.normal(1, 80000)]


@workload(dynamic=(0, 1))
def app_ctc_beam_search(source: Source) -> Case:
    def transcribe(logits: tf.Tensor) -> tf.Tensor:
        lengths = tf.fill(tf.shape(logits)[:1], tf.shape(logits)[1])
        # A trained model's distributions are sharp.
        frames = tf.nn.log_softmax(4 * tf.transpose(logits, [1, 0, 2]))
        paths, _ = tf.nn.ctc_beam_search_decoder(frames, lengths, beam_width=16)
        return tf.sparse.to_dense(paths[0], -1)

    # No two logits of a frame are equal, since paths would then tie.
    logits = source.random.permuted(np.tile(np.arange(29), (2, 200, 1)), axis=-1) * 0.15
    jitter = source.ids(100, 2, 200, 29) / 1000
    return transcribe, [(logits + jitter).astype(np.float32)]
