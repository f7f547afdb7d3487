"""Whole models that use TensorFlow Text: compiled, converted, checked, and damaged."""

import json

import pytest
import replay
import tensorflow as tf
import tensorflow_text as tft
from cases.tokenizers import RULES, SENTENCES, VOCABULARY, make_fast_wordpiece, train
from conversion import (
    all_nodes,
    ask,
    check_everywhere,
    edit_meta,
    signature,
    tensorflow_answers,
)
from support import IS_SANITIZED, answer, dv
from tensorflow_text.python.ops.fast_wordpiece_tokenizer import gen_fast_wordpiece_tokenizer

REQUESTS = ask(*({"x": replay.encode(batch)} for batch in (SENTENCES, [""], [b"a\xff b"])))
needs_sentencepiece = pytest.mark.skipif(
    IS_SANITIZED, reason="a sanitizer cannot keep SentencePiece's protobuf apart from dv's"
)


def save(folder, function, *tracked):
    root = tf.Module()
    root.tracked = list(tracked)
    tf.saved_model.save(root, folder, signature(x=tf.string)(function))
    return folder


def save_sentencepiece(folder):
    """It decodes in a loop, whose ops the file does not declare."""
    tokenizer = tft.SentencepieceTokenizer(train("unigram", RULES), add_eos=True)

    def serve(x):
        again = tf.map_fn(lambda line: tokenizer.detokenize(tokenizer.tokenize(line)), x)
        return {"ids": tokenizer.tokenize(x).to_tensor(), "again": again}

    return save(folder, serve, tokenizer)


def test_the_input_of_bert(tmp_path):
    (tmp_path / "vocabulary.txt").write_text("\n".join(VOCABULARY))
    tokenizer = tft.BertTokenizer(str(tmp_path / "vocabulary.txt"), lower_case=True)

    def serve(x):
        ids, starts, _ = tokenizer.tokenize_with_offsets(x)
        pair = tft.RoundRobinTrimmer(9).trim([ids.merge_dims(1, 2), starts.merge_dims(1, 2)])
        joined, segments = tft.combine_segments(pair, 101, 102)
        padded, mask = tft.pad_model_inputs(joined, 12)
        return {"ids": padded, "mask": mask, "segments": segments.to_tensor()}

    model = save(tmp_path / "model", serve, tokenizer)
    check_everywhere(model, REQUESTS, tensorflow_answers(model, REQUESTS))


@needs_sentencepiece
def test_sentencepiece_in_a_loop(tmp_path):
    model = save_sentencepiece(tmp_path / "model")
    clean = check_everywhere(model, REQUESTS, tensorflow_answers(model, REQUESTS))
    (finding,) = json.loads(dv("check", clean, "--target=cpu", "--json").stdout)["findings"]
    assert finding["kind"] == "library" and "import tensorflow_text" in str(finding)
    assert dv("verify", model).stdout.endswith("the answers agree\n")


@needs_sentencepiece
@pytest.mark.parametrize(
    "damage, said",
    [
        (lambda model: model[:-9], "model is damaged"),
        (lambda model: b"", "SentencePiece: "),
        # A second normalizer, whose trie has one unit, which points far outside it.
        (lambda model: model + b"\x1a\x0b\x12\x09\x04\0\0\0\0\0\0\x7f\0", "model is damaged"),
    ],
)
def test_a_damaged_sentencepiece_model_is_refused(damage, said, tmp_path):
    def change(meta):
        for node in all_nodes(meta):
            if node.op == "SentencepieceOp":
                node.attr["model"].s = damage(node.attr["model"].s)

    tokenizer = tft.SentencepieceTokenizer(train("unigram", RULES))
    model = save(tmp_path / "model", lambda x: {"y": tokenizer.string_to_id(x)}, tokenizer)
    edit_meta(model, change)
    assert said in dv("compile", model, "-o", tmp_path / "m.dvm", status=(1,)).stderr


def cut_with_half_a_model(x):
    model = make_fast_wordpiece(no_pretokenization=True)
    op = gen_fast_wordpiece_tokenizer.fast_wordpiece_tokenize_with_offsets
    return op(x, model[: len(model) // 2])[1]


def join_unknown_ids(x):
    tokenizer = tft.FastWordpieceTokenizer(VOCABULARY, support_detokenization=True)
    return tokenizer.detokenize(tf.strings.length(x)[None])


@pytest.mark.parametrize(
    "function, said",
    [
        (cut_with_half_a_model, "model is damaged"),
        (join_unknown_ids, "outside the vocabulary"),
        (lambda x: tft.regex_split(x, " *").values, "matches an empty delimiter"),
    ],
)
def test_what_would_crash_or_hang_tensorflow_is_an_error(function, said, tmp_path):
    model = save(tmp_path / "model", lambda x: {"y": function(x)})
    assert said in answer(model, REQUESTS[:1], "--target=reference")[0]["error"]
