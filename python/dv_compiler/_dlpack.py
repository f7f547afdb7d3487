"""Passes arrays on a GPU to the runtime and back, through DLPack."""

from __future__ import annotations

import ctypes
import math
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any, Protocol

from ._arrays import NUMBERS, Tensor
from ._native import DvError, get_runtime

# DLPack's numbers for a kind of device, a stream, and the kinds of element.
CUDA = 2
LEGACY_DEFAULT_STREAM = 1
KINDS = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}


class SupportsDLPack(Protocol):
    def __dlpack__(self, *, stream: Any = None) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


class DLTensor(ctypes.Structure):
    """The first member of DLManagedTensor, to which a capsule points."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("kind", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )

    @classmethod
    def inside(cls, capsule: object) -> DLTensor:
        prototype = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)
        get_pointer = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
        return cls.from_address(get_pointer(capsule, b"dltensor"))

    def is_row_major(self) -> bool:
        shape = self.shape[: self.rank]
        if not self.strides or 0 in shape:
            return True
        return all(
            extent == 1 or self.strides[axis] == math.prod(shape[axis + 1 :])
            for axis, extent in enumerate(shape)
        )


def encode_type(dtype: str) -> tuple[int, int]:
    """DLPack's kind and bits."""
    kind = dtype.rstrip("0123456789")
    bits = 8 if kind == "bool" else int(dtype.removeprefix(kind))
    return KINDS[kind], bits


class DeviceArray:
    """An output on a GPU. Any model on that GPU takes it, and so does any `from_dlpack`."""

    def __init__(self, tensor: Tensor, dtype: str, shape: tuple[int, ...], device: int) -> None:
        self._tensor = tensor
        self.dtype, self.shape, self.device = dtype, shape, device

    def __repr__(self) -> str:
        return f"<DeviceArray {self.dtype}{list(self.shape)} on GPU {self.device}>"

    def __array__(self, *arguments: object, **options: object) -> Any:
        raise TypeError("this array is on a GPU; run the entry with on_device=False")

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self.device

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The elements are complete, so no stream has to wait."""
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a DeviceArray is shared where it is, and not copied")
        kind, bits = encode_type(self.dtype)
        # NumPy makes the capsule, whose deleter may then run on any thread. It keeps the tensor
        # alive and never follows the address, so only the device and the type need correcting.
        same_width = "<c16" if bits == 128 else f"<u{bits // 8}"
        capsule = self._tensor.view(self.shape, same_width).__dlpack__()
        described = DLTensor.inside(capsule)
        described.device_type, described.device_id, described.kind = CUDA, self.device, kind
        return capsule


def is_on_device(value: Any) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] == CUDA


def borrow_from_device(value: SupportsDLPack, dtype: str, device: int) -> Tensor:
    if (found := value.__dlpack_device__()[1]) != device:
        raise DvError(f"it is on GPU {found}, and the model on GPU {device}")
    if isinstance(value, DeviceArray) and value.dtype == dtype:
        return value._tensor
    # The capsule is not marked as consumed, so its destructor releases the array.
    capsule = value.__dlpack__(stream=LEGACY_DEFAULT_STREAM)
    given = DLTensor.inside(capsule)
    if dtype == "string" or (given.kind, given.bits, given.lanes) != (*encode_type(dtype), 1):
        raise DvError(f"expected {dtype}; an array on a GPU is not converted")
    if not given.is_row_major():
        raise DvError("an array on a GPU must be contiguous and in row-major order")
    address = (given.data or 0) + given.byte_offset
    handle = get_runtime().dvTensorBorrowOnDevice(NUMBERS[dtype], given.rank, given.shape, address)
    return Tensor(handle, capsule)
