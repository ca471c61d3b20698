"""Turns the video track's packets into pictures with times."""

import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import av

from ..session import FieldOrder, Format, Picture, Sei, SeiKind, StreamInfo
from ..times import NANOSECONDS, to_nanoseconds
from .colour_tags import ColourTags
from .decoding import VideoDecoder
from .errors import TranscodeError
from .fields import FieldOrders
from .pictures import HDR_TRANSFERS, Fitter, Needs, has_transparency
from .pyav import fraction
from .source import Source

_CAPTIONED_CODECS = ("h264", "hevc", "libdav1d", "mpeg2video")
_INEXACT = "the lossless stream is not an exact copy: "
_USUAL_DURATION = NANOSECONDS // 25
_REPEATED_FIELDS = (3, 4, 6)  # Film with pulldown says that a frame is shown for so many.


class Frame(NamedTuple):
    picture: Picture
    format: Format  # It changes only between SDR, PQ and HLG.
    time: int  # Nanoseconds on the input's clock.
    duration: int
    sei: list[Sei]
    was_interlaced: bool  # As it was decoded.


class _Loan:
    """Stands for a frame on the encoder's thread, which must never be the one that frees it.

    PyAV frees a frame with the GIL held, and that takes the lock of FFmpeg's pool of GPU memory. A decoder
    that enlarges the pool logs with that lock held, and PyAV takes the GIL for every message, even one that
    it drops. So the two threads would wait for each other.
    """

    def __init__(self, lent: "_Lent", frame: object) -> None:
        self._lent = lent  # The frame lasts as long as this, even if the decoder does not.
        lent.append((weakref.ref(self), frame))


_Lent = deque[tuple[weakref.ref[_Loan], object]]


class Video:
    def __init__(
        self,
        source: Source,
        gpu: int | None,
        keeps_captions: bool,
        needs: Needs,
        describe: Callable[[Format], StreamInfo],
        notes: list[str],
    ) -> None:
        """`describe` says what the encoder makes of a format."""
        self.decoder = VideoDecoder(source.video, gpu)
        self._source = source
        self._gpu = gpu
        self._keeps_captions = keeps_captions and source.video.codec_context.name in _CAPTIONED_CODECS
        self._needs = needs
        self._notes = notes
        self._describe = describe
        self._fitters: dict[str, Fitter] = {}  # By dynamic range, in the order in which those came.
        self._tags = ColourTags()
        self._orders = FieldOrders(source.video)
        self._time_base = fraction(source.video.time_base) or Fraction(1, 25)
        self._first_coded_aspect = fraction(source.video.codec_context.sample_aspect_ratio)
        self._aspect = fraction(source.video.sample_aspect_ratio) or Fraction(1)
        self._fields = 0  # For how many the frames so far are shown, where they have no times.
        self._next_time = 0
        self._lent: _Lent = deque()

    def decode(self, packet: "av.Packet[Any] | None") -> Iterator[Frame]:
        """None ends the track."""
        if packet is not None and packet.has_sidedata("encryption_info"):
            raise TranscodeError("it is encrypted")
        for frame in self.decoder.decode(packet):
            on_gpu = frame.format.name == "cuda"
            pixels = (self.decoder.context.sw_format if on_gpu else None) or frame.format
            self._tags.correct(frame)
            fitter = self._fitter_for(frame, pixels)
            captions = frame.side_data.get("A53_CC") if self._keeps_captions else None
            sei = [Sei(SeiKind.CAPTIONS, bytes(captions))] if captions else []
            time, duration = self._time_of(frame)
            order = self._field_order(frame)
            picture = fitter.fit(frame, pixels, self._pixel_aspect(), self._gpu if on_gpu else None, order)
            if fitter.loss:
                self._note(_INEXACT + fitter.loss)
            picture = replace(picture, owner=_Loan(self._lent, picture.owner))
            yield Frame(picture, fitter.format, time, duration, sei, order != FieldOrder.PROGRESSIVE)
            while self._lent and self._lent[0][0]() is None:
                self._lent.popleft()

    def _fitter_for(self, frame: av.VideoFrame, pixels: av.VideoFormat) -> Fitter:
        now = HDR_TRANSFERS.get(frame.color_trc, "SDR")
        if now not in self._fitters:
            self._fitters[now] = self._follow(now, frame, pixels) if self._fitters else self._begin(pixels)
        return self._fitters[now]

    def _follow(self, now: str, frame: av.VideoFrame, pixels: av.VideoFormat) -> Fitter:
        """A track has one colour description, so its parts can differ only if all of them end up as SDR."""
        first, fitter = next(iter(self._fitters.items()))
        stream = self._describe(fitter.format)
        if not stream.lossless and stream.colour.transfer not in HDR_TRANSFERS:
            following = fitter.following(frame, pixels, stream.colour)
            if self._describe(following.format).colour.transfer not in HDR_TRANSFERS:
                return following
        self._note(f"it changes from {first} to {now}, whose colours come out wrong; encode the parts apart")
        return fitter

    def _begin(self, pixels: av.VideoFormat) -> Fitter:
        first, stream = self.decoder.first_frame, self._source.video
        assert first
        if has_transparency(first):
            self._notes.append("its transparency is left out")
        self._first_coded_aspect = fraction(stream.codec_context.sample_aspect_ratio)
        is_jpeg = stream.codec_context.name == "mjpeg"
        fitter = Fitter(first, pixels, self._aspect, self._source.frame_rate, is_jpeg, self._needs)
        self._orders.of(first)
        return fitter

    def _note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)

    def _field_order(self, frame: av.VideoFrame) -> FieldOrder:
        # HEVC codes each field as a picture, and those are the ones that FFmpeg calls interlaced.
        if frame.interlaced_frame and self._source.video.codec_context.name == "hevc":
            self._note("its pictures are single fields, and each becomes a frame of half the height")
            return FieldOrder.PROGRESSIVE
        return self._orders.of(frame)

    def _pixel_aspect(self) -> Fraction:
        """The container's, until the codec's changes."""
        coded = fraction(self.decoder.context.sample_aspect_ratio)
        return coded if coded and coded != self._first_coded_aspect else self._aspect

    def _time_of(self, frame: av.VideoFrame) -> tuple[int, int]:
        rate = self._source.frame_rate
        if self._source.is_untimed:
            start = to_nanoseconds(self._fields, 1 / (2 * rate))
            fields = round(frame.duration * self._time_base * 2 * rate)
            self._fields += fields if fields in _REPEATED_FIELDS and not self._source.has_given_rate else 2
            return start, to_nanoseconds(self._fields, 1 / (2 * rate)) - start
        duration = to_nanoseconds(frame.duration, self._time_base) if frame.duration > 0 else 0
        duration = duration or (to_nanoseconds(1, 1 / rate) if rate else _USUAL_DURATION)
        # PyAV 17, which is the last for Python 3.10, has only the packet's own two times.
        ticks = getattr(frame, "best_effort_timestamp", frame.dts if frame.pts is None else frame.pts)
        time = self._next_time if ticks is None else to_nanoseconds(ticks, self._time_base)
        self._next_time = time + duration
        return time, duration
