"""Each folder of lib/ includes and links only what lies below it."""

import re
import subprocess

from support import BUILD, HAS_SERVER, ROOT

DIRECTLY_BELOW = {
    "Runtime": [],
    "Simulator": ["Runtime"],
    "Dialect": [],
    # The passes that any compiler can use know neither TensorFlow's rules nor the runtime.
    "Analysis": ["Dialect"],
    "Transforms": ["Analysis"],
    "Core": ["Dialect", "Runtime"],
    "Schedule": ["Core"],
    "StableHlo": ["Core"],
    "Codegen": ["Dialect", "Runtime"],
    "Format": ["Runtime"],
    "Rules": ["Core"],
    "Import": ["Rules", "Format"],
    "Export": ["Rules", "Format"],
    "Repair": ["Rules", "Analysis"],
    "Report": ["Rules", "Analysis"],
    "Xla": ["Rules", "StableHlo"],
}
DIRECTLY_BELOW["Pipelines"] = [layer for layer in DIRECTLY_BELOW if layer != "Simulator"]
DIRECTLY_BELOW["Server"] = ["Runtime"]
DIRECTLY_BELOW["Verify"] = ["Pipelines"]
DIRECTLY_BELOW["CAPI"] = ["Pipelines", "Simulator"]
ALL = set(DIRECTLY_BELOW)

OUTSIDE = {
    r"llvm/": ALL - {"Runtime", "Simulator", "Server"},
    r"mlir/": ALL - {"Runtime", "Simulator", "Server", "Format"},
    r"llvm/IR/|mlir/Dialect/(GPU|LLVMIR|Linalg|Vector)/": {"Codegen"},
    r"google/protobuf/": {"Format", "Server"},
    r"grpcpp/|boost/|absl/|rapidjson/|prometheus/|openssl/": {"Server"},
    r"leveldb/|flatbuffers/": {"Runtime"},
    r"protozero/": {"Runtime", "Rules"},
}


def usable(layer):
    return {layer}.union(*map(usable, DIRECTLY_BELOW[layer]))


def find_layer(path):
    return path.removeprefix("TensorFlow/").split("/")[0]


def sources():
    for base in (ROOT / "lib", ROOT / "include/dv"):
        for path in [*base.rglob("*.h"), *base.rglob("*.cpp")]:
            yield path, find_layer(str(path.relative_to(base)))


def includes():
    for path, layer in sources():
        for name in re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.M):
            yield path, layer, name


def test_dependencies_point_down():
    for path, layer, name in includes():
        if name.startswith("dv/"):
            assert find_layer(name[3:]) in usable(layer), f"{path} includes {name}"


def test_libraries_stay_in_their_layers():
    for path, layer, name in includes():
        for pattern, allowed in OUTSIDE.items():
            assert not re.match(pattern, name) or layer in allowed, f"{path} includes {name}"


def list_symbols(layer, *flags):
    command = ["nm", "--format=just-symbols", *flags, BUILD / f"lib/libDV{layer}.a"]
    return {name for name in subprocess.check_output(command, text=True).split() if "2dv" in name}


def test_links_point_down():
    """An include can hide behind another, but a symbol cannot."""
    libraries = ALL - ({"CAPI"} if HAS_SERVER else {"CAPI", "Server"})
    defined = {layer: list_symbols(layer, "--defined-only") for layer in libraries}
    for layer in libraries:
        below = set().union(*(defined[other] for other in usable(layer)))
        assert not list_symbols(layer, "--undefined-only") - below, layer
