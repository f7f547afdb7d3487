"""Times dv and its peers on the same models, in turn, on the same threads."""

from __future__ import annotations

import json
import statistics
import sys
from pathlib import Path

from chart import Row, draw
from shared import DV, MODELS, ROOT, make_case, make_parser, print_header, print_row, run, run_peer

PEERS = ["tensorflow", "onednn", "xla", "onnx", "openvino"]


def check_answers(case: Path, compiled: Path) -> list[int]:
    """Exits unless dv gives the recorded answers. Returns the batch sizes."""
    import replay

    settings = json.loads((case / "case.json").read_text())
    expected = replay.read_lines(case / "expected.jsonl")
    answers = run(DV, "run", compiled, f"--requests={case / 'requests.jsonl'}")
    if not replay.agree(answers, expected, settings["rtol"], settings["atol"]):
        sys.exit(f"dv's answers to {case.name} are wrong")
    return [len(next(iter(line["outputs"].values()))) for line in expected]


def compare(case: Path, threads: int, rounds: int) -> list[Row]:
    compiled = case / "model.dvm"
    run(DV, "compile", case / "model", "-o", compiled)
    batches = check_answers(case, compiled)
    bench = (
        DV,
        "bench",
        compiled,
        f"--requests={case / 'requests.jsonl'}",
        "--json",
        f"--threads={threads}",
    )
    results = [
        {"dv": run(*bench)} | {peer: run_peer(peer, case, threads) for peer in PEERS}
        for _ in range(rounds)
    ]
    rows = []
    for i, (batch, profile) in enumerate(zip(batches, run(*bench, "--profile"))):
        ms = {
            name: statistics.median(result[name][i]["median_ms"] for result in results)
            for name, lines in results[0].items()
            if lines
        }
        flops = sum(step["flops"] for step in profile["steps"])
        tensorflow = min(ms["tensorflow"], ms["onednn"])
        others = [ms.get(peer) for peer in ("xla", "onnx", "openvino")]
        rows.append(Row(case.name, batch, flops, ms["dv"], tensorflow, *others))
    return rows


def show(value: float | None) -> str:
    return "" if value is None else f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def main() -> None:
    parser = make_parser(__doc__, MODELS)
    parser.add_argument("--rounds", type=int, default=3)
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
