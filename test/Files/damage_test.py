"""A damaged file gets exit status 1 and the cause."""

import random
import shutil
import struct
import zlib
from pathlib import Path

import pytest
from Files.common import (
    REQUEST,
    SCORER,
    WITH_ASSET,
    X,
    constant,
    flip,
    function,
    node,
    refusal,
    run,
    write_graph,
)
from support import DATA, dv

FILES = ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"]


@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "zeroed"])
@pytest.mark.parametrize("name", FILES)
def test_the_file_is_named(name, damage, tmp_path):
    path = shutil.copytree(DATA / "cases/vision_resnet/model", tmp_path / "model") / name
    data = path.read_bytes()
    path.unlink()
    if damage != "missing":
        path.write_bytes({"empty": b"", "cut": data[:101], "zeroed": bytes(len(data))}[damage])
    (tmp_path / "old.dvm").write_text("old")
    assert path.name in refusal("compile", tmp_path / "model", "-o", tmp_path / "old.dvm")
    assert (tmp_path / "old.dvm").read_text() == "old"


@pytest.mark.parametrize("name", FILES[1:])
def test_a_flipped_bit_in_a_checkpoint_never_changes_an_answer(name, tmp_path):
    path = shutil.copytree(SCORER, tmp_path / "model") / name
    data, rng = path.read_bytes(), random.Random(0)
    printed = set()
    for at in [*rng.sample(range(len(data)), 20), *range(len(data) - 48, len(data) - 40)]:
        path.write_bytes(flip(data, at, 1 << rng.randrange(8)))
        printed.add(run(tmp_path / "model", "--target=reference", status=(0, 1), errors="replace"))
    assert "" in printed and printed <= {"", run(SCORER, "--target=reference")}


def test_a_dvm_file_notices_every_change(tmp_path):
    path = tmp_path / "m.dvm"
    dv("compile", SCORER, "-o", path)
    data = path.read_bytes()
    for changed, cause in [
        (data[:-1], "should have"),
        (data[:8] + b"\x63" + data[9:], "format version 99"),
        (b"text", "not a .dvm file"),
        (flip(data, 200), "checksum"),
        *((flip(data, at), "") for at in range(0, 32, 3)),
        *((flip(data, at), "checksum") for at in range(len(data) - 256, len(data), 16)),
    ]:
        path.write_bytes(changed)
        said = refusal("run", path, "--requests=-")
        assert str(path) in said and cause in said


def test_a_malformed_program_with_a_right_checksum_is_refused(tmp_path):
    path = tmp_path / "m.dvm"
    dv("compile", SCORER, "-o", path)
    data = bytearray(path.read_bytes())
    # The FlatBuffer starts with the offset of its root.
    data[32:36] = b"\xf0\xff\xff\x0f"
    (length,) = struct.unpack_from("<Q", data, 16)
    struct.pack_into("<I", data, 12, zlib.crc32(data[32 : 32 + length]))
    path.write_bytes(data)
    assert "malformed" in refusal("run", path, "--requests=-")


def test_code_for_another_processor_is_refused(tmp_path):
    dv("compile", SCORER, "--cpu=neon", "-o", tmp_path / "m.dvm")
    assert "neon, which this processor lacks" in refusal(
        "run", tmp_path / "m.dvm", "--requests=-", stdin=REQUEST
    )


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (node("y", "Neg", "z") + node("z", "Neg", "y"), "depends on itself"),
        (node("y", "Neg", "gone"), "no node 'gone'"),
        (node("y", "Neg", "z:3") + node("z", "Neg", "x"), "no tensor 'z:3'"),
        (node("y", "Neg", "x") + node("y", "Abs", "x"), "two nodes"),
        (node("y", "AddV2", "x"), "input"),
        (
            node("y", "f", "x") + f"library {{ {function('f', node('r', 'f', 'x'), 'r:y:0')} }}",
            "calls itself",
        ),
        (constant("y", "DT_FLOAT", [2**40, 2**40], "float_val: 1"), "too large"),
        (constant("y", "DT_FLOAT", [2**30], "float_val: 1"), "2 GB"),
        (constant("y", "DT_FLOAT", [-2], ""), "negative"),
        (constant("y", "DT_FLOAT", [2], 'tensor_content: "abc"'), "do not fill"),
        (node("y", "LeakyRelu", "x", alpha='s: "a"'), "alpha"),
        (node("y", "Cast", "x", SrcT="type: DT_FLOAT", DstT="i: 3"), "attribute"),
    ],
    ids=lambda value: "" if "{" in value else value,
)
def test_a_malformed_graph(graph, cause, tmp_path):
    said = refusal("compile", *write_graph(tmp_path, X + graph), "-o", tmp_path / "m.dvm")
    assert cause in said and "node '" in said


@pytest.mark.parametrize("way", ["name", "link", "extra"])
def test_an_asset_stays_within_the_model(way, tmp_path):
    model = shutil.copytree(WITH_ASSET / "model", tmp_path / "model")
    asset = next(model.glob("assets/*"))
    outside = tmp_path / asset.name[len("../../") :]
    shutil.copy(asset, outside)
    if way == "name":
        graph = model / "saved_model.pb"
        graph.write_bytes(
            graph.read_bytes().replace(asset.name.encode(), f"../../{outside.name}".encode())
        )
    else:
        link = asset if way == "link" else model / "assets.extra/notes"
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(outside)
    assert "outside the model" in refusal("convert", model, "-o", tmp_path / "clean")
    assert not (tmp_path / "clean").exists()


def test_damaged_bytecode_never_crashes(tmp_path):
    whole = (Path(__file__).parent / "stored/1-replicas/model.mlirbc").read_bytes()
    path, generator = tmp_path / "m.mlirbc", random.Random(1)
    path.write_bytes(whole[:-40])
    assert "it is damaged" in dv("inspect", path, status=(1,)).stderr
    for _ in range(40):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] ^= 1 << generator.randrange(8)
        path.write_bytes(damaged)
        dv("inspect", path, status=(0, 1), errors="replace")
