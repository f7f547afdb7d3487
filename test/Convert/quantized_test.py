"""Graphs that TensorFlow's quantisers wrote."""

import numpy as np
import pytest
import replay
import tensorflow as tf
from conversion import ask, check_everywhere, save_graph, tensorflow_answers, v1
from support import answer, assert_answers, dv

raw = tf.raw_ops
RANDOM = np.random.RandomState(0)
SIDE = 512


def weights(dtype):
    holder = np.dtype(dtype.name[1:])
    return tf.constant(RANDOM.randint(0, 256, (SIDE, SIDE)).astype(holder), dtype)


def dequantized(mode, dtype, use=tf.matmul):
    bounds = {"min_range": -0.1, "max_range": 0.12, "mode": mode}
    return lambda x: use(x, raw.Dequantize(input=weights(dtype), **bounds))


def convolve(x, w):
    images = tf.reshape(x, [-1, 2, 2, SIDE // 4])
    return tf.nn.conv2d(images, tf.reshape(w, [2, 2, SIDE // 4, SIDE]), 1, "SAME")


def look_up(x, w):
    return tf.gather(w, tf.argmax(x, 1))


def uniformly_dequantized(x):
    return x @ raw.UniformDequantize(
        input=weights(tf.qint8),
        scales=RANDOM.uniform(1e-4, 1e-3, SIDE).astype("float32"),
        zero_points=RANDOM.randint(-3, 3, SIDE).astype("int32"),
        Tout=tf.float32,
        quantization_axis=1,
        quantization_min_val=-128,
        quantization_max_val=127,
    )


def eight_bit_layer(x):
    """The chain that the graph transform quantize_nodes writes."""
    x = tf.quantization.quantize(x, tf.reduce_min(x), tf.reduce_max(x), tf.quint8, "MIN_FIRST")
    sums, low, high = raw.QuantizedMatMul(
        a=x[0], b=weights(tf.quint8), min_a=x[1], max_a=x[2], min_b=-0.1, max_b=0.12
    )
    wide = {"input": sums, "input_min": low, "input_max": high}
    low, high = raw.RequantizationRange(**wide)
    y = raw.Requantize(
        **wide, requested_output_min=low, requested_output_max=high, out_type=tf.quint8
    )
    y = raw.QuantizedRelu(features=y[0], min_features=y[1], max_features=y[2])
    return tf.quantization.dequantize(*y, mode="MIN_FIRST")


LAYERS = {
    "min_first": dequantized("MIN_FIRST", tf.quint8),
    "min_combined": dequantized("MIN_COMBINED", tf.qint8),
    "scaled": dequantized("SCALED", tf.qint8),
    "convolution": dequantized("MIN_FIRST", tf.quint8, convolve),
    "embedding": dequantized("MIN_COMBINED", tf.quint8, look_up),
    "uniform": uniformly_dequantized,
    "eight_bit": eight_bit_layer,
}


@pytest.mark.parametrize("layer", LAYERS)
def test_weights_stay_in_eight_bits(layer, tmp_path):
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.float32, [None, SIDE])
        model = save_graph(session, tmp_path / "model", {"x": x}, {"y": LAYERS[layer](x)})
    requests = ask({"x": replay.encode(RANDOM.standard_normal((3, SIDE)).astype("float32"))})
    clean = check_everywhere(model, requests, tensorflow_answers(model, requests))
    dv("compile", model, "-o", tmp_path / "m.dvm")
    for written in [clean / "saved_model.pb", tmp_path / "m.dvm"]:
        assert written.stat().st_size < 1.5 * SIDE * SIDE


def test_a_signature_has_the_integers(tmp_path):
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.quint8, [None])
        y = raw.QuantizedRelu(features=x, min_features=-1.0, max_features=1.55).activations
        model = save_graph(session, tmp_path / "model", {"x": x}, {"y": y})
    assert_answers(answer(model, ask({"x": [3, 200]})), [{"outputs": {"y": [100, 200]}}])


def test_a_quantised_tensor_is_not_serialized_as_integers(tmp_path):
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.uint8, [None])
        y = tf.io.serialize_tensor(tf.bitcast(x, tf.quint8))
        model = save_graph(session, tmp_path / "model", {"x": x}, {"y": y})
    said = dv("compile", model, "-o", tmp_path / "m.dvm", status=(1,)).stderr
    assert "bitcast it to integers" in said
