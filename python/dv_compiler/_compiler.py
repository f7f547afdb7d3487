"""The commands of dv as functions.

They run in a child process, which keeps dv's LLVM and protobuf apart from TensorFlow's.
"""

from __future__ import annotations

import json
import os
import subprocess
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from _dv_commands import PROGRAM, make_environment

from ._native import DvError

if TYPE_CHECKING:
    from typing_extensions import Unpack

PathLike = str | os.PathLike[str]


class Reading(TypedDict, total=False):
    """Each is the flag of that name. In a shape, None is an extent that varies."""

    entry: str | Sequence[str]
    tags: str | Sequence[str]
    outputs: str | Sequence[str]
    inputs: str | Sequence[str]
    no_jit_compile: bool
    bind: Mapping[str, Any]
    input_shape: Mapping[str, Sequence[int | None]]


class Changing(TypedDict, total=False):
    drop_unread_state: bool
    no_freeze: bool
    replicas: int


class Converting(Reading, Changing, total=False):
    force: bool
    inline_weights: bool
    xla: bool


class Targeting(Reading, total=False):
    target: str
    cpu: str
    quantize: str
    calibrate: PathLike
    arch: str | Sequence[str]
    tf32: bool
    precision: str
    tile: str
    splits: int
    no_cublas: bool


class Verifying(Targeting, total=False):
    requests: PathLike
    tolerance: float
    threads: int
    device: int
    timeout: float


class Compiling(Targeting, Changing, total=False):
    external_weights: bool
    portable: bool
    status: bool


def spell(name: str, value: Any) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if name == "bind":
        for key, item in value.items():
            yield f"{flag}={key}={json.dumps(item, default=lambda array: array.tolist())}"
    elif name == "input_shape":
        for key, shape in value.items():
            yield f"{flag}={key}=" + ",".join("?" if n is None else str(n) for n in shape)
    elif isinstance(value, bool):
        yield from [flag] * value
    else:
        yield from (
            f"{flag}={item}" for item in (value if isinstance(value, list | tuple) else [value])
        )


def call(command: str, models: list[PathLike], options: Mapping[str, Any], *flags: str) -> str:
    """Returns what the command prints, and passes its warnings on."""
    spelled = [flag for name, value in options.items() for flag in spell(name, value)]
    done = subprocess.run(
        [PROGRAM, command, *spelled, *flags, "--", *models],
        env=make_environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    said = [message.rstrip() for message in ("\n" + done.stderr).split("\ndv: ")]
    errors = [message.removeprefix("error: ") for message in said if message.startswith("error: ")]
    for message in said:
        if message.startswith("warning: "):
            warnings.warn(message.removeprefix("warning: "), stacklevel=3)
    if done.returncode == 2:
        raise TypeError("\n".join(errors) or done.stderr.strip())
    # `check` and `verify` fail when they have something to report.
    if done.returncode != 0 and (errors or not done.stdout):
        raise DvError(
            "\n".join(errors) or done.stderr.strip() or f"dv ended with status {done.returncode}"
        )
    return done.stdout


def inspect(model: PathLike, **options: Unpack[Reading]) -> dict[str, Any]:
    """A model's entries, variables, tables and devices, as `dv inspect --json` gives them."""
    return dict(json.loads(call("inspect", [model], options, "--json")))


def check(model: PathLike, **options: Unpack[Targeting]) -> list[dict[str, str]]:
    """What will go wrong in serving. Each has a severity, kind, where, consequence and remedy."""
    return list(json.loads(call("check", [model], options, "--json"))["findings"])


def convert(model: PathLike, output: PathLike, **options: Unpack[Converting]) -> None:
    """Writes a clean SavedModel, or a frozen GraphDef if the output ends in .pb."""
    call("convert", [model], options, f"-o={os.fspath(output)}")


def compile(model: PathLike, output: PathLike, **options: Unpack[Compiling]) -> None:
    """Writes a .dvm file, or StableHLO."""
    call("compile", [model], options, f"-o={os.fspath(output)}")


def verify(
    model: PathLike, other: PathLike | None = None, **options: Unpack[Verifying]
) -> dict[str, Any]:
    """Compares answers, as `dv verify --json` does. `agree` says whether they do."""
    models = [model] if other is None else [model, other]
    return dict(json.loads(call("verify", models, options, "--json")))
