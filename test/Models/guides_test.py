"""Models after the guides of Keras and its libraries, against TensorFlow's answers.

They need the packages in guides/requirements.txt, and run only if DV_GUIDES names a folder, which
keeps them for the next run.
"""

import os
from pathlib import Path

import pytest
from support import TARGETS, answer, assert_answers, dv

if "DV_GUIDES" not in os.environ:
    pytest.skip("DV_GUIDES is not set", allow_module_level=True)

import replay
from guides import MODELS


@pytest.fixture(scope="module", params=MODELS, ids=lambda make: make.__name__)
def saved(request):
    case = Path(os.environ["DV_GUIDES"], request.param.__name__)
    if not (case / "expected.jsonl").exists():
        case.mkdir(parents=True, exist_ok=True)
        requests = [
            line | {"inputs": {name: replay.encode(x) for name, x in line["inputs"].items()}}
            for line in request.param(case / "model")
        ]
        expected = replay.answers(replay.load_graph(str(case / "model")), requests)
        assert not any("error" in line for line in expected), expected
        replay.write_lines(case / "requests.jsonl", requests)
        replay.write_lines(case / "expected.jsonl", expected)
    lines = (replay.read_lines(case / name) for name in ("requests.jsonl", "expected.jsonl"))
    return case / "model", *lines


@pytest.mark.parametrize("target", TARGETS)
def test_compiled(saved, target):
    model, requests, expected = saved
    assert_answers(answer(model, requests, f"--target={target}"), expected, atol=1e-4)


def test_converted(saved, tmp_path):
    model, requests, expected = saved
    dv("convert", model, "-o", tmp_path / "clean")
    got = replay.answers(replay.load_graph(str(tmp_path / "clean")), requests)
    assert_answers(got, expected, atol=1e-4)
