"""Times XLA, through JAX, on the StableHLO of the bundle's kernels and models."""

from __future__ import annotations

import statistics
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from xla import Module, Port

HERE = Path(__file__).parent
KERNEL_BATCH, RUNS = 8, 20


def find_products(function: Any) -> list[Any]:
    products = []

    def visit(op: Any) -> Any:
        is_product = op.name in ("stablehlo.dot_general", "stablehlo.convolution")
        if is_product and isinstance(op.operands[0].type.element_type, ir.F32Type):
            products.append(op)
        return ir.WalkResult.ADVANCE

    function.operation.walk(visit)
    return products


def narrow_operands(main: Any, product: Any, element: Any, ports: list[Port]) -> None:
    """A weight is stored narrow, as dv stores it. Any other operand is converted."""
    for position, operand in enumerate(product.operands):
        narrow = ir.RankedTensorType.get(operand.type.shape, element)
        is_weight = any(
            operand == argument and port.kind == "weight"
            for argument, port in zip(main.arguments, ports)
        )
        if is_weight and len(list(operand.uses)) == 1:
            operand.set_type(narrow)
        else:
            with ir.InsertionPoint(product):
                product.operands[position] = stablehlo.convert(narrow, operand)


def set_precision(module: Module, precision: str) -> None:
    """Makes the module's float32 products what dv's flag makes them."""
    with mlir.make_ir_context(), ir.Location.unknown():
        parsed = ir.Module.parse(module.text)
        main = parsed.body.operations[0]
        element = {"float16": ir.F16Type.get(), "bfloat16": ir.BF16Type.get()}.get(precision)
        level = stablehlo.PrecisionAttr.get("HIGHEST" if precision == "float32" else "DEFAULT")
        for product in find_products(main):
            product.attributes["precision_config"] = ir.ArrayAttr.get([level, level])
            if element:
                narrow_operands(main, product, element, module.arguments)
        types = [argument.type for argument in main.arguments]
        main.function_type = ir.TypeAttr.get(ir.FunctionType.get(types, main.type.results))
        module.arguments = list(map(Port.read, main.arg_attrs, types))
        module.text = str(parsed)


def measure(path: Path, precision: str, batch: int) -> tuple[float, float]:
    """Milliseconds with the inputs and outputs in host memory, and in the device's."""
    module, random = Module(path), np.random.default_rng(0)
    set_precision(module, precision)
    on_host = []
    for port in module.arguments:
        shape = [batch if extent < 0 else extent for extent in port.shape]
        bound = np.prod(shape[:-1]) ** -0.5 if port.kind == "weight" else 1
        on_host.append(random.uniform(-bound, bound, shape).astype(port.dtype))
    resident = jax.device_put(on_host)
    compiled = module.compile(tuple(argument.shape for argument in resident))

    def run(arguments: list[Any]) -> Any:
        return compiled.execute_sharded(arguments).disassemble_into_single_device_arrays()

    def run_from_host() -> Any:
        arguments = [
            jax.device_put(given) if port.kind == "input" else placed
            for port, given, placed in zip(module.arguments, on_host, resident)
        ]
        return jax.device_get(run(arguments))

    def take_median(request: Any) -> float:
        times = []
        for _ in range(RUNS):
            start = time.perf_counter()
            jax.block_until_ready(request())
            times.append(1000 * (time.perf_counter() - start))
        return statistics.median(times)

    return take_median(run_from_host), take_median(lambda: run(resident))


def main() -> None:
    print(f"\nXLA on {jax.devices()[0].device_kind}, in ms")
    for path in sorted(HERE.glob("kernels/*.mlir")):
        print(f"{path.stem:22} {measure(path, 'float32', KERNEL_BATCH)[1]:10.3f}", flush=True)

    print(f"\n{'Model and precision':30} Batch   Host, ms Resident, ms   dv's speed-ups")
    speed_ups: list[float] = []
    for line in (HERE / "times.tsv").read_text().splitlines():
        name, batch, *own = line.split("\t")
        model, precision = name.split(".")
        path = HERE / "models" / f"{model}.mlir"
        if path.exists():
            host, resident = measure(path, precision, int(batch))
            ratios = host / float(own[0]), resident / float(own[1])
            speed_ups += ratios
            times = f"{name:30} {batch:>5} {host:10.3f} {resident:12.3f}"
            print(f"{times} {ratios[0]:8.2f} {ratios[1]:7.2f}", flush=True)
    print(f"dv is {statistics.geometric_mean(speed_ups):.2f} times as fast, as a geometric mean.")


if __name__ == "__main__":
    main()
