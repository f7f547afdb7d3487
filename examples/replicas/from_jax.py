"""Prints a program whose arithmetic is JAX's, and whose variables and replicas are dv's."""

from __future__ import annotations

import jax
from jax.interpreters import mlir
from jaxlib.mlir import ir

AROUND = """
!rows = tensor<?x3xf32>
!vector = tensor<?xf32>
!weights = tensor<3xf32>

dv.variable @weights trainable on_write mean = dense<[0.5, -1.0, 0.25]> : !weights
dv.variable @loss on_read sum = dense<0.0> : tensor<f32>

func.func @step(%rows: !rows, %labels: !vector) -> (tensor<f32>, !weights) {
  %results:2 = dv.scope -> (tensor<f32>, !weights) {
    %xs = dv.split %rows : !rows -> !dv.per_replica<!rows>
    %ys = dv.split %labels : !vector -> !dv.per_replica<!vector>
    dv.run(%x = %xs : !dv.per_replica<!rows>, %y = %ys : !dv.per_replica<!vector>) {
      %w = dv.read @weights : !weights
      %loss, %change = func.call @descend(%w, %x, %y)
          : (!weights, !rows, !vector) -> (tensor<f32>, !weights)
      dv.assign_sub @weights, %change : !weights
      dv.assign_add @loss, %loss : tensor<f32>
      dv.yield
    }
    %loss = dv.read @loss : tensor<f32>
    %w = dv.read @weights : !weights
    dv.yield %loss, %w : tensor<f32>, !weights
  }
  return %results#0, %results#1 : tensor<f32>, !weights
}
dv.entry "step" = @step ["rows", "labels"] -> ["loss", "weights"]
"""


def descend(weights: jax.Array, rows: jax.Array, labels: jax.Array) -> tuple[jax.Array, jax.Array]:
    """What one replica does with its share of the batch."""
    loss, gradient = jax.value_and_grad(lambda w: ((rows @ w - labels) ** 2).sum() / 2)(weights)
    return loss, 0.1 * gradient


def main() -> None:
    (share,) = jax.export.symbolic_shape("share")
    specs = [jax.ShapeDtypeStruct(shape, "float32") for shape in [(3,), (share, 3), (share,)]]
    exported = jax.export.export(jax.jit(descend))(*specs)
    with mlir.make_ir_context():
        module = ir.Module.parse(exported.mlir_module())
        for function in module.body.operations:
            if function.sym_name.value == "main":
                function.sym_name = ir.StringAttr.get("descend")
                function.sym_visibility = ir.StringAttr.get("private")
            print(function)
    print(AROUND)


if __name__ == "__main__":
    main()
