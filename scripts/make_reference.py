#!/usr/bin/env python3
"""Writes the pages that come from sources: make_reference.py [BUILD [FOLDER]]"""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "<!-- scripts/make_reference.py writes this page. -->\n\n"
COMMANDS = ["inspect", "check", "convert", "compile", "run", "bench"]
PASS_FOLDERS = [
    "TensorFlow/Repair",
    "Transforms",
    "TensorFlow/Rules",
    "Core",
    "Schedule",
    "Codegen",
    "StableHlo",
    "TensorFlow/Xla",
]


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def describe_commands(build: Path) -> str:
    helps = {name: run(build / "bin/dv", name, "--help") for name in COMMANDS}
    sections = (f"## dv {name}\n\n```\n{text}```\n" for name, text in helps.items())
    return "# Commands and their flags\n\n" + "\n".join(sections)


def run_tablegen(build: Path, source: str, *flags: str) -> str:
    found = re.search(r"^MLIR_DIR:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.M)
    assert found
    llvm, own = Path(found[1]).parents[2], ROOT / "dialects"
    text = run(llvm / "bin/mlir-tblgen", *flags, "-I", llvm / "include", "-I", own, ROOT / source)
    # The marks of LLVM's own web site.
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"<!--.*?-->|\[TOC\]| +$", "", text, flags=re.M))


def main() -> None:
    build = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build"
    folder = Path(sys.argv[2]) if len(sys.argv) > 2 else ROOT / "docs/reference"
    pages = {
        "commands": describe_commands(build),
        "ops": run(build / "bin/dv-list-ops", "--markdown"),
    }
    pages["passes"] = "# Passes\n" + "".join(
        f"\n## {group}\n" + run_tablegen(build, f"include/dv/{group}/Passes.td", "-gen-pass-doc")
        for group in PASS_FOLDERS
    )
    for name in ("DV", "Graph", "Core", "Plan"):
        dialect = name.lower()
        source = f"dialects/{dialect}/{name}Ops.td"
        pages[dialect] = run_tablegen(build, source, "-gen-dialect-doc", f"-dialect={dialect}")
    folder.mkdir(exist_ok=True)
    for name, text in pages.items():
        (folder / f"{name}.md").write_text(NOTICE + text.strip() + "\n")


if __name__ == "__main__":
    main()
