"""MLIR is built without exceptions, so what dv's code throws must end as a diagnostic."""

import re

from support import ROOT, tool

MODEL = """
!m = tensor<4x4xf32>
dv.variable @v = #dv.weights<"no such file" at 0> : !m
func.func @f(%x: !m) -> !m {
  %w = dv.constant #dv.weights<"no such file" at 0> : !m
  %v = dv.read @v : !m
  %0 = graph.op "Neg"(%w) : (!m) -> !m
  %1 = graph.op "MatMul"(%x, %0) : (!m, !m) -> !m
  %2 = graph.op "Mul"(%1, %v) : (!m, !m) -> !m
  return %2 : !m
}
dv.entry "f" = @f ["x"] -> ["y"]
"""


def test_no_pass_lets_an_exception_out():
    """One that did would abort dv-opt, which catches nothing."""
    flags = set(re.findall(r"--dv-[a-z-]+", tool("dv-opt", "--help").stdout))
    assert {"--dv-precompute", "--dv-outline-xla", "--dv-optimize"} <= flags
    lowered = tool("dv-opt", "--dv-fold-captures", stdin=MODEL, status=(0, 1)).stdout
    lowered = tool("dv-opt", "--dv-lower-to-core", stdin=lowered, status=(0, 1)).stdout
    for flag in flags:
        for model in (MODEL, lowered):
            tool("dv-opt", flag, stdin=model, status=(0, 1))


def test_the_layers_with_no_guard_throw_nothing():
    for folder in ("Dialect", "Analysis", "Transforms", "Codegen"):
        for path in (ROOT / "lib" / folder).rglob("*.cpp"):
            assert not re.search(r"\b(throw |catch \(|rt::fail)", path.read_text()), path
