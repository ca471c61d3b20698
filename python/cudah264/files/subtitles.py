"""Subtitle tracks: copied where the container holds them, and else rewritten if they are text."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av
from av.subtitles.codeccontext import SubtitleCodecContext
from av.subtitles.stream import SubtitleStream
from av.subtitles.subtitle import AssSubtitle

_MILLISECOND = Fraction(1, 1000)
_UNTIMED_CUE_MILLISECONDS = 5000  # How long a cue stays that states no end.
_FIELDS_BEFORE_TEXT = 8  # In an event of ASS, which is what FFmpeg decodes all text to.


class CopiedSubtitles:
    def __init__(
        self, source: SubtitleStream, output: av.container.OutputContainer, origin: Fraction
    ) -> None:
        self.stream = output.add_stream_from_template(source, opaque=True)
        self._origin = round(origin / (source.time_base or _MILLISECOND))
        self._last = 0

    def convert(self, packet: "av.Packet[Any] | None") -> Iterator["av.Packet[Any]"]:
        if packet is not None and packet.pts is not None:
            packet.pts = packet.dts = self._last = max(self._last, packet.pts - self._origin)
            packet.stream = self.stream
            yield packet


class _Cue(NamedTuple):
    end: int
    event: bytes


class TextSubtitles:
    """MP4 shows one cue at a time, so cues that overlap are cut into pieces that hold the lines of all."""

    def __init__(
        self, source: SubtitleStream, output: av.container.OutputContainer, origin: Fraction, codec: str
    ) -> None:
        self._source = source
        self._origin = origin
        source.codec_context.open(strict=False)
        self.stream = output.add_stream(codec, time_base=_MILLISECOND)
        assert isinstance(self.stream.codec_context, SubtitleCodecContext)
        self._encoder = self.stream.codec_context
        self._encoder.subtitle_header = source.codec_context.subtitle_header
        self._parser = av.CodecContext.create("ass", "r")
        self._shown: list[_Cue] = []
        self._time = 0  # Milliseconds up to which the track is written.

    def convert(self, packet: "av.Packet[Any] | None") -> Iterator["av.Packet[Any]"]:
        if packet is None:
            yield from self._write_until(max((cue.end for cue in self._shown), default=0))
            return
        if packet.pts is None:
            return
        start = round((packet.pts * packet.time_base - self._origin) * 1000)
        duration = round((packet.duration or 0) * packet.time_base * 1000) or _UNTIMED_CUE_MILLISECONDS
        yield from self._write_until(start)
        try:
            cues = self._source.codec_context.decode(packet)
        except av.InvalidDataError:  # The text is not UTF-8. Files of that age are mostly in Windows-1252.
            cues = self._source.codec_context.decode(av.Packet(_as_utf8(bytes(packet))))
        if start + duration > self._time:
            self._shown += [_Cue(start + duration, cue.ass) for cue in cues if isinstance(cue, AssSubtitle)]

    def _write_until(self, time: int) -> Iterator["av.Packet[Any]"]:
        while self._shown and self._time < time:
            end = min(time, *(cue.end for cue in self._shown))
            first, *others = (cue.event for cue in self._shown)
            lines = [first, *(event.split(b",", _FIELDS_BEFORE_TEXT)[-1] for event in others)]
            if subtitle := self._parser.decode2(av.Packet(b"\\N".join(lines))):
                packet = self._encoder.encode_subtitle(subtitle)
                packet.stream, packet.time_base = self.stream, _MILLISECOND
                packet.pts = packet.dts = self._time
                packet.duration, packet.is_keyframe = end - self._time, True
                yield packet
            self._time = end
            self._shown = [cue for cue in self._shown if cue.end > end]
        self._time = max(self._time, time)


def _as_utf8(text: bytes) -> bytes:
    return text.decode("cp1252", "replace").encode()
