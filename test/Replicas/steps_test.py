"""Training steps traced under MirroredStrategy, saved, and held against the live model."""

import json
import subprocess
import sys

import pytest
import steps
from support import answer, assert_answers, dv, parse_lines, tensorflow_loaders


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """In a process of its own, since logical devices are fixed when TensorFlow starts."""
    folder = tmp_path_factory.mktemp("steps")
    done = subprocess.run([sys.executable, steps.__file__, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return folder


@pytest.mark.parametrize("name", steps.STEPS)
def test_saved_step_trains_as_the_live_one_did(saved, name, tmp_path):
    import replay

    requests, expected = (
        parse_lines((saved / name / f"{part}.jsonl").read_text())
        for part in ("requests", "expected")
    )
    assert json.dumps(expected[0]) != json.dumps(expected[-1]), "the step changes nothing"
    for target in ("reference", "cpu"):
        assert_answers(answer(saved / name, requests, f"--target={target}"), expected)
    dv("convert", saved / name, "-o", tmp_path / "clean")
    for model in tensorflow_loaders(tmp_path / "clean"):
        assert_answers(replay.answers(model, requests), expected)
