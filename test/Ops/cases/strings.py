"""Strings, Unicode, hashing and parsing."""

import itertools

import numpy as np
from harness import (
    RANDOM,
    Constant,
    case,
    f32,
    failing,
    i32,
    i64,
    integers,
    normal,
    sample,
    text,
)

WORDS = text([b"  Hello,  WORLD ", b"", "straße İÉ σ€😀".encode(), b"a,b,,c,", b"\t x\ny"])


def strings():
    words = text([b"  Hello,  WORLD ", b"", "ΟΔΟΣ İÉ Σ".encode(), b"a,b,,c,", b"\t x\ny"])
    for encoding in ["", "utf-8"]:
        yield case("StringLower", input=words, encoding=encoding)
    for separator, limit in itertools.product([b"", b",", b",,"], [-1, 0, 1, 2]):
        yield case("StringSplitV2", input=words, sep=text(separator), maxsplit=limit)
    yield case("StringSplitV2", input=text([]), sep="")
    for everywhere in [False, True]:
        yield case(
            "StaticRegexReplace",
            input=words,
            pattern=r"(\w),",
            rewrite=r"<\1>",
            replace_global=everywhere,
        )
    numbers = f32([0.1, -2.5e7, np.inf, np.nan, 1e-9])
    for options in [
        {},
        {"precision": 2},
        {"scientific": True},
        {"shortest": True},
        {"width": 12, "fill": "0"},
    ]:
        yield case("AsString", input=numbers, **options)
    for dtype in ["int64", "uint8", "bool", "complex64", "string", "float64"]:
        yield case("AsString", input=sample(dtype, 3), width=-1 if dtype == "complex64" else 6)
    yield case("Assert", condition=np.array(True), data=[normal(2)])
    yield failing("Assert", condition=np.array(False), data=[text(b"why"), normal(5)])


def more_strings():
    for encoding in ["", "utf-8"]:
        yield case("StringUpper", input=WORDS, encoding=encoding)
    yield case("StringStrip", input=WORDS)
    for unit in ["BYTE", "UTF8_CHAR"]:
        yield case("StringLength", input=WORDS, unit=unit)
        yield case(
            "Substr",
            input=WORDS[[0, 2, 3, 4]],
            pos=i32([2, -4, 6, -1]),
            len=i32([3, 3, 2, 9]),
            unit=unit,
        )
        yield failing("Substr", input=WORDS, pos=i32(1), len=i32(1), unit=unit)
    stray = text([b"\x80a", b"\x80\x80ab", b"a\x80b", b"\x80"])
    yield case("StringLength", input=stray, unit="UTF8_CHAR")
    for position, length in [(0, 1), (1, 1), (-1, 1), (0, 9), (0, -1)]:
        yield case("Substr", input=stray, pos=i32(position), len=i32(length), unit="UTF8_CHAR")
    yield failing("Substr", input=stray, pos=i32(-1), len=i32(-1), unit="UTF8_CHAR")
    for delimiter, skip in itertools.product(["", ", "], [False, True]):
        yield case("StringSplit", input=WORDS, delimiter=delimiter, skip_empty=skip)
    yield case("RegexReplace", input=WORDS, pattern=text(rb"\pL+"), rewrite=text(rb"\0!"))
    yield case("RegexFullMatch", input=WORDS, pattern=text(b"[a-c,]*"))
    yield failing("RegexFullMatch", input=WORDS, pattern=text(b"("))
    yield case("StaticRegexFullMatch", input=WORDS, pattern=".*,.*")
    yield case("StringJoin", inputs=[WORDS, text(b"!"), WORDS], separator="-")
    grid = sample("string", 2, 3, 2)
    for axes in [[0, 2], [-1, 0], []]:
        yield case(
            "ReduceJoin",
            inputs=grid,
            reduction_indices=i32(axes).view(Constant),
            separator="/",
            keep_dims=axes == [0, 2],
        )
    yield case(
        "UnsortedSegmentJoin",
        inputs=sample("string", 9, 2),
        segment_ids=integers(0, 3, 9),
        num_segments=i32(4),
        separator=" ",
    )
    yield case(
        "UnsortedSegmentJoin",
        inputs=text(["", "a", "", "b", "", ""]),
        segment_ids=i32([0, 0, 0, 0, 1, 1]),
        num_segments=i32(2),
        separator="-",
    )
    for width, preserve in [(0, False), (0, True), (1, True), (-1, False)]:
        yield case(
            "StringNGrams",
            data=sample("string", 6),
            data_splits=i64([0, 1, 1, 6]),
            separator="|",
            ngram_widths=[3, 2],
            left_pad="<",
            right_pad=">",
            pad_width=width,
            preserve_short_sequences=preserve,
        )
    # Empty rows are padded, unless all are empty, as they are when [""] is split into words.
    for data, splits in [([], [0, 0]), ([b"a"], [0, 0, 1]), ([b""], [0, 1])]:
        yield case(
            "StringNGrams",
            data=text(data),
            data_splits=i64(splits),
            separator=" ",
            ngram_widths=[2],
            left_pad="<",
            right_pad=">",
            pad_width=-1,
            preserve_short_sequences=False,
        )
    yield failing(
        "StringNGrams",
        data=text([b"a", b"b", b"c"]),
        data_splits=i64([0, 2]),
        separator=" ",
        ngram_widths=[1],
        left_pad="",
        right_pad="",
        pad_width=0,
        preserve_short_sequences=False,
    )
    for pad in [False, True]:
        yield case("EncodeBase64", input=text([b"", b"a", b"\xfb\xff", b"abc"]), pad=pad)
    yield case("DecodeBase64", input=text([b"", b"YQ", b"-_8=", b"YWJj"]))
    for bad in [b"Y", b"YQ=", b"YWJj===="]:
        yield failing("DecodeBase64", input=text([bad]))


def printing():
    tensors = [normal(8) * 1e4, integers(0, 9, 2, 7, 2), WORDS, text(b"plain"), sample("bool", 2)]
    tensors += [normal(2, dtype="float64"), f32([]), f32([0.1, 1e-9, 3]), sample("uint8", 2)]
    for tensor in tensors:
        yield case("StringFormat", inputs=[tensor], template="<{}>", placeholder="{}", summarize=2)
    for tensor in [i32(1), i32([1, 2]), normal(2, 3), sample("bool", 2), sample("bool")]:
        yield case("StringFormat", inputs=[tensor], summarize=0)
    yield case("StringFormat", inputs=[normal(2, 0)])
    yield case("StringFormat", inputs=[i32(1), normal(9)], template="%s and %s", summarize=-1)
    yield case("Print", input=normal(2), data=[i32(3)], first_n=0)
    yield case("PrintV2", input=text(b""), end="")


def unicode():
    damaged = text([*WORDS, b"a\xffb\xe2\x82", b"\xed\xa0\x80\xc0\xafz"])
    for options in [
        {},
        {"errors": "ignore"},
        {"replacement_char": 63, "replace_control_characters": True},
    ]:
        yield case("UnicodeDecodeWithOffsets", input=damaged, input_encoding="UTF-8", **options)
    yield failing("UnicodeDecode", input=damaged, input_encoding="UTF-8", errors="strict")
    strictest = {"errors": "strict", "replace_control_characters": True}
    yield case("UnicodeDecode", input=WORDS, input_encoding="UTF-8", **strictest)
    yield case("UnicodeDecode", input=text([b"\x00a\xd8\x3d\xde\x00"]), input_encoding="UTF-16-BE")
    points = {
        "input_values": i32([97, 0x20AC, 0x1F600, -1, 0xD800, 0x110000, 0xFFFF]),
        "input_splits": i64([0, 3, 3, 7]),
    }
    for encoding, errors in [
        ("UTF-8", "replace"),
        ("UTF-8", "ignore"),
        ("UTF-16-BE", "ignore"),
        ("UTF-32-BE", "replace"),
    ]:
        yield case("UnicodeEncode", **points, output_encoding=encoding, errors=errors)
        yield case(
            "UnicodeTranscode", input=damaged, input_encoding="UTF-8", output_encoding=encoding
        )
    yield case("UnicodeScript", input=i32([[97, 49, 0x3B1], [0x4E2D, -1, 0x10FFFF]]))


def hashing():
    lengths = text([RANDOM.bytes(length) for length in [0, 1, 3, 4, 7, 8, 9, 16, 17, 33, 65, 300]])
    yield case("StringToHashBucket", string_tensor=lengths, num_buckets=2**62 + 1)
    yield case("StringToHashBucketFast", input=lengths, num_buckets=2**62 + 1)
    yield case("StringToHashBucketStrong", input=lengths, num_buckets=2**62 + 1, key=[-7, 2**40])
    for data in [lengths, lengths.reshape(4, 3), sample("int32", 3, 4)]:
        yield case("Fingerprint", data=data, method="farmhash64")


def decoding():
    yield case(
        "StringToNumber", string_tensor=text([b" 1.5 ", b"-2e3", b"inf", b"NaN", b"1e50", b"+.5"])
    )
    yield case("StringToNumber", string_tensor=text([b"-7", b" 12 ", b"007"]), out_type="int64")
    for bad, dtype in [
        (b"", "float32"),
        (b"1x", "float64"),
        (b"1.0", "int32"),
        (b"3000000000", "int32"),
    ]:
        yield failing("StringToNumber", string_tensor=text(bad), out_type=dtype)
    records = text([b'1,2.5,"a,""b""",x', b",,,", b'-3, 1e2 ,NA,""'])
    defaults = [[7], [0.5], ["none"], [""]]
    yield case("DecodeCSV", records=records, record_defaults=defaults, na_value="NA")
    yield case("DecodeCSV", records=records, record_defaults=defaults[1:3], select_cols=[1, 2])
    yield case(
        "DecodeCSV",
        records=text(b'a"b;1'),
        record_defaults=[[""], [0]],
        field_delim=";",
        use_quote_delim=False,
    )
    # A line break is no field, and what follows the last chosen field is not read.
    yield case("DecodeCSV", records=text([b"\r,a,\n"]), record_defaults=defaults[2:])
    yield case("DecodeCSV", records=text([b'x,a,"b']), record_defaults=[[""]], select_cols=[1])
    for bad in [b"1,2,a,\n", b"1,2,3", b"x,2,a,b", b'1,2,"a,b', b'1,2,a"b,c', b""]:
        yield failing("DecodeCSV", records=text([bad]), record_defaults=defaults)
    yield failing("DecodeCSV", records=text([b","]), record_defaults=[[0], i32([])])
    raw = text([RANDOM.bytes(8), RANDOM.bytes(8)])
    for dtype, little in [("uint8", True), ("int16", False), ("int32", True)]:
        yield case("DecodeRaw", bytes=raw, out_type=dtype, little_endian=little)
    yield case("DecodePaddedRaw", input_bytes=WORDS, fixed_length=i32(6), out_type="int16")
    yield failing("DecodeRaw", bytes=WORDS, out_type="uint8")


FAMILIES = [strings, more_strings, printing, unicode, hashing, decoding]
