"""After Keras 3's guides and code examples."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops
from users.common import export, normal, request, signature, start, strings


def export_model(folder, model, **inputs):
    """Saves with `model.export`, for any batch, and asks for one row and for all."""
    specs = [tf.TensorSpec((None, *x.shape[1:]), x.dtype, name) for name, x in inputs.items()]
    model.export(str(folder), verbose=False, input_signature=[specs if specs[1:] else specs[0]])
    return [request(**{name: x[:rows] for name, x in inputs.items()}) for rows in (1, None)]


def xception_from_scratch(folder):
    """Separable convolutions with projected residuals."""
    rng = start(101)
    image = keras.Input((20, 20, 3))
    x = layers.Conv2D(8, 3, 2, "same")(layers.Rescaling(1 / 255)(image))
    for size in (8, 16):
        y = layers.SeparableConv2D(size, 3, padding="same")(layers.Activation("relu")(x))
        y = layers.MaxPooling2D(3, 2, "same")(layers.BatchNormalization()(y))
        x = layers.add([y, layers.Conv2D(size, 1, 2, "same")(x)])
    x = layers.Dense(3, "softmax")(layers.Dropout(0.25)(layers.GlobalAveragePooling2D()(x)))
    return export_model(folder, keras.Model(image, x), image=128 + 50 * normal(rng, 3, 20, 20, 3))


def ticket_router(folder):
    """The functional guide's model of several inputs and outputs."""
    rng = start(102)
    title, body = keras.Input((None,), dtype="int32"), keras.Input((None,), dtype="int32")
    tags = keras.Input((4,))
    embed = layers.Embedding(30, 6, mask_zero=True)
    x = layers.concatenate([layers.LSTM(5)(embed(title)), layers.SimpleRNN(4)(embed(body)), tags])
    outputs = {"priority": layers.Dense(1)(x), "department": layers.Dense(3)(x)}
    return export_model(
        folder,
        keras.Model([title, body, tags], outputs),
        title=rng.integers(0, 5, (3, 4), np.int32),
        body=rng.integers(0, 30, (3, 9), np.int32),
        tags=normal(rng, 3, 4),
    )


def feature_space_classifier(folder):
    """Structured data through FeatureSpace, with crosses."""
    rng = start(103)
    data = {
        "age": 50 + 10 * normal(rng, 12),
        "chol": 200 + 30 * normal(rng, 12),
        "sex": rng.integers(0, 2, 12),
        "thal": strings(rng.choice(["fixed", "normal", "reversible"], 12).tolist()),
    }
    kinds = {
        "age": "float_discretized",
        "chol": "float_normalized",
        "sex": "integer_categorical",
        "thal": "string_categorical",
    }
    space = keras.utils.FeatureSpace(
        kinds, crosses=[("sex", "age"), ("thal", "sex")], crossing_dim=8
    )
    space.adapt(tf.data.Dataset.from_tensor_slices(data).batch(4))
    x = layers.Dense(1, "sigmoid")(layers.Dense(8, "relu")(space.get_encoded_features()))
    model = keras.Model(space.get_inputs(), x)

    @signature(**{name: ([None, 1], tf.as_dtype(x.dtype)) for name, x in data.items()})
    def serve(age, chol, sex, thal):
        return {"risk": model({"age": age, "chol": chol, "sex": sex, "thal": thal})}

    export(folder, [model], serving_default=serve)
    return [request(**{name: x[:rows, None] for name, x in data.items()}) for rows in (1, 7)]


def shifted_window_transformer(folder):
    """A Swin block: patches, a roll, and attention within windows."""
    rng = start(104)
    image = keras.Input((16, 16, 3))
    x = layers.Dense(8)(ops.image.extract_patches(image, 2))
    y = ops.roll(layers.LayerNormalization()(x), (-2, -2), (1, 2))
    y = ops.transpose(ops.reshape(y, (-1, 2, 4, 2, 4, 8)), (0, 1, 3, 2, 4, 5))
    y = ops.reshape(y, (-1, 16, 8))
    y = layers.GroupQueryAttention(4, 4, 2)(y, y)
    y = ops.transpose(ops.reshape(y, (-1, 2, 2, 4, 4, 8)), (0, 1, 3, 2, 4, 5))
    x = x + ops.roll(ops.reshape(y, (-1, 8, 8, 8)), (2, 2), (1, 2))
    x = layers.Dense(4)(layers.GlobalAveragePooling2D()(layers.Dense(16, "gelu")(x)))
    return export_model(folder, keras.Model(image, x), image=normal(rng, 2, 16, 16, 3))


def fnet_classifier(folder):
    """Mixes tokens by a Fourier transform."""
    rng = start(105)
    tokens = keras.Input((8,), dtype="int32")
    x = layers.Embedding(20, 8)(tokens)
    x = layers.LayerNormalization()(x + ops.fft2((x, ops.zeros_like(x)))[0])
    x = layers.Dense(1, "sigmoid")(layers.GlobalMaxPooling1D()(layers.Dense(8, "mish")(x)))
    return export_model(
        folder, keras.Model(tokens, x), tokens=rng.integers(0, 20, (3, 8), np.int32)
    )


def mel_spectrogram_tagger(folder):
    """Keras's own audio layers before a small convolutional network."""
    rng = start(106)
    sound = keras.Input((800,))
    x = layers.MelSpectrogram(128, 64, sampling_rate=8000, num_mel_bins=12)(sound)
    x = layers.Conv1D(6, 3, dilation_rate=2, padding="causal")(layers.Permute((2, 1))(x))
    x = layers.GroupNormalization(2)(layers.PReLU()(x))
    x = layers.Dense(3)(layers.Flatten()(layers.AveragePooling1D(2)(x)))
    return export_model(folder, keras.Model(sound, x), sound=normal(rng, 2, 800))


def diffusion_sampler(folder):
    """Denoises in a loop with a sinusoidal embedding of the noise's level."""
    rng = start(107)
    image, level = keras.Input((8, 8, 2)), keras.Input((1, 1, 1))
    speeds = 2 * np.pi * np.geomspace(1, 10, 3, dtype="float32")
    code = ops.concatenate([ops.sin(level * speeds), ops.cos(level * speeds)], 3)
    x = layers.Concatenate()([image, layers.UpSampling2D(8)(code)])
    x = layers.AveragePooling2D(2)(layers.Conv2D(6, 3, padding="same", activation="swish")(x))
    x = layers.Conv2D(2, 1)(layers.UpSampling2D(2, interpolation="bilinear")(x))
    network = keras.Model([image, level], x)

    @signature(noise=([None, 8, 8, 2], tf.float32), steps=([], tf.int32))
    def generate(noise, steps):
        low, high, x = ops.arccos(0.95), ops.arccos(0.3), noise
        stride = (high - low) / ops.cast(steps, "float32")
        for step in tf.range(steps):
            angle = (high - stride * ops.cast(step, "float32")) * ops.ones_like(x[:, :1, :1, :1])
            guess = network([x, ops.sin(angle) ** 2])
            clean = (x - ops.sin(angle) * guess) / ops.cos(angle)
            x = ops.cos(angle - stride) * clean + ops.sin(angle - stride) * guess
        return {"image": ops.clip(x, -3, 3)}

    export(folder, [network], serving_default=generate)
    return [request(noise=normal(rng, n, 8, 8, 2), steps=np.int32(n + 1)) for n in (1, 3)]


def grad_cam(folder):
    """Explains a class by the gradient at the last convolution, as a coloured overlay."""
    rng = start(108)
    image = keras.Input((12, 12, 3))
    maps = layers.Conv2D(6, 3, activation="elu")(layers.DepthwiseConv2D(3, 2)(image))
    scores = layers.Dense(4)(layers.Flatten()(layers.MaxPooling2D(2, 1)(maps)))
    model = keras.Model(image, [maps, scores])

    @signature(image=([1, 12, 12, 3], tf.float32))
    def explain(image):
        with tf.GradientTape() as tape:
            maps, scores = model(image)
            best = scores[:, tf.argmax(scores[0])]
        weights = tf.reduce_mean(tape.gradient(best, maps), (0, 1, 2))
        heat = tf.abs(tf.squeeze(maps[0] @ weights[..., None]))
        heat = tf.image.resize((heat / tf.reduce_max(heat))[..., None], (12, 12), "lanczos3")
        return {"overlay": 0.4 * tf.image.grayscale_to_rgb(heat) + image[0]}

    export(folder, [model], serving_default=explain)
    return [request(image=normal(rng, 1, 12, 12, 3))]


def int8_quantized_model(folder):
    """After `model.quantize`."""
    rng = start(109)
    model = keras.Sequential(
        [
            keras.Input((5,), dtype="int32"),
            layers.Embedding(20, 8),
            layers.EinsumDense("abc,cd->abd", (5, 8), "relu", bias_axes="d"),
            layers.Flatten(),
            layers.Dense(3),
        ]
    )
    model.quantize("int8")
    return export_model(folder, model, tokens=rng.integers(0, 20, (4, 5), np.int32))


def spatial_transformer(folder):
    """Predicts an affine map, and warps its input by it."""
    rng = start(110)
    image = keras.Input((10, 10, 1))
    change = 0.1 * layers.Dense(6, "tanh")(layers.Flatten()(image))
    theta = ops.pad(change, ((0, 0), (0, 2))) + np.float32([1, 0, 0, 0, 1, 0, 0, 0])
    x = layers.CenterCrop(8, 8)(ops.image.affine_transform(image, theta))
    x = layers.Conv2DTranspose(2, 3, 2, "same")(layers.ZeroPadding2D()(x))
    x = layers.Resizing(5, 5, "bicubic")(x)
    return export_model(folder, keras.Model(image, x), image=normal(rng, 3, 10, 10, 1))


MODELS = [
    xception_from_scratch,
    ticket_router,
    feature_space_classifier,
    shifted_window_transformer,
    fnet_classifier,
    mel_spectrogram_tagger,
    diffusion_sampler,
    grad_cam,
    int8_quantized_model,
    spatial_transformer,
]
