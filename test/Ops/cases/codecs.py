"""More image formats, encoders, drawing, and serialized tensors."""

import gzip
import zlib

import numpy as np
import tensorflow as tf
from harness import (
    case,
    composite,
    f32,
    failing,
    i32,
    i64,
    in_session,
    integers,
    normal,
    sample,
    text,
    uniform,
)
from image_files import bmp, cmyk_jpeg, gif, gif_frame

raw = tf.raw_ops


def pixels(*shape, limit=256):
    return integers(0, limit, *shape, dtype="uint8")


def make_gifs():
    """A still one, and one whose frames use each feature of the format."""
    palette = pixels(128, 3)
    first = gif_frame(pixels(11, 6, limit=128), interlaced=True)
    later = [
        gif_frame(pixels(4, 7, limit=3), top=9, left=2, transparent=1),
        gif_frame(pixels(2, 3, limit=128), top=1, palette=pixels(128, 3)),
    ]
    return gif(palette, first), gif(palette, first, *later)


@composite("DecodeImage")
def decode_as_rank(contents, rank):
    return tf.ensure_shape(tf.io.decode_image(contents, dtype=tf.float32), [None] * rank)


@composite("DecodeImage")
def decode_and_reshape(contents):
    return tf.reshape(tf.cast(tf.io.decode_image(contents, 3), tf.int32), [-1, 3])


def image_formats():
    still, moving = make_gifs()
    png = in_session(lambda: tf.io.encode_png(pixels(3, 4, 3)))
    for contents in [moving, png]:
        yield case("DecodeGif", contents=text(contents))
        yield case(decode_and_reshape, contents=text(contents))
        yield case(decode_as_rank, contents=text(contents), rank=3 if contents == png else 4)
        yield failing(decode_as_rank, contents=text(contents), rank=4 if contents == png else 3)
    yield case("DecodePng", contents=text(still))
    yield case("DecodeImage", contents=text(moving), expand_animations=False, dtype="uint16")
    yield failing("DecodeJpeg", contents=text(moving))
    yield failing("DecodePng", contents=text(still), channels=4)
    yield failing("DecodeGif", contents=text(still[:200]))
    for stored, channels in [(1, 0), (1, 4), (3, 0), (3, 4), (4, 0), (4, 3)]:
        bitmap = bmp(pixels(3, 5, stored), top_down=channels == 4)
        yield case("DecodeBmp", contents=text(bitmap), channels=channels)
    yield case(decode_as_rank, contents=text(bitmap), rank=3)
    for op, contents in [("DecodeBmp", bitmap[:-1]), ("DecodeBmp", png), ("DecodePng", bitmap)]:
        yield failing(op, contents=text(contents))
    for transform in [None, 0, 2]:
        inks = text(cmyk_jpeg(pixels(1, 2, 4), transform))
        yield case("DecodeJpeg", contents=inks)
    yield case("DecodeAndCropJpeg", contents=inks, crop_window=[1, 5, 2, 6])
    yield case("ExtractJpegShape", contents=inks, output_type="int64")
    yield failing("ExtractJpegShape", contents=text(png))

    jpeg = in_session(lambda: tf.io.encode_jpeg(pixels(50, 37, 3)))
    for window, options in [([17, 19, 9, 11], {}), ([20, 3, 5, 4], {"ratio": 2, "channels": 1})]:
        yield case("DecodeAndCropJpeg", contents=text(jpeg), crop_window=i32(window), **options)
    for window in [[0, 30, 2, 8], [0, 0, 0, 1], [-1, 0, 2, 2]]:
        yield failing("DecodeAndCropJpeg", contents=text(jpeg), crop_window=i32(window))
    progressive = in_session(lambda: tf.io.encode_jpeg(pixels(20, 20, 3), progressive=True))
    for cut in [jpeg[:-2], jpeg[:-300], jpeg[:900], progressive[:-150]]:
        yield case("DecodeJpeg", contents=text(cut), try_recover_truncated=True, ratio=2)
    yield case("DecodeJpeg", contents=text(jpeg[:-300]), acceptable_fraction=0.2, ratio=2)
    yield failing("DecodeJpeg", contents=text(jpeg[:900]), acceptable_fraction=0.9)
    yield failing("DecodeJpeg", contents=text(jpeg[:100]), try_recover_truncated=True)


@composite("EncodePng")
def through_png(x, compression):
    # The bytes may differ between versions of zlib.
    files = tf.reshape(raw.EncodePng(image=x, compression=compression), [-1])
    return tf.size(files), tf.io.decode_png(files[-1], dtype=x.dtype)


def encoders():
    for channels, dtype in [(1, "uint8"), (2, "uint16"), (3, "uint8"), (4, "uint16")]:
        x = integers(0, np.iinfo(dtype).max, 5, 7, channels, dtype=dtype)
        yield case(through_png, x=x, compression=3 * channels - 4)
    yield case(through_png, x=pixels(2, 3, 4, 3), compression=0)
    yield failing("EncodePng", image=pixels(2, 2, 5))
    for options in [
        {},
        {"quality": 30, "progressive": True, "format": "rgb"},
        {"optimize_size": True, "chroma_downsampling": False},
        {"density_unit": "cm", "x_density": 7, "y_density": 9, "xmp_metadata": "<x/>"},
    ]:
        yield case("EncodeJpeg", image=pixels(19, 21, 3), **options)
    yield case("EncodeJpegVariableQuality", images=pixels(70, 90, 1), quality=i32(100))
    yield failing("EncodeJpegVariableQuality", images=pixels(2, 2, 1), quality=i32(101))
    yield failing("EncodeJpeg", image=pixels(2, 2, 3), format="grayscale")
    yield failing("EncodeJpeg", image=pixels(2, 2, 4))
    yield case("EncodeWav", audio=uniform(-1.2, 1.2, 9, 2), sample_rate=i32(8000))

    boxes = np.sort(uniform(-0.4, 1.4, 2, 12, 2, 2), 2).reshape(2, 12, 4)
    boxes[0, -1] = [0.9, 0.1, 0.2, 0.8]
    for depth in [1, 3, 4]:
        yield case("DrawBoundingBoxes", images=normal(2, 9, 14, depth), boxes=boxes)
    for colors in [uniform(0, 9, 3, 4), np.zeros((0, 4), "float32")]:
        yield case("DrawBoundingBoxesV2", images=normal(2, 9, 14, 3), boxes=boxes, colors=colors)
    yield failing("DrawBoundingBoxes", images=normal(2, 3, 3, 2), boxes=boxes)


@composite("ParseTensor")
def parse_tensor(x, dtype, rank):
    return tf.ensure_shape(tf.io.parse_tensor(x, dtype), [None] * rank)


@composite("ParseTensor")
def parse_and_reshape(x):
    return tf.reshape(tf.io.parse_tensor(x, tf.float32), [-1, 2])


@composite("ParseTensor")
def parse_with_set_shape(x):
    parsed = tf.io.parse_tensor(x, tf.float32)
    parsed.set_shape([None, 3])
    return tf.reduce_sum(parsed, 1)


def listed(values, dtype, shape):
    """A message with the elements in their type's list, which may be short."""
    message = tf.make_tensor_proto(values[:1], dtype, shape)
    for value in values[1:]:
        other = tf.make_tensor_proto([value], dtype)
        other.ClearField("tensor_shape")
        message.MergeFrom(other)
    return text(message.SerializeToString())


def serialization():
    for dtype in [
        "bool",
        "string",
        "int8",
        "uint16",
        "int64",
        "uint64",
        "float16",
        "float32",
        "float64",
        "complex64",
    ]:
        x = sample(dtype, 2, 3)
        yield case("SerializeTensor", tensor=x)
        message = text(in_session(lambda x=x: tf.io.serialize_tensor(x)))
        yield case(parse_tensor, x=message, dtype=dtype, rank=2)
        yield case(parse_tensor, x=listed(x[0].tolist(), dtype, [5]), dtype=dtype, rank=1)
    yield case("SerializeTensor", tensor=f32(2))
    message = tf.make_tensor_proto(normal(2, 3)).SerializeToString()
    yield case(parse_and_reshape, x=text(message))
    yield case(parse_with_set_shape, x=text(message))
    for damaged, dtype, rank in [
        (message[:-1], "float32", 2),
        (message, "int32", 2),
        (message, "float32", 1),
        (b"", "float32", 0),
    ]:
        yield failing(parse_tensor, x=text(damaged), dtype=dtype, rank=rank)

    indices = i64([[0, 1], [0, 3], [2, 0]])
    for values in [normal(3), sample("string", 3)]:
        sparse = {"sparse_indices": indices, "sparse_values": values, "sparse_shape": i64([4, 5])}
        for op in ["SerializeSparse", "SerializeManySparse"]:
            yield case(op, **sparse)
        whole = in_session(lambda sparse=sparse: raw.SerializeSparse(**sparse))
        rows = in_session(lambda sparse=sparse: raw.SerializeManySparse(**sparse))
        dtype = tf.as_dtype(values.dtype)
        yield case("DeserializeManySparse", serialized_sparse=rows, dtype=dtype)
        for strings in [whole, rows.reshape(2, 2, 3)]:
            yield case("DeserializeSparse", serialized_sparse=strings, dtype=dtype)
    yield failing("SerializeManySparse", **sparse | {"sparse_indices": indices[::-1]})
    yield failing("DeserializeSparse", serialized_sparse=np.stack([whole, rows[0]]), dtype=dtype)

    plain = [b"abc" * 9000, b""]
    for kind, compress in [("", bytes), ("GZIP", gzip.compress), ("ZLIB", zlib.compress)]:
        packed = [compress(item) for item in plain]
        yield case("DecodeCompressed", bytes=text(packed), compression_type=kind)
    joined = gzip.compress(b"one") + gzip.compress(b"two")
    yield case("DecodeCompressed", bytes=text([joined, joined[:-9]]), compression_type="GZIP")
    yield failing("DecodeCompressed", bytes=text([b"plain text"]), compression_type="ZLIB")


FAMILIES = [image_formats, encoders, serialization]
