"""Which GPU the encoder will work on, which has to be known before a frame is decoded there."""

import functools
from collections.abc import Mapping

from ..session import Format, PixelFormat, Session


@functools.cache
def _open_session(backend: str, device: str) -> Session:
    """On a GPU it stays open, which keeps the context and the kernels loaded from one file to the next."""
    session = Session({"backend": backend, "cuda-device-id": device})
    session.open(Format(PixelFormat.I420, 16, 16))
    if session.gpu is None:
        session.close()
    return session


def chosen_gpu(options: Mapping[str, str]) -> int | None:
    """None for the CPU, as with a GPU that is too old. Raises the library's error for `backend=cuda` then."""
    return _open_session(options.get("backend", "auto"), options.get("cuda-device-id", "-1")).gpu
