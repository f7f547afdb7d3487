"""Each fuzzer, briefly and from a fixed seed, and every input that once got through."""

from pathlib import Path

import pytest
import seeds
from support import tool

SLOW = {"artifact", "checkpoint", "dvm", "model", "tokenizer"}
FINDINGS = Path(__file__).parent / "findings"


@pytest.mark.parametrize("name", seeds.TARGETS)
def test_mutants_are_refused_or_read(name, tmp_path):
    corpus = seeds.write(name, tmp_path)
    runs = len(list(corpus.iterdir())) + (1000 if name in SLOW else 20_000)
    flags = ["-seed=1", f"-runs={runs}", "-timeout=60", "-detect_leaks=0"]
    done = tool(f"dv-fuzz-{name}", *flags, corpus, cwd=tmp_path, errors="replace")
    assert f"Done {runs} runs" in done.stderr and "\tNEW " in done.stderr


@pytest.mark.parametrize("path", sorted(FINDINGS.glob("*/*")), ids=lambda path: path.name)
def test_a_finding_stays_fixed(path):
    assert (
        "Executed"
        in tool(f"dv-fuzz-{path.parent.name}", "-timeout=60", path, errors="replace").stderr
    )
