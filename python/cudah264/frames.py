"""Reads a caller's arrays as RGB frames, and refuses those that cannot be what was meant."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from . import arrays
from .errors import InputError
from .session import FieldOrder, Packet, Picture, PixelFormat, Plane

_PIXEL_FORMATS = {
    "uint8": PixelFormat.RGB_PLANAR,
    "float16": PixelFormat.RGB_FLOAT16,
    "bfloat16": PixelFormat.RGB_BFLOAT16,
    "float32": PixelFormat.RGB_FLOAT32,
}
_CHANNEL_COUNTS = (1, 3, 4)

# How far a float may lie beyond black or white, as a part of the distance between them, and be clamped. A
# generator's overshoot stays under this, and frames from -1 to 1 that are read as 0 to 1 do not.
_OVERSHOOT = 0.5
# What the library reports for a sample that is not a number, or is beyond counting.
_FARTHEST_SAMPLE = 1023


@dataclass(frozen=True)
class Batch:
    """Frames of one array."""

    first: Picture
    frame_step: int
    count: int
    width: int
    height: int
    pixels: PixelFormat
    channels: int


class FrameReader:
    def __init__(self, layout: str, value_range: tuple[float, float] | None) -> None:
        self._layout = str(layout).upper()
        if "".join(sorted(self._layout)) not in ("CHTW", "HTW", "CHW", "HW"):
            raise InputError(
                f'layout must name the axes, as "THWC", "TCHW", "CTHW" and "THW" do, not {layout!r}'
            )
        self._value_range = (0.0, 1.0) if value_range is None else _checked_range(value_range)

    @property
    def is_grey(self) -> bool:
        """Whether the layout rules out colour."""
        return "C" not in self._layout

    def read(self, frames: Any) -> Iterator[Batch]:
        """Takes an array of one frame or many, or an iterable of such arrays."""
        whole = arrays.is_array(frames) or isinstance(frames, str) or not isinstance(frames, Iterable)
        for source in [frames] if whole else frames:
            batch = self._batch(source)
            if batch.count:
                yield batch

    def check_range(self, packet: Packet) -> None:
        """The library finds a frame's extremes while it converts them, so they come with the packet."""
        if packet.lowest_sample >= -_OVERSHOOT and packet.highest_sample <= 1 + _OVERSHOOT:
            return
        black, white = self._value_range
        if max(packet.highest_sample, -packet.lowest_sample) >= _FARTHEST_SAMPLE:
            found = "NaN, infinity or values"
        else:
            low, high = (
                black + part * (white - black) for part in (packet.lowest_sample, packet.highest_sample)
            )
            found = f"values from about {low:.3g} to {high:.3g},"
        raise InputError(
            f"frame {packet.frame_number} holds {found} far outside value_range=({black:g}, {white:g}). "
            "Set value_range to the values of black and white, such as (-1, 1) or (0, 255)"
        )

    def check_brightest(self, highest_sample: float) -> None:
        """Refuses a whole movie that is black only because frames from 0 to 1 were read as 0 to 255."""
        black, white = self._value_range
        brightest = black + highest_sample * (white - black)
        if white >= 100 and 0.25 < brightest <= 1 + _OVERSHOOT:
            raise InputError(
                f"no frame holds more than about {brightest:.2g}, which is black under "
                f"value_range=({black:g}, {white:g}). Set value_range to the values of black and white"
            )

    def _batch(self, source: Any) -> Batch:
        array = arrays.view(source, "frames")
        if array.dtype == "float64" and array.gpu is None:
            return self._batch(arrays.to_numpy(source).astype("float32"))
        axes = self._axes(array.shape)
        if array.dtype in ("bool", "bool8"):  # NumPy's name, and DLPack's.
            return self._batch(arrays.black_and_white(source, array.gpu))
        sizes, steps = dict(zip(axes, array.shape, strict=True)), dict(zip(axes, array.strides, strict=True))
        pixels = self._pixel_format(array.dtype)
        count = sizes.get("T", 1)
        # To the library, a step of zero means that the samples adjoin.
        if count and any(steps[axis] == 0 and sizes[axis] > 1 for axis in "HW"):
            return self._batch(arrays.dense_copy(source))
        channel_step = steps["C"] if sizes.get("C", 1) > 1 else 0
        planes = [
            Plane(array.address + channel * channel_step, steps["H"], steps["W"]) for channel in range(3)
        ]
        # An array cannot say whether it is interlaced, so the option deinterlace has to mean that it is.
        first = Picture(
            planes, array.owner, array.gpu, value_range=self._value_range, field_order=FieldOrder.TOP_FIRST
        )
        return Batch(first, steps.get("T", 0), count, sizes["W"], sizes["H"], pixels, sizes.get("C", 1))

    def _axes(self, shape: tuple[int, ...]) -> str:
        """Names the axes of this shape, which lacks T if it is one frame."""
        layout = self._layout
        axes = layout if len(shape) == len(layout) else layout.replace("T", "")
        if len(shape) != len(axes):
            problem = f"have {len(shape)} axes"
        else:
            sizes = dict(zip(axes, shape, strict=True))
            if sizes.get("C", 1) not in _CHANNEL_COUNTS:
                problem = f"have {sizes['C']} channels, not 1, 3 or 4"
            elif not (sizes["H"] and sizes["W"]):
                problem = "have no pixels"
            elif "C" not in axes and sizes["W"] in (3, 4) and sizes["H"] >= 16:
                problem = f"are {sizes['W']} pixels wide"
            else:
                return axes
        raise InputError(f'frames of shape {shape} {problem} under layout="{layout}". {_advice(shape)}')

    def _pixel_format(self, dtype: str) -> PixelFormat:
        if dtype not in _PIXEL_FORMATS:
            raise InputError(
                f"the dtype of frames must be uint8, bool, float16, bfloat16 or float32, not {dtype}"
            )
        if dtype == "uint8" and self._value_range not in ((0, 1), (0, 255)):
            raise InputError(
                "value_range is for floats, but these frames are uint8, which runs from 0 to 255"
            )
        return _PIXEL_FORMATS[dtype]


def _checked_range(value_range: Any) -> tuple[float, float]:
    try:
        black, white = map(float, value_range)
    except (TypeError, ValueError):
        black = white = math.nan
    if not -math.inf < black < white < math.inf:
        raise InputError(
            f"value_range must be black and then a greater white, such as (-1, 1), not {value_range!r}"
        )
    return black, white


def _advice(shape: tuple[int, ...]) -> str:
    if len(shape) > 4:
        return "For a batch of clips, pass one of them, or call encode_many"
    candidates = {4: ("THWC", "TCHW", "CTHW"), 3: ("HWC", "CHW")}.get(len(shape), ())
    likely = [layout for layout in candidates if shape[layout.index("C")] in _CHANNEL_COUNTS]
    if len(shape) == 3:
        likely = [f"T{layout}" for layout in likely] + ["THW"]
    if len(shape) == 2:
        likely = ["THW"]
    return "Set layout to " + (" or ".join(f'"{layout}"' for layout in likely) or "the order of their axes")
