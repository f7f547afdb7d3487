"""Runs compiled models."""

from __future__ import annotations

import ctypes
import dataclasses
import os
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy.typing as npt

from ._arrays import TYPES, Tensor
from ._compiler import Compiling, PathLike, compile
from ._dlpack import DeviceArray, borrow_from_device, is_on_device
from ._native import DvError, checked, get_runtime

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._dlpack import SupportsDLPack

    Input: TypeAlias = npt.ArrayLike | SupportsDLPack
    Given: TypeAlias = Input | Mapping[str, Input] | None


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


class Cancellation:
    """Ends the calls that were given it. Any thread may cancel it, and it stays cancelled."""

    def __init__(self) -> None:
        runtime = get_runtime()
        self._handle = checked(runtime.dvCancellationCreate())
        weakref.finalize(self, runtime.dvCancellationDestroy, self._handle)

    def cancel(self) -> None:
        get_runtime().dvCancellationCancel(self._handle)


class Entry:
    """One signature of a model. Calls release the GIL, and overlap unless they write state."""

    def __init__(self, model: Model, name: str) -> None:
        runtime = get_runtime()
        self._model = model
        self._handle = checked(runtime.dvModelGetEntry(model._handle, os.fsencode(name)))
        self.inputs = read_ports(runtime.dvEntryGetInput, self._handle)
        self.outputs = read_ports(runtime.dvEntryGetOutput, self._handle)
        self.writes_state = bool(runtime.dvEntryWritesState(self._handle))
        self.has_independent_rows = bool(runtime.dvEntryHasIndependentRows(self._handle))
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

    def __call__(self, only: Given = None, /, **inputs: Input) -> dict[str, Any]:
        """Takes the inputs by name, as a dictionary, or the only one by position."""
        if only is None:
            return self.run(inputs)
        if isinstance(only, Mapping):
            return self.run({**only, **inputs})
        if inputs or len(self.inputs) != 1:
            raise self._explain_inputs()
        (name,) = self.inputs
        return self.run({name: only})

    def _explain_inputs(self) -> TypeError:
        return TypeError(
            f"the entry takes these inputs by name: {', '.join(self.inputs) or 'none'}"
        )

    def _convert_input(self, name: str, value: Any) -> Tensor:
        dtype = self.inputs[name].dtype
        try:
            if is_on_device(value):
                return borrow_from_device(value, dtype, self._model._device)
            if dtype == "string":
                return Tensor.of_strings(value)
            return Tensor.of_numbers(value, dtype)
        except DvError as error:
            raise DvError(f"the input '{name}': {error}") from None

    def _convert_output(self, tensor: Tensor, port: Port, on_device: bool) -> Any:
        rank = len(port.shape)
        if on_device and port.dtype != "string":
            return DeviceArray(tensor, port.dtype, tensor.get_shape(rank), self._model._device)
        return tensor.to_array(port.dtype, rank)

    def run(
        self,
        inputs: Mapping[str, Input],
        *,
        timeout: float | None = None,
        cancellation: Cancellation | None = None,
        on_device: bool | None = None,
    ) -> dict[str, Any]:
        """A call that raises Interrupted after `timeout` seconds, or once it is cancelled.

        `on_device` leaves the outputs on the GPU, which is the default if an input is there.
        """
        if not self._required <= inputs.keys() <= self.inputs.keys():
            raise self._explain_inputs()
        if timeout is not None and not timeout >= 0:
            raise ValueError("the timeout cannot be negative or NaN")
        if on_device is None:
            on_device = any(map(is_on_device, inputs.values()))
        tensors = {name: self._convert_input(name, value) for name, value in inputs.items()}
        handles = [tensors[name].handle if name in tensors else None for name in self.inputs]
        given = (ctypes.c_void_p * len(handles))(*handles)
        taken = (ctypes.c_void_p * len(self.outputs))()
        seconds = -1 if timeout is None else timeout
        token = None if cancellation is None else cancellation._handle
        run = get_runtime().dvModelRunOnDevice if on_device else get_runtime().dvModelRunWith
        checked(run(self._model._handle, self._handle, given, taken, seconds, token))
        results = [Tensor(handle) for handle in taken]
        return {
            name: self._convert_output(result, port, on_device)
            for (name, port), result in zip(self.outputs.items(), results)
        }


class Model(Mapping[str, Entry]):
    """A loaded model with its state, as its entries by name."""

    def __init__(self, path: PathLike, threads: int = 0, device: int = 0) -> None:
        runtime = get_runtime()
        self._handle = checked(runtime.dvModelLoad(os.fsencode(path), threads, device))
        self._device = device
        weakref.finalize(self, runtime.dvModelDestroy, self._handle)
        self._names: list[str] = []
        while (name := runtime.dvModelGetEntryName(self._handle, len(self._names))) is not None:
            self._names.append(os.fsdecode(name))

    def __getitem__(self, name: str) -> Entry:
        if name not in self._names:
            raise KeyError(f"there is no entry '{name}'; the model has: {', '.join(self._names)}")
        return Entry(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    # Each has its own state, so two with the same entries are not equal.
    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        return f"<Model {dict(self)}>"

    def __len__(self) -> int:
        return len(self._names)

    def __call__(self, only: Given = None, /, **inputs: Input) -> dict[str, Any]:
        """Calls the only entry, or else serving_default."""
        return Entry(self, "")(only, **inputs)

    def save_state(self, folder: PathLike) -> None:
        """Writes the variables, tables and seeded random streams as a TensorFlow checkpoint."""
        checked(get_runtime().dvModelSaveState(self._handle, os.fsencode(folder)))

    def load_state(self, folder: PathLike) -> None:
        """Replaces all of them with what `save_state` wrote, or else none."""
        checked(get_runtime().dvModelLoadState(self._handle, os.fsencode(folder)))


def load(
    path: PathLike, *, threads: int = 0, device: int = 0, **options: Unpack[Compiling]
) -> Model:
    """Loads a .dvm file. Any other model is compiled first, with the options of `compile`."""
    if Path(path).suffix == ".dvm" and not options:
        return Model(path, threads, device)
    with tempfile.TemporaryDirectory() as scratch:
        compile(path, Path(scratch) / "model.dvm", **options)
        return Model(Path(scratch) / "model.dvm", threads, device)
