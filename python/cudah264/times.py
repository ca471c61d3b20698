"""Frame rates, and conversions to the nearest between nanoseconds and ticks of a time base."""

from fractions import Fraction

from .errors import InputError

Rate = int | float | Fraction | str

NANOSECONDS = 1_000_000_000


def to_ticks(nanoseconds: int, time_base: Fraction) -> int:
    numerator, denominator = time_base.as_integer_ratio()
    tick = numerator * NANOSECONDS
    return (nanoseconds * denominator + tick // 2) // tick


def to_nanoseconds(ticks: int, time_base: Fraction) -> int:
    numerator, denominator = time_base.as_integer_ratio()
    return (ticks * numerator * NANOSECONDS + denominator // 2) // denominator


def frame_rate(fps: Rate) -> Fraction:
    """Reads a caller's frame rate. 23.976, 29.97 and 59.94 stand for television's exact rates."""
    try:
        rate = Fraction(str(fps))
    except (ValueError, ZeroDivisionError):
        rate = Fraction(0)
    if not Fraction(1, 3600) <= rate <= 100_000:
        raise InputError(f"fps must be a number of frames a second, such as 24 or 29.97, not {fps!r}")
    television = Fraction(round(rate) * 1000, 1001)
    if rate > 10 and abs(rate - television) < Fraction(1, 1000):
        return television
    return rate.limit_denominator(10_000)
