"""Calls from several threads on one instance. DV_THREADS_BUILD adds ThreadSanitizer."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from Files.common import REQUEST, SCORER
from Models.corpus_test import Case
from support import BUILD, DATA, IS_SANITIZED, TARGETS, assert_answers, dv, parse_lines, tool

RUNNER = Path(os.environ.get("DV_THREADS_BUILD", BUILD)) / "bin/dv-runtime-only"
THREADS = 4


def serve(folder, source, requests):
    dv("compile", *source, "-o", folder / "m.dvm")
    command = [RUNNER, folder / "m.dvm", str(THREADS)]
    done = subprocess.run(command, input=requests, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return parse_lines(done.stdout)


@pytest.mark.parametrize("target", TARGETS)
def test_no_update_is_lost_or_seen_twice(target, tmp_path):
    answers = serve(tmp_path, [SCORER, f"--target={target}"], f'{REQUEST}\n{{"inputs": 1}}\n' * 200)
    assert all("error" in line for line in answers[1::2])
    calls = sorted(line["outputs"]["earlier_calls"] for line in answers[::2])
    assert calls == list(range(200 * THREADS))


@pytest.mark.parametrize(
    "name", ["vision_resnet", "text_wide_deep", "recsys_dlrm", "sequence_bilstm"]
)
def test_each_thread_gets_its_own_answers(name, tmp_path):
    case, requests = Case(name), (DATA / "cases" / name / "requests.jsonl").read_text()
    answers = serve(tmp_path, case.source, requests * 10)
    assert_answers(answers, case.expected * 10 * THREADS, **case.tolerance)


MIXED = """
    !t = tensor<64xf32>
    !h = tensor<64x!dv.string>
    dv.variable @a = dense<0.0> : !t
    dv.variable @b = dense<0.0> : !t
    func.func @write(%x: !t) -> !t {
      dv.assign_add @a, %x : !t
      dv.assign_sub @b, %x : !t
      %a = dv.read @a : !t
      return %a : !t
    }
    // On a GPU, the host op needs a mirror of the variable.
    func.func @read() -> (!t, !h) {
      %a = dv.read @a : !t
      %b = dv.read @b : !t
      %sum = graph.op "AddV2"(%a, %b) : (!t, !t) -> !t
      %text = graph.op "AsString"(%a) : (!t) -> !h
      return %sum, %text : !t, !h
    }
    dv.entry "write" = @write ["x"] -> ["a"]
    dv.entry "read" = @read [] -> ["sum", "text"]"""


@pytest.mark.parametrize("target", TARGETS)
def test_readers_never_see_half_a_write(target, tmp_path):
    (tmp_path / "m.mlir").write_text(MIXED)
    write = json.dumps({"signature_name": "write", "inputs": [1] * 64})
    read = json.dumps({"signature_name": "read", "inputs": {}})
    source = [tmp_path / "m.mlir", f"--target={target}"]
    answers = [x["outputs"] for x in serve(tmp_path, source, f"{write}\n{read}\n{read}\n" * 50)]
    assert sorted(x["a"][0] for x in answers[::3]) == list(range(1, 50 * THREADS + 1))
    for written, *reads in zip(answers[::3], answers[1::3], answers[2::3]):
        for seen in reads:
            assert seen["sum"] == [0] * 64 and len(set(seen["text"])) == 1
            assert float(seen["text"][0]) >= written["a"][0]


LOOPING = """
    !t = tensor<?xf32>
    !n = tensor<i32>
    dv.variable @calls = dense<0> : !n
    func.func @f(%x: !t, %n: !n) -> (!t, tensor<1xi32>) {
      %one = dv.constant dense<1> : !n
      dv.assign_add @calls, %one : !n
      %r:2 = scf.while (%v = %x, %i = %n) : (!t, !n) -> (!t, !n) {
        %go = graph.truth %i : !n
        scf.condition(%go) %v, %i : !t, !n
      } do {
      ^bb0(%v: !t, %i: !n):
        %less = graph.op "Sub"(%i, %one) : (!n, !n) -> !n
        %more = graph.truth %less : !n
        %next = scf.if %more -> !t {
          %y = graph.op "Tanh"(%v) : (!t) -> !t
          scf.yield %y : !t
        } else {
          scf.yield %v : !t
        }
        scf.yield %next, %less : !t, !n
      }
      %shape = graph.op "Shape"(%r#0) : (!t) -> tensor<1xi32>
      return %r#0, %shape : !t, tensor<1xi32>
    }
    dv.entry "f" = @f ["x", "n"] -> ["y", "shape"]"""


@pytest.mark.skipif(IS_SANITIZED, reason="ASan has its own allocator")
@pytest.mark.parametrize("name", ["loop", "vision_resnet", "recsys_dlrm"])
def test_a_numeric_model_allocates_nothing_in_steady_state(name, tmp_path):
    if name == "loop":
        (tmp_path / "m.mlir").write_text(LOOPING)
        source, request = [tmp_path / "m.mlir"], {"inputs": {"x": [1, 2], "n": 3}}
    else:
        source, request = Case(name).source, Case(name).requests[0]
    dv("compile", *source, "-o", tmp_path / "m.dvm")
    done = tool("dv-throughput", tmp_path / "m.dvm", "-", 0.001, stdin=json.dumps(request))
    assert json.loads(done.stdout)["allocations"] == 0
