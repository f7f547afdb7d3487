"""Starts `dv serve` on loopback, talks to it, and makes the models that its tests share."""

import atexit
import contextlib
import functools
import http.client
import json
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from support import BUILD

PATIENCE = 300
SCRATCH = Path(tempfile.mkdtemp(prefix="dv-serve-"))
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)


def wait_until(holds):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def hold_port():
    """A bound socket keeps its port from all but a server that asks for that very number."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


class Server:
    def __init__(self, *arguments, waits=True, program=BUILD / "bin/dv"):
        self.holders = [hold_port(), hold_port()]
        self.rest_port, self.grpc_port = (holder.getsockname()[1] for holder in self.holders)
        self.folder = Path(tempfile.mkdtemp(dir=SCRATCH))
        self.channels = []
        ports = [f"--rest_api_port={self.rest_port}", f"--port={self.grpc_port}"]
        command = [program, "serve", "--host=127.0.0.1", *ports]
        command += [f"--cache-dir={SCRATCH}/cache", *map(str, arguments)]
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        if waits:
            self.wait_for_log("dv: ready")

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        try:
            if kind is None and self.process.returncode is None:
                self.stop()
        finally:
            self.process.kill()
            self.process.wait()
            for holder in self.holders:
                holder.close()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log or self.process.poll() is not None)
        assert text in self.log, self.log

    def stop(self):
        for channel in self.channels:
            channel.close()
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0, self.log

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.rest_port, timeout=PATIENCE)

    def send(self, method, path, body=None, headers=None):
        """The response, with its bytes as `body`."""
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response

    def get(self, path):
        response = self.send("GET", path)
        return response.status, json.loads(response.body)

    def post(self, path, body, headers=None):
        response = self.send(
            "POST", path, json.dumps(body) if isinstance(body, dict) else body, headers
        )
        return response.status, json.loads(response.body)

    def predict(self, signature="", spec="m", **body):
        return self.post(f"/v1/models/{spec}:predict", {"signature_name": signature, **body})

    def states(self, name="m"):
        versions = self.get(f"/v1/models/{name}")[1].get("model_version_status", [])
        return {int(version["version"]): version["state"] for version in versions}

    def metrics(self):
        text = self.send("GET", "/monitoring/prometheus/metrics").body.decode()
        return {
            name: float(value) for name, value in re.findall(r"^:tensorflow:(.*) (.*)", text, re.M)
        }

    def channel(self, address=None, credentials=None):
        import grpc

        address = address or f"127.0.0.1:{self.grpc_port}"
        options = [("grpc.enable_http_proxy", 0)]
        if credentials:
            self.channels.append(grpc.secure_channel(address, credentials, options))
        else:
            self.channels.append(grpc.insecure_channel(address, options))
        return self.channels[-1]

    @functools.cached_property
    def predictions(self):
        from tensorflow_serving.apis import prediction_service_pb2_grpc

        return prediction_service_pb2_grpc.PredictionServiceStub(self.channel())

    @functools.cached_property
    def models(self):
        from tensorflow_serving.apis import model_service_pb2_grpc

        return model_service_pb2_grpc.ModelServiceStub(self.channel())


def refusal(*arguments, status=255):
    """What a server that must not start prints."""
    with Server(*arguments, waits=False) as server:
        assert server.process.wait(PATIENCE) == status, server.log
        return server.log


def predict_request(signature="", model="m", **inputs):
    import tensorflow as tf
    from tensorflow_serving.apis import predict_pb2

    request = predict_pb2.PredictRequest(model_spec={"name": model, "signature_name": signature})
    for name, value in inputs.items():
        is_proto = hasattr(value, "tensor_shape")
        request.inputs[name].CopyFrom(value if is_proto else tf.make_tensor_proto(value))
    return request


def code_of(method, request, **options):
    """The name of the status that a gRPC call ends with."""
    import grpc

    try:
        method(request, **options)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def write_config(path, *models):
    text = "".join(f'config {{ model_platform: "tensorflow" {model} }}\n' for model in models)
    path.with_suffix(".new").write_text(f"model_config_list {{\n{text}}}\n")
    path.with_suffix(".new").rename(path)
    return f"--model_config_file={path}"


def publish(model, base, version):
    """The version appears whole."""
    shutil.copytree(model, base / "incoming")
    return (base / "incoming").rename(base / str(version))


def save(name, module, signatures):
    import tensorflow as tf

    functions = {
        key: tf.function(function, autograph=False).get_concrete_function(*specs)
        for key, (function, *specs) in signatures.items()
    }
    tf.saved_model.save(module, str(SCRATCH / name), functions)
    return SCRATCH / name


@functools.cache
def scaler(factor):
    import tensorflow as tf

    module = tf.Module()
    module.factor = tf.Variable(float(factor))
    scale = (lambda x: {"y": x * module.factor}, tf.TensorSpec([None], name="x"))
    return save(f"scaler{factor}", module, {"serving_default": scale})


@functools.cache
def counter():
    """Its signatures share one total."""
    import tensorflow as tf

    module = tf.Module()
    module.total = tf.Variable(0.0)

    def add(x):
        return {"total": x * 0 + module.total.assign_add(tf.reduce_sum(tf.reshape(x, [-1])))}

    signatures = {
        "serving_default": (add, tf.TensorSpec([None], name="x")),
        "unranked": (add, tf.TensorSpec(None, name="x")),
        "scale": (lambda x: {"y": x * module.total}, tf.TensorSpec([None], name="x")),
    }
    return save("counter", module, signatures)


TYPES = ["bool", "string", "float32", "float64", "int8", "int16", "int32", "int64"]
TYPES += ["uint8", "uint16", "uint32", "uint64"]
BINARY_TYPES = ["float16", "bfloat16", "complex64", "complex128"]


@functools.cache
def sampler():
    """A signature for each thing that a request can exercise."""
    import tensorflow as tf

    def spec(name, *shape, dtype="float32"):
        return tf.TensorSpec(shape, dtype, name)

    def parse(inputs):
        features = {"x": tf.io.FixedLenFeature([1], "float32")}
        features["n"] = tf.io.FixedLenFeature([1], "int64", default_value=0)
        parsed = tf.io.parse_example(inputs, features)
        return parsed["x"] + tf.cast(parsed["n"], "float32")

    def classify(inputs):
        x = parse(inputs)
        return {"classes": tf.tile([["a", "b"]], [tf.shape(x)[0], 1]), "scores": x * [1.0, -1.0]}

    def spin(n):
        step = lambda i, x: (i + 1, tf.sin(x) + 1)  # noqa: E731
        return {"x": tf.while_loop(lambda i, x: i < n, step, (n * 0, 0.0))[1]}

    examples = spec("inputs", None, dtype="string")
    signatures = {
        "serving_default": (lambda x: {"y": x / 2 + 2}, spec("x", 1)),
        "pair": (lambda a, b: {"sum": a + b, "gap": a - b}, spec("a", None), spec("b", None)),
        "project": (lambda x: {"y": x @ tf.ones([3, 2])}, spec("x", None, 3)),
        "rows": (lambda x: {"y": tf.reduce_sum(x, 1)}, spec("x", None, None)),
        "centre": (lambda x: {"y": x - tf.reduce_mean(x)}, spec("x", None)),
        "total": (lambda x: {"y": tf.reduce_sum(x)}, spec("x", None)),
        "look_up": (lambda i: {"y": tf.gather([10, 20, 30], i)}, spec("i", None, dtype="int32")),
        "as_bytes": (lambda x: {"x_bytes": x}, spec("x", None, dtype="string")),
        "classify": (classify, examples),
        "scores": (lambda inputs: {"scores": parse(inputs)}, examples),
        "regress": (lambda inputs: {"outputs": parse(inputs) * 2}, examples),
        "spin": (spin, spec("n", dtype="int64")),
        "python": (lambda x: {"y": tf.numpy_function(abs, [x], "float32")}, spec("x", None)),
    }
    for dtype in TYPES + BINARY_TYPES:
        signatures[dtype] = (lambda x: {"y": x}, spec("x", None, dtype=dtype))
    return save("sampler", tf.Module(), signatures)


def serve_sampler(*flags):
    return Server(sampler(), "--model_name=m", *flags)
