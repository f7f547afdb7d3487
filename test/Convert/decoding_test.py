"""Models whose ranks depend on the files that they decode."""

import numpy as np
import pytest
import replay
import tensorflow as tf
from conversion import ask, check_converted, save_graph, signature, tensorflow_answers, v1
from image_files import bmp, gif, gif_frame
from support import answer, assert_answers, dv

PIXELS = np.arange(36, dtype="uint8").reshape(3, 4, 3) * 7
GIF = gif(np.arange(384).astype("uint8"), *[gif_frame(PIXELS[..., i] // 2) for i in range(2)])


def send(*files):
    return ask(*({"data": replay.encode(file)} for file in files))


def still_images():
    return tf.io.encode_png(PIXELS).numpy(), tf.io.encode_jpeg(PIXELS).numpy(), bmp(PIXELS)


def decode_by_branches(data):
    """What decode_image wrote until TensorFlow 2.2."""

    def decoder(decode):
        return lambda: tf.image.convert_image_dtype(decode(data), tf.float32)

    def others():
        is_gif = tf.equal(tf.strings.substr(data, 0, 3), b"GIF")
        return tf.cond(is_gif, decoder(tf.io.decode_gif), decoder(tf.io.decode_bmp))

    def unless_jpeg():
        is_png = tf.equal(tf.strings.substr(data, 0, 3), b"\211PN")
        return tf.cond(is_png, decoder(tf.io.decode_png), others)

    return tf.cond(tf.io.is_jpeg(data), decoder(tf.io.decode_jpeg), unless_jpeg)


@pytest.mark.parametrize("form", ["op", "if", "switch"])
def test_a_gif_fails_only_when_compiled(form, tmp_path):
    model = tmp_path / "model"
    if form == "switch":
        v1.disable_control_flow_v2()
    try:
        with v1.Session(graph=tf.Graph()) as session:
            data = v1.placeholder(tf.string, [])
            image = tf.io.decode_image(data) if form == "op" else decode_by_branches(data)
            save_graph(session, model, {"data": data}, {"image": image, "rank": tf.rank(image)})
    finally:
        v1.enable_control_flow_v2()
    requests = send(*still_images(), GIF)
    expected = replay.answers(replay.load_graph(str(model)), requests)
    assert [line["outputs"]["rank"] for line in expected] == [3, 3, 3, 4]
    *stills, moving = answer(model, requests)
    assert_answers(stills, expected[:3])
    assert "compiled for rank 3" in moving["error"]
    check_converted(model, requests, expected)


@pytest.mark.parametrize("rank", [3, 4])
def test_set_shape_gives_the_rank(rank, tmp_path):
    @signature(data=(tf.string, []))
    def serve(data):
        image = tf.io.decode_image(data, channels=3)
        image.set_shape([None] * (rank - 1) + [3])
        return {"y": tf.image.resize(image, [2, 2])}

    tf.saved_model.save(tf.Module(), str(tmp_path / "model"), serve)
    requests = send(*still_images(), GIF)
    expected = tensorflow_answers(tmp_path / "model", requests)
    assert sum("error" in line for line in expected) == (1 if rank == 3 else 3)
    assert_answers(answer(tmp_path / "model", requests), expected)


def test_a_parsed_tensor_needs_a_rank(tmp_path):
    serve = signature(data=(tf.string, []))(lambda data: tf.io.parse_tensor(data, tf.float32))
    tf.saved_model.save(tf.Module(), str(tmp_path / "model"), serve)
    said = dv("compile", tmp_path / "model", "-o", tmp_path / "m.dvm", status=(1,)).stderr
    assert "tf.ensure_shape or tf.reshape" in said
