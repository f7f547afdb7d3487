#!/usr/bin/env python3
"""Runs clang-tidy on the sources whose content, headers or settings it has not yet passed."""

from __future__ import annotations

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "dv-tidy"
TIDY = "clang-tidy-22"


def own_headers(command: dict[str, str]) -> list[Path]:
    """The project's files that an object depends on, generated ones included."""
    target = re.search(r" -o (\S+)", command["command"])
    assert target
    listing = subprocess.check_output(["ninja", "-C", ROOT / "build", "-t", "deps", target[1]])
    paths = (Path(line.strip()) for line in listing.decode().splitlines()[1:])
    return sorted(p for p in paths if p.is_relative_to(ROOT) and "cmake_pch" not in p.name)


def check(command: dict[str, str]) -> bool:
    digest = hashlib.sha256(command["command"].replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", Path(command["file"]), *own_headers(command)]:
        digest.update(path.read_bytes().replace(bytes(ROOT), b""))
    stamp = CACHE / digest.hexdigest()
    if stamp.exists():
        return True
    done = subprocess.run(
        [TIDY, "-p", ROOT / "build", "--quiet", command["file"]], capture_output=True, check=False
    )
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout.decode() or done.stderr.decode(), flush=True)
    return done.returncode == 0


def is_own(source: Path) -> bool:
    """A unity batch is generated, but it only includes the project's sources."""
    return source.parent.name == "Unity" or not source.is_relative_to(ROOT / "build")


def main() -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    commands = json.loads((ROOT / "build/compile_commands.json").read_text())
    own = [command for command in commands if is_own(Path(command["file"]))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(check, own))
    print(f"clang-tidy: {results.count(False)} of {len(results)} files have findings")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
