"""The manual's commands and examples do what it says."""

import re
import subprocess
import sys

import pytest
from support import BUILD, ROOT, answer, assert_answers, code_blocks, parse_lines, tool

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_commands_run(tmp_path):
    """In a scratch folder, where scripts/dv is the binary that has already been built."""
    for folder in ("scripts", "build"):
        (tmp_path / folder).mkdir()
    (tmp_path / "scripts/dv").symlink_to(BUILD / "bin/dv")
    (tmp_path / "build/bin").symlink_to(BUILD / "bin")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    printed = [
        subprocess.run(
            ["bash", "-ec", block], cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
        ).stdout
        for page in PAGES
        for block in code_blocks(page, "sh")
        if page.name != "tutorial.md"  # package_checks.py runs it.
    ]
    shown = parse_lines(code_blocks(PAGES[0], "text")[0])
    assert_answers(parse_lines(printed[0]), shown)
    assert_answers(parse_lines(printed[1][printed[1].index('{"outputs"') :]), shown)


def test_tensorflow_gets_the_example_wrong():
    import replay
    import tensorflow as tf

    # TensorFlow's default, which other tests turn off. The example names a second CPU.
    tf.config.set_soft_device_placement(True)
    model = replay.load(str(ROOT / "examples/scorer"))
    request = {"signature_name": "serving_default", "inputs": {"x": [[1, 0, 2]]}}
    second = replay.answers(model, [request] * 2)[1]["outputs"]
    assert second["trained_rows"] == 128
    # The first call counted twice, and the read races with the other replica's increment.
    assert second["earlier_calls"] in (2, 3)


@pytest.mark.parametrize(("replicas", "weight"), [(1, -6.0), (2, -2.5)])
def test_the_dialect_example(replicas, weight, tmp_path):
    (tmp_path / "step.mlir").write_text(code_blocks(ROOT / "docs/dialect.md", "mlir")[0])
    answers = answer(tmp_path / "step.mlir", [{"inputs": [1, 2, 3]}], f"--replicas={replicas}")
    assert answers == [{"outputs": {"w": weight, "rows": 3}}]


def test_the_reference_is_up_to_date(tmp_path):
    subprocess.run(
        [sys.executable, ROOT / "scripts/make_reference.py", BUILD, tmp_path], check=True
    )
    made, kept = (
        {p.name: p.read_text() for p in f.iterdir()} for f in (tmp_path, ROOT / "docs/reference")
    )
    assert made == kept


def reference_sections(page, heading):
    text = (ROOT / f"docs/reference/{page}.md").read_text()
    return re.findall(rf"^### `({heading}[^`]*)`(.*?)(?=^##+ `|^## |\Z)", text, re.M | re.S)


@pytest.mark.parametrize("dialect", ["dv", "graph", "core", "plan"])
def test_each_op_has_an_example_that_a_test_parses(dialect):
    tests = ("syntax.mlir", "core-and-plan.mlir")
    parsed = "".join((ROOT / "test/Dialect" / name).read_text() for name in tests)
    sections = reference_sections(dialect, rf"{dialect}\.")
    assert sections
    for name, text in sections:
        [example] = re.findall(r"```mlir\n(.*?)```", text, re.S)
        assert name in example
        assert all(line.strip() in parsed for line in example.splitlines()), name


def test_each_pass_does_what_its_example_shows():
    """In what a pass is shown to give, `...` stands for any text."""
    sections = reference_sections("passes", "-dv-")
    assert sections
    for name, text in sections:
        before, *after = re.findall(r"```mlir\n(.*?)```", text, re.S)
        flags = re.search(r"With `(.*)`,", text)[1].split() if after else [f"-{name}"]
        done = tool("dv-opt", "--allow-unregistered-dialect", *flags, stdin=before)
        if not after:
            assert "warning" in done.stderr, name
            continue
        parts = (re.escape(" ".join(part.split())) for part in after[0].split("..."))
        assert re.search(".*".join(parts), " ".join(done.stdout.split())), name


def test_the_repair_page_shows_what_the_passes_do():
    imported, *later = code_blocks(ROOT / "docs/repair.md", "mlir")
    for flag, shown in zip(("--dv-recover-replicas", "--dv-pipeline"), later, strict=True):
        assert tool("dv-opt", flag, stdin=imported).stdout == tool("dv-opt", stdin=shown).stdout


def test_links_lead_somewhere():
    for page in PAGES:
        # A lambda in a code sample looks like a link.
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
        for target in re.findall(r"\]\(([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
