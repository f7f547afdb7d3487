"""Times dv and TensorFlow on the same models, in turn, on the same threads."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DV = ROOT / "build/bin/dv"
MAKERS = ROOT / "test/data/make"
ONEDNN = {"TensorFlow": "0", "TensorFlow with oneDNN": "1"}

sys.path.append(str(MAKERS))
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("NO_GCE_CHECK", "true")


def run(*command: str | Path, **environment: str) -> list[Any]:
    """The JSON lines that a command prints."""
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, check=False
    )
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr[-2000:]}{done.stdout[-500:]}")
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def time_tensorflow(case: Path, threads: int) -> None:
    """Measures as `dv bench` does: two warm-ups, then at least ten runs and a second."""
    import replay
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    model = tf.saved_model.load(str(case / "model"))
    for request in replay.read_lines(case / "requests.jsonl"):
        function = model.signatures[request["signature_name"]]
        inputs = replay.feed(function, request["inputs"])
        times: list[float] = []
        while len(times) < 12 or sum(times[2:]) < 1000:
            start = time.perf_counter()
            function(**inputs)
            times.append(1000 * (time.perf_counter() - start))
        print(json.dumps({"median_ms": statistics.median(times[2:])}))


def check_answers(case: Path, compiled: Path) -> list[int]:
    """Exits unless dv gives the recorded answers. Returns the batch sizes."""
    import replay

    settings = json.loads((case / "case.json").read_text())
    expected = replay.read_lines(case / "expected.jsonl")
    answers = run(DV, "run", compiled, f"--requests={case / 'requests.jsonl'}")
    if not replay.agree(answers, expected, settings["rtol"], settings["atol"]):
        sys.exit(f"dv's answers to {case.name} are wrong")
    return [len(next(iter(line["outputs"].values()))) for line in expected]


def make_model(case: Path) -> Path:
    if not (case / "case.json").exists():
        run(sys.executable, MAKERS / "large.py", "--out", case.parent, case.name)
    return case


def compare(case: Path, threads: int, rounds: int) -> None:
    compiled = case / "model.dvm"
    run(DV, "compile", case / "model", "-o", compiled)
    batches = check_answers(case, compiled)

    shared = f"--threads={threads}"
    timings: dict[str, list[list[Any]]] = {name: [] for name in ["dv", *ONEDNN]}
    for _ in range(rounds):
        requests = f"--requests={case / 'requests.jsonl'}"
        timings["dv"].append(run(DV, "bench", compiled, requests, "--json", shared))
        for name, flag in ONEDNN.items():
            command = (sys.executable, __file__, "--time-tensorflow", str(case), shared)
            timings[name].append(run(*command, TF_ENABLE_ONEDNN_OPTS=flag))

    for row, batch in enumerate(batches):
        ms = [statistics.median(r[row]["median_ms"] for r in each) for each in timings.values()]
        cells = " | ".join(f"{value:.1f}" for value in ms)
        print(f"| {case.name} | {batch} | {cells} | {min(ms[1:]) / ms[0]:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet50"])
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, default=ROOT / "build/bench", help="where models go")
    parser.add_argument("--time-tensorflow", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.time_tensorflow:
        time_tensorflow(arguments.time_tensorflow, arguments.threads)
        return
    print(f"| Model | Batch | dv, ms | {', ms | '.join(ONEDNN)}, ms | Speed-up |")
    print("|---|---|---|---|---|---|")
    for name in arguments.models:
        compare(make_model(arguments.keep.resolve() / name), arguments.threads, arguments.rounds)


if __name__ == "__main__":
    main()
