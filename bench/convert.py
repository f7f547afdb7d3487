"""Times `dv convert` against TensorFlow's freeze, and its output against its input."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from shared import (
    DV,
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

MODELS = ["resnet50", "bert_base", "dlrm", "deep_1000", "deep_10000"]
# The deepest model is there to show how dv scales; TensorFlow would take very long.
TOO_DEEP = "deep_10000"


def time_conversion(case: Path, output: Path, threads: int) -> list[str]:
    seconds, peak = measure_thrice(DV, "convert", case / "model", "-o", output, "--force")
    peer = ["", ""]
    if case.name != TOO_DEEP:
        theirs = run_peer("freeze", case, threads)[0]["seconds"]
        peer = [f"{theirs:.1f}", f"{theirs / seconds:.0f}"]
    sizes = [f"{size / 1e6:.0f}" for size in (count_weight_bytes(case), peak)]
    return [*sizes, f"{seconds:.2f}", *peer]


def compare_first_answers(original: Path, converted: Path, threads: int) -> list[str]:
    """The converted model's time and peak memory in TensorFlow, over the original's."""
    if original.name == TOO_DEEP:
        return ["", ""]
    shutil.copy(original / "first.jsonl", converted)
    before, after = (
        measure(*get_peer_command("first-answer", case, threads)) for case in (original, converted)
    )
    return [f"{new / old:.2f}" for old, new in zip(before, after)]


def main() -> None:
    arguments = make_parser(__doc__, MODELS).parse_args()
    print_header(
        "Model",
        "Weights, MB",
        "dv's peak, MB",
        "dv, s",
        "TensorFlow, s",
        "Speed-up",
        "Output's first answer",
        "Output's peak",
    )
    for name in arguments.models:
        case = make_case(arguments.keep, name)
        with tempfile.TemporaryDirectory() as scratch:
            converting = time_conversion(case, Path(scratch, "model"), arguments.threads)
            serving = compare_first_answers(case, Path(scratch), arguments.threads)
        print_row(name, *converting, *serving)


if __name__ == "__main__":
    main()
