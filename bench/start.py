"""Times `dv compile`, and a new process's first answer, beside TensorFlow's."""

from __future__ import annotations

from shared import (
    DV,
    MODELS,
    count_weight_bytes,
    get_peer_command,
    make_case,
    make_parser,
    measure,
    measure_thrice,
    print_header,
    print_row,
    run_peer,
)

DEEP = ["deep_1000", "deep_10000"]


def main() -> None:
    arguments = make_parser(__doc__, MODELS + DEEP).parse_args()
    print_header(
        "Model",
        "`dv compile`, s",
        "XLA's first call, s",
        "dv's first answer, s",
        "TensorFlow's, s",
        "Weights, MB",
        "dv's peak, MB",
    )
    for name in arguments.models:
        case = make_case(arguments.keep, name)
        compiled, first = case / "model.dvm", case / "first.jsonl"
        compiling, _ = measure_thrice(DV, "compile", case / "model", "-o", compiled)
        starting, peak = measure_thrice(
            DV, "run", compiled, f"--requests={first}", f"--threads={arguments.threads}"
        )
        xla = tensorflow = ""
        if name == "deep_1000":
            xla = f"{run_peer('first-xla-call', case, arguments.threads)[0]['seconds']:.1f}"
        # The deepest model is there to show how dv scales; TensorFlow would take very long.
        if name != "deep_10000":
            tensorflow = (
                f"{measure(*get_peer_command('first-answer', case, arguments.threads))[0]:.1f}"
            )
        sizes = [f"{size / 1e6:.0f}" for size in (count_weight_bytes(case), peak)]
        print_row(name, f"{compiling:.2f}", xla, f"{starting:.2f}", tensorflow, *sizes)


if __name__ == "__main__":
    main()
