"""What the Python tests share: running dv, and comparing its answers."""

import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT / "test/data"
BUILD = Path(os.environ.get("DV_BUILD", ROOT / "build")).resolve()
HAS_CUDA = 'cuda_root = r""' not in (BUILD / "test/lit.site.cfg.py").read_text()

IS_SANITIZED = "-fsanitize=address" in (BUILD / "CMakeCache.txt").read_text()
HAS_SERVER = "DV_BUILD_SERVER:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", TF_USE_LEGACY_KERAS="1")
os.environ.setdefault("NO_GCE_CHECK", "true")
os.environ["DV_PYTHON"] = sys.executable
os.environ.setdefault("ASAN_OPTIONS", "allow_user_poisoning=0")
os.environ.setdefault("TSAN_OPTIONS", f"suppressions={ROOT}/test/Server/threads.supp")
sys.path.append(str(DATA / "make"))

needs_cuda = pytest.mark.skipif(not HAS_CUDA, reason="built without the CUDA Toolkit")
needs_server = pytest.mark.skipif(not HAS_SERVER, reason="built without DV_BUILD_SERVER")
TARGETS = ["reference", "cpu", pytest.param("cuda-sim", marks=needs_cuda)]
CPU_FLAGS = {
    "sse2": "sse2",
    "avx2": "avx2",
    "avx2-vnni": "avx_vnni",
    "avx512": "avx512vl",
    "avx512-vnni": "avx512_vnni",
    "neon": "asimd",
    "neon-dotprod": "asimddp",
}
# The values of --cpu whose code this processor runs.
CPUS = [
    name for name, flag in CPU_FLAGS.items() if flag in Path("/proc/cpuinfo").read_text().split()
]
# Dot products change nothing for a model in floats.
FLOAT_CPUS = [name for name in CPUS if "-" not in name]
TOLERANCE = {"rtol": 1e-4, "atol": 1e-5}


def tool(name, *arguments, stdin="", status=(0,), **options):
    command = [BUILD / "bin" / name, *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, **options)
    assert done.returncode in status, f"exit {done.returncode}: {done.stderr[-3000:]}"
    return done


def dv(*arguments, **options):
    return tool("dv", *arguments, **options)


def parse_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def answer(model, requests, *flags, **options):
    """dv's answer to each request."""
    text = "".join(json.dumps(request) + "\n" for request in requests)
    done = dv("run", model, "--requests=-", *flags, stdin=text, status=(0, 1), **options)
    answers = parse_lines(done.stdout)
    assert len(answers) == len(requests), done.stderr[-3000:]
    return answers


def compile_ir(folder, target, inputs, result, body, *flags):
    """The model as a function of arrays. `body` computes %y."""
    arguments = ", ".join(f"%{name}: {kind}" for name, kind in inputs.items())
    names = ", ".join(f'"{name}"' for name in inputs)
    (folder / "m.mlir").write_text(
        f"""func.func @f({arguments}) -> {result} {{
          {body}
          return %y : {result}
        }}
        dv.entry "f" = @f [{names}] -> ["y"]"""
    )
    dv("compile", folder / "m.mlir", f"--target={target}", *flags, "-o", folder / "m.dvm")

    def run(*arrays):
        for name, array in zip(inputs, arrays):
            np.save(folder / f"{name}.npy", array)
        given = [f"--input={name}={folder / name}.npy" for name in inputs]
        dv("run", folder / "m.dvm", *given, "-o", folder)
        return np.load(folder / "y.npy")

    return run


def close(got, want, rtol=TOLERANCE["rtol"], atol=TOLERANCE["atol"]):
    """Whether two JSON values agree. Any error matches any error."""
    if isinstance(want, dict):
        if not isinstance(got, dict) or got.keys() != want.keys():
            return False
        return all(key == "error" or close(got[key], want[key], rtol, atol) for key in want)
    if isinstance(want, list):
        if not isinstance(got, list) or len(got) != len(want):
            return False
        return all(close(a, b, rtol, atol) for a, b in zip(got, want))
    if isinstance(want, float) and isinstance(got, float):
        near = math.isfinite(want) and abs(got - want) <= atol + rtol * abs(want)
        return near or got == want or (math.isnan(got) and math.isnan(want))
    return type(got) is type(want) and got == want


def assert_answers(got, want, labels=None, **tolerance):
    assert len(got) == len(want)
    wrong = [
        f"{labels[i] if labels else i}:\n  got  {str(a)[:300]}\n  want {str(b)[:300]}"
        for i, (a, b) in enumerate(zip(got, want))
        if not close(a, b, **tolerance)
    ]
    assert not wrong, f"{len(wrong)} wrong answers\n" + "\n".join(wrong[:25])


def tensorflow_loaders(model):
    """The model as Python's two loaders and as TensorFlow Serving's see it, on one CPU."""
    import replay
    import serving_loader
    import tensorflow as tf

    tf.config.set_soft_device_placement(False)
    return [
        replay.load_objects(str(model)),
        replay.load_graph(str(model), clear_devices=False),
        serving_loader.Session(model),
    ]


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
