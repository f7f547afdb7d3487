"""Exports pretrained models from `transformers`, unchanged, with requests for each.

    pretrained_models.py FOLDER NAME

writes FOLDER/model and FOLDER/requests.jsonl, whose lines are batches of 1 and 4.
"""

from __future__ import annotations

import itertools
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
import transformers

NEW_TOKENS = 16
BATCHES = 1, 4
PROMPTS = [
    "The lighthouse keeper climbed the stairs and",
    "In the history of mathematics, the most",
    "My favourite thing about winter is",
    "A compiler translates a program into",
]
SENTENCES = [
    "The house by the river is very old.",
    "We will take the train to the city tomorrow.",
    "She reads a book every evening.",
    "The weather was cold, but the children played outside.",
]

Arrays = dict[str, Any]


def write_requests(path: Path, requests: list[tuple[str, Arrays]]) -> None:
    lines = [
        {"signature_name": name, "inputs": {key: np.asarray(x).tolist() for key, x in own.items()}}
        for name, own in requests
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def save_generator(folder: Path, model: Any, inputs: Arrays, **searches: dict[str, Any]) -> None:
    """Saves a signature for each kind of search."""

    def trace(options: dict[str, Any], rows: int | None) -> Any:
        @tf.function
        def generate(**given: Any) -> Arrays:
            return {"tokens": model.generate(**given, max_new_tokens=NEW_TOKENS, **options)}

        specs = {
            key: tf.TensorSpec((rows, *x.shape[1:]), x.dtype, key) for key, x in inputs.items()
        }
        return generate.get_concrete_function(**specs)

    signatures, requests = {}, []
    for (search, options), rows in itertools.product(searches.items(), BATCHES):
        # `transformers` can trace neither of these for a batch of unknown size.
        is_fixed = "num_beams" in options or model.config.model_type == "whisper"
        name = f"{search}_{rows}" if is_fixed else search
        if name not in signatures:
            signatures[name] = trace(options, rows if is_fixed else None)
        requests.append((name, {key: x[:rows] for key, x in inputs.items()}))
    root = tf.Module()
    root.weights = list(model.weights)
    tf.saved_model.save(root, str(folder / "model"), signatures)
    write_requests(folder / "requests.jsonl", requests)


def distilgpt2(folder: Path) -> None:
    name = "distilbert/distilgpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    model = transformers.TFAutoModelForCausalLM.from_pretrained(name)
    inputs = dict(tokenizer(PROMPTS, padding=True, return_tensors="tf"))
    greedy = {"pad_token_id": tokenizer.pad_token_id}
    save_generator(folder, model, inputs, greedy=greedy, beam=greedy | {"num_beams": 4})


def t5_small(folder: Path) -> None:
    name = "google-t5/t5-small"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.TFAutoModelForSeq2SeqLM.from_pretrained(name)
    tasks = [f"translate English to German: {sentence}" for sentence in SENTENCES]
    inputs = dict(tokenizer(tasks, padding=True, return_tensors="tf"))
    save_generator(folder, model, inputs, greedy={})


def whisper_tiny(folder: Path) -> None:
    name = "openai/whisper-tiny"
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    model = transformers.TFWhisperForConditionalGeneration.from_pretrained(name)
    # Warbling tones stand in for speech. The minimum length keeps the decoder at work on them.
    time = np.arange(3 * 16000) / 16000
    sounds = [np.sin(900 * (i + 1) * time + 40 * np.sin((9 + i) * time)) for i in range(4)]
    inputs = dict(extractor(sounds, sampling_rate=16000, return_tensors="tf"))
    save_generator(folder, model, inputs, greedy={"min_length": NEW_TOKENS})


def make_reviews() -> list[str]:
    """Sentences of every shade, since it is the doubtful ones whose labels may change."""
    subjects = ["The film", "This café's menu", "Her second novel", "The hotel", "Their new album"]
    opinions = ["wonderful", "dull", "fine, I suppose", "not bad", "far too long", "unusual"]
    opinions += ["what you would expect", "hardly a masterpiece", "loud", "better than the last"]
    endings = [".", ", but I left early.", ", and we went back twice!", " in places.", "?"]
    reviews = [f"{a} was {b}{c}" for a, b, c in itertools.product(subjects, opinions, endings)]
    return [reviews[i] for i in np.random.default_rng(0).permutation(len(reviews))]


def distilbert(folder: Path) -> None:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    model = transformers.TFAutoModelForSequenceClassification.from_pretrained(name)
    root = tf.Module()
    root.weights = list(model.weights)
    root.tokenizer = transformers.TFBertTokenizer.from_tokenizer(
        transformers.AutoTokenizer.from_pretrained(name), return_token_type_ids=False
    )
    labels = [model.config.id2label[i] for i in range(model.config.num_labels)]

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "text")])
    def classify(text: Any) -> Arrays:
        logits = model(root.tokenizer(text)).logits
        return {"label": tf.gather(labels, tf.argmax(logits, -1))}

    tf.saved_model.save(root, str(folder / "model"), {"classify": classify})
    reviews = make_reviews()
    for file, batches in {
        "calibration.jsonl": [reviews[:50]],
        "held_out.jsonl": [reviews[50:]],
        "requests.jsonl": [reviews[50 : 50 + rows] for rows in BATCHES],
    }.items():
        write_requests(folder / file, [("classify", {"text": batch}) for batch in batches])


MAKERS: dict[str, Callable[[Path], None]] = {
    make.__name__: make for make in (distilgpt2, t5_small, whisper_tiny, distilbert)
}

if __name__ == "__main__":
    MAKERS[sys.argv[2]](Path(sys.argv[1]))
