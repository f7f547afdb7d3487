"""Times dv and its peers on the same models, in turn, on the same threads."""

from __future__ import annotations

import functools
import json
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from chart import Row, draw
from shared import (
    DV,
    MODELS,
    ROOT,
    get_peer_command,
    make_case,
    make_parser,
    print_header,
    print_row,
    run,
)

PEERS = ["tensorflow", "onednn", "xla", "onnx", "openvino"]
# As long as `dv bench` takes.
TURN_SECONDS = 1


def check_answers(case: Path, compiled: Path) -> list[int]:
    """Exits unless dv gives the recorded answers. Returns the batch sizes."""
    import replay

    settings = json.loads((case / "case.json").read_text())
    expected = replay.read_lines(case / "expected.jsonl")
    answers = run(DV, "run", compiled, f"--requests={case / 'requests.jsonl'}")
    if not replay.agree(answers, expected, settings["rtol"], settings["atol"]):
        sys.exit(f"dv's answers to {case.name} are wrong")
    return [len(next(iter(line["outputs"].values()))) for line in expected]


class Peer:
    """A process that holds the model, and sleeps between its turns."""

    def __init__(self, name: str, case: Path, threads: int) -> None:
        self.process = subprocess.Popen(
            get_peer_command(name, case, threads),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": "1" if name == "onednn" else "0"},
        )

    def is_ready(self) -> bool:
        """Waits for it. One that cannot run the model ends without a word."""
        assert self.process.stdout
        if self.process.stdout.readline():
            return True
        if self.process.wait() != 0:
            sys.exit(f"{self.process.args!s} failed")
        return False

    def time(self, request: int) -> float:
        assert self.process.stdin and self.process.stdout
        print(request, TURN_SECONDS, file=self.process.stdin, flush=True)
        return float(json.loads(self.process.stdout.readline())["median_ms"])


def time_dv(compiled: Path, request: str, threads: int) -> Callable[[], float]:
    path = compiled.with_suffix(".jsonl")
    path.write_text(request)
    command = DV, "bench", compiled, f"--requests={path}", "--json", f"--threads={threads}"
    return lambda: float(run(*command)[0]["median_ms"])


def take_turns(timers: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each engine's best turn. After two rounds, only dv and the peers that may be best go on."""
    best = dict.fromkeys(timers, math.inf)
    for number in range(rounds):
        limit = 1.5 * min(ms for name, ms in best.items() if name != "dv")
        for name, timer in timers.items():
            if number < 2 or name == "dv" or best[name] <= limit:
                best[name] = min(best[name], timer())
    return best


def compare(case: Path, threads: int, rounds: int) -> list[Row]:
    started = {name: Peer(name, case, threads) for name in PEERS}
    compiled = case / "model.dvm"
    run(DV, "compile", case / "model", "-o", compiled)
    batches = check_answers(case, compiled)
    requests = case / "requests.jsonl"
    profiles = run(DV, "bench", compiled, f"--requests={requests}", "--json", "--profile")
    peers = {name: peer for name, peer in started.items() if peer.is_ready()}
    rows = []
    for i, request in enumerate(requests.read_text().splitlines()):
        timers = {"dv": time_dv(compiled, request, threads)}
        timers |= {name: functools.partial(peer.time, i) for name, peer in peers.items()}
        ms = take_turns(timers, rounds)
        flops = sum(step["flops"] for step in profiles[i]["steps"])
        tensorflow = min(ms["tensorflow"], ms["onednn"])
        others = [ms.get(peer) for peer in ("xla", "onnx", "openvino")]
        rows.append(Row(case.name, batches[i], flops, ms["dv"], tensorflow, *others))
    for peer in peers.values():
        peer.process.communicate()
    return rows


def show(value: float | None) -> str:
    return "" if value is None else f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def main() -> None:
    parser = make_parser(__doc__, MODELS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", type=Path, default=ROOT / "build/bench/speed.svg")
    arguments = parser.parse_args()
    [peak] = run(ROOT / "build/bin/dv-peak", str(arguments.threads))
    print_header(
        "Model",
        "Batch",
        "dv",
        "TensorFlow",
        "XLA",
        "ONNX Runtime",
        "OpenVINO",
        "Over the best",
        "Of peak",
    )
    rows = []
    for name in arguments.models:
        for row in compare(make_case(arguments.keep, name), arguments.threads, arguments.rounds):
            times = map(show, [row.dv, row.tensorflow, row.xla, row.onnx, row.openvino])
            print_row(
                row.model,
                row.batch,
                *times,
                f"{row.best_peer / row.dv:.2f}",
                f"{row.flops / row.dv / 1e6 / peak['gflops']:.0%}",
            )
            rows.append(row)
    mean = statistics.geometric_mean(row.best_peer / row.dv for row in rows)
    print_row("Geometric mean", *[""] * 6, f"{mean:.2f}", "")
    print(f"\nTimes are in ms. The peak of these threads is {peak['gflops']:.0f} GFLOP/s.")
    arguments.chart.write_text(draw(rows))


if __name__ == "__main__":
    main()
