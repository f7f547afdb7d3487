"""Counts what each request asks of a GPU, in the simulator, and has ptxas look for spills."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from shared import DV, MODELS, make_case, make_parser, print_header, print_row, run

ARCHITECTURES = ["sm_80", "sm_90", "sm_100"]
COUNTS = ["launches", "graph_launches", "uploads", "downloads", "waits"]


def assemble(ptx: Path) -> tuple[int, int]:
    """The most registers of any kernel, and the bytes spilled, over all architectures."""
    said = "".join(
        subprocess.run(
            [shutil.which("ptxas") or "ptxas", "-v", "-arch", name, ptx, "-o", f"{ptx}.cubin"],
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        for name in ARCHITECTURES
    )
    registers, spills = (
        re.findall(text, said) for text in (r"(\d+) registers", r"(\d+) bytes spill")
    )
    return max(map(int, registers)), sum(map(int, spills))


def main() -> None:
    import replay

    arguments = make_parser(__doc__, MODELS).parse_args()
    columns = ["Kernels", "Graph launches", "Uploads", "Downloads", "Waits", "Peak, MB"]
    print_header("Model", *columns, "Most registers", "Bytes spilled")
    for name in arguments.models:
        case = make_case(arguments.keep, name)
        compiled, first, stages = case / "simulated.dvm", case / "first.jsonl", case / "stages"
        run(DV, "compile", case / "model", "--target=cuda-sim", "-o", compiled, f"--dump={stages}")
        settings = json.loads((case / "case.json").read_text())
        answers = run(DV, "run", compiled, f"--requests={first}")
        expected = replay.read_lines(case / "expected.jsonl")[:1]
        if not replay.agree(answers, expected, settings["rtol"], settings["atol"]):
            sys.exit(f"dv's answer to {name} is wrong")
        [counts] = run(DV, "bench", compiled, f"--requests={first}", "--json")
        peak = round(counts["peak_device_bytes"] / 1e6)
        print_row(name, *(counts[key] for key in COUNTS), peak, *assemble(stages / "ptx.ptx"))


if __name__ == "__main__":
    main()
