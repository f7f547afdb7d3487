"""Runs one of dv's peers on one model, and prints JSON lines: peers.py TASK CASE THREADS."""

from __future__ import annotations

import functools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import replay
import tensorflow as tf

Call = Callable[[], Any]


def report(**figures: float) -> None:
    print(json.dumps(figures), flush=True)


def time_once(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_calls(calls: list[Call]) -> None:
    """Says that it is ready, and then times a request for each line "NUMBER SECONDS" of stdin."""
    for call in calls:
        call()
    report(requests=len(calls))
    for line in sys.stdin:
        number, seconds = line.split()
        times = [time_once(calls[int(number)])]
        while sum(times) < float(seconds):
            times.append(time_once(calls[int(number)]))
        report(median_ms=1000 * statistics.median(times))


def load(case: Path, jit: bool = False, requests: str = "requests.jsonl") -> list[Call]:
    """A call for each request."""
    model = tf.saved_model.load(str(case / "model"))
    signature = model.signatures["serving_default"]
    function = tf.function(signature, jit_compile=True) if jit else signature

    def call(inputs: dict[str, Any], keep_alive: Any = model) -> Any:
        return function(**inputs)

    lines = replay.read_lines(case / requests)
    return [functools.partial(call, replay.feed(signature, line["inputs"])) for line in lines]


def time_xla(case: Path) -> None:
    """Prints nothing for a model that XLA refuses."""
    calls = load(case, jit=True)
    try:
        calls[0]()
    except tf.errors.InvalidArgumentError:
        return
    time_calls(calls)


def time_if_right(case: Path, prepare: Callable[[dict[str, Any], list[str]], Call]) -> None:
    """`prepare` takes a request's inputs, and the names of the outputs that its call must give."""
    calls: list[Call] = []
    settings = json.loads((case / "case.json").read_text())
    for line, expected in zip(
        *map(replay.read_lines, [case / "requests.jsonl", case / "expected.jsonl"])
    ):
        calls.append(prepare(line["inputs"], list(expected["outputs"])))
        got = replay.encode(calls[-1]())
        if not replay.agree(
            got, list(expected["outputs"].values()), settings["rtol"], settings["atol"]
        ):
            return
    time_calls(calls)


def time_onnx(case: Path, threads: int) -> None:
    """Prints nothing for a model that does not convert, or that then answers wrongly."""
    import numpy as np
    import onnxruntime

    converted, tried = case / "model.onnx", case / "tf2onnx.log"
    if not tried.exists():
        command = [sys.executable, "-m", "tf2onnx.convert", "--opset=18"]
        done = subprocess.run(
            [*command, f"--saved-model={case / 'model'}", f"--output={converted}"],
            capture_output=True,
            check=False,
        )
        tried.write_bytes(done.stderr)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    try:
        session = onnxruntime.InferenceSession(converted, options)
    except Exception:  # Its errors have no common base but this.
        return
    types = {"tensor(float)": np.float32, "tensor(int32)": np.int32, "tensor(string)": object}

    def prepare(given: dict[str, Any], outputs: list[str]) -> Call:
        inputs = {x.name: np.array(given[x.name], types[x.type]) for x in session.get_inputs()}
        return functools.partial(session.run, outputs, inputs)

    time_if_right(case, prepare)


def time_openvino(case: Path, threads: int) -> None:
    """Prints nothing for a model that it refuses, or answers wrongly."""
    import numpy as np
    import openvino

    # Without the hint it takes bfloat16 where the processor has that.
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    try:
        model = openvino.Core().compile_model(str(case / "model"), "CPU", options)
    except RuntimeError:
        return
    request = model.create_infer_request()

    def prepare(given: dict[str, Any], outputs: list[str]) -> Call:
        inputs = {
            name: np.array(value, model.input(name).get_element_type().to_dtype())
            for name, value in given.items()
        }

        def call() -> list[Any]:
            results = request.infer(inputs, share_inputs=True, share_outputs=True)
            return [results[name] for name in outputs]

        return call

    time_if_right(case, prepare)


def freeze(case: Path) -> None:
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    root = tf.saved_model.load(str(case / "model"))
    convert_variables_to_constants_v2(root.signatures["serving_default"])


def main() -> None:
    task, case, threads = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    if task in ("tensorflow", "onednn"):
        time_calls(load(case))
    elif task == "xla":
        time_xla(case)
    elif task == "onnx":
        time_onnx(case, threads)
    elif task == "openvino":
        time_openvino(case, threads)
    elif task == "first-answer":
        report(seconds=time_once(load(case, requests="first.jsonl")[0]))
    elif task == "first-xla-call":
        report(seconds=time_once(load(case, jit=True)[0]))
    else:
        report(seconds=time_once(lambda: freeze(case)))


if __name__ == "__main__":
    main()
