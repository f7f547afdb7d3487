"""Generated CPU code: its tiles as machine code, its formulas, and files for several processors."""

import json
import re
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from support import FLOAT_CPUS, TARGETS, compile_ir, dv

RANDOM = np.random.default_rng(0)
# For each instruction set, any multiplication, and one of whole vectors.
MULTIPLICATIONS = {
    "sse2": (r"\bmul[ps]", r"mulp[sd].*%xmm"),
    "avx2": (r"\bv(mul|fmadd)", r"vfmadd\d+p[sd].*%ymm"),
    "avx512": (r"\bv(mul|fmadd)", r"vfmadd\d+p[sd].*%zmm"),
    "neon": (r"\bf(mla|mul|madd)", r"fmla\s+v\d+\.(4s|2d)"),
}
SPILL = r"%[xyz]mm.*\(%rsp\)|\(%rsp\).*%[xyz]mm|\b[qd]\d+, \[sp"


def write_products(folder, element, widths):
    x = f"tensor<?x64x{element}>"
    text = ""
    for width in widths:
        w, y = f"tensor<64x{width}x{element}>", f"tensor<?x{width}x{element}>"
        text += f"""
          func.func @f{width}(%x: {x}) -> {y} {{
            %w = dv.constant dense<0.5> : {w}
            %y = graph.op "MatMul"(%x, %w) : ({x}, {w}) -> {y}
            return %y : {y}
          }}
          dv.entry "f{width}" = @f{width} ["x"] -> ["y"]"""
    (folder / "m.mlir").write_text(text)
    return folder / "m.mlir"


def disassemble_tiles(dvm):
    """Each micro-kernel of the file's last image, as its instructions by address."""
    data, image = dvm.read_bytes(), dvm.with_suffix(".so")
    image.write_bytes(data[data.rindex(b"\x7fELF") :])
    command = ["llvm-objdump-22", "--disassemble", "--no-show-raw-insn", image]
    listing = subprocess.check_output(command, text=True)
    return {
        name: {int(at, 16): text for at, text in re.findall(r"^ +(\w+):\s+(.*)", body, re.M)}
        for name, body in re.findall(r"<(dv_tile_\w+)>:\n(.*?)(?:\n\n|\Z)", listing, re.S)
    }


def find_inner_loops(code):
    """Straight runs of instructions that end in a branch back to their start."""
    run = []
    for address, text in code.items():
        run.append((address, text))
        if target := re.search(r"0x(\w+) <dv_tile", text):
            start = int(target[1], 16)
            if run[0][0] <= start <= address:
                yield [text for at, text in run if at >= start]
            run = []


@pytest.mark.parametrize("element", ["f32", "f64"])
@pytest.mark.parametrize("cpu", [*MULTIPLICATIONS, "avx512,avx2"])
def test_every_tile_multiplies_whole_vectors_in_registers(cpu, element, tmp_path):
    model = write_products(tmp_path, element, [2, 4, 6, 8, 12, 16, 24, 32, 40, 48, 64])
    dv("compile", model, f"--cpu={cpu}", "-o", tmp_path / "m.dvm")
    any_width, whole = MULTIPLICATIONS[cpu.split(",")[-1]]
    tiles = disassemble_tiles(tmp_path / "m.dvm")
    assert len(tiles) >= 2
    for name, code in tiles.items():
        loops = [loop for loop in find_inner_loops(code) if re.search(any_width, "\n".join(loop))]
        # There is one for each number of rows that an edge may have.
        assert len(loops) >= int(re.match(r"dv_tile_(\d+)", name)[1]), name
        for text in (text for loop in loops for text in loop):
            assert not re.search(SPILL, text), name
            assert re.search(whole, text) or not re.search(any_width, text), name


@pytest.mark.parametrize(
    ("cpu", "instruction"),
    [
        ("avx2", r"vpmaddwd.*%ymm"),
        ("avx2-vnni", r"vpdpbusd.*%ymm"),
        ("avx512", r"vpmaddwd.*%zmm"),
        ("avx512-vnni", r"vpdpbusd.*%zmm"),
        ("neon-dotprod", r"sdot\s+v\d+\.4s"),
    ],
)
def test_every_integer_tile_has_its_dot_products_in_registers(cpu, instruction, tmp_path):
    widths = [16, 24, 32, 48, 64]
    model, requests = write_products(tmp_path, "f32", widths), tmp_path / "requests.jsonl"
    lines = [{"signature_name": f"f{n}", "inputs": {"x": [[-1.0, 2.0] * 32]}} for n in widths]
    requests.write_text("\n".join(map(json.dumps, lines)))
    flags = f"--cpu={cpu}", "--quantize=int8", f"--calibrate={requests}"
    dv("compile", model, *flags, "-o", tmp_path / "m.dvm")
    tiles = disassemble_tiles(tmp_path / "m.dvm")
    assert tiles
    for name, code in tiles.items():
        loops = [loop for loop in find_inner_loops(code) if re.search(instruction, "\n".join(loop))]
        assert len(loops) >= int(re.match(r"dv_tile_(\d+)", name)[1]), name
        assert not re.search(SPILL, "\n".join(text for loop in loops for text in loop)), name


@pytest.mark.parametrize("cpu", ["avx512,sse2", "neon,avx2,avx512,sse2", "neon,sse2"])
def test_one_file_serves_several_processors(cpu, tmp_path):
    x, w = RANDOM.normal(size=(13, 900)).astype("f"), RANDOM.normal(size=(900, 176)).astype("f")
    body = f"""%w = dv.constant dense<"0x{w.tobytes().hex()}"> : tensor<900x176xf32>
      %y = core.dot %x, %w : tensor<13x900xf32>, tensor<900x176xf32> -> tensor<13x176xf32>"""
    inputs = {"x": "tensor<13x900xf32>"}
    run = compile_ir(tmp_path, "cpu", inputs, "tensor<13x176xf32>", body, f"--cpu={cpu}")
    np.testing.assert_allclose(run(x), x.astype("d") @ w, 1e-4, 1e-3)
    code = json.loads(dv("inspect", tmp_path / "m.dvm", "--json").stdout)["code"]
    assert len(code) == len(cpu.split(",")) and code[-1] == "+sse2"
    assert (tmp_path / "m.dvm").stat().st_size < 1.5 * w.nbytes


def compile_map(folder, target, function, given, wanted, *flags):
    x, y = f"tensor<?x{given}>", f"tensor<?x{wanted}>"
    body = f"""%n = core.dim %x[0] : {x}
      %y = core.map {function} %x extents(%n) : {x} -> {y}"""
    return compile_ir(folder, target, {"x": x}, y, body, *flags)


def draw_normal_floats():
    """Of every size, with infinities, NaN, zeros and near multiples of a quarter turn."""
    x = RANDOM.integers(2**32, size=200_000, dtype="u4").view("f")
    turns = np.arange(-5000, 5000) * np.pi / 2
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, -1, 88.7, 16367173 * 2.0**72]
    others = np.concatenate([turns, RANDOM.normal(size=50_000), special]).astype("f")
    return np.concatenate([x[np.abs(x) >= 2e-38], others])


@pytest.mark.parametrize("cpu", FLOAT_CPUS)
@pytest.mark.parametrize("function", ["sin", "cos", "tan", "log1p", "expm1"])
def test_formulas_hold_for_every_size(function, cpu, tmp_path):
    x = draw_normal_floats()
    got = compile_map(tmp_path, "cpu", function, "f32", "f32", f"--cpu={cpu}")(x)
    with np.errstate(all="ignore"):
        want = getattr(np, function)(x.astype("d")).astype("f")
    np.testing.assert_allclose(got, want, 1e-6)
    assert (np.signbit(got) == np.signbit(want))[x == 0].all()


@pytest.mark.parametrize("cpu", FLOAT_CPUS)
def test_float16_conversions_are_exact(cpu, tmp_path):
    halves = np.arange(2**16, dtype="u2").view("f2")
    wide = compile_map(tmp_path, "cpu", "cast", "f16", "f32", f"--cpu={cpu}")(halves)
    np.testing.assert_array_equal(wide, halves.astype("f"))
    # Each tie between two halves, and its neighbours.
    ties = np.sort(wide[np.isfinite(wide)])
    ties = np.append((ties[1:] + ties[:-1]) / 2, np.float32(65520))
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    x = np.concatenate([wide, ties, *near, draw_normal_floats()])
    narrow = compile_map(tmp_path, "cpu", "cast", "f32", "f16", f"--cpu={cpu}")(x)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(narrow, x.astype("f2"))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("function", "x"), [("log", 1e-40), ("exp", -90), ("sqrt", 1e-40)])
def test_subnormals_are_flushed_as_in_tensorflow(function, x, target, tmp_path):
    # Enough for every thread to take some.
    x = np.full(1 << (8 if target == "cuda-sim" else 17), x, "f")
    want = tf.function(getattr(tf.math, function))(x)
    np.testing.assert_array_equal(compile_map(tmp_path, target, function, "f32", "f32")(x), want)


def test_a_large_pixel_spoils_no_result_beyond_its_reach(tmp_path):
    w = (RANDOM.normal(size=(3, 3, 128, 128)) / 34).astype("f")
    kind, weights = "tensor<?x12x12x128xf32>", "tensor<3x3x128x128xf32>"
    body = f"""%w = dv.constant dense<"0x{w.tobytes().hex()}"> : {weights}
      %y = graph.op "Conv2D"(%x, %w) {{padding = "SAME"}} : ({kind}, {weights}) -> {kind}"""
    run = compile_ir(tmp_path, "cpu", {"x": kind}, kind, body)
    is_far = np.ones((12, 12), bool)
    is_far[4:7, 4:7] = False
    for scale in (1, 25, 1e3, 1e7, np.inf):
        x = RANDOM.normal(size=(2, 12, 12, 128)).astype("f")
        want = tf.nn.conv2d(x.astype("d"), w.astype("d"), 1, "SAME").numpy()
        x[1, 5, 5] *= scale
        np.testing.assert_allclose(run(x)[:, is_far], want[:, is_far], 1e-4, 1e-4)


def test_inspect_names_the_ops_that_have_no_generated_code(tmp_path):
    x, y = "tensor<8xf32>", "tensor<8xi32>"
    body = f"""%e = core.map exp %x : {x} -> {x}
      %y = core.sort %e {{descending = true}} : {x} -> {y}"""
    compile_ir(tmp_path, "cpu", {"x": x}, y, body)
    assert "run by the evaluator: core.sort\n" in dv("inspect", tmp_path / "m.dvm").stdout
