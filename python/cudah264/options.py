"""The library's table of options."""

import enum
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from . import _native

OptionValue = bool | int | float | str | None


class OptionType(enum.IntEnum):
    BOOLEAN = 0
    SIGNED = 1
    UNSIGNED = 2
    FLOAT = 3
    DOUBLE = 4
    CHOICE = 5
    FLAGS = 6
    TEXT = 7


@dataclass(frozen=True)
class Option:
    name: str
    type: OptionType
    description: str
    least: float
    most: float
    default_number: float
    default_text: str | None
    choices: dict[str, int]
    live: bool  # It may change while frames are being sent.
    ignored: bool  # It exists so that settings for other encoders load.
    stated_by_gstreamer: bool  # The element has no property for it.


@functools.cache
def option_table() -> Mapping[str, Option]:
    """Every option, by its name with hyphens."""
    options = (Option(type=OptionType(row.pop("type")), **row) for row in _native.options())
    return MappingProxyType({option.name: option for option in options})


def option_text(value: OptionValue) -> str | None:
    """Writes a value as the library reads it."""
    if value is None:
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = str(value)
    return text.lower() if text in ("True", "False") and not isinstance(value, str) else text
