"""Batching, overload, the limits on clients, and draining."""

import gzip
import json
import select
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from servers import (
    PATIENCE,
    Server,
    code_of,
    counter,
    predict_request,
    publish,
    scaler,
    serve_sampler,
    wait_until,
)
from support import needs_server

pytestmark = needs_server
PREDICT = "/v1/models/m:predict"
BATCHES = "serving:batching_session:wrapped_run_count"
# A batch then runs only when it is full.
WAITS = "max_batch_size { value: 4 } batch_timeout_micros { value: 2000000000 }"


def batching(folder, text=WAITS):
    (folder / "batching").write_text(text)
    flags = "--enable_batching", f"--batching_parameters_file={folder}/batching"
    return *flags, "--rest_api_timeout_in_ms=0"


def ask_at_once(server, signature, *instances):
    with ThreadPoolExecutor(len(instances)) as pool:
        answers = pool.map(lambda rows: server.predict(signature, instances=rows), instances)
        return [answer.get("predictions", status) for status, answer in answers]


def begin(server, signature, inputs):
    """A connection that the server has accepted, and on which a request has gone out."""
    connection = server.connect()
    connection.request("GET", "/v2/health/live")
    connection.getresponse().read()
    connection.request("POST", PREDICT, json.dumps({"signature_name": signature, "inputs": inputs}))
    return connection


def take_answered(connections, count):
    def find():
        return [c for c in connections if select.select([c.sock], [], [], 0)[0]]

    wait_until(lambda: len(find()) >= count)
    return [connection.getresponse().status for connection in find()]


def test_requests_are_joined_and_split(tmp_path):
    with serve_sampler(*batching(tmp_path)) as server:
        assert ask_at_once(server, "int32", [1], [2, 3], [4]) == [[1], [2, 3], [4]]
        assert server.metrics()[BATCHES] == 1
        assert ask_at_once(server, "string", ["a"], ["b", "c", "d"]) == [["a"], ["b", "c", "d"]]
        # Rows of different lengths make batches of their own.
        short, long = [[1], [2]], [[1, 2], [3, 4]]
        assert ask_at_once(server, "rows", short, long, short, long) == [[1, 2], [3, 7]] * 2
        assert server.metrics()[BATCHES] == 4
        assert ask_at_once(server, "look_up", [0], [7], [2], [1]) == [[10], 400, [30], [20]]


def test_what_is_not_joined(tmp_path):
    """Each would wait for ever in a batch."""
    with serve_sampler(*batching(tmp_path)) as server:
        assert ask_at_once(server, "centre", [1, 3], [10, 30]) == [[-1, 1], [-10, 10]]
        assert ask_at_once(server, "int32", [1] * 5) == [[1] * 5]
        assert server.predict("pair", inputs={"a": [1, 2], "b": [1]})[1]["outputs"]["sum"] == [2, 3]
        assert BATCHES not in server.metrics()
    with Server(counter(), "--model_name=m", *batching(tmp_path)) as server:
        assert ask_at_once(server, "", [5]) == [[5]]


def test_a_batch_runs_when_its_time_is_up(tmp_path):
    publish(scaler(2), tmp_path, 1)
    flags = "--model_name=m", "--enable_batching", "--enable_per_model_batching_parameters"
    for count in (None, 1):
        with Server(tmp_path, *flags) as server:
            assert ask_at_once(server, "", [1]) == [[2]]
            assert server.metrics().get(BATCHES) == count
        (tmp_path / "1/batching_params.pbtxt").write_text("batch_timeout_micros { value: 1000 }")


def test_a_full_batch_queue_refuses_and_a_drain_answers(tmp_path):
    with serve_sampler(*batching(tmp_path, WAITS + " max_enqueued_batches { value: 1 }")) as server:
        calls = [begin(server, "int32", [1, 2, 3]) for _ in range(2)]
        assert take_answered(calls, 1) == [503]
        idle = server.connect()
        idle.connect()
        server.process.send_signal(signal.SIGTERM)
        [waiting] = (
            call for call in calls if call.sock and call.sock.recv(1, socket.MSG_PEEK) == b"H"
        )
        assert json.load(waiting.getresponse()) == {"outputs": [1, 2, 3]}
        assert server.process.wait(PATIENCE) == 0


def test_overload_is_refused_while_probes_are_answered():
    flags = "--rest_api_num_threads=1", "--grpc_max_threads=1", "--max-queued=1"
    with serve_sampler(*flags, "--rest_api_timeout_in_ms=0", "--drain-timeout=0") as server:
        calls = [begin(server, "spin", 2**62) for _ in range(6)]
        assert take_answered(calls, 4) == [503] * 4
        endless = predict_request("spin", n=np.int64(2**62))
        futures = [server.predictions.Predict.future(endless) for _ in range(6)]
        wait_until(lambda: sum(future.done() for future in futures) >= 4)
        assert [f.code().name for f in futures if f.done()] == ["UNAVAILABLE"] * 4
        assert server.get("/v2/health/ready")[0] == 200 and server.states() == {1: "AVAILABLE"}
        # The calls that never end must not keep it from stopping.
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(PATIENCE) == 0


def test_a_deadline_ends_a_call():
    with serve_sampler("--rest_api_timeout_in_ms=200") as server:
        assert server.predict("spin", inputs=2**62)[0] == 504


def test_it_is_unready_but_answers_before_it_closes():
    flags = "--model_name=m", "--drain-delay=1000", "--enable_grpc_healthcheck_service"
    with Server(scaler(2), *flags) as server:
        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: server.get("/v2/health/ready")[0] == 503)
        check = server.channel().unary_unary("/grpc.health.v1.Health/Check")
        wait_until(lambda: check(b"") == b"\x08\x02")
        assert server.get("/v2/health/live")[0] == server.predict(inputs=[1])[0] == 200
        assert code_of(server.predictions.Predict, predict_request(x=[1.0])) == "OK"
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(PATIENCE) == 255


def open_raw(server, sent=b""):
    connection = socket.create_connection(("127.0.0.1", server.rest_port), PATIENCE)
    connection.sendall(sent)
    return connection


def make_head(length):
    return f"POST {PREDICT} HTTP/1.1\r\nContent-Length: {length}\r\n\r\n".encode()


def test_sizes_are_limited():
    with Server(scaler(2), "--model_name=m", "--max-request-mb=1", "--max-buffered-mb=1") as server:
        body = b'{"inputs": [1]}'.ljust(2**20)
        assert server.post(PREDICT, body)[0] == 200
        assert server.post(PREDICT, body + b" ")[0] == 413
        assert server.post(PREDICT, iter([body, b" "]))[0] == 413
        assert (
            server.post(PREDICT, gzip.compress(body * 50), {"Content-Encoding": "gzip"})[0] == 429
        )
        assert server.post(PREDICT, b"{}", {"Padding": "a" * 40_000})[0] == 431
        # Two bodies that never end cannot both be held.
        with open_raw(server) as first, open_raw(server) as second:
            for connection in (first, second):
                connection.sendall(make_head(2**20) + body[:-9])
            [refused, *_], _, _ = select.select([first, second], [], [], PATIENCE)
            assert refused.recv(12) == b"HTTP/1.1 503"
        wait_until(lambda: server.post(PREDICT, body)[0] == 200)


def test_connections_are_limited():
    with Server(scaler(2), "--model_name=m", "--max-connections=2") as server:
        with open_raw(server), open_raw(server):
            assert server.get("/v2/health/live")[0] == 503
        wait_until(lambda: server.get("/v2/health/live")[0] == 200)


def test_slow_clients_are_dropped():
    with Server(scaler(2), "--model_name=m", "--client-timeout=1") as server:
        silent, trickling = open_raw(server), open_raw(server, make_head(10**6))
        with silent, trickling, pytest.raises(ConnectionError):
            wait_until(lambda: trickling.sendall(b" "))
        with open_raw(server, b"GET /v2") as unfinished:
            assert unfinished.recv(1) == b""


def test_odd_clients():
    with Server(scaler(2), "--model_name=m") as server:
        request = make_head(15) + b'{"inputs": [1]}'
        for cut in range(len(request) + 1):
            open_raw(server, request[:cut]).close()
        for garbage in (b"\0\xff\r\n\r\n", make_head(-1), b"GET / HTTP/9.9\r\n\r\n"):
            with open_raw(server, garbage) as connection:
                assert connection.recv(12) == b"HTTP/1.1 400"
        # Requests in a row, from a client that has closed its side.
        with open_raw(server, b"HEAD / HTTP/1.1\r\n\r\n" + request * 3) as connection:
            connection.shutdown(socket.SHUT_WR)
            answers = connection.makefile("rb").read()
        assert answers.count(b'{"outputs":[2.0]}') == 3 and b"error" not in answers
