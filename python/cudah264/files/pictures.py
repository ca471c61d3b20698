"""Brings decoded frames into the one format that the encoder is opened with: upright, and of one shape."""

import copy
import functools
import math
import struct
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import av
import av.filter
import numpy as np

from ..session import Colour, FieldOrder, Format, Picture, PixelFormat, Plane, Range, Session

# What the encoder reads as it is. FFmpeg converts all else.
_PIXEL_FORMATS = {
    "yuv420p": PixelFormat.I420,
    "yuv422p": PixelFormat.Y42B,
    "yuv444p": PixelFormat.Y444,
    "yuv420p10le": PixelFormat.I420_10,
    "yuv422p10le": PixelFormat.I422_10,
    "yuv444p10le": PixelFormat.Y444_10,
    "yuv444p16le": PixelFormat.Y444_16,
    "nv12": PixelFormat.NV12,
    "p010le": PixelFormat.P010,
    "p012le": PixelFormat.P016,
    "p016le": PixelFormat.P016,
    "yuyv422": PixelFormat.YUY2,
    "uyvy422": PixelFormat.UYVY,
    "rgb24": PixelFormat.RGB,
    "bgr24": PixelFormat.BGR,
    "rgba": PixelFormat.RGBX,
    "rgb0": PixelFormat.RGBX,
    "bgra": PixelFormat.BGRX,
    "bgr0": PixelFormat.BGRX,
    "argb": PixelFormat.XRGB,
    "abgr": PixelFormat.XBGR,
}
# FFmpeg's older names for full range.
_FULL_RANGE_FORMATS = {"yuvj420p": "yuv420p", "yuvj422p": "yuv422p", "yuvj444p": "yuv444p"}
_UNSPECIFIED, _RESERVED = 2, 3
_RGB_MATRIX = 0
_MOST_ASKED_LINES = 2160  # An input may be taller than any stream can be.
_CHROMA_IN_THE_CENTRE = 1
_SCALER = "bicubic+accurate_rnd+full_chroma_int"
_REPEATER = "neighbor+accurate_rnd+full_chroma_int"  # Chroma that it adds can be taken away again.
HDR_TRANSFERS = {16: "PQ", 18: "HLG"}

Filter = tuple[str, str]  # A name and its arguments.

# By the signs of the display matrix's first two rows and columns.
_TURNS: dict[tuple[int, ...], list[Filter]] = {
    (1, 0, 0, 1): [],
    (-1, 0, 0, 1): [("hflip", "")],
    (1, 0, 0, -1): [("vflip", "")],
    (-1, 0, 0, -1): [("hflip", ""), ("vflip", "")],
    (0, 1, -1, 0): [("transpose", "clock")],
    (0, -1, 1, 0): [("transpose", "cclock")],
    (0, 1, 1, 0): [("transpose", "cclock_flip")],
    (0, -1, -1, 0): [("transpose", "clock_flip")],
}


def _side_data(frame: av.VideoFrame) -> dict[str, bytes]:
    """What the frame says of its rotation and its light."""
    # PyAV frees a PNG's colour profile twice if the side data is so much as listed. NVDEC decodes no PNG.
    if frame.format.name != "cuda":
        graph = av.filter.Graph()
        start = graph.add_buffer(
            width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
        )
        graph.link_nodes(start, graph.add("sidedata", "delete:ICC_PROFILE"), graph.add("buffersink"))
        graph.vpush(frame)
        frame = graph.vpull()
    found = frame.side_data
    names = "DISPLAYMATRIX", "CONTENT_LIGHT_LEVEL", "MASTERING_DISPLAY_METADATA"
    return {name: bytes(data) for name in names if (data := found.get(name)) is not None}


def _peaks(side_data: dict[str, bytes]) -> tuple[int, int]:
    """MaxCLL and the mastering display's peak, in nits. Each is 0 where it is not known."""
    content = mastering = 0
    if data := side_data.get("CONTENT_LIGHT_LEVEL"):
        (content,) = struct.unpack_from("i", data)
    if data := side_data.get("MASTERING_DISPLAY_METADATA"):
        *_, numerator, denominator, _, has_luminance = struct.unpack_from("22i", data)
        mastering = numerator // denominator if has_luminance and denominator else 0
    return max(content, 0), max(mastering, 0)


def _turn_of(side_data: dict[str, bytes]) -> list[Filter]:
    """The filters that make the frame look as a player shows it."""
    if (data := side_data.get("DISPLAYMATRIX")) is None:
        return []
    a, b, _, c, d, *_ = struct.unpack("9i", data)
    if not (scale := math.hypot(a, b)) or not math.hypot(c, d):
        return []
    signs = tuple(0 if abs(term) < scale / 50 else 1 if term > 0 else -1 for term in (a, b, c, d))
    return _TURNS.get(signs, [("rotate", str(math.atan2(b, a)))])


def _is_rgb(format: av.VideoFormat) -> bool:
    return format.is_rgb or format.has_palette or format.is_bayer


def _is_grey(format: av.VideoFormat) -> bool:
    return len(format.components) < 3 and not _is_rgb(format)


def _is_deep(format: av.VideoFormat) -> bool:
    return any(part.bits > 8 for part in format.components)


def _code_point(number: int) -> int:
    return 0 if number in (_UNSPECIFIED, _RESERVED) or not 0 <= number < 256 else number


def assumed_matrix(matrix: int, height: int) -> int:
    """The one that players use, which is the one that the library gives RGB of that height."""
    return matrix if matrix != _UNSPECIFIED else _matrix_for_rgb(min(height, _MOST_ASKED_LINES))


@functools.cache
def _matrix_for_rgb(height: int) -> int:
    return Session().describe(Format(PixelFormat.RGB, 16, height)).colour.matrix


def has_transparency(frame: av.VideoFrame) -> bool:
    if not frame.format.has_palette and not any(part.is_alpha for part in frame.format.components):
        return False
    return bool(np.any(frame.to_ndarray(format="rgba")[..., 3] != 255))


class Needs(NamedTuple):
    """What the stream can hold, and a conversion therefore must not lose."""

    full_chroma: bool = False
    lossless: bool = False
    rgb: bool = False  # Later frames have colour, even if the first is grey.


class _Kind(NamedTuple):
    """All about a frame that decides how it is converted."""

    pixels: str
    width: int
    height: int
    pixel_aspect: Fraction
    matrix: int
    range: Range


def _kind_of(frame: av.VideoFrame, pixels: av.VideoFormat, pixel_aspect: Fraction) -> _Kind:
    name, matrix = pixels.name, frame.colorspace
    if _is_rgb(pixels):
        return _Kind(name, frame.width, frame.height, pixel_aspect, _RGB_MATRIX, Range.FULL)
    is_full = (
        frame.color_range == Range.FULL
        or name.startswith("yuvj")
        or (_is_grey(pixels) and not frame.color_range)
    )
    return _Kind(
        _FULL_RANGE_FORMATS.get(name, name),
        frame.width,
        frame.height,
        pixel_aspect,
        _code_point(matrix) or _UNSPECIFIED,
        Range.FULL if is_full else Range.LIMITED,
    )


def _readable(kind: _Kind, pixels: av.VideoFormat, needs: Needs, is_hdr: bool) -> _Kind:
    """The nearest kind that the encoder reads."""
    if kind.pixels in _PIXEL_FORMATS:
        return kind
    if _is_rgb(pixels) or (needs.rgb and _is_grey(pixels)):
        return kind._replace(pixels="rgb24", matrix=_RGB_MATRIX, range=Range.FULL)
    if _is_grey(pixels):
        fits_420 = kind.width % 2 == kind.height % 2 == 0
    else:
        fits_420 = pixels.chroma_width(4) == pixels.chroma_height(4) == 2
    name = "yuv444p" if needs.full_chroma and not fits_420 else "yuv420p"
    return kind._replace(pixels=name + ("10le" if is_hdr or (needs.lossless and _is_deep(pixels)) else ""))


def _even(length: Fraction, most: int) -> int:
    return min(most, max(2, 2 * round(length / 2)))


class Fitter:
    """The first frame sets the format. A later one of another size or shape is fitted in, with borders."""

    def __init__(
        self,
        first: av.VideoFrame,
        pixels: av.VideoFormat,
        pixel_aspect: Fraction,
        frame_rate: Fraction,
        is_jpeg: bool,
        needs: Needs,
    ) -> None:
        """`first` is in software, and `pixels` is the format in which frames will come."""
        side_data = _side_data(first)
        self._turn = _turn_of(side_data)
        self._is_on_its_side = any(name == "transpose" for name, _ in self._turn)
        kind = self._upright(_kind_of(first, pixels, pixel_aspect))
        self._needs, self._is_hdr = needs, first.color_trc in HDR_TRANSFERS
        self._target = kind = _readable(kind, pixels, needs, self._is_hdr)
        self.loss = ""  # Why the latest conversion was not exact, if the stream is lossless.
        self._graph: tuple[_Kind, av.filter.Graph] | None = None
        colour = Colour(
            _code_point(first.color_primaries),
            _code_point(first.color_trc),
            _code_point(kind.matrix),
            kind.range,
            _CHROMA_IN_THE_CENTRE if is_jpeg else 0,
        )
        aspect = kind.pixel_aspect.limit_denominator(0xFFFF // math.ceil(kind.pixel_aspect) or 1)
        self.format = Format(
            _PIXEL_FORMATS[kind.pixels],
            kind.width,
            kind.height,
            frame_rate,
            aspect,
            colour,
            *_peaks(side_data),
        )

    def following(self, first: av.VideoFrame, pixels: av.VideoFormat, coded: Colour) -> "Fitter":
        """For later frames of another dynamic range, in an SDR stream whose colour is `coded`."""
        other = copy.copy(self)
        other._graph, other._is_hdr = None, first.color_trc in HDR_TRANSFERS
        kind = _kind_of(first, pixels, self._target.pixel_aspect)
        kind = kind._replace(width=self._target.width, height=self._target.height)
        kind = _readable(kind, pixels, self._needs, other._is_hdr)
        primaries, transfer = _code_point(first.color_primaries), _code_point(first.color_trc)
        if not other._is_hdr:  # The encoder gives a matrix only to RGB, and to what it has tone-mapped.
            primaries, transfer = primaries or coded.primaries, transfer or coded.transfer
            if _RGB_MATRIX in (kind.matrix, coded.matrix):
                kind = kind._replace(pixels="rgb24", matrix=_RGB_MATRIX, range=Range.FULL)
            else:
                kind = kind._replace(matrix=coded.matrix, range=coded.range)
        other._target = kind
        content_peak, mastering_peak = _peaks(_side_data(first))
        other.format = replace(
            self.format,
            pixels=_PIXEL_FORMATS[kind.pixels],
            colour=Colour(primaries, transfer, _code_point(kind.matrix), kind.range),
            content_peak_nits=content_peak,
            mastering_peak_nits=mastering_peak,
        )
        return other

    def fit(
        self,
        frame: av.VideoFrame,
        pixels: av.VideoFormat,
        pixel_aspect: Fraction,
        gpu: int | None,
        order: FieldOrder,
    ) -> Picture:
        """`pixels` is the layout of the frame's samples, also where it is on a GPU."""
        kind = _kind_of(frame, pixels, pixel_aspect)
        if self._turn or kind != self._target:
            frame, gpu = self._convert(frame, pixels, kind), None
        planes = [Plane(plane.buffer_ptr, plane.line_size) for plane in frame.planes]
        return Picture(planes, frame, gpu, field_order=self._turned_order(order, kind))

    def _turned_order(self, order: FieldOrder, kind: _Kind) -> FieldOrder:
        """Fields that are no longer rows count as none."""
        turns = {name for name, _ in self._turn}
        if order == FieldOrder.PROGRESSIVE or turns - {"hflip", "vflip"}:
            return FieldOrder.PROGRESSIVE
        swapped = "vflip" in turns and kind.height % 2 == 0
        return FieldOrder.TOP_FIRST if (order == FieldOrder.TOP_FIRST) != swapped else FieldOrder.BOTTOM_FIRST

    def _upright(self, kind: _Kind) -> _Kind:
        if not self._is_on_its_side:
            return kind
        return kind._replace(width=kind.height, height=kind.width, pixel_aspect=1 / kind.pixel_aspect)

    def _convert(self, frame: av.VideoFrame, pixels: av.VideoFormat, kind: _Kind) -> av.VideoFrame:
        if frame.format.name == "cuda":
            frame = frame.reformat(format=pixels.name)
        if not self._graph or self._graph[0] != kind:
            self.loss = self._loss_of(kind, pixels) if self._needs.lossless else ""
            self._graph = kind, self._make_graph(kind, frame.format.name)
        # The scaler refuses some transfers and primaries, and has no need of any.
        frame.color_trc = frame.color_primaries = _UNSPECIFIED
        frame.colorspace, frame.color_range = self._matrices(kind)[0], kind.range
        self._graph[1].vpush(frame)
        return self._graph[1].vpull()

    def _loss_of(self, kind: _Kind, pixels: av.VideoFormat) -> str:
        target = self._target
        is_rgb = target.matrix == _RGB_MATRIX
        nearest = _readable(self._upright(kind), pixels, self._needs._replace(rgb=is_rgb), self._is_hdr)
        if is_rgb and nearest.matrix == _RGB_MATRIX:
            nearest = nearest._replace(pixels=target.pixels)
        if nearest != target:
            return "frames that are unlike the first are converted"
        if any(name == "rotate" for name, _ in self._turn):
            return "it is rotated by an odd angle"
        return "samples are rounded to 8 bits" if is_rgb and _is_deep(pixels) else ""

    def _matrices(self, kind: _Kind) -> tuple[int, int]:
        """To convert from and to. The scaler also refuses some matrices, even where they stay the same."""
        if kind.matrix == self._target.matrix != _RGB_MATRIX:
            return _UNSPECIFIED, _UNSPECIFIED
        target = self._target
        return assumed_matrix(kind.matrix, kind.height), assumed_matrix(target.matrix, target.height)

    def _make_graph(self, kind: _Kind, pixels: str) -> av.filter.Graph:
        target, upright = self._target, self._upright(kind)
        shape = upright.width * upright.pixel_aspect / upright.height / target.pixel_aspect
        width, height = target.width, target.height
        if shape * height > width + 1:
            height = _even(width / shape, height)
        elif shape * height < width - 1:
            width = _even(height * shape, width)
        matrix_in, matrix_out = self._matrices(kind)
        colour = f":out_color_matrix={matrix_out}:out_range={target.range.value}" if matrix_out else ""
        flags = _REPEATER if self._needs.lossless and not self.loss else _SCALER
        filters = [
            (
                "buffer",
                f"video_size={kind.width}x{kind.height}:pix_fmt={pixels}:time_base=1/1"
                f":colorspace={matrix_in}:range={kind.range.value}",
            ),
            *self._turn,
            ("scale", f"{width}:{height}:flags={flags}{colour}:interl=-1"),  # Fields are scaled apart.
        ]
        if (width, height) != (target.width, target.height):
            # An odd side would be rounded down, so the borders go onto a larger picture, which is cropped.
            filters += [
                ("pad", f"{target.width + target.width % 2}:{target.height + target.height % 2}:-1:-1"),
                ("crop", f"{target.width}:{target.height}:0:0:exact=1"),
            ]
        filters += [("format", target.pixels), ("buffersink", "")]
        graph = av.filter.Graph()
        graph.link_nodes(*(graph.add(name, arguments or None) for name, arguments in filters)).configure()
        return graph
