"""Holds every op against TensorFlow's own kernel, on every target and through `dv convert`."""

import harness
import pytest
from cases import FAMILIES
from support import IS_SANITIZED, TARGETS, answer, assert_answers, dv, tool


def get_cases(family):
    harness.seed(family.__name__)
    return list(family())


@pytest.fixture(scope="module", params=FAMILIES, ids=lambda family: family.__name__)
def saved(request, tmp_path_factory):
    if IS_SANITIZED and request.param.__name__ == "sentencepiece":
        pytest.skip("a sanitizer cannot keep SentencePiece's protobuf apart from dv's")
    folder = tmp_path_factory.mktemp("ops") / "model"
    return folder, *harness.save(get_cases(request.param), folder)


@pytest.mark.parametrize("target", TARGETS)
def test_compiled(saved, target):
    model, labels, requests, expected = saved
    assert_answers(answer(model, requests, f"--target={target}"), expected, labels)


@pytest.mark.parametrize("flags", [[], ["--xla"]], ids=["plain", "xla"])
def test_converted(saved, flags, tmp_path):
    model, labels, requests, expected = saved
    dv("convert", model, *flags, "-o", tmp_path / "clean")
    assert_answers(harness.answer_in_tensorflow(tmp_path / "clean", requests), expected, labels)


def test_every_rule_has_a_case():
    tested = {op for family in FAMILIES for item in get_cases(family) for op in item.ops}
    # These read assets, and test/Models/assets_test.py holds them against TensorFlow.
    tested |= {"InitializeTableFromTextFileV2", "ReadFile"}
    assert set(tool("dv-list-ops").stdout.split()) - tested == set()


def test_row_ids_out_of_order_are_refused(tmp_path):
    """TensorFlow is no judge here: it answers, with values in the wrong rows."""
    item = harness.case(
        "RaggedTensorToTensor",
        shape=-1,
        values=harness.i32([1, 2, 3]),
        default_value=0,
        row_partition_tensors=[harness.i32(3), harness.i32([1, 0, 1])],
        row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS"],
    )
    _, requests, _ = harness.save([item], tmp_path / "model")
    assert "ascending order" in answer(tmp_path / "model", requests[:1])[0]["error"]
