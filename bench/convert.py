"""Times `dv convert` against TensorFlow's own load and freeze, and measures its peak memory."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import DV, ROOT, make_model, run

MODELS = ["resnet50", "bert_base", "dlrm", "deep_1000", "deep_10000"]


def time_tensorflow(model: Path) -> None:
    """Leaves out the time to import TensorFlow, and writes no file."""
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    start = time.perf_counter()
    root = tf.saved_model.load(str(model))
    convert_variables_to_constants_v2(root.signatures["serving_default"])
    print(json.dumps({"seconds": time.perf_counter() - start}))


def time_dv(model: Path) -> tuple[float, int]:
    """Seconds for the whole process, and its peak resident bytes."""
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        process = subprocess.Popen([DV, "convert", model, "-o", scratch], stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"dv cannot convert {model}")
        return time.perf_counter() - start, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--keep", type=Path, default=ROOT / "build/bench", help="where models go")
    parser.add_argument("--time-tensorflow", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.time_tensorflow:
        time_tensorflow(arguments.time_tensorflow)
        return
    print("| Model | Weights, MB | dv's peak, MB | dv, s | TensorFlow, s | Speed-up |")
    print("|---|---|---|---|---|---|")
    for name in arguments.models:
        model = make_model(arguments.keep.resolve() / name) / "model"
        weights = sum(path.stat().st_size for path in model.glob("variables/*.data-*"))
        times, peaks = zip(*(time_dv(model) for _ in range(3)))
        seconds = statistics.median(times)
        row = f"| {name} | {weights / 1e6:.0f} | {max(peaks) / 1e6:.0f} | {seconds:.2f} |"
        # The deepest model is there to show how dv scales; TensorFlow would take very long.
        if name == "deep_10000":
            print(f"{row} | |")
            continue
        [peer] = run(sys.executable, __file__, "--time-tensorflow", model)
        print(f"{row} {peer['seconds']:.1f} | {peer['seconds'] / seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
