"""Holds dv against live models of JAX, and times ResNet-50 from both of Keras's back ends."""

from __future__ import annotations

import json
import sys
from pathlib import Path

import numpy as np
from int8 import time_in_turn
from shared import DV, ROOT, make_parser, print_header, print_row, run


def make(keep: Path, backend: str, *arguments: str | Path) -> None:
    # Later releases of JAX export what TensorFlow 2.19 cannot save.
    old = keep / "jax-0.4.38"
    if not old.exists():
        packages = "jax==0.4.38", "jaxlib==0.4.38"
        run(sys.executable, "-m", "pip", "install", "--no-deps", f"--target={old}", *packages)
    maker = ROOT / "bench/jax_models.py"
    run(sys.executable, maker, *arguments, PYTHONPATH=str(old), KERAS_BACKEND=backend)


def check(model: Path, target: str) -> float:
    """The largest error. Exits if it is too large."""
    requests = f"--requests={model / 'requests.jsonl'}"
    lines = run(DV, "run", model, f"--target={target}", "--entry=serving_default", requests)
    largest = 0.0
    for line, want in zip(lines, json.loads((model / "answers.json").read_text()), strict=True):
        (got,) = line["outputs"].values()
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, err_msg=model.name)
        largest = max(largest, abs(np.subtract(got, want)).max())
    return largest


def main() -> None:
    parser = make_parser(__doc__, [])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    folder = arguments.keep / "from_jax"
    if not folder.exists():
        make(arguments.keep, "jax", folder)
    print_header("Model", "Error on reference", "On cpu")
    for model in sorted(folder.iterdir()):
        print_row(model.name, *(f"{check(model, target):.1g}" for target in ("reference", "cpu")))

    files = []
    for backend in ("tensorflow", "jax"):
        model = arguments.keep / f"resnet50_{backend}"
        if not model.exists():
            make(arguments.keep, backend, "resnet50", model)
        check(model, "cpu")
        files.append(model / "model.dvm")
        run(DV, "compile", model, "--entry=serving_default", "-o", files[-1])
    print()
    print_header("ResNet-50's batch", "From TensorFlow, ms", "From JAX, ms", "Ratio")
    times = time_in_turn(files, model / "requests.jsonl", arguments.threads, arguments.rounds)
    for batch, (first, second) in enumerate(zip(*times), 1):
        print_row(batch, f"{first:.3g}", f"{second:.3g}", f"{second / first:.2f}")


if __name__ == "__main__":
    main()
