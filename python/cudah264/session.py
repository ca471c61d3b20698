"""One encoder of the C API, with types. Times are in nanoseconds.

with Session({"speed-preset": "fast"}) as session:
    info = session.open(Format(PixelFormat.I420, 1280, 720, Fraction(30)))
    packets = session.send(Picture.from_arrays([y, cb, cr]), pts=0)
    packets += session.finish()
"""

import enum
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from . import _native, arrays
from ._native import PixelFormat
from .errors import InputError, OptionError
from .options import OptionValue, option_table, option_text

__all__ = [
    "Colour",
    "FieldOrder",
    "Format",
    "Notice",
    "NoticeKind",
    "Packet",
    "Picture",
    "PixelFormat",
    "Plane",
    "Range",
    "Sei",
    "SeiKind",
    "Session",
    "Statistics",
    "StreamInfo",
]


class Range(enum.IntEnum):
    """The numbers are FFmpeg's too."""

    USUAL = 0  # Full for RGB, and limited for all else.
    LIMITED = 1
    FULL = 2


@dataclass(frozen=True)
class Colour:
    """The first three are code points of H.264's Tables E-3 to E-5, as in FFmpeg; 0 too is unspecified."""

    primaries: int = 0
    transfer: int = 0
    matrix: int = 0
    range: Range = Range.USUAL
    chroma_location: int = 0  # As in Figure E-1, which is one less than FFmpeg's number.


@dataclass(frozen=True)
class Format:
    """The frames that will be sent."""

    pixels: PixelFormat
    width: int
    height: int
    frame_rate: Fraction = Fraction(0)  # Zero where it is not known.
    pixel_aspect: Fraction = Fraction(1)
    colour: Colour = Colour()
    content_peak_nits: int = 0  # For the option tone-map: MaxCLL,
    mastering_peak_nits: int = 0  # and the mastering display's peak. Each is 0 where it is not known.
    has_alpha: bool = False  # Lossless coding warns that it is dropped.
    is_grey: bool = False  # R, G and B are the same, so lossless coding codes them once.


@dataclass(frozen=True)
class StreamInfo:
    """The stream that a format and the options give. See cudah264_stream_info in cudah264.h."""

    width: int
    height: int
    frame_rate: Fraction
    pixel_aspect: Fraction
    colour: Colour
    profile_idc: int
    constraint_flags: int
    level_idc: int
    exceeds_level: bool
    zero_latency: bool
    reorder_depth: int
    held_frames: int
    most_in_flight: int
    average_kbps: int
    peak_kbps: int
    chroma_format_idc: int  # 1 is 4:2:0, and 3 is 4:4:4. With colour.matrix 0, the planes are G, B and R.
    lossless: bool
    parameter_sets: bytes
    avc_record: bytes
    length_prefixed: bool  # The option stream-format is avc.


class FieldOrder(enum.IntEnum):
    """For the option deinterlace. The numbers are the flags of cudah264_frame."""

    PROGRESSIVE = 0
    TOP_FIRST = 8
    BOTTOM_FIRST = 16


class Plane(NamedTuple):
    address: int
    stride: int  # Bytes from one row to the next.
    sample_step: int = 0  # For planar and float RGB: bytes from one sample to the next; 0 where they adjoin.


@dataclass(frozen=True)
class Picture:
    """Where a frame's samples are. Nothing can check that the planes are as large as the format says."""

    planes: Sequence[Plane]
    owner: object = None  # Is kept for as long as the planes may be read.
    gpu: int | None = None  # The device in whose primary context the planes are, or None on the host.
    cuda_stream: int = 0  # The stream that writes them.
    size: tuple[int, int] = (0, 0)  # Width and height, if not the format's. Such a frame is scaled.
    value_range: tuple[float, float] = (0.0, 1.0)  # Black and white, for floats.
    field_order: FieldOrder = FieldOrder.PROGRESSIVE

    @classmethod
    def from_arrays(cls, planes: Sequence[Any], size: tuple[int, int] = (0, 0)) -> "Picture":
        """Takes an array for each plane, with DLPack or the buffer protocol, whose first axis is the rows."""
        views = [arrays.view(plane, "a plane") for plane in planes]
        if any(len(view.shape) < 2 or view.gpu != views[0].gpu for view in views):
            raise InputError("the planes must each have rows and columns, and be on one device")
        found = [Plane(view.address, view.strides[0], view.strides[1]) for view in views]
        return cls(found, views, views[0].gpu, size=size)


class SeiKind(enum.IntEnum):
    USER_DATA = 0  # A UUID of 16 bytes, and then any data.
    CAPTIONS = 1  # CEA-708 cc_data triplets.


class Sei(NamedTuple):
    kind: SeiKind
    data: bytes


class Packet(NamedTuple):
    """One coded frame."""

    data: bytes
    pts: int
    dts: int
    duration: int
    keyframe: bool
    reference: bool
    frame_number: int  # How many frames the session was given before this one.
    type: str  # I, P or B.
    mean_qp: float
    psnr: tuple[float, float, float]  # With the option frame-stats.
    lowest_sample: float  # For floats: the frame's extremes, where black is 0 and white is 1.
    highest_sample: float
    temporal_layer: int
    repairs: bool  # It is the first after `invalidate`, and decodes in spite of that loss.


class NoticeKind(enum.IntEnum):
    NOTE = 0  # For a log.
    WARNING = 1  # The stream is not what was asked for.
    NO_GPU = 2  # backend=auto found no GPU, and the CPU stands in.


class Notice(NamedTuple):
    kind: NoticeKind
    text: str


@dataclass(frozen=True)
class Statistics:
    on_gpu: bool
    frames: int
    bytes: int
    mean_qp: float
    frames_from_host: int
    frames_from_gpu: int
    stage_microseconds: dict[str, float]  # For each frame.


class Session:
    """Sends frames and returns the packets that are ready, in decoding order.

    Calls release the GIL while they wait, and Ctrl-C ends them. Calls from several threads take turns.
    When coding fails, `take_packets` still gives those that were whole.
    """

    def __init__(self, options: Mapping[str, OptionValue] | None = None) -> None:
        self._encoder = _native.Encoder()
        self._process = os.getpid()
        self._turn = threading.RLock()
        self._owners: dict[int, object] = {}
        self._frames_sent = 0
        self._info: StreamInfo | None = None
        self._gpu: int | None = None
        self.set_options(options or {})

    def set_options(self, options: Mapping[str, OptionValue]) -> None:
        """A live option applies from the next frame, and any other from the next `open`. None unsets one."""
        for name, value in options.items():
            text = option_text(value)
            if "\0" in f"{name}{text}":
                raise OptionError(f"the option {name!r} holds a null character")
            self._encoder.set_option(name, text)

    def get_option(self, name: str) -> str | None:
        """Gives the value that was set, or else the default. A choice comes as its name."""
        value = self._encoder.get_option(name)
        choices = option_table()[name.replace("_", "-")].choices
        return next((choice for choice, number in choices.items() if str(number) == value), value)

    def describe(self, format: Format) -> StreamInfo:
        """Says what `open` would give, without touching the GPU."""
        return self._stream_info(format, self._encoder.describe(_native_format(format)))

    def open(self, format: Format) -> StreamInfo:
        """Gets ready for frames. After `drain` it may be called again, and the stream goes on."""
        with self._turn:
            self._info = self._stream_info(format, self._encoder.open(_native_format(format)))
            device = max(0, int(self.get_option("cuda-device-id") or 0))
            self._gpu = device if self.statistics().on_gpu else None
            return self._info

    @property
    def gpu(self) -> int | None:
        """The device that the session was last opened on, or None for the CPU."""
        return self._gpu

    def send(
        self,
        picture: Picture,
        *,
        pts: int | None = None,
        duration: int = 0,
        key: bool = False,
        sei: Sequence[Sei] = (),
    ) -> list[Packet]:
        """Sends a frame. Host memory has been copied on return, but a GPU's is read later, in place."""
        with self._turn:
            for _ in self.send_many(picture, 0, [pts], duration=duration, key=key, sei=sei):
                pass
            return self.take_packets()

    def send_many(
        self,
        first: Picture,
        frame_step: int,
        times: Sequence[int | None],
        *,
        duration: int = 0,
        key: bool = False,
        sei: Sequence[Sei] = (),
    ) -> Iterator[int]:
        """Sends a frame for each time, `frame_step` bytes apart. `key` and `sei` are for the first.

        This yields how many have been sent, about every 50 ms and at the end: a chance to `take_packets`.
        """
        if first.gpu is not None and self._info and first.gpu != self._gpu:
            where = "the CPU" if self._gpu is None else f"GPU {self._gpu}"
            raise InputError(f"the frames are on GPU {first.gpu}, but the encoder works on {where}")
        first_id = self._frames_sent
        frames = _native.Frames(
            planes=first.planes,
            frame_step=frame_step,
            size=first.size,
            on_gpu=first.gpu is not None,
            cuda_stream=first.cuda_stream,
            value_range=first.value_range,
            field_flags=first.field_order,
            times=times,
            duration=duration,
            first_id=first_id,
            key=key,
            sei=sei,
        )
        self._frames_sent += len(times)
        if first.gpu is not None:
            self._owners.update(dict.fromkeys(range(first_id, self._frames_sent), first.owner))
        sent = 0
        while sent < len(times):
            with self._turn:
                sent = self._encoder.send(frames, sent)
            yield sent

    def wait_until_read(self) -> None:
        """Waits until the frames that were sent may be overwritten."""
        with self._turn:
            while not self._encoder.wait_until_read():
                pass
            self._owners.clear()

    def wait_for_packets(self) -> list[Packet]:
        """Waits for every packet that needs no later frame."""
        return self._collect(self._info.held_frames if self._info else 0)

    def take_packets(self) -> list[Packet]:
        """Gives the packets that have been received and not yet returned. This does not wait."""
        with self._turn:
            packets = list(map(Packet._make, self._encoder.take_packets()))
            if self._owners:
                for packet in packets:
                    self._owners.pop(packet.frame_number, None)
            return packets

    def request_key_frame(self, time: int | None = None) -> None:
        """Asks for a key frame at the first frame from `time` on, or else at the next one sent."""
        self._encoder.request_key_frame(time)

    def invalidate(self, time: int) -> None:
        """Has the next frame predicted only from frames before `time`, or else made a key frame."""
        self._encoder.invalidate(time)

    def drain(self) -> list[Packet]:
        """Codes every frame so far. More may follow."""
        with self._turn:
            self._encoder.drain()
            return self._collect(0)

    def finish(self) -> list[Packet]:
        """Codes every frame so far, and ends the stream."""
        with self._turn:
            self._encoder.finish()
            return self._collect(0)

    def cancel(self) -> None:
        """Makes another thread's call, and later ones, raise `CancelledError`."""
        self._encoder.cancel()

    def close(self) -> None:
        """Drops what is in flight, and frees threads and device memory. `open` would begin a new stream."""
        if os.getpid() != self._process:  # A forked child has none of the threads, and leaves all alone.
            return
        with self._turn:
            self._encoder.stop()
            self._owners.clear()
            self._info = None

    def notices(self) -> list[Notice]:
        """Takes the sentences that opening has left."""
        return [Notice(NoticeKind(kind), text) for kind, text in iter(self._encoder.next_notice, None)]

    def statistics(self) -> Statistics:
        return Statistics(**self._encoder.statistics())

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        # The GPU must stop reading before the owners go.
        self.__dict__.pop("_encoder", None)

    def _collect(self, most_in_flight: int) -> list[Packet]:
        with self._turn:
            while not self._encoder.collect(most_in_flight):
                pass
            return self.take_packets()

    def _stream_info(self, format: Format, fields: dict[str, Any]) -> StreamInfo:
        primaries, transfer, matrix, colour_range, location = fields.pop("colour")
        numerator, denominator = fields.pop("pixel_aspect")
        return StreamInfo(
            frame_rate=format.frame_rate,
            pixel_aspect=Fraction(numerator or 1, denominator or 1),
            colour=Colour(primaries, transfer, matrix, Range(colour_range), location),
            length_prefixed=self.get_option("stream-format") == "avc",
            **fields,
        )


def _native_format(format: Format) -> tuple[Any, ...]:
    rate, aspect = format.frame_rate.as_integer_ratio(), format.pixel_aspect.as_integer_ratio()
    peaks = format.content_peak_nits, format.mastering_peak_nits
    if not all(0 <= number < 2**31 for number in (format.width, format.height, *rate, *aspect, *peaks)):
        raise InputError(f"a size, a ratio or a peak is out of range in {format}")
    colour = tuple(map(int, vars(format.colour).values()))
    return (
        format.pixels,
        format.width,
        format.height,
        rate,
        aspect,
        colour,
        peaks,
        format.has_alpha,
        format.is_grey,
    )
