"""Counts the instructions for each HMMA in the main loops of dv's tensor-core kernels.

With cubins as arguments, it counts those of their kernels instead.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from shared import DV, print_header, print_row, run

NVDISASM = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/bin/nvdisasm"
TILES = ["32x32", "64x64", "128x64"]
PRECISIONS = {"float32": [], "tf32": ["--tf32"], "float16": ["--precision=float16"]}
# An op, its input and its weights. The convolution is one of ResNet-50's.
LAYERS = {
    "product": ('"MatMul"(%x, %w)', "?x768", "768x768"),
    "convolution": ('"Conv2D"(%x, %w) {padding = "SAME"}', "?x28x28x128", "3x3x128x128"),
}


def measure_loop(code: str) -> float | None:
    """Instructions per HMMA in the shortest loop that has one; None if no loop has."""
    instructions: list[str] = []
    labels: dict[str, int] = {}
    loops = []
    for line in code.splitlines():
        if label := re.match(r"(\.L_x_\d+):", line):
            labels[label[1]] = len(instructions)
        elif re.match(r"\s+/\*[0-9a-f]+\*/", line):
            instructions.append(line)
            branch = re.search(r"BRA.*(\.L_x_\d+)", line)
            if branch and branch[1] in labels:
                loops.append(instructions[labels[branch[1]] :])
    for loop in sorted(loops, key=len):
        if products := sum("HMMA" in line for line in loop):
            return len(loop) / products
    return None


def measure_kernels(cubin: Path) -> dict[str, float]:
    listing = subprocess.run(
        [NVDISASM, "--print-code", cubin], capture_output=True, text=True, check=True
    ).stdout
    _, *parts = re.split(r"^\.text\.(\S+):$", listing, flags=re.MULTILINE)
    figures = {name: measure_loop(code) for name, code in zip(parts[::2], parts[1::2])}
    return {name: figure for name, figure in figures.items() if figure}


def measure_layer(layer: str, flags: list[str]) -> float:
    op, input_shape, weight_shape = LAYERS[layer]
    x, w = f"tensor<{input_shape}xf32>", f"tensor<{weight_shape}xf32>"
    with tempfile.TemporaryDirectory() as scratch:
        source, ptx, cubin = (Path(scratch) / f"layer.{end}" for end in ("mlir", "ptx", "cubin"))
        source.write_text(f"""
            func.func @f(%x: {x}) -> tensor<*xf32> {{
              %w = dv.constant dense<0.5> : {w}
              %y = graph.op {op} : ({x}, {w}) -> tensor<*xf32>
              return %y : tensor<*xf32>
            }}
            dv.entry "f" = @f ["x"] -> ["y"]""")
        run(DV, "compile", source, "--target=cuda", "--no-cublas", "--emit=ptx", *flags, "-o", ptx)
        run("ptxas", "-arch=sm_90", ptx, "-o", cubin)
        [figure] = measure_kernels(cubin).values()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cubins", nargs="*", type=Path)
    cubins = parser.parse_args().cubins
    if cubins:
        print_header("Kernel", "Instructions per HMMA")
        for cubin in cubins:
            for name, figure in measure_kernels(cubin).items():
                print_row(name, f"{figure:.2f}")
        return
    print_header("Precision", "Layer", *TILES)
    for precision, flags in PRECISIONS.items():
        for layer in LAYERS:
            figures = [measure_layer(layer, [*flags, f"--tile={tile}"]) for tile in TILES]
            print_row(precision, layer, *(f"{figure:.2f}" for figure in figures))


if __name__ == "__main__":
    main()
