"""The Python package. package_test.py runs these where it is installed."""

import base64
import gc
import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import dv_compiler as dv
import numpy as np
import pytest
from Files.limits_test import LOOP
from Models.corpus_test import Case
from Server.servers import Server
from support import ROOT, needs_cuda, parse_lines

DV = Path(sys.executable).with_name("dv")
SCORER = ROOT / "examples/scorer"


def decode_bytes(item):
    return base64.b64decode(item["b64"]) if "b64" in item else item


def load_ir(folder, text):
    (folder / "m.mlir").write_text(text)
    return dv.load(folder / "m.mlir")


@pytest.mark.parametrize("name", ["text_vectorization", "core_online_lstm"])
def test_answers_beside_tensorflow(name, tmp_path):
    import replay

    case, answers = Case(name), []
    dv.convert(case.source[0], tmp_path / "clean", entry=case.entries)
    dv.compile(tmp_path / "clean", tmp_path / "m.dvm")
    model = dv.load(tmp_path / "m.dvm")
    assert sorted(model) == case.entries
    for request in case.requests:
        try:
            inputs = json.loads(json.dumps(request["inputs"]), object_hook=decode_bytes)
            outputs = model[request["signature_name"]](**inputs)
            answers.append(
                {"outputs": {key: replay.encode(value) for key, value in outputs.items()}}
            )
        except dv.DvError as error:
            answers.append({"error": str(error)})
    case.check(answers)


def test_a_model_is_verified_and_served():
    case = Case("text_vectorization")
    assert dv.verify(case.source[0], entry=case.entries)["agree"]
    with Server(case.source[0], program=DV) as server:
        answers = [server.post("/v1/models/model:predict", line)[1] for line in case.requests]
    # Serving's format leaves out the name of an only output.
    case.check([{"outputs": {"logits": answer["outputs"]}} for answer in answers])


def test_sentencepiece_beside_tensorflow_text(tmp_path):
    import tensorflow as tf
    import tensorflow_text
    from cases.tokenizers import RULES, train

    tokenizer = tensorflow_text.SentencepieceTokenizer(train("unigram", RULES))

    @tf.function(input_signature=[tf.TensorSpec([], tf.string, "x")])
    def serve(x):
        return {"ids": tokenizer.tokenize(x)}

    tf.saved_model.save(tokenizer, tmp_path / "model", serve)
    ids = dv.load(tmp_path / "model")(x="some words")["ids"]
    assert ids.tolist() == serve("some words")["ids"].numpy().tolist()
    assert "/native/lib/libdv-sentencepiece.so" in Path("/proc/self/maps").read_text()


def test_nvidias_packages_stand_in_for_a_toolkit(tmp_path, monkeypatch):
    toolkit = tmp_path / "nvidia/cu13"
    (toolkit / "bin").mkdir(parents=True)
    (toolkit / "bin/ptxas").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("CUDA_HOME", raising=False)
    with pytest.raises(dv.DvError, match=f"which are not in {toolkit}"):
        dv.compile(SCORER, tmp_path / "m.dvm", target="cuda")
    monkeypatch.setenv("CUDA_HOME", "/chosen")
    with pytest.raises(dv.DvError, match="which are not in /chosen"):
        dv.compile(SCORER, tmp_path / "m.dvm", target="cuda")


@pytest.mark.skipif("DV_OLD_LIBC" not in os.environ, reason="needs an older glibc")
def test_under_an_older_glibc(tmp_path):
    """DV_OLD_LIBC is a conda environment with a sysroot and the C++ libraries."""
    prefix, case = Path(os.environ["DV_OLD_LIBC"]), Case("text_vectorization")
    [loader] = prefix.glob("*/sysroot/lib64/ld-linux-*")
    program = Path(dv.__file__).parent / "native/bin/dv"
    command = [loader, "--inhibit-cache", "--library-path", f"{loader.parent}:{prefix}/lib"]
    listed = subprocess.check_output([*command, "--list", program], text=True)
    assert not re.search("=> (/usr)?/lib", listed)
    subprocess.run([*command, program, "compile", *case.source, "-o", tmp_path / "m"], check=True)
    requests = "".join(json.dumps(request) + "\n" for request in case.requests)
    run = [*command, program, "run", tmp_path / "m", "--requests=-"]
    case.check(
        parse_lines(subprocess.run(run, input=requests, capture_output=True, text=True).stdout)
    )


def test_reports_and_options():
    assert "serving_default" in str(dv.inspect(SCORER)["entries"])
    assert "replicas" in {finding["kind"] for finding in dv.check(SCORER)}
    narrow = dv.load(SCORER, input_shape={"x": [2, None]}, target="reference")["serving_default"]
    assert narrow.inputs == {"x": dv.Port("float32", (2, 3))}
    bound = dv.load(SCORER, bind={"x": np.array([[1, 0, 2]])})
    assert bound()["score"] == pytest.approx([0.88187], abs=1e-5)


def test_errors_carry_the_diagnostic(tmp_path):
    model = dv.load(SCORER)
    for action, kind, cause in [
        (lambda: dv.check(tmp_path), dv.DvError, "no saved_model.pb"),
        (lambda: dv.load(tmp_path / "m.dvm"), dv.DvError, "No such file"),
        (lambda: dv.load(SCORER, taget="cpu"), TypeError, "--target"),
        (lambda: model["none"], KeyError, "serving_default"),
        (lambda: model(y=1), TypeError, "by name: x"),
        (lambda: model([[1, 2]]), dv.DvError, r"must be float32\[\?, 3\]"),
        (lambda: model([["a"] * 3]), dv.DvError, "the input 'x': expected float32"),
    ]:
        with pytest.raises(kind, match=cause):
            action()
    assert model([[1, 0, 2]])["earlier_calls"] == 0


def test_arrays_are_never_shared_with_state(tmp_path):
    model = load_ir(
        tmp_path,
        """!t = tensor<2xi8>
        dv.variable @last = dense<7> : !t
        func.func @f(%x: !t) -> (!t, !t) {
          %old = dv.read @last : !t
          dv.assign @last, %x : !t
          return %old, %x : !t, !t
        }
        dv.entry "f" = @f ["x"] -> ["old", "same"]""",
    )
    x = np.array([1, 2], "int8")
    first = model(x)
    x[:], first["old"][:] = 0, 0
    second = model(np.arange(4, dtype=">i8")[::-2])
    with pytest.raises(dv.DvError, match="does not fit"):
        model([1, 300])
    del model
    gc.collect()
    assert [a.tolist() for a in (first["same"], second["old"], second["same"])] == [
        [1, 2],
        [1, 2],
        [3, 1],
    ]


def test_other_threads_run_during_a_call(tmp_path):
    (tmp_path / "m.mlir").write_text(LOOP)
    program = f"""
        import dv_compiler, os, threading, time
        threading.Thread(target=dv_compiler.load("{tmp_path}/m.mlir"), args=[True]).start()
        time.sleep(0.3)
        os._exit(0)"""
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True, timeout=60)


def check_served(block, folder):
    """The tutorial's server, on ports of the test's own."""
    serve, curl = block.splitlines()
    with Server(folder / serve.removeprefix("$ dv serve "), program=DV) as server:
        call = shlex.split(curl.removeprefix("$ ").replace(":8501/", f":{server.rest_port}/"))
        printed = subprocess.check_output(call, env=os.environ | {"no_proxy": "*"})
    assert json.loads(printed)["outputs"]["score"][0] > 0.9


@pytest.mark.parametrize("page", ["python.md", "tutorial.md"])
def test_the_manual(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    blocks = re.findall(
        r"^```(python|sh|console)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S
    )
    assert blocks
    path = {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    for language, block in blocks:
        if language == "console":
            check_served(block, tmp_path)
            continue
        # AutoGraph reads a function's source, so it needs a file.
        (tmp_path / "block").write_text(block)
        runner = [sys.executable] if language == "python" else ["bash", "-e"]
        subprocess.run([*runner, "block"], cwd=tmp_path, env=os.environ | path, check=True)


def test_inputs_in_a_dictionary():
    model = dv.load(SCORER)
    assert model({"x": [[1, 0, 2]]})["score"] == pytest.approx([0.88187], abs=1e-5)
    assert "'serving_default': <Entry (x: float32[?, 3]) -> (" in repr(model)


def test_an_input_with_a_default(tmp_path):
    model = load_ir(
        tmp_path,
        """func.func @f(%x: tensor<i32> {dv.default = dense<7> : tensor<i32>}) -> tensor<i32> {
          return %x : tensor<i32>
        }
        dv.entry "f" = @f ["x"] -> ["y"]""",
    )
    assert (model()["y"], model(x=1)["y"]) == (7, 1)


def test_verify(tmp_path):
    report = dv.verify(SCORER)
    assert report["agree"] and report["first"].startswith("TensorFlow")
    dv.compile(SCORER, tmp_path / "right.dvm")
    dv.compile(SCORER, tmp_path / "wrong.dvm", bind={"x": [[9, 9, 9]]})
    assert not dv.verify(tmp_path / "right.dvm", tmp_path / "wrong.dvm")["agree"]


def test_a_timeout_and_a_cancellation(tmp_path):
    entry = load_ir(tmp_path, LOOP)["f"]
    assert not entry.writes_state
    with pytest.raises(dv.Interrupted, match="deadline"):
        entry.run({"go": True}, timeout=0.01)
    cancellation = dv.Cancellation()
    threading.Timer(0.01, cancellation.cancel).start()
    with pytest.raises(dv.Interrupted, match="cancelled"):
        entry.run({"go": True}, cancellation=cancellation)
    with pytest.raises(ValueError, match="negative"):
        entry.run({"go": True}, timeout=-1)
    assert not entry.run({"go": False}, timeout=600, cancellation=dv.Cancellation())["y"]


def test_saved_state(tmp_path):
    first, second = dv.load(SCORER), dv.load(SCORER)
    assert first in [second, first] and len({first, first, second}) == 2 and first != second
    entry = first["serving_default"]
    assert entry.writes_state and not entry.has_independent_rows
    first([[1, 0, 2]])
    first.save_state(tmp_path / "state")
    with pytest.raises(dv.DvError, match=r"no state\.index") as refused:
        second.load_state(tmp_path)
    assert not isinstance(refused.value, dv.Interrupted)
    second.load_state(tmp_path / "state")
    assert second([[1, 0, 2]])["earlier_calls"] == 1


class Foreign:
    """Another library's array, which dv knows only through DLPack."""

    def __init__(self, array, device):
        self.__dlpack__ = lambda stream: array.__dlpack__()
        self.__dlpack_device__ = lambda: device


@needs_cuda
def test_arrays_pass_between_models_on_the_gpu(tmp_path):
    (tmp_path / "m.mlir").write_text("""
      func.func @f(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
        %y = graph.op "Square"(%x) : (tensor<?x2xf32>) -> tensor<?x2xf32>
        return %y : tensor<?x2xf32>
      }
      dv.entry "f" = @f ["x"] -> ["y"]""")
    first, second = (dv.load(tmp_path / "m.mlir", target="cuda-sim")["f"] for _ in range(2))
    squares = first.run({"x": [[1, 2], [3, 4]]}, on_device=True)["y"]
    assert (squares.dtype, squares.shape) == ("float32", (2, 2))
    powers = second(Foreign(squares, squares.__dlpack_device__()))["y"]
    del squares, second
    gc.collect()
    assert first.run({"x": powers}, on_device=False)["y"].tolist() == [[1, 256], [6561, 65536]]

    # NumPy reads the capsule as far as its device.
    with pytest.raises((BufferError, RuntimeError), match="Unsupported device"):
        np.from_dlpack(powers)
    for array, device, message in [
        (np.ones((2, 2), "float32"), (2, 1), "it is on GPU 1"),
        (np.ones((2, 2), "int32"), (2, 0), "expected float32"),
        (np.ones((2, 2), "float32").T, (2, 0), "must be contiguous"),
    ]:
        with pytest.raises(dv.DvError, match=message):
            first(Foreign(array, device))
    with pytest.raises(dv.DvError, match="not compiled for CUDA"):
        dv.load(tmp_path / "m.mlir")(powers)
