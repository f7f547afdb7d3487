"""Files that a release wrote still open. Add to `stored`, and never change what is there.

A folder's name starts with the number of the release. One with a saved state goes on from that.
"""

import platform
from pathlib import Path

import pytest
from support import answer, assert_answers, parse_lines

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize(
    "path",
    sorted(path for kind in ("dvm", "mlir", "mlirbc") for path in STORED.glob(f"*/*.{kind}")),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_it_gives_the_same_answers(path):
    if "sse2" in path.name and platform.machine() != "x86_64":
        pytest.skip("its code is for x86-64")
    requests, expected = (
        parse_lines(path.with_name(f"{name}.jsonl").read_text())
        for name in ("requests", "expected")
    )
    state = path.with_name("state")
    flags = [f"--load-state={state}"] if state.exists() else []
    assert_answers(answer(path, requests, *flags), expected)
