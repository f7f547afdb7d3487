"""Starts dv's commands. It stands apart from dv_compiler so that they do not wait for NumPy."""

import os
import sys

# It acts as the tool that its first argument names.
PROGRAM = os.path.join(os.path.dirname(os.path.dirname(__file__)), "dv_compiler/native/bin/dv")


def make_environment() -> dict[str, str]:
    """Points the program to what is installed in this Python, unless the user has chosen."""
    # `dv verify` runs TensorFlow.
    environment = {"DV_PYTHON": sys.executable, **os.environ}
    # NVIDIA's packages together have the layout of a CUDA Toolkit.
    for site in filter(os.path.isabs, sys.path):
        toolkit = os.path.join(site, "nvidia/cu13")
        if not environment.get("CUDA_HOME") and os.path.exists(f"{toolkit}/bin/ptxas"):
            environment["CUDA_HOME"] = toolkit
    return environment


def main() -> None:
    """Becomes the tool that has this script's name."""
    os.execve(PROGRAM, [os.path.basename(sys.argv[0]), *sys.argv[1:]], make_environment())
