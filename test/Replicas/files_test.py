"""Odd saved files, held against the live model. What a file leaves open gets a message."""

import json
import subprocess
import sys

import files
import pytest
from support import answer, assert_answers, dv, parse_lines, tensorflow_loaders

REQUESTS = [{"signature_name": "serving_default", "inputs": {"x": x}} for x in (1.0, 4.0)]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """In a process of its own, since logical devices are fixed when TensorFlow starts."""
    folder = tmp_path_factory.mktemp("files")
    done = subprocess.run([sys.executable, files.__file__, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return folder


@pytest.mark.parametrize("name", [case.__name__ for case in files.CASES])
def test_it_answers_as_the_live_model_does(saved, name, tmp_path):
    import replay

    expected = parse_lines((saved / name / "expected.jsonl").read_text())
    assert_answers(answer(saved / name, REQUESTS), expected)
    said = dv("convert", saved / name, "-o", tmp_path / "clean").stderr
    assert ("warning" in said) == (name == "full_device_name"), said
    for model in tensorflow_loaders(tmp_path / "clean"):
        assert_answers(replay.answers(model, REQUESTS), expected)


def test_check_offers_no_cure_for_a_file_in_doubt(saved):
    done = dv("check", saved / "full_device_name", "--json", status=(1,))
    findings = {finding["kind"]: finding for finding in json.loads(done.stdout)["findings"]}
    assert not findings["replicas"]["remedy"].startswith("dv convert")
    assert "AssignVariableOp" in findings["repair"]["where"]
    assert "tf.device" in findings["repair"]["consequence"]


def test_shards_need_a_signature(saved):
    said = dv("inspect", saved / "sharded", "--entry=step", status=(1,)).stderr
    assert "shards of 'table'" in said and "as a signature" in said
