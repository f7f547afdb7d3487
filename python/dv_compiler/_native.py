"""The tools and the runtime library that the package carries."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent / "native"
HANDLES = POINTER(c_void_p)


class DvError(Exception):
    """A bad model or a failed request. The message is dv's own diagnostic."""


class Interrupted(DvError):
    """A call that passed its timeout or was cancelled."""


class Port(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
    )


# Each function of dv-c/Runtime.h that the package calls: its result, and then its arguments.
FUNCTIONS: dict[str, list[Any]] = {
    "dvGetError": [c_char_p],
    "dvWasInterrupted": [c_int],
    "dvModelLoad": [c_void_p, c_char_p, c_uint, c_int],
    "dvModelDestroy": [None, c_void_p],
    "dvModelGetEntry": [c_void_p, c_void_p, c_char_p],
    "dvModelGetEntryName": [c_char_p, c_void_p, c_size_t],
    "dvModelRunWith": [c_int, c_void_p, c_void_p, HANDLES, HANDLES, c_double, c_void_p],
    "dvModelRunOnDevice": [c_int, c_void_p, c_void_p, HANDLES, HANDLES, c_double, c_void_p],
    "dvModelSaveState": [c_int, c_void_p, c_char_p],
    "dvModelLoadState": [c_int, c_void_p, c_char_p],
    "dvCancellationCreate": [c_void_p],
    "dvCancellationCancel": [None, c_void_p],
    "dvCancellationDestroy": [None, c_void_p],
    "dvEntryWritesState": [c_int, c_void_p],
    "dvEntryHasIndependentRows": [c_int, c_void_p],
    "dvEntryGetInput": [Port, c_void_p, c_size_t],
    "dvEntryHasDefault": [c_int, c_void_p, c_size_t],
    "dvEntryGetOutput": [Port, c_void_p, c_size_t],
    "dvTensorCreate": [c_void_p, c_int, c_size_t, POINTER(c_int64)],
    "dvTensorBorrow": [c_void_p, c_int, c_size_t, POINTER(c_int64), c_void_p],
    "dvTensorBorrowOnDevice": [c_void_p, c_int, c_size_t, POINTER(c_int64), c_void_p],
    "dvTensorDestroy": [None, c_void_p],
    "dvTensorGetShape": [POINTER(c_int64), c_void_p],
    "dvTensorGetWritableData": [c_void_p, c_void_p],
    "dvTensorGetString": [c_void_p, c_void_p, c_size_t, POINTER(c_size_t)],
    "dvTensorSetString": [c_int, c_void_p, c_size_t, c_char_p, c_size_t],
}


@functools.cache
def get_runtime() -> ctypes.CDLL:
    """ctypes releases the GIL for each call."""
    # Or else its RE2, ICU and image libraries would bind to TensorFlow's own, and hang.
    library = ctypes.CDLL(str(FOLDER / "lib/libDVRuntimeC.so.1"), os.RTLD_DEEPBIND)
    for name, (result, *arguments) in FUNCTIONS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def checked(result: int | None) -> int:
    if not result:
        runtime = get_runtime()
        kind = Interrupted if runtime.dvWasInterrupted() else DvError
        raise kind(runtime.dvGetError().decode(errors="replace"))
    return result
