"""What the versions of PyAV state differently, in one form."""

from fractions import Fraction
from typing import Any, Protocol

import av

# For av.open(), so that a tag that is not UTF-8 keeps its bytes. PyAV 19 always does that, and refuses the
# argument. Earlier versions fail to open the file without it.
TAGS_IN_ANY_ENCODING: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if hasattr(av.container.Container, "metadata_errors") else {}
)


class _Ratio(Protocol):
    @property
    def numerator(self) -> int: ...
    @property
    def denominator(self) -> int: ...


def fraction(ratio: _Ratio | None) -> Fraction:
    """A rate, time base or pixel shape that PyAV gives. Zero where FFmpeg does not know it.

    PyAV 19 has its own type for these, which lacks some of Fraction's methods and whose terms have 32 bits.
    """
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)
