#!/usr/bin/env python3
"""Converts a 3 GB model, and checks it in both of TensorFlow's loaders.

It needs about 12 GB of memory and 6 GB of disk, so it is not among the tests.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

import tensorflow as tf

ROOT = Path(__file__).resolve().parents[1]
TABLES, ROWS, WIDTH = 6, 1_000_000, 128

sys.path.append(str(ROOT / "test/data/make"))


def save(folder: Path) -> None:
    root = tf.Module()
    root.tables = [tf.Variable(tf.random.uniform((ROWS, WIDTH))) for _ in range(TABLES)]

    @tf.function(input_signature=[tf.TensorSpec((None,), tf.int32, "ids")])
    def embed(ids: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"sum": tf.add_n([tf.gather(table, ids) for table in root.tables])}

    tf.saved_model.save(root, folder, embed)


def main() -> None:
    import replay

    requests = [{"signature_name": "serving_default", "inputs": {"ids": [0, 12345, ROWS - 1]}}]
    with tempfile.TemporaryDirectory() as scratch:
        model, clean = Path(scratch) / "model", Path(scratch) / "clean"
        save(model)
        expected = replay.answers(replay.load(str(model)), requests)
        subprocess.run([ROOT / "scripts/dv", "convert", model, "-o", clean], check=True)
        for load in (replay.load_objects, replay.load_graph):
            answers = replay.answers(load(str(clean)), requests)
            if "error" in answers[0] or not replay.agree(answers, expected, 1e-6, 0):
                sys.exit(f"{load.__name__} gives other answers")
    print("both loaders give the model's answers")


if __name__ == "__main__":
    main()
