"""Where dv says that an entry's rows are independent, joined requests must answer as lone ones."""

import json
import random

import numpy as np
import pytest
from Models.corpus_test import Case
from support import answer, assert_answers, dv

ENTRIES = 400


class Function:
    """Random ops on [B, 4, 4], many of which mix the rows. Shapes are followed at B = 4."""

    def __init__(self, seed):
        self.random, self.lines = random.Random(seed), []
        self.values = [("%x", np.zeros((4, 4, 4)))]
        for _ in range(self.random.randint(1, 4)):
            self.step(*self.values[-1])

    def constant(self, values):
        array, name = np.array(values), f"%c{len(self.lines)}"
        element = "f32" if array.dtype.kind == "f" else "i32"
        kind = f"tensor<{''.join(f'{n}x' for n in array.shape)}{element}>"
        self.lines.append(f"{name} = dv.constant dense<{array.tolist()}> : {kind}")
        return name, kind

    def emit(self, op, shaped, *operands, options=""):
        name = f"%v{len(self.lines)}"
        typed = [(x, "!x" if x == "%x" else "!t") if isinstance(x, str) else x for x in operands]
        names, kinds = (", ".join(column) for column in zip(*typed))
        self.lines.append(f'{name} = graph.op "{op}"({names}) {{{options}}} : ({kinds}) -> !t')
        self.values.append((name, shaped))

    def step(self, x, shaped):
        choose, rank = self.random.choice, shaped.ndim
        axis, order = self.random.randrange(rank), self.random.sample(range(rank), rank)
        other, other_shaped = choose(self.values)
        kind = self.random.randrange(10)
        if kind == 0:
            reduced = shaped.sum(axis, keepdims=True)
            self.emit("Sum", reduced, x, self.constant(axis), options="keep_dims = true")
        elif kind == 1:
            self.emit(choose(["Cumsum", "ReverseV2"]), shaped, x, self.constant([axis]))
        elif kind == 2:
            self.emit("Transpose", shaped.transpose(order), x, self.constant(order))
        elif kind == 3:
            self.emit("Reshape", shaped, x, self.constant([4, -1] if axis else [-1, 4]))
            self.emit("Softmax", shaped, self.values[-1][0])
            self.emit("Reshape", shaped, self.values[-1][0], self.constant([-1, *shaped.shape[1:]]))
        elif kind == 4:
            self.emit("Sub", shaped - other_shaped, x, other)
        elif kind == 5 and shaped.shape[-1] == other_shaped.shape[-2]:
            self.emit("BatchMatMulV2", shaped @ other_shaped, x, other)
        elif kind == 6:
            taken = shaped.take([0] * 4, axis)
            self.emit("GatherV2", taken, x, self.constant([0] * 4), self.constant(axis))
        elif kind == 7:
            self.emit("Roll", shaped, x, self.constant(1), self.constant(axis))
        elif kind == 8:
            weights = np.arange(4.0).reshape([4 if i == axis else 1 for i in range(rank)])
            self.emit("Mul", shaped * weights, x, self.constant(weights))
        else:
            self.emit("Softmax", shaped, x)

    def spell(self, name):
        body = "\n".join([*self.lines, f"return {self.values[-1][0]} : !t"])
        entry = f'dv.entry "{name}" = @{name} ["x"] -> ["y"]'
        return f"func.func @{name}(%x: !x) -> !t {{\n{body}\n}}\n{entry}\n"


def list_independent(folder, *source):
    dv("compile", *source, "--target=reference", "-o", folder / "m.dvm")
    entries = json.loads(dv("inspect", folder / "m.dvm", "--json").stdout)["entries"]
    return [entry["name"] for entry in entries if entry["independent_rows"]]


def test_random_functions(tmp_path):
    types = "!x = tensor<?x4x4xf32>\n!t = tensor<*xf32>\n"
    text = types + "".join(Function(seed).spell(f"f{seed}") for seed in range(ENTRIES))
    (tmp_path / "m.mlir").write_text(text)
    names = list_independent(tmp_path, tmp_path / "m.mlir")
    assert ENTRIES / 5 < len(names) < ENTRIES * 4 / 5
    rows = np.random.RandomState(0).randn(4, 4, 4).round(2)
    batches = [rows, rows[:1], rows[1:]]
    requests = [{"signature_name": name, "inputs": x.tolist()} for name in names for x in batches]
    answers = answer(tmp_path / "m.dvm", requests)
    parts = zip(answers[1::3], answers[2::3])
    joined = [{"outputs": {"y": a["outputs"]["y"] + b["outputs"]["y"]}} for a, b in parts]
    assert_answers(answers[::3], joined, names)


@pytest.mark.parametrize(
    "name",
    [
        "keras3_attention_lstm",
        "keras3_convnet",
        "recsys_dlrm",
        "sequence_bilstm",
        "sequence_transformer",
        "vision_mobilenet",
        "vision_resnet",
    ],
)
def test_ordinary_models_are_proved_independent(name, tmp_path):
    assert list_independent(tmp_path, *Case(name).source)
