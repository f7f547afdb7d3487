"""Runs compiled models."""

from __future__ import annotations

import ctypes
import dataclasses
import itertools
import os
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy.typing as npt

from ._arrays import TYPES, Array, Tensor
from ._compiler import Compiling, PathLike, compile
from ._native import DvError, checked, get_runtime

if TYPE_CHECKING:
    from typing_extensions import Unpack

    Given: TypeAlias = npt.ArrayLike | Mapping[str, npt.ArrayLike] | None


@dataclasses.dataclass(frozen=True)
class Port:
    """An input or an output. An extent of None may vary."""

    dtype: str
    shape: tuple[int | None, ...]

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join('?' if n is None else str(n) for n in self.shape)}]"


def read_ports(get: Callable[[int, int], Any], entry: int) -> dict[str, Port]:
    ports: dict[str, Port] = {}
    while (port := get(entry, len(ports))).name is not None:
        extents = (port.shape[axis] for axis in range(port.rank))
        ports[os.fsdecode(port.name)] = Port(
            TYPES[port.type], tuple(None if n < 0 else n for n in extents)
        )
    return ports


class Entry:
    """One signature of a model. Calls from several threads take turns, without the GIL."""

    def __init__(self, model: Model, name: str) -> None:
        runtime = get_runtime()
        self._model = model
        self._handle = checked(runtime.dvModelGetEntry(model._handle, os.fsencode(name)))
        self.inputs = read_ports(runtime.dvEntryGetInput, self._handle)
        self.outputs = read_ports(runtime.dvEntryGetOutput, self._handle)
        self._required = {
            name
            for position, name in enumerate(self.inputs)
            if not runtime.dvEntryHasDefault(self._handle, position)
        }

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{name}: {port}" for name, port in ports.items())
            for ports in (self.inputs, self.outputs)
        )
        return f"<Entry ({inputs}) -> ({outputs})>"

    def __call__(self, only: Given = None, /, **inputs: npt.ArrayLike) -> dict[str, Array]:
        """Takes the inputs by name, as a dictionary, or the only one by position."""
        if isinstance(only, Mapping):
            inputs, only = {**only, **inputs}, None
        if only is not None and not inputs and len(self.inputs) == 1:
            inputs, only = dict.fromkeys(self.inputs, only), None
        if only is not None or not self._required <= inputs.keys() <= self.inputs.keys():
            raise TypeError(
                f"the entry takes these inputs by name: {', '.join(self.inputs) or 'none'}"
            )
        tensors = {}
        for name, value in inputs.items():
            dtype = self.inputs[name].dtype
            try:
                tensors[name] = (
                    Tensor.of_strings(value)
                    if dtype == "string"
                    else Tensor.of_numbers(value, dtype)
                )
            except DvError as error:
                raise DvError(f"the input '{name}': {error}") from None
        handles = [tensors[name].handle if name in tensors else None for name in self.inputs]
        given = (ctypes.c_void_p * len(handles))(*handles)
        taken = (ctypes.c_void_p * len(self.outputs))()
        checked(get_runtime().dvModelRun(self._model._handle, self._handle, given, taken))
        results = [Tensor(handle) for handle in taken]
        return {
            name: result.to_array(port.dtype, len(port.shape))
            for (name, port), result in zip(self.outputs.items(), results)
        }


class Model(Mapping[str, Entry]):
    """A loaded model with its state, as its entries by name."""

    def __init__(self, path: PathLike, threads: int = 0, device: int = 0) -> None:
        runtime = get_runtime()
        self._handle = checked(runtime.dvModelLoad(os.fsencode(path), threads, device))
        weakref.finalize(self, runtime.dvModelDestroy, self._handle)
        names = (runtime.dvModelGetEntryName(self._handle, i) for i in itertools.count())
        self._names = [
            os.fsdecode(name) for name in itertools.takewhile(lambda name: name is not None, names)
        ]

    def __getitem__(self, name: str) -> Entry:
        if name not in self._names:
            raise KeyError(f"there is no entry '{name}'; the model has: {', '.join(self._names)}")
        return Entry(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __repr__(self) -> str:
        return f"<Model {dict(self)}>"

    def __len__(self) -> int:
        return len(self._names)

    def __call__(self, only: Given = None, /, **inputs: npt.ArrayLike) -> dict[str, Array]:
        """Calls the only entry, or else serving_default."""
        return Entry(self, "")(only, **inputs)


def load(
    path: PathLike, *, threads: int = 0, device: int = 0, **options: Unpack[Compiling]
) -> Model:
    """Loads a .dvm file. Any other model is compiled first, with the options of `compile`."""
    if Path(path).suffix == ".dvm" and not options:
        return Model(path, threads, device)
    with tempfile.TemporaryDirectory() as scratch:
        compile(path, Path(scratch) / "model.dvm", **options)
        return Model(Path(scratch) / "model.dvm", threads, device)
