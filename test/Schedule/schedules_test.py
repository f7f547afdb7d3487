"""What only some kernels do, on each target: variants, accumulators, destinations and lists."""

import numpy as np
import pytest
import replay
import tensorflow as tf
from support import TARGETS, answer, assert_answers, compile_ir, dv

RANDOM = np.random.RandomState(0)


@pytest.mark.parametrize("target", TARGETS)
def test_a_product_on_each_side_of_its_guards(target, tmp_path):
    inputs = {"x": "tensor<?x4xf32>", "w": "tensor<4x512xf32>"}
    body = f'%y = graph.op "MatMul"(%x, %w) : ({", ".join(inputs.values())}) -> tensor<?x512xf32>'
    run = compile_ir(tmp_path, target, inputs, "tensor<?x512xf32>", body)
    for rows in (1023, 1024, 4097):
        x, w = RANDOM.randn(rows, 4).astype("f"), RANDOM.randn(4, 512).astype("f")
        np.testing.assert_allclose(run(x, w), x @ w, 1e-4, 1e-5)


@pytest.mark.parametrize("target", TARGETS)
def test_a_softmax_on_each_side_of_its_guard(target, tmp_path):
    kind = "tensor<?x?xf32>"
    body = f'%y = graph.op "Softmax"(%x) : ({kind}) -> {kind}'
    run = compile_ir(tmp_path, target, {"x": kind}, kind, body)
    for columns in (1, 2048, 2049):
        x = RANDOM.randn(3, columns).astype("f")
        np.testing.assert_allclose(run(x), tf.nn.softmax(x), 1e-4)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("lhs", "rhs", "total", "dtypes"),
    [("i8", "ui8", "i32", ("i1", "u1", "i4")), ("f16", "f16", "f32", ("f2", "f2", "f4"))],
)
def test_sums_are_as_wide_as_the_result(target, lhs, rhs, total, dtypes, tmp_path):
    a, b, c = f"tensor<9x40x{lhs}>", f"tensor<40x9x{rhs}>", f"tensor<9x9x{total}>"
    body = f"%y = core.dot %a, %b : {a}, {b} -> {c}"
    run = compile_ir(tmp_path, target, {"a": a, "b": b}, c, body)
    x, w = RANDOM.randint(-128, 128, (9, 40)), RANDOM.randint(0, 256, (40, 9))
    got = run(x.astype(dtypes[0]), w.astype(dtypes[1]))
    assert got.dtype == dtypes[2] and (got == x @ w).all()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("is_read_again", [False, True])
def test_an_update_reads_the_old_values(target, is_read_again, tmp_path):
    v, head = "tensor<999xi32>", "tensor<998xi32>"
    body = f"""%zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %old = core.map neg %x : {v} -> {v}
      %head = core.slice %old from[%zero] by[%one] : {v} -> {head}
      %new = core.update_slice %old, %head from[%one] by[%one] : {v}, {head} -> {v}
      %y = core.map add %new, {"%old" if is_read_again else "%x"} : {v}, {v} -> {v}"""
    x = RANDOM.randint(0, 99, 999, "i4")
    shifted = -np.concatenate([x[:1], x[:-1]])
    got = compile_ir(tmp_path, target, {"x": v}, v, body)(x)
    assert (got == shifted + (-x if is_read_again else x)).all()


@pytest.fixture(scope="module")
def fillers(tmp_path_factory):
    """Loops that fill a list, with every way for that to go wrong, and TensorFlow's answers."""

    def make(shape, is_last_only):
        def fill(x, size, steps, growth):
            length = 1 if is_last_only else size
            items = tf.TensorArray(x.dtype, length, element_shape=shape, infer_shape=False)
            for i in tf.range(steps):
                items = items.write(0 if is_last_only else i, x[: 1 + i * growth] + float(i))
            return {"y": items.stack()}

        counts = [tf.TensorSpec([], tf.int32)] * 3
        return tf.function(fill, input_signature=[tf.TensorSpec([None, 2]), *counts])

    folder = tmp_path_factory.mktemp("fillers")
    entries = {
        "open": make([None, 2], False),
        "whole": make([1, 2], False),
        "last": make([None, 2], True),
    }
    tf.saved_model.save(tf.Module(), folder, entries)
    x = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]
    requests = [
        {"signature_name": name, "inputs": {"x": x, "size": size, "steps": steps, "growth": growth}}
        for name in entries
        for size, steps in [(3, 3), (3, 2), (3, 0), (0, 0), (2, 3), (-1, 0)]
        for growth in (0, 1)
    ]
    return folder, requests, replay.answers(replay.load(str(folder)), requests)


@pytest.mark.parametrize("target", TARGETS)
def test_a_list_that_became_a_tensor(target, fillers, tmp_path):
    model, requests, expected = fillers
    assert 5 < sum("error" in line for line in expected) < 25
    dv("compile", model, "--emit=core", "-o", tmp_path / "core.mlir")
    assert "TensorListSetItem" not in (tmp_path / "core.mlir").read_text()
    assert_answers(answer(model, requests, f"--target={target}"), expected, requests)
