"""Names for outputs, and names in messages."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

_LONGEST_NAME_BYTES = 244  # Of 255, which leaves room for a number.


def numbered_names(stem: str, mark: str = "", suffix: str = ".mp4") -> Iterator[str]:
    """Names to try in turn. A long stem is shortened."""
    while stem and len(os.fsencode(stem + mark + suffix)) > _LONGEST_NAME_BYTES:
        stem = stem[:-1]
    return (f"{stem}{mark}-{n}{suffix}" if n > 1 else f"{stem}{mark}{suffix}" for n in itertools.count(1))


def free_name(folder: Path, stem: str, mark: str, suffix: str) -> Path:
    paths = (folder / name for name in numbered_names(stem, mark, suffix))
    return next(path for path in paths if not os.path.lexists(path))


def printable(text: str) -> str:
    """A file's name or tags may hold anything, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
