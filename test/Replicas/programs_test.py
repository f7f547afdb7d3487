"""Random tf.distribute programs, saved and held against the live model.

DV_RANDOM_PROGRAMS=2000 runs more of them. DV_PROGRAMS_FOLDER keeps them for the next run, since
TensorFlow takes far longer to write them than dv to check them.
"""

import collections
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import close, dv, parse_lines

COUNT = int(os.environ.get("DV_RANDOM_PROGRAMS", 40))
# TensorFlow's memory grows with each program, so a process writes only so many.
BATCH = 50
TOLERANCE = {"rtol": 1e-4, "atol": 1e-4}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """In processes of their own, since logical devices are fixed when TensorFlow starts."""
    root = Path(os.environ.get("DV_PROGRAMS_FOLDER") or tmp_path_factory.mktemp("programs"))
    for first in range(0, COUNT, BATCH):
        last = min(first + BATCH, COUNT)
        if not (root / f"{last - 1}/case.json").exists():
            script = Path(__file__).with_name("programs.py")
            command = [sys.executable, script, root, str(first), str(last)]
            done = subprocess.run(command, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr[-3000:]
    return [root / str(seed) for seed in range(COUNT)]


def compiled(case, target):
    """dv's messages, and its answers or None."""
    requests = f"--requests={case / 'requests.jsonl'}"
    done = dv("run", case / "model", requests, f"--target={target}", status=(0, 1))
    return done.stderr, parse_lines(done.stdout) or None


def converted(case, folder):
    import replay
    import tensorflow as tf

    done = dv("convert", case / "model", "-o", folder, "--force", status=(0, 1))
    if done.returncode:
        return done.stderr, None
    tf.config.set_soft_device_placement(False)
    if int(case.name) % 2:
        model = replay.load_objects(str(folder))
    else:
        model = replay.load_graph(str(folder), clear_devices=False)
    return done.stderr, replay.answers(model, replay.read_lines(case / "requests.jsonl"))


def judge(case, messages, answers):
    if answers is None:
        return "refused"
    if close(answers, parse_lines((case / "expected.jsonl").read_text()), **TOLERANCE):
        return "right"
    # A file does not always show which mirror was read under a user's device. That matters only
    # if the mirrors differ, so only there does a warning of that excuse an answer.
    statements = json.loads((case / "case.json").read_text())["statements"]
    excused = "(W1)" in messages and "Across.device" in statements
    return "warned" if excused else "silently wrong"


def test_dv_answers_as_the_live_model_does(cases, tmp_path):
    routes = {
        "reference": lambda case: compiled(case, "reference"),
        "cpu": lambda case: compiled(case, "cpu"),
        "convert": lambda case: converted(case, tmp_path / "clean"),
    }
    for route, run in routes.items():
        seeds = collections.defaultdict(list)
        for case in cases:
            seeds[judge(case, *run(case))].append(case.name)
        right = len(seeds.pop("right", []))
        print(f"{route}: {right} of {COUNT} are right; {dict(seeds)}")
        assert "silently wrong" not in seeds, (route, seeds)
        assert right >= 0.97 * COUNT, (route, seeds)

    # The programs are worth as much as they vary.
    described = [json.loads((case / "case.json").read_text()) for case in cases]
    assert {about["replicas"] for about in described} == {2, 3, 4}
    assert {about["style"] for about in described} >= {"default", "in scope", "expanded"}
    assert {statement for about in described for statement in about["statements"]} >= {
        *(f"Across.{name}" for name in ("run", "update", "branch", "loop", "device", "metric")),
        *(f"Replica.{name}" for name in ("merge_call", "all_reduce", "unlike", "train", "loop")),
    }
