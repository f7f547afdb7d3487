"""After TensorFlow Text's guides and tutorials."""

import tensorflow as tf
import tensorflow_text as tf_text
from tf_keras import layers
from users.common import normal, request, save, signature, start, strings, write_lines

TEXTS = [
    "Everything not saved will be lost.",
    "Sad☹ café, 12 times!",
    "Never tell me the odds. Äffin",
]
PIECES = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "every",
    "##thing",
    "not",
    "save",
    "##d",
    "will",
    "be",
    "lost",
    ".",
    ",",
    "the",
    "odd",
    "##s",
    "cafe",
]


def save_reader(folder, parts, read):
    save(folder, parts, serving_default=signature(text=([None], tf.string))(read))
    return [request(text=strings(batch)) for batch in (TEXTS[:1], TEXTS, ["", "be"])]


def subword_tokenizer(folder):
    """The translation tutorial's exported tokenizer, there and back."""
    start(121)
    path = write_lines(folder.with_suffix(".txt"), PIECES)
    tokenizer = tf_text.BertTokenizer(path, lower_case=True)
    vocabulary = tf.Variable(PIECES)

    def read(text):
        ids = tokenizer.tokenize(text).merge_dims(-2, -1)
        ends = tf.fill([ids.bounding_shape()[0], 1], tf.constant(2, tf.int64))
        ids = tf.concat([ends, ids, ends + 1], axis=1)
        words = tokenizer.detokenize(ids)
        words = tf.ragged.boolean_mask(
            words, ~tf.strings.regex_full_match(words, r"\[CLS\]|\[SEP\]")
        )
        return {
            "pieces": tf.gather(vocabulary, ids.to_tensor()),
            "text": tf.strings.reduce_join(words, separator=" ", axis=-1),
        }

    return save_reader(folder, [tokenizer, vocabulary], read)


def bert_pair_preprocessor(folder):
    """Trims, joins and pads two segments."""
    start(122)
    ids = tf.lookup.KeyValueTensorInitializer(PIECES, tf.range(len(PIECES), dtype=tf.int64))
    table = tf.lookup.StaticVocabularyTable(ids, 1)
    tokenizer = tf_text.BertTokenizer(table, token_out_type=tf.int64)

    def read(text):
        pair = [tokenizer.tokenize(x).merge_dims(-2, -1) for x in (text, tf.reverse(text, [0]))]
        joined, types = tf_text.combine_segments(tf_text.RoundRobinTrimmer(7).trim(pair), 2, 3)
        ids, mask = tf_text.pad_model_inputs(joined, 10)
        return {"ids": ids, "mask": mask, "types": tf_text.pad_model_inputs(types, 10)[0]}

    return save_reader(folder, [table], read)


def word_shape_tagger(folder):
    """Tags Unicode-script tokens from windows of their shapes, and gives their offsets."""
    start(123)
    tokenizer, dense = tf_text.UnicodeScriptTokenizer(), layers.Dense(3)
    shapes = tf_text.WordShape

    def read(text):
        tokens, starts, _ = tokenizer.tokenize_with_offsets(tf_text.normalize_utf8(text))
        kinds = shapes.HAS_TITLE_CASE, shapes.IS_NUMERIC_VALUE, shapes.HAS_SOME_PUNCT_OR_SYMBOL
        flags = tf.stack([tf_text.wordshape(tokens, kind).to_tensor() for kind in kinds], -1)
        padded = tf.pad(tf.cast(flags, tf.float32), [[0, 0], [1, 1], [0, 0]])
        windows = tf.reduce_sum(tf_text.sliding_window(padded, 3, axis=1), 2)
        return {
            "scores": dense(tf.ensure_shape(windows, [None, None, 3])),
            "starts": starts.to_tensor(),
        }

    return save_reader(folder, [dense], read)


def hashed_bigram_classifier(folder):
    rng = start(124)
    embeddings = tf.Variable(normal(rng, 32, 4))

    def read(text):
        words = tf_text.WhitespaceTokenizer().tokenize(tf_text.case_fold_utf8(text))
        pairs = tf_text.ngrams(words, 2, reduction_type=tf_text.Reduction.STRING_JOIN)
        ids = tf.strings.to_hash_bucket_fast(tf.concat([words, pairs], 1), 32)
        return {"scores": tf.nn.softmax(tf.reduce_sum(tf.gather(embeddings, ids), 1))}

    return save_reader(folder, [embeddings], read)


def fast_wordpiece_rnn(folder):
    """Ragged pieces through a recurrent layer."""
    start(125)
    tokenizer = tf_text.FastWordpieceTokenizer(PIECES, support_detokenization=True)
    embed, recur = layers.Embedding(len(PIECES), 4), layers.Bidirectional(layers.GRU(3))

    def read(text):
        ids = tokenizer.tokenize(tf.strings.lower(text))
        return {"state": recur(embed(ids)), "text": tokenizer.detokenize(ids)}

    return save_reader(folder, [tokenizer, embed, recur], read)


MODELS = [
    subword_tokenizer,
    bert_pair_preprocessor,
    word_shape_tagger,
    hashed_bigram_classifier,
    fast_wordpiece_rnn,
]
