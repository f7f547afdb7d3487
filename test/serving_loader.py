"""Loads and runs a SavedModel through TensorFlow's C++ loader, the one that Serving uses."""

import ctypes
import functools
import os
import weakref
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import replay
import tensorflow as tf

STRING_BYTES = 24


class Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t), ("free", c_void_p))


class Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


# The result of each function, and then its arguments.
FUNCTIONS = {
    "TF_AllocateTensor": [c_void_p, c_int, c_void_p, c_int, c_size_t],
    "TF_DeleteSession": [None, c_void_p, c_void_p],
    "TF_DeleteTensor": [None, c_void_p],
    "TF_Dim": [c_int64, c_void_p, c_int],
    "TF_GetCode": [c_int, c_void_p],
    "TF_GraphOperationByName": [c_void_p, c_void_p, c_char_p],
    "TF_LoadSessionFromSavedModel": [*[c_void_p] * 3, c_char_p, c_void_p, c_int, *[c_void_p] * 3],
    "TF_Message": [c_char_p, c_void_p],
    "TF_NewBuffer": [POINTER(Buffer)],
    "TF_NewGraph": [c_void_p],
    "TF_NewSessionOptions": [c_void_p],
    "TF_NewStatus": [c_void_p],
    "TF_NumDims": [c_int, c_void_p],
    "TF_OperationOutputType": [c_int, Output],
    "TF_SessionRun": [None, *[c_void_p] * 4, c_int, c_void_p, c_void_p, c_int, c_void_p, c_int]
    + [c_void_p] * 2,
    "TF_StringCopy": [None, c_void_p, c_char_p, c_size_t],
    "TF_StringGetDataPointer": [c_void_p, c_void_p],
    "TF_StringGetSize": [c_size_t, c_void_p],
    "TF_StringInit": [None, c_void_p],
    "TF_TensorByteSize": [c_size_t, c_void_p],
    "TF_TensorData": [c_void_p, c_void_p],
    "TF_TensorType": [c_int, c_void_p],
}


@functools.cache
def api():
    library = ctypes.CDLL(str(Path(tf.__file__).with_name("libtensorflow_cc.so.2")))
    for name, (result, *arguments) in FUNCTIONS.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def to_tensor(array, dtype):
    size = array.size * STRING_BYTES if dtype == tf.string else array.nbytes
    shape = (c_int64 * array.ndim)(*array.shape)
    tensor = api().TF_AllocateTensor(dtype.as_datatype_enum, shape, array.ndim, size)
    data = api().TF_TensorData(tensor)
    if dtype != tf.string:
        ctypes.memmove(data, array.tobytes(), size)
        return tensor
    for position, text in enumerate(array.flat):
        api().TF_StringInit(data + position * STRING_BYTES)
        api().TF_StringCopy(data + position * STRING_BYTES, text, len(text))
    return tensor


def to_array(tensor):
    shape = [api().TF_Dim(tensor, axis) for axis in range(api().TF_NumDims(tensor))]
    dtype, data = tf.as_dtype(api().TF_TensorType(tensor)), api().TF_TensorData(tensor)
    if dtype != tf.string:
        raw = ctypes.string_at(data, api().TF_TensorByteSize(tensor))
        return np.frombuffer(raw, dtype.as_numpy_dtype).reshape(shape)
    strings = np.empty(shape, object)
    for position in range(strings.size):
        at = data + position * STRING_BYTES
        start, length = api().TF_StringGetDataPointer(at), api().TF_StringGetSize(at)
        strings.flat[position] = ctypes.string_at(start, length)
    return strings


class Session:
    """Called with a signature's name and its inputs, as the other loaders' models are."""

    def __init__(self, path):
        self.graph, self.status, meta = (
            api().TF_NewGraph(),
            api().TF_NewStatus(),
            api().TF_NewBuffer(),
        )
        options, tags = api().TF_NewSessionOptions(), (c_char_p * 1)(b"serve")
        self.session = api().TF_LoadSessionFromSavedModel(
            options, None, os.fsencode(path), tags, 1, self.graph, meta, self.status
        )
        self.check()
        weakref.finalize(self, api().TF_DeleteSession, self.session, self.status).atexit = False
        self.meta = tf.compat.v1.MetaGraphDef.FromString(
            ctypes.string_at(meta.contents.data, meta.contents.length)
        )

    def check(self):
        if code := api().TF_GetCode(self.status):
            message = api().TF_Message(self.status).decode(errors="replace")
            raise tf.errors.OpError(None, None, message, code)

    def find(self, tensor):
        node, _, index = tensor.partition(":")
        operation = api().TF_GraphOperationByName(self.graph, node.encode())
        assert operation, f"there is no node {node}"
        return Output(operation, int(index or 0))

    def run(self, fetches, feeds):
        """By the names of tensors."""
        inputs = (Output * len(feeds))(*map(self.find, feeds))
        outputs = (Output * len(fetches))(*map(self.find, fetches))
        types = [tf.as_dtype(api().TF_OperationOutputType(port)) for port in inputs]
        given = (c_void_p * len(feeds))(*map(to_tensor, feeds.values(), types))
        taken = (c_void_p * len(fetches))()
        ends = inputs, given, len(feeds), outputs, taken, len(fetches)
        api().TF_SessionRun(self.session, None, *ends, None, 0, None, self.status)
        self.check()
        arrays = [to_array(tensor) for tensor in taken]
        for tensor in [*given, *taken]:
            api().TF_DeleteTensor(tensor)
        return arrays

    def __call__(self, name, inputs):
        signature = self.meta.signature_def[name]
        feeds = {
            info.name: replay.decode(
                inputs[key], tf.as_dtype(info.dtype), tf.TensorShape(info.tensor_shape)
            )
            for key, info in signature.inputs.items()
            if key in inputs
        }
        keys = list(signature.outputs)
        return dict(zip(keys, self.run([signature.outputs[key].name for key in keys], feeds)))
