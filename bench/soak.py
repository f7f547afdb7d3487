"""Many requests to `dv serve`, among bad ones, dropped connections, version swaps and overload.

Every valid request must get its right answer or a refusal for overload, and memory must stay flat.
"""

from __future__ import annotations

import argparse
import json
import random
import re
import shutil
import socket
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import BinaryIO

from loopback import serve
from shared import DV, print_header, print_row, run

CLIENTS, BURST = 8, 100
BAD_BODIES = ['{"inputs": [1', '{"inputs": ["a"]}', '{"instances": []}', '{"inputs": [[1], 2]}']


def compile_version(folder: Path, version: int) -> Path:
    """It answers x + version, so an answer shows which version gave it."""
    staged = folder / f"staged-{version}"
    staged.mkdir()
    (staged / "m.mlir").write_text(
        f"""func.func @f(%x: tensor<?xi64>) -> tensor<?xi64> {{
          %k = dv.constant dense<{version}> : tensor<i64>
          %y = graph.op "AddV2"(%x, %k) : (tensor<?xi64>, tensor<i64>) -> tensor<?xi64>
          return %y : tensor<?xi64>
        }}
        dv.entry "serving_default" = @f ["x"] -> ["y"]"""
    )
    run(DV, "compile", staged / "m.mlir", "-o", staged / "model.dvm")
    return staged


def make_request(body: str) -> bytes:
    head = f"POST /v1/models/m:predict HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


def read_response(stream: BinaryIO) -> tuple[int, bytes]:
    """http.client would be many times slower than the server."""
    status, length = int(stream.readline().split()[1]), 0
    while line := stream.readline().strip():
        if line.startswith(b"Content-Length:"):
            length = int(line.split()[1])
    return status, stream.read(length)


def ask(port: int, count: int, swapped: Event, seed: int, tally: Counter[str]) -> None:
    """Goes on until it has `count` right answers and the swaps are over."""
    chance, newest = random.Random(seed), 1
    with socket.create_connection(("127.0.0.1", port), 120) as link, link.makefile("rb") as stream:
        while tally["answered"] < count or not swapped.is_set():
            inputs = [chance.randrange(1, 10**9) * (chance.random() > 0.05) for _ in range(BURST)]
            bodies = (f'{{"inputs": [{x}]}}' if x else chance.choice(BAD_BODIES) for x in inputs)
            link.sendall(b"".join(map(make_request, bodies)))
            for x in inputs:
                status, body = read_response(stream)
                if status == 503:
                    tally["refused"] += 1
                elif status == 400 and not x:
                    tally["bad"] += 1
                elif (
                    status == 200 and x and 0 <= json.loads(body)["outputs"][0] - x - newest < 1000
                ):
                    newest = json.loads(body)["outputs"][0] - x
                    tally["answered"] += 1
                else:
                    raise SystemExit(f"{x} after version {newest} gave {status} {body!r}")
            whole = make_request('{"inputs": [1]}')
            with socket.create_connection(("127.0.0.1", port), 120) as dropped:
                dropped.sendall(whole[: chance.randrange(2 * len(whole))])
            tally["dropped"] += 1


def get_version(port: int) -> int:
    """0 if the server is too busy to say."""
    with socket.create_connection(("127.0.0.1", port), 120) as link, link.makefile("rb") as stream:
        link.sendall(make_request('{"inputs": [0]}'))
        status, body = read_response(stream)
    return int(json.loads(body)["outputs"][0]) if status == 200 else 0


def get_resident_mb(pid: int) -> float:
    found = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000, help="to be answered")
    parser.add_argument("--swaps", type=int, default=50, help="at most one a second")
    parser.add_argument("--server", type=Path, help="another build of dv-serve")
    parser.add_argument("--growth", type=float, default=8, help="MB allowed after the first swaps")
    arguments, flags = parser.parse_known_args()
    tallies: list[Counter[str]] = [Counter() for _ in range(CLIENTS)]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(CLIENTS) as pool:
        base = Path(name)
        versions = range(1, arguments.swaps + 2)
        staged = {version: compile_version(base, version) for version in versions}
        staged[1].rename(base / "1")
        # Fewer places than clients, so that some requests meet a full queue.
        flags += [name, "--model_name=m", "--rest_api_num_threads=2", "--max-queued=5"]
        with serve(*flags, program=arguments.server) as server:
            start, sizes = time.monotonic(), []
            count = arguments.requests // CLIENTS
            swapped = Event()
            clients = [
                pool.submit(ask, server.port, count, swapped, *each) for each in enumerate(tallies)
            ]
            try:
                for version in versions[1:]:
                    staged[version].rename(base / str(version))
                    while get_version(server.port) != version:
                        time.sleep(0.05)
                    shutil.rmtree(base / str(version - 1))
                    sizes.append(get_resident_mb(server.pid))
            finally:
                swapped.set()
            for client in clients:
                client.result()
            early, last = sizes[len(sizes) // 10], get_resident_mb(server.pid)
            seconds = time.monotonic() - start
    total = sum(tallies, Counter[str]())
    counts = (f"{total[key]:,}" for key in ("answered", "bad", "refused", "dropped"))
    print_header(
        "Answered", "Bad", "Refused", "Dropped", "Swaps", "Early, MB", "Last, MB", "Seconds"
    )
    print_row(*counts, arguments.swaps, f"{early:.1f}", f"{last:.1f}", f"{seconds:.0f}")
    if last - early > arguments.growth:
        sys.exit("the server's memory grew")


if __name__ == "__main__":
    main()
