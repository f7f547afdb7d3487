"""The wheel, in a virtual environment of its own."""

import os
import platform
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from Models.corpus_test import Case
from support import DATA, IS_SANITIZED, ROOT, parse_lines

pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="the wheel comes from the plain build")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    return done.stdout


def check_portable(wheel, site):
    """PyPI takes it, it runs on Ubuntu 22.04, and no library of its own has a common name."""
    assert wheel.stat().st_size < 100_000_000
    if platform.libc_ver() <= ("glibc", "2.36"):
        assert int(re.search(r"manylinux_2_(\d+)_", wheel.name)[1]) <= 35
    for path in (site / "dv_compiler/native").glob("[bl]i[nb]/*"):
        for name, place in re.findall(r"(\S+) => (\S+)", run("ldd", path)):
            is_own = place.startswith(str(site)) and re.search(r"-[0-9a-f]{8}\.so", name)
            assert is_own or re.match(r"lib(c|m|gcc_s|stdc\+\+|z)\.so", name), name


def test_the_wheel(tmp_path):
    """DV_PACKAGE names something else for pip to install, such as the repository."""
    source = os.environ.get("DV_PACKAGE") or run(ROOT / "scripts/wheel", tmp_path).strip()
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    tools, [site] = tmp_path / "env/bin", (tmp_path / "env").glob("lib/*/site-packages")
    run(sys.executable, "-m", "pip", "--python", tools / "python", "install", "--no-deps", source)
    if source.endswith(".whl"):
        check_portable(Path(source), site)

    # With no compiler, linker or TensorFlow to be found.
    bare = {"env": {"PATH": str(tools)}, "cwd": tmp_path}
    for name in ("text_vectorization", "core_online_lstm"):
        case, requests = Case(name), DATA / "cases" / name / "requests.jsonl"
        run("dv", "convert", *case.source, "-o", name, **bare)
        run("dv", "compile", name, "-o", "m.dvm", **bare)
        done = subprocess.run(
            ["dv", "run", "m.dvm", f"--requests={requests}"], capture_output=True, text=True, **bare
        )
        case.check(parse_lines(done.stdout))
    imported = run("dv-translate", "--import-savedmodel", name, **bare)
    assert "dv.entry" in run("dv-opt", "--dv-pipeline", input=imported, **bare)

    # The Python tests get NumPy, pytest and TensorFlow from the project's environment.
    (site / "project.pth").write_text(sysconfig.get_path("purelib"))
    run(
        tools / "python",
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        Path(__file__).with_name("package_checks.py"),
    )
