"""gRPC, through TensorFlow Serving's own client."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from servers import (
    BINARY_TYPES,
    TYPES,
    Server,
    code_of,
    predict_request,
    publish,
    sampler,
    scaler,
    serve_sampler,
)
from support import needs_server

pytestmark = needs_server


@pytest.fixture(scope="module")
def server():
    with serve_sampler("--enable_grpc_healthcheck_service", "--max-request-mb=1") as running:
        yield running


def make_values(dtype):
    import tensorflow as tf

    if dtype == "string":
        return np.array([b"", b"\xff\0", b"a" * 200], object)
    values = np.array([0, 1, 100 - 3j]) if "complex" in dtype else np.array([0, 1, 100])
    return values.astype(tf.as_dtype(dtype).as_numpy_dtype)


@pytest.mark.parametrize("dtype", TYPES + BINARY_TYPES)
def test_every_type_comes_back_in_its_list(server, dtype):
    import tensorflow as tf

    values = make_values(dtype)
    response = server.predictions.Predict(predict_request(dtype, x=values))
    output = response.outputs["y"]
    assert not output.tensor_content and tf.make_ndarray(output).dtype == values.dtype
    assert np.array_equal(tf.make_ndarray(output), values)
    # The request had raw bytes for most types, and this one has the list.
    assert server.predictions.Predict(predict_request(dtype, x=output)).outputs["y"] == output


def test_answers_in_raw_bytes():
    import tensorflow as tf

    with serve_sampler("--enable_serialization_as_tensor_content") as server:
        for dtype in ("float32", "string"):
            request = predict_request(dtype, x=make_values(dtype))
            output = server.predictions.Predict(request).outputs["y"]
            parsed = tf.io.parse_tensor(output.SerializeToString(), dtype).numpy()
            assert output.tensor_content and np.array_equal(parsed, make_values(dtype))
            again = server.predictions.Predict(predict_request(dtype, x=output))
            assert again.outputs["y"] == output


def tensor(dtype, *shape, **fields):
    from tensorflow.core.framework.tensor_pb2 import TensorProto

    return TensorProto(dtype=dtype, tensor_shape={"dim": [{"size": n} for n in shape]}, **fields)


def test_predict(server):
    response = server.predictions.Predict(predict_request(x=[1.0, 2.0, 5.0]))
    assert response.outputs["y"].float_val == [2.5, 3, 4.5]
    spec = response.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("m", 1, "serving_default")

    repeating = tensor("DT_FLOAT", 3, float_val=[1, 2])
    request = predict_request("pair", a=repeating, b=tensor("DT_FLOAT", 3))
    request.output_filter.append("gap")
    outputs = server.predictions.Predict(request).outputs
    assert list(outputs) == ["gap"] and outputs["gap"].float_val == [1, 2, 2]
    for names in (["gap", "gap"], ["other"]):
        request.output_filter[:] = names
        assert code_of(server.predictions.Predict, request) == "INVALID_ARGUMENT"


def test_bad_predictions(server):
    def code(*arguments, **inputs):
        return code_of(server.predictions.Predict, predict_request(*arguments, **inputs))

    assert code("other", x=[1.0]) == "FAILED_PRECONDITION"
    assert code("", "other", x=[1.0]) == "NOT_FOUND"
    assert code("", "", x=[1.0]) == code() == code(x=[1.0], y=[1.0]) == "INVALID_ARGUMENT"
    for bad in (
        [1],
        tensor("DT_FLOAT", -1),
        tensor("DT_FLOAT", 1, float_val=[1, 2]),
        tensor("DT_FLOAT", 1, tensor_content=b"abc"),
        tensor("DT_RESOURCE", 1),
        tensor(257, 1),
    ):
        assert code(x=bad) == "INVALID_ARGUMENT"
    assert code("int8", x=tensor("DT_INT8", 1, int_val=[128])) == "INVALID_ARGUMENT"
    # Each is a few bytes that ask for much memory or time.
    assert code(x=tensor("DT_FLOAT", 2**30)) == "RESOURCE_EXHAUSTED"
    assert code("rows", x=tensor("DT_FLOAT", 2**40, 0)) == "RESOURCE_EXHAUSTED"
    repeated = tensor("DT_STRING", 1000, string_val=[b"a" * 10_000])
    assert code("string", x=repeated) == "RESOURCE_EXHAUSTED"
    assert code("float32", x=np.zeros(2**19, "float32")) == "RESOURCE_EXHAUSTED"

    call = server.channel().unary_unary
    predict = call("/tensorflow.serving.PredictionService/Predict")
    assert code_of(predict, b"\xff\xff") == "INVALID_ARGUMENT"
    assert code_of(call("/tensorflow.serving.SessionService/SessionRun"), b"") == "UNIMPLEMENTED"


def test_a_long_error_is_cut(server):
    import grpc

    with pytest.raises(grpc.RpcError) as caught:
        server.predictions.Predict(predict_request("é" * 50_000))
    assert caught.value.details().endswith("TRUNCATED") and len(caught.value.details()) < 1100


def test_compressed_requests(server):
    import grpc

    for method in (grpc.Compression.Gzip, grpc.Compression.Deflate):
        request = predict_request("total", x=np.ones(10_000, "float32"))
        response = server.predictions.Predict(request, compression=method)
        assert response.outputs["y"].float_val == [10_000]
        with pytest.raises(grpc.RpcError, match="inflates"):
            request = predict_request("total", x=np.ones(2**20, "float32"))
            server.predictions.Predict(request, compression=method)


def test_examples(server):
    from tensorflow.core.example.feature_pb2 import Feature
    from tensorflow_serving.apis import classification_pb2, inference_pb2, regression_pb2

    def example(name, kind, value):
        return {"features": {"feature": {name: Feature(**{kind: {"value": [value]}})}}}

    def spec(signature):
        return {"name": "m", "signature_name": signature}

    examples = [example("x", "float_list", x) for x in (1, 2)]
    plain = {"example_list": {"examples": examples}}
    context = {"examples": examples, "context": example("n", "int64_list", 10)}
    request = regression_pb2.RegressionRequest(
        model_spec=spec("regress"), input={"example_list_with_context": context}
    )
    assert [r.value for r in server.predictions.Regress(request).result.regressions] == [22, 24]
    request = classification_pb2.ClassificationRequest(model_spec=spec("classify"), input=plain)
    classified = server.predictions.Classify(request).result
    assert [(c.label, c.score) for c in classified.classifications[1].classes] == [
        ("a", 2),
        ("b", -2),
    ]
    request.ClearField("input")
    assert code_of(server.predictions.Classify, request) == "INVALID_ARGUMENT"

    def tasks(*names):
        listed = [{"model_spec": spec(n), "method_name": f"tensorflow/serving/{n}"} for n in names]
        return inference_pb2.MultiInferenceRequest(tasks=listed, input=plain)

    first, second = server.predictions.MultiInference(tasks("regress", "classify")).results
    assert [r.value for r in first.regression_result.regressions] == [2, 4]
    assert second.classification_result == classified
    assert second.model_spec.signature_name == "classify"
    assert server.metrics()['serving:request_example_count_total{model="m"}'] == 2
    assert code_of(server.predictions.MultiInference, tasks("scores")) == "UNIMPLEMENTED"
    two_models = tasks("regress", "classify")
    two_models.tasks[1].model_spec.name = "other"
    for bad in (tasks(), tasks("regress", "regress"), two_models):
        assert code_of(server.predictions.MultiInference, bad) == "INVALID_ARGUMENT"


def test_metadata_and_status(server):
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
    from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2

    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": "m"})
    assert code_of(server.predictions.GetModelMetadata, request) == "INVALID_ARGUMENT"
    request.metadata_field.append("signature_def")
    found = get_model_metadata_pb2.SignatureDefMap()
    assert server.predictions.GetModelMetadata(request).metadata["signature_def"].Unpack(found)
    saved = SavedModel.FromString((sampler() / "saved_model.pb").read_bytes())
    assert dict(found.signature_def) == dict(saved.meta_graphs[0].signature_def)

    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "m"})
    [status] = server.models.GetModelStatus(request).model_version_status
    assert (status.version, status.state) == (1, status.AVAILABLE)
    request.model_spec.version.value = 0
    assert code_of(server.models.GetModelStatus, request) == "NOT_FOUND"


def test_a_default_fills_a_missing_input(tmp_path):
    import shutil

    import tensorflow as tf
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    file = shutil.copytree(scaler(2), tmp_path / "m") / "saved_model.pb"
    saved = SavedModel.FromString(file.read_bytes())
    defaults = saved.meta_graphs[0].signature_def["serving_default"].defaults
    defaults["x"].CopyFrom(tf.make_tensor_proto([7.0]))
    file.write_bytes(saved.SerializeToString())
    with Server(tmp_path / "m") as server:
        assert server.predictions.Predict(predict_request()).outputs["y"].float_val == [14]
        assert server.predict(inputs={})[1] == {"outputs": [14]}
        assert server.predict(inputs={"X": [1]})[0] == 400


def test_health(server):
    check = server.channel().unary_unary("/grpc.health.v1.Health/Check")
    for name in (b"", b"ModelService", b"PredictionService"):
        assert check(b"\n" + bytes([len(name)]) + name) == b"\x08\x01"
    assert code_of(check, b"\n\x01x") == "NOT_FOUND"


def test_a_deadline_or_a_cancellation_frees_the_thread():
    with serve_sampler("--grpc_max_threads=1") as server:
        endless = predict_request("spin", n=np.int64(2**62))
        assert code_of(server.predictions.Predict, endless, timeout=0.3) == "DEADLINE_EXCEEDED"
        call = server.predictions.Predict.future(endless)
        assert code_of(server.predictions.Predict, endless, timeout=0.3) == "DEADLINE_EXCEEDED"
        call.cancel()
        assert code_of(server.predictions.Predict, predict_request(x=[1.0]), timeout=120) == "OK"


@pytest.mark.parametrize("flags", [[], ["--enable_batching"]])
def test_many_clients_during_swaps(flags, tmp_path):
    """Among their calls are bad ones, and ones that are cancelled at once."""
    publish(scaler(1), tmp_path, 1)

    def ask(server, x):
        good, bad = predict_request(x=[x]), predict_request(x=["text"])
        version, count = 1, 0
        while version < 3 or count < 200:
            answer = server.predictions.Predict(good)
            assert answer.model_spec.version.value >= version
            version, count = answer.model_spec.version.value, count + 1
            assert answer.outputs["y"].float_val == [x * version]
            assert code_of(server.predictions.Predict, bad) == "INVALID_ARGUMENT"
            server.predictions.Predict.future(good).cancel()

    models = "--model_name=m", f"--model_base_path={tmp_path}"
    # The server stops first, so that a failure cannot leave the clients waiting for a version.
    with ThreadPoolExecutor(6) as pool, Server(*models, *flags) as server:
        assert code_of(server.predictions.Predict, predict_request(x=[1.0])) == "OK"
        clients = [pool.submit(ask, server, float(x)) for x in range(1, 7)]
        for version in (2, 3):
            publish(scaler(version), tmp_path, version)
            server.wait_for_log(f"version {version} of 'm' is available")
        for client in clients:
            client.result()


def test_a_call_that_sends_nothing_is_ended():
    over = threading.Event()

    def stall():
        over.wait()
        yield b""

    with Server(scaler(2), "--model_name=m", "--client-timeout=1") as server:
        call = server.channel().stream_unary("/tensorflow.serving.PredictionService/Predict")
        code = code_of(call, stall(), timeout=120)
        over.set()
        assert code == "CANCELLED"


def test_tls_and_a_socket(tmp_path):
    import grpc
    from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

    def code(channel):
        return code_of(PredictionServiceStub(channel).Predict, predict_request(x=[1.0]))

    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    key, cert = ((tmp_path / name).read_bytes() for name in ("key", "cert"))
    fields = {"server_key": key, "server_cert": cert, "custom_ca": cert}
    text = "".join(f"{name}: {pem.decode()!r}\n" for name, pem in fields.items())
    (tmp_path / "tls").write_text(text + "client_verify: true")
    with Server(scaler(2), "--model_name=m", f"--ssl_config_file={tmp_path}/tls") as server:
        known = grpc.ssl_channel_credentials(cert, key, cert)
        assert code(server.channel(credentials=known)) == "OK"
        assert code(server.channel(credentials=grpc.ssl_channel_credentials(cert))) == "UNAVAILABLE"
        assert code(server.channel()) == "UNAVAILABLE"

    flags = "--port=0", "--grpc_channel_arguments=grpc.max_metadata_size=4096"
    with Server(scaler(2), "--model_name=m", f"--grpc_socket_path={tmp_path}/s", *flags) as server:
        channel = server.channel(f"unix:{tmp_path}/s")
        assert code(channel) == "OK"
        predict, large = PredictionServiceStub(channel).Predict, [("padding", "a" * 5000)]
        assert code_of(predict, predict_request(x=[1.0]), metadata=large) != "OK"
