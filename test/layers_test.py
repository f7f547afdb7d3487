"""Each folder of lib/ includes only what lies below it."""

import re

from support import ROOT

BELOW = {
    "Runtime": set(),
    "Format": set(),
    "Dialect": set(),
    "Ops": {"Dialect", "Runtime"},
    "Analysis": {"Dialect", "Ops"},
    # The passes that any compiler can use know neither TensorFlow's rules nor the runtime.
    "Transforms": {"Dialect", "Analysis"},
    "Repair": {"Dialect", "Ops", "Analysis"},
    "Import": {"Dialect", "Ops", "Format", "Runtime"},
    "Export": {"Dialect", "Ops", "Format", "Runtime"},
    # These two hand the runtime its program and its code.
    "Conversion": {"Dialect", "Ops", "Analysis", "Runtime"},
    "Codegen": {"Dialect", "Runtime"},
}
BELOW["Pipelines"] = set(BELOW)
BELOW["Verify"] = set(BELOW)
BELOW["CAPI"] = set(BELOW)

OUTSIDE = {
    r"llvm/": set(BELOW) - {"Runtime"},
    r"mlir/": set(BELOW) - {"Runtime", "Format"},
    r"llvm/IR/|mlir/Dialect/(GPU|LLVMIR|Linalg|Vector)/": {"Codegen"},
    r"google/protobuf/|leveldb/": {"Format"},
}


def includes():
    for base in (ROOT / "lib", ROOT / "include/dv"):
        for path in [*base.rglob("*.h"), *base.rglob("*.cpp")]:
            for name in re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.M):
                yield path, path.relative_to(base).parts[0], name


def test_dependencies_point_down():
    for path, folder, name in includes():
        if name.startswith("dv/"):
            assert name.split("/")[1] in BELOW[folder] | {folder}, f"{path} includes {name}"


def test_libraries_stay_in_their_layers():
    for path, folder, name in includes():
        for pattern, allowed in OUTSIDE.items():
            assert not re.match(pattern, name) or folder in allowed, f"{path} includes {name}"
