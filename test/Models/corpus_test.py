"""Real models, with the answers that TensorFlow or the live model gave."""

import json
import re

import pytest
from support import (
    DATA,
    TARGETS,
    answer,
    assert_answers,
    dv,
    needs_cuda,
    parse_lines,
    tensorflow_loaders,
)

CASES = sorted(path.name for path in (DATA / "cases").iterdir())


class Case:
    def __init__(self, name):
        folder = DATA / "cases" / name
        settings = json.loads((folder / "case.json").read_text())
        self.tolerance = {key: settings[key] for key in ("rtol", "atol")}
        self.requests = parse_lines((folder / "requests.jsonl").read_text())
        self.expected = parse_lines((folder / "expected.jsonl").read_text())
        self.entries = sorted({request["signature_name"] for request in self.requests})
        self.source = [folder / "model", *(f"--entry={entry}" for entry in self.entries)]

    def check(self, answers):
        assert_answers(answers, self.expected, **self.tolerance)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_compiled(name, target, tmp_path):
    case = Case(name)
    dv("compile", *case.source, f"--target={target}", "-o", tmp_path / "model.dvm")
    case.check(answer(tmp_path / "model.dvm", case.requests))


@pytest.mark.parametrize("name", CASES)
def test_converted(name, tmp_path):
    import reachable
    import replay

    case, clean, again = Case(name), tmp_path / "clean", tmp_path / "again"
    dv("convert", *case.source, "-o", clean)
    for model in tensorflow_loaders(clean):
        case.check(replay.answers(model, case.requests))

    meta = reachable.meta_graph(clean)
    nodes = reachable.nodes(meta, case.entries)
    assert not any(node.device or "_class" in node.attr for node in nodes)
    ops = " ".join(node.op for node in nodes)
    assert not re.search("Collective|Nccl|TPU|CrossReplica|Cudnn", ops)
    assert "ReadVariableOp" not in ops or re.search("Assign|Scatter", ops), "left unfrozen"

    dv("convert", *case.source, "-o", again)
    assert (clean / "saved_model.pb").read_bytes() == (again / "saved_model.pb").read_bytes()
    dv("convert", clean, "-o", again, "--force")
    case.check(replay.answers(replay.load_graph(str(again)), case.requests))
    findings = json.loads(dv("check", clean, "--json").stdout)["findings"]
    assert {finding["kind"] for finding in findings} <= {"state", "randomness"}
    dv("convert", case.source[0], "-o", again, "--force")
    dv("convert", again, "-o", clean, "--force")


@needs_cuda
@pytest.mark.parametrize("name", ["vision_resnet", "text_vectorization"])
def test_cuda_file_holds_cubins_and_ptx(name, tmp_path):
    dv("compile", *Case(name).source, "--target=cuda", "-o", tmp_path / "model.dvm")
    data = (tmp_path / "model.dvm").read_bytes()
    assert b"sm_80" in data and b"sm_90" in data
    # 190 is the ELF header's number for CUDA.
    assert len(re.findall(rb"\x7fELF.{14}\xbe\x00", data, re.S)) == 2
    assert b".entry dv_conv" in data
