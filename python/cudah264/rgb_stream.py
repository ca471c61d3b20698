"""One H.264 stream of a caller's RGB arrays: what `Encoder` and the writers of files share."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction

from . import notices
from .errors import InputError
from .frames import Batch
from .options import OptionValue, option_table
from .session import Format, Packet, PixelFormat, Session, StreamInfo
from .times import to_nanoseconds


class RgbStream:
    """Opens the session at the first frame, which decides the device and the type of the samples."""

    def __init__(self, rate: Fraction, options: Mapping[str, OptionValue]) -> None:
        self.session = Session(options)
        self.rate = rate
        self._options = dict(options)
        self._size: tuple[int, int] | None = None
        self._is_grey = False
        self._pixels: PixelFormat | None = None
        self._must_reopen = False
        self._start_time = 0
        self._frames_since_start = 0

    def fix_size(self, width: int, height: int, is_grey: bool) -> None:
        """Checks the options against the size of the frames."""
        self._is_grey = is_grey
        self.session.describe(self._format_for(PixelFormat.RGB_PLANAR, width, height))
        self._size = width, height

    @property
    def info(self) -> StreamInfo:
        assert self._size
        return self.session.describe(self._format_for(PixelFormat.RGB_PLANAR, *self._size))

    @property
    def started(self) -> bool:
        return self._pixels is not None

    def set_options(self, options: Mapping[str, OptionValue]) -> None:
        """Applies all of them from the next frame, or none."""
        trial = RgbStream(self.rate, self._options)
        trial.session.set_options(options)
        if self._size:
            trial.fix_size(*self._size, self._is_grey)
        self.session.set_options(options)
        self._options |= options
        self._must_reopen |= not all(option_table()[name.replace("_", "-")].live for name in options)

    def send(self, batch: Batch, *, time: int | None = None, key: bool = False) -> Iterator[list[Packet]]:
        """Sends the frames, and from time to time yields the packets that are ready."""
        yield from self._prepare(batch)
        if time is not None:
            self._start_time, self._frames_since_start = time, 0
        period, first = 1 / self.rate, self._frames_since_start
        times = [self._start_time + to_nanoseconds(first + i, period) for i in range(batch.count)]
        duration = to_nanoseconds(1, period)
        for sent in self.session.send_many(batch.first, batch.frame_step, times, duration=duration, key=key):
            self._frames_since_start = first + sent
            yield self.session.take_packets()
        notices.report(self.session.notices())

    def check(self, batch: Batch) -> None:
        """Refuses frames of another size or kind, and those that would have to leave their GPU."""
        if self._size is None:
            self.fix_size(batch.width, batch.height, batch.channels == 1)
        elif self._size != (batch.width, batch.height):
            width, height = self._size
            raise InputError(
                f"frames are {batch.width} wide and {batch.height} high under this layout, "
                f"but the stream has width={width} and height={height}"
            )
        if self._is_grey and batch.channels > 1 and self.info.lossless:
            raise InputError(
                f"frames have {batch.channels} channels, but this lossless stream began with grey: "
                "give the first frames as many"
            )
        gpu = batch.first.gpu
        if gpu is None or gpu == self.session.gpu:
            return
        if self.session.get_option("backend") == "cpu":
            raise InputError(
                f'frames are on GPU {gpu}, but backend="cpu": leave that out, or copy them to the host'
            )
        if self.started:
            raise InputError(f"frames are on GPU {gpu}, but the first frames chose another device")
        asked = self.session.get_option("cuda-device-id")
        if asked not in ("-1", str(gpu)):
            raise InputError(
                f"frames are on GPU {gpu}, but cuda_device_id={asked}: leave that out, or move them"
            )

    def _prepare(self, batch: Batch) -> Iterator[list[Packet]]:
        self.check(batch)
        if batch.pixels == self._pixels and not self._must_reopen:
            return
        if self.started:
            yield self.session.drain()
        elif batch.first.gpu is not None:
            self.session.set_options({"backend": "cuda", "cuda-device-id": batch.first.gpu})
        format = self._format_for(batch.pixels, batch.width, batch.height)
        self.session.open(replace(format, has_alpha=batch.channels == 4))
        self._pixels, self._must_reopen = batch.pixels, False
        notices.report(self.session.notices())

    def _format_for(self, pixels: PixelFormat, width: int, height: int) -> Format:
        return Format(pixels, width, height, self.rate, is_grey=self._is_grey)
