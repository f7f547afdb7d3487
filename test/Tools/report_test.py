"""`dv inspect`, `dv check`, and the summary of `dv convert`."""

import json
import shlex
import shutil
import xml.etree.ElementTree as ElementTree

import pytest
from support import DATA, ROOT, dv

SCORER = ROOT / "examples/scorer"
ODD = 'a"b\\N&amp;<i>'
HAZARDOUS = r"""
    dv.table @words "HashTableV2" {key_dtype = i64, value_dtype = i64}
    dv.variable @calls = dense<0.0> : tensor<f32>
    func.func @f(%x: tensor<1xi32>) -> (tensor<?xf32>, tensor<i64>) {
      %noise = graph.op "RandomUniform"(%x) : (tensor<1xi32>) -> tensor<?xf32>
          loc("a\"b\\N&amp;<i>")
      %table = dv.handle @words : tensor<!dv.resource>
      %size = graph.op "LookupTableSizeV2"(%table) : (tensor<!dv.resource>) -> tensor<i64>
      %one = dv.constant dense<1.0> : tensor<f32>
      dv.assign_add @calls, %one : tensor<f32>
      return %noise, %size : tensor<?xf32>, tensor<i64>
    }
    dv.entry "f" = @f ["x"] -> ["noise", "size"]"""


def model(name):
    return DATA / "cases" / name / "model"


def findings(path, *flags):
    done = dv("check", path, "--json", *flags, status=(0, 1))
    found = json.loads(done.stdout)["findings"]
    assert done.returncode == any(finding["severity"] == "error" for finding in found)
    return found


@pytest.fixture
def hazardous(tmp_path):
    (tmp_path / "m.mlir").write_text(HAZARDOUS)
    return tmp_path / "m.mlir"


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("vision_resnet", ""),
        ("text_vectorization", ""),
        ("core_batch_norm_frozen", ""),
        ("tf1_conv_switch", ""),
        ("core_ncf_metric", "state"),
        ("expanded_pinned_gpu", "device"),
        ("legacy_sync_on_read", "device replicas"),
        ("repair_run_nccl", "collective device replicas"),
        ("repair_cudnn_gru", "hardware"),
        ("repair_nchw", "hardware"),
        ("core_online_lstm", "signature state"),
    ],
)
def test_check_finds(name, kinds):
    assert sorted({finding["kind"] for finding in findings(model(name))}) == kinds.split()


def test_the_remedy_is_a_command_that_works(tmp_path):
    odd = shutil.copytree(SCORER, tmp_path / "it's; a $(model)")
    [remedy] = {finding["remedy"] for finding in findings(odd) if finding["severity"] == "error"}
    dv(*shlex.split(remedy)[1:], cwd=tmp_path)
    assert [finding["kind"] for finding in findings(tmp_path / "clean_model")] == ["state"]


def test_hazards_that_convert_alone_does_not_cure(hazardous):
    found = {finding["kind"]: finding for finding in findings(hazardous)}
    assert found["table"]["severity"] == "error"
    assert found["state"]["remedy"].endswith("--drop-unread-state")
    assert ODD in found["randomness"]["where"]


def test_inspect():
    survey = json.loads(dv("inspect", SCORER, "--json").stdout)
    [entry] = survey["entries"]
    assert entry["inputs"] == {"x": "float32[?, 3]"} and entry["outputs"]["score"] == "float32[?]"
    assert entry["ops"]["MatMul"] == 1 and entry["unsupported_ops"] == []
    rows = next(variable for variable in survey["variables"] if variable["name"] == "rows")
    assert (rows["synchronization"], rows["aggregation"], rows["components"], rows["bytes"]) == (
        "on_read",
        "sum",
        2,
        4,
    )
    assert len(survey["devices"]) == 2
    assert (
        "no target can compile: Vendor>Rescore" in dv("inspect", model("repair_unknown_op")).stdout
    )


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_the_drawing_keeps_names_as_text(hazardous, tmp_path):
    dv("inspect", hazardous, f"--graph={tmp_path / 'g.svg'}")
    picture = ElementTree.parse(tmp_path / "g.svg")
    assert ODD in [text.text for text in picture.findall(".//{*}text")]
    assert "#fddcae" in {shape.get("fill") for shape in picture.findall(".//{*}path")}


def test_convert_says_what_it_did(tmp_path):
    said = dv("convert", SCORER, "-o", tmp_path / "clean").stderr
    for line in [
        "repaired 'rows'",
        "stripped /job",
        "froze or dropped 2 of 3",
        "kept 'calls' as state: 'serving_default' writes it",
    ]:
        assert line in said
