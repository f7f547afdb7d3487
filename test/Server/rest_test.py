"""TensorFlow Serving's REST API: its routes, bodies and status codes."""

import gzip
import json
import math
import os
import subprocess

import pytest
from servers import BINARY_TYPES, Server, counter, refusal, sampler, scaler, serve_sampler
from support import ROOT, dv, needs_server

pytestmark = needs_server
PREDICT = "/v1/models/m:predict"


@pytest.fixture(scope="module")
def server():
    with serve_sampler("--rest_api_enable_cors_support") as running:
        yield running


def test_the_printed_command_works():
    with Server(ROOT / "examples/scorer") as server:
        server.wait_for_log("\ncurl ")
        command = server.log.splitlines()[-1]
        assert f"http://127.0.0.1:{server.rest_port}/v1/models/scorer:predict" in command
        printed = subprocess.check_output(command, shell=True, env=os.environ | {"no_proxy": "*"})
        assert json.loads(printed)["outputs"]["trained_rows"] == 64


def test_rows_and_columns(server):
    assert server.predict(instances=[1]) == (200, {"predictions": [2.5]})
    assert server.predict(instances=[{"x": 1}]) == (200, {"predictions": [2.5]})
    assert server.predict(inputs=[1]) == (200, {"outputs": [2.5]})
    assert server.predict(inputs={"x": [1], "extra": None}, other=1) == (200, {"outputs": [2.5]})
    rows = server.predict("pair", instances=[{"a": 3, "b": 1}, {"b": 5, "a": 4}])[1]
    assert rows == {"predictions": [{"sum": 4, "gap": 2}, {"sum": 9, "gap": -1}]}
    columns = server.predict("pair", inputs={"a": [3, 4], "b": [1, 5]})[1]
    assert columns == {"outputs": {"sum": [4, 9], "gap": [2, -1]}}
    assert server.predict("total", inputs=[1, 2])[1] == {"outputs": 3}
    assert server.predict("project", inputs=[])[1] == {"outputs": []}
    assert server.post(PREDICT, '{"inputs": [1]} and more')[1] == {"outputs": [2.5]}


VALUES = {
    "bool": [True, False],
    "string": ['"\\\n\0é😀</script>', {"b64": "/w=="}],
    "float64": [0.1, 1e-320, -1.7976931348623157e308],
    "int8": [-128, 127],
    "int16": [-32768],
    "int32": [2**31 - 1],
    "int64": [-(2**63), 2**53 + 1],
    "uint8": [255],
    "uint16": [65535],
    "uint32": [2**32 - 1],
    "uint64": [2**64 - 1],
}


@pytest.mark.parametrize("dtype", VALUES)
def test_values_come_back_exactly(server, dtype):
    assert server.predict(dtype, instances=VALUES[dtype]) == (200, {"predictions": VALUES[dtype]})


def test_floats_have_servings_digits(server):
    body = '{"signature_name": "float32", "inputs": [1, 0.1, 0.33333334, 1e10, NaN, -Infinity]}'
    text = server.send("POST", PREDICT, body).body
    assert text == b'{"outputs":[1.0,0.1,0.333333343,1e+10,NaN,-Infinity]}'
    assert server.predict("float32", inputs=[1e300])[1] == {"outputs": [math.inf]}


def test_base64(server):
    given = [{"b64": "aG\nk"}, "hi"]
    assert server.predict("string", instances=given)[1] == {"predictions": ["hi", "hi"]}
    assert server.predict("as_bytes", inputs=given)[1] == {"outputs": [{"b64": "aGk="}] * 2}


@pytest.mark.parametrize(
    ("signature", "body", "said"),
    [
        ("", {}, "either"),
        ("", {"inputs": [1], "instances": [1]}, "either"),
        ("", {"instances": []}, "empty"),
        ("", {"instances": 1}, "must be a list"),
        ("", {"instances": [1, {"x": 1}]}, "or none does"),
        ("", {"instances": [{"x": 1, "y": 1}]}, "no input 'y'"),
        ("", {"inputs": [[1], [1, 2]]}, "differ in length"),
        ("", {"inputs": [1, [2]]}, "differ in length"),
        ("", {"inputs": [None]}, "got null"),
        ("", {"inputs": ["1"]}, "got a string"),
        (3, {"inputs": [1]}, "must be a string"),
        ("pear", {"inputs": [1]}, "no signature 'pear'"),
        ("pair", {"inputs": [1]}, "names each"),
        ("pair", {"inputs": {"a": [1]}}, "'b' is missing"),
        ("pair", {"instances": [{"a": 1, "b": 1}, {"a": 1}]}, "give 'b' once"),
        ("pair", {"instances": [{"a": 1}, {"a": 1, "b": 1}]}, "give 'b' once"),
        ("int32", {"inputs": [3.0]}, "expected int32"),
        ("int32", {"inputs": [2**31]}, "expected int32"),
        ("uint8", {"inputs": [256]}, "expected uint8"),
        ("uint64", {"inputs": [-1]}, "expected uint64"),
        ("bool", {"inputs": [1]}, "expected bool"),
        ("string", {"inputs": [{"b64": "_w=="}]}, "base64"),
        ("total", {"instances": [1, 2]}, "cannot be given in rows"),
        ("look_up", {"inputs": [3]}, "out of range"),
        ("python", {"inputs": [1]}, "PyFunc"),
    ],
)
def test_a_bad_prediction(server, signature, body, said):
    status, answer = server.predict(signature, **body)
    assert status == 400 and said in answer["error"]


@pytest.mark.parametrize("body", [b"", b"[1]", b'{"inputs": [1', b"\xff", b'{"a":' + b"[" * 10**5])
def test_bad_json(server, body):
    assert server.post(PREDICT, body)[0] == 400


@pytest.mark.parametrize("dtype", BINARY_TYPES)
def test_types_that_json_lacks(server, dtype):
    assert server.predict(dtype, inputs=[1])[0] == 501
    assert server.predict(dtype, instances=[1])[0] == 400


def test_classify_and_regress(server):
    def call(verb, signature, **body):
        return server.post(f"/v1/models/m:{verb}", {"signature_name": signature, **body})

    examples = [{"x": 1.5, "unused": ["a", {"b64": "/w=="}], "none": []}, {"x": [2.0], "n": True}]
    assert call("regress", "regress", examples=examples) == (200, {"results": [3, 6]})
    assert call("regress", "regress", examples=examples, context={"n": 10})[1] == {
        "results": [23, 6]
    }
    assert call("classify", "classify", examples=examples[:1])[1] == {
        "results": [[["a", 1.5], ["b", -1.5]]]
    }
    assert call("classify", "scores", examples=examples[:1])[1] == {"results": [[["", 1.5]]]}
    for value in ([1, 2.5], None, [[1]], 2**63):
        status, answer = call("regress", "regress", examples=[{"x": 1.0, "other": value}])
        assert status == 400 and "'other'" in answer["error"]
    # An integer is not the float that the model parses.
    for bad in ([], [1], [{"x": 1}]):
        assert call("regress", "regress", examples=bad)[0] == 400
    for verb, signature in (("regress", "classify"), ("classify", "regress"), ("regress", "pair")):
        assert call(verb, signature, examples=examples)[0] == 400


def test_method_names_are_checked_only_if_asked():
    with serve_sampler("--enable_signature_method_name_check") as server:
        body = {"signature_name": "regress", "examples": [{"x": 1.0}]}
        assert "has the method" in server.post("/v1/models/m:regress", body)[1]["error"]
        assert server.predict(inputs=[1])[0] == 200


def test_status_and_metadata(server):
    status = {"error_code": "OK", "error_message": ""}
    versions = [{"version": "1", "state": "AVAILABLE", "status": status}]
    for spec in ("m", "m/versions/1", "m/labels/ignored", "%6d"):
        assert server.get(f"/V1/Models/{spec}") == (200, {"model_version_status": versions})
    metadata = server.get("/v1/models/m/metadata")[1]
    assert metadata["model_spec"] == {"name": "m", "signature_name": "", "version": "1"}
    signatures = metadata["metadata"]["signature_def"]["signature_def"]
    assert "__saved_model_init_op" in signatures
    shape = {"dim": [{"size": "-1", "name": ""}, {"size": "3", "name": ""}], "unknown_rank": False}
    assert signatures["project"]["inputs"] == {
        "x": {"dtype": "DT_FLOAT", "name": "project_x:0", "tensor_shape": shape}
    }
    assert signatures["project"]["method_name"] == "tensorflow/serving/predict"
    assert signatures["project"]["defaults"] == {}


@pytest.mark.parametrize(
    ("method", "path", "status", "said"),
    [
        ("GET", "/v1/models", 400, "GET /v1/models"),
        ("GET", "/v1/models/m/", 400, "Malformed"),
        ("GET", "/v1/models/m:predict", 400, "Malformed"),
        ("POST", "/v1/models/m:Predict", 400, "Malformed"),
        ("PUT", "/v1/models/m", 400, "Malformed"),
        ("GET", "/v1/models/m/versions/-1", 400, "Malformed"),
        ("GET", "/v1/models/m/versions/99999999999999999999", 400, "Malformed"),
        ("GET", "/v1/models/%f", 400, "escape"),
        ("GET", "/", 404, "Malformed"),
        ("GET", "/v1/models/other", 404, "other"),
        ("GET", "/v1/models/m/versions/2", 404, "version 2"),
        ("POST", "/v1/models/other:predict", 404, "Latest(other)"),
        ("POST", "/v1/models/..%2Fscaler2:predict", 404, "Latest(../scaler2)"),
        ("POST", "/v1/models/%22%0a%ff:predict", 404, 'Latest("\n?)'),
        ("POST", "/v1/models/m/versions/2:predict", 404, "Specific(m, 2)"),
        ("POST", "/v1/models/m/labels/new:predict", 400, "no label 'new'"),
        ("OPTIONS", PREDICT, 400, "Origin"),
    ],
)
def test_a_bad_route(server, method, path, status, said):
    response = server.send(method, path, '{"inputs": [1]}')
    assert response.status == status and said in json.loads(response.body)["error"]
    assert response.headers["Content-Type"] == "application/json"


def test_cors(server):
    response = server.send("OPTIONS", PREDICT, headers={"Origin": "https://example.com"})
    assert (response.status, response.body) == (200, b"")
    assert response.headers["Access-Control-Allow-Origin"] == "*"
    assert response.headers["Access-Control-Allow-Methods"] == "POST, GET"
    with Server(scaler(2), "--model_name=m") as plain:
        assert "Access-Control-Allow-Origin" not in plain.send("GET", "/v1/models/m").headers


def test_encodings(server):
    body, answer = b'{"inputs": [1]}', (200, {"outputs": [2.5]})
    assert server.post(PREDICT, gzip.compress(body), {"Content-Encoding": "gzip"}) == answer
    assert server.post(PREDICT, gzip.compress(body)[:-9], {"Content-Encoding": "gzip"})[0] == 400
    assert server.post(PREDICT, iter([body[:4], body[4:]])) == answer
    assert server.post(PREDICT, body, {"Expect": "100-continue"}) == answer
    many = list(range(200_000))
    assert server.predict("int32", inputs=many)[1] == {"outputs": many}


def test_shapes_that_the_signature_does_not_promise():
    with serve_sampler("--max-shape-variants=2") as server:
        assert server.predict(instances=[1.0, 2.0, 5.0])[1] == {"predictions": [2.5, 3.0, 4.5]}
        assert server.predict(instances=[0, 2])[1] == {"predictions": [2, 3]}
        assert server.log.count("for the ranks") == 1
        assert server.predict(inputs=4)[1] == {"outputs": 4}
        assert server.predict(inputs=[[4], [6]])[1] == {"outputs": [[4], [5]]}
        # The first has made room.
        assert server.predict(instances=[0, 2])[1] == {"predictions": [2, 3]}
        assert server.log.count("for the ranks") == 4
        for bad in ([1, 2, 3], [1, 2, 3], [[1, 2]]):
            status, answer = server.predict("project", inputs=bad)
            assert status == 400 and "must be [?, 3]" in answer["error"]
        assert server.log.count("for the ranks") == 6
    with serve_sampler("--max-shape-variants=0") as server:
        assert server.predict(instances=[1, 2])[0] == 400


def test_every_rank_shares_one_state():
    with Server(counter(), "--model_name=m") as server:
        assert server.predict(inputs=[1])[1] == {"outputs": [1]}
        assert server.predict("unranked", inputs=2)[1] == {"outputs": 3}
        assert server.predict(inputs=[[4]])[1] == {"outputs": [[7]]}
        assert server.predict(inputs=[8])[1] == {"outputs": [15]}
        assert server.predict("scale", inputs=[2])[1] == {"outputs": [30]}
        assert server.predict("scale", inputs=2)[1] == {"outputs": 30}


def test_a_compiled_file_is_taken_as_it_is(tmp_path):
    dv("compile", sampler(), "--entry=project", "-o", tmp_path / "m.dvm")
    with Server(tmp_path / "m.dvm") as server:
        assert server.predict(instances=[[1, 2, 3]])[1] == {"predictions": [[6, 6]]}
        assert server.predict(instances=[[1, 2]])[0] == 400
        signatures = server.get("/v1/models/m/metadata")[1]["metadata"]["signature_def"]
        assert signatures["signature_def"]["project"]["inputs"]["x"]["name"] == "project_x:0"
        assert "compiling" not in server.log
    assert "cannot change a .dvm" in refusal(tmp_path / "m.dvm", "--target=reference")


def test_compile_flags_apply():
    with serve_sampler("--entry=pair", "--bind=b=[10]", "--target=reference") as server:
        assert server.predict(inputs=[1])[1] == {"outputs": {"sum": [11], "gap": [-9]}}
        assert server.predict("total", inputs=[1])[0] == 400


def test_metrics():
    with Server(scaler(2), '--model_name=a"\\') as server:
        for body in ([1], [2], ["bad"]):
            server.predict(spec="a%22%5c", inputs=body)
        server.predict(spec="unheard_of", inputs=[1])
        metrics, name = server.metrics(), r'model_name="a\"\\"'
    assert metrics[f'serving:request_count{{{name},status="OK"}}'] == 2
    assert metrics[f'serving:request_count{{{name},status="INVALID_ARGUMENT"}}'] == 1
    assert metrics['serving:request_count{model_name="",status="NOT_FOUND"}'] == 1
    assert metrics[f'serving:request_latency_count{{API="predict",entrypoint="REST",{name}}}'] == 2
    assert metrics[f'serving:runtime_latency_count{{API="Predict",{name},runtime="TF1"}}'] == 2
    assert metrics[
        f'cc:saved_model:load_attempt_count{{model_path="{scaler(2)}",status="success"}}'
    ]
    assert "unheard_of" not in str(metrics)
