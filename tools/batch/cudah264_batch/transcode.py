"""The file encoder, under the name that version 1.0 gave it."""

from cudah264.files.transcode import Progress, Result, SetupError, TranscodeError, transcode

__all__ = ["Progress", "Result", "SetupError", "TranscodeError", "transcode"]
