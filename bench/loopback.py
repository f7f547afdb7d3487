"""A `dv serve` on loopback, for the length of a benchmark."""

from __future__ import annotations

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from shared import DV


@dataclass
class Server:
    port: int
    pid: int


@contextmanager
def serve(*flags: str, program: Path | None = None) -> Iterator[Server]:
    """It must still be running at the end, and then stop cleanly."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [str(program or DV.with_name("dv-serve")), *flags]
    command += ["--host=127.0.0.1", "--port=0", f"--rest_api_port={port}"]
    with tempfile.TemporaryDirectory() as folder, open(log := Path(folder, "log"), "w") as file:
        process = subprocess.Popen([*command, f"--cache-dir={folder}"], stdout=file, stderr=file)
        try:
            while "dv: ready" not in log.read_text() and process.poll() is None:
                time.sleep(0.05)
            if process.poll() is None:
                yield Server(port, process.pid)
        finally:
            process.terminate()
            if process.wait() != 0:
                sys.exit(f"the server failed:\n{log.read_text()[-6000:]}")
