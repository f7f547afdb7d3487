"""Times a product of every width, on each instruction set that the machine runs."""

from __future__ import annotations

import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from shared import DV, print_header, print_row, run

ROWS, DEPTH, WIDTHS = 192, 128, range(32, 513, 8)
ROUNDS = 5
NEEDED_FLAGS = {"sse2": "sse2", "avx2": "avx2", "avx512": "avx512vl", "neon": "asimd"}


def write_model(path: Path) -> None:
    """One entry makes every product, so that a profile times them all in turn."""
    x = f"tensor<?x{DEPTH}xf32>"
    body, results = "", []
    for width in WIDTHS:
        w, y = f"tensor<{DEPTH}x{width}xf32>", f"tensor<?x{width}xf32>"
        data = np.random.default_rng(width).standard_normal((DEPTH, width), "f").tobytes().hex()
        body += f"""%w{width} = dv.constant dense<"0x{data}"> : {w}
          %y{width} = graph.op "MatMul"(%x, %w{width}) : ({x}, {w}) -> {y} loc("{width}")\n"""
        results.append(y)
    types = ", ".join(results)
    path.write_text(
        f"""func.func @f(%x: {x}) -> ({types}) {{
          {body} return {", ".join(f"%y{width}" for width in WIDTHS)} : {types}
        }}
        dv.entry "f" = @f ["x"] -> {json.dumps([str(width) for width in WIDTHS])}"""
    )


def measure_rates(folder: Path, cpu: str) -> dict[str, float]:
    """The best GFLOP/s of a few rounds, by the node's name, which has the width."""
    run(DV, "compile", folder / "m.mlir", f"--cpu={cpu}", "-o", folder / "m.dvm")
    requests = f"--requests={folder / 'request.jsonl'}"
    command = DV, "bench", folder / "m.dvm", requests, "--threads=1", "--profile", "--json"
    rates: dict[str, float] = {}
    for _ in range(ROUNDS):
        [profile] = run(*command)
        for step in profile["steps"]:
            if step["flops"]:
                rate = step["flops"] / step["ms"] / 1e6
                rates[step["nodes"]] = max(rate, rates.get(step["nodes"], 0))
    return rates


def main() -> None:
    flags = Path("/proc/cpuinfo").read_text().split()
    print_header("Instruction set", "Median, GFLOP/s", "Slowest", "Its width", "Of the median")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_model(folder / "m.mlir")
        request = {"inputs": {"x": np.ones((ROWS, DEPTH)).tolist()}}
        (folder / "request.jsonl").write_text(json.dumps(request) + "\n")
        for cpu in (name for name, flag in NEEDED_FLAGS.items() if flag in flags):
            rates = measure_rates(folder, cpu)
            if len(rates) != len(WIDTHS):
                sys.exit(f"the profile has {len(rates)} products, not {len(WIDTHS)}")
            median = statistics.median(rates.values())
            width, slowest = min(rates.items(), key=lambda item: item[1])
            print_row(cpu, f"{median:.0f}", f"{slowest:.0f}", width, f"{slowest / median:.2f}")


if __name__ == "__main__":
    main()
