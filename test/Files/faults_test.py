"""A kill, a full disk or a closed pipe leaves the old output whole."""

import os
import resource
import subprocess

import pytest
from Files.common import REQUEST, SCORER, constant, refusal, run, snapshot, write_graph
from support import BUILD, DATA, dv

COMMANDS = {
    "convert": ["convert", "--force"],
    "compile": ["compile"],
    "stablehlo": ["compile", "--target=stablehlo", "--external-weights"],
}


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_full_disk(kind, tmp_path):
    command = [*COMMANDS[kind], "-o", tmp_path / "out"]
    dv(*command, SCORER)
    before = snapshot(tmp_path)

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    flags = ["--target=reference"] * (kind == "compile")
    said = refusal(*command, *flags, DATA / "cases/vision_resnet/model", preexec_fn=limit_files)
    assert "cannot write" in said and "File too large" in said
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("kind", ["convert", "compile"])
def test_a_kill(kind, tmp_path):
    large = write_graph(tmp_path, constant("y", "DT_FLOAT", [30_000_000], "float_val: 1"))
    output, scratch = tmp_path / "o/out", tmp_path / "o/.out.partial"
    command = [*COMMANDS[kind], "-o", output]
    dv(*command, SCORER)
    before = snapshot(output.parent)
    with subprocess.Popen([BUILD / "bin/dv", *command, *large]) as process:
        while process.poll() is None and not (scratch / "new").exists():
            pass
        process.kill()
    assert scratch.exists(), "it was not killed while it wrote"
    assert snapshot(output.parent).items() >= before.items()
    refusal("run", scratch / "new", "--requests=-")
    dv(*command, SCORER)
    assert snapshot(output.parent) == before


def test_a_closed_pipe(tmp_path):
    reader, closed = os.pipe()
    os.close(reader)

    def start(*arguments, **streams):
        return subprocess.run([BUILD / "bin/dv", *arguments], input=REQUEST, text=True, **streams)

    for arguments in (["compile", "-o", "-"], ["inspect"], ["run", "--requests=-"]):
        done = start(*arguments, SCORER, stdout=closed, stderr=subprocess.PIPE)
        assert done.returncode == 1 and "Broken pipe" in done.stderr
    assert start("convert", SCORER, "-o", tmp_path / "clean", stderr=closed).returncode == 0
    assert run(tmp_path / "clean") == run(SCORER)
    os.close(closed)
