"""After KerasHub's guides."""

import string

import keras_hub
import numpy as np
import tensorflow as tf
from keras_hub import models, samplers
from users.common import export, normal, request, signature, start, strings

TEXTS = ["the quick brown fox", "a fox, the dog!", "Quick"]


def export_generator(folder, rng, model, sampler):
    """Saves `generate` on token ids."""
    model.compile(sampler=sampler)
    generate = model.make_generate_function()

    @signature(token_ids=([None, 8], tf.int32), padding_mask=([None, 8], tf.bool))
    def serve(token_ids, padding_mask):
        inputs = {"token_ids": token_ids, "padding_mask": padding_mask}
        return generate(inputs, stop_token_ids=(2,))

    export(folder, [model], serving_default=serve)
    mask = np.arange(8) < np.array([[3], [2], [4]])
    ids = rng.integers(3, 40, mask.shape, np.int32) * mask
    return [request(token_ids=ids[:rows], padding_mask=mask[:rows]) for rows in (1, 3)]


def sharpen(rng, model):
    """Initial weights are so small that each token would predict itself."""
    for weight in model.trainable_weights:
        weight.assign(normal(rng, *weight.shape))
    return model


def gpt2_generates_text(folder):
    """From text to text, with the byte-pair tokenizer in the graph."""
    rng = start(111)
    merges = ["t h", "th e", "Ġ f", "o x", "Ġf ox"]
    pieces = [
        "<|endoftext|>",
        "Ġ",
        *string.ascii_letters,
        *",!",
        *(m.replace(" ", "") for m in merges),
    ]
    tokenizer = models.GPT2Tokenizer({piece: i for i, piece in enumerate(pieces)}, merges)
    preprocessor = models.GPT2CausalLMPreprocessor(tokenizer, sequence_length=24)
    backbone = models.GPT2Backbone(len(pieces), 1, 2, 8, 16, max_sequence_length=24)
    model = sharpen(rng, models.GPT2CausalLM(backbone, preprocessor))
    model.compile(sampler="greedy")
    generate = model.make_generate_function()

    @signature(prompt=([None], tf.string))
    def serve(prompt):
        ids = generate(preprocessor.generate_preprocess(prompt), stop_token_ids=(0,))
        return {"text": preprocessor.generate_postprocess(ids)}

    export(folder, [model], serving_default=serve)
    return [request(prompt=strings(batch)) for batch in (TEXTS[:1], TEXTS)]


def llama_beam_search(folder):
    """Rotary positions and grouped queries."""
    rng = start(112)
    backbone = models.LlamaBackbone(40, 1, 4, 16, 16, 2)
    model = sharpen(rng, models.LlamaCausalLM(backbone))
    return export_generator(folder, rng, model, samplers.BeamSampler(3))


def gemma_sampling(folder):
    """Seeded sampling, with soft caps and a sliding window."""
    rng = start(113)
    backbone = models.GemmaBackbone(
        40, 1, 2, 1, 8, 16, 4,
        attention_logit_soft_cap=50.0, use_sliding_window_attention=True, sliding_window_size=4,
    )  # fmt: skip
    model = sharpen(rng, models.GemmaCausalLM(backbone))
    # TopKSampler draws among unsorted candidates, whose order TensorFlow leaves open.
    return export_generator(folder, rng, model, samplers.RandomSampler(seed=1))


def opt_contrastive_search(folder):
    rng = start(114)
    model = sharpen(rng, models.OPTCausalLM(models.OPTBackbone(40, 1, 2, 8, 16, 0.1, 8)))
    return export_generator(folder, rng, model, samplers.ContrastiveSampler(3))


def bert_classifies_text(folder):
    start(115)
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "the",
        "quick",
        "brown",
        "fox",
        "dog",
        "a",
        ",",
        "do",
        "##g",
    ]
    tokenizer = models.BertTokenizer(words, lowercase=True)
    preprocessor = models.BertTextClassifierPreprocessor(tokenizer, sequence_length=10)
    backbone = models.BertBackbone(len(words), 1, 2, 8, 16, max_sequence_length=10)
    model = models.BertTextClassifier(backbone, 3, preprocessor)

    @signature(text=([None], tf.string))
    def serve(text):
        return {"logits": model(preprocessor(text))}

    export(folder, [model], serving_default=serve)
    return [request(text=strings(batch)) for batch in (TEXTS[:1], TEXTS)]


def resnet_with_image_converter(folder):
    rng = start(116)
    backbone = models.ResNetBackbone([64], [3], [64, 16], [2, 2], [1, 2], "basic_block")
    converter = keras_hub.layers.ResNetImageConverter(image_size=(16, 16), scale=1 / 255)
    model = models.ResNetImageClassifier(backbone, 5, activation="softmax")

    @signature(images=([None, None, None, 3], tf.float32))
    def serve(images):
        return {"scores": model(converter(images))}

    export(folder, [model], serving_default=serve)
    return [request(images=128 + 50 * normal(rng, *n, 3)) for n in [(1, 20, 30), (2, 24, 18)]]


def miniature_gpt_top_p(folder):
    """A decoder made of KerasHub's layers, and sampled with no cache."""
    rng = start(117)
    embed = keras_hub.layers.TokenAndPositionEmbedding(30, 8, 8, mask_zero=True)
    decode = keras_hub.layers.TransformerDecoder(16, 2)
    decode(embed(np.ones((1, 8), np.int32)))

    def predict(prompt, cache, index):
        logits = embed.token_embedding(decode(embed(prompt)), reverse=True)
        return logits[:, index - 1, :], None, cache

    sampler = samplers.TopPSampler(0.8, seed=2)
    holder = tf.Module()
    holder.seed = [variable.value for variable in sampler.variables]

    @signature(prompt=([None, 8], tf.int32))
    def serve(prompt):
        return {"tokens": sampler(predict, prompt, index=2)}

    export(folder, [embed, decode, holder], serving_default=serve)
    return [request(prompt=rng.integers(1, 30, (rows, 8), np.int32)) for rows in (1, 3)]


MODELS = [
    gpt2_generates_text,
    llama_beam_search,
    gemma_sampling,
    opt_contrastive_search,
    bert_classifies_text,
    resnet_with_image_converter,
    miniature_gpt_top_p,
]
