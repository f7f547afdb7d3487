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
    "matmul": ('"MatMul"(%x, %w)', "?x768", "768x768"),
    "convolution": ('"Conv2D"(%x, %w) {padding = "SAME"}', "?x28x28x128", "3x3x128x128"),
}


def find_loops(code: str) -> list[list[str]]:
    """The instructions of each loop that has an HMMA, with the shortest loop first."""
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
    return sorted((loop for loop in loops if count(loop, "HMMA")), key=len)


def count(loop: list[str], opcode: str) -> int:
    return sum(opcode in instruction for instruction in loop)


def measure_loop(code: str, products: int | None) -> float | None:
    """Instructions per HMMA over one K tile, in which a warp runs `products` of those.

    Without that number, the K tile must have no inner loop.
    """
    loops = find_loops(code)
    over_tiles = next((loop for loop in loops if count(loop, "LDGSTS")), None)
    if not over_tiles:
        return None
    inner = loops[0]
    products = products or count(inner, "HMMA")
    repeats = products // count(inner, "HMMA") - 1
    return (len(over_tiles) + repeats * len(inner)) / products


def measure_kernels(cubin: Path, products: int | None = None) -> dict[str, float]:
    listing = subprocess.run(
        [NVDISASM, "--print-code", cubin], capture_output=True, text=True, check=True
    ).stdout
    _, *parts = re.split(r"^\.text\.(\S+):$", listing, flags=re.MULTILINE)
    figures = {name: measure_loop(code, products) for name, code in zip(parts[::2], parts[1::2])}
    return {name: figure for name, figure in figures.items() if figure}


def measure_layer(layer: str, precision: str, tile: str) -> float:
    rows, columns = map(int, tile.split("x"))
    # Each of four warps takes four steps, and an HMMA makes 128 sums.
    products = rows * columns // 128 * (3 if precision == "float32" else 1)
    flags = [*PRECISIONS[precision], f"--tile={tile}"]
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
        [figure] = measure_kernels(cubin, products).values()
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
    for precision in PRECISIONS:
        for layer in LAYERS:
            figures = [measure_layer(layer, precision, tile) for tile in TILES]
            print_row(precision, layer, *(f"{figure:.2f}" for figure in figures))


if __name__ == "__main__":
    main()
