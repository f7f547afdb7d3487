"""Starts dv's commands. It stands apart from dv_compiler so that they do not wait for NumPy."""

import os
import sys


def main() -> None:
    """Becomes the tool that has this script's name."""
    name, site = os.path.basename(sys.argv[0]), os.path.dirname(os.path.dirname(__file__))
    # `dv verify` looks for TensorFlow where dv itself is installed.
    os.environ.setdefault("DV_PYTHON", sys.executable)
    os.execv(os.path.join(site, "dv_compiler/native/bin", name), [name, *sys.argv[1:]])
