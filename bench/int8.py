"""Times models that are calibrated on their first request, beside their float32 forms."""

from __future__ import annotations

from pathlib import Path

from shared import DV, make_case, make_parser, print_header, print_row, run


def time_in_turn(files: list[Path], requests: Path, threads: int, rounds: int) -> list[list[float]]:
    """For each file, the best median of each request."""
    options = f"--requests={requests}", f"--threads={threads}", "--json"
    results = [[run(DV, "bench", file, *options) for file in files] for _ in range(rounds)]
    return [
        [min(line["median_ms"] for line in lines) for lines in zip(*own)] for own in zip(*results)
    ]


def main() -> None:
    parser = make_parser(__doc__, ["resnet50", "bert_base"])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print_header("Model", "float32, ms", "int8, ms", "Speed-up", "Size over float32's")
    for name in arguments.models:
        case = make_case(arguments.keep, name)
        exact, rounded = case / "model.dvm", case / "int8.dvm"
        run(DV, "compile", case / "model", "-o", exact)
        calibration = f"--calibrate={case / 'first.jsonl'}"
        run(DV, "compile", case / "model", "--quantize=int8", calibration, "-o", rounded)
        share = rounded.stat().st_size / exact.stat().st_size
        requests = case / "requests.jsonl"
        times = time_in_turn([exact, rounded], requests, arguments.threads, arguments.rounds)
        for before, after in zip(*times):
            print_row(
                name, f"{before:.4g}", f"{after:.4g}", f"{before / after:.2f}", f"{share:.2f}"
            )


if __name__ == "__main__":
    main()
