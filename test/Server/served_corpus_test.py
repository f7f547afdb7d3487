"""Real models give their recorded answers over REST and over gRPC."""

import base64
import json

import numpy as np
import pytest
from servers import Server, predict_request, write_config
from support import DATA, assert_answers, needs_server, parse_lines

pytestmark = needs_server


def name_outputs(answer, expected):
    """Serving leaves out the name of an only output."""
    if "outputs" in answer and len(expected.get("outputs", ())) == 1:
        return {"outputs": dict.fromkeys(expected["outputs"], answer["outputs"])}
    return answer


def to_bytes(value):
    if isinstance(value, list):
        return [to_bytes(item) for item in value]
    return base64.b64decode(value["b64"]) if isinstance(value, dict) else value.encode()


def to_json(value):
    if isinstance(value, list):
        return [to_json(item) for item in value]
    try:
        return value.decode() if isinstance(value, bytes) else value
    except UnicodeDecodeError:
        return {"b64": base64.b64encode(value).decode()}


def to_proto(value, info):
    import tensorflow as tf
    from tensorflow.core.framework.types_pb2 import DataType

    dtype = tf.as_dtype(DataType.Value(info["dtype"])).base_dtype
    array = np.array(to_bytes(value) if dtype == tf.string else value, dtype.as_numpy_dtype)
    if array.size == 0:
        inner = info["tensor_shape"]["dim"][array.ndim :]
        array = array.reshape(*array.shape, *(max(int(dim["size"]), 0) for dim in inner))
    return tf.make_tensor_proto(array, dtype)


def ask_grpc(server, request, signatures):
    import grpc
    import tensorflow as tf

    infos = signatures[request["signature_name"]]["inputs"]
    message = predict_request(request["signature_name"], "grpc")
    for name, value in request["inputs"].items():
        message.inputs[name].CopyFrom(to_proto(value, infos[name]))
    try:
        outputs = server.predictions.Predict(message).outputs
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
        return {"error": error.details()}
    return {"outputs": {name: to_json(tf.make_ndarray(outputs[name]).tolist()) for name in outputs}}


def check_case(folder, scratch):
    settings = json.loads((folder / "case.json").read_text())
    tolerance = {key: settings[key] for key in ("rtol", "atol")}
    requests = parse_lines((folder / "requests.jsonl").read_text())
    expected = parse_lines((folder / "expected.jsonl").read_text())
    (scratch / "1").symlink_to(folder / "model")
    # Two copies, since each has its own state.
    models = (f'name: "{name}" base_path: "{scratch}"' for name in ("rest", "grpc"))
    entries = sorted({f"--entry={request['signature_name']}" for request in requests})
    flags = write_config(scratch / "config", *models), "--max_num_load_retries=0"
    with Server(*flags, *entries) as server:
        answers = [server.post("/v1/models/rest:predict", request)[1] for request in requests]
        assert_answers(list(map(name_outputs, answers, expected)), expected, **tolerance)
        metadata = server.get("/v1/models/grpc/metadata")[1]["metadata"]
        signatures = metadata["signature_def"]["signature_def"]
        answers = [ask_grpc(server, request, signatures) for request in requests]
        assert_answers(answers, expected, **tolerance)


@pytest.mark.parametrize("folder", sorted((DATA / "cases").iterdir()), ids=lambda path: path.name)
def test_served(folder, tmp_path):
    check_case(folder, tmp_path)
