"""Passes NumPy arrays to the runtime and back."""

from __future__ import annotations

import ctypes
import math
import weakref
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ._native import DvError, checked, get_runtime

Array: TypeAlias = npt.NDArray[Any]

# By TensorFlow's numbers. NumPy knows bfloat16 only once ml_dtypes is imported.
TYPES = {
    1: "float32",
    2: "float64",
    3: "int32",
    4: "uint8",
    5: "int16",
    6: "int8",
    7: "string",
    8: "complex64",
    9: "int64",
    10: "bool",
    14: "bfloat16",
    17: "uint16",
    18: "complex128",
    19: "float16",
    22: "uint32",
    23: "uint64",
}
NUMBERS = {name: number for number, name in TYPES.items()}


def get_dtype(name: str) -> np.dtype[Any]:
    try:
        return np.dtype(name)
    except TypeError:
        raise DvError(f"NumPy has no {name}; import ml_dtypes first") from None


class Tensor:
    """Owns a DvTensor, and whatever it borrows from."""

    def __init__(self, handle: int | None, lender: object = None) -> None:
        self.handle, self.lender = checked(handle), lender
        finalizer = weakref.finalize(self, get_runtime().dvTensorDestroy, handle)
        # An array over its elements may still be read while the interpreter exits.
        finalizer.atexit = False

    @classmethod
    def of_numbers(cls, value: npt.ArrayLike, kind: str) -> Tensor:
        """Copies only an array of another type or layout."""
        given, dtype = np.asarray(value), get_dtype(kind)
        # NumPy's kinds: bool, signed, unsigned, float, complex, and V for those of ml_dtypes.
        accepted = "biufcV" if dtype.kind == "c" else "biufV"
        if given.size and given.dtype.kind not in accepted:
            raise DvError(f"expected {kind}, got {given.dtype}")
        with np.errstate(invalid="ignore"):
            array = np.require(given, dtype, ["C", "A"])
        if dtype.kind in "biu" and given.dtype != dtype and not np.array_equal(array, given):
            raise DvError(f"a value does not fit in {kind}")
        shape = (ctypes.c_int64 * array.ndim)(*array.shape)
        return cls(
            get_runtime().dvTensorBorrow(NUMBERS[kind], array.ndim, shape, array.ctypes.data), array
        )

    @classmethod
    def of_strings(cls, value: npt.ArrayLike) -> Tensor:
        # NumPy's own string types would drop zero bytes at the end.
        array, runtime = np.asarray(value, object), get_runtime()
        shape = (ctypes.c_int64 * array.ndim)(*array.shape)
        tensor = cls(runtime.dvTensorCreate(NUMBERS["string"], array.ndim, shape))
        for position, item in enumerate(array.flat):
            if not isinstance(item, str | bytes):
                raise DvError(f"expected a string, got {type(item).__name__}")
            data = item.encode() if isinstance(item, str) else item
            checked(runtime.dvTensorSetString(tensor.handle, position, data, len(data)))
        return tensor

    def get_shape(self, rank: int) -> tuple[int, ...]:
        return tuple(get_runtime().dvTensorGetShape(self.handle)[:rank])

    def to_array(self, kind: str, rank: int) -> Array:
        """Numbers stay where they are, unless the model or an input shares them."""
        runtime, shape = get_runtime(), self.get_shape(rank)
        if kind == "string":
            strings, length = np.empty(math.prod(shape), object), ctypes.c_size_t()
            for position in range(strings.size):
                start = checked(runtime.dvTensorGetString(self.handle, position, length))
                strings[position] = ctypes.string_at(start, length.value)
            return strings.reshape(shape)
        dtype = get_dtype(kind)
        # The array interface has no name for bfloat16, so the elements pass as raw bytes.
        return self.view(shape, f"|V{dtype.itemsize}").view(dtype)

    def view(self, shape: tuple[int, ...], typestr: str) -> Array:
        """An array over the elements, which keeps the tensor alive."""
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": typestr,
            "data": (checked(get_runtime().dvTensorGetWritableData(self.handle)), False),
        }
        return np.asarray(self)
