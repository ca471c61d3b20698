"""H.264 encoding with CUDA kernels: a tensor in, an MP4 out.

mp4 = cudah264.encode(frames, fps=24)
"""

from . import _native
from .clips import encode, encode_many
from .encoder import Encoder
from .errors import DeviceError, Error, InputError, NoDeviceError, OptionError, OutOfMemoryError, StateError
from .options import option_table
from .session import Packet
from .writer import Writer

__all__ = [
    "DeviceError",
    "Encoder",
    "Error",
    "InputError",
    "NoDeviceError",
    "OptionError",
    "OutOfMemoryError",
    "Packet",
    "StateError",
    "Writer",
    "count_gpus",
    "encode",
    "encode_many",
    "free_kept",
    "option_table",
]

__version__ = _native.version()


def count_gpus() -> int:
    """How many GPUs the driver offers: none without a driver, or if the package was built without nvcc."""
    return _native.count_gpus()


def free_kept() -> None:
    """Frees the GPU memory, pinned memory and threads that are kept from one encoder to the next."""
    _native.free_kept()
