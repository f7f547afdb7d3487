"""The commands as a user meets them: answers, errors, exit statuses and files."""

import json
import os
import re
import resource
import shutil
import subprocess

import numpy as np
import pytest
from support import BUILD, DATA, IS_SANITIZED, ROOT, answer, dv, needs_cuda, parse_lines, tool

SCORER = ROOT / "examples/scorer"
GOOD = {"inputs": {"x": [[1, 0, 2]]}}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "scorer.dvm"
    dv("compile", SCORER, "-o", path)
    return path


def refusal(*arguments, **options):
    return dv(*arguments, status=(1,), **options).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["frobnicate"],
        ["convert"],
        ["convert", SCORER],
        ["compile", SCORER, "-o", "x", "--target=tpu"],
        ["compile", SCORER, "-o", "x", "--arch=sm_90"],
        ["compile", SCORER, "-o", "x", "--emit=ptx", "--target=cpu"],
        ["compile", SCORER, "-o", "x", "--status"],
        ["compile", SCORER, "-o", "x", "--bind=x"],
        ["run", SCORER],
        ["run", SCORER, "--requests=-", "--replicas=0"],
        ["bench"],
    ],
)
def test_a_wrong_call_exits_2(arguments):
    assert dv(*arguments, status=(2,)).stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--host=x"], "expected a command before '--host' (see"),
        (["run", SCORER, "--host=x"], "'dv run' has no option '--host' (see"),
        (["run", SCORER, "-hx"], "'dv run' has no option '-hx' (see"),
        (["convert", SCORER, "--quantize=int8"], "'--quantize'; it is for check, compile, run"),
        (["compile", SCORER, "--targt", "cpu"], "'--targt'; did you mean '--target'?"),
        (["run", SCORER, "--requests", "-", "--timeout", "-1"], "--timeout cannot be negative"),
    ],
)
def test_an_unknown_option_is_named(arguments, said):
    assert said in dv(*arguments, status=(2,)).stderr


@pytest.mark.parametrize(
    ("command", "name", "written"),
    [
        (["compile"], "m.onnx", "a .dvm file"),
        (["compile"], "m.mlir", "a .dvm file"),
        (["compile", "--target=stablehlo"], "m.dvm", "a StableHLO module"),
        (["convert"], "m.tflite", "a SavedModel folder"),
        (["compile"], "m.bin", None),
        (["compile", "--emit=core"], "m.mlir", None),
    ],
)
def test_a_misleading_extension_gets_a_warning(command, name, written, tmp_path):
    said = dv(*command, SCORER, "-o", tmp_path / name).stderr
    assert re.findall("will be (.*), whatever its name says", said) == [written] * bool(written)


@pytest.mark.skipif(IS_SANITIZED, reason="the sanitizer needs more address space")
def test_threads_that_cannot_start(compiled):
    def limit():
        resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, 8 << 20))
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    said = refusal("run", compiled, "--requests=-", "--threads=1024", preexec_fn=limit)
    assert "cannot start 1024 threads" in said


def test_help_for_a_reader_that_has_left():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([BUILD / "bin/dv", "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_profile_tells_the_uses_of_a_kernel_apart(tmp_path):
    scope, square = "model/" + "block/" * 30, "tensor<8x8xf32>"
    (tmp_path / "m.mlir").write_text(f"""
        func.func @f(%x: {square}, %w: {square}) -> {square} {{
          %0 = graph.op "MatMul"(%x, %w) : ({square}, {square}) -> {square} loc("{scope}first")
          %1 = graph.op "MatMul"(%0, %w) : ({square}, {square}) -> {square} loc("{scope}second")
          return %1 : {square}
        }}
        dv.entry "f" = @f ["x", "w"] -> ["y"]""")
    shown = dv("bench", tmp_path / "m.mlir", "--profile").stdout
    assert re.search(r" 2 .*dv_dot\S* +\.\.\.\S*/first\n +also \.\.\.\S*/second\n", shown)


def test_every_form_of_request(compiled):
    row = [1, 0, 2]
    forms = [GOOD, {"inputs": [row]}, {"instances": [row]}, {"instances": [{"x": row}]}]
    scores = [line["outputs"]["score"] for line in answer(compiled, forms)]
    assert scores == [[pytest.approx(0.88187, abs=1e-5)]] * 4


def test_a_failed_request_does_not_stop_the_next(compiled):
    bad = {
        '{"inputs": {"x": [[1, 2]]}}': "must be float32[?, 3], not float32[1, 2]",
        '{"inputs": {"y": 1}}': "has no input 'y'; it takes: x",
        '{"inputs": {}}': "the input 'x': it is missing",
        '{"signature_name": "a\\"b"}': "there is no entry 'a\"b'",
        '{"inputs": [[1, 2': "invalid JSON",
    }
    text = "\n".join([*bad, json.dumps(GOOD)])
    *errors, last = parse_lines(dv("run", compiled, "--requests=-", stdin=text, status=(1,)).stdout)
    for line, cause in zip(errors, bad.values(), strict=True):
        assert cause in line["error"]
    assert last["outputs"]["earlier_calls"] == 0


@pytest.mark.parametrize("layout", ["<f4", ">f4", "fortran"])
def test_npy(compiled, layout, tmp_path):
    x = np.array([[1, 0, 2], [0, 1, 0]], "float32")
    np.save(tmp_path / "x.npy", np.asfortranarray(x) if layout == "fortran" else x.astype(layout))
    dv("run", compiled, f"--input=x={tmp_path / 'x.npy'}", "-o", tmp_path / "out")
    assert np.load(tmp_path / "out/score.npy") == pytest.approx([0.88187, 0.11944], abs=1e-5)
    assert np.load(tmp_path / "out/trained_rows.npy") == 64


def test_bench(compiled):
    [line] = parse_lines(
        dv("bench", compiled, "--requests=-", "--json", stdin=json.dumps(GOOD)).stdout
    )
    assert line["median_ms"] >= line["min_ms"] > 0


def test_bench_makes_up_inputs(compiled):
    assert "serving_default: median" in dv("bench", compiled).stdout
    said = refusal("bench", DATA / "cases/tf1_estimator/model", "--entry=classification")
    assert "made-up inputs" in said and "--requests" in said


@pytest.mark.parametrize("command", ["inspect", "check", "convert", "compile", "run", "bench"])
def test_help(command):
    text = dv(command, "--help").stdout
    assert command in dv("--help").stdout and text == dv("help", command).stdout
    options, examples = (set(re.findall(r"--[\w-]+", part)) for part in text.split("Examples:"))
    assert examples and examples <= options
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert [option for option in options if option not in manual] == []


def test_a_mistyped_name_gets_a_suggestion(compiled):
    assert "Did you mean 'convert'" in dv("conver", status=(2,)).stderr
    assert "did you mean 'serving_default'" in refusal("inspect", SCORER, "--entry=serving_defualt")
    entry, name = answer(compiled, [{"signature_name": "serving-default"}, {"inputs": {"X": 1}}])
    assert (
        "did you mean 'serving_default'" in entry["error"] and "did you mean 'x'" in name["error"]
    )


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_progress_and_colour(no_color, tmp_path):
    os.mkfifo(slow := tmp_path / "slow.mlir")
    ours, theirs = os.openpty()
    settings = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    with subprocess.Popen([BUILD / "bin/dv", "inspect", slow], stderr=theirs, env=settings):
        assert os.read(ours, 1) == b"\r"
        slow.write_text("wrong")
    shown = os.read(ours, 4096)
    assert shown.startswith(b"dv: reading, 1 s") and b"\r\x1b[K" in shown
    assert (b"31merror" in shown) == (not no_color)


def test_the_runtime_needs_no_llvm(compiled):
    assert b"libLLVM" not in (BUILD / "bin/dv-runtime-only").read_bytes()
    [line] = parse_lines(tool("dv-runtime-only", compiled, stdin=json.dumps(GOOD)).stdout)
    assert line["outputs"]["trained_rows"] == 64


def test_input_shape_narrows():
    [fits, other] = answer(SCORER, [GOOD, {"inputs": [[1, 2, 3]] * 2}], "--input-shape=x=1,?")
    assert "outputs" in fits and "must be float32[1, 3]" in other["error"]
    assert "declares it as" in refusal("run", SCORER, "--requests=-", "--input-shape=x=1,4")
    assert "no entry has such an input" in refusal(
        "run", SCORER, "--requests=-", "--input-shape=y="
    )


def test_one_error_lists_every_unsupported_op(tmp_path):
    (tmp_path / "m.mlir").write_text("""
        func.func @f(%x: tensor<f32>) -> tensor<f32> {
          %0 = graph.op "Spence"(%x) : (tensor<f32>) -> tensor<f32> loc("first")
          %1 = graph.op "Spence"(%0) : (tensor<f32>) -> tensor<f32> loc("second")
          %2 = graph.op "Vendor>Op"(%1) : (tensor<f32>) -> tensor<f32> loc("third")
          %3 = graph.op "Sigmiod"(%2) : (tensor<f32>) -> tensor<f32> loc("fourth")
          return %3 : tensor<f32>
        }
        dv.entry "f" = @f ["x"] -> ["y"]""")
    said = refusal("compile", tmp_path / "m.mlir", "-o", tmp_path / "m.dvm")
    assert said.count("error:") == 1 and not (tmp_path / "m.dvm").exists()
    assert "Spence: node 'first', node 'second'" in said and "Vendor>Op: node 'third'" in said
    assert "Sigmiod (did you mean 'Sigmoid'?): node 'fourth'" in said


def test_convert_is_not_advised_for_another_dialect(tmp_path):
    (tmp_path / "m.mlir").write_text("""
        func.func @f(%x: tensor<f32>) -> tensor<f32> {
          %0 = arith.mulf %x, %x : tensor<f32>
          return %0 : tensor<f32>
        }
        dv.entry "f" = @f ["x"] -> ["y"]""")
    said = refusal("compile", tmp_path / "m.mlir", "-o", tmp_path / "m.dvm")
    assert "arith.mulf" in said and "with graph.op" in said and "dv convert" not in said


def test_convert_replaces_only_what_it_is_told_to(tmp_path):
    model, out = shutil.copytree(SCORER, tmp_path / "a model é/7"), tmp_path / "out"
    dv("convert", model.parent, "-o", out)
    assert "pass --force" in refusal("convert", model, "-o", out)
    dv("convert", model / "saved_model.pb", "-o", f"{out}/", "--force")
    for target in (model, model.parent, model / "variables"):
        assert "the model being read" in refusal("convert", model, "-o", target, "--force")
    assert "the model being read" in refusal("compile", model, "-o", model / "saved_model.pb")
    assert "not a SavedModel" in refusal("convert", out, "-o", model.parent, "--force")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a model é", "out"]


@needs_cuda
def test_an_empty_cuda_home_is_no_choice(tmp_path):
    dv("compile", SCORER, "--target=cuda", "-o", tmp_path / "x", env=os.environ | {"CUDA_HOME": ""})
    assert (tmp_path / "x").exists()


def test_cuda_targets_refuse_without_the_toolkit(tmp_path):
    without = os.environ | {"CUDA_HOME": str(tmp_path)}
    said = refusal("compile", SCORER, "--target=cuda", "-o", tmp_path / "x", env=without)
    assert "need the CUDA Toolkit" in said
    dv("compile", SCORER, "-o", tmp_path / "x", env=without)


@needs_cuda
def test_cuda_runs_on_a_gpu_or_says_why_not(tmp_path):
    dv("compile", SCORER, "--target=cuda", "-o", tmp_path / "x.dvm")
    done = dv("run", tmp_path / "x.dvm", "--requests=-", stdin=json.dumps(GOOD), status=(0, 1))
    if done.returncode == 0:
        assert json.loads(done.stdout)["outputs"]["score"] == [pytest.approx(0.88187, abs=1e-5)]
    else:
        assert not done.stdout and ("NVIDIA driver" in done.stderr or "CUDA failed" in done.stderr)


def test_a_compiled_model_shows_its_entries(compiled):
    source, program = (json.loads(dv("inspect", x, "--json").stdout) for x in (SCORER, compiled))
    ports = [{key: x[key] for key in ("name", "inputs", "outputs")} for x in source["entries"]]
    (entry,) = program["entries"]
    assert (entry.pop("writes_state"), entry.pop("independent_rows")) == (True, False)
    assert entry.pop("evaluated_ops") == [] and len(program.pop("code")) == 1
    assert program == {"entries": ports, "target": "cpu"}
    assert "input  x: float32[?, 3]" in dv("inspect", compiled).stdout
    assert "writes state: yes" in dv("inspect", compiled).stdout
    assert "already compiled" in dv("check", compiled, status=(2,)).stderr
