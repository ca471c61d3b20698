"""Makes FFmpeg's NVDEC decoders work in the CUDA context that the encoder uses."""

import ctypes
import functools
from collections.abc import Iterator
from contextlib import contextmanager

import av
from av.codec.hwaccel import HWAccel

# Not JPEG, which NVDEC decodes more slowly than a few cores do.
_CODECS = frozenset({"av1", "h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4", "vc1", "vp8", "vp9", "wmv3"})
_COPIED_FIELDS = ("extradata", "width", "height", "color_range", "color_primaries", "color_trc", "colorspace")


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: object) -> None:
    if status := getattr(_driver(), function)(*arguments):
        raise OSError(f"{function} failed with CUDA's error {status}")


def _device(gpu: int) -> ctypes.c_int:
    device = ctypes.c_int()
    _call("cuInit", 0)
    _call("cuDeviceGet", ctypes.byref(device), gpu)
    return device


def gpu_name(gpu: int) -> str:
    name = ctypes.create_string_buffer(256)
    _call("cuDeviceGetName", name, len(name), _device(gpu))
    return name.value.decode(errors="replace")


@functools.cache
def _primary_context(gpu: int) -> ctypes.c_void_p:
    """It is never released, because FFmpeg's frames may outlive any encoder."""
    context = ctypes.c_void_p()
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), _device(gpu))
    return context


@contextmanager
def _in_primary_context(gpu: int) -> Iterator[None]:
    _call("cuCtxPushCurrent_v2", _primary_context(gpu))
    try:
        yield
    finally:
        _call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))


def decodes(software: av.VideoCodecContext) -> bool:
    """Whether NVDEC knows the codec. It may still turn down the stream's size or profile."""
    # PyAV 17, which is the last for Python 3.10, cannot say how a frame on the GPU is laid out.
    return software.codec.canonical_name in _CODECS and hasattr(software, "sw_format")


def open_decoder(software: av.VideoCodecContext, gpu: int) -> av.VideoCodecContext:
    """A decoder of the same stream, whose frames stay on the GPU. Raises OSError or FFmpegError."""
    # Asked for the primary context by name, FFmpeg changes its flags, or fails if it is already in use.
    options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"}
    device = HWAccel("cuda", str(gpu), allow_software_fallback=False, options=options, is_hw_owned=True)
    with _in_primary_context(gpu):
        decoder = av.CodecContext.create(software.codec.canonical_name, "r", device)
    assert isinstance(decoder, av.VideoCodecContext)
    for field in _COPIED_FIELDS:
        setattr(decoder, field, getattr(software, field))
    decoder.reorder_depth = software.reorder_depth
    # One keeps the engine busy. More would make frames while this one frees them: see video._Loan.
    decoder.thread_count = 1
    return decoder
