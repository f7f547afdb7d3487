"""The manual's commands and examples do what it says."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from support import BUILD, ROOT, answer, assert_answers, code_blocks, needs_server, tool

sys.path.append(str(ROOT / "test/Server"))

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# package_checks.py runs the tutorial.
PAGES_WITH_COMMANDS = [p for p in PAGES if code_blocks(p, "sh") and p.name != "tutorial.md"]


def assert_excerpt(shown, printed):
    """`shown` is part of `printed`, apart from white space. `...` in it stands for any text."""
    rest = " ".join(printed.split())
    for part in filter(str.strip, shown.split("...")):
        _, found, rest = rest.partition(" ".join(part.split()))
        assert found, f"{part}\nis not in its place in\n{printed[:5000]}"


def split_answers(text):
    """The answers to requests, whose floats need a tolerance, and the rest of the text."""
    line = re.compile(r'^\{"outputs".*', re.M)
    return [json.loads(found) for found in line.findall(text)], line.sub("", text)


@pytest.mark.parametrize("page", PAGES_WITH_COMMANDS, ids=lambda page: page.name)
def test_commands_print_what_is_shown(page, tmp_path):
    """Runs a page's `sh` blocks in a scratch folder, where scripts/dv is the built binary.

    An `mlir` block that starts with `// NAME.mlir` is a file for them. Any other `mlir` or `text`
    block that directly follows an `sh` block is an excerpt of what that prints.
    """
    for folder in ("scripts", "build"):
        (tmp_path / folder).mkdir()
    (tmp_path / "scripts/dv").symlink_to(BUILD / "bin/dv")
    (tmp_path / "build/bin").symlink_to(BUILD / "bin")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for block in code_blocks(page, "mlir"):
        if name := re.match(r"// (\w+\.mlir)\n", block):
            (tmp_path / name[1]).write_text(block)
    steps = r"^```sh\n(.*?)^```\n(?:\n```(?:mlir|text)\n(.*?)^```)?"
    for commands, shown in re.findall(steps, page.read_text(), re.M | re.S):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", commands],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, commands + done.stdout
        if shown:
            (got, printed), (wanted, excerpt) = split_answers(done.stdout), split_answers(shown)
            assert_answers(got, wanted)
            assert_excerpt(excerpt, printed)


@needs_server
def test_the_readme_serves_its_example():
    """On ports of the test's own."""
    from servers import Server

    serve, curl, shown = code_blocks(PAGES[0], "console")[0].splitlines()
    model = serve.removeprefix("$ scripts/dv serve ")
    with Server(ROOT / model) as server:
        call = shlex.split(curl.removeprefix("$ ").replace(":8501/", f":{server.rest_port}/"))
        printed = subprocess.check_output(call, env=os.environ | {"no_proxy": "*"})
    assert_answers([json.loads(printed)], [json.loads(shown)])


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
    sections = reference_sections("passes", "-dv-")
    assert sections
    for name, text in sections:
        before, *after = re.findall(r"```mlir\n(.*?)```", text, re.S)
        flags = re.search(r"With `(.*)`,", text)[1].split() if after else [f"-{name}"]
        done = tool("dv-opt", "--allow-unregistered-dialect", *flags, stdin=before)
        if not after:
            assert "warning" in done.stderr, name
            continue
        assert_excerpt(after[0], done.stdout)


def test_the_repair_page_shows_what_the_passes_do():
    imported, *later = code_blocks(ROOT / "docs/repair.md", "mlir")
    for flag, shown in zip(("--dv-recover-replicas", "--dv-pipeline"), later, strict=True):
        assert tool("dv-opt", flag, stdin=imported).stdout == tool("dv-opt", stdin=shown).stdout


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        # A lambda in a code sample looks like a link.
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
