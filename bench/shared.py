"""What the benchmarks share: their models, and running a process."""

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
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DV = ROOT / "build/bin/dv"
MAKERS = ROOT / "test/data/make"
MODELS = ["resnet50", "mobilenet_v2", "bert_base", "dlrm", "lstm_text"]

sys.path.append(str(MAKERS))
os.environ["PYTHONPATH"] = str(MAKERS)
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("NO_GCE_CHECK", "true")


def make_parser(description: str | None, models: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("models", nargs="*", default=models)
    parser.add_argument("--keep", type=Path, default=ROOT / "build/bench", help="where models go")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    return parser


def run(*command: str | Path, **environment: str) -> list[Any]:
    """The JSON lines that a command prints."""
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, check=False
    )
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr[-2000:]}{done.stdout[-500:]}")
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def run_peer(task: str, case: Path, threads: int) -> list[Any]:
    """Each peer gets a process of its own, so that its idle threads disturb no other."""
    flag = "1" if task == "onednn" else "0"
    return run(*get_peer_command(task, case, threads), TF_ENABLE_ONEDNN_OPTS=flag)


def get_peer_command(task: str, case: Path, threads: int) -> list[str | Path]:
    return [sys.executable, ROOT / "bench/peers.py", task, case, str(threads)]


def measure(*command: str | Path) -> tuple[float, int]:
    """A process's seconds until it first prints or else ends, and its peak resident bytes."""
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors)
        assert process.stdout
        process.stdout.readline()
        seconds = time.perf_counter() - start
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            errors.seek(0)
            sys.exit(f"{command[0]} failed:\n{errors.read()[-2000:].decode(errors='replace')}")
    return seconds, usage.ru_maxrss * 1024


def measure_thrice(*command: str | Path) -> tuple[float, int]:
    """The median of the seconds, and the largest of the peaks."""
    times, peaks = zip(*(measure(*command) for _ in range(3)))
    return statistics.median(times), max(peaks)


def make_case(folder: Path, name: str) -> Path:
    """The case's folder, in which first.jsonl has the first request alone."""
    case = folder.resolve() / name
    if not (case / "case.json").exists():
        run(sys.executable, MAKERS / "large.py", "--out", case.parent, name)
    with (case / "requests.jsonl").open() as requests:
        (case / "first.jsonl").write_text(requests.readline())
    return case


def count_weight_bytes(case: Path) -> int:
    return sum(path.stat().st_size for path in case.glob("model/variables/*.data-*"))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|---" * len(cells) + "|")
