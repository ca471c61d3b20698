"""Runs other programs."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from . import Failure

FFMPEG = ["ffmpeg", "-nostdin", "-hide_banner", "-y"]


def run(
    command: Sequence[str | Path], environment: dict[str, str] | None = None, stdin: IO[bytes] | None = None
) -> str:
    """The program's standard output, then its standard error."""
    try:
        done = subprocess.run(
            command,
            stdin=stdin or subprocess.DEVNULL,
            env=os.environ | (environment or {}),
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except FileNotFoundError:
        raise Failure(f"{command[0]} is not installed") from None
    output = done.stdout + done.stderr
    if done.returncode != 0:
        raise Failure(f"{command[0]} ended with status {done.returncode}: {output[-400:].strip()}")
    return output
