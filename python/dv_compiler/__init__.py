"""Repairs, freezes and compiles TensorFlow models, and runs them on NumPy arrays."""

from importlib import metadata

from ._compiler import check, compile, convert, inspect, verify
from ._dlpack import DeviceArray
from ._model import Cancellation, Entry, Model, Port, load
from ._native import DvError, Interrupted

__version__ = metadata.version("dv-compiler")
__all__ = [
    "Cancellation",
    "DeviceArray",
    "DvError",
    "Entry",
    "Interrupted",
    "Model",
    "Port",
    "check",
    "compile",
    "convert",
    "inspect",
    "load",
    "verify",
]
