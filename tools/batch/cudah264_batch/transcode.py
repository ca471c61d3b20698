"""The file encoder, as version 1.0 named and called it."""

import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path

from cudah264.files import transcode as files
from cudah264.files.properties import DEFAULT_PROPERTIES
from cudah264.files.transcode import Progress, Result, SetupError, TranscodeError

from .sample import sample_file

__all__ = ["DEFAULT_PROPERTIES", "Progress", "Result", "SetupError", "TranscodeError", "transcode"]


def transcode(
    source: Path | None,
    output: Path,
    properties: Mapping[str, str] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    stop: threading.Event | None = None,
) -> Result:
    """Makes an MP4, whatever its suffix. None is a built-in sample. See `cudah264.files.transcode`."""
    with nullcontext(source) if source else sample_file() as path:
        return files.transcode(path, output, properties, on_progress, stop, container="mp4")
