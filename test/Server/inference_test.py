"""The Open Inference Protocol, through Triton's client."""

import numpy as np
import pytest
from servers import TYPES, Server, scaler, serve_sampler
from support import needs_server

pytestmark = needs_server


@pytest.fixture(scope="module")
def server():
    with serve_sampler() as running:
        yield running


def connect(server):
    from tritonclient.http import InferenceServerClient

    return InferenceServerClient(f"127.0.0.1:{server.rest_port}", network_timeout=300)


def make_input(name, array, binary):
    from tritonclient.http import InferInput
    from tritonclient.utils import np_to_triton_dtype

    given = InferInput(name, array.shape, np_to_triton_dtype(array.dtype))
    return given.set_data_from_numpy(array, binary_data=binary)


def test_health_and_metadata():
    with Server(scaler(2), "--model_name=m") as server, connect(server) as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("m") and client.is_model_ready("m", "1")
        assert not client.is_model_ready("m", "2") and not client.is_model_ready("other")
        assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
        assert client.get_model_metadata("m") == {
            "name": "m",
            "versions": ["1"],
            "platform": "tensorflow_savedmodel",
            "inputs": [{"name": "x", "datatype": "FP32", "shape": [-1]}],
            "outputs": [{"name": "y", "datatype": "FP32", "shape": [-1]}],
        }


@pytest.mark.parametrize(
    ("dtype", "binary"), [*((t, b) for t in TYPES for b in (False, True)), ("float16", True)]
)
def test_every_type(server, dtype, binary):
    from tritonclient.http import InferRequestedOutput

    values = np.array([b"", b"two"], object) if dtype == "string" else np.array([0, 100], dtype)
    with connect(server) as client:
        result = client.infer(
            "m",
            [make_input("x", values, binary)],
            outputs=[InferRequestedOutput("y", binary_data=binary)],
            parameters={"signature_name": dtype},
        )
    got = result.as_numpy("y")
    if dtype == "string" and not binary:
        got = np.array([text.encode() for text in got], object)
    assert got.dtype == values.dtype and np.array_equal(got, values)


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_several_inputs_and_outputs(server, compression):
    a, b = np.float32([3, 4]), np.float32([1, 5])
    with connect(server) as client:
        result = client.infer(
            "m",
            [make_input("b", b, True), make_input("a", a, True)],
            model_version="1",
            request_id='"7"',
            request_compression_algorithm=compression,
            parameters={"signature_name": "pair"},
        )
    assert np.array_equal(result.as_numpy("sum"), a + b)
    assert np.array_equal(result.as_numpy("gap"), a - b)
    assert result.get_response()["id"] == '"7"'


def test_plain_requests(server):
    def infer(headers=None, **changes):
        given = {"name": "x", "datatype": "FP32", "shape": [2, 3], "data": [1, 2, 3, 4, 5, 6]}
        body = {"inputs": [given | changes], "parameters": {"signature_name": "rows"}}
        return server.post("/v2/models/m/infer", body, headers)

    output = {"name": "y", "datatype": "FP32", "shape": [2], "data": [6, 15]}
    answer = (200, {"model_name": "m", "model_version": "1", "outputs": [output]})
    assert infer() == infer(data=[[1, 2, 3], [4, 5, 6]]) == answer
    for changes in (
        {"name": "y"},
        {"datatype": "FP64"},
        {"shape": [2, 2]},
        {"shape": [-2, -3]},
        {"data": [[1, 2], [3, 4], [5, 6]]},
        {"parameters": {"binary_data_size": 24}},
        {"parameters": {"binary_data_size": -1}},
        {"headers": {"Inference-Header-Content-Length": "100000"}},
    ):
        assert infer(**changes)[0] == 400, changes
    assert infer(shape=[2**40, 0], data=[])[0] == 429
    assert infer(parameters={"shared_memory_region": "r"})[0] == 501
