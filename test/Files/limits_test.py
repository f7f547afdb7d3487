"""What is past a limit is refused, and what is below it needs no deep stack."""

import json
import resource

import pytest
from Files.common import REQUEST, SCORER, X, constant, function, node, refusal, run, write_graph
from support import IS_SANITIZED, TARGETS, answer, dv, parse_lines

LOOP = """
    func.func @f(%go: tensor<i1>) -> tensor<i1> {
      %r = scf.while (%v = %go) : (tensor<i1>) -> tensor<i1> {
        %c = graph.truth %v : tensor<i1>
        scf.condition(%c) %v : tensor<i1>
      } do {
      ^bb0(%v: tensor<i1>):
        scf.yield %v : tensor<i1>
      }
      return %r : tensor<i1>
    }
    dv.entry "f" = @f ["go"] -> ["y"]"""


def test_an_endless_loop_fails_one_request(tmp_path):
    (tmp_path / "m.mlir").write_text(LOOP)
    endless, after = answer(
        tmp_path / "m.mlir", [{"inputs": True}, {"inputs": False}], "--timeout=0.1"
    )
    assert "--timeout" in endless["error"] and after == {"outputs": {"y": False}}


@pytest.mark.parametrize("target", TARGETS[:2])
@pytest.mark.parametrize(("flags", "size"), [(["--max-memory=10"], 1e7), ([], 1e13)])
def test_too_large_a_tensor_fails_one_request(flags, size, target, tmp_path):
    graph = (
        X.replace("size: -1", "size: 1")
        + node("n", "Cast", "x", SrcT="type: DT_FLOAT", DstT="type: DT_INT64")
        + constant("one", "DT_FLOAT", [], "float_val: 1")
        + node("y", "Fill", "n", "one", index_type="type: DT_INT64")
    )
    model, outputs = write_graph(tmp_path, graph)
    large, after = answer(
        model, [{"inputs": [size]}, {"inputs": [2]}], outputs, f"--target={target}", *flags
    )
    assert "node 'y'" in large["error"] and "--max-memory" in large["error"]
    assert after == {"outputs": {"y": [1, 1]}}


@pytest.mark.parametrize("copies", [10**6, 0], ids=["repeated", "doubled"])
def test_too_much_text_fails_one_request(copies, tmp_path):
    text = {"T": "type: DT_STRING"}
    graph = node("s0", "Placeholder", dtype=text["T"], shape="shape {}")
    graph += constant("n", "DT_INT32", [1], f"int_val: {copies}")
    graph += node("filled", "Fill", "n", "s0", **text)
    graph += "".join(node(f"s{i + 1}", "Add", f"s{i}", f"s{i}", **text) for i in range(20))
    graph += node("lengths", "StringLength", "filled" if copies else "s20")
    graph += constant("axes", "DT_INT32", [int(copies > 0)], "")
    graph += node("y", "Max", "lengths", "axes", T="type: DT_INT32")
    model, outputs = write_graph(tmp_path, graph)
    requests = [{"inputs": "a" * 10**6}, {"inputs": "a"}]
    large, after = answer(model, requests, outputs, "--max-memory=100")
    assert "--max-memory" in large["error"]
    assert after == {"outputs": {"y": 1 if copies else 2**20}}


def test_a_vast_sparse_shape_fails_one_request(tmp_path):
    graph = node("shape", "Placeholder", dtype="type: DT_INT64", shape="shape { dim { size: 2 } }")
    graph += constant("indices", "DT_INT64", [1, 2], "int64_val: [1, 0]")
    graph += constant("values", "DT_INT64", [1], "int64_val: 7")
    graph += node("y", "SetSize", "indices", "values", "shape", T="type: DT_INT64")
    model, outputs = write_graph(tmp_path, graph)
    requests = [{"inputs": [10**13, 1]}, {"inputs": [3, 1]}]
    large, after = answer(model, requests, outputs, timeout=20)
    assert "--max-memory" in large["error"] and after == {"outputs": {"y": [0, 1, 0]}}


def integers(name, shape, *values, dtype="DT_INT64"):
    field = "int64_val" if dtype == "DT_INT64" else "int_val"
    return constant(name, dtype, shape, f"{field}: {list(values)}")


INT64, INT32 = "type: DT_INT64", "type: DT_INT32"
SPARSE = (
    integers("indices", [1, 2], 0, 0)
    + integers("values", [1], 7)
    + integers("one", [], 1)
    + node("shape", "Pack", "n", "one", T=INT64, N="i: 2")
)
# Each makes the node `y` with a host op whose scratch space grows with the input `n`.
SIZED_BY_A_REQUEST = {
    "SparseFillEmptyRows": SPARSE
    + node("y", "SparseFillEmptyRows", "indices", "values", "shape", "one", T=INT64),
    "SparseCrossV2": SPARSE
    + constant("separator", "DT_STRING", [], 'string_val: "_"')
    + node(
        "y",
        "SparseCrossV2",
        "indices",
        "values",
        "shape",
        "separator",
        N="i: 1",
        sparse_types=f"list {{ {INT64} }}",
        dense_types="list {}",
    ),
    "RaggedRange": integers("one", [], 1)
    + node("y", "RaggedRange", "one", "n", "one", T=INT64, Tsplits=INT64),
    "RaggedTensorToTensor": integers("shape", [2], 1, 1)
    + integers("rows", [1], 0)
    + integers("zero", [], 0)
    + node(
        "y",
        "RaggedTensorToTensor",
        "shape",
        "rows",
        "zero",
        "n",
        "rows",
        T=INT64,
        Tindex=INT64,
        Tshape=INT64,
        num_row_partition_tensors="i: 2",
        row_partition_types='list { s: "FIRST_DIM_SIZE" s: "VALUE_ROWIDS" }',
    ),
    "TensorListReserve": integers("shape", [0], dtype="DT_INT32")
    + node("size", "Cast", "n", SrcT=INT64, DstT=INT32)
    + node("list", "TensorListReserve", "shape", "size", element_dtype=INT32, shape_type=INT32)
    + node("y", "TensorListLength", "list"),
}


@pytest.mark.parametrize("op", SIZED_BY_A_REQUEST)
def test_too_much_scratch_space_fails_one_request(op, tmp_path):
    graph = node("n", "Placeholder", dtype=INT64, shape="shape {}") + SIZED_BY_A_REQUEST[op]
    model, outputs = write_graph(tmp_path, graph)

    def limit_heap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    requests = [{"inputs": 2 * 10**9}, {"inputs": 2}]
    limit = None if IS_SANITIZED else limit_heap
    large, after = answer(model, requests, outputs, "--max-memory=100", preexec_fn=limit)
    assert "limit of 100 MB" in large["error"] and "outputs" in after


def test_too_large_a_request_fails_alone():
    text = "\n".join(['{"inputs": "' + "a" * 2**28 + '"}', '{"inputs": ' + "[" * 10_000, REQUEST])
    long, deep, after = parse_lines(run(SCORER, stdin=text, status=(1,)))
    assert "256 MiB" in long["error"] and "nesting" in deep["error"] and "outputs" in after


def test_inlining_that_explodes(tmp_path):
    functions = [function("f0", node("b", "Neg", "x"), "b:y:0")]
    for i in range(1, 40):
        twice = node("a", f"f{i - 1}", "x") + node("b", f"f{i - 1}", "a:y:0")
        functions.append(function(f"f{i}", twice, "b:y:0"))
    graph = X + node("y", "f39", "x") + f"library {{ {' '.join(functions)} }}"
    assert "calls inlined 'f39'" in refusal("inspect", *write_graph(tmp_path, graph))


def test_nesting(tmp_path):
    (tmp_path / "m.mlir").write_text("module {" * 100_000)
    assert "nest too deeply" in refusal("inspect", tmp_path / "m.mlir")

    def nest(count):
        """Cases of 100 branches, of which the last holds the next."""
        functions = [function("f0", node("y", "Neg", "x"), "y:y:0")]
        for i in range(1, count + 1):
            branches = 'func { name: "f0" } ' * 99 + f'func {{ name: "f{i - 1}" }}'
            types = "list { type: DT_FLOAT }"
            size = node("n", "Size", "x", out_type="type: DT_INT32")
            case = node(
                "y",
                "Case",
                "n:output:0",
                "x",
                Tin=types,
                Tout=types,
                branches=f"list {{ {branches} }}",
            )
            functions.append(function(f"f{i}", size + case, "y:output:0"))
        return write_graph(
            tmp_path, X + node("y", f"f{count}", "x") + f"library {{ {' '.join(functions)} }}"
        )

    assert (
        json.loads(run(*nest(2), stdin=json.dumps({"inputs": [1] * 200})))["outputs"]["y"]
        == [-1] * 200
    )
    assert "nest over 300 deep" in refusal("inspect", *nest(50))


CHAINS = {
    "elementwise": lambda name, before: node(name, "Neg", before),
    "views": lambda name, before: node(name, "ReverseV2", before, "axis"),
    "reshapes": lambda name, before: node(name, "Reshape", before, "any"),
    "extents": lambda name, before: node(name, "Pad", before, "edges"),
}


@pytest.mark.parametrize("kind", CHAINS)
def test_a_long_chain_needs_no_deep_stack(kind, tmp_path):
    count = 3000
    graph = (
        X
        + constant("axis", "DT_INT32", [1], "int_val: 0")
        + constant("any", "DT_INT32", [1], "int_val: -1")
    )
    graph += constant("edges", "DT_INT32", [1, 2], "int_val: [0, 1]")
    names = ["x", *(f"n{i}" for i in range(count - 1)), "y"]
    graph += "".join(CHAINS[kind](name, before) for before, name in zip(names, names[1:]))
    model = write_graph(tmp_path, graph)

    def shorten_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 19, 1 << 19))

    printed = run(*model, stdin='{"inputs": [1, 2]}', preexec_fn=shorten_stack)
    assert json.loads(printed)["outputs"]["y"] == [1, 2] + [0] * count * (kind == "extents")
    dv("convert", *model, "--xla", "-o", tmp_path / "clean", preexec_fn=shorten_stack)
