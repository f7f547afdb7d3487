"""Writes every op test and some random graphs as case folders, for scripts/gpu-check."""

import json
import sys
from pathlib import Path

import support  # noqa: F401 (it sets TensorFlow's environment)

# isort: split
import cuda_kernels_test
import harness
import tensor_cores_test
from cases import FAMILIES
from random_graphs import make_case


def random_graphs():
    return map(make_case, range(100))


def write(family, folder):
    harness.seed(family.__name__)
    _, requests, expected = harness.save(list(family()), folder / "model")
    (folder / "case.json").write_text(json.dumps(support.TOLERANCE))
    for name, lines in [("requests.jsonl", requests), ("expected.jsonl", expected)]:
        (folder / name).write_text("".join(json.dumps(line) + "\n" for line in lines))


if __name__ == "__main__":
    kernels = cuda_kernels_test.FAMILIES + tensor_cores_test.FAMILIES
    for family in [*FAMILIES, *kernels, random_graphs]:
        name = f"{family.__module__.split('.')[-1].strip('_')}.{family.__name__}"
        write(family, Path(sys.argv[1]) / name.replace(".", "-"))
