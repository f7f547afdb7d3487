"""The bundle for a machine with a GPU, against the simulated driver."""

import os
import re
import subprocess
import sys
import tarfile

from support import ROOT, needs_cuda


@needs_cuda
def test_the_bundle_runs_and_can_fail(tmp_path):
    archive, cases = tmp_path / "bundle.tar.gz", ["text_vectorization", "core_online_lstm"]
    script = ROOT / "bench/gpu/bundle.py"
    subprocess.run([sys.executable, script, "--simulated", "-o", archive, *cases], check=True)
    with tarfile.open(archive) as opened:
        opened.extractall(tmp_path)
        assert not any(re.search("LLVM|MLIR", name) for name in opened.getnames())

    def run():
        # This Python has JAX.
        path = {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
        command = [tmp_path / "gpu-check/run"]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | path)

    done = run()
    assert done.returncode == 0 and "2 models passed, 0 failed" in done.stdout
    timed = re.findall(r"^(\w+) +\d+\.\d+", done.stdout, re.M)
    assert {"softmax", "product", "product_tf32_cublas"} <= set(timed)
    assert timed.count("softmax") == 2, "XLA was not timed"
    precisions = re.findall(r"^vision_resnet\.(\w+) +1 +\d+\.\d+ +\d+\.\d+", done.stdout, re.M)
    assert precisions == 2 * ["bfloat16", "float16", "float32", "tf32"]
    assert "geometric mean" in done.stdout

    answers = tmp_path / "gpu-check/cases/text_vectorization/expected.jsonl"
    answers.write_text(answers.read_text().replace("0.", "1.", 1))
    done = run()
    assert done.returncode == 1 and "FAIL text_vectorization: request 1" in done.stdout
