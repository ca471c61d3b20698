"""Passes the library's notices on as Python's warnings and log records."""

import inspect
import logging
import threading
import warnings
from collections.abc import Iterable

from .session import Notice, NoticeKind

# The first to take this gives the process's one warning. Nobody waits for it, which makes it safe to fork.
_no_gpu_warning = threading.Lock()


def report(notices: Iterable[Notice]) -> None:
    for kind, text in notices:
        if kind is NoticeKind.NOTE:
            logging.getLogger(__package__).info("%s", text)
        elif kind is NoticeKind.WARNING:
            _warn(text)
        elif _no_gpu_warning.acquire(blocking=False):
            try:
                _warn(text)
            except RuntimeWarning:  # The program has made it an error, which must then come every time.
                _no_gpu_warning.release()
                raise


def _warn(text: str) -> None:
    """Points at the caller's line, outside this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(text, RuntimeWarning, stacklevel=level)
