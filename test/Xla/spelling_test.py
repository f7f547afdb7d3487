"""What --dv-spell-arithmetic writes, run by IREE or jaxlib and held against NumPy."""

import sys

import numpy as np
import pytest
from support import ROOT, tool

sys.path.append(str(ROOT / "examples/replicas"))

PROGRAM = """
!t = tensor<ROWSx2xf32>
!any = tensor<?x2xf32>
!i = tensor<2xi32>
func.func @main(%a: !t, %b: !t, %n: !i, %row: tensor<i32>)
    -> (!t, !t, !i, !t, tensor<2xf32>, !any, !any) {
  %mean = dv.combine mean %a, %b : !t
  %parts:2 = dv.share sum %a : !t -> !t, !t
  %half = dv.divide %n by 2 : !i
  %joined = dv.concat %a, %b axis 0 : !t, !t -> tensor<JOINEDx2xf32>
  %rows = dv.stack %a, %b : !t, !t -> tensor<2xROWSx2xf32>
  %picked = dv.pick %rows[%row] : tensor<2xROWSx2xf32>, tensor<i32> -> !t
  %average = dv.reduce_axis mean %joined axis 0 : tensor<JOINEDx2xf32> -> tensor<2xf32>
  %second = dv.shard %a[1 of 3] : !t -> !any
  %last = dv.shard %a[2 of 3] : !t -> !any
  return %mean, %parts#1, %half, %picked, %average, %second, %last
      : !t, !t, !i, !t, tensor<2xf32>, !any, !any
}"""


# IREE takes a dynamic program only if its shapes follow from static ones.
CALLER = """
!s = tensor<5x2xf32>
func.func @outer(%a: !s, %b: !s, %n: !i, %row: tensor<i32>)
    -> (!t, !t, !i, !t, tensor<2xf32>, !any, !any) {
  %c = tensor.cast %a : !s to !t
  %d = tensor.cast %b : !s to !t
  %r:7 = call @main(%c, %d, %n, %row)
      : (!t, !t, !i, tensor<i32>) -> (!t, !t, !i, !t, tensor<2xf32>, !any, !any)
  return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5, %r#6 : !t, !t, !i, !t, tensor<2xf32>, !any, !any
}"""
A, B = np.random.RandomState(0).randn(2, 5, 2).astype("float32")
INPUTS = [A, B, np.array([7, -7], "int32"), np.array(1, "int32")]


def spell(text, dialect, rows, joined, *flags):
    text = text.replace("ROWS", rows).replace("JOINED", joined)
    spelling = f"--dv-spell-arithmetic=dialect={dialect}"
    return tool("dv-opt", "--allow-unregistered-dialect", spelling, *flags, stdin=text).stdout


def run_in_iree(text, input_type, entry="main"):
    import iree.compiler
    import iree.runtime

    code = iree.compiler.compile_str(
        text,
        input_type=input_type,
        target_backends=["llvm-cpu"],
        extra_args=["--iree-llvmcpu-target-cpu=generic"],
    )
    module = iree.runtime.load_vm_flatbuffer(code, driver="local-sync")
    return [result.to_host() for result in module[entry](*INPUTS)]


def check(results):
    expected = [(A + B) / 2, 0 * A, [3, -3], B, np.concatenate([A, B]).mean(0), A[2:4], A[4:]]
    for result, want in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, want, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(("dialect", "kind"), [("upstream", "none"), ("stablehlo", "stablehlo")])
def test_static_shapes(dialect, kind):
    check(run_in_iree(spell(PROGRAM, dialect, "5", "10"), kind))


def test_dynamic_shapes_upstream():
    text = PROGRAM.replace("func.func @main", "func.func private @main") + CALLER
    text = spell(text, "upstream", "?", "10", "--inline", "--canonicalize")
    check(run_in_iree(text, "none", "outer"))


def test_dynamic_shapes_in_stablehlo(tmp_path):
    from xla import Module

    def describe(kind, count):
        ports = (f'{{dv.kind = "{kind}", dv.name = "{k}"}}' for k in range(count))
        return f"[{', '.join(ports)}]"

    text = spell(PROGRAM, "stablehlo", "?", "?", "--mlir-print-op-generic")
    ports = f"arg_attrs = {describe('input', 4)}, res_attrs = {describe('output', 7)}"
    text = text.replace("<{function_type", f"<{{{ports}, function_type")
    text = text.rstrip().removesuffix(": () -> ()") + "{mhlo.num_replicas = 1} : () -> ()"
    (tmp_path / "main.mlir").write_text(text)
    check(Module(tmp_path / "main.mlir")({str(k): x for k, x in enumerate(INPUTS)}).values())
