"""Holds pretrained models of `transformers` to TensorFlow's answers, and times both.

Each engine has one thread, and is charged its processor time, so other work matters little.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import dataclasses
import functools
import itertools
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from shared import DV, ROOT, print_header, print_row, run

MODELS = ["distilgpt2", "t5_small", "whisper_tiny", "distilbert"]


@dataclasses.dataclass
class Engine:
    """A function that answers each request, and the clock of its process's processor time."""

    calls: list[Callable[[], Any]]
    clock: int = time.CLOCK_PROCESS_CPUTIME_ID

    def answer(self) -> list[Any]:
        return [call() for call in self.calls]

    def measure(self, position: int) -> float:
        start = time.clock_gettime(self.clock)
        self.calls[position]()
        return 1e3 * (time.clock_gettime(self.clock) - start)


def load_in_tensorflow(model: Path, requests: list[Any], xla: bool = False) -> Engine:
    import replay
    import tensorflow as tf

    root = tf.saved_model.load(str(model))

    def prepare(request: Any) -> Callable[[], Any]:
        signature = root.signatures[request["signature_name"]]
        inputs = replay.feed(signature, request["inputs"])
        call = tf.function(signature, jit_compile=True) if xla else signature

        # The default keeps the variables alive.
        def ask(_: Any = root) -> Any:
            outputs = call(**inputs)
            return {"outputs": {key: replay.encode(x.numpy()) for key, x in outputs.items()}}

        return ask

    return Engine([prepare(request) for request in requests])


@contextlib.contextmanager
def serve_in_dv(file: Path, requests: list[Any]) -> Iterator[Engine]:
    command = [str(DV), "run", str(file), "--requests=-", "--threads=1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(line: bytes) -> Any:
            assert process.stdin and process.stdout
            process.stdin.write(line)
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock)) != 0:
            sys.exit("cannot read dv's processor time")
        lines = [json.dumps(request).encode() + b"\n" for request in requests]
        yield Engine([functools.partial(ask, line) for line in lines], clock.value)


def require_same(what: str, got: list[Any], expected: list[Any]) -> None:
    if got != expected:
        sys.exit(f"{what} differs from TensorFlow:\n  got  {got}\n  want {expected}")


def quantize(case: Path) -> str:
    """Writes int8.dvm, and says how many labels it changes."""
    calibration = f"--calibrate={case / 'calibration.jsonl'}"
    run(DV, "compile", case / "model", "--quantize=int8", calibration, "-o", case / "int8.dvm")
    exact, rounded = (
        run(DV, "run", case / file, f"--requests={case / 'held_out.jsonl'}")[0]["outputs"]["label"]
        for file in ("model.dvm", "int8.dvm")
    )
    return f"{sum(a != b for a, b in zip(exact, rounded))} of {len(exact)}"


def compare(case: Path, arguments: argparse.Namespace) -> None:
    """Stops unless the compiled and the converted model agree, and prints the rows of times."""
    requests = [json.loads(line) for line in (case / "requests.jsonl").read_text().splitlines()]
    engines = {"TensorFlow": load_in_tensorflow(case / "model", requests)}
    expected = engines["TensorFlow"].answer()
    run(DV, "convert", case / "model", "--force", "-o", case / "clean")
    converted = load_in_tensorflow(case / "clean", requests).answer()
    require_same(f"{case.name}, converted,", converted, expected)
    run(DV, "compile", case / "model", "-o", case / "model.dvm")

    with contextlib.ExitStack() as stack:
        engines["dv"] = stack.enter_context(serve_in_dv(case / "model.dvm", requests))
        require_same(f"{case.name}, compiled,", engines["dv"].answer(), expected)
        changed = ""
        # Only a classifier has labels to count, and XLA refuses its strings.
        if (case / "calibration.jsonl").exists():
            changed = quantize(case)
            engines["int8"] = stack.enter_context(serve_in_dv(case / "int8.dvm", requests))
        elif arguments.xla:
            engines["XLA"] = load_in_tensorflow(case / "model", requests, xla=True)
            require_same(f"{case.name}, under XLA,", engines["XLA"].answer(), expected)
        for position, request in enumerate(requests):
            least = dict.fromkeys(engines, float("inf"))
            for _, (name, engine) in itertools.product(range(arguments.rounds), engines.items()):
                least[name] = min(least[name], engine.measure(position))
            shown = {name: f"{ms:.4g}" for name, ms in least.items()}
            peer = min(least["TensorFlow"], least.get("XLA", float("inf")))
            print_row(
                f"{case.name}, {request['signature_name'].split('_')[0]}",
                len(next(iter(request["inputs"].values()))),
                *(shown.get(name, "") for name in ("dv", "TensorFlow", "XLA")),
                f"{peer / least['dv']:.2f}",
                shown.get("int8", ""),
                changed,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--keep", type=Path, default=ROOT / "build/bench", help="where models go")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--xla", action="store_true", help="also time TensorFlow with jit_compile")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(MODELS):
        parser.error(f"there is no {', '.join(unknown)}; choose from {', '.join(MODELS)}")

    import tensorflow as tf

    # It registers the ops of the tokenizer.
    import tensorflow_text  # noqa: F401

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    print_header(
        "Model", "Batch", "dv", "TensorFlow", "XLA", "Speed-up", "dv, int8", "Labels changed"
    )
    for name in arguments.models:
        case = arguments.keep.resolve() / name
        if not (case / "requests.jsonl").exists():
            run(sys.executable, ROOT / "bench/pretrained_models.py", case, name)
        compare(case, arguments)


if __name__ == "__main__":
    main()
