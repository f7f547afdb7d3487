"""Calls a second from two threads against one, on one loaded model, and allocations per call."""

from __future__ import annotations

from shared import DV, MODELS, make_case, make_parser, print_header, print_row, run


def main() -> None:
    parser = make_parser(__doc__, MODELS)
    parser.add_argument("--seconds", type=float, default=1, help="of each of three rounds")
    arguments = parser.parse_args()
    print_header("Model", "Batch", "One thread, /s", "Two threads, /s", "Gain", "Allocations")
    for name in arguments.models:
        case = make_case(arguments.keep, name)
        compiled, requests = case / "model.dvm", case / "requests.jsonl"
        run(DV, "compile", case / "model", "-o", compiled)
        for row in run(DV.with_name("dv-throughput"), compiled, requests, str(arguments.seconds)):
            one, two = row["one_thread"], row["two_threads"]
            rates = f"{one:,.1f}", f"{two:,.1f}", f"{two / one:.2f}"
            print_row(name, str(row["batch"]), *rates, f"{row['allocations']:g}")


if __name__ == "__main__":
    main()
