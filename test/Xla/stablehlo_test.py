"""`dv compile --target=stablehlo`, through jaxlib and IREE."""

import json
import socket
import subprocess
import sys

import pytest
from Models.corpus_test import CASES, Case
from support import DATA, ROOT, answer, assert_answers, dv, parse_lines

EXAMPLE = ROOT / "examples/replicas"
sys.path.append(str(EXAMPLE))

# The cases with no strings or tables that XLA still cannot hold, and what dv says of each.
REFUSED = {
    "recsys_retrieval": "--bind",
    "repair_ragged_output": "Where",
    "sequence_greedy_decoder": "TensorListSetItem",
}


def needs_host(name):
    return json.loads((DATA / "cases" / name / "case.json").read_text())["host_ops"]


def write(path, *arguments, **options):
    return dv("compile", *arguments, "--target=stablehlo", "-o", path, **options)


def ask(module, request):
    try:
        return {"outputs": {k: v.tolist() for k, v in module(request["inputs"]).items()}}
    except ValueError as error:
        return {"error": str(error)}


@pytest.mark.parametrize("name", [n for n in CASES if not needs_host(n) and n not in REFUSED])
def test_jaxlib_gives_the_answers(name, tmp_path):
    from xla import Module

    case, modules, state = Case(name), {}, {}
    # Entries that share variables share their state, so none may freeze them.
    flags = ["--status", "--no-freeze" if len(case.entries) > 1 else "--external-weights"]
    for i, entry in enumerate(case.entries):
        write(tmp_path / f"{i}.mlir", case.source[0], f"--entry={entry}", *flags)
        modules[entry] = Module(tmp_path / f"{i}.mlir")
        state.update(modules[entry].state)
        modules[entry].state = state
    case.check([ask(modules[line["signature_name"]], line) for line in case.requests])


@pytest.mark.parametrize(
    ("name", "cause"), [*REFUSED.items(), ("text_wide_deep", "LookupTableFind")]
)
def test_what_needs_the_host_is_named(name, cause, tmp_path):
    said = write(tmp_path / "m.mlir", *Case(name).source, status=(1,)).stderr
    assert cause in said and "dv convert --xla" in said and not list(tmp_path.iterdir())


def test_binding_the_input_that_gives_a_shape(tmp_path):
    from xla import Module

    case, answers = Case("recsys_retrieval"), []
    for line in case.requests:
        bound = f"--bind=k={line['inputs']['k']}"
        done = write(tmp_path / "m.mlir", *case.source, bound, status=(0, 1))
        answers.append({"error": ""} if done.returncode else ask(Module(tmp_path / "m.mlir"), line))
    case.check(answers)


def test_entries_agree_on_the_names_of_their_state(tmp_path):
    import tensorflow as tf
    from xla import Module

    model = tf.Module()
    model.first, model.second, model.w = tf.Variable(1), tf.Variable(2), tf.Variable(3, name="w")
    reads = {
        "all": lambda: model.first + model.second + model.w,
        "w": lambda: model.second * model.w,
    }
    signatures = {key: tf.function(read).get_concrete_function() for key, read in reads.items()}
    tf.saved_model.save(model, tmp_path / "model", signatures)
    states = []
    for key in reads:
        write(tmp_path / "m.mlir", tmp_path / "model", f"--entry={key}", "--no-freeze")
        states.append({k: int(v[0]) for k, v in Module(tmp_path / "m.mlir").state.items()})
    assert states == [{"Variable": 1, "Variable_0": 2, "w": 3}, {"Variable_0": 2, "w": 3}]


def test_fourier_transforms_and_unseeded_numbers(tmp_path):
    import numpy as np
    import tensorflow as tf
    from xla import Module

    @tf.function(input_signature=[tf.TensorSpec([None, 8])])
    def f(x):
        spectrum, shape = tf.signal.rfft(x), tf.shape(x)
        drawn = {"uniform": tf.random.uniform(shape), "normal": tf.random.normal(shape)}
        return {"spectrum": spectrum, "back": tf.signal.irfft(spectrum), **drawn}

    tf.random.set_seed(None)
    tf.saved_model.save(tf.Module(), tmp_path / "model", f)
    write(tmp_path / "m.mlir", tmp_path / "model")
    module, x = Module(tmp_path / "m.mlir"), np.random.default_rng(0).random((1000, 8))
    first, second = module({"x": x}), module({"x": x})
    assert np.allclose(first["spectrum"], np.fft.rfft(x), atol=1e-5)
    assert np.allclose(first["back"], x, atol=1e-5)
    for name, moments in {"uniform": (0.5, 12**-0.5), "normal": (0, 1)}.items():
        assert (first[name].mean(), first[name].std()) == pytest.approx(moments, abs=0.08)
        assert (first[name] != second[name]).any()


def test_dropped_checks_get_a_warning(tmp_path):
    from xla import Module

    assert "--status" in write(tmp_path / "m.mlir", *Case("recsys_dlrm").source).stderr
    module = Module(tmp_path / "m.mlir")
    assert {port.kind for port in module.arguments + module.results} == {"input", "output"}
    for ports in (module.arguments, module.results):
        assert [port.name for port in ports] == sorted(port.name for port in ports)


@pytest.mark.parametrize("name", ["vision_resnet", "sequence_transformer", "recsys_dlrm"])
def test_iree_gives_the_answers(name, tmp_path):
    import iree.compiler
    import iree.runtime
    import numpy as np
    from xla import Module

    case = Case(name)
    write(tmp_path / "m.mlir", *case.source)
    module = Module(tmp_path / "m.mlir")
    request, expected = case.requests[0], case.expected[0]
    inputs = [np.array(request["inputs"][port.name], port.dtype) for port in module.arguments]
    shapes = [
        f"--input-shape={port.name}={','.join(map(str, value.shape))}"
        for port, value in zip(module.arguments, inputs)
    ]
    write(tmp_path / "m.mlir", *case.source, *shapes)
    code = iree.compiler.compile_file(
        str(tmp_path / "m.mlir"),
        input_type="stablehlo",
        target_backends=["llvm-cpu"],
        extra_args=["--iree-llvmcpu-target-cpu=generic"],
    )
    results = iree.runtime.load_vm_flatbuffer(code, driver="local-sync").main(*inputs)
    results = results if isinstance(results, tuple) else [results]
    outputs = {port.name: value.to_host().tolist() for port, value in zip(module.results, results)}
    assert_answers([{"outputs": outputs}], [expected], **case.tolerance)


def run_replicas(module, requests, processes, replicas=4):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags = [f"--devices={replicas // processes}", f"--processes={processes}", f"--port={port}"]
    command = [sys.executable, EXAMPLE / "run.py", module, requests, *flags]
    started = [
        subprocess.Popen([*command, f"--process={k}"], stdout=subprocess.PIPE, text=True)
        for k in range(processes)
    ]
    try:
        printed = [process.communicate(timeout=200)[0] for process in started]
    finally:
        for process in started:
            process.kill()
    return [[json.loads(line) for line in text.split("\n") if line[:1] == "{"] for text in printed]


@pytest.mark.parametrize(
    ("source", "processes"),
    [
        (EXAMPLE / "step.mlir", 1),
        (EXAMPLE / "step.mlir", 2),
        (ROOT / "test/Xla/every_access.in", 1),
    ],
    ids=["example", "two processes", "every access"],
)
def test_replicas_match_the_expansion(source, processes, tmp_path):
    requests, model = EXAMPLE / "requests.jsonl", tmp_path / "step.mlir"
    model.write_text(source.read_text())
    write(tmp_path / "one.mlir", model, "--replicas=4")
    expected = answer(model, parse_lines(requests.read_text()), "--replicas=4")
    assert not any("error" in line for line in expected)
    for answers in run_replicas(tmp_path / "one.mlir", requests, processes):
        assert_answers(answers, expected)


@pytest.mark.parametrize(
    ("name", "entry", "replicas"),
    [
        ("repair_run_momentum_metric", "train", 4),
        ("repair_run_aggregated_writes", "update", 3),
        ("repair_run_nccl", "train", 2),
        ("old_run_adam_tf22", "train", 2),
    ],
)
def test_a_saved_step_runs_on_its_replicas(name, entry, replicas, tmp_path):
    """Three times on one batch, so that the later answers depend on the state."""
    case = Case(name)
    first = next(line for line in case.requests if line["signature_name"] == entry)
    requests = tmp_path / "requests.jsonl"
    requests.write_text((json.dumps(first) + "\n") * 3)
    source = [case.source[0], f"--entry={entry}"]
    write(tmp_path / "one.mlir", *source, f"--replicas={replicas}")
    assert "stablehlo.all_reduce" in (tmp_path / "one.mlir").read_text()
    [answers] = run_replicas(tmp_path / "one.mlir", requests, 1, replicas)
    assert_answers(answers[:1], [case.expected[case.requests.index(first)]], **case.tolerance)
    assert_answers(answers, answer(source[0], [first] * 3, source[1]), **case.tolerance)


def test_a_step_from_jax_runs_on_four_replicas(tmp_path):
    requests, model = EXAMPLE / "requests.jsonl", tmp_path / "step.mlir"
    model.write_bytes(subprocess.check_output([sys.executable, EXAMPLE / "from_jax.py"]))
    lines = parse_lines(requests.read_text())
    expected = [
        {"outputs": {name: line["outputs"][name] for name in ("loss", "weights")}}
        for line in answer(EXAMPLE / "step.mlir", lines, "--replicas=4")
    ]
    assert_answers(answer(model, lines, "--replicas=4"), expected)
    write(tmp_path / "one.mlir", model, "--replicas=4")
    (answers,) = run_replicas(tmp_path / "one.mlir", requests, 1)
    assert_answers(answers, expected)


def print_by_jaxlib(path):
    from jax._src.interpreters import mlir
    from jaxlib.mlir.dialects import stablehlo

    with mlir.make_ir_context() as context:
        return str(stablehlo.deserialize_portable_artifact(context, path.read_bytes()))


def ask_with_shared_state(paths, requests):
    """Each module is one entry, so the state goes between them as inputs and outputs."""
    import safetensors.numpy

    state, taken, answers = {}, {}, []
    for entry, path in paths.items():
        text = print_by_jaxlib(path).replace('"state", dv.name = "', '"input", dv.name = "state ')
        path.write_text(text)
        stored = path.with_suffix(".safetensors")
        taken[entry] = safetensors.numpy.load_file(stored) if stored.exists() else {}
        state |= {f"state {name}": value.tolist() for name, value in taken[entry].items()}
    for line in requests:
        own = {f"state {name}": state[f"state {name}"] for name in taken[line["signature_name"]]}
        request = {"inputs": line["inputs"] | own}
        answers += answer(paths[line["signature_name"]], [request], "--target=reference")
        outputs = answers[-1].get("outputs", {})
        state |= {name: outputs.pop(name) for name in own if name in outputs}
    return answers


@pytest.mark.parametrize("name", [n for n in CASES if not needs_host(n) and n not in REFUSED])
def test_dv_reads_its_module_back(name, tmp_path):
    case = Case(name)
    paths = {entry: tmp_path / f"{i}.mlir" for i, entry in enumerate(case.entries)}
    if len(paths) > 1:
        for entry, path in paths.items():
            write(path, case.source[0], f"--entry={entry}", "--status", "--no-freeze", "--portable")
        case.check(ask_with_shared_state(paths, case.requests))
        return
    (path,) = paths.values()
    requests = [{"inputs": line["inputs"]} for line in case.requests]
    for flags in (["--external-weights"], ["--portable"]):
        write(path, *case.source, "--status", *flags)
        case.check(answer(path, requests, "--target=reference"))
    path.write_text(print_by_jaxlib(path))
    case.check(answer(path, requests))


@pytest.mark.parametrize("damage", ["cut", "negative"])
def test_damaged_weights_are_refused(damage, tmp_path):
    path = tmp_path / "m.mlir"
    write(path, ROOT / "examples/scorer")
    weights = path.with_suffix(".safetensors")
    whole = weights.read_bytes()
    if damage == "cut":
        weights.write_bytes(whole[:-1])
    else:
        size = int.from_bytes(whole[:8], "little")
        header = whole[8 : 8 + size].replace(b'"shape":[', b'"shape":[-1', 1)
        weights.write_bytes(len(header).to_bytes(8, "little") + header + whole[8 + size :])
    assert "is damaged" in dv("compile", path, "-o", tmp_path / "m.dvm", status=(1,)).stderr
