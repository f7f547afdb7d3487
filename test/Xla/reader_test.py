"""StableHLO as a model, with jaxlib as the writer and the judge."""

import functools
import re
from pathlib import Path

import jax
import numpy as np
import pytest
from jax._src.interpreters import mlir
from jax.extend import backend
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from support import TARGETS, TOLERANCE, dv, tool
from Xla import jax_cases
from Xla.jax_cases import BATCH, FAMILIES, normal

jax.config.update("jax_enable_x64", True)

RARE_OPS = (Path(__file__).parent / "rare_ops.in").read_text()


class Family:
    """A family's cases as one function."""

    def __init__(self, family):
        jax_cases.RANDOM.seed(0)
        self.cases = list(family())
        self.arrays = [np.asarray(x) for _, *arguments in self.cases for x in arguments]
        nested = jax.jit(self.call)(*self.arrays)
        self.answers = [(i, x) for i, case in enumerate(nested) for x in jax.tree.leaves(case)]

    def call(self, *x):
        rest = iter(x)
        return [function(*(next(rest) for _ in given)) for function, *given in self.cases]

    @functools.cache  # noqa: B019
    def export(self, is_symbolic):
        batch = jax.export.symbolic_shape("b", constraints=["b >= 3"])[0] if is_symbolic else BATCH
        shapes = [[batch if n == BATCH else n for n in x.shape] for x in self.arrays]
        specs = [jax.ShapeDtypeStruct(shape, x.dtype) for shape, x in zip(shapes, self.arrays)]
        unchecked = [jax.export.DisabledSafetyCheck.custom_call("ApproxTopK")]
        return jax.export.export(jax.jit(self.call), disabled_checks=unchecked)(*specs)

    def check(self, shapes, store, folder, target):
        exported = self.export(shapes == "symbolic")
        inputs = {f"x[{i}]": self.arrays[i] for i in exported.module_kept_var_idx}
        got = run(store(exported), inputs, folder, target)
        assert len(got) == len(self.answers)
        wrong = [
            f"case {i}, {self.cases[i][0]}:\n{a.ravel()[:9]}\n{b.ravel()[:9]}"
            for a, (i, b) in zip(got, self.answers)
            if not agree(a, np.asarray(b))
        ]
        assert not wrong, "\n".join(wrong)


get_family = functools.cache(Family)


def agree(got, want):
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return False
    if want.dtype.kind in "biu":
        return np.array_equal(got, want)
    return np.allclose(got, want, equal_nan=True, **TOLERANCE)


def run(module, inputs, folder, target="reference"):
    path = folder / ("module.mlir" if isinstance(module, str) else "module")
    path.write_bytes(module.encode() if isinstance(module, str) else module)
    for i, array in enumerate(inputs.values()):
        np.save(folder / f"{i}.npy", array)
    given = [f"--input={name}={folder / str(i)}.npy" for i, name in enumerate(inputs)]
    dv("run", path, f"--target={target}", *given, "-o", folder)
    return [np.load(folder / f"output_{i}.npy") for i in range(len(list(folder.glob("output_*"))))]


def print_generic(text):
    with mlir.make_ir_context():
        module = ir.Module.parse(text)
        return module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True)


def serialize(text, version=None):
    with mlir.make_ir_context():
        version = version or stablehlo.get_current_version()
        return stablehlo.serialize_portable_artifact(ir.Module.parse(text), version)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shapes", ["static", "symbolic"])
def test_ops_give_xlas_answers(family, target, shapes, tmp_path):
    get_family(family).check(shapes, lambda made: made.mlir_module_serialized, tmp_path, target)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("form", [str, print_generic])
@pytest.mark.parametrize("shapes", ["static", "symbolic"])
def test_text_gives_the_same(family, form, shapes, tmp_path):
    get_family(family).check(shapes, lambda made: form(made.mlir_module()), tmp_path, "reference")


@pytest.mark.parametrize("form", [str, print_generic, serialize])
@pytest.mark.parametrize("target", TARGETS)
def test_rare_ops(form, target, tmp_path):
    arrays = {"input_0": normal(3, 3) + np.eye(3, dtype="float32") * 3, "input_1": normal(3)}
    device = jax.devices()[0]
    judge = device.client.compile_and_load(RARE_OPS, [device], backend.get_compile_options(1, 1))
    want = judge.execute([jax.device_put(x) for x in arrays.values()])
    got = run(form(RARE_OPS), arrays, tmp_path, target)
    assert not [(a, b) for a, b in zip(got, want, strict=True) if not agree(a, np.asarray(b))]


def test_every_op_has_a_case():
    modules = [get_family(f).export(is_symbolic) for f in FAMILIES for is_symbolic in (False, True)]
    text = "".join(module.mlir_module() for module in modules) + RARE_OPS
    ops = set(re.findall(r"^\w+$", tool("dv-list-ops", "--stablehlo").stdout, re.M))
    assert ops - set(re.findall(r"\bstablehlo\.(\w+)", text)) == set()


def export(function, *shapes, **options):
    scope = jax.export.SymbolicScope()
    shapes = [jax.export.symbolic_shape(shape, scope=scope) for shape in shapes]
    specs = [jax.ShapeDtypeStruct(shape, "float32") for shape in shapes]
    return jax.export.export(jax.jit(function), **options)(*specs)


def refuse(module, folder):
    (folder / "module").write_bytes(module)
    return dv("compile", folder / "module", "-o", folder / "m.dvm", status=(1,)).stderr


@pytest.mark.parametrize("version", ["0.9.0", "0.14.0", "0.15.0", "1.0.0", "1.8.0"])
def test_older_versions(version, tmp_path):
    module = export(lambda x: jax.nn.softmax(x @ x.T)[::-1], "3, 4").mlir_module()
    x = normal(3, 4)
    (got,) = run(serialize(module, version), {"x": x}, tmp_path)
    assert agree(got, np.asarray(jax.nn.softmax(x @ x.T)[::-1]))


def test_shapes_are_asserted(tmp_path):
    module = export(lambda x, y: x.reshape(2, -1) + y, "2 * n", "n").mlir_module_serialized
    with pytest.raises(AssertionError, match="shapes do not match the polymorphic"):
        run(module, {"x": normal(6), "y": normal(4)}, tmp_path)


def test_another_custom_call_is_named(tmp_path):
    module = export(jax.numpy.linalg.eigvals, "3, 3").mlir_module_serialized
    assert "lapack_sgeev_ffi" in refuse(module, tmp_path)


@pytest.mark.parametrize(
    ("dtype", "body", "said"),
    [
        ("f8E4M3FN", "stablehlo.negate %x : TYPE", "f8E4M3FN"),
        ("!quant.uniform<i8:f32, 0.5>", "stablehlo.negate %x : TYPE", "quantised"),
        (
            "f32",
            '"stablehlo.collective_permute"(%x) '
            "{source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>} : (TYPE) -> TYPE",
            "collective_permute",
        ),
    ],
)
def test_what_is_not_read_is_named(dtype, body, said, tmp_path):
    text = f"func.func @main(%x: TYPE) -> TYPE {{ %y = {body} return %y : TYPE }}"
    text = text.replace("TYPE", f"tensor<2x{dtype}>")
    assert said in refuse(stablehlo.serialize_portable_artifact_str(text, "1.0.0"), tmp_path)


def test_a_damaged_artifact(tmp_path):
    module = export(jax.numpy.sin, "3").mlir_module_serialized
    assert "damaged" in refuse(module[:-20], tmp_path)


def test_an_artifact_that_is_too_new(tmp_path):
    module = serialize(export(jax.numpy.floor, "3").mlir_module(), "1.12.0")
    newer = module.replace(b"StableHLO_v1.12.0", b"StableHLO_v1.99.0")
    assert agree(run(newer, {"x": np.float32([0.5, 1, 2.5])}, tmp_path)[0], np.float32([0, 1, 2]))
    said = refuse(newer.replace(b"floor_v1", b"floor_v7"), tmp_path)
    assert "1.99.0" in said and "too new" in said and "damaged" not in said


def test_a_sharding_changes_nothing(tmp_path):
    mesh = jax.sharding.Mesh(jax.devices()[:1], "data")
    sharding = jax.NamedSharding(mesh, jax.P("data"))
    module = export(lambda x: jax.lax.with_sharding_constraint(x, sharding) * 2, "3")
    assert "sdy.sharding_constraint" in module.mlir_module()
    x = normal(3)
    assert agree(run(module.mlir_module_serialized, {"x": x}, tmp_path)[0], x * 2)
