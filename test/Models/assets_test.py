"""Vocabulary files and other assets in compiled models, and the files that are refused."""

import shutil

import pytest
import replay
import tensorflow as tf
from support import answer, assert_answers, dv

Index = tf.lookup.TextFileIndex
WORDS = [b"a", b"b", b"\xef\xbb\xbfa", b"b c", b"a\t5", b" ", b"7", b"zz"]
BY_LINE = tf.string, Index.WHOLE_LINE, tf.int64, Index.LINE_NUMBER

# A file's bytes, how it is read, and any further options.
VOCABULARIES = {
    "plain": (b"a\nb c\n7\n", BY_LINE, {}),
    "no_final_newline": (b"a\nb", BY_LINE, {}),
    "carriage_returns": (b"a\r\nz\rz\r\n7\r\r\nb\r", BY_LINE, {}),
    "byte_order_mark": (b"\xef\xbb\xbfa\nb\n \n", BY_LINE, {}),
    "cut_short": (b"a\nb\n7\n", BY_LINE, {"vocab_size": 2, "value_index_offset": 10}),
    "columns": (b"x,a,1.5\ny,b,-2\n", (tf.string, 1, tf.float32, 2), {"delimiter": ","}),
    **{
        f"offset_{dtype.name}": (
            b"a\t5\nb\t-2\n",
            (tf.string, 0, dtype, 1),
            {"value_index_offset": 100},
        )
        for dtype in (tf.int32, tf.int64, tf.float32)
    },
}


def save(folder, function, *tracked):
    model = tf.Module()
    model.tracked = list(tracked)
    serve = tf.function(function, input_signature=[tf.TensorSpec([None], tf.string, "x")])
    tf.saved_model.save(model, str(folder), {"serving_default": serve})
    return folder


def save_table(tmp_path, contents, columns, options):
    (tmp_path / "words.txt").write_bytes(contents)
    source = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), *columns, **options)
    table = tf.lookup.StaticHashTable(source, -1)
    return save(tmp_path / "model", lambda x: {"y": table[x], "size": table.size()}, table)


def check_alone(model, tmp_path):
    requests = [{"signature_name": "serving_default", "inputs": {"x": replay.encode(WORDS)}}]
    expected = replay.answers(replay.load(str(model)), requests)
    dv("compile", model, "-o", tmp_path / "model.dvm")
    shutil.rmtree(model)
    (tmp_path / "words.txt").unlink()
    assert_answers(answer(tmp_path / "model.dvm", requests), expected)


@pytest.mark.parametrize("name", VOCABULARIES)
def test_vocabulary(name, tmp_path):
    check_alone(save_table(tmp_path, *VOCABULARIES[name]), tmp_path)


def test_read_file(tmp_path):
    (tmp_path / "words.txt").write_bytes(b"\x00prefix ")
    asset = tf.saved_model.Asset(tmp_path / "words.txt")
    check_alone(
        save(tmp_path / "model", lambda x: {"y": tf.io.read_file(asset) + x}, asset), tmp_path
    )


@pytest.mark.parametrize(
    ("contents", "cause"), [(b"a\n\nb\n", "line 2"), (b"a\na\n", "second value")]
)
def test_bad_vocabulary(contents, cause, tmp_path):
    model = save_table(tmp_path, *VOCABULARIES["plain"])
    (model / "assets/words.txt").write_bytes(contents)
    with pytest.raises(tf.errors.OpError):
        replay.load(str(model))
    assert cause in dv("run", model, "--requests=-", status=(1,)).stderr


def write_file(x):
    tf.io.write_file(x[0], "text")
    return x


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (
            lambda x: tf.io.read_file("other.txt") + x,
            "'other.txt', which is not one of the model's assets",
        ),
        (lambda x: tf.io.read_file(x[0]), "not one of the model's assets"),
        (write_file, "WriteFile, which reads or writes files"),
        (lambda x: tf.numpy_function(len, [x], tf.int64), "PyFunc, which calls Python"),
    ],
)
def test_refused(function, cause, tmp_path):
    model = save(tmp_path / "model", function)
    assert cause in dv("compile", model, "-o", tmp_path / "model.dvm", status=(1,)).stderr


def test_a_path_is_not_taken_for_the_contents(tmp_path):
    (tmp_path / "words.txt").write_bytes(b"secret")
    asset = tf.saved_model.Asset(tmp_path / "words.txt")
    model = save(tmp_path / "model", lambda x: asset.asset_path + x, asset)
    assert "no path" in dv("compile", model, "-o", tmp_path / "model.dvm", status=(1,)).stderr
