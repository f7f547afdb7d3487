"""Runs `dv run` at a usual size and at ten times that, to show how time and memory grow."""

from __future__ import annotations

import json
import shutil
import tempfile
from pathlib import Path

from shared import DV, ROOT, measure, print_header, print_row

CASES = ROOT / "test/data/cases"
Job = tuple[Path, object]


def graph(folder: Path, size: int) -> Job:
    row, weights = "tensor<?x8xf32>", "tensor<8x8xf32>"
    lines = [f"func.func @f(%x0: {row}) -> {row} {{"]
    for i in range(size // 3):
        lines += [
            f"%w{i} = dv.constant dense<{1 / (8 + i):e}> : {weights}",
            f'%y{i} = graph.op "MatMul"(%x{i}, %w{i}) : ({row}, {weights}) -> {row}',
            f'%x{i + 1} = graph.op "Tanh"(%y{i}) : ({row}) -> {row}',
        ]
    lines += [f"return %x{size // 3} : {row} }}", 'dv.entry "f" = @f ["x"] -> ["y"]']
    (folder / "model.mlir").write_text("\n".join(lines))
    return folder / "model.mlir", [[1] * 8]


def vocabulary(folder: Path, size: int) -> Job:
    case = CASES / "text_vocabulary_asset"
    for path in shutil.copytree(case / "model", folder / "model").glob("assets/*"):
        path.write_text("".join(f"word{i}\n" for i in range(size)))
    return folder / "model", [["word1"]]


def batch(folder: Path, size: int) -> Job:
    return ROOT / "examples/scorer", [[1, 0, 2]] * size


def loop(folder: Path, size: int) -> Job:
    return CASES / "sequence_bilstm/model", [[1] * size]


def main() -> None:
    print_header("What grows", "Size", "s", "Peak, MB", "At ten times, s", "Peak, MB")
    for unit, make, usual in [
        ("Nodes", graph, 10_000),
        ("Words of a vocabulary", vocabulary, 100_000),
        ("Rows of a batch", batch, 100_000),
        ("Iterations of a loop", loop, 10_000),
    ]:
        cells = []
        for size in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as scratch:
                model, inputs = make(Path(scratch), size)
                request = Path(scratch) / "request.json"
                request.write_text(json.dumps({"inputs": inputs}))
                seconds, peak = measure(DV, "run", model, f"--requests={request}")
            cells += [f"{seconds:.2f}", f"{peak / 1e6:.0f}"]
        print_row(unit, f"{usual:,}", *cells)


if __name__ == "__main__":
    main()
