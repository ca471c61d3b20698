"""Numbered images that are to be a video's frames."""

import os
import re
from contextlib import suppress
from pathlib import Path

_NUMBER = re.compile(r"%(?:0(\d+))?d")
_PNG_COLOUR_TYPE = 25  # Where that byte is.
_PNG_HAS_COLOUR = 2


def _in_natural_order(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def find_images(pattern: Path) -> list[Path]:
    """The files that a name with `%d`, `%04d` or `*` stands for, in the order of their numbers.

    The name of a file that exists is no pattern, and gives nothing.
    """
    if os.path.lexists(pattern):
        return []
    if number := _NUMBER.search(pattern.name):
        before, after = pattern.name[: number.start()], pattern.name[number.end() :]
        expression = f"{re.escape(before)}[0-9]{{{min(int(number[1] or 1), 255)},}}{re.escape(after)}"
    elif "*" in pattern.name:
        expression = r"(?!\.)" + ".*".join(map(re.escape, pattern.name.split("*")))
    else:
        return []
    try:
        names = [path.name for path in pattern.parent.iterdir() if re.fullmatch(expression, path.name)]
    except OSError:
        return []  # Opening the name will say what is wrong.
    return [pattern.parent / name for name in sorted(names, key=_in_natural_order)]


def has_coloured_png(images: list[Path]) -> bool:
    """Programs that shrink PNGs save a black or grey frame without colour, whatever the others have."""
    for path in images:
        with suppress(OSError), path.open("rb") as file:
            header = file.read(_PNG_COLOUR_TYPE + 1)
            if header.startswith(b"\x89PNG") and header[-1] & _PNG_HAS_COLOUR:
                return True
    return False


def plain_stem(source: Path) -> str:
    """What an output is named after: a file's stem, or a pattern's without its wildcard."""
    if os.path.lexists(source):
        return source.stem
    return _NUMBER.sub("", source.stem).replace("*", "").strip("-_. ") or "images"
