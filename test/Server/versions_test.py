"""Start-up, versions, the configuration, the cache, warmup and saved state."""

import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import (
    Server,
    code_of,
    counter,
    hold_port,
    predict_request,
    publish,
    refusal,
    sampler,
    scaler,
    wait_until,
    write_config,
)
from support import BUILD, ROOT, dv, needs_server

pytestmark = needs_server


def serve_base(base, *flags, **options):
    return Server("--model_name=m", f"--model_base_path={base}", *flags, **options)


def factor(server, spec="m"):
    status, answer = server.predict(spec=spec, inputs=[1])
    return answer["outputs"][0] if status == 200 else status


def test_help_and_version(tmp_path):
    text = dv("serve", "--help").stdout
    assert "serve" in dv("--help").stdout and text == dv("help", "serve").stdout
    manual = (ROOT / "docs/serving.md").read_text()
    assert [flag for flag in re.findall(r"--\w[\w-]+", text) if flag not in manual] == []
    assert len(dv("serve", "--version").stdout.splitlines()) == 2
    alone = shutil.copy(BUILD / "bin/dv", tmp_path)
    assert "scripts/dv serve" in dv("serve", executable=alone, status=(1,)).stderr


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "give either"),
        (["m", "--model_base_path=/m"], "give either"),
        (["m", "--port=many"], "whole number"),
        (["m", "--port"], "needs a value"),
        (["m", "--port=0", "--rest_api_port=0"], "give --port"),
        (["m", "--port=1", "--rest_api_port=1"], "must differ"),
        (["m", "--batching_parameters_file=f"], "--enable_batching"),
        (["m", "--use_alts_credentials"], "ALTS"),
        (["m", "--host=a name"], "IP address"),
        (["m", "--rest_port=1"], "not a flag"),
    ],
)
def test_a_wrong_call(flags, said):
    assert said in refusal(*flags, status=2)


def test_the_compilers_flags_for_the_server(tmp_path):
    def compile_counter(*flags, status=0):
        return dv("compile", counter(), "-o", tmp_path / "m.dvm", *flags, status=(status,)).stderr

    assert "has no rank" in compile_counter(status=1)
    compile_counter("--partial")
    listed = dv("inspect", tmp_path / "m.dvm").stdout
    assert "scale" in listed and "unranked" not in listed
    assert "no entry 'other'" in compile_counter("--ranks=other=1", status=1)
    assert "takes 1 inputs" in compile_counter("--ranks=scale=1,1", status=1)
    for flags in (["--ranks=scale"], ["--ranks=scale=x"], ["--partial", "--emit=core"]):
        compile_counter(*flags, status=2)


def test_a_failed_start(tmp_path):
    assert "there is no" in refusal(tmp_path / "none")
    assert "neither saved_model.pb" in refusal(tmp_path)
    assert "--tags=serve" in refusal(scaler(2), "--saved_model_tags=serve,gpu")
    assert "URI" in refusal("--model_base_path=gs://bucket/m")
    (tmp_path / "1").mkdir()
    retries = "--max_num_load_retries=2", "--load_retry_interval_micros=1"
    assert refusal(f"--model_base_path={tmp_path}", *retries).count("tried again") == 2
    with hold_port() as taken:
        taken.listen()
        for flag in ("--port", "--rest_api_port"):
            assert "cannot listen" in refusal(scaler(2), f"{flag}={taken.getsockname()[1]}")


@pytest.mark.parametrize(
    ("models", "said"),
    [
        (['name: "m" base_path: "m"'], "absolute"),
        (['name: "m" base_path: "/m"'] * 2, "twice"),
        (['name: "m" base_path: "/m" model_type: TENSORFLOW'], "either"),
        (['name: "m" base_path: "/m" logging_config {}'], "does not log"),
        (['name: "m" base_path: "/m" version_labels { key: "a" value: 1 }'], "not available"),
        (['nme: "m"'], "line 2"),
    ],
)
def test_a_bad_configuration(models, said, tmp_path):
    assert said in refusal(write_config(tmp_path / "config", *models))


def test_servings_own_flags(tmp_path):
    (tmp_path / "monitoring").write_text('prometheus_config { enable: true path: "/stats" }')
    flags = "--xla_cpu_compilation_enabled", "--from_the_future=1"
    monitoring = f"--monitoring_config_file={tmp_path}/monitoring"
    with serve_base(tmp_path, monitoring, *flags, waits=False) as server:
        server.wait_for_log("has no version")
        with pytest.raises(ConnectionRefusedError):
            server.states()
        publish(scaler(2), tmp_path, "00000123")
        server.wait_for_log("dv: ready")
        assert server.states() == {123: "AVAILABLE"}
        assert all(flag.split("=")[0] in server.log for flag in flags)
        assert b"# TYPE :tensorflow:serving:request_count" in server.send("GET", "/stats").body
        assert server.send("GET", "/monitoring/prometheus/metrics").status == 404


def test_swaps_lose_no_request(tmp_path):
    publish(scaler(2), tmp_path, 2)
    done = threading.Event()

    def ask(server):
        seen = []
        while not done.is_set():
            seen.append(factor(server))
        return seen

    with serve_base(tmp_path) as server, ThreadPoolExecutor() as pool:
        clients = [pool.submit(ask, server) for _ in range(3)]
        try:
            for version in (3, 4):
                publish(scaler(version), tmp_path, version)
                wait_until(lambda old=version - 1: server.states()[old] == "END")
        finally:
            done.set()
        for client in clients:
            assert client.result() == sorted(client.result())
            assert set(client.result()) <= {2, 3, 4}
        assert server.states() == {4: "AVAILABLE", 3: "END", 2: "END"}
        assert (factor(server), factor(server, "m/versions/3")) == (4, 404)


def test_a_bad_version_leaves_the_old_one(tmp_path):
    base = tmp_path / "base"
    publish(scaler(2), base, 1)
    with serve_base(base, "--max_num_load_retries=0") as server:
        shutil.copytree(scaler(3), tmp_path / "half", ignore=lambda *_: ["variables"])
        publish(tmp_path / "half", base, 2)
        wait_until(lambda: server.states() == {2: "END", 1: "AVAILABLE"})
        [failed] = server.get("/v1/models/m/versions/2")[1]["model_version_status"]
        assert failed["status"]["error_code"] != "OK" and factor(server) == 2
        # The rest arrives, and is later taken back.
        shutil.copytree(scaler(3) / "variables", base / "2/variables")
        wait_until(lambda: factor(server) == 3)
        (base / "2").rename(tmp_path / "gone")
        wait_until(lambda: factor(server) == 2)

        base.rename(tmp_path / "away")
        server.wait_for_log("cannot list")
        assert factor(server) == 2
        base.mkdir()
        wait_until(lambda: factor(server) == 404)
        assert server.get("/v2/health/ready")[0] == 503


def test_policies_labels_and_reloads(tmp_path):
    for version in (2, 3, 4):
        publish(scaler(version), tmp_path / "base", version)
    publish(scaler(4), tmp_path / "other", 2)

    def model(name, policy, label=None, base="base"):
        text = f'name: "{name}" base_path: "{tmp_path / base}" model_version_policy {{ {policy} }}'
        return text + (f' version_labels {{ key: "a/b" value: {label} }}' if label else "")

    config, flag = tmp_path / "config", "--allow_version_labels_for_unavailable_models"
    two, named = "latest { num_versions: 2 }", "specific { versions: 2 versions: 9 }"
    first = write_config(config, model("m", two, 3), model("all", "all {}"), model("one", named))
    with Server(first, flag, "--model_config_file_poll_wait_seconds=1") as server:
        assert [list(server.states(name)) for name in ("m", "all", "one")] == [
            [4, 3],
            [4, 3, 2],
            [2],
        ]
        assert [factor(server, s) for s in ("m", "m/versions/3", "m/labels/a%2Fb")] == [4, 3, 3]
        request = predict_request(x=[1.0])
        request.model_spec.version_label = "a/b"
        assert server.predictions.Predict(request).model_spec.version.value == 3

        write_config(config, model("m", two, 2))
        server.wait_for_log("names version 2, which is not available")
        config.write_text("{")
        server.wait_for_log("cannot read")
        assert (factor(server, "m/labels/a%2Fb"), factor(server, "all")) == (3, 4)

        write_config(config, model("m", two, 4), model("one", named, base="other"))
        wait_until(lambda: factor(server, "all") == 404 and factor(server, "one") == 4)
        assert factor(server, "m/labels/a%2Fb") == 4


def test_a_reload_over_the_network(tmp_path):
    from tensorflow_serving.apis.model_management_pb2 import ReloadConfigRequest

    publish(scaler(2), tmp_path / "m", 1)
    publish(scaler(3), tmp_path / "new", 1)
    added = {"name": "new", "base_path": str(tmp_path / "new"), "model_platform": "tensorflow"}
    request = ReloadConfigRequest(config={"model_config_list": {"config": [added]}})
    with serve_base(tmp_path / "m") as server:
        assert code_of(server.models.HandleReloadConfigRequest, request) == "PERMISSION_DENIED"
        assert factor(server, "new") == 404
    with serve_base(tmp_path / "m", "--allow-config-reload") as server:
        reload = server.models.HandleReloadConfigRequest
        assert code_of(reload, ReloadConfigRequest()) == "INVALID_ARGUMENT"
        assert reload(request).status.error_code == 0 and factor(server, "new") == 3
        wait_until(lambda: factor(server) == 404)


def test_a_name_cannot_forge_a_line_of_the_log():
    with Server(scaler(2), "--model_name=a\ndv: \x1b[2J") as server:
        assert "'a\\x0adv: \\x1b[2J' is available" in server.log


def test_the_cache_goes_by_content(tmp_path):
    def start(model, *flags):
        with Server(model, "--model_name=m", f"--cache-dir={tmp_path}/cache", *flags) as server:
            return factor(server), "compiling" in server.log

    copy = shutil.copytree(scaler(2), tmp_path / "copy")
    assert [start(scaler(2)), start(copy)] == [(2, True), (2, False)]
    [kept] = (tmp_path / "cache").iterdir()
    kept.write_bytes(kept.read_bytes()[:-9])
    assert start(copy) == start(copy, "--target=reference") == (2, True)
    shutil.copytree(scaler(3) / "variables", copy / "variables", dirs_exist_ok=True)
    assert start(copy, "--max-cache-mb=0") == (3, True)
    assert len(list((tmp_path / "cache").iterdir())) == 1
    (tmp_path / "cache").chmod(0o777)
    assert start(copy) == (3, True)


def test_files_that_change_under_a_version_never_answer(tmp_path):
    copy = shutil.copytree(scaler(2), tmp_path / "m")
    with Server(copy) as server:
        shutil.copytree(scaler(3), copy, dirs_exist_ok=True)
        assert factor(server) == 2
        assert "have changed" in server.predict(inputs=[[1]])[1]["error"]


def add_warmup(model, folder, *logs):
    import tensorflow as tf
    from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

    file = shutil.copytree(model, folder) / "assets.extra/tf_serving_warmup_requests"
    file.parent.mkdir()
    with tf.io.TFRecordWriter(str(file)) as writer:
        for log in logs:
            writer.write(PredictionLog(**log).SerializeToString())
    return file


def test_warmup(tmp_path):
    good = {"predict_log": {"request": predict_request("", "any name", x=[5.0])}}
    file = add_warmup(counter(), tmp_path / "m", good, {}, good)
    for flag, total in (
        ("--num_request_iterations_for_warmup=3", 31),
        ("--enable_model_warmup=0", 1),
    ):
        with Server(tmp_path / "m", flag) as server:
            assert factor(server) == total
    file.write_bytes(file.read_bytes()[:-1])
    assert "record 3: it is damaged" in refusal(tmp_path / "m")

    examples = {"example_list": {"examples": [{}]}}
    regress = {"model_spec": {"signature_name": "regress"}, "input": examples}
    for name, model, logs, said in (
        ("failing", sampler(), [{"regress_log": {"request": regress}}], "record 1"),
        ("session", counter(), [{"session_run_log": {}}], "cannot be replayed"),
        ("long", counter(), [good] * 1001, "1000 records"),
    ):
        add_warmup(model, tmp_path / name, *logs)
        assert said in refusal(tmp_path / name)


def test_state_outlasts_the_process(tmp_path):
    def start(*flags):
        return Server(counter(), "--model_name=..", f"--state-dir={tmp_path}/state", *flags)

    for total in (1, 2):
        with start() as server:
            assert factor(server, "%2e%2e") == total
    [folder] = tmp_path.glob("state/%2e%2e/1-*")
    with start("--state-interval=1") as server:
        assert factor(server, "%2e%2e") == 3
        # The first save may have begun before that call.
        for _ in range(2):
            before = folder.stat().st_mtime_ns
            wait_until(lambda seen=before: folder.stat().st_mtime_ns != seen)
        server.process.kill()
        server.process.wait()
    with start() as server:
        assert factor(server, "%2e%2e") == 4
    next(folder.glob("*.index")).write_bytes(b"damaged")
    assert "cannot load the state" in refusal(
        counter(), "--model_name=..", f"--state-dir={tmp_path}/state"
    )
