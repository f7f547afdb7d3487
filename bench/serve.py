"""Requests a second and latency of `dv serve` on loopback, with and without batching."""

from __future__ import annotations

import json
import re
import subprocess
import tempfile
from pathlib import Path

from loopback import serve
from shared import DV, MAKERS, make_case, make_parser, print_header, print_row, run

SMALL = MAKERS.parent / "cases/recsys_dlrm"


def load(port: int, request: Path, clients: int, seconds: int) -> tuple[float, float]:
    """wrk's requests a second, and its median in milliseconds."""
    script = request.with_suffix(".lua")
    script.write_text(f'wrk.method = "POST"\nwrk.body = io.open([[{request}]]):read("*a")\n')
    url = f"http://127.0.0.1:{port}/v1/models/m:predict"
    command = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}", "--latency", "-s", str(script), url]
    report = subprocess.check_output(command, text=True)
    rate = re.search(r"Requests/sec: +([\d.]+)", report)
    median = re.search(r"50% +([\d.]+)(us|ms|s)", report)
    if not rate or not median or "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(f"not every request was answered:\n{report}")
    return float(rate[1]), float(median[1]) * {"us": 1e-3, "ms": 1, "s": 1e3}[median[2]]


def find_single_row(case: Path) -> str:
    for line in (case / "requests.jsonl").read_text().splitlines():
        if all(len(rows) == 1 for rows in json.loads(line)["inputs"].values()):
            return line
    raise SystemExit(f"{case} has no request of one row")


def main() -> None:
    parser = make_parser(__doc__, ["small", "dlrm"])
    parser.add_argument("--seconds", type=int, default=5, help="of each measurement")
    arguments = parser.parse_args()
    seconds = arguments.seconds
    print_header("Model", "Run, ms", "Added, ms", "64 clients, /s", "Batched, /s", "Gain")
    for name in arguments.models:
        case = SMALL if name == "small" else make_case(arguments.keep, name)
        with tempfile.TemporaryDirectory() as folder:
            model, request = Path(folder, "m.dvm"), Path(folder, "request.json")
            request.write_text(find_single_row(case))
            run(DV, "compile", case / "model", "-o", model)
            [alone] = run(DV, "bench", model, f"--requests={request}", "--json")
            flags = [str(model), f"--threads={arguments.threads}"]
            with serve(*flags) as server:
                _, median = load(server.port, request, 1, seconds)
                plain, _ = load(server.port, request, 64, seconds)
            with serve(*flags, "--enable_batching") as server:
                batched, _ = load(server.port, request, 64, seconds)
        times = f"{alone['median_ms']:.3f}", f"{median - alone['median_ms']:.3f}"
        print_row(name, *times, f"{plain:,.0f}", f"{batched:,.0f}", f"{batched / plain:.2f}")


if __name__ == "__main__":
    main()
