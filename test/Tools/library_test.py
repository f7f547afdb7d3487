"""The examples that use dv as a library, built against an installed tree."""

import re
import subprocess

import pytest
from support import BUILD, ROOT, assert_answers, parse_lines

SETTINGS = (BUILD / "CMakeCache.txt").read_text()


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    return done.stdout


def setting(name):
    return re.search(rf"^{name}:\w+=(.*)", SETTINGS, re.M)[1]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    run("cmake", "--install", BUILD, "--prefix", folder / "installed")
    # The tree must not depend on where it was put.
    (folder / "installed").rename(folder / "moved")

    def build_example(name):
        kept = ["CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER", "CMAKE_EXE_LINKER_FLAGS"]
        flags = [f"-D{key}={setting(key)}" for key in kept]
        # A sanitized library needs the same of its users.
        flags += [f"-DCMAKE_{kind}_FLAGS={setting('CMAKE_CXX_FLAGS')}" for kind in ("C", "CXX")]
        source, prefix = ROOT / "examples" / name, f"-DCMAKE_PREFIX_PATH={folder / 'moved'}"
        run("cmake", "-GNinja", "-S", source, "-B", folder / name, prefix, *flags)
        run("cmake", "--build", folder / name)
        return folder / name

    return build_example


def test_a_compiler_places_its_own_ops(build):
    program = ROOT / "examples/compiler/step.mlir"
    run("FileCheck-22", program, input=run(build("compiler") / "toyc", program))


def test_a_c_program_serves_from_several_threads(build, tmp_path):
    server, model = build("server"), tmp_path / "scorer.dvm"
    run(server / "build-model", ROOT / "examples/scorer", tmp_path / "clean")
    run(server / "build-model", tmp_path / "clean", model, "--entry=serving_default")
    last = {"outputs": {"earlier_calls": 1000, "score": [0.88187], "trained_rows": 64}}
    scores = [{"thread": i, "score": 0.88187} for i in range(4)]
    assert_answers(parse_lines(run(server / "serve", model)), [*scores, last])
    assert not re.search("LLVM|MLIR", run("ldd", server / "serve"))

    for command, cause in [
        (["build-model", ROOT / "examples/scorer", model, "--entry=none"], "none"),
        (["build-model", ROOT / "examples/scorer", model, "--fast"], "'--fast' is not a flag"),
        (["build-model", ROOT / "examples/scorer", model, "--tf32"], "is for --target=cuda"),
        (["serve", ROOT / "README.md"], "not a .dvm file"),
    ]:
        done = subprocess.run([server / command[0], *command[1:]], capture_output=True, text=True)
        assert done.returncode == 1 and cause in done.stderr
