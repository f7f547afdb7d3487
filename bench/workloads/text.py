"""Strings and records. Each answer is numeric, so that its error can be measured."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from .registry import Array, Case, Function, Source, add, add_unary, workload

WORDS = [f"Word{i}," for i in range(5000)]
COLUMNS = 20


def make_sentences(source: Source, count: int) -> Array:
    sentences = [" ".join(WORDS[i] for i in row) for row in source.ids(len(WORDS), count, 20)]
    return np.array([sentence.encode() for sentence in sentences], object)


def add_text(name: str, function: Function, count: int) -> None:
    def build(source: Source) -> Case:
        return function, [make_sentences(source, count)]

    add(name, build)


def standardize(sentences: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(tf.strings.regex_replace(tf.strings.lower(sentences), "[!,.?]", ""))


def hash_words(sentences: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(tf.strings.split(sentences).to_tensor(), 1000)


def make_bigrams(sentences: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(tf.strings.ngrams(tf.strings.split(sentences), 2).values)


def split_characters(sentences: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(tf.strings.unicode_split(sentences, "UTF-8").values)


def print_and_parse(x: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_number(tf.strings.as_string(x))


add_text("text_lower_regex", standardize, 5000)
add_text("text_split_hash", hash_words, 5000)
add_text("text_ngrams", make_bigrams, 5000)
add_text("text_characters", split_characters, 1000)
add_unary("text_numbers", print_and_parse, (100000,))


@workload()
def text_vocabulary(source: Source) -> Case:
    initializer = tf.lookup.KeyValueTensorInitializer(WORDS, tf.range(len(WORDS)))
    table = tf.lookup.StaticHashTable(initializer, -1)
    source.state.append(table)

    def look_up(sentences: tf.Tensor) -> tf.Tensor:
        return table.lookup(tf.strings.split(sentences).values)

    return look_up, [make_sentences(source, 5000)]


def make_example(source: Source) -> bytes:
    example = tf.train.Example()
    for i in range(COLUMNS):
        example.features.feature[f"f{i}"].float_list.value.append(source.random.random())
        example.features.feature[f"i{i}"].int64_list.value.extend(source.ids(1000, 3).tolist())
    return bytes(example.SerializeToString(deterministic=True))


@workload()
def parse_example(source: Source) -> Case:
    dense = {f"f{i}": tf.io.FixedLenFeature([], tf.float32) for i in range(COLUMNS)}
    sparse = {f"i{i}": tf.io.VarLenFeature(tf.int64) for i in range(COLUMNS)}

    def parse(examples: tf.Tensor) -> tf.Tensor:
        features = tf.io.parse_example(examples, dense | sparse)
        ids = [tf.cast(features[name].values, tf.float32) for name in sparse]
        return tf.concat(ids + [features[name] for name in dense], 0)

    # Examples are slow to make in Python, so they repeat.
    examples = [make_example(source) for _ in range(200)]
    return parse, [np.array(examples * 20, object)]


@workload()
def decode_csv(source: Source) -> Case:
    def decode(lines: tf.Tensor) -> tf.Tensor:
        return tf.stack(tf.io.decode_csv(lines, [0.0] * COLUMNS))

    lines = [",".join(map(str, row)).encode() for row in source.normal(5000, COLUMNS)]
    return decode, [np.array(lines, object)]
