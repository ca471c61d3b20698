"""Converts between the library's nanoseconds and ticks of a time base, to the nearest."""

from fractions import Fraction

NANOSECONDS = 1_000_000_000


def to_ticks(nanoseconds: int, time_base: Fraction) -> int:
    tick = time_base.numerator * NANOSECONDS
    return (nanoseconds * time_base.denominator + tick // 2) // tick


def to_nanoseconds(ticks: int, time_base: Fraction) -> int:
    return (ticks * time_base.numerator * NANOSECONDS + time_base.denominator // 2) // time_base.denominator
