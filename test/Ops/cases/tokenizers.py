"""The ops of TensorFlow Text, on awkward text and on text that is made up at random."""

import functools
import io
import itertools
import tempfile

import numpy as np
import sentencepiece as spm
import tensorflow as tf
import tensorflow_text as tft
from harness import RANDOM, Constant, case, composite, f32, failing, i32, i64, sample, text
from tensorflow_text.core.pybinds import pywrap_fast_bert_normalizer_model_builder
from tensorflow_text.python.ops import (
    byte_splitter,
    fast_wordpiece_tokenizer,
    ngrams_op,
    normalize_ops,
    regex_split_ops,
    sentencepiece_tokenizer,
    split_merge_from_logits_tokenizer,
    split_merge_tokenizer,
    trimmer_ops,
    unicode_script_tokenizer,
    whitespace_tokenizer,
    wordpiece_tokenizer,
)

SENTENCES = [
    "A",
    " ",
    "The quick brown fox, unaffable and unwanted, jumps!",
    "  tabs\tand\nlines\r\n\u00a0no\u2003break\u3000wide  ",
    "Caf\u00e9 cafe\u0301 \u00c5\u212b STRA\u1e9eE \ufb01n \u00bd \u2460 \uff21\uff42 \u0130",
    "中文，日本語のテキスト。한국어 \u1112\u1161\u11ab",
    "ΟΔΟΣ привет!?. ¿qué? $5+3=8 «a» 😀👍🏽\u200d\u00ad\ufffd",
    "## ##a a## # ### [UNK] <s> \u2581",
    "a" * 150 + " " + "ab" * 20 + "," + "中" * 40,
    "before\0after \x01\x7f",
    "",
]
NOT_UTF8 = [b"\xff", b"\x80", b"\xe2\x82", b"\xed\xa0\x80", b"\xc0\xaf", b"\xf4\x90\x80\x80"]
FRAGMENTS = str.split("a b c ab abc un the A É é ß 中 文 の я 1 😀 , . ! # ## ¿ \u0301 \u0323 ﬁ")
FRAGMENTS += [" ", " ", " ", "\t", "\u2003"]
VOCABULARY = str.split(
    "[UNK] a b ab abc abcab un the The quick fox é 中 я , ! # ##a ##b ##c ##bc ##cabc ##é "
    "##aff ##able ##want ##ed ##😀 ##文 ##, a,b"
)


def make_texts(damaged=True, count=150):
    fragments = [fragment.encode() for fragment in FRAGMENTS] + NOT_UTF8 * damaged
    made_up = [
        b"".join(fragments[i] for i in RANDOM.randint(len(fragments), size=RANDOM.randint(12)))
        for _ in range(count)
    ]
    return text([sentence.encode() for sentence in SENTENCES] + NOT_UTF8 * damaged + made_up)


def make_words():
    made_up = ["".join(RANDOM.choice(list("abc#é"), RANDOM.randint(7))) for _ in range(150)]
    words = [word for line in make_texts(count=40) for word in line.split(b" ")]
    return text(words + [word.encode() for word in made_up])


def calling(function, *ops):
    """The test of `ops`, through a function whose results may be ragged."""

    @composite(*ops)
    def run(**arguments):
        return tf.nest.flatten(function(**arguments), expand_composites=True)

    run.__name__ = ops[0]
    return run


@functools.cache
def make_bert_normalizer(lower):
    return pywrap_fast_bert_normalizer_model_builder.build_fast_bert_normalizer_model(lower)


@composite("NormalizeUTF8WithOffsetsMap", "FindSourceOffsets")
def map_offsets(x, form, splits_type):
    """Asks for every offset, and for one on either side."""
    normal, maps = tft.normalize_utf8_with_offsets_map(x, form)
    ends = tf.cast(tf.strings.length(normal), tf.int64) + 2
    offsets = tf.ragged.range(-1, ends, row_splits_dtype=splits_type)
    return normal, tft.find_source_offsets(maps, offsets).values


@composite("FindSourceOffsets")
def map_too_few_rows(x):
    _, maps = tft.normalize_utf8_with_offsets_map(x)
    return normalize_ops.gen_normalize_ops.find_source_offsets(maps, [0], [0, 1])


def normalizers():
    texts = make_texts()
    yield case(calling(tft.case_fold_utf8, "CaseFoldUTF8"), input=texts[:160].reshape(2, -1))
    normalize = calling(tft.normalize_utf8, "NormalizeUTF8")
    for form in ["NFC", "NFD", "nfkc", "NFKD"]:
        yield case(normalize, input=texts, normalization_form=form)
    for make, form in [(case, "NFC"), (case, "NFKC"), (failing, "NFD")]:
        yield make(map_offsets, x=texts, form=form, splits_type="int32" if "K" in form else "int64")
    yield failing(normalize, input=texts, normalization_form="NFX")
    yield failing(map_too_few_rows, x=texts)

    def for_bert(x, lower, get_offsets):
        normalizer = tft.FastBertNormalizer(model_buffer=make_bert_normalizer(lower))
        return normalizer.normalize_with_offsets(x) if get_offsets else normalizer.normalize(x)

    for lower, get_offsets in [(True, True), (False, False)]:
        bert = calling(for_bert, "FastBertNormalize")
        yield case(bert, x=texts, lower=lower, get_offsets=get_offsets)


def on_code_points(op, name):
    def run(x, splits_type, **options):
        points = tf.strings.unicode_decode(x, "UTF-8")
        return op(points.values, tf.cast(points.row_splits, splits_type), **options)

    return calling(run, name)


@composite("TFText>ByteSplitByOffsets")
def split_by_offsets(x, starts, ends):
    splits = i64([0, 2, 2, 3])
    return byte_splitter.gen_byte_splitter.tf_text_byte_split_by_offsets(x, starts, ends, splits)


def splitters():
    texts = make_texts()
    tokenize = tft.WhitespaceTokenizer().tokenize_with_offsets
    yield case(calling(tokenize, "TFText>WhitespaceTokenizeWithOffsetsV2"), input=texts)
    op = whitespace_tokenizer.gen_whitespace_tokenizer.whitespace_tokenize_with_offsets
    yield case(on_code_points(op, "WhitespaceTokenizeWithOffsets"), x=texts, splits_type="int64")
    op = unicode_script_tokenizer.gen_unicode_script_tokenizer.unicode_script_tokenize_with_offsets
    by_script = on_code_points(op, "UnicodeScriptTokenizeWithOffsets")
    for keep, splits_type in [(False, "int64"), (True, "int32")]:
        yield case(by_script, x=texts, splits_type=splits_type, keep_whitespace=keep)

    op = regex_split_ops.gen_regex_split_ops.regex_split_with_offsets
    by_pattern = calling(op, "RegexSplitWithOffsets")
    for delimiters, kept in [(r"(\s+|\pP)", r"\pP"), ("a(b+)c?", ".*"), ("(^.)", ""), ("a", "a")]:
        patterns = {"delim_regex_pattern": text(delimiters.encode())}
        yield case(by_pattern, input=texts, **patterns, keep_delim_regex_pattern=kept)
    yield failing(by_pattern, input=texts, delim_regex_pattern="(", keep_delim_regex_pattern="")

    op = byte_splitter.gen_byte_splitter.tf_text_byte_split_with_offsets
    yield case(calling(op, "TFText>ByteSplitWithOffsets"), input_values=texts[:16])
    words = text([b"hello", b"", "é".encode()]).view(Constant)
    yield case(split_by_offsets, x=words, starts=i32([0, 5, 1]), ends=i32([4, 5, 2]))
    for starts, ends in [([0, 0, 0], [1, 6, 1]), ([2, 0, 0], [1, 1, 1]), ([-1, 0, 0], [1, 1, 1])]:
        yield failing(split_by_offsets, x=words, starts=i32(starts), ends=i32(ends))
    binarize = calling(tft.utf8_binarize, "TFText>Utf8Binarize")
    yield case(binarize, tokens=texts[:20], word_length=3, bits_per_char=35, replacement_char=5)
    yield from by_verdicts()


@composite("SplitMergeTokenizeWithOffsets")
def split_by_labels(x, labels, force):
    """Gives each string a label for each of its bytes, which is more than enough."""
    splits = tf.cumsum(tf.pad(tf.strings.length(x), [[1, 0]]))
    op = split_merge_tokenizer.gen_split_merge_tokenizer.split_merge_tokenize_with_offsets
    return op(x, labels, splits, force)


def by_verdicts():
    texts = text([*make_texts(damaged=False, count=30)[len(SENTENCES) :], b"a\x80 \xc0\xafb"])
    labels = i32(RANDOM.randint(3, size=sum(map(len, texts))))
    op = split_merge_from_logits_tokenizer.gen_split_merge_from_logits_tokenizer
    by_logits = calling(op.tokenizer_from_logits, "TokenizerFromLogits")
    for force, length in [(False, 33), (True, 33), (True, 2)]:
        make = case if length > 2 else failing
        logits = f32(RANDOM.randint(3, size=(len(texts), length, 2)))
        yield make(by_logits, strings=texts, logits=logits, force_split_at_break_character=force)
    for force in [False, True]:
        yield case(split_by_labels, x=texts, labels=labels, force=force)


def token_rows():
    def trim(op, budget, values, lengths):
        splits = [tf.cumsum(tf.pad(row, [[1, 0]])) for row in tf.unstack(lengths, len(values))]
        return op(budget, values, splits)

    ops = trimmer_ops.gen_trimmer_ops
    for op, name in [
        (ops.tf_text_round_robin_trim, "TFText>RoundRobinTrim"),
        (ops.tf_text_round_robin_generate_masks, "TFText>RoundRobinGenerateMasks"),
    ]:
        for budget, count, dtype in [(0, 1, "int64"), (7, 3, "string"), (11, 4, "int32")]:
            splits_type = "int32" if count == 3 else "int64"
            lengths = RANDOM.randint(7, size=(count, 30)).astype(splits_type)
            values = [sample(dtype, total).view(Constant) for total in lengths.sum(1)]
            run = calling(functools.partial(trim, op), name)
            yield case(run, budget=i32(budget), values=values, lengths=lengths.view(Constant))

    def join(x, splits, width):
        return ngrams_op.gen_ngrams_op.tf_text_ngrams_string_join(x, splits, width, -1, "|")

    ngrams = calling(join, "TFText>NgramsStringJoin")
    for width in [1, 3, 5]:
        yield case(ngrams, x=sample("string", 2, 3, 4), splits=[], width=width)
    words = sample("string", 9).view(Constant)
    yield case(ngrams, x=words, splits=[i64([0, 4, 4, 5, 9])], width=2)
    yield case(ngrams, x=words, splits=[i64([0, 1, 3]), i64([0, 2, 5, 9])], width=3)


@composite("WordpieceTokenizeWithOffsets")
def cut_words(x, **options):
    ids = tf.range(len(VOCABULARY), dtype=tf.int64) - 2  # The id -1 hides a piece.
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(VOCABULARY, ids), -1)
    usual = {"suffix_indicator": "##", "max_bytes_per_word": 12, "unknown_token": "<?>"}
    op = wordpiece_tokenizer.gen_wordpiece_tokenizer.wordpiece_tokenize_with_offsets
    return op(x, table.resource_handle, **usual | options)


def make_fast_wordpiece(vocabulary=VOCABULARY, **options):
    return tft.FastWordpieceTokenizer(vocabulary, **options)._model


@composite("FastWordpieceTokenizeWithOffsets")
def cut_words_fast(x, **options):
    ops = fast_wordpiece_tokenizer.gen_fast_wordpiece_tokenizer
    return ops.fast_wordpiece_tokenize_with_offsets(x, make_fast_wordpiece(**options))


@composite("TFText>FastWordpieceDetokenize")
def join_wordpieces(ids, **options):
    ops = fast_wordpiece_tokenizer.gen_fast_wordpiece_tokenizer
    rows = tf.RaggedTensor.from_tensor(ids, padding=0)
    model = make_fast_wordpiece(no_pretokenization=True, **options)
    return ops.tf_text_fast_wordpiece_detokenize(rows.values, rows.row_splits, model)


def wordpiece():
    words = make_words()
    for use_unknown, split in itertools.product([False, True], repeat=2):
        yield case(
            cut_words,
            x=words,
            use_unknown_token=use_unknown,
            split_unknown_characters=split,
            max_chars_per_token=2 if split == use_unknown else 0,
            output_row_partition_type="row_splits" if split else "row_lengths",
        )
    texts = text([*make_texts(), *words])
    yield case(cut_words_fast, x=texts)
    yield case(cut_words_fast, x=texts, max_bytes_per_word=5, vocabulary=VOCABULARY[:8] + ["##b"])
    yield case(cut_words_fast, x=words, no_pretokenization=True, max_bytes_per_word=9)
    yield case(cut_words_fast, x=words, no_pretokenization=True, vocabulary=[*VOCABULARY, "###"])
    yield case(cut_words_fast, x=words, no_pretokenization=True, suffix_indicator="")
    ids = i32(RANDOM.randint(len(VOCABULARY), size=(20, 4)))
    ids[3] = 0
    yield case(join_wordpieces, ids=ids, support_detokenization=True)
    yield failing(join_wordpieces, ids=ids)


@functools.cache
def train(kind, rules=None, **options):
    """A SentencePiece model. `rules` replace the usual normalization, which is large."""
    lines = [line.replace("\0", "") for line in SENTENCES[2:7]] + [" ".join(VOCABULARY)] * 3
    model = io.BytesIO()
    with tempfile.NamedTemporaryFile("w") as file:
        print(rules or "", file=file, flush=True)
        spm.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            model_type=kind,
            vocab_size=400,
            hard_vocab_limit=False,
            num_threads=1,
            minloglevel=2,
            **({"normalization_rule_tsv": file.name} if rules else {}),
            **options,
        )
    return model.getvalue()


# A to a, "ab" to "c", and an accent to nothing.
RULES = "41\t61\n61 62\t63\n301\t"
sentencepiece_ops = sentencepiece_tokenizer.gen_sentencepiece_tokenizer


@composite("SentencepieceTokenizeOp", "SentencepieceTokenizeWithOffsetsOp")
def encode(x, model, nbest_size=0, alpha=1.0, flags=(False, False, False), **options):
    arguments = sentencepiece_ops.sentencepiece_op(model=model()), x, nbest_size, alpha, *flags
    return (
        sentencepiece_ops.sentencepiece_tokenize_op(*arguments, Tsplits=tf.int32, **options),
        sentencepiece_ops.sentencepiece_tokenize_with_offsets_op(
            *arguments, out_type=tf.string, **options
        ),
    )


@composite("SentencepieceDetokenizeOp")
def round_trip(x, model, out_type, nbest_size=0, flags=(False, False, False)):
    handle = sentencepiece_ops.sentencepiece_op(model=model())
    pieces = sentencepiece_ops.sentencepiece_tokenize_op(
        handle, x, nbest_size, 0.1, False, False, False, out_type=out_type
    )
    return sentencepiece_ops.sentencepiece_detokenize_op(handle, *pieces, *flags)


@composite("SentencepieceIdToStringOp", "SentencepieceStringToIdOp", "SentencepieceVocabSizeOp")
def look_up(ids, pieces, model):
    handle = sentencepiece_ops.sentencepiece_op(model=model())
    return (
        sentencepiece_ops.sentencepiece_id_to_string_op(handle, ids),
        sentencepiece_ops.sentencepiece_string_to_id_op(handle, pieces),
        sentencepiece_ops.sentencepiece_vocab_size_op(handle),
    )


def sentencepiece():
    texts = make_texts()
    usual = functools.partial(train, "unigram")
    small = functools.partial(train, "unigram", RULES, user_defined_symbols="ab,##")
    bpe = functools.partial(train, "bpe", RULES, byte_fallback=True, add_dummy_prefix=False)
    bare = functools.partial(train, "char", RULES, bos_id=-1, eos_piece="[END]")
    words = functools.partial(train, "word", RULES, remove_extra_whitespaces=False)
    on, off = np.array(True), np.array(False)
    yield case(encode, x=texts, model=usual)
    yield case(encode, x=texts, model=small, flags=[on, on, off])
    yield case(encode, x=texts, model=bpe, flags=[on, off, on])
    yield case(encode, x=texts, model=bare, flags=[off, on, on])
    yield case(encode, x=texts, model=words, nbest_size=i32(1), alpha=f32(0))
    yield case(encode, x=texts[2:3], model=small, nbest_size=i32(3), return_nbest=True)
    yield failing(encode, x=texts, model=bare, flags=[on, off, off])
    yield failing(encode, x=texts, model=small, nbest_size=i32(0), return_nbest=True)
    yield failing(encode, x=texts, model=small, nbest_size=i32(513))
    for model, out_type in itertools.product([small, bpe], ["int32", "string"]):
        flags = [on, on, on if model is small else off]
        yield case(round_trip, x=texts, model=model, out_type=out_type, flags=flags)
    # However the pieces are drawn, they spell the same text.
    for nbest_size in [-1, 4]:
        yield case(round_trip, x=texts, model=small, out_type="string", nbest_size=i32(nbest_size))
    yield case(look_up, ids=i32([0, 1, 9, 40]), pieces=text([b"a", b"</s>", b"?!"]), model=small)


@composite("TFText>FastSentencepieceTokenize", "TFText>FastSentencepieceDetokenize")
def round_trip_fast(x, model, **options):
    tokenizer = tft.FastSentencepieceTokenizer(model(), **options)
    ids = tokenizer.tokenize(x)
    return ids.values, ids.row_splits, tokenizer.detokenize(ids)


def fast_sentencepiece():
    texts = make_texts()
    yield case(round_trip_fast, x=texts, model=functools.partial(train, "unigram"), add_eos=True)
    loose = functools.partial(
        train, "unigram", RULES, remove_extra_whitespaces=False, add_dummy_prefix=False
    )
    yield case(round_trip_fast, x=texts, model=loose, add_bos=True, reverse=True)


FAMILIES = [normalizers, splitters, token_rows, wordpiece, sentencepiece, fast_sentencepiece]
