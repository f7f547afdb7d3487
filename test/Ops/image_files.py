"""Writes the image formats for which TensorFlow has no encoder."""

import struct

import numpy as np


def bmp(pixels, top_down=False):
    """`pixels` is [height, width, channels], in the file's own order of channels."""
    height, width, channels = pixels.shape
    rows = [row.tobytes() + bytes(-row.size % 4) for row in pixels]
    data = b"".join(rows if top_down else reversed(rows))
    header = struct.pack("<IiiHH24x", 40, width, -height if top_down else height, 1, 8 * channels)
    return struct.pack("<2sI4xI", b"BM", 54 + len(data), 54) + header + data


def gif_frame(indices, top=0, left=0, palette=None, transparent=None, interlaced=False):
    """`indices` is [height, width], into a palette of 128 colours."""
    height, width = indices.shape
    control = b"" if transparent is None else b"\x21\xf9\x04\x01\0\0" + bytes([transparent, 0])
    flags = (0 if palette is None else 0x86) | (0x40 if interlaced else 0)
    place = struct.pack("<BHHHHB", 0x2C, left, top, width, height, flags)
    if interlaced:
        indices = np.concatenate([indices[::8], indices[4::8], indices[2::4], indices[1::2]])
    # Clearing the table before each row keeps every code one byte long.
    rows = [bytes([width + 1, 0x80]) + row.tobytes() for row in indices]
    colors = b"" if palette is None else palette.tobytes()
    return control + place + colors + b"\x07" + b"".join(rows) + b"\x01\x81\0"


def gif(palette, *frames):
    screen = struct.pack("<HHBxx", 40, 40, 0x86)
    return b"GIF89a" + screen + palette.tobytes() + b"".join(frames) + b";"


def cmyk_jpeg(blocks, transform=None):
    """`blocks` is [rows, columns, 4], each a flat 8 by 8. `transform` adds Adobe's marker."""

    def segment(marker, body):
        return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body

    # Each block is its difference from the last, as a length in 4 bits and a value, and an end.
    levels = blocks.reshape(-1, 4).astype(int) - 128
    bits = ""
    for step in np.diff(levels, axis=0, prepend=0).flatten().tolist():
        length = step.bit_length()
        value = step if step > 0 else step + (1 << length) - 1
        bits += f"{length:04b}" + (f"{value:0{length}b}" if length else "") + "0"
    bits += "1" * (-len(bits) % 8)
    scan = int(bits, 2).to_bytes(len(bits) // 8, "big").replace(b"\xff", b"\xff\0")
    size = struct.pack(">BHHB", 8, 8 * blocks.shape[0], 8 * blocks.shape[1], 4)
    parts = [
        b"\xff\xd8",
        b"" if transform is None else segment(0xEE, b"Adobe\0\x64\0\0\0\0" + bytes([transform])),
        segment(0xDB, b"\0" + b"\x08" * 64),
        segment(0xC0, size + b"".join(bytes([i, 0x11, 0]) for i in range(1, 5))),
        segment(0xC4, b"\0\0\0\0\x0c" + bytes(12) + bytes(range(12))),
        segment(0xC4, b"\x10\x01" + bytes(15) + b"\0"),
        segment(0xDA, b"\x04" + b"".join(bytes([i, 0]) for i in range(1, 5)) + b"\0\x3f\0"),
    ]
    return b"".join(parts) + scan + b"\xff\xd9"
