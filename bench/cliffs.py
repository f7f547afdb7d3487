"""Times ordinary workloads in dv and in TensorFlow, on one thread each, in CPU time."""

from __future__ import annotations

import argparse
import base64
import fnmatch
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# TensorFlow and NumPy read these as they load.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("NO_GCE_CHECK", "true")

import numpy as np
import tensorflow as tf
from shared import DV, print_header, print_row
from workloads import WORKLOADS
from workloads.registry import DECIMALS, Array, Source, Workload

TIMEOUT_SECONDS = 60
SLOW_RATIO = 1.5
# The calls that `dv bench` makes before those that it counts.
WARM_UPS = 2


class Failure(Exception):
    """Why a row has no figures."""


@dataclass(frozen=True)
class Figures:
    """Times are in seconds."""

    dv: float
    tensorflow: float
    compiling: float
    error: float

    @property
    def ratio(self) -> float:
        return self.dv / self.tensorflow


def export(workload: Workload, model: Path) -> tuple[tf.Module, dict[str, Array]]:
    """Writes the SavedModel. Returns its root object and its inputs."""
    source = Source(workload.name)
    function, arrays = workload.build(source)
    inputs = {f"x{i}": array for i, array in enumerate(arrays)}
    specs = []
    for name, array in inputs.items():
        shape = [None if axis in workload.dynamic else n for axis, n in enumerate(array.shape)]
        specs.append(tf.TensorSpec(shape, tf.as_dtype(array.dtype), name))

    def serve(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"y": function(*tensors)}

    root = tf.Module()
    root.state = source.state
    root.serve = tf.function(serve, input_signature=specs)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(model), root.serve, options)
    return root, inputs


def time_tensorflow(root: tf.Module, inputs: dict[str, Array]) -> tuple[float, Array]:
    """The least CPU seconds of two to eight calls, and the answer."""
    call = root.serve.get_concrete_function()
    tensors = [tf.constant(array) for array in inputs.values()]
    times: list[float] = []
    while len(times) < 2 or (len(times) < 8 and sum(times) < 1):
        start = time.process_time()
        answer = call(*tensors)["y"].numpy()
        times.append(time.process_time() - start)
    return min(times), answer


def encode(array: Array) -> Any:
    if array.dtype == object:
        return [{"b64": base64.b64encode(text).decode()} for text in array]
    if array.dtype.kind == "f":
        return array.astype(float).round(DECIMALS).tolist()
    return array.tolist()


def get_child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_dv(dv: Path, command: str, *arguments: str | Path, check: bool = True) -> tuple[float, str]:
    """The CPU seconds that a command took, and what it printed."""
    before = get_child_seconds()
    try:
        done = subprocess.run(
            [dv, command, *arguments],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"dv {command} gave no answer in {TIMEOUT_SECONDS} s") from None
    if check and done.returncode != 0:
        message = " ".join((done.stderr + done.stdout).split())[:300]
        raise Failure(f"dv {command} ended with status {done.returncode}: {message}")
    return get_child_seconds() - before, done.stdout


def run_once(
    dv: Path, compiled: Path, request: Path, inputs: dict[str, Array], scratch: Path
) -> tuple[float, Array]:
    """The CPU seconds of a process that makes one call, and its answer."""
    if any(array.dtype == object for array in inputs.values()):
        seconds, output = run_dv(dv, "run", compiled, "--threads=1", f"--requests={request}")
        return seconds, np.array(json.loads(output)["outputs"]["y"])
    # Numbers travel as .npy files, since reading and printing JSON would outweigh the call.
    options = []
    for name, array in inputs.items():
        np.save(scratch / f"{name}.npy", array)
        options.append(f"--input={name}={scratch / name}.npy")
    seconds, _ = run_dv(dv, "run", compiled, "--threads=1", *options, "-o", scratch / "out")
    return seconds, np.load(scratch / "out/y.npy")


def time_reading(dv: Path, compiled: Path, request: Path, scratch: Path) -> float:
    """The CPU seconds to load the model and parse a request, which then names no signature."""
    refused = scratch / "refused.jsonl"
    refused.write_text('{"signature_name": "none", ' + request.read_text().removeprefix("{"))
    seconds, _ = run_dv(dv, "run", compiled, "--threads=1", f"--requests={refused}", check=False)
    return seconds


def time_dv(dv: Path, compiled: Path, request: Path, scratch: Path) -> float:
    """The seconds of one warm call."""
    spent, output = run_dv(dv, "bench", compiled, "--threads=1", "--json", f"--requests={request}")
    report = json.loads(output)
    seconds: float = report["min_ms"] / 1000
    # This is wall time, which a busy machine inflates once a call outlasts a time slice. The
    # process's CPU time gives another bound, provided that the calls took most of it.
    if seconds > 0.004:
        reading = time_reading(dv, compiled, request, scratch)
        if spent > 2 * reading:
            seconds = min(seconds, (spent - reading) / (report["runs"] + WARM_UPS))
    return seconds


def compute_error(answer: Array, expected: Array) -> float:
    """The largest difference, relative to the largest expected magnitude."""
    if answer.shape != expected.shape:
        raise Failure(f"the answer has the shape {answer.shape}, not {expected.shape}")
    expected = expected.astype(float)
    return float(np.abs(answer - expected).max() / np.abs(expected).max())


def measure(dv: Path, workload: Workload, folder: Path, scratch: Path) -> Figures:
    model, compiled, request = folder / "model", folder / "model.dvm", folder / "request.jsonl"
    # An earlier run's file must not outlive a failure to compile.
    compiled.unlink(missing_ok=True)
    try:
        root, inputs = export(workload, model)
        theirs, expected = time_tensorflow(root, inputs)
    except tf.errors.OpError as error:
        raise Failure(f"TensorFlow failed: {' '.join(error.message.split())[-300:]}") from None
    values = {name: encode(array) for name, array in inputs.items()}
    request.write_text(json.dumps({"inputs": values}) + "\n")

    compiling, _ = run_dv(dv, "compile", model, "-o", compiled)
    once, answer = run_once(dv, compiled, request, inputs, scratch)
    # A call of a second or more dwarfs the start of its process, and is too slow to repeat.
    ours = once if once >= 1 else time_dv(dv, compiled, request, scratch)
    return Figures(ours, theirs, compiling, compute_error(answer, expected))


def print_summary(ratios: dict[str, float], failures: dict[str, str]) -> None:
    if failures:
        print("\nFailures:\n")
        for name, reason in failures.items():
            print(f"- {name}: {reason}")
    if ratios:
        mean = statistics.geometric_mean(ratios.values())
        slow = [f"{name} ({ratio:.2f})" for name, ratio in ratios.items() if ratio > SLOW_RATIO]
        print(f"\nGeometric mean of dv/TensorFlow over {len(ratios)} rows: {mean:.2f}")
        print(f"Above {SLOW_RATIO}: {', '.join(slow) or 'none'}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="rows, such as 'conv*'")
    parser.add_argument("--dv", type=Path, default=DV, metavar="PATH", help="the dv to time")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="leave each model and its request in DIR/NAME"
    )
    arguments = parser.parse_args()
    arguments.dv = arguments.dv.resolve()
    if not arguments.dv.is_file():
        parser.error(f"there is no dv at {arguments.dv}")
    for pattern in arguments.patterns:
        if not fnmatch.filter(WORKLOADS, pattern):
            parser.error(f"no row matches {pattern}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.get_logger().setLevel("ERROR")

    ratios: dict[str, float] = {}
    failures: dict[str, str] = {}
    print_header("Row", "dv, ms", "TensorFlow, ms", "dv/TensorFlow", "Compile, s", "Relative error")
    for name, workload in WORKLOADS.items():
        if not any(fnmatch.fnmatch(name, pattern) for pattern in arguments.patterns):
            continue
        try:
            with tempfile.TemporaryDirectory() as scratch:
                folder = arguments.keep / name if arguments.keep else Path(scratch)
                figures = measure(arguments.dv, workload, folder, Path(scratch))
        except Failure as failure:
            failures[name] = str(failure)
            print_row(name, "fails", "", "", "", "")
            continue
        print_row(
            name,
            f"{figures.dv * 1000:.2f}",
            f"{figures.tensorflow * 1000:.2f}",
            f"{figures.ratio:.2f}",
            f"{figures.compiling:.1f}",
            f"{figures.error:.1e}",
        )
        # A NaN fails this comparison too.
        if figures.error <= workload.tolerance:
            ratios[name] = figures.ratio
        else:
            failures[name] = f"the error of {figures.error:.1e} exceeds {workload.tolerance:.0e}"
    print_summary(ratios, failures)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
