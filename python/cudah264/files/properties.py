"""What `--set` takes: every property of the GStreamer element, with values as gst-launch-1.0 spells them."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from ..errors import OptionError
from ..options import Option, OptionType, option_table
from ..session import Session
from .errors import SetupError

DEFAULT_PROPERTIES = {"tune": "high-quality"}

_BOOLEANS = ("true", "yes", "t", "1", "false", "no", "f", "0")
_CAPTION_MODES = ("insert", "insert-and-drop", "disabled", "0", "1", "2")
# The element has these and the library does not. Only cc-insert bears on a file. None takes any text.
_ELEMENT_PROPERTIES: dict[str, tuple[str, ...] | None] = {
    "byte-stream": _BOOLEANS,
    "cc-insert": _CAPTION_MODES,
    "extern-cuda-bufferpool": None,
    "name": None,
    "qos": _BOOLEANS,
}
_C_INTEGER = re.compile(r"([-+]?)(?:0[xX]([0-9a-fA-F]+)|0([0-7]*)|([1-9][0-9]*))")
_BYTE_ORDERS = {"little_endian": 1234, "big_endian": 4321, "byte_order": 1234}


def _parse_property(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} is not property=value")
    return name, value


def add_set_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        type=_parse_property,
        default=[],
        metavar="PROPERTY=VALUE",
        help="for the encoder, such as quantizer=20 or speed-preset=slow",
    )


def _decimal(text: str) -> str:
    """GStreamer reads integers as C does. Anything else is left as it is."""
    if not (match := _C_INTEGER.fullmatch(text)):
        return text
    sign, hexadecimal, octal, decimal = match.groups()
    number = int(hexadecimal, 16) if hexadecimal else int(decimal) if decimal else int(octal or "0", 8)
    return str(-number if sign == "-" else number)


def _integer(option: Option, text: str) -> str:
    """GStreamer has words for some integers, and takes the same bits for a signed or an unsigned one."""
    bits = 64 if option.most >= 1 << 32 else 32
    least = -(1 << bits - 1) if option.type == OptionType.SIGNED else 0
    words = _BYTE_ORDERS | {"min": least, "max": least + (1 << bits) - 1}
    plain = _decimal(str(words.get(text.lower(), text)))
    if not _C_INTEGER.fullmatch(plain) or not -(1 << bits - 1) <= int(plain) < 1 << bits:
        return plain
    number = (int(plain) - least) % (1 << bits) + least
    if bits == 64:  # The element takes any such number, and the library only the useful ones.
        return str(min(number, int(option.most)))
    return str(number) if option.least <= number <= option.most else plain


def _real(text: str) -> str:
    """GStreamer reads these as C does too."""
    with suppress(ValueError, OverflowError):
        if re.match(r"[-+]?0[xX]", text):
            return repr(float.fromhex(text))
    return re.sub(r"^\+(?=[0-9.])", "", text)


def _for_library(name: str, text: str) -> str:
    option = option_table()[name]
    if option.type == OptionType.FLAGS:
        return "+".join(_decimal(flag) for flag in text.split("+") if flag) or text
    if option.type in (OptionType.SIGNED, OptionType.UNSIGNED):
        return _integer(option, text)
    if option.type in (OptionType.FLOAT, OptionType.DOUBLE):
        return _real(text)
    return _decimal(text) if option.type == OptionType.CHOICE else text


@dataclass(frozen=True)
class Settings:
    options: dict[str, str]  # The library's.
    keeps_captions: bool


def with_defaults(properties: Mapping[str, str]) -> dict[str, str]:
    return DEFAULT_PROPERTIES | {name.replace("_", "-"): text for name, text in properties.items()}


def check_properties(properties: Mapping[str, str]) -> Settings:
    """Raises SetupError for a name or a value that does not exist."""
    properties = with_defaults(properties)
    options, trial = {}, Session()
    for name, text in properties.items():
        wrong_value = f"{text!r} is not a value of the property {name}"
        if name in _ELEMENT_PROPERTIES:
            values = _ELEMENT_PROPERTIES[name]
            if values and _decimal(text).lower() not in values:
                raise SetupError(f"{wrong_value}, which takes {', '.join(values)}")
        elif name not in option_table() or name == "stream-format":  # The container decides that one.
            raise SetupError(f"the encoder has no property {name} to set")
        else:
            options[name] = _for_library(name, text)
            try:
                trial.set_options({name: options[name]})
            except OptionError as error:
                raise SetupError(f"{wrong_value}. {error}") from None
    return Settings(options, _decimal(properties.get("cc-insert", "")).lower() not in ("disabled", "2"))
