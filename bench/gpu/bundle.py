"""Packs a runner, compiled models with their answers, and benchmarks, for a machine with a GPU."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kernels import make_kernels

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BIN = Path(os.environ.get("DV_BUILD", ROOT / "build")) / "bin"
CASES = ROOT / "test/data/cases"
LARGE_MODELS = ["resnet50", "mobilenet_v2", "bert_base", "dlrm", "lstm_text"]
PRECISIONS = {
    "float32": [],
    "tf32": ["--tf32"],
    "float16": ["--precision=float16"],
    "bfloat16": ["--precision=bfloat16"],
}
MODELS_WITH_STRINGS = ["lstm_text"]  # XLA refuses them.
MAX_BYTES = 60_000_000


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def add_runner(bundle: Path) -> None:
    """With its libraries, except the C library, which the driver shares."""
    for script in (HERE / "run", HERE / "time_xla.py", ROOT / "examples/replicas/xla.py"):
        shutil.copy(script, bundle)
    run("strip", BIN / "dv-gpu-check", "-o", bundle / "dv-gpu-check")
    (bundle / "lib").mkdir()
    for name, path in re.findall(r"(\S+) => (/.*) \(", run("ldd", BIN / "dv-gpu-check")):
        if not re.match(r"lib(c|m|dl|pthread|rt)\.so", name):
            shutil.copyfile(path, bundle / "lib" / name)


def add_case(bundle: Path, case: Path, flags: list[str]) -> None:
    settings = json.loads((case / "case.json").read_text())
    if settings.get("ranks_vary"):
        print(f"{case.name} is left out: each of its requests needs a compilation of its own.")
        return
    folder = bundle / "cases" / case.name
    folder.mkdir(parents=True)
    for file in ("case.json", "requests.jsonl", "expected.jsonl"):
        shutil.copyfile(case / file, folder / file)
    lines = (folder / "requests.jsonl").read_bytes().splitlines()
    own = sorted({f"--entry={json.loads(line)['signature_name']}" for line in lines})
    if "outputs" in settings:
        own = ["--outputs=" + ",".join(settings["outputs"])]
    own += [f"--input-shape={k}={v}" for k, v in settings.get("input_shapes", {}).items()]
    run(BIN / "dv", "compile", next(case.glob("model*")), *own, *flags, "-o", folder / "model.dvm")


def add_stablehlo(source: Path, output: Path) -> None:
    """For XLA, which is timed on made-up weights."""
    run(BIN / "dv", "compile", source, "--target=stablehlo", "--external-weights", "-o", output)
    output.with_suffix(".safetensors").unlink(missing_ok=True)


def add_kernels(bundle: Path, small: bool, flags: list[str]) -> None:
    variants = {"": [], "_tf32": ["--tf32", "--no-cublas"], "_tf32_cublas": ["--tf32"]}
    for name, text in make_kernels(small).items():
        source = bundle.parent / "kernel.mlir"
        source.write_text(text)
        add_stablehlo(source, bundle / "kernels" / f"{name}.mlir")
        for suffix, own in list(variants.items())[: None if name == "product" else 1]:
            output = bundle / "kernels" / f"{name}{suffix}.dvm"
            run(BIN / "dv", "compile", source, *flags, *own, "-o", output)


def add_model(bundle: Path, model: Path, name: str, flags: list[str]) -> None:
    """Its weights become zeros, which take no room in the archive."""
    whole, folder = bundle.parent / "whole.dvm", bundle / "models"
    folder.mkdir(exist_ok=True)
    for precision, own in PRECISIONS.items():
        run(BIN / "dv", "compile", model, *flags, *own, "-o", whole)
        run(BIN / "dv-gpu-check", "--blank", whole, folder / f"{name}.{precision}.dvm")
    if name not in MODELS_WITH_STRINGS:
        add_stablehlo(model, folder / f"{name}.mlir")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", default=sorted(CASES.iterdir()), help="test models, or case folders"
    )
    parser.add_argument("-o", type=Path, default=ROOT / "build/gpu-check.tar.gz", dest="output")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--simulated", action="store_true", help="for cuda-sim, with small sizes")
    arguments = parser.parse_args()
    flags = [
        f"--target={'cuda-sim' if arguments.simulated else 'cuda'}",
        f"--arch={arguments.arch}",
    ]
    models = {"vision_resnet": CASES / "vision_resnet/model"}
    if not arguments.simulated:
        made = {name: ROOT / "build/bench" / name / "model" for name in LARGE_MODELS}
        models |= {name: path for name, path in made.items() if path.exists()}

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        bundle = Path(scratch) / "gpu-check"
        bundle.mkdir()
        add_runner(bundle)
        cases = [Path(name) if Path(name).is_dir() else CASES / name for name in arguments.cases]
        list(pool.map(lambda case: add_case(bundle, case, flags), cases))
        add_kernels(bundle, arguments.simulated, flags)
        for name, model in models.items():
            add_model(bundle, model, name, flags)
        with tarfile.open(arguments.output, "w:gz", compresslevel=6) as archive:
            archive.add(bundle, bundle.name)
    size = arguments.output.stat().st_size
    print(f"{arguments.output}: {size / 1e6:.1f} MB. Unpack it, and start gpu-check/run.")
    if size > MAX_BYTES:
        sys.exit(f"it should be under {MAX_BYTES // 10**6} MB")


if __name__ == "__main__":
    main()
