"""Finds where the samples of any library's array lie, without copying them."""

import contextlib
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _native
from .errors import InputError

# DLPack's numbers.
_HOST_DEVICES = (1, 3)  # Ordinary and pinned memory.
_CUDA_DEVICES = (2, 13)  # Device and managed memory.
_TYPE_NAMES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_DEFAULT_CUDA_STREAM = 1


@dataclass(frozen=True)
class Array:
    """A view of memory that lasts as long as `owner`."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In bytes.
    dtype: str
    gpu: int | None  # CUDA's number of the device, or None on the host.
    owner: object


def is_array(source: object) -> bool:
    if hasattr(source, "__dlpack__") or hasattr(type(source), "__array_interface__"):
        return True
    try:
        memoryview(source).release()  # type: ignore[arg-type]
    except TypeError:
        return hasattr(source, "__array_interface__")
    return True


def view(source: Any, argument: str) -> Array:
    """Views an array. CUDA's default stream is made to wait for whatever is still writing one on a GPU."""
    if not is_array(source):
        kind = type(source).__name__
        raise TypeError(f"{argument} must be an array with DLPack or the buffer protocol, not {kind}")
    if hasattr(source, "__dlpack__") and not isinstance(source, np.ndarray):
        try:
            return _view_dlpack(source, argument)
        except BufferError as error:
            raise InputError(f"{argument} cannot be read in place: {error}") from error
    array = np.asarray(memoryview(source) if isinstance(source, bytes) else source)
    if not (array.dtype.isnative and array.flags.aligned):
        array = array.astype(array.dtype.newbyteorder("="))
    return Array(
        array.__array_interface__["data"][0], array.shape, array.strides, array.dtype.name, None, array
    )


def dense_copy(source: Any) -> Any:
    """Copies an array on its own device, so that every sample has a place of its own."""
    if _is_instance(source, "torch", "Tensor"):
        return source.contiguous()
    return source.copy() if hasattr(source, "copy") else np.array(source)


def black_and_white(mask: Any, gpu: int | None) -> Any:
    """Makes bytes of booleans, on their own device."""
    if gpu is None:
        mask = to_numpy(mask)
    return (mask.byte() if _is_instance(mask, "torch", "Tensor") else mask.astype("uint8")) * 255


def to_numpy(source: Any) -> npt.NDArray[Any]:
    """Brings an array to the host."""
    if _is_instance(source, "torch", "Tensor"):
        tensor = source.detach().cpu()
        source = tensor.float() if tensor.is_floating_point() else tensor  # NumPy has no bfloat16.
    elif _is_instance(source, "cupy", "ndarray"):
        source = source.get()
    elif hasattr(source, "__dlpack__") and not hasattr(source, "__array__"):
        source = np.from_dlpack(source)
    return np.asarray(source)


def _is_instance(source: object, module: str, name: str) -> bool:
    """Tells without importing the module, which whoever made such an array has done."""
    return isinstance(source, getattr(sys.modules.get(module), name, ()))


def _view_dlpack(source: Any, argument: str) -> Array:
    if _is_instance(source, "torch", "Tensor"):
        source = source.detach().resolve_neg()
    kind, number = source.__dlpack_device__()
    if kind in _HOST_DEVICES:
        gpu, capsule = None, source.__dlpack__()
    elif kind in _CUDA_DEVICES:
        with _device_of(source):
            gpu, capsule = int(number), source.__dlpack__(stream=_DEFAULT_CUDA_STREAM)
    else:
        raise InputError(
            f"{argument} must be on the host or on a CUDA device, not on DLPack's device {kind!r}"
        )
    tensor = _native.Tensor(capsule)
    code, bits = tensor.dtype
    dtype = f"{_TYPE_NAMES[code]}{bits}" if code in _TYPE_NAMES else f"DLPack's type {code}"
    return Array(tensor.address, tuple(tensor.shape), tuple(tensor.byte_strides), dtype, gpu, tensor)


def _device_of(source: Any) -> Any:
    """PyTorch and CuPy look for the producer's stream on the current device."""
    if _is_instance(source, "torch", "Tensor"):
        return sys.modules["torch"].cuda.device(source.device)
    return source.device if _is_instance(source, "cupy", "ndarray") else contextlib.nullcontext()
