"""What the tests of files share."""

import json

from support import DATA, ROOT, dv

SCORER = ROOT / "examples/scorer"
WITH_ASSET = DATA / "cases/text_vocabulary_asset"
REQUEST = json.dumps({"inputs": {"x": [[1, 0, 2]]}})


def refusal(*arguments, **options):
    return dv(*arguments, status=(1,), errors="replace", **options).stderr


def run(model, *flags, stdin=REQUEST, **options):
    return dv("run", model, "--requests=-", *flags, stdin=stdin, **options).stdout


def flip(data, at, bit=1):
    return data[:at] + bytes([data[at] ^ bit]) + data[at + 1 :]


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def node(name, op, *inputs, **attributes):
    """In protobuf's text form. T is float32 unless it is given."""
    edges = "".join(f' input: "{edge}"' for edge in inputs)
    attributes.setdefault("T", "type: DT_FLOAT")
    values = "".join(f' attr {{ key: "{k}" value {{ {v} }} }}' for k, v in attributes.items())
    return f'node {{ name: "{name}" op: "{op}"{edges}{values} }}\n'


def constant(name, dtype, shape, values):
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    value = f"tensor {{ dtype: {dtype} tensor_shape {{ {dims} }} {values} }}"
    return node(name, "Const", dtype=f"type: {dtype}", value=value)


X = node("x", "Placeholder", dtype="type: DT_FLOAT", shape="shape { dim { size: -1 } }")


def function(name, body, result):
    """From one float tensor, x, to another."""
    signature = 'input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT }'
    body = body.replace("node {", "node_def {")
    ret = f'ret {{ key: "y" value: "{result}" }}'
    return f'function {{ signature {{ name: "{name}" {signature} }} {body} {ret} }}'


def write_graph(folder, text):
    """The arguments that make dv read a graph whose output is y."""
    (folder / "graph.pbtxt").write_text(text + " versions { producer: 1000 }")
    return folder / "graph.pbtxt", "--outputs=y"
