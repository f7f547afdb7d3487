"""`generate` of shrunken `transformers` models with random weights, held against TensorFlow."""

import numpy as np
import pytest
import replay
import tensorflow as tf
import transformers
from support import TARGETS, answer, assert_answers, dv

VOCABULARY = 48
SPECIAL = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}


def make_prompts(rng):
    mask = np.int32([[1, 1, 1, 1], [0, 0, 1, 1], [0, 1, 1, 1]])
    ids = rng.integers(3, VOCABULARY, mask.shape, np.int32) * mask
    return {"input_ids": ids, "attention_mask": mask}


def make_gpt2():
    config = transformers.GPT2Config(
        VOCABULARY, n_positions=16, n_embd=16, n_layer=1, n_head=2, **SPECIAL
    )
    return transformers.TFGPT2LMHeadModel(config)


def gpt2_greedy(rng):
    return make_gpt2(), make_prompts(rng), {}


def gpt2_beam(rng):
    return make_gpt2(), make_prompts(rng), {"num_beams": 3}


def t5(rng):
    config = transformers.T5Config(
        VOCABULARY, d_model=16, d_kv=8, d_ff=32, num_layers=1, num_heads=2,
        decoder_start_token_id=0,
    )  # fmt: skip
    return transformers.TFT5ForConditionalGeneration(config), make_prompts(rng), {}


def whisper(rng):
    config = transformers.WhisperConfig(
        VOCABULARY, num_mel_bins=8, d_model=16, max_source_positions=10, max_target_positions=16,
        encoder_layers=1, encoder_attention_heads=2, encoder_ffn_dim=32,
        decoder_layers=1, decoder_attention_heads=2, decoder_ffn_dim=32,
        decoder_start_token_id=1, begin_suppress_tokens=[2], suppress_tokens=[5, 7],
        forced_decoder_ids=[[1, 9]], **SPECIAL,
    )  # fmt: skip
    features = {"input_features": 3 * rng.standard_normal((3, 8, 20), np.float32)}
    return transformers.TFWhisperForConditionalGeneration(config), features, {}


@pytest.fixture(scope="module", params=[gpt2_greedy, gpt2_beam, t5, whisper])
def saved(request, tmp_path_factory):
    rng = np.random.default_rng(0)
    model, inputs, options = request.param(rng)
    model.build_in_name_scope()
    # With the usual weights, each token would predict itself.
    for weight in model.weights:
        if weight.shape.rank > 1 and weight.shape[0] > 1:
            weight.assign(rng.normal(0, 2 / np.prod(weight.shape[:-1]) ** 0.5, weight.shape))

    # As the guide to `generate` has it. The pretrained models are exported without XLA.
    @tf.function(jit_compile=True)
    def generate(**given):
        return {"tokens": model.generate(**given, max_new_tokens=6, **options)}

    # `transformers` can trace neither of these for a batch of unknown size.
    batch = 3 if request.param in (gpt2_beam, whisper) else None
    specs = {key: tf.TensorSpec((batch, *x.shape[1:]), x.dtype, key) for key, x in inputs.items()}
    folder, root = tmp_path_factory.mktemp("transformers") / "model", tf.Module()
    root.weights = list(model.weights)
    tf.saved_model.save(root, folder, generate.get_concrete_function(**specs))
    requests = [
        {
            "signature_name": "serving_default",
            "inputs": {key: x[:rows].tolist() for key, x in inputs.items()},
        }
        for rows in ([batch] if batch else [3, 1])
    ]
    expected = replay.answers(replay.load_graph(str(folder)), requests)
    # A model that repeats one token would hide a fault in the cache.
    assert len({token for row in expected[0]["outputs"]["tokens"] for token in row[-5:]}) > 3
    return folder, requests, expected


@pytest.mark.parametrize("target", TARGETS)
def test_compiled(saved, target):
    model, requests, expected = saved
    assert_answers(answer(model, requests, f"--target={target}"), expected)


def test_converted(saved, tmp_path):
    model, requests, expected = saved
    dv("convert", model, "-o", tmp_path / "clean")
    got = replay.answers(replay.load_graph(str(tmp_path / "clean")), requests[:1])
    assert_answers(got, expected[:1])
